"""The stretches of time that the counted units of work account for on the device.

Algorithm: the counted units' device work is busy time, and what lies between is a gap. A gap belongs to the stretch
unless something that is left out lies in it. Of such a gap, each neighbour keeps only what its own span covers.

    unit   span    device work
    1      0-10    2-8
    2      10-20   12-18
    3      20-30   22-28    left out
    4      30-40   32-38

The gap 8-12 is kept whole. The gap 18-32 holds unit 3, so the stretches are 0-20 and 30-40.
"""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask, max_by, median, min_by, sum_by
from tracekit.core.intervals import Intervals, gaps, overlaps, union

# A gap in which unowned kernels run for this share of a unit's, beyond what most gaps hold, is an interruption.
_INTERRUPTION_SHARE = 0.75
# Earlier work holds the first unit back if it keeps the device busy for this share of the wait.
_BACKLOG_SHARE = 0.5


def counted_stretches(activity: Activity, owners: Owners, counted: Mask, left_out: Mask) -> Intervals:
    """A cover of real time. `counted` and `left_out` choose owners; the others do not break a stretch."""
    if not counted.any():
        return Intervals.of()
    work = _device_spans(activity, owners)
    between = gaps(union(work[counted]))
    # Units without length leave no gaps of their own.
    if len(between) < 2:
        return union(owners.spans[counted])
    first_start = int(owners.spans.start[counted].min())

    intruders = overlaps(work[left_out], between)
    hole_start = min_by(intruders.right, intruders.spans.start, len(between))
    hole_end = max_by(intruders.right, intruders.spans.end, len(between))
    broken = (hole_end > BEFORE_ALL) | _interrupted(activity, owners, counted, between)
    broken[[0, -1]] = True
    hole_end[0] = max(hole_end[0], earlier_work_ends(activity, first_start, int(between.end[0])))

    # Each counted unit lies before the first gap that starts no earlier than its work ends.
    following = np.minimum(np.searchsorted(between.start, work.end[counted]), len(between) - 1)
    spans = owners.spans[counted]
    kept_until = np.maximum.accumulate(max_by(following, spans.end, len(between)))
    kept_from = np.minimum.accumulate(min_by(following - 1, spans.start, len(between))[::-1])[::-1]
    holes = Intervals(np.minimum(hole_start, kept_until), np.maximum(hole_end, kept_from))
    return gaps(union(holes.clip(between.start, between.end)[broken]))


def _device_spans(activity: Activity, owners: Owners) -> Intervals:
    """From each owner's first operation to its last. One that launched nothing keeps its span on the host."""
    first = owners.work_starts(activity)
    working = first < AFTER_ALL
    return Intervals(np.where(working, first, owners.spans.start), np.where(working, owners.work_end, owners.spans.end))


def earlier_work_ends(activity: Activity, first_start: int, first_work: int) -> int:
    """When the device finishes what was submitted before the first unit began, and so held that unit's work back."""
    ops, ends = activity.ops, [BEFORE_ALL]
    for rows in ops.on_device.values():
        before = slice(rows.start, rows.start + int(np.searchsorted(ops.spans.start[rows], first_work)))
        ahead = (ops.submit[before] < first_start) & ~ops.migration[before] & (ops.spans.end[before] <= first_work)
        backlog = union(ops.spans[before][ahead & (ops.spans.end[before] > first_start)]).clip(first_start, first_work)
        # Earlier work that itself only waits, as for a stalled graph launch, is no backlog.
        if len(backlog) and backlog.total >= _BACKLOG_SHARE * (backlog.end[-1] - first_start):
            ends.append(int(backlog.end[-1]))
    return max(ends)


def _interrupted(activity: Activity, owners: Owners, counted: Mask, between: Intervals) -> Mask:
    """The gaps in which the program did something else, such as validation between two epochs."""
    ops = activity.ops
    unowned = np.flatnonzero((owners.of_op < 0) & ops.computes)
    unowned = unowned[np.isin(ops.pid[unowned], owners.pid[counted])]
    if not len(unowned) or len(between) <= 2:
        return np.zeros(len(between), bool)
    shared = overlaps(union(ops.spans[unowned]), between)
    foreign: Ints = sum_by(shared.right, shared.spans.lengths, len(between))
    usual_unit = median(owners.kernel_ns[counted])
    # Units that follow each other with no gap count as gaps that hold nothing.
    seamless = np.zeros(max(int(np.count_nonzero(counted)) // len(np.unique(owners.lane[counted])) - len(between), 0))
    usual_gap = median(np.concatenate([foreign[1:-1], seamless]))
    return foreign - usual_gap > _INTERRUPTION_SHARE * usual_unit
