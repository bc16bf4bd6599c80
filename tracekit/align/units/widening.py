"""Adopts the launches that fall between two ranges of one thread, such as the copies around an enqueue.

Algorithm: a *gap* is what a thread launches between two of its ranges. Each gap is cut at the first H2D copy after
its last D2H copy. What comes before the cut finishes the previous range's work, and the rest prepares the next's.

    in [range 1] out in [range 2] out in [range 3] out out

Each inner gap is `out in`, so `out` goes back and `in` goes forward. Before the first range and after the last, only
launches that fit this usual gap are adopted: the first `in` and one `out`. The other `out` is teardown.
"""

from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Operations
from tracekit.core.arrays import Ints, Mask, max_by, min_by, run_heads, sort_order, take
from tracekit.core.intervals import Intervals
from tracekit.core.sequences import group_hashes
from tracekit.schema.vocabulary import Kind

# Unless the user asks, gaps are adopted only if more than this share of them hold the same kinds of launch.
_ALIKE_SHARE = 0.5


class _Strays(NamedTuple):
    """Launch calls outside every range, by thread and then time."""

    kind: Ints
    thread: Ints
    # The row of the next range, which also numbers the gap.
    next_range: Ints
    # Whether the launch's own thread has a range before it, and one after it.
    has_previous: Mask
    has_next: Mask


def widen(ops: Operations, of_op: Ints, launched_at: Ints, ranges: Intervals, thread: Ints, always: bool) -> bool:
    """Updates `of_op`, and says whether it adopted anything. Launches and ranges are on the threads' axis."""
    unowned = np.flatnonzero((of_op < 0) & np.isin(ops.thread, thread))
    unowned = unowned[sort_order(launched_at[unowned], ops.spans.start[unowned])]
    # All operations of one call, such as a graph's nodes, go where the first one goes.
    leads = run_heads(ops.call[unowned])
    strays = _locate(ops, unowned[leads], launched_at, ranges, thread)
    inner = np.flatnonzero(strays.has_previous & strays.has_next)
    if not len(inner):
        return False

    gap, kind = strays.next_range[inner], strays.kind[inner]
    usual_gap, alike_count, filled_count = _commonest_gap(gap, kind)
    gap_count = np.count_nonzero(~run_heads(thread))
    if not always and alike_count <= _ALIKE_SHARE * gap_count:
        return False

    goes_next = _goes_to_next_range(gap, kind, len(ranges))
    owner = np.full(len(strays.kind), -1)
    owner[inner] = np.where(goes_next, gap, gap - 1)
    # Where most gaps are empty, the usual gap is the empty one, and nothing outside the ranges fits it.
    if alike_count >= gap_count - filled_count:
        usual = gap == usual_gap
        _adopt_ends(strays, owner, lead_in=kind[usual & goes_next], lead_out=kind[usual & ~goes_next])
    of_op[unowned] = owner[np.cumsum(leads) - 1]
    return True


def _locate(ops: Operations, rows: Ints, launched_at: Ints, ranges: Intervals, range_thread: Ints) -> _Strays:
    thread = ops.thread[rows]
    next_range = np.searchsorted(ranges.start, launched_at[rows], "right")
    has_previous = take(range_thread, next_range - 1, -1) == thread
    has_next = np.append(range_thread, -1)[next_range] == thread
    return _Strays(ops.kind[rows], thread, next_range, has_previous, has_next)


def _commonest_gap(gap: Ints, kind: Ints) -> tuple[int, int, int]:
    """A gap with the commonest sequence of kinds, how many gaps have that sequence, and how many hold any launch."""
    heads = np.flatnonzero(run_heads(gap))
    _, first_with, counts = np.unique(group_hashes(kind, heads), return_index=True, return_counts=True)
    return int(gap[heads[first_with[counts.argmax()]]]), int(counts.max()), len(heads)


def _goes_to_next_range(gap: Ints, kind: Ints, range_count: int) -> Mask:
    place = np.arange(len(gap))
    last_out = max_by(gap, np.where(kind == Kind.TRANSFER_OUT, place, -1), range_count)
    fresh_input = (kind == Kind.TRANSFER_IN) & (place > last_out[gap])
    cut = min_by(gap[fresh_input], place[fresh_input], range_count)
    return place >= cut[gap]


def _adopt_ends(strays: _Strays, owner: Ints, lead_in: Ints, lead_out: Ints) -> None:
    """Reads outward from each thread's first range and from its last, for as long as the launches fit."""
    backward = np.flatnonzero(~strays.has_previous)[::-1]
    fitting = backward[_following(strays.kind[backward], strays.thread[backward], lead_in[::-1])]
    owner[fitting] = strays.next_range[fitting]

    forward = np.flatnonzero(~strays.has_next)
    fitting = forward[_following(strays.kind[forward], strays.thread[forward], lead_out)]
    owner[fitting] = strays.next_range[fitting] - 1


def _following(kind: Ints, thread: Ints, pattern: Ints) -> Mask:
    """Each thread's launches up to the first one that departs from the pattern of kinds."""
    heads = run_heads(thread)
    group = np.cumsum(heads) - 1
    place = np.arange(len(kind)) - np.flatnonzero(heads)[group]
    expected = np.append(pattern, -1)[np.minimum(place, len(pattern))]
    departs = kind != expected
    return place < min_by(group[departs], place[departs], len(kind))[group]
