"""A process's device work as a sequence of symbols in launch order, in which loops can be looked for.

Launch order is used because streams reorder on the device what the host issues regularly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracekit.align.events.activity import Activity, Operations
from tracekit.align.units.candidates import MIN_REPEATS
from tracekit.core.arrays import Ints, Mask, factorize, is_sorted, median, prefix_sums, run_heads, sort_order
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals
from tracekit.core.sequences import scrambled
from tracekit.schema.vocabulary import Kind
from tracekit.trace.roles import BLOCKING, Role, has_role


@dataclass(frozen=True)
class Launches:
    """The launches of one process on one GPU, or on all the GPUs that one of its threads feeds in turn.

    A *position* is an index into this sequence. A graph launch is one position, however many operations it has.
    """

    activity: Activity
    # The rows of the operations, in launch order.
    rows: Ints
    # For each position, and one past the last: where its operations start in `rows`.
    offset: Ints
    # For each position: a number that is equal for launches that run the same thing.
    symbol: Ints
    # For each position, and one past the last: the work of all launches before it, as `Scale` weighs it.
    work_before: Ints
    # Whether it follows the first method, so as to give the steps of a baseline from that time.
    plain: bool

    def __len__(self) -> int:
        return len(self.symbol)

    def work(self, stretches: Intervals) -> Ints:
        """The work in each stretch of positions."""
        return self.work_before[stretches.end] - self.work_before[stretches.start]

    def rows_of(self, first: int, stop: int) -> Ints:
        return self.rows[self.offset[first] : self.offset[stop]]

    def leading_rows(self, positions: Ints) -> Ints:
        """The row of the first operation of each launch."""
        return self.rows[self.offset[positions]]

    def at_an_edge(self, stretches: Intervals) -> Mask:
        """Whether each stretch holds the process's very first launch on its GPU, or its very last."""
        ops = self.activity.ops
        on_device = ops.on_device[int(ops.device[self.rows[0]])]
        own = (ops.pid[on_device] == ops.pid[self.rows[0]]) & ~ops.migration[on_device]
        first_row, last_row = on_device.start + own.argmax(), on_device.stop - 1 - own[::-1].argmax()
        begins = (stretches.start == 0) & (self.rows.min() <= first_row)
        return begins | ((stretches.end == len(self)) & (self.rows.max() >= last_row))

    def waits_in(self, stretches: Intervals) -> Mask:
        """Whether the host waits for the device between each stretch's first launch and the launch after its last."""
        submit = self.activity.ops.submit
        since = submit[self.leading_rows(stretches.start)]
        until = submit[self.leading_rows(np.minimum(stretches.end, len(self) - 1))]
        until[stretches.end >= len(self)] = self.activity.threads.last_ns
        return np.searchsorted(self._waits, until, "right") > np.searchsorted(self._waits, since)

    @cached_property
    def _waits(self) -> Ints:
        calls, threads = self.activity.calls, self.activity.threads
        waits = np.flatnonzero(has_role(self.activity.call_role, *BLOCKING, Role.FREE))
        own = threads.pid[calls.thread[waits]] == self.activity.ops.pid[self.rows[0]]
        return np.sort(calls.spans.start[waits[own]])


class Scale:
    """Weighs operations by their *work*: their kernel time, less what a collective probably spent waiting."""

    def __init__(self, ops: Operations) -> None:
        self._ops = ops

    @cached_property
    def _usual_collective_ns(self) -> int:
        """One or two collectives may all be waits, such as a barrier at the start. They count as ordinary kernels."""
        ops = self._ops
        collectives = ops.computes & (ops.kind == Kind.COMMUNICATION)
        usual = collectives if np.count_nonzero(collectives) >= MIN_REPEATS else ops.computes
        return max(median(ops.spans[usual].lengths), 1)

    def work(self, rows: Ints | slice) -> Ints:
        ops = self._ops
        work = np.maximum(ops.spans[rows].lengths, 1) * ops.computes[rows]
        collectives = np.flatnonzero((ops.kind[rows] == Kind.COMMUNICATION) & (work > 0))
        if len(collectives):
            work[collectives] = np.minimum(work[collectives], self._usual_collective_ns)
        return work


def sequences(activity: Activity, scale: Scale, chosen: Mask, plain: bool) -> Iterator[Launches]:
    """The sequences of the chosen operations.

    `plain` gives those of the first method: a sequence for each GPU, and a position for each operation.
    """
    ops = activity.ops
    rows = np.flatnonzero(chosen & ~ops.migration)
    pids, process = factorize(ops.pid[rows])
    graphs: dict[int, int] = {}
    for number in range(len(pids)):
        own = _in_launch_order(ops, rows if len(pids) == 1 else rows[process == number])
        devices, device = factorize(ops.device[own])
        if len(devices) == 1 or (not plain and _feeds_in_turn(ops.thread[own], device)):
            yield _as_launches(activity, scale, own, device, graphs, plain)
        else:
            for index in range(len(devices)):
                yield _as_launches(activity, scale, own[device == index], 0, graphs, plain)


def _in_launch_order(ops: Operations, rows: Ints) -> Ints:
    # Correlation ids rise with every call, so they also order operations whose call was not recorded.
    key = (ops.submit if ops.call[rows].min() >= 0 else numbers(ops.table, "correlation"))[rows]
    return rows if is_sorted(key) else rows[sort_order(key)]


def _feeds_in_turn(thread: Ints, device: Ints) -> bool:
    """Whether a thread comes back to each GPU again and again, so that one step spans them all."""
    order = np.argsort(thread, kind="stable")
    thread, device = thread[order], device[order]
    turns = run_heads(device) & ~run_heads(thread)
    return bool(np.bincount(device[turns], minlength=int(device.max()) + 1).min() >= MIN_REPEATS - 1)


def _as_launches(
    activity: Activity, scale: Scale, rows: Ints, device: Ints | int, graphs: dict[int, int], plain: bool
) -> Launches:
    """`graphs` numbers the distinct graphs, so that every sequence has the same symbol for each."""
    ops = activity.ops
    per_device = len(ops.names) * len(Kind)
    symbol = (ops.name[rows] * len(Kind) + ops.kind[rows] + device * per_device).astype(np.int32)
    work = scale.work(rows)
    if plain and not work.any():
        work = ops.spans[rows].lengths + 1
    work_before = prefix_sums(work)

    correlation = numbers(ops.table, "correlation")[rows]
    heads = run_heads(correlation) | (correlation < 0)
    # A loop can also lie inside a graph that is launched only once or twice.
    if plain or np.count_nonzero(heads[:-1] & ~heads[1:]) < MIN_REPEATS:
        return Launches(activity, rows, np.arange(len(rows) + 1, dtype=np.int32), symbol, work_before, plain)

    # A graph's branches run in any order, so only its contents tell it from another.
    offset = np.flatnonzero(np.append(heads, True))
    several = np.diff(offset) > 1
    contents, content = np.unique(np.add.reduceat(scrambled(symbol), offset[:-1])[several], return_inverse=True)
    graph_numbers = np.array([graphs.setdefault(key, len(graphs)) for key in contents.tolist()])
    symbol = symbol[offset[:-1]]
    symbol[several] = len(ops.on_device) * per_device + graph_numbers[content]
    return Launches(activity, rows, offset, symbol, work_before[offset], plain)
