"""Power from an energy counter, such as RAPL's, which starts again from zero when it reaches its range."""

from pathlib import Path

import numpy as np
import polars as pl

from tracekit.core.arrays import Floats
from tracekit.core.errors import InputError
from tracekit.core.units import SECOND_NS, counted
from tracekit.schema.notices import Notice

# RAPL counts in 32 bits. These are its ranges in joules as Linux's max_energy_range_uj gives them, for Intel's
# packages and memory and for AMD's packages, and then as the registers give them.
_RAPL_RANGES_J = (262_143.328850, 65_712.999613, 65_532.610987, 262_144.0, 65_536.0)
# A fall that would mean more power than this many times the highest seen was a reset, and no wrap.
_WRAP_POWER_FACTOR = 3
# A column that falls more often than this holds an amount for each row, and is no counter.
_MOST_FALLS_SHARE = 0.1
# A counter that wraps or is reset falls most of the way to zero, and keeps at most this share of its value.
_MOST_LEFT_AFTER_WRAP = 0.5


def is_counter(values: Floats) -> bool:
    falls = values[1:] < values[:-1]
    slips = falls & (values[1:] > _MOST_LEFT_AFTER_WRAP * values[:-1])
    return falls.sum() <= max(1, _MOST_FALLS_SHARE * len(falls)) and slips.sum() <= _MOST_FALLS_SHARE * len(falls)


def power_from_counter(path: Path, rows: pl.DataFrame, notices: list[Notice]) -> pl.DataFrame:
    """One sensor's rows, each with its mean `watts` since the row before."""
    rows = rows.unique("time_ns", keep="first").sort("time_ns")
    if not is_counter(rows["counter_j"].to_numpy()):
        raise InputError(
            f"{path}: there is no power column, and the energy column rises and falls, so it is no counter. Log "
            "power, or energy as a running total."
        )
    # Polling may be faster than the counter. A repeated value then says nothing of the power.
    moved = (pl.col("counter_j").diff() != 0).fill_null(True) | (pl.int_range(pl.len()) == pl.len() - 1)
    rows = rows.filter(moved)
    counter = rows["counter_j"].to_numpy()
    seconds = np.diff(rows["time_ns"].to_numpy()) / SECOND_NS
    joules = np.diff(counter)
    rising = joules >= 0
    if not rising.all():
        stated = rows["wrap_j"].drop_nulls().head(1).to_list() if "wrap_j" in rows.columns else []
        ranges = [size for size in stated or _RAPL_RANGES_J if size >= counter.max()]
        joules, resets = _across_falls(joules, seconds, ranges)
        if resets:
            message = (
                f"{path.name}: the energy counter of sensor {rows['sensor'][0]} was reset "
                f"{counted(resets, 'time')}. Its usual power is assumed across each reset."
            )
            notices.append(Notice("implausible_power", message))
    watts = joules / seconds
    return rows.with_columns(
        watts=np.concatenate([watts[:1] if len(watts) else [0.0], watts]),
        counter_j=pl.lit(None, pl.Float64),
        reading=pl.lit("interval"),
    )


def _across_falls(joules: Floats, seconds: Floats, ranges: list[float]) -> tuple[Floats, int]:
    """The steps with each fall mended, and how many falls no range explains."""
    rising = joules >= 0
    known_watts = joules[rising] / seconds[rising]
    usual = float(np.median(known_watts)) if len(known_watts) else 0.0
    highest = _WRAP_POWER_FACTOR * known_watts.max() if len(known_watts) else np.inf
    mended = joules.copy()
    resets = 0
    for step in np.flatnonzero(~rising):
        expected = usual * seconds[step]
        wrapped = [joules[step] + size for size in ranges if joules[step] + size <= highest * seconds[step]]
        resets += not wrapped
        mended[step] = wrapped[int(np.argmin(np.abs(np.array(wrapped) - expected)))] if wrapped else expected
    return mended, resets
