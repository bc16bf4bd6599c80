"""Merges the summaries of many ranks or runs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median

from tracekit.core.version import VERSION
from tracekit.schema.fleet import BETWEEN, Failure, FleetSummary, Member, Straggler
from tracekit.schema.notices import Notice
from tracekit.schema.records import SCHEMA
from tracekit.schema.summary import Summary

# Time spent waiting for peers or for earlier steps follows from others' slowness, so it cannot make a straggler.
_WAITING = ("communication", "queue")
_SLOWER, _DEVIATIONS = 0.05, 5


def merge_fleet(summaries: Mapping[str, Summary], failures: Mapping[str, str], command: str) -> FleetSummary:
    unusable = {name: _why_unusable(one) for name, one in summaries.items() if one.verdict.latency is None}
    usable = {name: one for name, one in summaries.items() if name not in unusable}
    members = [member for name, one in usable.items() for member in _members(name, one)]
    own = [member.own_ns for member in members]
    return FleetSummary(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=command,
        simulated=any(one.capture.simulated for one in summaries.values()),
        skew_ns=max(own) - min(own) if len(own) > 1 else None,
        stragglers=sorted(_stragglers(members), key=lambda one: -one.excess_ns),
        members=members,
        failures=[Failure(name, message) for name, message in sorted({**failures, **unusable}.items())],
        warnings=list(_warnings(usable)),
    )


def _why_unusable(summary: Summary) -> str:
    diagnosis = summary.capture.diagnosis
    return f"{diagnosis.found} {diagnosis.cause}" if diagnosis else "It has no whole request with device work."


def _members(name: str, summary: Summary) -> Iterator[Member]:
    requests = summary.requests
    parts = [(name, requests.count, requests.latency_ns, requests.terms_ns)]
    if requests.ranks:
        parts = [(f"{name} pid {rank.pid}", rank.count, rank.latency_ns, rank.terms_ns) for rank in requests.ranks.each]
    for label, count, latency, sums in parts:
        terms = {term: round(total / count) for term, total in sums.items()}
        unqueued = sum(terms.values()) - terms["queue"]
        is_rank = sums["communication"] and not requests.batches
        between = max((requests.cycle_ns.mean or 0) - unqueued, 0) if is_rank else 0
        yield Member(
            name=label,
            unit=requests.unit,
            count=count,
            latency_ns=latency,
            cycle_ns=requests.cycle_ns,
            terms_ns=terms,
            own_ns=sum(time for term, time in terms.items() if term not in _WAITING) + between,
            between_ns=between,
            exposed_communication_share=round(sums["communication"] / max(sum(sums.values()), 1), 6),
            throughput_bound_by=summary.verdict.throughput,
            top_finding=summary.findings[0].title if summary.findings else None,
        )


def _stragglers(members: list[Member]) -> Iterator[Straggler]:
    for member in members if len(members) > 1 else ():
        others = [other for other in members if other is not member]
        usual = median(other.own_ns for other in others)
        scatter = median(abs(other.own_ns - usual) for other in others) if len(others) > 2 else 0
        if member.own_ns - usual > max(_SLOWER * usual, _DEVIATIONS * scatter):
            excess = {
                term: round(time - median(other.terms_ns[term] for other in others))
                for term, time in member.terms_ns.items()
                if term not in _WAITING
            }
            excess[BETWEEN] = round(member.between_ns - median(other.between_ns for other in others))
            term = max(excess, key=excess.__getitem__)
            yield Straggler(
                member.name,
                round(member.own_ns - usual),
                round(member.own_ns / max(usual, 1) - 1, 6),
                term,
                excess[term],
            )


def _warnings(summaries: Mapping[str, Summary]) -> Iterator[Notice]:
    units = {(one.requests.source, one.requests.unit, one.requests.pattern) for one in summaries.values()}
    if len(units) > 1:
        yield Notice(
            "units_differ",
            "The captures use different units of work, so their times may not compare. Name one with --request.",
        )
    if len({device.name for one in summaries.values() for device in one.devices} - {None}) > 1:
        yield Notice("gpus_differ", "The captures are of different GPU models.")
    codes = Counter(code for one in summaries.values() for code in {warning.code for warning in one.warnings})
    if count := codes["low_ownership"]:
        yield Notice(
            "low_ownership", f"In {count:,} of the captures, requests own under half of the device's busy time."
        )
