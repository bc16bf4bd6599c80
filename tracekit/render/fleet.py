"""A fleet as a document."""

from statistics import median

from tracekit.core.units import counted, duration, percent
from tracekit.render.document import Document, Section
from tracekit.render.report.tables import Listing, largest_terms
from tracekit.render.report.wording import Statement
from tracekit.schema.fleet import BETWEEN, FleetSummary, Member

_MOST_ROWS = 16


def _statements(fleet: FleetSummary) -> list[Statement]:
    unit, members = fleet.members[0].unit, counted(len(fleet.members), "member")
    skew = (
        ""
        if fleet.skew_ns is None
        else f" Apart from waiting, a {unit} differs by up to {duration(fleet.skew_ns)} between them."
    )
    found = Statement("Stragglers", f"None among {members}", skew.strip())
    if fleet.stragglers:
        listed = "; ".join(
            f"{one.name} takes {duration(one.excess_ns)} ({percent(one.excess_share)}) longer than the others, "
            f"with {duration(one.term_excess_ns)} more {one.term.replace(BETWEEN, 'between steps')}"
            for one in fleet.stragglers[:3]
        )
        colour = fleet.stragglers[0].term.replace(BETWEEN, "host_gap")
        found = Statement("Stragglers", f"{len(fleet.stragglers):,} of {members}", f"{listed}.{skew}", colour)
    shares = [one.exposed_communication_share for one in fleet.members]
    if not any(shares):
        return [found]
    evidence = (
        f"It ranges from {percent(min(shares))} to {percent(max(shares))} of a {unit}. "
        "The least is nearest to the true cost; more than that is mostly waiting for a slower rank."
    )
    return [
        found,
        Statement("Communication", f"{percent(median(shares))} exposed at the median", evidence, "communication"),
    ]


def _members(members: list[Member]) -> Listing:
    rows = [
        [
            one.name,
            f"{one.count:,}",
            duration(one.latency_ns.p50),
            duration(one.cycle_ns.p50),
            duration(one.own_ns),
            percent(one.exposed_communication_share),
            largest_terms(one.terms_ns),
        ]
        for one in sorted(members, key=lambda one: -one.own_ns)
    ]
    return Listing(
        ["member", ">count", ">latency p50", ">cycle p50", ">own time", ">communication", "largest terms"], rows
    )


def fleet_document(fleet: FleetSummary) -> Document:
    slow = {one.name for one in fleet.stragglers}
    bars = [(one.name + " (straggler)" * (one.name in slow), one.terms_ns) for one in fleet.members]
    note = (
        "Slowest first. Own time is the mean latency without communication and queue, plus a rank's time between steps."
    )
    sections = [
        Section("Left out", lines=[("Left out", f"{one.file}: {one.message}") for one in fleet.failures]),
        Section(f"The mean {fleet.members[0].unit} of each", bars=bars),
        Section("Figures", note, listings=[_members(fleet.members)], brief_rows=_MOST_ROWS),
    ]
    basis = "simulated" if fleet.simulated else None
    return Document(
        f"A fleet of {len(fleet.members):,}", fleet.command, _statements(fleet), sections, fleet.warnings, basis
    )
