"""Sorts runs into histories, and keeps only the few figures of each that a trend needs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tracekit.compare import gating, likeness
from tracekit.compare.cycle import typical_cycle, window_of
from tracekit.compare.figures import FIGURES, Deadlines, count_of
from tracekit.compare.ledgers import Ledgers, ledgers_of
from tracekit.compare.trust import why_failed, why_untrusted
from tracekit.schema.summary import AnyRun, Summary
from tracekit.schema.trend import TrendRun

# After the cycle. More is worse in each.
_HEADLINES = (
    "latency_p50",
    "latency_p95",
    "time_to_first_token_p95",
    "time_per_output_token_p95",
    "joules_per_success",
)


class Point(NamedTuple):
    """One run. `terms` are means per unit of work. A run of logs alone has neither those nor `ledgers`."""

    run: TrendRun
    # Its place among all the runs, as they were given.
    place: int
    headlines: dict[str, float]
    terms: dict[str, float]
    ledgers: Ledgers | None


def why_unusable(run: AnyRun) -> str | None:
    if not isinstance(run, Summary):
        return None if run.outcomes else "It has no requests to follow. Save it with --request-log."
    return why_failed(run) or why_untrusted(run) or (None if run.requests.count else "It has no whole unit of work.")


@dataclass
class Group:
    """Runs that can be compared. Only the `example` is kept whole, so that a long history takes little memory."""

    example: AnyRun
    points: list[Point] = field(default_factory=list)
    # How many cycles each moving mean covers. All runs share it, as the two sides of a diff do.
    _window: int | None = None

    def fits(self, run: AnyRun) -> bool:
        example = self.example
        if (run.kind, run.method, Deadlines.of(run)) != (example.kind, example.method, Deadlines.of(example)):
            return False
        if len(likeness.energy_boundaries([example, run])) > 1:
            return False
        if not isinstance(run, Summary) or not isinstance(example, Summary):
            return True
        return likeness.gpus_of(run) == likeness.gpus_of(example) and likeness.same_unit(example, run)

    def add(self, name: str, place: int, run: AnyRun) -> None:
        # The latest run is the best likeness of the next, in a program that changes over time.
        self.example = run
        if isinstance(run, Summary):
            described = TrendRun(name, run.capture.start_epoch_ns, run.labels)
            self.points.append(Point(described, place, self._headlines(run), _terms(run), ledgers_of(run)))
        else:
            self.points.append(Point(TrendRun(name, run.start_epoch_ns, {}), place, self._headlines(run), {}, None))

    def _headlines(self, run: AnyRun) -> dict[str, float]:
        values = {name: FIGURES[name].read(run, None) for name in _HEADLINES}
        if count_of(run) < gating.LEAST_FOR_P95:
            values = {name: value for name, value in values.items() if not name.endswith("_p95")}
        if isinstance(run, Summary):
            cycle = self._cycle(run)
            if cycle and gating.runs_ahead(run):
                values = {name: value for name, value in values.items() if not name.startswith("latency")}
            values = {"cycle": cycle} | values
        return {name: value for name, value in values.items() if value}

    def _cycle(self, run: Summary) -> float | None:
        cycles = run.series.cycles
        if len(cycles.cycle_ns) < 2 or gating.has_arrivals(run):
            return None
        self._window = self._window or window_of([cycles])
        return typical_cycle(cycles, self._window)


def _terms(run: Summary) -> dict[str, float]:
    """The parts of the headline. A summary from before there was one has the terms of latency."""
    if run.headline:
        return dict(run.headline.parts_ns)
    terms = {term: time / run.requests.count for term, time in run.requests.terms_ns.items()}
    return terms | {"queue": 0} if gating.runs_ahead(run) else terms
