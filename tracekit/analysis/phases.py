"""The phases of a run, and what the counted units of work leave out."""

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.align.units.periods import coinciding_layer
from tracekit.align.units.phases import DeviceWork, Phase
from tracekit.analysis.analysis import Analysis
from tracekit.core.intervals import RunningTotal, union
from tracekit.schema.capture import Coverage, RunPhase
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.vocabulary import Truncation


def summarize_phases(analysis: Analysis) -> list[RunPhase]:
    alignment = analysis.alignment
    phases = alignment.phases
    work = DeviceWork(alignment.activity, alignment.selection.devices)
    # A kernel that starts between two phases belongs to the earlier one.
    limits = [*(phase.start for phase in phases.each[1:]), *(phase.end + 1 for phase in phases.each[-1:])]
    return [
        RunPhase(
            start_ns=phase.start,
            end_ns=phase.end,
            kernel_ns=work.kernel_ns(phase.start, limit),
            repeats=_repeats(alignment, phase),
            chosen=index == phases.chosen,
            name=_name(alignment, work, phase),
        )
        for index, (phase, limit) in enumerate(zip(phases.each, limits, strict=True))
    ]


def _repeats(alignment: Alignment, phase: Phase) -> int:
    """The repeats of the process or GPU that has most."""
    marks = alignment.phases.marks
    if marks is not None and len(phase.owners):
        return int(np.bincount(marks.lane[phase.owners]).max())
    return max((int(np.count_nonzero(~loop.partial)) for loop in phase.loops), default=0)


def _name(alignment: Alignment, work: DeviceWork, phase: Phase) -> str | None:
    families, marks = alignment.families, alignment.phases.marks
    # Ranges that mark several phases do not tell them apart.
    if marks is not None and len(phase.owners) and sum(len(other.owners) > 0 for other in alignment.phases.each) == 1:
        return families.label(int(families.of_range[marks.range_row[phase.owners[0]]]))[:LONGEST_NAME]
    profile = work.profile(phase.start, phase.end)
    return alignment.activity.ops.names[int(profile.argmax())][:LONGEST_NAME] if profile.any() else None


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
