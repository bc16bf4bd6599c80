"""Owners: the ranges or periods to which device operations belong. An owner is a batch, or else a request."""

from dataclasses import dataclass, replace

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask, gather, mask_of, max_by, min_by, sum_by
from tracekit.core.intervals import Intervals
from tracekit.schema.vocabulary import Truncation


@dataclass(frozen=True)
class Owners:
    """Every field but `of_op` has a row for each owner, in order of start. Times are on the capture's clock."""

    # From the range's start or the first launch, until both the range and the last operation have ended.
    spans: Intervals
    # The range alone. A period has none, and repeats its `spans`.
    host: Intervals
    # When the first launch call starts: BEFORE_ALL if one was not recorded, and AFTER_ALL with no operation.
    first_submit: Ints
    # When the last operation ends, or BEFORE_ALL with none.
    work_end: Ints
    # The sum of the lengths of its kernels.
    kernel_ns: Ints
    pid: Ints
    # The thread of the range or of the first launch, as `Activity.threads` numbers it, or -1.
    thread: Ints
    # Owners of one lane follow one another. A lane is a process, or a GPU that its process feeds apart from others.
    lane: Ints
    # The row in `Activity.ranges`, or -1.
    range_row: Ints
    # Why it is left out of the statistics, as a `Truncation`.
    truncation: Ints
    # For each row of `Activity.ops`: the row of its owner, or -1.
    of_op: Ints

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def has_work(self) -> Mask:
        return self.work_end > BEFORE_ALL

    @property
    def whole(self) -> Mask:
        """The owners that nothing leaves out."""
        return self.truncation == Truncation.NONE

    def having(self, ops: Mask) -> Mask:
        """The owners of any of these operations."""
        return mask_of(self.of_op[ops], len(self))

    def ops_of(self, chosen: Mask) -> Mask:
        return gather(np.append(chosen, False), self.of_op)

    def work_starts(self, activity: Activity) -> Ints:
        """When each owner's first operation starts, or AFTER_ALL with none."""
        return min_by(self.of_op, activity.ops.spans.start, len(self) + 1)[:-1]

    def leaving_out(self, chosen: Mask, reason: Truncation) -> "Owners":
        """The same owners, with the chosen ones truncated. One that is truncated already keeps its reason."""
        return replace(self, truncation=np.where(chosen & self.whole, np.int8(reason), self.truncation))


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
    """One owner for all chosen operations or, without any, for all closed ranges. No owner if there is neither."""
    ops, ranges = activity.ops, activity.ranges
    of_op = np.where(chosen, 0, -1).astype(np.int32)
    first_submit, start, work_end = work_bounds(activity, of_op, 1)
    end = work_end
    launchers = ops.thread[chosen & (ops.thread >= 0)]
    thread = np.array([np.bincount(launchers).argmax() if len(launchers) else -1])
    if not len(ops) and activity.range_closed.any():
        closed = ranges.spans[activity.range_closed]
        start, end = closed.start.min(keepdims=True), closed.end.max(keepdims=True)
        thread = ranges.thread[activity.range_closed][[closed.lengths.argmax()]]
    pid = activity.threads.pid[thread] if thread[0] >= 0 else ops.pid[chosen][:1]
    count = int(start[0] < AFTER_ALL)
    spans = Intervals(start, end).clip(*window)[:count]
    return Owners(
        spans=spans,
        host=spans,
        first_submit=first_submit[:count],
        work_end=work_end[:count],
        kernel_ns=kernel_times(activity, of_op, count),
        pid=pid[:count],
        thread=thread[:count],
        lane=np.zeros(count, np.int32),
        range_row=np.full(count, -1),
        truncation=np.full(count, Truncation.NONE, np.int8),
        of_op=of_op,
    )
