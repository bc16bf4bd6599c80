"""A fleet, for the terminal, Markdown and HTML."""

from statistics import median
from typing import TextIO

from tracekit.compare.fleet import FleetSummary
from tracekit.core.units import counted, duration, percent
from tracekit.render import markdown
from tracekit.render.console import explanation_block, open_console, print_blocks, statement_block, table, warning_block
from tracekit.render.html.page import render_page
from tracekit.render.tables import Listing, largest_terms
from tracekit.render.wording import Statement

_MOST_ROWS = 16


def _statements(fleet: FleetSummary) -> list[Statement]:
    unit, members = fleet.members[0].unit, counted(len(fleet.members), "member") + " (simulated)" * fleet.simulated
    skew = (
        ""
        if fleet.skew_ns is None
        else f" Apart from waiting, a {unit} differs by up to {duration(fleet.skew_ns)} between them."
    )
    found = Statement("Stragglers", f"None among {members}", skew.strip())
    if fleet.stragglers:
        listed = "; ".join(
            f"{one.name} takes {duration(one.excess_ns)} ({percent(one.excess_share)}) longer than the others, "
            f"with {duration(one.term_excess_ns)} more {one.term}"
            for one in fleet.stragglers[:3]
        )
        found = Statement(
            "Stragglers", f"{len(fleet.stragglers):,} of {members}", f"{listed}.{skew}", fleet.stragglers[0].term
        )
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


def _members(fleet: FleetSummary, limit: int | None = None) -> Listing:
    shown = (
        fleet.members
        if limit is None or len(fleet.members) <= limit
        else sorted(fleet.members, key=lambda one: -one.own_ns)[:limit]
    )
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
        for one in shown
    ]
    title = "member" if shown is fleet.members else f"the slowest {len(shown)}"
    return Listing(
        [title, ">count", ">latency p50", ">cycle p50", ">own time", ">communication", "largest terms"], rows
    )


def _failures(fleet: FleetSummary) -> list[tuple[str, str]]:
    return [("Left out", f"{one.file}: {one.message}") for one in fleet.failures]


def print_fleet(fleet: FleetSummary, stream: TextIO) -> None:
    blocks = [
        statement_block(_statements(fleet)),
        table(*_members(fleet, _MOST_ROWS)),
        explanation_block(_failures(fleet)),
        warning_block(fleet.warnings),
    ]
    print_blocks(open_console(stream), blocks)


def fleet_markdown(fleet: FleetSummary) -> str:
    blocks = [
        "## Fleet",
        *map(markdown.statement, _statements(fleet)),
        markdown.table(_members(fleet, _MOST_ROWS)),
        *map(markdown.explanation, _failures(fleet)),
        markdown.warning_list(fleet.warnings),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def fleet_html(fleet: FleetSummary) -> str:
    longest = max(sum(one.terms_ns.values()) for one in fleet.members) or 1
    return render_page(
        "fleet.html", fleet=fleet, statements=_statements(fleet), members=_members(fleet), longest=longest
    )
