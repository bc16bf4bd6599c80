"""Splits the time in collectives into waiting and moving data, and names the rank that the others wait for."""

from collections.abc import Sequence
from statistics import median

import polars as pl

from tracekit.compare.fleet.matching import match_collectives
from tracekit.compare.fleet.members import Source, largest_excess
from tracekit.compare.ledgers import ledgers_of
from tracekit.compare.moved import what_moved
from tracekit.schema.fleet import Collectives, CollectiveTimes, LateRank

# Where all ranks are late in turn, each has its even share. One is named when it has this much more...
_MOST_OF_EVEN_SHARE = 1.5
# ...and keeps the others waiting for this share of a collective's time.
_LEAST_SHARE_OF_COLLECTIVE = 0.1
# What sets the late rank apart shows against a few peers as well as against thousands.
_MOST_PEERS = 16
_MOST_NAMES = 10


def summarize_collectives(sources: Sequence[Source]) -> Collectives | None:
    """None unless at least two members bring collectives."""
    owners = [(source, table) for source in sources for table in source.collectives]
    if len({source.member.name for source, _ in owners}) < 2:
        return None
    matched = match_collectives([table for _, table in owners])
    names = pl.Series([source.member.name for source, _ in owners])
    matched = matched.with_columns(member=names.gather(matched["rank"]))
    total = sum(len(table.end_ns) for _, table in owners)
    by_member = {times.name: times for times in _totals(matched, "member")}
    members = [by_member[source.member.name] for source in sources if source.member.name in by_member]
    by_name = sorted(_totals(matched, "name"), key=lambda times: (-times.wait_ns - times.transfer_ns, times.name))
    return Collectives(
        count=matched["collective"].n_unique(),
        unmatched=total - len(matched),
        wait_ns=int(matched["wait_ns"].sum()),
        transfer_ns=int(matched["transfer_ns"].sum()),
        members=members,
        names=by_name[:_MOST_NAMES],
        late_rank=_late_rank(members, matched, sources),
    )


def _totals(matched: pl.DataFrame, key: str) -> list[CollectiveTimes]:
    sums = matched.group_by(key).agg(
        count=pl.col("collective").n_unique(),
        wait_ns=pl.col("wait_ns").sum(),
        transfer_ns=pl.col("transfer_ns").sum(),
        last_count=(pl.col("late_ns") > 0).sum(),
        late_ns=pl.col("late_ns").sum(),
    )
    return [CollectiveTimes(*row) for row in sums.iter_rows()]


def _late_rank(members: Sequence[CollectiveTimes], matched: pl.DataFrame, sources: Sequence[Source]) -> LateRank | None:
    if not members:
        return None
    worst = max(members, key=lambda times: times.late_ns)
    share = worst.late_ns / max(sum(times.late_ns for times in members), 1)
    usual_ns = median(times.wait_ns + times.transfer_ns for times in members)
    if share < _MOST_OF_EVEN_SHARE / len(members) or worst.late_ns < _LEAST_SHARE_OF_COLLECTIVE * usual_ns:
        return None
    late = next(source for source in sources if source.member.name == worst.name)
    peers = [source for source in sources if source is not late]
    term, excess_ns = largest_excess(late.member, [peer.member for peer in peers])
    # Ranks that share a capture share its summary, which cannot tell them apart.
    apart = [ledgers_of(peer.summary) for peer in peers[:_MOST_PEERS] if peer.summary is not late.summary]
    moved = what_moved(apart, [ledgers_of(late.summary)]) if apart else []
    waits = {name for table in late.collectives for name in table.names} | {"communication"}
    return LateRank(
        name=worst.name,
        share=round(share, 6),
        host_late_ns=int(matched.filter(pl.col("member") == worst.name)["host_late_ns"].sum()),
        term=term if excess_ns > 0 else None,
        term_excess_ns=max(excess_ns, 0),
        doing=[move for move in moved if move.difference_ns > 0 and move.name not in waits],
    )
