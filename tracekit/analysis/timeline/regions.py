"""Chooses the stretches of a large capture that get full detail.

Widths are counted in events and not in time, so that the page's size does not depend on how busy a stretch is.
"""

from collections.abc import Sequence

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.intervals import Intervals, union

# A capture with no more events than this is drawn whole.
_ALL_EVENTS = 160_000
# In a larger one, each set of places shares this many events.
_SOME_EVENTS = 30_000
# The examples of rare names share this many.
_EXAMPLE_EVENTS = 10_000
# A place that is larger than its share may grow to this many shares, and is then cut short.
_MOST_SHARES = 3
# At least this part of a share goes to the place's surroundings.
_MARGIN_SHARE = 0.25
# Events are counted on a sample of about this size.
_SAMPLE = 200_000


def extent_of(analysis: Analysis) -> tuple[int, int]:
    """The time that the timeline covers."""
    info, selection, spans = analysis.activity.trace.info, analysis.alignment.selection, analysis.requests.spans
    low = max(int(spans.start.min(initial=info.start_ns)), selection.host_low)
    high = min(int(spans.end.max(initial=info.end_ns)), selection.high)
    return low, max(high, low + 1)


class EventClock:
    """Ticks at the start of every nth event."""

    def __init__(self, analysis: Analysis) -> None:
        activity = analysis.activity
        host = (activity.calls, activity.ranges, activity.os_calls, activity.mpi_calls, activity.python_frames)
        tables = (activity.ops, analysis.requests, *host)
        self._stride = max(sum(len(table) for table in tables) // _SAMPLE, 1)
        starts = np.sort(np.concatenate([table.spans.start[:: self._stride] for table in tables]))
        low, high = extent_of(analysis)
        self._ticks = np.concatenate([[low], starts[(starts >= low) & (starts < high)], [high]])

    @property
    def fits_whole(self) -> bool:
        return len(self._ticks) * self._stride <= _ALL_EVENTS

    def around(self, places: Sequence[tuple[int, int]]) -> Intervals:
        """A cover in which the places can be studied."""
        return self._cover(places, _SOME_EVENTS)

    def glimpses(self, places: Sequence[tuple[int, int]]) -> Intervals:
        """A cover with little more than the start of each place."""
        return self._cover(places, _EXAMPLE_EVENTS)

    def _cover(self, places: Sequence[tuple[int, int]], events: int) -> Intervals:
        """A cover around the places, which holds about so many events in all."""
        share = max(events // self._stride // max(len(places), 1), 1)
        wanted = Intervals.of(*places)
        head = np.searchsorted(self._ticks, wanted.start)
        tail = np.searchsorted(self._ticks, wanted.end, "right")
        margin = np.maximum(share - (tail - head), int(share * _MARGIN_SHARE)) // 2
        first = head - 1 - margin
        last = np.minimum(tail + margin, head + _MOST_SHARES * share)
        return union(Intervals(self._ticks.take(first, mode="clip"), self._ticks.take(last, mode="clip")))
