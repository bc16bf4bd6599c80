"""Chooses the stretches of a large capture that get full detail."""

from collections.abc import Sequence

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.intervals import Intervals, union

# Up to the first many events are drawn whole. Of more, the places share the second many.
_ALL_EVENTS, _SOME_EVENTS = 160_000, 60_000


def extent_of(analysis: Analysis) -> tuple[int, int]:
    info, selection, spans = analysis.activity.trace.info, analysis.alignment.selection, analysis.requests.spans
    low, high = min(info.start_ns, int(spans.start.min(initial=info.start_ns))), int(spans.end.max(initial=info.end_ns))
    low = max(low, selection.host_low)
    return low, max(min(high, selection.high), low + 1)


def detailed_regions(analysis: Analysis, places: Sequence[tuple[int, int]]) -> Intervals:
    """A cover around the places. Its width is counted in operations, so that a busy stretch gets less time."""
    activity, (low, high) = analysis.activity, extent_of(analysis)
    events = len(activity.ops) + len(activity.calls) + len(activity.ranges) + len(activity.os_calls)
    starts = (
        activity.ops.spans.start[analysis.busiest.timeline.rows]
        if analysis.busiest
        else np.sort(activity.ranges.spans.start)
    )
    first, stop = np.searchsorted(starts, [low, high])
    if not len(starts) or events * (stop - first) <= _ALL_EVENTS * len(starts):
        return Intervals.of((low, high))
    clock = np.concatenate([[low], starts[first:stop], [high]])
    each = max(_SOME_EVENTS * len(starts) // events // max(len(places), 1), 4)
    regions = []
    for start, end in places or [(low, low)]:
        head, tail = np.searchsorted(clock, [start, end]).tolist()
        margin = max(each - (tail - head), each // 4) // 2
        edges = np.clip([head - 1 - margin, min(tail + margin, head + 3 * each)], 0, len(clock) - 1)
        regions.append(tuple(clock[edges].tolist()))
    return union(Intervals.of(*regions).nonempty())
