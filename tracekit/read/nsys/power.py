"""The power samples that `nsys profile --enable nvml_metrics` puts inside a capture."""

import re

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import find, take
from tracekit.core.columns import coded, is_null
from tracekit.read.nsys.source import I64, Source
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
    kept = (sensor >= 0) & (columns["watts"] >= 0)
    if not kept.any():
        return None
    # The types have no names. They follow the order of the strings that name the GPUs.
    gpus = [match for text in source.strings_like("GPU (") if (match := re.fullmatch(r"GPU \((\S+) - (.+)\)", text))]
    facts = [{"bus_id": match[1], "name": match[2]} for match in gpus] if len(gpus) == len(types) else [{}] * len(types)
    sensors = tuple(Sensor(str(index), "gpu", "draw", **known) for index, known in enumerate(facts))
    arrays = {name: pa.array(values[kept], from_pandas=True) for name, values in columns.items()}
    arrays["time_ns"] = pa.array(events["timestamp"][kept] - source.shift)
    arrays["sensor"] = coded(sensor[kept].astype(np.int32), [one.id for one in sensors])
    table = pa.Table.from_arrays(
        [arrays.get(one.name, pa.nulls(int(kept.sum()), one.type)) for one in POWER], schema=POWER
    )
    return PowerLog(str(database.file.given), "nvml_metrics", Clock.CAPTURE, table, sensors)
