"""Picks the phase to report on."""

import numpy as np

from tracekit.align.units.phases import DeviceWork, Phase
from tracekit.align.units.variants import familiar_share
from tracekit.core.intervals import Intervals, RunningTotal
from tracekit.core.ratios import MOST
from tracekit.schema.precedent import Precedent

_NEARLY_ALL = 0.9
# Repeats with this share of the kernel time are preferred to a heavier start-up.
_STEADY_SHARE = 0.25


def past_the_warm_up(phases: list[Phase], declared: Intervals) -> list[int]:
    """The indices of the phases that the program does not call a warm-up, if any of those repeats."""
    spans = Intervals.of(*((phase.start, phase.end) for phase in phases))
    warming = RunningTotal(declared).within(spans) > _NEARLY_ALL * spans.lengths
    measured = np.flatnonzero(~warming).tolist()
    return measured if any(phases[index].repeats for index in measured) else []


def like_the_baseline(work: DeviceWork, phases: list[Phase], like: Precedent) -> list[int]:
    """The indices of the phases with units of the baseline's sort that run most of its leading kernels."""
    if like.pattern is not None:
        same_sort = [index for index, phase in enumerate(phases) if len(phase.owners)]
    else:
        periodic = like.period_operations is not None
        same_sort = [index for index, phase in enumerate(phases) if bool(phase.loops) == periodic]
    if len(same_sort) < 2:
        return same_sort
    leading = np.array([name.startswith(like.kernels) for name in work.activity.ops.names])
    shared = [np.count_nonzero(work.profile(phases[index].start, phases[index].end)[leading]) for index in same_sort]
    return [index for index, count in zip(same_sort, shared, strict=True) if count == max(shared)]


def main_phase(work: DeviceWork, phases: list[Phase], low: int, high: int) -> int:
    """The index of the phase with most kernel time in [low, high), unless that only prepares for another."""
    if len(phases) == 1:
        return 0
    profiles = [work.profile(max(phase.start, low), min(phase.end, high)) for phase in phases]
    weights = [int(profile.sum()) for profile in profiles]
    if not any(weights):
        return int(np.argmax([min(phase.end, high) - max(phase.start, low) for phase in phases]))
    heaviest = int(np.argmax(weights))
    if len(phases[heaviest].owners):
        return heaviest

    def is_steady_state(index: int) -> bool:
        phase, runs_again = phases[index], familiar_share(profiles[index], profiles[heaviest]) >= _NEARLY_ALL
        # Programs mark the steps that they measure, and leave the same steps unmarked while they warm up.
        if len(phase.owners) and runs_again and familiar_share(profiles[heaviest], profiles[index]) >= MOST:
            return True
        if phases[heaviest].repeats or weights[index] < _STEADY_SHARE * sum(weights):
            return False
        # A first step that tunes or compiles runs the loop's kernels among many others.
        return len(phase.owners) > 0 or (phase.repeats and runs_again and index > heaviest)

    return max(filter(is_steady_state, range(len(phases))), key=weights.__getitem__, default=heaviest)
