"""The events that lie in the detailed regions."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.host.view import EventIndex
from tracekit.core.arrays import Ints, Mask
from tracekit.core.intervals import Intervals, meeting, touches


class Events(NamedTuple):
    """Rising rows of the activity's tables."""

    operations: Ints
    calls: Ints
    ranges: Ints
    os_calls: Ints
    mpi_calls: Ints
    python_frames: Ints


class Sight:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._mpi_calls = EventIndex(analysis.activity.mpi_calls)
        self._python_frames = EventIndex(analysis.activity.python_frames)
        # A profiler that counts in microseconds gives short calls no length, and an index does not find those.
        calls = analysis.activity.calls.spans
        self._instant_calls = np.flatnonzero(calls.start == calls.end)
        # For the first row of each device: its operations, each with the latest end so far.
        self._reach = {}
        for load in analysis.loads:
            spans = analysis.activity.ops.spans[load.timeline.rows]
            self._reach[load.timeline.rows.start] = Intervals(spans.start, np.maximum.accumulate(spans.end))

    def events_in(self, regions: Intervals) -> Events:
        """The events that touch a cover, and the calls that launched its operations, however early."""
        activity, host = self._analysis.activity, self._analysis.host
        threads = activity.threads
        near = [meeting(reach, regions) + first_row for first_row, reach in self._reach.items()]
        operations = np.sort(np.concatenate([np.zeros(0, np.int64), *near]))
        operations = operations[touches(_widened(activity.ops.spans[operations]), regions)]

        inside = regions.clip(threads.first_ns, threads.last_ns).nonempty()
        thread, region = (grid.ravel() for grid in np.indices((len(threads), len(inside))))
        cover = threads.axis.place(thread, inside[region])
        launches = activity.ops.call[operations]
        instants = self._instant_calls[touches(_widened(activity.calls.spans[self._instant_calls]), regions)]
        calls = np.unique(np.concatenate([host.calls.during(cover).row, launches[launches >= 0], instants]))
        indexes = (host.ranges, host.os_calls, self._mpi_calls, self._python_frames)
        return Events(operations, calls, *(index.during(cover).row for index in indexes))

    def examples(self, seen: Events, names: Collection[str]) -> list[tuple[int, int]]:
        """When each named operation or call first occurs, unless one of that name is already seen."""
        analysis = self._analysis
        ops, calls = analysis.activity.ops, analysis.activity.calls
        places: list[tuple[int, int]] = []
        for table, rows, chosen in (
            (ops, seen.operations, analysis.chosen_operations),
            (calls, seen.calls, analysis.chosen_calls),
        ):
            missing = np.array([name in names for name in table.names], bool)
            missing[table.name[rows]] = False
            spans = table.spans[_first_of_each(table.name, missing, chosen)]
            places += zip(spans.start.tolist(), spans.end.tolist(), strict=True)
        return places


def _widened(spans: Intervals) -> Intervals:
    """An empty interval touches nothing, so it gets one nanosecond."""
    return Intervals(spans.start, np.maximum(spans.end, spans.start + 1))


def _first_of_each(code: Ints, wanted: Mask, chosen: Mask) -> Ints:
    """The first chosen row that has each wanted code."""
    rows = np.flatnonzero(wanted[code] & chosen) if wanted.any() else np.zeros(0, np.int64)
    return rows[np.unique(code[rows], return_index=True)[1]]
