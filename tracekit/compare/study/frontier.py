"""Holds each run to the objective, and chooses among those that pass."""

from collections.abc import Callable, Iterator
from typing import Any

from tracekit.compare import likeness
from tracekit.compare.figures import DEPEND_ON_DEADLINE, FIGURES, count_of
from tracekit.core.ratios import cost_per_million
from tracekit.core.units import duration, energy, figure, percent
from tracekit.options.study import Objective, Plan, PlannedRun
from tracekit.schema.study import Claim, StudyRun
from tracekit.schema.summary import AnyRun, Summary


def why_unusable(run: AnyRun) -> str | None:
    failure = likeness.why_failed(run) if isinstance(run, Summary) else None
    return failure or (
        f"It has under {likeness.LEAST_REQUESTS} requests." if count_of(run) < likeness.LEAST_REQUESTS else None
    )


def read_figure(run: AnyRun, name: str, objective: Objective) -> float | None:
    if why_unusable(run) or (name in DEPEND_ON_DEADLINE and run.deadline_ns != objective.deadline):
        return None
    value = FIGURES[name].read(run, None)
    # With no deadline and no log, every request counts as a success.
    return FIGURES["rate"].read(run, None) if value is None and name == "goodput" else value


def claim(
    name: str, what: str, value: float | None, limit: float, show: Callable[[Any], str], most: bool, lack: str
) -> Claim:
    if value is None:
        return Claim(name, "missing_evidence", f"{what} is not known. {lack}")
    if value <= limit if most else value >= limit:
        return Claim(
            name, "supported", f"{what} is {show(value)}, {'within' if most else 'for a need of'} {show(limit)}."
        )
    return Claim(name, "violated", f"{what} is {show(value)}, {'over' if most else 'under'} {show(limit)}.")


def rate(value: float | None) -> str:
    return figure(value, "/s")


def _deadline_claim(one: StudyRun, run: AnyRun, deadline: int) -> Claim:
    lack = "The host runs ahead. Synchronise in each step." if one.latency_mean_ns else "No request completed."
    found = claim("deadline", "p95", one.latency_p95_ns, deadline, duration, True, lack)
    if found.status == "supported" and run.outcomes and (total := run.outcomes.total).failed:
        # The p95 is of the requests that completed, but a failure misses the deadline too.
        missed = total.failed + total.late * (run.deadline_ns == deadline)
        if 20 * missed > total.offered:
            return Claim(
                "deadline", "violated", f"{percent(missed, total.offered)} of requests fail or are late, over 5%."
            )
    return found


def _claims(one: StudyRun, run: AnyRun, wanted: Objective) -> Iterator[Claim]:
    if reason := why_unusable(run):
        yield Claim("measurement", "missing_evidence", reason)
        return
    stale = (
        "Its summary was not saved with the objective's deadline. Save it again, with that as --deadline."
        if run.deadline_ns != wanted.deadline
        else ""
    )
    if wanted.deadline:
        yield _deadline_claim(one, run, wanted.deadline)
    if wanted.goodput:
        yield claim("goodput", "Goodput", one.goodput_per_s, wanted.goodput, rate, False, stale)
    if wanted.goodput and wanted.headroom and (one.goodput_per_s or 0) >= wanted.goodput:
        yield claim(
            "headroom", "Headroom", (one.goodput_per_s or 0) / wanted.goodput - 1, wanted.headroom, percent, False, ""
        )
    if wanted.quality is not None:
        yield claim("quality", "Quality", one.quality, wanted.quality, "{:g}".format, False, "Give the run's quality.")
    if wanted.joules_per_success:
        yield claim(
            "energy",
            "Energy per success",
            one.joules_per_success,
            wanted.joules_per_success,
            energy,
            True,
            stale or "Give a power log.",
        )
    if wanted.cost_per_million:
        yield claim(
            "cost",
            "Cost per million",
            one.cost_per_million,
            wanted.cost_per_million,
            figure,
            True,
            stale or "Give hourly_cost.",
        )


def assess(planned: PlannedRun, run: AnyRun, objective: Objective) -> StudyRun:
    goodput, capture = read_figure(run, "goodput", objective), run if isinstance(run, Summary) else None
    cost = cost_per_million(planned.measurement.options.hourly_cost, goodput)
    terms = None
    if capture and capture.verdict.latency:
        terms = {term: round(time / capture.requests.count) for term, time in capture.requests.terms_ns.items()}
    one = StudyRun(
        name=planned.name,
        path=planned.path,
        parameters=dict(planned.parameters),
        count=count_of(run),
        goodput_per_s=goodput,
        ceiling_per_s=capture.pipeline.ceiling_per_s if capture and capture.pipeline else None,
        latency_mean_ns=read_figure(run, "latency_mean", objective),
        latency_p95_ns=read_figure(run, "latency_p95", objective),
        joules_per_success=read_figure(run, "joules_per_success", objective),
        energy_boundary=run.energy.boundary if run.energy else None,
        cost_per_million=read_figure(run, "cost_per_million", objective) if cost is None else cost,
        quality=planned.quality,
        terms_ns=terms,
        claims=[],
    )
    if capture and terms and one.latency_mean_ns and likeness.runs_ahead(capture):
        # Such a step's latency is the depth of the queue. What it costs is its share of the run.
        one.latency_mean_ns, one.latency_p95_ns = (capture.requests.elapsed_ns or 0) / capture.requests.count, None
        terms["queue"] = 0
    one.claims = list(_claims(one, run, objective))
    one.passes = all(each.status == "supported" for each in one.claims)
    return one


def energy_compares(runs: list[StudyRun]) -> bool:
    """A board's power leaves out the very work that a CPU run does."""
    boundaries = {one.energy_boundary for one in runs}
    return len(boundaries) == 1 and not (boundaries == {"gpu"} and any(one.path == "cpu" for one in runs))


def _scores(runs: list[StudyRun], vary: str | None) -> dict[str, list[Any]]:
    """Each criterion that every run has, so that less is better."""
    scores: dict[str, list[Any]] = {
        "joules_per_success": [one.joules_per_success if energy_compares(runs) else None for one in runs],
        "cost_per_million": [one.cost_per_million for one in runs],
        "smallest": [one.parameters.get(vary or "") for one in runs],
        "goodput": [None if one.goodput_per_s is None else -one.goodput_per_s for one in runs],
        "latency_p95": [one.latency_p95_ns for one in runs],
    }
    return {name: column for name, column in scores.items() if all(isinstance(value, int | float) for value in column)}


def mark_frontier(runs: list[StudyRun]) -> None:
    measured = [one for one in runs if one.goodput_per_s and one.latency_p95_ns]
    rows = list(zip(*_scores(measured, None).values(), strict=True))
    for one, row in zip(measured, rows, strict=True):
        one.on_frontier = not any(
            other != row and all(theirs <= ours for theirs, ours in zip(other, row, strict=True)) for other in rows
        )


def choose(runs: list[StudyRun], plan: Plan) -> tuple[str | None, str | None]:
    """The choice, and its criterion: the one asked for, else the first that tells the passing runs apart."""
    passing = [one for one in runs if one.passes]
    scores = _scores(passing, plan.vary) if passing else {}
    telling = (name for name, column in scores.items() if len(set(column)) > 1)
    by = plan.choose or next(telling, next(iter(scores), None))
    if by not in scores:
        return None, by
    return passing[scores[by].index(min(scores[by]))].name, by
