"""CPU samples as evidence of what a host thread was running."""

from functools import cached_property

import numpy as np

from tracekit.align.activity import Activity
from tracekit.core.arrays import Ints, find, median, take
from tracekit.core.columns import dictionary, numbers
from tracekit.core.intervals import Intervals

_LONGEST_PERIOD_NS = 10_000_000


class Samples:
    """Each sample stands for the time until the next one, up to one sampling period. Spans are on the threads' axis."""

    def __init__(self, activity: Activity) -> None:
        self._trace, threads = activity.trace, activity.threads
        table = activity.trace.samples
        thread, time = threads.of(table), numbers(table, "time_ns")
        rows = np.flatnonzero((thread >= 0) & (time >= threads.first_ns) & (time < threads.last_ns))
        start = time[rows] + threads.axis.shift[thread[rows]]
        period = min(median(np.diff(start)), _LONGEST_PERIOD_NS) if len(rows) > 1 else 0
        end = np.minimum(
            np.minimum(start + period, threads.axis.extents.end[thread[rows]]),
            np.append(start[1:], start[-1:] + period),
        )
        self.spans, self._ids = Intervals(start, end)[end > start], numbers(table, "sample")[rows[end > start]]

    @cached_property
    def names(self) -> list[str]:
        """Functions, then modules, which stand in for functions that were not resolved."""
        frames = self._trace.frames
        modules = (f"unresolved code in {module}" for module in dictionary(frames, "module").to_pylist())
        return [*dictionary(frames, "function").to_pylist(), *modules]

    def running(self, rows: Ints) -> Ints:
        """The position in `names` of what each sample caught running, or -1. Only this reads the call stacks."""
        frames = self._trace.frames
        function, module = numbers(frames, "function"), numbers(frames, "module")
        name = np.where(function < 0, module + len(dictionary(frames, "function")), function)
        return take(name, find(numbers(frames, "sample"), self._ids[rows]), -1)
