"""The members of a fleet, and those of them that are slower than the rest."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from tracekit.schema.collectives import Analysed, RankTables
from tracekit.schema.fleet import BETWEEN, Member, Straggler
from tracekit.schema.records import Distribution
from tracekit.schema.summary import Summary

# Time spent waiting for peers or for earlier steps follows from others' slowness, so it cannot make a straggler.
_WAITING = ("communication", "queue")
# A straggler is slower than the median of the others by this share...
_SLOWER_SHARE = 0.05
# ...and by this many times their median deviation.
_DEVIATIONS = 5


class Source(NamedTuple):
    """A member with what it was made from. Ranks that were recorded in one capture share a `summary`."""

    member: Member
    summary: Summary
    tables: list[RankTables]


def sources_in(name: str, analysed: Analysed) -> Iterator[Source]:
    summary = analysed.summary
    requests = summary.requests
    if not requests.ranks:
        member = _member(name, summary, requests.count, requests.latency_ns, requests.terms_ns)
        member.rank = analysed.rank
        if member.step_ns and summary.headline:
            member.step_parts_ns = summary.headline.parts_ns
        yield Source(member, summary, analysed.tables)
        return
    for rank in requests.ranks.each:
        member = _member(f"{name} pid {rank.pid}", summary, rank.count, rank.latency_ns, rank.terms_ns)
        yield Source(member, summary, [table for table in analysed.tables if table.pid == rank.pid])


def _member(name: str, summary: Summary, count: int, latency: Distribution, sums: dict[str, int]) -> Member:
    requests = summary.requests
    terms = {term: round(total / count) for term, total in sums.items()}
    between_ns = 0
    if terms.get("communication") and not requests.batches:
        unqueued_ns = sum(time for term, time in terms.items() if term != "queue")
        between_ns = max((requests.cycle_ns.mean or 0) - unqueued_ns, 0)
    headline = summary.headline
    return Member(
        name=name,
        unit=requests.unit,
        count=count,
        latency_ns=latency,
        cycle_ns=requests.cycle_ns,
        terms_ns=terms,
        own_ns=sum(time for term, time in terms.items() if term not in _WAITING) + between_ns,
        between_ns=between_ns,
        exposed_communication_share=round(sums.get("communication", 0) / max(sum(sums.values()), 1), 6),
        throughput_bound_by=summary.verdict.throughput,
        top_finding=summary.findings[0].title if summary.findings else None,
        step_ns=headline.time_ns if headline and headline.kind == "step" else None,
    )


def largest_excess(member: Member, others: Sequence[Member]) -> tuple[str, int]:
    """The term in which a member spends most beyond the median of the others, and by how much."""
    excess = {
        term: round(time - median(other.terms_ns.get(term, 0) for other in others))
        for term, time in member.terms_ns.items()
        if term not in _WAITING
    }
    excess[BETWEEN] = round(member.between_ns - median(other.between_ns for other in others))
    return max(excess.items(), key=lambda item: item[1])


def stragglers(members: Sequence[Member]) -> Iterator[Straggler]:
    if len(members) < 2:
        return
    own = np.array([member.own_ns for member in members])
    # Only a member that is slower than some other by the share can be one, which spares the rest a median each.
    for place in np.flatnonzero(own > (1 + _SLOWER_SHARE) * own.min()).tolist():
        others = np.delete(own, place)
        usual = float(np.median(others))
        # Two others are equally far from their median, which says nothing about the scatter.
        scatter = float(np.median(np.abs(others - usual))) if len(others) > 2 else 0
        member = members[place]
        if member.own_ns - usual > max(_SLOWER_SHARE * usual, _DEVIATIONS * scatter):
            term, excess_ns = largest_excess(member, [*members[:place], *members[place + 1 :]])
            share = round(member.own_ns / max(usual, 1) - 1, 6)
            yield Straggler(member.name, round(member.own_ns - usual), share, term, excess_ns)
