"""Sums kernel time, host time and GPU idle time over the range tree, for the counted units."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from tracekit.align.alignment import Alignment
from tracekit.analysis.device.blame import split_at
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.ranges.scopes import LOADER_THREAD, Scopes, on_leader
from tracekit.analysis.ranges.tree import NO_RANGE_NODE, RangeTree
from tracekit.core.arrays import Ints, Mask, max_by, sum_by, take
from tracekit.core.blocks import by_blocks
from tracekit.core.intervals import Intervals, RunningTotal, concat, innermost, outside, overlaps, touches, union
from tracekit.schema.vocabulary import IdleCause

# No range of the program's causes these.
_BLAMELESS = (IdleCause.PROFILER, IdleCause.NO_REQUEST)


class RangeTimes:
    """Every array has one entry for each node of the tree. Only those named `self_` leave out the children."""

    def __init__(
        self,
        alignment: Alignment,
        tree: RangeTree,
        counted_ops: Mask,
        host_time: Intervals,
        loads: Sequence[DeviceLoad],
    ) -> None:
        self.tree = tree
        self._shift = alignment.activity.threads.axis.shift
        scopes, ops = tree.scopes, alignment.activity.ops
        # In these, the spare last entry is for what lies in no scope.
        own_kernel = sum_by(scopes.of_op, ops.own_spans.lengths * (counted_ops & ops.computes), len(scopes) + 1)
        own_idle = np.zeros(len(scopes) + 1, np.int64)
        for load in loads:
            for scope, idle in _idle_by_scope(alignment, scopes, counted_ops, load):
                np.add.at(own_idle, scope, idle)
        host = _host_time(alignment, scopes, host_time)
        counts = _counting_scopes(scopes, counted_ops, host)
        own_idle[:-1] *= counts

        # The scopes that count, each with its node.
        self._rows = rows = np.flatnonzero(counts).astype(np.int32)
        self._node = tree.of_scope[rows]
        self._host = host[rows]
        self._own_kernel = own_kernel[:-1]
        self._own_idle = own_idle[:-1]
        self.count = np.bincount(self._node, minlength=len(tree))
        self.host_ns = sum_by(self._node, self._host, len(tree))
        self.self_kernel_ns = sum_by(self._node, own_kernel[rows], len(tree))
        self.self_idle_ns = sum_by(self._node, own_idle[rows], len(tree))
        self.self_kernel_ns[NO_RANGE_NODE], self.self_idle_ns[NO_RANGE_NODE] = own_kernel[-1], own_idle[-1]
        self.kernel_ns = tree.with_children(self.self_kernel_ns)
        self.idle_ns = tree.with_children(self.self_idle_ns)
        # A loader's thread lives all the time, and works only inside its ranges.
        for node in np.flatnonzero(tree.family == LOADER_THREAD):
            self.host_ns[node] = self.host_ns[tree.parent == node].sum()

    @property
    def present(self) -> Mask:
        """The nodes that the counted units reach."""
        return (self.count > 0) | (self.kernel_ns > 0) | (self.idle_ns > 0)

    @cached_property
    def _kernel_by_scope(self) -> Ints:
        return self.tree.scopes.with_children(self._own_kernel)[self._rows]

    def by_name(self, nodes: Mask) -> pl.DataFrame:
        """These nodes opened: a row for each `node` and position of a `name` that was folded into it."""
        scopes = self.tree.scopes
        chosen = nodes[self._node]
        rows = self._rows[chosen]
        calls = pl.DataFrame(
            {
                "node": self._node[chosen],
                "name": self.tree.name_of_scope[rows],
                "host_ns": self._host[chosen],
                "kernel_ns": self._kernel_by_scope[chosen],
                "idle_ns": scopes.with_children(self._own_idle)[rows],
            }
        )
        return calls.group_by("node", "name").agg(pl.len().alias("count"), pl.all().sum())

    @cached_property
    def examples(self) -> Intervals:
        """For each node, its call with most kernel time, or else its longest. Empty for a node with no call."""
        scopes, node = self.tree.scopes, self._node
        weight = np.where(self.kernel_ns[node] > 0, self._kernel_by_scope, self._host)
        heaviest = np.flatnonzero(weight == max_by(node, weight, len(self.tree))[node])[::-1]
        rows = self._rows[heaviest]
        spans = scopes.spans[rows].shift(-self._shift[scopes.thread[rows]])
        start, end = np.zeros(len(self.tree), np.int64), np.zeros(len(self.tree), np.int64)
        start[node[heaviest]], end[node[heaviest]] = spans.start, spans.end
        return Intervals(start, np.where(self.tree.family == LOADER_THREAD, start, end))


def _host_time(alignment: Alignment, scopes: Scopes, host_time: Intervals) -> Ints:
    """How much of each scope lies in the counted units' host time."""
    threads = alignment.activity.threads
    to_process = threads.process_axis.shift[threads.process] - threads.axis.shift
    counted = RunningTotal(host_time)
    return by_blocks(
        lambda rows: counted.within(scopes.spans[rows].shift(to_process[scopes.thread[rows]])), len(scopes)
    )


def _counting_scopes(scopes: Scopes, counted_ops: Mask, host: Ints) -> Mask:
    """Those that launched counted work, and those that launched nothing at all during the counted units."""
    counts = scopes.around(scopes.of_op[counted_ops])
    launches_nothing = ~scopes.around(scopes.of_op)
    return ~scopes.inside(~(counts | (launches_nothing & (host > 0))))


def _idle_by_scope(
    alignment: Alignment, scopes: Scopes, counted_ops: Mask, load: DeviceLoad
) -> Iterator[tuple[Ints, Ints]]:
    """Scopes, each with idle time that it caused, for the gaps that a counted operation ends.

    Until that operation is launched, the time goes to wherever its thread is. After that, it goes with the operation.
    """
    ops, shift = alignment.activity.ops, alignment.activity.threads.axis.shift
    waits: list[Intervals] = []
    threads = [ops.thread[:0]]
    for cause in IdleCause:
        if cause not in _BLAMELESS:
            gaps = load.idle(cause)
            gaps = gaps.where(counted_ops[gaps.row])
            early, late = split_at(gaps, ops.submit[gaps.row])
            yield scopes.of_op[late.row], late.spans.lengths
            waits.append(early.spans)
            threads.append(ops.thread[early.row])
    thread = np.concatenate(threads)
    left = concat(waits).shift(shift[thread])
    for on_helper in (True, False):
        near = np.flatnonzero(touches(scopes.spans, union(left)))
        cover, scope = innermost(scopes.spans[near])
        shared = overlaps(left, cover)
        yield near[scope[shared.right]], shared.spans.lengths
        left, row = outside(left, cover)
        if on_helper:
            # What no scope of a helper's explains may lie in one of its leader's.
            thread = thread[row]
            helping = take(scopes.roles.leader, thread, -1) >= 0
            yield np.array([-1]), np.array([left[~helping].total])
            left = left[helping]
            left = left.shift(on_leader(alignment, scopes.roles, thread[helping], left.start) - left.start)
    yield np.array([-1]), np.array([left.total])
