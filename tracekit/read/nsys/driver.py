"""The CUDA driver's bookkeeping: synchronisations, events, streams, allocations and host callbacks."""

from typing import Any

import numpy as np

from tracekit.core.arrays import Ints, take
from tracekit.core.columns import coded, null_of
from tracekit.core.lookup import PairLookup
from tracekit.read.nsys.operations import memory_kinds
from tracekit.read.nsys.source import CUPTI, I32, I64, Source, pid_of
from tracekit.schema.vocabulary import Memory
from tracekit.trace.tables import Columns

_NO_ID = 0xFFFFFFFF
_ON_STREAM = dict.fromkeys(("globalPid", "deviceId", "streamId", "correlationId"), I64)
_EVENT = {"eventId": I64, "eventSyncId": I64}
_SPAN = {"start": I64, "end": I64}
_STREAM_TYPES = {1: "blocking", 2: "non_blocking", 3: "legacy_default"}
_RELEASE = 1
_MOST_I32 = np.iinfo(I32).max


def _optional_id(values: Ints) -> Ints:
    return np.where((values == _NO_ID) | (values < 0), null_of(I64), values)


def _device(values: Ints) -> Ints:
    return np.where((values < 0) | (values > _MOST_I32), null_of(I32), values).astype(I32)


def _on_stream(raw: dict[str, Any]) -> Columns:
    return {
        "pid": pid_of(raw["globalPid"]),
        "device": _device(raw["deviceId"]),
        "stream": _optional_id(raw["streamId"]),
        "correlation": raw["correlationId"],
    }


def _event(raw: dict[str, Any]) -> Columns:
    return {"event": _optional_id(raw["eventId"]), "recording": _optional_id(raw["eventSyncId"])}


def read_synchronizations(source: Source) -> Columns:
    raw = source.events(CUPTI + "SYNCHRONIZATION", _SPAN | _ON_STREAM | _EVENT)
    return {"start_ns": raw["start"], "end_ns": raw["end"]} | _on_stream(raw) | _event(raw)


def read_events(source: Source) -> Columns:
    raw = source.database.columns(CUPTI + "CUDA_EVENT", _ON_STREAM | _EVENT)
    return _on_stream(raw) | _event(raw)


def read_host_callbacks(source: Source) -> Columns:
    """One table has each callback's place in its stream, and another its function. Either may be missing."""
    queued = source.events(CUPTI + "GRAPH_HOST_NODE_AND_HOST_LAUNCH", _SPAN | _ON_STREAM)
    ran = source.events("CUDA_HOST_CALLBACK", _SPAN | {"globalTid": I64, "correlationId": I64, "nameId": I32})
    ran_pid = pid_of(ran["globalTid"])
    if not len(queued["start"]):
        return {
            "start_ns": ran["start"],
            "end_ns": ran["end"],
            "name": source.names(ran["nameId"]),
            "pid": ran_pid,
            "device": np.full(len(ran_pid), null_of(I32), I32),
            "correlation": ran["correlationId"],
        }
    columns = {"start_ns": queued["start"], "end_ns": queued["end"]} | _on_stream(queued)
    row = PairLookup(ran_pid, ran["correlationId"]).find(columns["pid"], columns["correlation"])
    return columns | {"name": source.names(take(ran["nameId"], row, -1))}


def read_streams(source: Source) -> Columns:
    def read(table: str, stream: str) -> list[tuple[int, ...]]:
        columns = source.database.columns(table, {"processId": I32, stream: I64, "contextId": I64, "flag": I64})
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        return [row for row in rows if row[0] >= 0 and row[1] >= 0]

    streams = {
        (pid, stream): (context, _STREAM_TYPES.get(flag, "unknown"))
        for pid, stream, context, flag in read("TARGET_INFO_CUDA_STREAM", "streamId")
    }
    defaults = read("TARGET_INFO_CUDA_NULL_STREAM", "streamId") + read("TARGET_INFO_CUDA_CONTEXT_INFO", "nullStreamId")
    streams |= {(pid, stream): (context, "legacy_default") for pid, stream, context, _ in defaults}
    return {
        "pid": [pid for pid, _ in streams],
        "stream": [stream for _, stream in streams],
        "context": np.array([context for context, _ in streams.values()], I64),
        "type": [kind for _, kind in streams.values()],
    }


def read_memory_events(source: Source) -> Columns:
    names = ("start", "globalPid", "deviceId", "bytes", "memKind", "memoryOperationType", "correlationId")
    raw = source.events("CUDA_GPU_MEMORY_USAGE_EVENTS", dict.fromkeys(names, I64), ("start", "bytes"))
    size = np.maximum(raw["bytes"], 0)
    return {
        "time_ns": raw["start"],
        "pid": pid_of(raw["globalPid"]),
        "device": _device(raw["deviceId"]),
        "bytes": np.where(raw["memoryOperationType"] == _RELEASE, -size, size),
        "memory": coded(memory_kinds(raw["memKind"]), Memory.labels()),
        "correlation": raw["correlationId"],
    }
