"""Replays that are cheap enough for every report: a few fixes, on a small sample."""

from functools import cached_property
from typing import NamedTuple

from tracekit.analysis.analysis import Analysis
from tracekit.options.changes import Changes
from tracekit.replay.prediction import elapsed_ns
from tracekit.replay.replay import Replay
from tracekit.replay.workload import Workload, choose_sample

_QUICK_OPERATIONS = 10_000


class Forecast(NamedTuple):
    """Changes as fractions of the observed, so -0.25 is a quarter less. `best` is the hopeful end of the range."""

    elapsed_change: float
    best_elapsed_change: float
    mean_latency_change: float


class QuickReplays:
    """Builds the graph once, on first use."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @cached_property
    def _workload(self) -> Workload | None:
        analysis = self._analysis
        if not analysis.groups.everyone.any():
            return None
        sample = choose_sample(analysis, _QUICK_OPERATIONS)
        return Workload(analysis, sample.requests) if sample.operations <= 2 * _QUICK_OPERATIONS else None

    def forecast(self, changes: Changes) -> Forecast | None:
        """None if nothing can be replayed."""
        if self._workload is None:
            return None
        before, after = self._analysis.requests.spans[self._workload.requests], Replay(self._workload, changes).requests
        elapsed = elapsed_ns(after) / elapsed_ns(before) - 1
        return Forecast(elapsed, elapsed, after.total / max(before.total, 1) - 1)
