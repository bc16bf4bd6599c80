"""Chooses what to replay, so that the cost has a ceiling however large the capture is."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Ints, search

# Enough to follow a run that changes as it goes.
_MOST_SAMPLES = 5
# A shorter sample is mostly the filling and draining of its queues.
_LEAST_REQUESTS = 8


class Sample(NamedTuple):
    """Consecutive counted requests. With a `window`, it is only that stretch of one request."""

    requests: Ints
    window: tuple[int, int] | None = None


def spread_samples(analysis: Analysis, most_operations: int) -> list[Sample]:
    """All counted requests or, if they hold too many operations, a few evenly spaced samples of them."""
    counts = _OperationCounts(analysis)
    if counts.total <= most_operations:
        return [Sample(counts.requests)]
    per_request = counts.total // len(counts.requests) + 1
    fitting = _MOST_SAMPLES if per_request > most_operations else most_operations // (_LEAST_REQUESTS * per_request)
    pieces = min(max(fitting, 1), _MOST_SAMPLES)
    middles = (counts.first + counts.total * (2 * piece + 1) // (2 * pieces) for piece in range(pieces))
    return [counts.sample(middle, most_operations // pieces) for middle in middles]


def typical_sample(analysis: Analysis, most_operations: int, most_requests: int) -> Sample:
    """One sample around the request of median latency."""
    counts = _OperationCounts(analysis)
    typical = int(np.searchsorted(counts.requests, analysis.groups.typical or 0))
    sample = counts.sample(int(counts.before[typical] + counts.through[typical]) // 2, most_operations)
    first = int(np.searchsorted(sample.requests, counts.requests[typical])) - most_requests // 2
    first = max(min(first, len(sample.requests) - most_requests), 0)
    return sample._replace(requests=sample.requests[first : first + most_requests])


class _OperationCounts:
    """How many operations have started `before` each counted request does, and how many by the time it is `through`."""

    def __init__(self, analysis: Analysis) -> None:
        ops = analysis.activity.ops
        self._starts = [ops.spans.start[rows] for rows in ops.on_device.values()]
        self.requests = np.flatnonzero(analysis.groups.everyone)
        self._spans = analysis.requests.spans[self.requests]
        self.before = self._started_by(self._spans.start)
        self.through = self._started_by(np.maximum.accumulate(self._spans.end))
        self.first = int(self.before[0])
        self.total = int(self.through[-1]) - self.first

    def _started_by(self, times: Ints) -> Ints:
        return np.sum([search(starts, times) for starts in self._starts], axis=0)

    def sample(self, middle: int, size: int) -> Sample:
        """About `size` operations around the `middle` one: whole requests if at least one fits, else part of one."""
        low = max(min(middle - size // 2, self.first + self.total - size), self.first)
        central = min(int(np.searchsorted(self.through, middle, "right")), len(self.requests) - 1)
        if self.through[central] - self.before[central] > size:
            low = max(min(low, int(self.through[central]) - size), int(self.before[central]))
            window = self._time_of(low, central), self._time_of(low + size, central)
            return Sample(self.requests[[central]], window)
        first = min(int(np.searchsorted(self.before, low)), central)
        stop = int(np.searchsorted(self.through, self.before[first] + size, "right"))
        return Sample(self.requests[first : max(stop, first + 1)])

    def _time_of(self, count: int, request: int) -> int:
        """The first time within a request by which so many operations have started."""
        times = range(int(self._spans.start[request]), int(self._spans.end[request]))
        return times.start + bisect_left(times, count, key=lambda time: int(self._started_by(np.array([time]))[0]))
