"""Sums kernel time, host time and GPU idle time over the range tree, for the counted units."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from tracekit.align.alignment import Alignment
from tracekit.align.events.activity import Operations
from tracekit.analysis.device.blame import split_at
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.ranges.scopes import LOADER_THREAD, Scopes, on_leader
from tracekit.analysis.ranges.tree import NO_RANGE_NODE, RangeTree
from tracekit.core.arrays import Ints, Mask, count_by, max_by, sum_by, take
from tracekit.core.blocks import as_they_come, block_slices, by_blocks, in_blocks, in_parallel
from tracekit.core.intervals import (
    Intervals,
    Pieces,
    RunningTotal,
    concat,
    innermost,
    outside,
    overlaps,
    touches,
    union,
)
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
        # By scope. In the first two, the spare last entry is for what lies in no scope.
        self._kernel = _kernel_time(ops, scopes, counted_ops)
        self._idle = np.zeros(len(scopes) + 1, np.int64)
        for load in loads:
            for scope, idle in _idle_by_scope(alignment, scopes, counted_ops, load):
                np.add.at(self._idle, scope, idle)
        self._host = _host_time(alignment, scopes, host_time)
        counts = _counting_scopes(scopes, counted_ops, self._host)
        self._idle[:-1] *= counts

        # The scopes that do not count fall into a spare last node.
        self._node = np.where(counts, tree.of_scope, np.int32(len(tree)))
        self.count = count_by(self._node, len(tree) + 1)[:-1]
        self.host_ns, self.self_kernel_ns, self.self_idle_ns = (
            sum_by(self._node, times, len(tree) + 1)[:-1] for times in (self._host, self._kernel[:-1], self._idle[:-1])
        )
        self.self_kernel_ns[NO_RANGE_NODE], self.self_idle_ns[NO_RANGE_NODE] = self._kernel[-1], self._idle[-1]
        # From here on, a scope's times include those of the scopes inside it.
        in_parallel(scopes.add_children, (self._kernel, self._idle))
        self.kernel_ns = tree.with_children(self.self_kernel_ns)
        self.idle_ns = tree.with_children(self.self_idle_ns)
        # A loader's thread lives all the time, and works only inside its ranges.
        for node in np.flatnonzero(tree.family == LOADER_THREAD):
            self.host_ns[node] = self.host_ns[tree.parent == node].sum()

    @property
    def present(self) -> Mask:
        """The nodes that the counted units reach."""
        return (self.count > 0) | (self.kernel_ns > 0) | (self.idle_ns > 0)

    def by_name(self, nodes: Mask) -> pl.DataFrame:
        """These nodes opened: a row for each `node` and position of a `name` that was folded into it."""
        is_wanted, name = np.append(nodes, False), self.tree.name_of_scope

        def sums(block: slice) -> pl.DataFrame:
            rows = np.flatnonzero(is_wanted.take(self._node[block])) + block.start
            columns = {"node": self._node, "name": name}
            columns |= {"host_ns": self._host, "kernel_ns": self._kernel, "idle_ns": self._idle}
            calls = pl.DataFrame({key: values.take(rows) for key, values in columns.items()})
            return calls.group_by("node", "name").agg(pl.len().alias("count"), pl.all().sum())

        return pl.concat(in_blocks(sums, len(self._node))).group_by("node", "name").sum()

    @cached_property
    def examples(self) -> Intervals:
        """For each node, its call with most kernel time, or else its longest. Empty for a node with no call."""
        scopes, node, count = self.tree.scopes, self._node, len(self.tree) + 1
        has_kernels = np.append(self.kernel_ns > 0, False)
        most = np.where(has_kernels, max_by(node, self._kernel[:-1], count), max_by(node, self._host, count))
        most[-1] = -1

        def heaviest(block: slice) -> Ints:
            nodes = node[block].astype(np.intp)
            weight = np.where(has_kernels.take(nodes), self._kernel[block], self._host[block])
            return np.flatnonzero(weight == most.take(nodes)) + block.start

        # The earliest of equals is written last.
        rows = np.concatenate(in_blocks(heaviest, len(node)))[::-1]
        spans = scopes.placed(rows).shift(-self._shift[scopes.thread[rows]])
        start, end = np.zeros(len(self.tree), np.int64), np.zeros(len(self.tree), np.int64)
        start[node[rows]], end[node[rows]] = spans.start, spans.end
        return Intervals(start, np.where(self.tree.family == LOADER_THREAD, start, end))


def _kernel_time(ops: Operations, scopes: Scopes, counted_ops: Mask) -> Ints:
    """The time of the counted kernels that each scope launches itself, and last of those in no scope."""
    times = np.zeros(len(scopes) + 1, np.int64)
    for block in block_slices(len(ops)):
        np.add.at(times, scopes.of_op[block], ops.own_spans[block].lengths * (counted_ops[block] & ops.computes[block]))
    return times


def _host_time(alignment: Alignment, scopes: Scopes, host_time: Intervals) -> Ints:
    """How much of each scope lies in the counted units' host time."""
    threads = alignment.activity.threads
    to_process = threads.process_axis.shift[threads.process] - threads.axis.shift
    counted = RunningTotal(host_time)

    def time_in(block: slice) -> Ints:
        spans = scopes.placed(np.arange(block.start, block.stop))
        return counted.within(spans.shift(to_process.take(scopes.thread[block])))

    return by_blocks(time_in, len(scopes))


def _counting_scopes(scopes: Scopes, counted_ops: Mask, host: Ints) -> Mask:
    """Those that launched counted work, and those that launched nothing at all during the counted units."""
    counts, launches = in_parallel(scopes.around, (scopes.of_op[counted_ops], scopes.of_op))
    return ~scopes.inside(~(counts | (~launches & (host > 0))))


def _idle_by_scope(
    alignment: Alignment, scopes: Scopes, counted_ops: Mask, load: DeviceLoad
) -> Iterator[tuple[Ints, Ints]]:
    """Scopes, each with idle time that it caused, for the gaps that a counted operation ends.

    Until that operation is launched, the time goes to wherever its thread is. After that, it goes with the operation.
    """
    ops, shift = alignment.activity.ops, alignment.activity.threads.axis.shift
    waits: list[Intervals] = []
    threads = [ops.thread[:0]]

    def divide(gaps: Pieces) -> tuple[Pieces, Ints, Ints]:
        gaps = gaps.where(counted_ops.take(gaps.row))
        early, late = split_at(gaps, ops.submit.take(gaps.row))
        return early, scopes.of_op.take(late.row), late.spans.lengths

    causes = [load.idle(cause) for cause in IdleCause if cause not in _BLAMELESS]
    blocks = [gaps.where(block) for gaps in causes for block in block_slices(len(gaps.row))]
    for early, scope, late_ns in as_they_come(divide, blocks):
        yield scope, late_ns
        waits.append(early.spans)
        threads.append(ops.thread[early.row])
    thread = np.concatenate(threads)
    left = concat(waits).shift(shift[thread])
    for on_helper in (True, False):
        near = _scopes_during(scopes, union(left))
        cover, scope = innermost(scopes.placed(near))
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


def _scopes_during(scopes: Scopes, cover: Intervals) -> Ints:
    def touching(block: slice) -> Ints:
        rows = np.arange(block.start, block.stop)
        return rows[touches(scopes.placed(rows), cover)]

    return np.concatenate(in_blocks(touching, len(scopes) if len(cover) else 0))
