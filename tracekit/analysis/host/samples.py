"""CPU samples as evidence of what a host thread was running."""

from functools import cached_property

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import Ints, expand, find, median, run_heads, take
from tracekit.core.columns import dictionary, numbers
from tracekit.core.intervals import Intervals

# A thread that mostly sleeps is sampled rarely, and its samples do not stand for the time between them.
_LONGEST_PERIOD_NS = 10_000_000
# Enough call stacks to find a function's usual caller.
_MOST_STACKS = 1000


class Samples:
    """Each sample stands for the time until the next one, up to one sampling period. Spans are on the threads' axis."""

    def __init__(self, activity: Activity) -> None:
        self._trace = activity.trace
        threads = activity.threads
        table = activity.trace.samples
        thread, time = threads.of(table), numbers(table, "time_ns")
        rows = np.flatnonzero((thread >= 0) & (time >= threads.first_ns) & (time < threads.last_ns))
        start = time[rows] + threads.axis.shift[thread[rows]]
        period = min(median(np.diff(start)), _LONGEST_PERIOD_NS) if len(rows) > 1 else 0
        end = np.minimum(
            np.minimum(start + period, threads.axis.extents.end[thread[rows]]),
            np.append(start[1:], start[-1:] + period),
        )
        self.spans = Intervals(start, end)[end > start]
        # For each span, the id that ties its sample to a call stack.
        self.ids = numbers(table, "sample")[rows[end > start]]

    @cached_property
    def names(self) -> list[str]:
        """Functions, then modules, which stand in for functions that were not resolved."""
        frames = self._trace.frames
        modules = (f"unresolved code in {module}" for module in dictionary(frames, "module").to_pylist())
        return [*dictionary(frames, "function").to_pylist(), *modules]

    def running(self, rows: Ints) -> Ints:
        """The position in `names` of what each sample caught running, or -1."""
        return self.running_in(self.ids[rows])

    def running_in(self, ids: Ints) -> Ints:
        """The position in `names` of what the samples with these ids caught running, on any thread, or -1."""
        frames = self._trace.frames
        function, module = numbers(frames, "function"), numbers(frames, "module")
        name = np.where(function < 0, module + len(dictionary(frames, "function")), function)
        return take(name, find(numbers(frames, "sample"), ids), -1)

    def origin(self, ids: Ints) -> tuple[str, str | None]:
        """For samples of one function: its library, and the resolved function that most often led to it."""
        frames = self._trace.frames
        chosen = np.sort(ids)[:_MOST_STACKS]
        sample, function = numbers(frames, "sample"), numbers(frames, "function")
        first = np.searchsorted(sample, chosen)
        stack, rows = expand(first, np.searchsorted(sample, chosen, "right"))
        other = (function[rows] >= 0) & (function[rows] != function[first[stack]])
        callers = function[rows[other][run_heads(stack[other])]]
        caller = self.names[int(np.bincount(callers).argmax())] if len(callers) else None
        return frames["module"][int(first[0])].as_py(), caller
