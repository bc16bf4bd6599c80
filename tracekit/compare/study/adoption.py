"""The record that a team signs before it ships a configuration. Missing evidence never approves."""

from collections.abc import Iterable, Mapping
from typing import Any

from tracekit.compare.likeness import LEAST_REQUESTS, unit_of
from tracekit.compare.study.frontier import claim, rate, read_figure, why_unusable
from tracekit.core.ratios import per_second
from tracekit.core.units import counted, duration, energy, figure, percent
from tracekit.options.study import Objective
from tracekit.schema.study import Adoption, Claim, StudyRun, Support
from tracekit.schema.summary import AnyRun, Summary

_VERDICTS: dict[Support, Any] = {
    "supported": "approved",
    "violated": "rejected",
    "missing_evidence": "missing_evidence",
}


def _weakest(claims: Iterable[Claim]) -> Support:
    statuses = {one.status for one in claims}
    return "violated" if "violated" in statuses else "supported" if statuses == {"supported"} else "missing_evidence"


def _missing(name: str, evidence: str) -> Claim:
    return Claim(name, "missing_evidence", evidence)


def _combined(name: str, parts: list[Claim], lead: str = "") -> Claim:
    return Claim(name, _weakest(parts), " ".join(filter(None, [lead, *(one.evidence for one in parts)])))


def adoption_record(chosen: StudyRun, run: AnyRun, trials: Mapping[str, AnyRun], objective: Objective) -> Adoption:
    soak = trials.get("soak", run)
    fallback, carried, capacity, outage = _fallback(
        chosen, trials.get("device_loss", soak), trials.get("fallback"), objective
    )
    claims = [
        _unit(run, chosen),
        _combined("objective", chosen.claims, "" if chosen.claims else "The study states no objective."),
        _terms(run, chosen),
        _settled(soak, objective),
        _cost(chosen),
        _tenants([run, soak], objective),
        fallback,
    ]
    return Adoption(chosen.name, _VERDICTS[_weakest(claims)], claims, carried, capacity, outage)


def _unit(run: AnyRun, chosen: StudyRun) -> Claim:
    if reason := why_unusable(run):
        return _missing("unit of work", reason)
    if not isinstance(run, Summary) or run.requests.source == "log":
        return Claim("unit of work", "supported", f"{counted(chosen.count, 'request')} from a log.")
    if run.requests.source in ("period", "capture"):
        return _missing("unit of work", "It is only inferred. Mark each request with NVTX, or give a request log.")
    return Claim("unit of work", "supported", f"{counted(chosen.count, run.requests.unit)}: {unit_of(run)}.")


def _terms(run: AnyRun, chosen: StudyRun) -> Claim:
    name, terms = "whole-path terms", chosen.terms_ns
    if not terms:
        return _missing(name, "They need a capture whose requests own device work.")
    for warning in run.warnings:
        if warning.code in ("low_ownership", "ranges_do_not_launch", "requests_without_batch", "ids_unmatched"):
            return _missing(name, warning.message)
    listed = " + ".join(f"{term} {duration(time)}" for term, time in terms.items() if time)
    return Claim(name, "supported", f"The mean request is {listed} = {duration(sum(terms.values()))}.")


def _settled(run: AnyRun, objective: Objective) -> Claim:
    name, sustained = "settled energy", run.energy.sustained if run.energy else None
    if not run.energy or not sustained:
        return _missing(name, "It needs power and request logs of two minutes or more. Give them under [run.soak].")
    if not sustained.after or sustained.after.per_success_j is None or run.deadline_ns != objective.deadline:
        return _missing(name, "The soak shows no settled stretch of successes at this deadline. Run it for longer.")
    for warning in run.warnings:
        if warning.code == "stuck_sensor":
            return _missing(name, warning.message)
    after, boundary = sustained.after, run.energy.boundary
    since = f"After {duration(sustained.settled_after_ns)}" if sustained.settled_after_ns else "From the start"
    parts = [Claim(name, "supported", f"{since}, a success takes {energy(after.per_success_j)} ({boundary} power).")]
    if objective.goodput:
        parts.append(claim(name, "Settled goodput", after.goodput_per_s, objective.goodput, rate, False, ""))
    if objective.joules_per_success:
        parts.append(claim(name, "That", after.per_success_j, objective.joules_per_success, energy, True, ""))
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
    if not classes or not objective.deadline:
        return _missing("tenants", "It needs a deadline, and a request log with a class or tenant column.")
    parts = []
    for name, tally in classes.items():
        p95 = tally.latency_ns.p95 if tally.offered >= LEAST_REQUESTS else None
        parts.append(
            claim("tenants", f"The p95 of {name}", p95, objective.deadline, duration, True, "It has too few requests.")
        )
        # A p95 within the deadline promises 95% of the requests, and failures count against that too.
        if tally.offered >= LEAST_REQUESTS and tally.correct < 0.95 * tally.offered:
            parts.append(
                Claim("tenants", "violated", f"Only {percent(tally.correct, tally.offered)} of {name} is correct.")
            )
    return _combined("tenants", [one for one in parts if one.status == _weakest(parts)][:4])


def _fallback(
    chosen: StudyRun, loss: AnyRun, alone: AnyRun | None, objective: Objective
) -> tuple[Claim, float | None, float | None, int | None]:
    """The claim, the share of normal traffic that was carried, the share that could be, and how long it lasted."""
    normal, able = chosen.goodput_per_s, read_figure(alone, "goodput", objective) if alone else None
    capacity = able / normal if able and normal else None
    could = f" On its own the fallback reaches {rate(able)}, so it could serve {percent(capacity)}." if capacity else ""
    outages = loss.outcomes.outages if loss.outcomes and loss.deadline_ns == objective.deadline else []
    if not outages or not normal:
        lack = "No log shows the device being lost. Give one under [run.device_loss]."
        return _missing("fallback", lack + could), None, capacity, None
    lasting = sum(one.end_ns - one.start_ns for one in outages)
    carried = per_second(sum(one.served_by_fallback for one in outages), lasting) / normal
    lead = f"With the device lost for {duration(lasting)}, the fallback's share of normal traffic"
    if objective.fallback_share is None:
        held = Claim("fallback", "supported" if carried else "violated", f"{lead} is {percent(carried)}.")
    else:
        held = claim("fallback", lead, carried, objective.fallback_share, percent, False, "")
    held.evidence += could
    return held, carried, capacity, lasting
