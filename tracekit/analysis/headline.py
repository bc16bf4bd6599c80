"""The one time of a unit of work: the step time of a closed loop, or the latency of requests that arrive."""

from collections.abc import Mapping

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.figures import by_term
from tracekit.core.intervals import union
from tracekit.schema.summary import UnitTime

# Ranges that share more than this of their host time with one another are not one loop's.
_MOST_OVERLAP_IN_A_LOOP = 0.05


def summarize_headline(analysis: Analysis) -> UnitTime | None:
    counted = analysis.groups.everyone
    if not counted.any():
        return None
    steps = _steps_on_busiest_device(analysis) if runs_in_closed_loop(analysis) else 0
    if analysis.busiest and steps:
        parts = _means(analysis.busiest.parts_ns, steps)
        return UnitTime("step", sum(parts.values()), parts, steps)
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


def _steps_on_busiest_device(analysis: Analysis) -> int:
    """A step that several ranks run counts once, and a replica's steps on another GPU do not count."""
    load = analysis.busiest
    if load is None:
        return 0
    alignment = analysis.alignment
    has_work_here = np.zeros(len(alignment.owners) + 1, bool)
    has_work_here[alignment.owners.of_op[load.timeline.rows]] = True
    return len(np.unique(alignment.steps.step[alignment.counted_owners & has_work_here[:-1]]))


def _means(sums: Mapping[str, int], count: int) -> dict[str, int]:
    """Whole nanoseconds that add up to the rounded mean of the total. The largest part takes the rounding."""
    means = {name: round(time / count) for name, time in sums.items()}
    means[max(means, key=means.__getitem__)] += round(sum(sums.values()) / count) - sum(means.values())
    return means
