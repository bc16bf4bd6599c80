"""Finds which communication kernels of different ranks are one collective.

Algorithm: the ranks of a collective start at different times, but end together. So the kernels of one name are sorted
by their end, and cut wherever two ends lie apart. Counting them off in order would go wrong as soon as one rank's
trace began a step later or lost an event, and could not tell process groups apart.

Rank A runs 0-50 and 60-90, and rank B runs 40-50 and 70-78. Only the first two end together, and A waited 40 for B.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tracekit.core.arrays import Floats, Ints
from tracekit.schema.collectives import Events, RankTables

# A collective's kernels end within this share of the shorter one's time, since the last pieces travel in turn...
_END_SPREAD_SHARE = 0.3
# ...or within this time, which is about what one hop and two GPUs' clocks add.
_LEAST_END_SPREAD_NS = 25_000
# Most ends are far closer, so a clock offset is judged by this part of that spread.
_CLOSE_PART = 0.3
# Hosts keep their clocks closer than this. Captures that lie further apart are of different runs.
_MOST_CLOCK_OFFSET_NS = 5_000_000_000
# An offset is applied only if it lines up this many times more collectives than the clocks as they are.
_CLEARLY_MORE = 1.5
# Any two ends can be made to meet, so an offset must line up at least this many.
_LEAST_LINED_UP = 3
# With a smaller share of its collectives matched, a rank's matches may be chance.
_LEAST_MATCHED_SHARE = 0.3


def match_collectives(ranks: Sequence[RankTables]) -> pl.DataFrame:
    """One row for each kernel that has a partner.

    `rank` indexes `ranks`, and `collective` numbers the matches. `wait_ns` is the time before the last rank started,
    and `transfer_ns` the rest. `late_ns` is how long all others waited for this rank alone, and `host_late_ns` the part
    of that before its host had launched the kernel. `own_start_ns` is the kernel's start on its own rank's clock.
    """
    offsets = [_clock_offset(rank.collectives, ranks[0].collectives) for rank in ranks]
    kernels = pl.concat(_frame(place, rank, offsets[place]) for place, rank in enumerate(ranks)).sort("name", "end")
    length = pl.col("end") - pl.col("start")
    spread = (_END_SPREAD_SHARE * pl.min_horizontal(length, length.shift())).clip(lower_bound=_LEAST_END_SPREAD_NS)
    begins = (pl.col("name") != pl.col("name").shift()) | (pl.col("end").diff() > spread)
    kernels = kernels.with_columns(collective=begins.fill_null(True).cum_sum())

    members = pl.len().over("collective")
    # A rank that appears twice makes the match ambiguous.
    distinct = pl.col("rank").n_unique().over("collective") == members
    overlapping = pl.col("start").max().over("collective") <= pl.col("end").min().over("collective")
    kernels = kernels.with_columns(matched=(members > 1) & distinct & overlapping)
    believable = pl.col("matched").mean().over("rank") >= _LEAST_MATCHED_SHARE
    return _split(kernels.filter(pl.col("matched") & believable).filter(members > 1))


def _split(kernels: pl.DataFrame) -> pl.DataFrame:
    start = pl.col("start")
    last_start = start.max().over("collective")
    # The kernels are sorted by start within each collective, so the one before the last is the runner-up.
    runner_up_start = start.shift().over("collective")
    late = pl.when(start == last_start).then(start - runner_up_start).fill_null(0)
    return kernels.sort("collective", "start").select(
        "rank",
        "name",
        "collective",
        "own_start_ns",
        wait_ns=last_start - start,
        transfer_ns=pl.col("end") - last_start,
        late_ns=late,
        host_late_ns=pl.min_horizontal((pl.col("launch") - runner_up_start).fill_null(0).clip(lower_bound=0), late),
    )


def _frame(place: int, rank: RankTables, offset_ns: int) -> pl.DataFrame:
    """The rank's collectives, on the first rank's clock."""
    kernels = rank.collectives
    times = {"launch": rank.launch_ns, "start": kernels.start_ns, "end": kernels.end_ns}
    frame = pl.DataFrame(times, schema=dict.fromkeys(times, pl.Int64)).select(pl.all() - offset_ns)
    return frame.with_columns(
        rank=pl.lit(place), name=pl.Series(kernels.names).gather(kernels.name), own_start_ns=pl.col("start") + offset_ns
    )


def _clock_offset(rank: Events, reference: Events) -> int:
    """How far the rank's clock is ahead of the reference's: the guess that makes most collectives end together."""
    ends = np.array(rank.end_ns)
    their_ends = np.sort(reference.end_ns)
    spread: Floats = np.maximum(_END_SPREAD_SHARE * (ends - np.array(rank.start_ns)), _LEAST_END_SPREAD_NS)

    def lined_up(offset: int) -> int:
        return int(np.count_nonzero(np.abs(_beyond_nearest(ends - offset, their_ends)) <= _CLOSE_PART * spread))

    shared = min(len(ends), len(their_ends))
    # A small offset shows against the nearest ends, and a large one against those in the same place in the order.
    guesses = _beyond_nearest(ends, their_ends), np.sort(ends)[:shared] - their_ends[:shared]
    offsets = [int(np.sort(differences)[len(differences) // 2]) for differences in guesses]
    possible = [offset for offset in reversed(offsets) if abs(offset) <= _MOST_CLOCK_OFFSET_NS]
    best = max(possible, key=lined_up, default=0)
    return best if lined_up(best) >= max(_CLEARLY_MORE * lined_up(0), _LEAST_LINED_UP) else 0


def _beyond_nearest(times: Ints, sorted_others: Ints) -> Ints:
    midpoints = sorted_others[:-1] + np.diff(sorted_others) // 2
    return times - sorted_others[np.searchsorted(midpoints, times)]
