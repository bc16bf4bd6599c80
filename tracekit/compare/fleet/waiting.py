"""Splits the time in collectives into waiting and moving data, and names the rank that the others wait for."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

import numpy as np
import polars as pl

from tracekit.compare.fleet.matching import match_collectives
from tracekit.compare.fleet.members import Source, largest_excess
from tracekit.compare.ledgers import ledgers_of
from tracekit.compare.moved import what_moved
from tracekit.core.intervals import Intervals, intersect, union
from tracekit.schema.collectives import Events, RankTables
from tracekit.schema.fleet import Collectives, CollectiveTimes, LateRank
from tracekit.schema.records import Share

# Where all ranks are late in turn, each has its even share. One is named when it has this much more...
_MOST_OF_EVEN_SHARE = 1.5
# ...and keeps the others waiting for this share of a rank's time in collectives.
_LEAST_SHARE_OF_COLLECTIVES = 0.1
# What sets the late rank apart shows against a few peers as well as against thousands.
_MOST_PEERS = 16
_MOST_NAMES = 10
# An operation or a range is named if it fills this share of the waits.
_LEAST_SHARE_OF_WAITS = 0.2
_MOST_MEANWHILE = 2
# An inner range is named in place of an outer one if it fills this share of what that one does.
_RIVAL_SHARE = 0.5


def summarize_collectives(sources: Sequence[Source]) -> Collectives | None:
    """None unless at least two members bring collectives."""
    owners = [source.member.name for source in sources for _ in source.tables]
    tables = [table for source in sources for table in source.tables]
    if len(set(owners)) < 2:
        return None
    matched = match_collectives(tables)
    matched = matched.with_columns(member=pl.Series(owners).gather(matched["rank"]))
    by_member = {times.name: times for times in _totals(matched, "member")}
    taking_part = [source for source in sources if source.member.name in by_member]
    members = [by_member[source.member.name] for source in taking_part]
    by_name = sorted(_totals(matched, "name"), key=lambda times: (-times.wait_ns - times.transfer_ns, times.name))
    latest = _latest(members)
    late_rank = None
    if latest:
        own = matched.filter((pl.col("member") == latest.name) & (pl.col("late_ns") > 0))
        late_rank = _late_rank(latest, members, own, tables, taking_part)
    return Collectives(
        count=matched["collective"].n_unique(),
        unmatched=sum(len(table.launch_ns) for table in tables) - len(matched),
        wait_ns=int(matched["wait_ns"].sum()),
        transfer_ns=int(matched["transfer_ns"].sum()),
        members=members,
        names=by_name[:_MOST_NAMES],
        late_rank=late_rank,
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


def _latest(members: Sequence[CollectiveTimes]) -> CollectiveTimes | None:
    if not members:
        return None
    latest = max(members, key=lambda times: times.late_ns)
    even_ns = sum(times.late_ns for times in members) / len(members)
    usual_ns = median(times.wait_ns + times.transfer_ns for times in members)
    stands_out = latest.late_ns > max(_MOST_OF_EVEN_SHARE * even_ns, _LEAST_SHARE_OF_COLLECTIVES * usual_ns)
    return latest if stands_out else None


def _late_rank(
    latest: CollectiveTimes,
    members: Sequence[CollectiveTimes],
    own: pl.DataFrame,
    tables: Sequence[RankTables],
    sources: Sequence[Source],
) -> LateRank:
    """`own` holds the matched kernels in which it was last."""
    late = next(source for source in sources if source.member.name == latest.name)
    peers = [source for source in sources if source is not late]
    term, excess_ns = largest_excess(late.member, [peer.member for peer in peers])
    # Ranks that share a capture share its summary, which cannot tell them apart.
    apart = [ledgers_of(peer.summary) for peer in peers[:_MOST_PEERS] if peer.summary is not late.summary]
    moved = what_moved(apart, [ledgers_of(late.summary)]) if apart else []
    # Time in collectives follows from the waits, and so does that of any range or class that holds them.
    collectives = {name for table in late.tables for name in table.collectives.names}
    causes = [move for move in moved if move.kind in ("kernel", "host") and move.name not in collectives]
    return LateRank(
        name=latest.name,
        share=round(latest.late_ns / sum(times.late_ns for times in members), 6),
        host_late_ns=int(own["host_late_ns"].sum()),
        meanwhile=_meanwhile(own, tables),
        term=term if excess_ns > 0 else None,
        term_excess_ns=max(excess_ns, 0),
        excess=[move for move in causes if move.difference_ns > 0],
    )


def _meanwhile(own: pl.DataFrame, tables: Sequence[RankTables]) -> list[Share]:
    """What the late rank's GPU ran while the others waited, and where its host was until it launched the collective."""
    on_gpu: Counter[str] = Counter()
    on_host: Counter[str] = Counter()
    range_lengths: dict[str, float] = {}
    for rank in own["rank"].unique().sort():
        kernels = own.filter(pl.col("rank") == rank)
        arrival = kernels["own_start_ns"].to_numpy()
        wait_start = arrival - kernels["late_ns"].to_numpy()
        unlaunched = Intervals(wait_start, wait_start + kernels["host_late_ns"].to_numpy())
        on_gpu.update(_time_by_name(tables[rank].operations, union(Intervals(wait_start, arrival))))
        on_host.update(_time_by_name(tables[rank].ranges, union(unlaunched.nonempty())))
        range_lengths |= {name: spans.lengths.mean() for name, spans in _by_name(tables[rank].ranges).items()}
    least_ns = _LEAST_SHARE_OF_WAITS * int(own["late_ns"].sum())
    shares = [Share(name, "operation", time) for name, time in on_gpu.most_common(_MOST_MEANWHILE) if time >= least_ns]
    least_range_ns = max(least_ns, _RIVAL_SHARE * max(on_host.values(), default=0))
    if ranges := [name for name, time in on_host.items() if time >= least_range_ns]:
        # Outer ranges hold the waits too. The shortest is the most exact.
        innermost = min(ranges, key=range_lengths.__getitem__)
        shares.append(Share(innermost, "range", on_host[innermost]))
    return shares


def _by_name(events: Events) -> dict[str, Intervals]:
    spans = Intervals(np.array(events.start_ns, np.int64), np.array(events.end_ns, np.int64))
    name = np.array(events.name)
    return {text: spans[name == place] for place, text in enumerate(events.names)}


def _time_by_name(events: Events, waits: Intervals) -> dict[str, int]:
    return {name: intersect(union(spans), waits).total for name, spans in _by_name(events).items()}
