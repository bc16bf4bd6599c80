"""Replays that are cheap enough for every report: a few fixes and the critical path, on one small sample."""

from functools import cached_property
from typing import NamedTuple

from tracekit.analysis.analysis import Analysis
from tracekit.core.errors import UsageError
from tracekit.options.changes import Changes
from tracekit.replay.builder import build_graph
from tracekit.replay.critical_path import summarize_critical_path
from tracekit.replay.graph import Graph
from tracekit.replay.replay import Replay, can_replay
from tracekit.replay.sampling import typical_sample
from tracekit.replay.transforms.scenario import Outlook
from tracekit.replay.workload import Workload
from tracekit.schema.critical_path import CriticalPath

# One replay of this much takes a few hundredths of a second.
_MOST_OPERATIONS = 12_000
# More requests than this add time, and nothing to the answer.
_MOST_REQUESTS = 200


class Forecast(NamedTuple):
    """Changes as fractions of the observed, so -0.25 is a quarter less."""

    elapsed_change: float
    mean_latency_change: float


class QuickReplays:
    """Builds the graph once, on first use."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @cached_property
    def _built(self) -> tuple[Workload, Graph] | None:
        if not can_replay(self._analysis):
            return None
        workload = Workload(self._analysis, typical_sample(self._analysis, _MOST_OPERATIONS, _MOST_REQUESTS))
        return workload, build_graph(workload)

    def critical_path(self) -> CriticalPath | None:
        """The path of the capture as it ran."""
        unchanged = self._replay(Changes())
        return summarize_critical_path(unchanged) if unchanged else None

    def _replay(self, changes: Changes) -> Replay | None:
        return Replay(*self._built, changes, Outlook.LIKELY) if self._built else None

    def forecast(self, changes: Changes) -> Forecast | None:
        """None if there is nothing to replay, or nothing that the changes name."""
        try:
            likely = self._replay(changes)
        except UsageError:
            return None
        if likely is None:
            return None
        return Forecast(
            elapsed_change=likely.ratio - 1,
            mean_latency_change=likely.after.total / max(likely.before.total, 1) - 1,
        )
