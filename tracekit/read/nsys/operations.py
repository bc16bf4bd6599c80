"""Kernels, whole-graph launches, copies and memsets, as one table."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import Ints, factorize
from tracekit.core.columns import coded, is_null, null_of, nulls
from tracekit.read.nsys.container import EXPORT_AGAIN
from tracekit.read.nsys.source import CUPTI, I8, I32, I64, Source, grouped_order, pid_of, text_column
from tracekit.schema.vocabulary import Kind, Memory, Record
from tracekit.trace.build import build_table
from tracekit.trace.kernel_names import COMMUNICATION_KERNELS, matching

_COPY_KINDS = {
    1: ("host to device", Kind.TRANSFER_IN),
    2: ("device to host", Kind.TRANSFER_OUT),
    3: ("host to array", Kind.TRANSFER_IN),
    4: ("array to host", Kind.TRANSFER_OUT),
    5: ("array to array", Kind.DEVICE_MEMORY),
    6: ("array to device", Kind.DEVICE_MEMORY),
    7: ("device to array", Kind.DEVICE_MEMORY),
    8: ("device to device", Kind.DEVICE_MEMORY),
    9: ("host to host", Kind.DEVICE_MEMORY),
    10: ("peer to peer", Kind.COMMUNICATION),
    11: ("unified host to device", Kind.TRANSFER_IN),
    12: ("unified device to host", Kind.TRANSFER_OUT),
    13: ("unified device to device", Kind.DEVICE_MEMORY),
}
_HOST_LINK_COPIES, _MIGRATIONS = (1, 2), (11, 12, 13)
_SHAPE = {f"{what}{axis.upper()}": f"{what}_{axis}" for what in ("grid", "block") for axis in "xyz"}
_OPTIONAL = {"bytes": I64, "source": I8, "destination": I8, "registers": I32, "shared_bytes": I32}
_OPTIONAL |= dict.fromkeys(_SHAPE.values(), I32)

Part = tuple[dict[str, Any], pa.Array]


def read_operations(source: Source) -> pa.Table:
    parts = []
    names: list[pa.Array] = []
    for read in (_kernels, _graphs, _copies, _memsets):
        columns, texts = read(source)
        columns["name"] = columns["name"] + sum(map(len, names))
        count = len(columns["start_ns"])
        defaults = {name: nulls(count, kind) for name, kind in _OPTIONAL.items()}
        parts.append(defaults | {"migration": np.zeros(count, bool), "damaged": np.zeros(count, bool)} | columns)
        names.append(texts)
    merged = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    ties = (merged[name] for name in ("end_ns", "pid", "stream", "correlation", "record", "bytes"))
    order = grouped_order(merged["device"], merged["start_ns"], *ties)
    table: dict[str, Any] = {name: merged.pop(name)[order] for name in list(merged)}
    table["name"] = text_column(table["name"], pa.concat_arrays(names))
    for name, choices in (("record", Record), ("kind", Kind), ("source", Memory), ("destination", Memory)):
        table[name] = coded(table[name], choices.labels())
    return build_table("operations", table)


def memory_kinds(raw: Ints) -> Ints:
    return np.where((raw >= 0) & (raw < len(Memory)), raw, Memory.UNKNOWN).astype(I8)


def _read(source: Source, table: str, record: Record, **extra: Any) -> dict[str, Any]:
    common = {"start": I64, "end": I64, "deviceId": I32, "streamId": I64, "correlationId": I64, "globalPid": I64}
    raw = source.events(CUPTI + table, common | extra, required=("start", "end", "deviceId"))
    source.check_direction(CUPTI + table, raw)
    if raw["deviceId"].min(initial=0) < 0:
        raise source.database.file.error(f"table {CUPTI + table} has a negative device id. {EXPORT_AGAIN}")
    correlation = raw.pop("correlationId")
    return {
        "start_ns": raw.pop("start"),
        "end_ns": raw.pop("end"),
        "device": raw.pop("deviceId"),
        "stream": raw.pop("streamId"),
        "pid": pid_of(raw.pop("globalPid")),
        "correlation": np.where(correlation == 0, null_of(I64), correlation),
        "record": np.full(len(correlation), record, I8),
    } | raw


def _kernels(source: Source) -> Part:
    present = source.database.column_names(CUPTI + "KERNEL")
    name_column = next((name for name in ("demangledName", "shortName") if name in present), "mangledName")
    extra = dict.fromkeys([*_SHAPE, "registersPerThread", "staticSharedMemory", "dynamicSharedMemory"], I32)
    columns = _read(source, "KERNEL", Record.KERNEL, **extra, **{name_column: I64})
    columns["name"], texts = source.strings(columns.pop(name_column))
    texts = pc.fill_null(texts, "(unnamed)")
    communicates = matching(texts.to_pylist(), COMMUNICATION_KERNELS)
    columns["kind"] = np.where(communicates, Kind.COMMUNICATION, Kind.KERNEL).astype(I8)[columns["name"]]
    static, dynamic = columns.pop("staticSharedMemory"), columns.pop("dynamicSharedMemory")
    columns["shared_bytes"] = np.where(is_null(static), static, static + np.maximum(dynamic, 0))
    columns["registers"] = columns.pop("registersPerThread")
    for raw_name, name in _SHAPE.items():
        columns[name] = columns.pop(raw_name)
    return columns, texts


def _graphs(source: Source) -> Part:
    columns = _read(source, "GRAPH_TRACE", Record.GRAPH, graphId=I64)
    graphs, columns["name"] = factorize(columns.pop("graphId"))
    columns["kind"] = np.full(len(columns["name"]), Kind.KERNEL, I8)
    return columns, pa.array([f"CUDA graph {graph}" if graph >= 0 else "CUDA graph" for graph in graphs], pa.string())


def _copies(source: Source) -> Part:
    columns = _read(source, "MEMCPY", Record.COPY, bytes=I64, copyKind=I32, srcKind=I32, dstKind=I32)
    raw_kind = columns.pop("copyKind")
    distinct, columns["name"] = factorize(raw_kind)
    known = [_COPY_KINDS.get(raw, ("of unknown direction", Kind.DEVICE_MEMORY)) for raw in distinct.tolist()]
    columns["kind"] = np.array([kind for _, kind in known], I8)[columns["name"]]
    columns["source"], columns["destination"] = (memory_kinds(columns.pop(end)) for end in ("srcKind", "dstKind"))
    # Without peer access, a copy between GPUs is recorded as one leg out and one leg in.
    on_devices = (columns["source"] == Memory.DEVICE) & (columns["destination"] == Memory.DEVICE)
    columns["kind"][on_devices & np.isin(raw_kind, _HOST_LINK_COPIES)] = Kind.COMMUNICATION
    columns["migration"] = np.isin(raw_kind, _MIGRATIONS)
    return columns, pa.array([f"memcpy {direction}" for direction, _ in known], pa.string())


def _memsets(source: Source) -> Part:
    columns = _read(source, "MEMSET", Record.MEMSET, bytes=I64)
    count = len(columns["bytes"])
    return columns | {"name": np.zeros(count, I32), "kind": np.full(count, Kind.DEVICE_MEMORY, I8)}, pa.array(
        ["memset"]
    )
