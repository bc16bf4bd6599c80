"""A fleet as a document."""

from collections.abc import Iterator, Sequence
from statistics import median

from tracekit.core.ratios import MOST
from tracekit.core.units import counted, duration, percent
from tracekit.render import moved
from tracekit.render.document import Document, Listing, Section, Statement, name_cell
from tracekit.render.report.tables import largest_terms
from tracekit.schema.fleet import BETWEEN, Collectives, CollectiveTimes, FleetSummary, LateRank, Member
from tracekit.schema.vocabulary import word

_MOST_ROWS = 16
_NAMED_STRAGGLERS = 3


def _excess(term: str, excess_ns: int) -> str:
    return f"{duration(excess_ns)} more {'between steps' if term == BETWEEN else f'in {word(term)}'}"


def _stragglers(fleet: FleetSummary, are_missing: bool) -> Statement:
    members = counted(len(fleet.members), "member")
    skew = ""
    if fleet.skew_ns is not None:
        skew = f"Apart from waiting, a {fleet.members[0].unit} differs by up to {duration(fleet.skew_ns)} between them."
    if not fleet.stragglers:
        return Statement(
            "Stragglers", f"None among the {members} here" if are_missing else f"None among {members}", skew
        )
    listed = "; ".join(
        f"{straggler.name} takes {duration(straggler.excess_ns)} ({percent(straggler.excess_share)}) longer than the "
        f"others, with {_excess(straggler.term, straggler.term_excess_ns)}"
        for straggler in fleet.stragglers[:_NAMED_STRAGGLERS]
    )
    colour = fleet.stragglers[0].term.replace(BETWEEN, "host_gap")
    return Statement("Stragglers", f"{len(fleet.stragglers):,} of {members}", f"{listed}. {skew}", colour)


def _communication(fleet: FleetSummary) -> Iterator[Statement]:
    shares = [member.exposed_communication_share for member in fleet.members]
    if not any(shares):
        return
    evidence = f"It ranges from {percent(min(shares))} to {percent(max(shares))} of a member's time."
    if not fleet.collectives or not fleet.collectives.count:
        evidence += " The least is nearest to the true cost; more than that is mostly waiting for a slower rank."
    yield Statement("Communication", f"{percent(median(shares))} exposed at the median", evidence, "communication")


def _collectives(found: Collectives, unit: str, are_missing: bool) -> Iterator[Statement]:
    if not found.count:
        reason = "No communication kernels of different members end together, so these may not be ranks of one run."
        yield Statement("Collectives", "None could be matched", reason, "unsure")
        return
    whole = found.wait_ns + found.transfer_ns
    evidence = (
        f"Over {counted(found.count, 'collective')}, the ranks wait for {duration(found.wait_ns)} in all, and move "
        f"data for {duration(found.transfer_ns)}."
    )
    if are_missing:
        evidence += " Waiting for a missing rank counts as moving data."
    if found.unmatched:
        evidence += f" Left out: {counted(found.unmatched, 'kernel')} with no partner."
    headline = f"{percent(found.wait_ns, whole)} of their time is waiting for the last rank"
    yield Statement("Collectives", headline, evidence, "communication")
    if found.late_rank:
        yield _late_rank(found.late_rank, found.members, unit)
    elif found.wait_ns:
        yield Statement("Waiting for", "No one rank", "The waits are short, or the ranks are last in turn.")


def _late_rank(late: LateRank, members: Sequence[CollectiveTimes], unit: str) -> Statement:
    own = next(times for times in members if times.name == late.name)
    sentences = [
        f"It is last in {own.last_count:,} of {counted(own.count, 'collective')}, and keeps all others waiting for "
        f"{duration(own.late_ns)}.",
        _meanwhile(late, own.late_ns),
    ]
    if late.term:
        names = moved.names(moved.explaining(late.excess, late.term_excess_ns), 1)
        most = f" It differs most in {names}." if names else ""
        sentences.append(f"Per {unit}, it spends {_excess(late.term, late.term_excess_ns)} than they do.{most}")
    return Statement("Waiting for", late.name, " ".join(sentences), "bad")


def _meanwhile(late: LateRank, late_ns: int) -> str:
    def named(category: str) -> str:
        shares = (share for share in late.meanwhile if share.category == category)
        return " and ".join(f"{moved.shortened(share.name)} ({percent(share.time_ns, late_ns)})" for share in shares)

    operations, ranges = named("operation"), named("range")
    # The host is to blame only if it had not yet launched the collective for most of the wait.
    if late.host_late_ns < MOST * late_ns:
        return f"Meanwhile its GPU is still running {operations or 'earlier work'}."
    sentence = f"For {percent(late.host_late_ns, late_ns)} of that, its host has not yet launched the collective"
    sentence += f", and is in {ranges}." if ranges else "."
    return f"{sentence} Its GPU runs {operations}." if operations else sentence


def _parts(member: Member, by_step: bool) -> dict[str, int]:
    return member.step_parts_ns if by_step else member.terms_ns


def _members(members: Sequence[Member], by_step: bool) -> Listing:
    in_steps = all(member.step_ns for member in members)

    def times(member: Member) -> list[int | None]:
        return [member.step_ns] if in_steps else [member.latency_ns.p50, member.cycle_ns.p50]

    rows = [
        [
            member.name,
            f"{member.count:,}",
            *map(duration, times(member)),
            duration(member.own_ns),
            percent(member.exposed_communication_share),
            largest_terms(_parts(member, by_step)),
        ]
        for member in sorted(members, key=lambda member: -member.own_ns)
    ]
    time_headers = [">step time"] if in_steps else [">latency p50", ">cycle p50"]
    return Listing(["member", ">count", *time_headers, ">own time", ">communication", "largest parts"], rows)


def _waits(found: Collectives) -> list[Listing]:
    def split(times: CollectiveTimes) -> list[str]:
        return [f"{times.count:,}", duration(times.wait_ns), duration(times.transfer_ns)]

    by_member = [
        [times.name, *split(times), f"{times.last_count:,}", duration(times.late_ns)]
        for times in sorted(found.members, key=lambda times: -times.late_ns)
    ]
    headers = [">collectives", ">waiting", ">moving data"]
    return [
        Listing(["member", *headers, ">times last", ">kept others waiting"], by_member),
        Listing(["kernel", *headers], [[name_cell(times.name), *split(times)] for times in found.names]),
    ]


def fleet_document(fleet: FleetSummary) -> Document:
    unit = fleet.members[0].unit
    are_missing = any(warning.code == "missing_ranks" for warning in fleet.warnings)
    statements = [_stragglers(fleet, are_missing), *_communication(fleet)]
    if fleet.collectives:
        statements += _collectives(fleet.collectives, unit, are_missing)
    slow = {straggler.name for straggler in fleet.stragglers}
    by_step = all(member.step_parts_ns for member in fleet.members)
    bars = [
        (f"{member.name} (straggler)" if member.name in slow else member.name, _parts(member, by_step))
        for member in fleet.members
    ]
    sections = [
        Section("Left out", lines=[("Left out", f"{failure.file}: {failure.message}") for failure in fleet.failures]),
        Section(f"The mean {unit} of each" if by_step else "The mean latency of each", bars=bars),
        Section(
            "Figures",
            "Slowest first. Own time leaves out communication and queueing, and includes a rank's time between steps.",
            listings=[_members(fleet.members, by_step)],
            brief_rows=_MOST_ROWS,
        ),
        Section(
            "Collectives",
            "Sums over the matched collectives. A rank waits from its kernel's start until the last rank's starts.",
            listings=_waits(fleet.collectives) if fleet.collectives else [],
            brief_rows=_MOST_ROWS,
        ),
    ]
    return Document(
        f"A fleet of {len(fleet.members):,}",
        fleet.command,
        statements,
        sections,
        basis="simulated" if fleet.simulated else None,
        cautions=fleet.warnings,
    )
