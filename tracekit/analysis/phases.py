"""The phases of a run, and what the counted units of work leave out."""

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.align.units.names import names_many_steps
from tracekit.align.units.periods import coinciding_layer
from tracekit.align.units.phases import DeviceWork, Phase
from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import AFTER_ALL, Ints, largest
from tracekit.core.blocks import by_blocks
from tracekit.core.intervals import Intervals, RunningTotal, concat, gaps, intersect, subtract, touches, union
from tracekit.schema.capture import Coverage, RunPhase
from tracekit.schema.records import LONGEST_NAME, Share
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.roles import Role

# A range names a phase if it is open for this share of it. The device lags behind the host, so it need not be all.
_SPANNED_SHARE = 0.6
_MOST_RANGES_AROUND = 500
# What fills the time outside the counted units is named if it fills this share of it, and lies nearly all inside it.
_LEAST_OCCUPANT_SHARE = 0.15
_INSIDE_SHARE = 0.98
_MOST_OCCUPANTS = 2
# An event that is shorter than this share of that time is not looked at.
_LEAST_EVENT_SHARE = 0.002


def summarize_phases(analysis: Analysis) -> list[RunPhase]:
    alignment = analysis.alignment
    phases = alignment.phases
    work = DeviceWork(alignment.activity, alignment.selection.devices)
    kernels = [_main_kernel(work, phase) for phase in phases.each]
    names = _range_names(alignment, work)
    # A kernel that starts between two phases belongs to the earlier one.
    limits = [*(phase.start for phase in phases.each[1:]), *(phase.end + 1 for phase in phases.each[-1:])]
    return [
        RunPhase(
            start_ns=phase.start,
            end_ns=phase.end,
            kernel_ns=work.kernel_ns(phase.start, limit),
            repeats=_repeats(alignment, phase),
            chosen=index == phases.chosen,
            name=names[index] or kernels[index],
            kernel=kernels[index],
        )
        for index, (phase, limit) in enumerate(zip(phases.each, limits, strict=True))
    ]


def _repeats(alignment: Alignment, phase: Phase) -> int:
    """The repeats of the process or GPU that has most."""
    marks = alignment.phases.marks
    if marks is not None and len(phase.owners):
        return int(np.bincount(marks.lane[phase.owners]).max())
    return max((int(np.count_nonzero(~loop.partial)) for loop in phase.loops), default=0)


def _main_kernel(work: DeviceWork, phase: Phase) -> str | None:
    profile = work.profile(phase.start, phase.end)
    return work.activity.ops.names[int(profile.argmax())][:LONGEST_NAME] if profile.any() else None


def _range_names(alignment: Alignment, work: DeviceWork) -> list[str | None]:
    """What sets each phase apart: the ranges of its repeats, or else a range around it."""
    families, phases, marks = alignment.families, alignment.phases.each, alignment.phases.marks
    around = _ranges_around(alignment, work)
    only_one_marked = sum(len(phase.owners) > 0 for phase in phases) == 1

    def name(phase: Phase, range_around: int) -> str | None:
        if marks is not None and len(phase.owners) and only_one_marked:
            return families.label(int(families.of_range[marks.range_row[phase.owners[0]]]))[:LONGEST_NAME]
        if range_around >= 0:
            return families.stems[int(alignment.activity.ranges.name[range_around])][:LONGEST_NAME]
        return None

    return list(map(name, phases, around))


def _kernel_extent(work: DeviceWork, phase: Phase) -> tuple[int, int]:
    """From the phase's first kernel to its last, and empty if it has none."""
    ops = work.activity.ops
    kernels = concat(ops.spans[rows][ops.computes[rows]] for rows in work.between(phase.start, phase.end))
    return (int(kernels.start.min()), int(kernels.end.max())) if len(kernels) else (phase.start, phase.start)


def _ranges_around(alignment: Alignment, work: DeviceWork) -> list[int]:
    """For each phase, the row of the longest range that spans it and no other phase with kernels, or -1."""
    activity, families, phases = alignment.activity, alignment.families, alignment.phases.each
    if len(phases) < 2:
        return [-1] * len(phases)
    # A phase may begin with slight work from long before its kernels, when another range was open.
    spans = Intervals.of(*(_kernel_extent(work, phase) for phase in phases))
    working = spans.lengths > 0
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
    info, selection = analysis.activity.trace.info, alignment.selection
    recorded = max(info.start_ns, selection.host_low), min(info.end_ns, selection.high)
    unaccounted = gaps(alignment.stretches, *recorded) if len(alignment.stretches) else Intervals.of()
    return Coverage(
        left_out={reason.label: int(reasons[reason]) for reason in Truncation if reason and reasons[reason]},
        outside_ns=last - first - alignment.stretches.clip(first, last).total,
        outside_kernel_ns=uncounted.total - int(RunningTotal(alignment.stretches).within(uncounted).sum()),
        warm_up_ns=union(requests.spans[requests.truncation == Truncation.WARM_UP]).total,
        period_range=layer[:LONGEST_NAME] if layer else None,
        no_work_ns=union(requests.spans[requests.truncation == Truncation.NO_WORK]).total,
        unaccounted_ns=unaccounted.total,
        unaccounted_in=_largest_occupants(alignment, unaccounted),
    )


def _largest_occupants(alignment: Alignment, stretches: Intervals) -> list[Share]:
    """The ranges and calls, by name, that fill most of some stretches of time. Each instant goes to one of them."""
    least_ns = max(_LEAST_OCCUPANT_SHARE * stretches.total, 1)
    events = _long_events_inside(alignment, stretches)
    shares: list[Share] = []
    for _ in range(_MOST_OCCUPANTS):
        times = {key: intersect(cover, stretches).total for key, cover in events.items()}
        if not times or times[key := max(times, key=times.__getitem__)] < least_ns:
            break
        shares.append(Share(*key, times[key]))
        stretches = subtract(stretches, events.pop(key))
    return shares


def _long_events_inside(alignment: Alignment, stretches: Intervals) -> dict[tuple[str, str], Intervals]:
    """For each name and category, a cover of its longest events that lie inside the stretches and not around them."""
    activity, families = alignment.activity, alignment.families
    least_ns = max(_LEAST_EVENT_SHARE * stretches.total, 1)

    def long_inside(spans: Intervals) -> Ints:
        rows = np.flatnonzero(
            by_blocks(lambda block: (spans[block].lengths >= least_ns) & touches(spans[block], stretches), len(spans))
        )
        return rows[RunningTotal(stretches).within(spans[rows]) >= _INSIDE_SHARE * spans[rows].lengths]

    ranges, calls = activity.ranges, activity.calls
    events = {}
    rows = long_inside(ranges.spans)
    # The units' own ranges, and epochs around them, would only repeat that some units are left out.
    own_rows = alignment.owners.range_row[alignment.owners.range_row >= 0]
    rows = rows[activity.range_closed[rows] & ~np.isin(families.of_range[rows], families.of_range[own_rows[:1]])]
    for family in dict.fromkeys(families.of_range[rows].tolist()):
        if not names_many_steps(label := families.label(family)):
            events[label[:LONGEST_NAME], "range"] = union(ranges.spans[rows[families.of_range[rows] == family]])
    rows = long_inside(calls.spans)
    # A long launch mostly waits for a full queue, which says nothing about what the time went to.
    rows = rows[activity.call_role[rows] != Role.LAUNCH]
    for name in np.unique(calls.name[rows]).tolist():
        events[calls.names[name], "call"] = union(calls.spans[rows[calls.name[rows] == name]])
    return events
