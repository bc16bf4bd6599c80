"""What every format's parser returns, and the one place where that becomes a `PowerLog`."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from tracekit.core.arrays import Ints, median
from tracekit.core.errors import InputError
from tracekit.core.ratios import MOST
from tracekit.core.units import SECOND_NS, counted
from tracekit.options.options import Options
from tracekit.read.power.counters import is_counter, power_from_counter
from tracekit.schema.notices import Notice
from tracekit.trace.logs import Clock, PowerLog, Sensor
from tracekit.trace.schemas import POWER

ROW_LEFT_OUT = "Such a reading is left out."
_GPU_INDEXES = [float(index) for index in range(8)]
_FACTS = ("name", "uuid", "bus_id")
_MOST_SENSORS = 4096
_MOST_GPUS_NAMED = 8
# GPUs with no ids are told apart if there are this many rows and polls, and this share of the polls has one size.
_LEAST_ROWS = 6
_LEAST_POLLS = 3
_EVEN_POLLS_SHARE = 0.8
# Rows of one poll are closer than this share of the long steps between polls, which lie at this quantile.
_WITHIN_POLL_SHARE = 1 / 3
_LONG_STEP_QUANTILE = 0.97


@dataclass
class Readings:
    """`rows` has `boundary`, `reading`, and `watts` or `counter_j`. It has `time_ns` if there is a `clock`.

    It may have the other columns of the power table, the other fields of a `Sensor`, and a counter's range, `wrap_j`.
    """

    format: str
    rows: pl.DataFrame
    clock: Clock | None
    skipped: int = 0
    notices: list[Notice] = field(default_factory=list)


def finish(path: Path, readings: Readings, options: Options) -> PowerLog:
    notices = [*readings.notices]
    absent = [name for name in ("watts", "counter_j") if name not in readings.rows.columns]
    rows = readings.rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
    if rows.is_empty() and readings.skipped:
        raise InputError(f"{path}: no row has as many cells as the header above it. Check that the log was not edited.")
    if rows["watts"].count() + rows["counter_j"].count() == 0:
        raise InputError(
            f"{path}: no row has a power reading. If the cells say N/A, this GPU does not report its power."
        )
    if readings.clock:
        rows = rows.drop_nulls("time_ns")
    elif not options.interval:
        raise InputError(
            f"{path}: this {readings.format} log has no times. Give the time between readings, such as --interval 1s."
        )
    if "sensor" not in rows.columns:
        rows = rows.with_columns(sensor=_unnamed_sensors(path, rows, options, notices))
    if not readings.clock:
        rows = rows.with_columns(time_ns=pl.int_range(pl.len()).over("sensor") * (options.interval or 0))

    has_power = pl.col("watts").count().over("sensor") > 0
    value = pl.when(has_power).then("watts").otherwise("counter_j") if rows["counter_j"].count() else pl.col("watts")
    usable = rows.filter(value.is_not_null(), pl.col("sensor").is_not_null())
    _refuse_wrong_columns(path, usable, options)
    skipped = readings.skipped + len(readings.rows) - len(usable)
    if skipped:
        notices.append(_skipped_notice(path, skipped, rows["sensor"], usable["sensor"]))
    if usable["counter_j"].count():
        by_sensor = [_with_power(path, own, notices) for own in usable.partition_by("sensor")]
        usable = pl.concat(by_sensor, how="vertical_relaxed")
    sensors = tuple(
        Sensor(
            row["sensor"],
            row["boundary"],
            row["reading"],
            is_sum=bool(row.get("is_sum")),
            **{fact: row.get(fact) for fact in _FACTS},
        )
        for row in usable.filter(pl.col("sensor").is_first_distinct()).iter_rows(named=True)
    )
    table = _as_table(usable, [sensor.id for sensor in sensors])
    return PowerLog(
        str(path), readings.format, readings.clock or Clock.ARBITRARY, table, sensors, skipped, tuple(notices)
    )


def _with_power(path: Path, rows: pl.DataFrame, notices: list[Notice]) -> pl.DataFrame:
    """One sensor's rows. A counter gives the power where there is none, and is otherwise kept as a check."""
    if not rows["watts"].count():
        return power_from_counter(path, rows, notices)
    if is_counter(rows.drop_nulls("counter_j").sort("time_ns", maintain_order=True)["counter_j"].to_numpy()):
        return rows
    return rows.with_columns(counter_j=pl.lit(None, pl.Float64))


def _skipped_notice(path: Path, skipped: int, named: pl.Series, kept: pl.Series) -> Notice:
    message = f"{path.name}: skipped {counted(skipped, 'row')} with no usable time or power."
    silent = sorted(name for name in set(named.drop_nulls().unique()) - set(kept.unique()) if name.isdigit())
    if silent:
        message += f" No power is reported for GPU {', '.join(silent[:_MOST_GPUS_NAMED])}."
    return Notice("skipped_rows", message)


def _refuse_wrong_columns(path: Path, rows: pl.DataFrame, options: Options) -> None:
    ids = rows["sensor"].unique(maintain_order=True)
    if ids.is_empty():
        raise InputError(f"{path}: no row has both a time and a power reading. Name the columns with --columns.")
    if len(ids) > _MOST_SENSORS:
        raise InputError(f"{path}: the GPU column has {len(ids):,} different values. Name the columns with --columns.")
    if ids.str.contains(r"^\d+[.,]\d+( ?m?W)?$").sum() > MOST * len(ids):
        raise InputError(f"{path}: GPU ids such as {ids[-1]} look like readings. Check the order in --columns.")
    if options.columns and not options.power_unit and rows["watts"].is_in(_GPU_INDEXES).fill_null(False).all():
        raise InputError(
            f"{path}: the readings look like GPU indexes. Check the order in --columns, or confirm them with "
            "--power-unit W."
        )


def _as_table(rows: pl.DataFrame, ids: list[str]) -> pa.Table:
    codes = rows["sensor"].cast(pl.Enum(ids)).to_physical().cast(pl.Int32).to_arrow()
    columns = {name: rows[name].to_arrow() for name in POWER.names if name in rows.columns and name != "sensor"}
    columns["sensor"] = pa.DictionaryArray.from_arrays(codes, pa.array(ids))
    arrays = [
        columns[column.name].cast(column.type) if column.name in columns else pa.nulls(len(rows), column.type)
        for column in POWER
    ]
    return pa.Table.from_arrays(arrays, schema=POWER)


def _unnamed_sensors(path: Path, rows: pl.DataFrame, options: Options, notices: list[Notice]) -> pl.Series:
    """Ids for a log that gives none."""
    if rows.is_empty():
        return pl.Series(dtype=pl.String)
    if rows["boundary"][0] not in ("gpu", "unknown"):
        return rows["boundary"]
    for fact in ("uuid", "bus_id"):
        if fact in rows.columns and rows[fact].count():
            # nvidia-smi lists GPUs in the order of their indexes.
            order = rows[fact].drop_nulls().unique(maintain_order=True).to_list()
            indexes = {name: str(index) for index, name in enumerate(order)}
            return rows[fact].replace_strict(indexes, default=None, return_dtype=pl.String)
    if "time_ns" in rows.columns and not options.gpus and len(rows) >= _LEAST_ROWS:
        return pl.Series(_place_in_poll(path, rows["time_ns"].to_numpy(), notices)).cast(pl.String)
    return pl.Series(np.arange(len(rows)) % (options.gpus or 1)).cast(pl.String)


def _place_in_poll(path: Path, times: Ints, notices: list[Notice]) -> Ints:
    """With no id, the GPUs of one poll still show as a burst of close stamps."""
    steps = np.diff(times)
    heads = np.flatnonzero(np.append(True, steps > _WITHIN_POLL_SHARE * np.quantile(steps, _LONG_STEP_QUANTILE)))
    sizes = np.diff(heads, append=len(times))
    count = median(sizes)
    if count == 1 or np.mean(sizes == count) < _EVEN_POLLS_SHARE or len(heads) < _LEAST_POLLS:
        return np.zeros(len(times), np.int64)
    if not np.any(times % SECOND_NS):
        raise InputError(
            f"{path}: each second has {count} rows and no GPU id. Say how many GPUs they come from: --gpus "
            f"{count} or --gpus 1."
        )
    message = (
        f"{path.name} has no GPU ids, and its rows come in bursts of {count}, so they are read as {count} GPUs. "
        "Override with --gpus."
    )
    notices.append(Notice("interleaved_gpus", message))
    return (np.arange(len(times)) - np.repeat(heads, sizes)) % count
