"""The CUDA driver's bookkeeping: synchronisations, events, streams and allocations."""

from typing import Any

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints, sort_order
from tracekit.core.columns import coded, null_of
from tracekit.read.nsys.operations import memory_kinds
from tracekit.read.nsys.source import CUPTI, I64, Source, keep_rows, pid_of
from tracekit.schema.vocabulary import Memory
from tracekit.trace.build import build_table

_NONE = 0xFFFFFFFF
_IDS = dict.fromkeys(("globalPid", "deviceId", "streamId", "correlationId", "eventId", "eventSyncId"), I64)
_STREAM_TYPES = {1: "blocking", 2: "non_blocking", 3: "legacy_default"}
_RELEASE = 1


def _optional_id(values: Ints) -> Ints:
    return np.where((values == _NONE) | (values < 0), null_of(I64), values)


def _device(values: Ints) -> Ints:
    return np.where((values < 0) | (values >= 2**31), null_of(I64), values)


def _ids(raw: dict[str, Any]) -> dict[str, Any]:
    return {
        "pid": pid_of(raw["globalPid"]),
        "device": _device(raw["deviceId"]),
        "stream": _optional_id(raw["streamId"]),
        "correlation": raw["correlationId"],
        "event": _optional_id(raw["eventId"]),
        "recording": _optional_id(raw["eventSyncId"]),
    }


def read_synchronizations(source: Source) -> pa.Table:
    raw = source.events(CUPTI + "SYNCHRONIZATION", _IDS | {"start": I64, "end": I64})
    raw = keep_rows(raw, sort_order(raw["start"], raw["globalPid"], raw["correlationId"]))
    return build_table("synchronizations", _ids(raw) | {"start_ns": raw["start"], "end_ns": raw["end"]})


def read_events(source: Source) -> pa.Table:
    columns = _ids(source.database.columns(CUPTI + "CUDA_EVENT", _IDS))
    key = columns["pid"].astype(I64) << 39 | np.maximum(columns["correlation"], 0)
    return build_table("events", keep_rows(columns, sort_order(key, columns["event"])))


def read_streams(source: Source) -> pa.Table:
    def read(table: str, stream: str) -> list[tuple[int, ...]]:
        columns = source.database.columns(table, dict.fromkeys(("processId", stream, "contextId", "flag"), I64))
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        return [row for row in rows if 0 <= row[0] < 2**31 and row[1] >= 0]

    streams = {
        (pid, stream): (context, _STREAM_TYPES.get(flag, "unknown"))
        for pid, stream, context, flag in read("TARGET_INFO_CUDA_STREAM", "streamId")
    }
    defaults = read("TARGET_INFO_CUDA_NULL_STREAM", "streamId") + read("TARGET_INFO_CUDA_CONTEXT_INFO", "nullStreamId")
    streams |= {(pid, stream): (context, "legacy_default") for pid, stream, context, _ in defaults}
    rows = [(*key, *streams[key]) for key in sorted(streams)]
    columns: dict[str, Any] = {
        name: np.array([row[place] for row in rows], I64) for place, name in enumerate(("pid", "stream", "context"))
    }
    return build_table("streams", columns | {"type": [row[3] for row in rows]})


def read_memory_events(source: Source) -> pa.Table:
    names = ("start", "globalPid", "deviceId", "bytes", "memKind", "memoryOperationType", "correlationId")
    raw = source.events("CUDA_GPU_MEMORY_USAGE_EVENTS", dict.fromkeys(names, I64), ("start", "bytes"))
    raw = keep_rows(raw, sort_order(raw["start"], raw["globalPid"], raw["correlationId"], raw["bytes"]))
    columns = {
        "time_ns": raw["start"],
        "pid": pid_of(raw["globalPid"]),
        "device": _device(raw["deviceId"]),
        "bytes": np.where(raw["memoryOperationType"] == _RELEASE, -raw["bytes"], raw["bytes"]),
        "memory": coded(memory_kinds(raw["memKind"]), Memory.labels()),
        "correlation": raw["correlationId"],
    }
    return build_table("memory_events", columns)
