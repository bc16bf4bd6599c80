"""Owners: the ranges or periods to which device operations belong. An owner is a batch, or else a request."""

from dataclasses import dataclass

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask, max_by, min_by, sum_by
from tracekit.core.intervals import Intervals
from tracekit.schema.vocabulary import Truncation


@dataclass(frozen=True)
class Owners:
    """In order of start on the host. `lane` groups those that follow one another: a process, for ranges."""

    spans: Intervals
    host: Intervals
    first_submit: Ints
    work_end: Ints
    kernel_ns: Ints
    pid: Ints
    thread: Ints
    lane: Ints
    range_row: Ints
    truncation: Ints
    of_op: Ints

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def has_work(self) -> Mask:
        return self.work_end > BEFORE_ALL

    def having(self, ops: Mask) -> Mask:
        """The owners of any of these operations."""
        found = np.zeros(len(self) + 1, bool)
        found[self.of_op[ops]] = True
        return found[:-1]

    def ops_of(self, chosen: Mask) -> Mask:
        return np.append(chosen, False)[self.of_op]


def work_bounds(activity: Activity, of_op: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """Each owner's first submission, first sign of work in the capture, and last operation's end."""
    ops = activity.ops
    # Unowned operations, which are -1, fall into a spare last group.
    first_submit = min_by(of_op, ops.submit, count + 1)[:-1]
    first_sign = first_submit
    if np.any(first_submit == BEFORE_ALL):
        first_sign = min_by(of_op, np.where(ops.call < 0, ops.spans.start, ops.submit), count + 1)[:-1]
    return first_submit, first_sign, max_by(of_op, ops.spans.end, count + 1)[:-1]


def kernel_times(activity: Activity, of_op: Ints, count: int) -> Ints:
    ops = activity.ops
    return sum_by(of_op, ops.spans.lengths * ops.computes, count + 1)[:-1]


def whole_capture(activity: Activity, chosen: Mask, window: tuple[int, int]) -> Owners:
    """One owner for all chosen operations or, without any, for all closed ranges. None if there is neither."""
    ops, ranges = activity.ops, activity.ranges
    of_op = np.where(chosen, 0, -1).astype(np.int32)
    first_submit, start, work_end = work_bounds(activity, of_op, 1)
    end, launchers = work_end, ops.thread[chosen & (ops.thread >= 0)]
    thread = np.array([np.bincount(launchers).argmax() if len(launchers) else -1])
    pid = ops.pid[chosen][:1]
    if not len(ops) and activity.range_closed.any():
        closed = ranges.spans[activity.range_closed]
        start, end = closed.start.min(keepdims=True), closed.end.max(keepdims=True)
        thread = ranges.thread[activity.range_closed][[closed.lengths.argmax()]]
    count = int(start[0] < AFTER_ALL)
    if thread[0] >= 0:
        pid = activity.threads.pid[thread]
    spans = Intervals(start, end).clip(*window)[:count]
    columns = (first_submit, work_end, pid, thread, np.zeros(1, np.int32), np.full(1, -1))
    first_submit, work_end, pid, thread, lane, row = (column[:count] for column in columns)
    truncation = np.full(count, Truncation.NONE, np.int8)
    return Owners(
        spans,
        spans,
        first_submit,
        work_end,
        kernel_times(activity, of_op, count),
        pid,
        thread,
        lane,
        row,
        truncation,
        of_op,
    )
