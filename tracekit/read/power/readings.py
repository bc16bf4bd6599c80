"""What every format's parser returns, and the one place where that becomes a `PowerLog`."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from tracekit.core.arrays import Ints, median
from tracekit.core.errors import InputError
from tracekit.core.units import counted
from tracekit.options.options import Options
from tracekit.read.tabular.stamps import Stamps
from tracekit.schema.notices import Notice
from tracekit.trace.logs import Clock, PowerLog, Sensor
from tracekit.trace.schemas import POWER

_GPU_INDEXES = [float(index) for index in range(8)]
_FACTS = ("name", "uuid", "bus_id")
_MOST_SENSORS, _MOST_WATTS = 4096, 1e9


@dataclass
class Readings:
    """`columns` has `watts`, and any of `sensor`, the other columns of the power table, `name`, `uuid` and `bus_id`."""

    format: str
    columns: dict[str, pl.Series]
    stamps: Stamps | None = None
    boundary: str = "gpu"
    reading: str = "plain"
    skipped: int = 0
    notices: list[Notice] = field(default_factory=list)


def finish(path: Path, readings: Readings, options: Options) -> PowerLog:
    frame = pl.DataFrame(readings.columns)
    if readings.stamps:
        frame = frame.with_columns(time_ns=readings.stamps.nanoseconds).drop_nulls("time_ns")
    elif not options.interval and frame["watts"].count():
        raise InputError(
            f"{path}: this {readings.format} log has no times. Give the time between readings, such as --interval 1s."
        )
    if "sensor" not in frame.columns:
        named_by = next((fact for fact in ("uuid", "bus_id") if fact in frame.columns and frame[fact].count()), None)
        frame = frame.with_columns(
            sensor=_numbered(frame[named_by]) if named_by else _interleaved(path, frame, readings, options)
        )
    if not readings.stamps:
        frame = frame.with_columns(time_ns=pl.int_range(pl.len()).over("sensor") * (options.interval or 0))
    frame = frame.filter(pl.col("watts").is_between(0, _MOST_WATTS), pl.col("sensor").is_not_null())
    if frame.is_empty():
        raise InputError(
            f"{path}: no row has a power reading. If the cells say N/A, this GPU does not report its power."
        )
    firsts = frame.group_by("sensor", maintain_order=True).first()
    if len(firsts) > _MOST_SENSORS:
        raise InputError(
            f"{path}: the GPU column has {len(firsts):,} different values. Name the columns with --columns."
        )
    if 2 * firsts["sensor"].str.contains(r"^\d+[.,]\d+( ?m?W)?$").sum() > len(firsts):
        raise InputError(
            f"{path}: GPU ids such as {firsts['sensor'][-1]} look like readings. Check the order in --columns."
        )
    if options.columns and not options.power_unit and frame["watts"].is_in(_GPU_INDEXES).all():
        raise InputError(
            f"{path}: the readings look like GPU indexes. Check the order in --columns, or confirm them with "
            f"--power-unit W."
        )
    sensors = tuple(
        Sensor(row["sensor"], readings.boundary, readings.reading, **{fact: row.get(fact) for fact in _FACTS})
        for row in firsts.iter_rows(named=True)
    )
    skipped = readings.skipped + len(readings.columns["watts"]) - len(frame)
    notices = [*readings.notices]
    if skipped:
        notices.append(
            Notice("skipped_rows", f"{path.name}: skipped {counted(skipped, 'row')} with no usable time or power.")
        )
    clock = readings.stamps.clock if readings.stamps else Clock.ARBITRARY
    return PowerLog(
        str(path),
        readings.format,
        clock,
        _as_table(frame, [one.id for one in sensors]),
        sensors,
        skipped,
        tuple(notices),
    )


def _as_table(frame: pl.DataFrame, ids: list[str]) -> pa.Table:
    codes = frame["sensor"].cast(pl.Enum(ids)).to_physical().cast(pl.Int32).to_arrow()
    columns = {name: frame[name].to_arrow() for name in POWER.names if name in frame.columns and name != "sensor"}
    columns["sensor"] = pa.DictionaryArray.from_arrays(codes, pa.array(ids))
    arrays = [
        columns[one.name].cast(one.type) if one.name in columns else pa.nulls(len(frame), one.type) for one in POWER
    ]
    return pa.Table.from_arrays(arrays, schema=POWER)


def _numbered(names: pl.Series) -> pl.Series:
    """nvidia-smi lists GPUs in the order of their indexes."""
    order = names.drop_nulls().unique(maintain_order=True).to_list()
    return names.replace_strict(
        {name: str(index) for index, name in enumerate(order)}, default=None, return_dtype=pl.String
    )


def _interleaved(path: Path, frame: pl.DataFrame, readings: Readings, options: Options) -> pl.Series:
    """With no id, the GPUs of one poll still show as a burst of close stamps."""
    if readings.boundary == "system":
        return pl.repeat("system", len(frame), eager=True)
    place = np.arange(len(frame)) % (options.gpus or 1)
    if readings.stamps and not options.gpus and len(frame) > 5:
        place = _place_in_poll(path, frame["time_ns"].to_numpy(), readings)
    return pl.Series(place).cast(pl.String)


def _place_in_poll(path: Path, times: Ints, readings: Readings) -> Ints:
    steps = np.diff(times)
    heads = np.flatnonzero(np.append(True, 3 * steps > np.quantile(steps, 0.97)))
    sizes = np.diff(heads, append=len(times))
    count = median(sizes)
    if count == 1 or np.mean(sizes == count) < 0.8 or len(heads) < 3:
        return np.zeros(len(times), np.int64)
    if not np.any(times % 10**9):
        raise InputError(
            f"{path}: each second has {count} rows and no GPU id. Say how many GPUs they come from: --gpus "
            f"{count} or --gpus 1."
        )
    message = (
        f"{path.name} has no GPU ids, and its rows come in bursts of {count}, so they are read as {count} GPUs. "
        "Override with --gpus."
    )
    readings.notices.append(Notice("interleaved_gpus", message))
    return (np.arange(len(times)) - np.repeat(heads, sizes)) % count
