"""Nests every range, across threads, and finds the one around each launch.

A *scope* is one call of a range, or a stretch that tracekit adds: a backward pass, or the life of a loader's thread.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.align.events.activity import Activity, HostEvents
from tracekit.analysis.ranges.threads import ThreadRoles
from tracekit.core.arrays import Ints, Mask, count_by, gather, last_above, mask_of, rows_where, run_heads, search, take
from tracekit.core.blocks import block_slices
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, Pieces, concat, enclosing
from tracekit.trace.roles import Category

# What stands in `Scopes.family` for a scope that is no range.
BACKWARD = -1
INFERRED_BACKWARD = -2
LOADER_THREAD = -3

# A range nested deeper than this is a runaway recursion, and counts as part of its ancestor.
MOST_DEPTH = 100
_BACKWARD_OPERATOR = r"^autograd::engine::evaluate_function|^torch::autograd::|^[\w:]+Backward\d*$"


@dataclass(frozen=True)
class Scopes:
    """Sorted by thread and then start, outer ones first. Every array but `of_op` has one entry for each scope."""

    thread: Ints
    # A family of range names, or one of the three constants above.
    family: Ints
    # The row of `activity.ranges`, or -1.
    range_row: Ints
    # The scope around it, which for a helper's outermost ones is on another thread; -1 for none.
    parent: Ints
    # For each operation, the innermost scope around its launch call; -1 for none.
    of_op: Ints
    roles: ThreadRoles
    # The scopes that are no range: their spans on the threads' axis, and their rows.
    added: Pieces
    ranges: HostEvents

    def __len__(self) -> int:
        return len(self.thread)

    def placed(self, rows: Ints) -> Intervals:
        """Some scopes on the threads' axis. Keeping that for all of them would copy every range."""
        range_row = self.range_row.take(rows)
        added = np.flatnonzero(range_row < 0)
        if len(added) == len(rows):
            return self.added.spans[search(self.added.row, rows)]
        spans = self.ranges.placed(range_row)
        given = self.added.spans[search(self.added.row, rows[added])]
        spans.start[added], spans.end[added] = given.start, given.end
        return spans

    @cached_property
    def levels(self) -> list[Ints]:
        """The scopes at each depth, from the roots down."""
        depth = _depths(self.parent).astype(np.uint8)
        counts = count_by(depth, int(depth.max(initial=0)) + 1)
        return np.split(np.argsort(depth, kind="stable").astype(np.int32), np.cumsum(counts)[:-1])

    def _children(self, upwards: bool) -> Iterator[tuple[Ints, Ints]]:
        """Scopes with their parents, a block at a time, and level by level."""
        for level in reversed(self.levels[1:]) if upwards else self.levels[1:]:
            for block in block_slices(len(level)):
                rows = level[block].astype(np.intp)
                yield rows, self.parent.take(rows).astype(np.intp)

    def add_children(self, times: Ints) -> None:
        """Adds to each scope's own time those of all the scopes inside it."""
        for rows, parents in self._children(upwards=True):
            np.add.at(times, parents, times.take(rows))

    def around(self, scopes: Ints) -> Mask:
        """These scopes, among which -1 stands for none, and all the scopes around them."""
        around = mask_of(scopes, len(self))
        for rows, parents in self._children(upwards=True):
            around[parents[around.take(rows)]] = True
        return around

    def inside(self, chosen: Mask) -> Mask:
        """The chosen scopes, and all the scopes inside them."""
        inside = chosen.copy()
        for rows, parents in self._children(upwards=False):
            inside[rows[inside.take(parents)]] = True
        return inside


def find_scopes(alignment: Alignment) -> Scopes:
    """Every scope of a capture, with its parent.

    Algorithm: nest the ranges of each thread; add the backward passes and the loaders; nest again; and hang what
    is left outermost on a helper under the scope that is open on its leader.
    """
    activity = alignment.activity
    threads, ranges = activity.threads, activity.ranges
    rows, spans, parent = _nested_ranges(activity)
    thread, family = _of_rows(ranges.thread, rows), _of_rows(alignment.families.of_range, rows)

    is_backward = gather(_backward_operators(alignment), family)
    roles = ThreadRoles(alignment, mask_of(thread[is_backward], len(threads)))
    none_added = Pieces(Intervals.of(), rows[:0])
    plain = Scopes(thread, family, rows, parent, rows[:0], roles, none_added, ranges)
    added = [_loader_threads(alignment, roles), _backward_passes(alignment, plain, spans, is_backward)]
    del plain
    for extra_spans, extra_thread, extra_family in added:
        if len(extra_spans):
            at = _place_among(spans, extra_spans)
            spans = Intervals(np.insert(spans.start, at, extra_spans.start), np.insert(spans.end, at, extra_spans.end))
            thread, family = np.insert(thread, at, extra_thread), np.insert(family, at, extra_family)
            rows = np.insert(rows, at, -1)
    if len(spans) > len(parent):
        parent = _containers(spans)
    _unnest_concurrent(parent, family, ~take(numbers(ranges.table, "pushed"), rows, True))

    roots = np.flatnonzero(parent < 0)
    hanging = roots[roles.leader[thread[roots]] >= 0]
    parent[hanging] = enclosing(spans, on_leader(alignment, roles, thread[hanging], spans.start[hanging]))
    added_rows = np.flatnonzero(rows < 0)
    of_op = _scope_of_operations(alignment, roles, spans)
    return Scopes(thread, family, rows, parent, of_op, roles, Pieces(spans[added_rows], added_rows), ranges)


def _of_rows(column: Ints, rows: Ints) -> Ints:
    """`column[rows]` for rising rows, without a copy if that is all of them."""
    return column if len(rows) == len(column) else gather(column, rows)


def _launches(activity: Activity) -> Ints:
    """The rows of the calls that launched something."""
    return rows_where(mask_of(activity.ops.call, len(activity.calls)))


def _starts_of(activity: Activity, calls: Ints) -> tuple[Ints, Ints]:
    """When some calls began, on the threads' axis, and their threads."""
    thread = gather(activity.calls.thread, calls)
    return activity.threads.axis.place_times(thread, gather(activity.calls.spans.start, calls)), thread


def _scope_of_operations(alignment: Alignment, roles: ThreadRoles, spans: Intervals) -> Ints:
    """The innermost scope around each launch or, for a helper that is in none, the one that is open on its leader."""
    activity = alignment.activity
    calls = _launches(activity)
    launch_at, thread = _starts_of(activity, calls)
    scope = enclosing(spans, launch_at)
    bare = np.flatnonzero(scope < 0)
    bare = bare[roles.leader[thread[bare]] >= 0]
    scope[bare] = enclosing(spans, on_leader(alignment, roles, thread[bare], launch_at[bare]))
    del launch_at, thread
    of_call = np.full(len(activity.calls) + 1, -1, np.int32)
    of_call[calls] = scope
    return gather(of_call, activity.ops.call)


def on_leader(alignment: Alignment, roles: ThreadRoles, helper: Ints, placed: Ints) -> Ints:
    """Moves instants on the threads' axis from helper threads to the threads that they work for."""
    shift = alignment.activity.threads.axis.shift
    time = placed - shift[helper]
    return time + shift[roles.leader_at(helper, time)]


def _nested_ranges(activity: Activity) -> tuple[Ints, Intervals, Ints]:
    """The rows, spans and parents of the ranges that closed. An unclosed one would claim the rest of its thread."""
    rows = rows_where(activity.range_closed)
    spans = activity.ranges.placed(slice(None) if activity.range_closed.all() else rows)
    parent = _containers(spans)
    shallow = _depths(parent) < MOST_DEPTH
    if shallow.all():
        return rows, spans, parent
    return rows[shallow], spans[shallow], _containers(spans[shallow])


def _containers(spans: Intervals) -> Ints:
    """For intervals sorted by start: the nearest earlier one that ends no sooner, or -1.

    Unlike `parents`, this nests two that end together, as ranges stamped in whole microseconds often do.
    """
    # Most intervals hold no other, and need not be searched.
    holds = np.zeros(len(spans), bool)
    holds[:-1] = spans.start[1:] <= spans.end[:-1]
    holders = np.flatnonzero(holds).astype(np.int32)
    before = np.cumsum(holds, dtype=np.int32) - holds - 1
    before[1:][spans.end[1:] > np.maximum.accumulate(spans.end)[:-1]] = -1
    # Whole nanoseconds: an end that is no sooner than another is later than it once moved by one.
    return take(holders, last_above(spans.end[holders] + 1, before, spans.end), -1)


def _depths(parent: Ints) -> Ints:
    """How many ancestors each scope has. Only the parents climb, and each round doubles how far they have come."""
    depth, ancestor = (parent >= 0).astype(np.int32), parent.copy()
    active = np.flatnonzero(mask_of(parent, len(parent)) & (parent >= 0))
    while len(active):
        reached = ancestor[active]
        depth[active] += depth[reached]
        ancestor[active] = ancestor[reached]
        active = active[ancestor[active] >= 0]
    return take(depth, parent, -1) + 1


def _unnest_concurrent(parent: Ints, family: Ints, may_overlap: Mask) -> None:
    """Makes siblings of start/end ranges of one family, such as two requests, where one happens to span the other."""
    active = np.flatnonzero(may_overlap)
    while len(active := active[(parent[active] >= 0) & (family[parent[active]] == family[active])]):
        parent[active] = parent[parent[active]]


def _place_among(spans: Intervals, added: Intervals) -> Ints:
    """Where each added scope goes: before the range that it starts with, but after any longer one that does too."""
    at = search(spans.start, added.start)
    active = np.flatnonzero(at < len(spans))
    while len(active):
        longer = (spans.start[at[active]] == added.start[active]) & (spans.end[at[active]] > added.end[active])
        at[active[longer]] += 1
        active = active[longer & (at[active] < len(spans))]
    return at


def _backward_operators(alignment: Alignment) -> Mask:
    """Which families are operators of PyTorch's backward pass."""
    families, activity = alignment.families, alignment.activity
    name = np.full(len(families), -1)
    operators = activity.range_category == Category.OPERATOR
    name[families.of_range[operators]] = activity.ranges.name[operators]
    found = name >= 0
    found[found] = families.stems.gather(name[found]).str.contains(_BACKWARD_OPERATOR).to_numpy()
    return found


def _loader_threads(alignment: Alignment, roles: ThreadRoles) -> tuple[Intervals, Ints, Ints]:
    thread = np.flatnonzero(roles.is_loader)
    return alignment.activity.threads.axis.extents[thread], thread, np.full(len(thread), LOADER_THREAD)


def _backward_passes(
    alignment: Alignment, plain: Scopes, spans: Intervals, is_backward: Mask
) -> tuple[Intervals, Ints, Ints]:
    """The spans, threads and families of the backward passes.

    A pass is made of the outermost backward operators, and of whatever else is outermost on autograd's thread.
    It lasts while they stay under one range and the step's own thread launches nothing else.
    """
    roles = plain.roles
    if not (is_backward.any() or roles.runs_backward.any()):
        return Intervals.of(), plain.thread[:0], plain.family[:0]
    launch_at, launch_thread = _starts_of(alignment.activity, _launches(alignment.activity))
    in_backward = plain.inside(is_backward | roles.runs_backward[plain.thread])
    outermost = np.flatnonzero(in_backward & ~take(in_backward, plain.parent, False))
    launch_scope = enclosing(spans, launch_at)
    bare = (launch_scope < 0) & roles.runs_backward[launch_thread]
    other_launches = launch_at[~bare & ~take(in_backward, launch_scope, False)]

    parts = concat([spans[outermost], Intervals(launch_at[bare], launch_at[bare] + 1)])
    order = np.argsort(parts.start, kind="stable")
    # Each part's thread, the scope around it, and its start as the step's own thread sees it.
    parts, thread = parts[order], np.append(plain.thread[outermost], launch_thread[bare])[order]
    around = np.append(plain.parent[outermost], launch_scope[bare])[order]
    seen_at = parts.start.copy()
    helping = np.flatnonzero(roles.leader[thread] >= 0)
    seen_at[helping] = on_leader(alignment, roles, thread[helping], parts.start[helping])
    around[helping] = enclosing(spans, seen_at[helping])

    heads = np.flatnonzero(run_heads(thread, around, search(other_launches, seen_at)))
    heads_kept = ~_named_backward(alignment, take(plain.range_row, around[heads], -1))
    passes = Intervals(parts.start[heads], np.maximum.reduceat(parts.end, heads) if len(heads) else parts.end)
    has_operators = np.isin(thread[heads], np.unique(plain.thread[is_backward]))
    family = np.where(has_operators, BACKWARD, INFERRED_BACKWARD)
    return passes[heads_kept], thread[heads][heads_kept], family[heads_kept]


def _named_backward(alignment: Alignment, range_row: Ints) -> Mask:
    """Which of these ranges the program itself calls `backward`, so that a second node would only repeat it."""
    named = range_row >= 0
    names = alignment.families.stems.gather(alignment.activity.ranges.name[range_row[named]])
    named[named] = (names == "backward").to_numpy()
    return named
