"""Kernels, whole-graph launches, copies and memsets, as one table."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints, factorize, take
from tracekit.core.columns import coded, concatenate, is_null, null_of, nulls
from tracekit.core.lookup import PairLookup
from tracekit.read.nsys.source import CUPTI, I8, I32, I64, Source, pid_of
from tracekit.schema.vocabulary import Kind, Memory, Record
from tracekit.trace.copies import UNKNOWN_DIRECTION, copy_kinds, copy_name
from tracekit.trace.tables import Columns

# By CUPTI's number for a copy's kind.
_DIRECTIONS = {
    1: "host to device",
    2: "device to host",
    3: "host to array",
    4: "array to host",
    5: "array to array",
    6: "array to device",
    7: "device to array",
    8: "device to device",
    9: "host to host",
    10: "peer to peer",
    11: "unified host to device",
    12: "unified device to host",
    13: "unified device to device",
}
_MIGRATIONS = (11, 12, 13)
_SHAPE = {f"{what}{axis.upper()}": f"{what}_{axis}" for what in ("grid", "block") for axis in "xyz"}
_CHOICES = {"record": Record, "kind": Kind, "source": Memory, "destination": Memory}


class _Part(NamedTuple):
    """The operations of one nsys table. The column `name` holds positions in `names`."""

    columns: Columns
    names: pa.Array


def read_operations(source: Source) -> Columns:
    parts = [read(source) for read in (_kernels, _graphs, _copies, _memsets)]
    earlier_names = 0
    for part in parts:
        part.columns["name"] += earlier_names
        earlier_names += len(part.names)
    table = concatenate([part.columns for part in parts])
    table["name"] = coded(table["name"], pa.concat_arrays([part.names for part in parts]))
    return table | {name: coded(table[name], choices.labels()) for name, choices in _CHOICES.items()}


def memory_kinds(raw: Ints) -> Ints:
    return np.where((raw >= 0) & (raw < len(Memory)), raw, Memory.UNKNOWN).astype(I8)


def _read(source: Source, table: str, record: Record, extra: dict[str, Any]) -> Columns:
    """What every operation has, under our names, and the `extra` columns under nsys's."""
    common = {"start": I64, "end": I64, "deviceId": I32, "streamId": I64, "correlationId": I64, "globalPid": I64}
    raw = source.events(CUPTI + table, common | extra, required=("start", "end", "deviceId"))
    correlation = raw.pop("correlationId")
    # Migrations have no call, and say so with 0.
    if not correlation.all():
        correlation = np.where(correlation == 0, null_of(I64), correlation)
    return {
        "start_ns": raw.pop("start"),
        "end_ns": raw.pop("end"),
        "device": raw.pop("deviceId"),
        "stream": raw.pop("streamId"),
        "pid": pid_of(raw.pop("globalPid")),
        "correlation": correlation,
        "record": np.full(len(correlation), record, I8),
    } | raw


def _kernels(source: Source) -> _Part:
    present = source.database.column_names(CUPTI + "KERNEL")
    name_column = next((name for name in ("demangledName", "shortName") if name in present), "mangledName")
    extra = [name_column, *_SHAPE, "registersPerThread", "staticSharedMemory", "dynamicSharedMemory", "greenContextId"]
    columns = _read(source, "KERNEL", Record.KERNEL, dict.fromkeys(extra, I32))
    columns["name"], names = source.strings(columns.pop(name_column))
    columns["kind"] = np.full(len(columns["name"]), Kind.KERNEL, I8)
    static, dynamic = columns.pop("staticSharedMemory"), columns.pop("dynamicSharedMemory")
    columns["shared_bytes"] = np.where(is_null(static), static, static + np.maximum(dynamic, 0))
    columns["registers"] = columns.pop("registersPerThread")
    columns["sm_count"] = _green_sm_counts(source, columns["pid"], columns.pop("greenContextId"))
    for theirs, ours in _SHAPE.items():
        columns[ours] = columns.pop(theirs)
    return _Part(columns, names)


def _green_sm_counts(source: Source, pid: Ints, green_context: Ints) -> Ints:
    """The multiprocessors of each kernel's green context, or null if it ran in none."""
    types = dict.fromkeys(("processId", "contextId", "isGreenContext", "numMultiprocessors"), I32)
    contexts = source.database.columns("TARGET_INFO_CUDA_CONTEXT_INFO", types)
    green = (contexts["isGreenContext"] > 0) & (contexts["numMultiprocessors"] > 0)
    if not green.any():
        return nulls(len(pid), I32)
    row = PairLookup(contexts["processId"][green], contexts["contextId"][green]).find(pid, green_context)
    return take(contexts["numMultiprocessors"][green], row, null_of(I32))


def _graphs(source: Source) -> _Part:
    columns = _read(source, "GRAPH_TRACE", Record.GRAPH, {"graphId": I64})
    graphs, columns["name"] = factorize(columns.pop("graphId"))
    columns["kind"] = np.full(len(columns["name"]), Kind.KERNEL, I8)
    names = [f"CUDA graph {graph}" if graph >= 0 else "CUDA graph" for graph in graphs]
    return _Part(columns, pa.array(names, pa.string()))


def _copies(source: Source) -> _Part:
    columns = _read(source, "MEMCPY", Record.COPY, {"bytes": I64, "copyKind": I32, "srcKind": I32, "dstKind": I32})
    numbered = columns.pop("copyKind")
    present, columns["name"] = factorize(numbered)
    directions = [_DIRECTIONS.get(number, UNKNOWN_DIRECTION) for number in present.tolist()]
    columns["source"] = memory_kinds(columns.pop("srcKind"))
    columns["destination"] = memory_kinds(columns.pop("dstKind"))
    columns["kind"] = copy_kinds(directions, columns["name"], columns["source"], columns["destination"])
    columns["migration"] = np.isin(numbered, _MIGRATIONS)
    return _Part(columns, pa.array([copy_name(direction) for direction in directions], pa.string()))


def _memsets(source: Source) -> _Part:
    columns = _read(source, "MEMSET", Record.MEMSET, {"bytes": I64, "memKind": I32})
    count = len(columns["bytes"])
    columns["destination"] = memory_kinds(columns.pop("memKind"))
    columns["name"] = np.zeros(count, I32)
    columns["kind"] = np.full(count, Kind.DEVICE_MEMORY, I8)
    return _Part(columns, pa.array(["memset"]))
