"""The figures of a summary that budgets and objectives can name. docs/diff.md lists them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tracekit.compare.cycle import typical_cycle, window_of
from tracekit.compare.trust import LEAST_REQUESTS
from tracekit.core import units
from tracekit.core.ratios import ratio
from tracekit.options.fields import flag_of
from tracekit.schema.outcomes import Tally
from tracekit.schema.summary import AnyRun, Summary
from tracekit.schema.vocabulary import Term

# With fewer requests, p99 is simply the slowest.
_LEAST_FOR_P99 = 100


class Unit(NamedTuple):
    parse: Callable[[str], float]
    show: Callable[[float], str]


UNITS = {
    "ns": Unit(units.parse_duration, units.duration),
    "fraction": Unit(units.parse_share, units.percent),
    "per_s": Unit(partial(units.parse_number, unit="/s"), partial(units.figure, unit="/s")),
    "j": Unit(units.parse_energy, units.energy),
    "w": Unit(partial(units.parse_number, unit="W"), partial(units.figure, unit=" W")),
    "number": Unit(units.parse_number, units.figure),
}


class Deadlines(NamedTuple):
    """What a request must meet to be a success, in nanoseconds. The names are those of the options."""

    deadline: int | None = None
    ttft_deadline: int | None = None
    tpot_deadline: int | None = None

    @staticmethod
    def of(run: AnyRun) -> "Deadlines":
        return Deadlines(run.deadline_ns, run.ttft_deadline_ns, run.tpot_deadline_ns)

    def flags(self) -> str:
        given = {name: limit for name, limit in self._asdict().items() if limit}
        return " ".join(f"{flag_of(name)} {units.exact_duration(limit)}" for name, limit in given.items())


@dataclass(frozen=True)
class Figure:
    """`read` takes a run and, where the figure is `by_class`, a class. `needs` says what would give a missing one."""

    unit: str
    read: Callable[[AnyRun, str | None], float | None]
    needs: str
    higher_is_better: bool = False
    by_class: bool = False
    # Percentiles and rates of a handful of requests mean little. Totals and shares still hold.
    least_requests: int = LEAST_REQUESTS


def tally_of(run: AnyRun, group: str | None) -> Tally | None:
    if not run.outcomes:
        return None
    return run.outcomes.classes.get(group) if group else run.outcomes.total


def count_of(run: AnyRun, group: str | None = None) -> int:
    if tally := tally_of(run, group):
        return tally.offered
    return run.requests.count if isinstance(run, Summary) and not group else 0


def comes_from_logs(name: str, run: Summary) -> bool:
    """Whether a figure stands even where the capture's own records do not."""
    return run.requests.source == "log" and (FIGURES[name].by_class or name in DEPEND_ON_DEADLINE)


def _percentile(column: str, name: str, run: AnyRun, group: str | None) -> float | None:
    source = tally_of(run, group) or (run.requests if isinstance(run, Summary) and not group else None)
    return getattr(getattr(source, column, None), name, None)


def _goodput(run: AnyRun, group: str | None) -> float | None:
    if tally := tally_of(run, group):
        return tally.goodput_per_s
    deadline = run.requests.deadline if isinstance(run, Summary) and not group else None
    return deadline.goodput_per_s if deadline else None


def _success_share(run: AnyRun, group: str | None) -> float | None:
    if tally := tally_of(run, group):
        return tally.successes / tally.offered if tally.offered else None
    if isinstance(run, Summary) and not group and run.requests.deadline and run.requests.count:
        return 1 - run.requests.deadline.late / run.requests.count
    return None


def _cycle(run: Summary) -> float | None:
    cycles = run.series.cycles
    return typical_cycle(cycles, window_of([cycles])) if len(cycles.cycle_ns) > 1 else None


def _of_capture(read: Callable[[Summary], float | None]) -> Callable[[AnyRun, str | None], float | None]:
    return lambda run, _: read(run) if isinstance(run, Summary) else None


def _of_device(unit: str, read: Callable[[Summary], float | None]) -> Figure:
    known = _of_capture(lambda run: read(run) if run.verdict.latency else None)
    return Figure(unit, known, "a capture whose requests own GPU work", least_requests=0)


def _of_energy(unit: str, key: str, needs: str = "a power log, with --power") -> Figure:
    return Figure(unit, lambda run, _: getattr(run.energy, key, None), needs, least_requests=0)


def _idle_share(run: Summary) -> float:
    busiest = next((device for device in run.devices if device.id == run.verdict.device), run.devices[0])
    scored = busiest.throughput
    # Units that are left out are in neither the idle time nor `span_ns`. Older summaries left none out.
    span_ns = scored.span_ns or scored.end_ns - scored.start_ns
    return sum(scored.idle_ns.values()) / max(span_ns, 1)


def _term_mean(term: str, run: Summary) -> float | None:
    return ratio(run.requests.terms_ns.get(term), run.requests.count)


def _term_share(term: str, run: Summary) -> float | None:
    return ratio(run.requests.terms_ns.get(term), run.requests.groups.all.latency_ns)


def _served(run: Summary) -> int:
    unserved = run.outcomes.total.offered - run.requests.count if run.outcomes else 0
    return run.requests.count + run.requests.truncated - unserved


def _exposed_copy(run: Summary) -> float:
    return sum(sum(device.exposed_copy_ns.values()) for device in run.devices)


_DISTRIBUTIONS = {
    "latency": "requests that completed",
    "time_to_first_token": "a request log with the time of each first token",
    "time_per_output_token": "a request log with first-token times and token counts",
    "inter_token": "a request log with first-token times and token counts",
}
_OUTCOMES = "--deadline or --request-log"
FIGURES = {
    **{
        f"{column}_{name}": Figure(
            "ns",
            partial(_percentile, f"{column}_ns", name),
            needs,
            by_class=True,
            least_requests=_LEAST_FOR_P99 if name == "p99" else LEAST_REQUESTS,
        )
        for column, needs in _DISTRIBUTIONS.items()
        for name in ("p50", "p90", "p95", "p99", "max", "mean")
    },
    "cycle": Figure("ns", _of_capture(_cycle), "a capture with consecutive requests"),
    "rate": Figure("per_s", _of_capture(lambda run: run.requests.rate_per_s), "a capture", higher_is_better=True),
    "goodput": Figure("per_s", _goodput, _OUTCOMES, higher_is_better=True, by_class=True),
    "success_share": Figure("fraction", _success_share, _OUTCOMES, higher_is_better=True, by_class=True),
    **{f"{term}_mean": _of_device("ns", partial(_term_mean, term)) for term in Term.labels()},
    **{f"{term}_share": _of_device("fraction", partial(_term_share, term)) for term in Term.labels()},
    "exposed_copy": _of_device("ns", lambda run: ratio(_exposed_copy(run), _served(run))),
    "exposed_copy_total": _of_device("ns", _exposed_copy),
    "idle_share": _of_device("fraction", _idle_share),
    "joules_per_success": _of_energy("j", "per_success_j", "a power log that covers successful requests"),
    "joules_per_token": _of_energy("j", "per_token_j", "a power log, and a request log with token counts"),
    "mean_power": _of_energy("w", "mean_w"),
    "cost_per_million": Figure(
        "number", lambda run, _: getattr(run.outcomes, "cost_per_million", None), "--hourly-cost"
    ),
}
# A success is a request that meets the deadlines, so these change with them.
DEPEND_ON_DEADLINE = ("goodput", "success_share", "joules_per_success", "joules_per_token", "cost_per_million")
