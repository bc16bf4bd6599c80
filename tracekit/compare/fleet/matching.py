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
from tracekit.schema.collectives import RankCollectives

# A collective's kernels end within this share of the shorter one's time...
_END_SPREAD_SHARE = 0.1
# ...or within this time, which is about how far two GPUs' clocks disagree.
_LEAST_END_SPREAD_NS = 10_000
# Hosts keep their clocks closer than this. Captures that lie further apart are of different runs.
_MOST_CLOCK_OFFSET_NS = 5_000_000_000
# An offset is applied only if it lines up this many times more collectives than the clocks as they are.
_CLEARLY_MORE = 1.5
# Any two ends can be made to meet, so an offset must line up at least this many.
_LEAST_LINED_UP = 3
# With a smaller share of its collectives matched, a rank's matches may be chance.
_LEAST_MATCHED_SHARE = 0.3


def match_collectives(ranks: Sequence[RankCollectives]) -> pl.DataFrame:
    """One row for each kernel that has a partner, with times on the first rank's clock.

    `rank` indexes `ranks`, and `collective` numbers the matches. `wait_ns` is the time before the last rank started,
    and `transfer_ns` the rest. `late_ns` is how long all others waited for this rank alone, and `host_late_ns` the part
    of that before its host had launched the kernel.
    """
    offsets = [_clock_offset(rank, ranks[0]) for rank in ranks]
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
        wait_ns=last_start - start,
        transfer_ns=pl.col("end") - last_start,
        late_ns=late,
        host_late_ns=pl.min_horizontal((pl.col("launch") - runner_up_start).fill_null(0).clip(lower_bound=0), late),
    )


def _frame(place: int, rank: RankCollectives, offset_ns: int) -> pl.DataFrame:
    times = {"launch": rank.launch_ns, "start": rank.start_ns, "end": rank.end_ns}
    frame = pl.DataFrame(times, schema=dict.fromkeys(times, pl.Int64)) - offset_ns
    return frame.with_columns(rank=pl.lit(place), name=pl.Series(rank.names).gather(rank.name))


def _clock_offset(rank: RankCollectives, reference: RankCollectives) -> int:
    """How far the rank's clock is ahead of the reference's: the guess that makes most collectives end together."""
    ends, their_ends = np.array(rank.end_ns), np.sort(reference.end_ns)
    spread: Floats = np.maximum(_END_SPREAD_SHARE * (ends - np.array(rank.start_ns)), _LEAST_END_SPREAD_NS)

    def lined_up(offset: int) -> int:
        return int(np.count_nonzero(np.abs(_beyond_nearest(ends - offset, their_ends)) <= spread))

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
