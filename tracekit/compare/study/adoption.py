"""The record that a team signs before it ships a configuration. Missing evidence never approves."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tracekit.compare.likeness import unit_of
from tracekit.compare.study.claims import (
    ALLOWED_MISS_SHARE,
    at_least,
    at_most,
    has_deadlines,
    rate,
    read_figure,
    why_unusable,
)
from tracekit.compare.trust import LEAST_REQUESTS
from tracekit.core.ratios import per_second
from tracekit.core.units import counted, duration, energy, figure, percent
from tracekit.options.study import Objective
from tracekit.schema.energy import BOUNDARY_NAMES
from tracekit.schema.study import Adoption, Claim, StudyRun, Support
from tracekit.schema.summary import AnyRun, Summary
from tracekit.schema.vocabulary import word

_VERDICTS: dict[Support, Any] = {
    "supported": "approved",
    "violated": "rejected",
    "missing_evidence": "missing_evidence",
}
# More classes than this would bury the line.
_MOST_TENANTS_SHOWN = 4


class _Fallback(NamedTuple):
    """The shares are of normal traffic: what the fallback carried in the outage, and what it can carry alone."""

    claim: Claim
    carried_share: float | None
    capacity_share: float | None
    outage_ns: int | None


def _weakest(claims: Iterable[Claim]) -> Support:
    statuses = {claim.status for claim in claims}
    return "violated" if "violated" in statuses else "supported" if statuses == {"supported"} else "missing_evidence"


def _missing(name: str, evidence: str) -> Claim:
    return Claim(name, "missing_evidence", evidence)


def _combined(name: str, parts: list[Claim], lead: str = "") -> Claim:
    return Claim(name, _weakest(parts), " ".join(filter(None, [lead, *(part.evidence for part in parts)])))


def adoption_record(chosen: StudyRun, run: AnyRun, trials: Mapping[str, AnyRun], objective: Objective) -> Adoption:
    soak = trials.get("soak", run)
    fallback = _fallback(chosen, trials.get("device_loss", soak), trials.get("fallback"), objective)
    claims = [
        _unit(run, chosen),
        _combined("objective", chosen.claims, "" if chosen.claims else "The study states no objective."),
        _terms(run, chosen),
        _settled(soak, objective),
        _cost(chosen),
        _tenants([run, soak], objective),
        fallback.claim,
    ]
    verdict = _VERDICTS[_weakest(claims)]
    return Adoption(chosen.name, verdict, claims, fallback.carried_share, fallback.capacity_share, fallback.outage_ns)


def _unit(run: AnyRun, chosen: StudyRun) -> Claim:
    if reason := why_unusable(run):
        return _missing("unit of work", reason)
    if not isinstance(run, Summary) or run.requests.source == "log":
        return Claim("unit of work", "supported", f"{counted(chosen.count, 'request')} from a log.")
    if run.requests.source in ("period", "capture"):
        return _missing("unit of work", "It is only inferred. Mark each request with a range, or give a request log.")
    return Claim("unit of work", "supported", f"{counted(chosen.count, run.requests.unit)}: {unit_of(run)}.")


def _terms(run: AnyRun, chosen: StudyRun) -> Claim:
    name = "whole-path terms"
    terms = chosen.terms_ns
    if not terms:
        return _missing(name, "They need a capture whose requests own GPU work.")
    for warning in run.warnings:
        if warning.code in ("low_ownership", "ranges_do_not_launch", "requests_without_batch", "ids_unmatched"):
            return _missing(name, warning.message)
    listed = " + ".join(f"{word(term)} {duration(time)}" for term, time in terms.items() if time)
    return Claim(name, "supported", f"The mean request is {listed} = {duration(sum(terms.values()))}.")


def _settled(run: AnyRun, objective: Objective) -> Claim:
    name = "settled energy"
    sustained = run.energy.sustained if run.energy else None
    if not run.energy or not sustained:
        return _missing(name, "It needs power and request logs of two minutes or more. Give them under [run.soak].")
    if not sustained.after or sustained.after.per_success_j is None or not has_deadlines(run, objective):
        return _missing(name, "The soak shows no settled stretch of successes at this deadline. Run it for longer.")
    for warning in run.warnings:
        if warning.code == "stuck_sensor":
            return _missing(name, warning.message)
    after = sustained.after
    boundary = BOUNDARY_NAMES[run.energy.boundary]
    since = f"After {duration(sustained.settled_after_ns)}" if sustained.settled_after_ns else "From the start"
    parts = [Claim(name, "supported", f"{since}, a success takes {energy(after.per_success_j)} ({boundary}).")]
    if objective.goodput:
        parts.append(at_least(name, "Settled goodput", after.goodput_per_s, objective.goodput, rate))
    if objective.joules_per_success:
        parts.append(at_most(name, "That", after.per_success_j, objective.joules_per_success, energy))
    return _combined(name, parts)


def _cost(chosen: StudyRun) -> Claim:
    for held in chosen.claims:
        if held.name == "cost":
            return held
    if chosen.cost_per_million is None:
        return _missing("cost", "It needs the run's hourly_cost, and a goodput.")
    return Claim("cost", "supported", f"The cost per million successes is {figure(chosen.cost_per_million)}.")


def _tenants(runs: list[AnyRun], objective: Objective) -> Claim:
    classes = next((run.outcomes.classes for run in runs if run.outcomes and run.outcomes.classes), {})
    limits = [
        ("latency", "latency_ns", objective.deadline),
        ("TTFT", "time_to_first_token_ns", objective.ttft_deadline),
        ("TPOT", "time_per_output_token_ns", objective.tpot_deadline),
    ]
    if not classes or not any(limit for _, _, limit in limits):
        return _missing("tenants", "It needs a deadline, and a request log with a class or tenant column.")
    parts = []
    for name, tally in classes.items():
        has_enough = tally.offered >= LEAST_REQUESTS
        lack = "The log does not give it." if has_enough else "It has too few requests."
        for what, column, limit in limits:
            if limit:
                p95 = getattr(tally, column).p95 if has_enough else None
                parts.append(at_most("tenants", f"The {what} p95 of {name}", p95, limit, duration, lack))
        # A p95 within the deadline promises 95% of the requests, and failures count against that too.
        if has_enough and tally.correct < (1 - ALLOWED_MISS_SHARE) * tally.offered:
            parts.append(
                Claim("tenants", "violated", f"Only {percent(tally.correct, tally.offered)} of {name} is correct.")
            )
    weakest = _weakest(parts)
    return _combined("tenants", [part for part in parts if part.status == weakest][:_MOST_TENANTS_SHOWN])


def _fallback(chosen: StudyRun, loss: AnyRun, alone: AnyRun | None, objective: Objective) -> _Fallback:
    normal = chosen.goodput_per_s
    able = read_figure(alone, "goodput", objective) if alone else None
    capacity = able / normal if able and normal else None
    could = f" On its own the fallback reaches {rate(able)}, so it could serve {percent(capacity)}." if capacity else ""
    outages = loss.outcomes.outages if loss.outcomes and has_deadlines(loss, objective) else []
    if not outages or not normal:
        lack = "No log shows the GPU being lost. Give one under [run.device_loss]."
        return _Fallback(_missing("fallback", lack + could), None, capacity, None)
    lasting = sum(outage.end_ns - outage.start_ns for outage in outages)
    carried = per_second(sum(outage.served_by_fallback for outage in outages), lasting) / normal
    lead = f"With the GPU lost for {duration(lasting)}, the fallback's share of normal traffic"
    if objective.fallback_share is None:
        held = Claim("fallback", "supported" if carried else "violated", f"{lead} is {percent(carried)}.")
    else:
        held = at_least("fallback", lead, carried, objective.fallback_share, percent)
    held.evidence += could
    return _Fallback(held, carried, capacity, lasting)
