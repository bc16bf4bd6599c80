"""The power samples that `nsys profile --enable nvml_metrics` puts inside a capture."""

import re

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import find, take
from tracekit.core.columns import coded, is_null
from tracekit.read.nsys.source import I64, Source, whole_number
from tracekit.trace.logs import Clock, PowerLog, Sensor
from tracekit.trace.schemas import POWER


def read_power(source: Source) -> PowerLog | None:
    database = source.database
    fields = database.columns("GENERIC_EVENT_TYPE_FIELDS", dict.fromkeys(("typeId", "fieldIdx", "fieldNameId"), I64))
    names = np.array(source.names(fields["fieldNameId"]).to_pylist(), object)
    types = np.sort(fields["typeId"][names == "Power"])
    if not len(types):
        return None
    events = database.columns("GENERIC_EVENTS", dict.fromkeys(("genericEventId", "timestamp", "typeId"), I64))
    data = database.columns(
        "GENERIC_EVENT_DATA",
        dict.fromkeys(("genericEventId", "fieldIdx", "intVal", "uintVal"), I64)
        | {"floatVal": float, "doubleVal": float},
    )
    value = np.where(np.isnan(data["doubleVal"]), data["floatVal"], data["doubleVal"])
    for column in ("intVal", "uintVal"):
        value = np.where(is_null(data[column]), value, data[column])
    sensor = find(types, events["typeId"])
    order = np.argsort(events["genericEventId"], kind="stable")
    event = take(order, find(events["genericEventId"][order], data["genericEventId"]), -1)
    columns = {}
    for field, name in (("Power", "watts"), ("Temperature", "temperature_c")):
        columns[name] = np.full(len(sensor), np.nan)
        for type_id, index in zip(fields["typeId"][names == field], fields["fieldIdx"][names == field], strict=True):
            rows = (take(events["typeId"], event, -1) == type_id) & (data["fieldIdx"] == index)
            columns[name][event[rows]] = value[rows]
    kept = (sensor >= 0) & (columns["watts"] >= 0) & ~is_null(events["timestamp"])
    if not kept.any():
        return None
    sensors = _sensors(source, len(types))
    arrays = {name: pa.array(values[kept], from_pandas=True) for name, values in columns.items()}
    arrays["time_ns"] = pa.array(events["timestamp"][kept] - source.shift)
    arrays["sensor"] = coded(sensor[kept].astype(np.int32), [known.id for known in sensors])
    table = pa.Table.from_arrays(
        [arrays.get(field.name, pa.nulls(int(kept.sum()), field.type)) for field in POWER], schema=POWER
    )
    return PowerLog(str(source.file.given), "nvml_metrics", Clock.CAPTURE, table, sensors)


def _sensors(source: Source, count: int) -> tuple[Sensor, ...]:
    """The counters' types have no names. They follow the order in which the plugin names the GPUs."""
    # Since nsys 2026.1 it gives their UUIDs as NVTX scopes, and reads the instant power.
    scopes = sorted(
        source.database.rows("NVTX_SCOPES", "scopeId", "path"), key=lambda row: whole_number(row["scopeId"]) or 0
    )
    uuids = [match[1] for row in scopes if (match := re.fullmatch(r"GPU\[UUID:(?:GPU-)?([\w-]+)\]", str(row["path"])))]
    if len(uuids) == count:
        return tuple(Sensor(str(index), "gpu", "instant", uuid=uuid) for index, uuid in enumerate(uuids))
    named = [match for text in source.strings_like("GPU (") if (match := re.fullmatch(r"GPU \((\S+) - (.+)\)", text))]
    if len(named) == count:
        return tuple(
            Sensor(str(index), "gpu", "draw", name=match[2], bus_id=match[1]) for index, match in enumerate(named)
        )
    return tuple(Sensor(str(index), "gpu", "draw") for index in range(count))
