"""The one time of a unit of work: the step time of a closed loop, or the latency of requests that arrive."""

from collections.abc import Mapping

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.figures import by_term
from tracekit.core.arrays import BEFORE_ALL, Ints, max_by
from tracekit.core.intervals import Intervals, union
from tracekit.schema.summary import UnitTime

# Ranges that share more than this of their host time with one another are not one loop's.
_MOST_OVERLAP_IN_A_LOOP = 0.05
# The plain mean stands unless it falls short of the end-to-end pace by more than this share.
_MOST_EDGE_SKEW = 0.02
# Fewer steps in a row have no pace of their own.
_LEAST_STEPS_END_TO_END = 3


def summarize_headline(analysis: Analysis) -> UnitTime | None:
    counted = analysis.groups.everyone
    if not counted.any():
        return None
    load = analysis.busiest
    if load and runs_in_closed_loop(analysis) and len(ends := _step_ends(analysis, load)):
        parts = _step_parts(analysis, load, ends)
        return UnitTime("step", sum(parts.values()), parts, len(ends))
    count = int(np.count_nonzero(counted))
    parts = _means(by_term(analysis.terms[counted].sum(axis=0)), count)
    return UnitTime("latency", sum(parts.values()), parts, count)


def runs_in_closed_loop(analysis: Analysis) -> bool:
    """Whether the program starts each unit of work itself, as opposed to serving requests that arrive."""
    alignment = analysis.alignment
    source = alignment.source
    if alignment.arrivals is not None:
        return False
    if source.choice is None or source.unit != "request":
        return True
    if not source.choice.unit_guessed:
        return False
    # Their name does not say what they are, but requests that arrive would overlap.
    owners = alignment.owners
    on_host = owners.host[analysis.requests.owner[analysis.groups.everyone]]
    return union(on_host).total >= (1 - _MOST_OVERLAP_IN_A_LOOP) * on_host.total


def _step_ends(analysis: Analysis, load: DeviceLoad) -> Ints:
    """When each counted step's work ends on one GPU, in order. Ranks count once, and replicas not at all."""
    alignment, rows = analysis.alignment, load.timeline.rows
    owners = alignment.owners
    ends = max_by(owners.of_op[rows], analysis.activity.ops.spans.end[rows], len(owners) + 1)[:-1]
    counted = alignment.counted_owners
    of_steps = max_by(alignment.steps.step[counted], ends[counted], len(owners))
    return np.sort(of_steps[of_steps > BEFORE_ALL])


def _step_parts(analysis: Analysis, load: DeviceLoad, ends: Ints) -> dict[str, int]:
    """The mean step. Where that is too short by a pause, the mean from the first step's end to the last one's.

    Three steps of 40 that start 100 apart span 240, or 80 each, because only two pauses lie between them. From the
    first end to the last is 200 for two steps, which is their true pace.
    """
    first, stop = np.searchsorted(ends, load.cover.start, "right"), np.searchsorted(ends, load.cover.end, "right")
    long = stop - first >= _LEAST_STEPS_END_TO_END
    end_to_end = union(load.cover[~long], Intervals(ends[first[long]], ends[stop[long] - 1]))
    timed = len(ends) - int(np.count_nonzero(long))
    pace = end_to_end.total / timed
    # A slow first step stays in the mean, as it does in every other figure.
    if load.span_ns / len(ends) >= (1 - _MOST_EDGE_SKEW) * pace:
        return _means(load.parts_ns, len(ends))
    span, no_request = (load.start, load.end), Intervals.of()
    paced = DeviceLoad(analysis.activity, load.timeline, load.idle_causes, load.exposure, span, no_request, end_to_end)
    return _means(paced.parts_ns, timed)


def _means(sums: Mapping[str, int], count: int) -> dict[str, int]:
    """Whole nanoseconds that add up to the rounded mean of the total. The largest part takes the rounding."""
    means = {name: round(time / count) for name, time in sums.items()}
    means[max(means, key=means.__getitem__)] += round(sum(sums.values()) / count) - sum(means.values())
    return means
