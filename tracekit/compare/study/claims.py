"""Holds one run of a study to the objective."""

from collections.abc import Callable, Iterator
from typing import Any

from tracekit.compare import gating
from tracekit.compare.figures import DEPEND_ON_DEADLINE, FIGURES, Deadlines, count_of
from tracekit.compare.trust import LEAST_REQUESTS, why_failed, why_untrusted
from tracekit.core.ratios import cost_per_million
from tracekit.core.units import duration, energy, figure, percent
from tracekit.options.study import Objective, PlannedRun
from tracekit.schema.study import Claim, StudyRun
from tracekit.schema.summary import AnyRun, Summary

# A deadline is for p95, so this share of the requests may miss it.
ALLOWED_MISS_SHARE = 0.05

Show = Callable[[Any], str]


def rate(value: float | None) -> str:
    return figure(value, "/s")


def at_most(name: str, what: str, value: float | None, limit: float, show: Show, lack: str = "") -> Claim:
    """`what` is the subject of the evidence, and `lack` says how to get a missing value."""
    if value is None:
        return _unknown(name, what, lack)
    if value <= limit:
        return Claim(name, "supported", f"{what} is {show(value)}, within {show(limit)}.")
    return Claim(name, "violated", f"{what} is {show(value)}, over the limit of {show(limit)}.")


def at_least(name: str, what: str, value: float | None, limit: float, show: Show, lack: str = "") -> Claim:
    if value is None:
        return _unknown(name, what, lack)
    if value >= limit:
        return Claim(name, "supported", f"{what} is {show(value)}, and {show(limit)} is needed.")
    return Claim(name, "violated", f"{what} is {show(value)}, but {show(limit)} is needed.")


def _unknown(name: str, what: str, lack: str) -> Claim:
    return Claim(name, "missing_evidence", f"{what} is not known. {lack}".strip())


def deadlines_of(objective: Objective) -> Deadlines:
    return Deadlines(objective.deadline, objective.ttft_deadline, objective.tpot_deadline)


def has_deadlines(run: AnyRun, objective: Objective) -> bool:
    """Whether the run counts its successes as the objective does."""
    return Deadlines.of(run) == deadlines_of(objective)


def why_unusable(run: AnyRun) -> str | None:
    if isinstance(run, Summary):
        # What a study reads of logged requests comes from the log, whatever happened to the capture's records.
        untrusted = None if run.requests.source == "log" else why_untrusted(run)
        if reason := why_failed(run) or untrusted:
            return reason
    return f"It has under {LEAST_REQUESTS} requests." if count_of(run) < LEAST_REQUESTS else None


def read_figure(run: AnyRun, name: str, objective: Objective) -> float | None:
    if why_unusable(run) or (name in DEPEND_ON_DEADLINE and not has_deadlines(run, objective)):
        return None
    value = FIGURES[name].read(run, None)
    # With no deadline and no log, every request counts as a success.
    return FIGURES["rate"].read(run, None) if value is None and name == "goodput" else value


def assess(planned: PlannedRun, run: AnyRun, objective: Objective) -> StudyRun:
    capture = run if isinstance(run, Summary) else None
    goodput = read_figure(run, "goodput", objective)
    cost = cost_per_million(planned.measurement.options.hourly_cost, goodput)
    joules = read_figure(run, "joules_per_success", objective)
    terms = None
    if capture and capture.verdict.latency:
        terms = {term: round(time / capture.requests.count) for term, time in capture.requests.terms_ns.items()}
    assessed = StudyRun(
        name=planned.name,
        path=planned.path,
        parameters=dict(planned.parameters),
        count=count_of(run),
        goodput_per_s=goodput,
        ceiling_per_s=capture.pipeline.ceiling_per_s if capture and capture.pipeline else None,
        latency_mean_ns=read_figure(run, "latency_mean", objective),
        latency_p95_ns=read_figure(run, "latency_p95", objective),
        ttft_p95_ns=read_figure(run, "time_to_first_token_p95", objective),
        tpot_p95_ns=read_figure(run, "time_per_output_token_p95", objective),
        joules_per_success=joules,
        joules_per_success_parts=_energy_parts(run, joules),
        energy_boundary=run.energy.boundary if run.energy else None,
        cost_per_million=read_figure(run, "cost_per_million", objective) if cost is None else cost,
        quality=planned.quality,
        terms_ns=terms,
        claims=[],
    )
    if capture and terms and assessed.latency_mean_ns and gating.runs_ahead(capture):
        # Such a step's latency is the depth of the queue. What it costs is the step time.
        elapsed_per_step = (capture.requests.elapsed_ns or 0) / capture.requests.count
        assessed.latency_mean_ns = capture.headline.time_ns if capture.headline else elapsed_per_step
        assessed.latency_p95_ns = None
        terms["queue"] = 0
    assessed.claims = list(_claims(assessed, run, objective))
    assessed.passes = all(claim.status == "supported" for claim in assessed.claims)
    return assessed


def _energy_parts(run: AnyRun, per_success_j: float | None) -> dict[str, float]:
    if not per_success_j or not run.energy or not run.energy.total_j:
        return {}
    return {part: per_success_j * joules / run.energy.total_j for part, joules in run.energy.parts_j.items()}


def _claims(assessed: StudyRun, run: AnyRun, wanted: Objective) -> Iterator[Claim]:
    if reason := why_unusable(run):
        yield Claim("measurement", "missing_evidence", reason)
        return
    stale = ""
    if not has_deadlines(run, wanted):
        flags = deadlines_of(wanted).flags() or "no deadline"
        stale = f"It was not measured against the objective's deadlines. Save its summary again, with {flags}."
    yield from _latency_claims(assessed, run, wanted)
    goodput = assessed.goodput_per_s
    if wanted.goodput:
        yield at_least("goodput", "Goodput", goodput, wanted.goodput, rate, stale)
    if wanted.goodput and wanted.headroom and goodput and goodput >= wanted.goodput:
        yield at_least("headroom", "Headroom", goodput / wanted.goodput - 1, wanted.headroom, percent)
    if wanted.quality is not None:
        yield at_least("quality", "Quality", assessed.quality, wanted.quality, "{:g}".format, "Give the run's quality.")
    if wanted.joules_per_success:
        lack = stale or "Give a power log."
        yield at_most(
            "energy", "Energy per success", assessed.joules_per_success, wanted.joules_per_success, energy, lack
        )
    if wanted.cost_per_million:
        lack = stale or "Give hourly_cost."
        yield at_most("cost", "Cost per million", assessed.cost_per_million, wanted.cost_per_million, figure, lack)


def _latency_claims(assessed: StudyRun, run: AnyRun, wanted: Objective) -> Iterator[Claim]:
    runs_ahead = "The host runs ahead. Synchronise in each step."
    no_latency = runs_ahead if assessed.latency_mean_ns else "No request completed."
    no_tokens = "Give a request log with first-token times and token counts."
    limits = [
        ("deadline", "Latency p95", assessed.latency_p95_ns, wanted.deadline, no_latency),
        ("ttft_deadline", "TTFT p95", assessed.ttft_p95_ns, wanted.ttft_deadline, no_tokens),
        ("tpot_deadline", "TPOT p95", assessed.tpot_p95_ns, wanted.tpot_deadline, no_tokens),
    ]
    for name, what, value, limit, lack in limits:
        if limit:
            claim = at_most(name, what, value, limit, duration, lack)
            yield (_too_many_fail(name, run, wanted) or claim) if claim.status == "supported" else claim


def _too_many_fail(name: str, run: AnyRun, wanted: Objective) -> Claim | None:
    """A p95 is of the requests that completed, but a failure misses every deadline too."""
    if not run.outcomes or not (total := run.outcomes.total).failed:
        return None
    missed = total.failed + total.late if has_deadlines(run, wanted) else total.failed
    if missed <= ALLOWED_MISS_SHARE * total.offered:
        return None
    evidence = f"{percent(missed, total.offered)} of requests fail or are late, over {ALLOWED_MISS_SHARE:.0%}."
    return Claim(name, "violated", evidence)
