"""The phases of a run, and what the counted units of work leave out."""

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.align.units.periods import coinciding_layer
from tracekit.align.units.phases import DeviceWork, Phase
from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import AFTER_ALL, largest
from tracekit.core.intervals import Intervals, RunningTotal, union
from tracekit.schema.capture import Coverage, RunPhase
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.vocabulary import Truncation

# A range names a phase if it is open for this share of it. The device lags behind the host, so it need not be all.
_SPANNED_SHARE = 0.6
_MOST_RANGES_AROUND = 500


def summarize_phases(analysis: Analysis) -> list[RunPhase]:
    alignment = analysis.alignment
    phases = alignment.phases
    work = DeviceWork(alignment.activity, alignment.selection.devices)
    names = _names(alignment, work)
    # A kernel that starts between two phases belongs to the earlier one.
    limits = [*(phase.start for phase in phases.each[1:]), *(phase.end + 1 for phase in phases.each[-1:])]
    return [
        RunPhase(
            start_ns=phase.start,
            end_ns=phase.end,
            kernel_ns=work.kernel_ns(phase.start, limit),
            repeats=_repeats(alignment, phase),
            chosen=index == phases.chosen,
            name=names[index],
        )
        for index, (phase, limit) in enumerate(zip(phases.each, limits, strict=True))
    ]


def _repeats(alignment: Alignment, phase: Phase) -> int:
    """The repeats of the process or GPU that has most."""
    marks = alignment.phases.marks
    if marks is not None and len(phase.owners):
        return int(np.bincount(marks.lane[phase.owners]).max())
    return max((int(np.count_nonzero(~loop.partial)) for loop in phase.loops), default=0)


def _names(alignment: Alignment, work: DeviceWork) -> list[str | None]:
    """What sets each phase apart: the ranges of its repeats, a range around it, or else its main kernel."""
    families, phases, marks = alignment.families, alignment.phases.each, alignment.phases.marks
    around = _ranges_around(alignment, work)
    only_one_marked = sum(len(phase.owners) > 0 for phase in phases) == 1

    def name(phase: Phase, range_around: int) -> str | None:
        if marks is not None and len(phase.owners) and only_one_marked:
            return families.label(int(families.of_range[marks.range_row[phase.owners[0]]]))[:LONGEST_NAME]
        if range_around >= 0:
            return families.stems[int(alignment.activity.ranges.name[range_around])][:LONGEST_NAME]
        profile = work.profile(phase.start, phase.end)
        return alignment.activity.ops.names[int(profile.argmax())][:LONGEST_NAME] if profile.any() else None

    return list(map(name, phases, around))


def _ranges_around(alignment: Alignment, work: DeviceWork) -> list[int]:
    """For each phase, the row of the longest range that spans it and no other phase with kernels, or -1."""
    activity, families, phases = alignment.activity, alignment.families, alignment.phases.each
    if len(phases) < 2:
        return [-1] * len(phases)
    spans = Intervals.of(*((phase.start, phase.end) for phase in phases))
    working = np.array([work.kernel_ns(phase.start, phase.end) > 0 for phase in phases])
    lengths = activity.ranges.spans.lengths * (activity.range_closed & ~families.is_operator[families.of_range])
    rows = np.flatnonzero(lengths > _SPANNED_SHARE * spans.lengths[working].min(initial=AFTER_ALL))
    rows = rows[largest(lengths[rows], _MOST_RANGES_AROUND)]
    ranges = activity.ranges.spans[rows]
    shared = np.minimum(ranges.end[:, None], spans.end) - np.maximum(ranges.start[:, None], spans.start)
    spanning = (shared > _SPANNED_SHARE * spans.lengths) & working
    spanning &= spanning.sum(axis=1, keepdims=True) == 1
    return [int(rows[column.argmax()]) if column.any() else -1 for column in spanning.T]


def summarize_coverage(analysis: Analysis) -> Coverage:
    alignment, requests, ops = analysis.alignment, analysis.requests, analysis.activity.ops
    reasons = np.bincount(requests.truncation, minlength=len(Truncation))
    devices = analysis.devices.selected.values()
    first = min((device.start for device in devices), default=0)
    last = max((device.end for device in devices), default=0)
    uncounted = ops.spans[
        analysis.chosen_operations & ops.computes & ~alignment.owners.ops_of(alignment.counted_owners)
    ]
    inferred = alignment.source.period_operations is not None
    layer = coinciding_layer(analysis.activity, alignment.families, alignment.owners) if inferred else None
    return Coverage(
        left_out={reason.label: int(reasons[reason]) for reason in Truncation if reason and reasons[reason]},
        outside_ns=last - first - alignment.stretches.clip(first, last).total,
        outside_kernel_ns=uncounted.total - int(RunningTotal(alignment.stretches).within(uncounted).sum()),
        warm_up_ns=union(requests.spans[requests.truncation == Truncation.WARM_UP]).total,
        period_range=layer[:LONGEST_NAME] if layer else None,
    )
