"""The machine that was profiled: its GPUs, and what the profiler said about the run."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from tracekit.core.columns import numbers
from tracekit.read.nsys.source import I64, Source, pid_of, whole_number
from tracekit.trace.build import build_table
from tracekit.trace.hardware import link_of, pcie_generation_of
from tracekit.trace.schemas import SCHEMAS

# Our column: (in TARGET_INFO_GPU, in the older TARGET_INFO_CUDA_GPU).
_GPU_COLUMNS = {
    "device": ("id", "deviceId"),
    "name": ("name", "name"),
    "uuid": ("uuid", "uuid"),
    "bus_id": ("busLocation", "pciBusId"),
    "copy_engines": ("asyncEngines", "numMemcpyEngines"),
    "sm_count": ("smCount", "numMultiprocessors"),
    "memory_bytes": ("totalMemory", "globalMemorySize"),
    "memory_bytes_per_s": ("memoryBandwidth", "globalMemoryBandwidth"),
    "clock_hz": ("clockRate", "coreClockRate"),
    "compute_major": ("computeMajor", "computeCapabilityMajor"),
    "compute_minor": ("computeMinor", "computeCapabilityMinor"),
    "warps_per_sm": ("maxWarpsPerSm", "maxWarpsPerMultiprocessor"),
    "blocks_per_sm": ("maxBlocksPerSm", "maxBlocksPerMultiprocessor"),
    "registers_per_sm": ("maxRegistersPerSm", "maxRegistersPerMultiprocessor"),
    "shared_bytes_per_sm": ("maxShmemPerSm", "maxSharedMemoryPerMultiprocessor"),
}
_TEXTS = ("name", "uuid", "bus_id")
_OLD_UNITS = {"memory_bytes": 2**20, "memory_bytes_per_s": 1000, "clock_hz": 1000}
_SEVERITIES = {1: "info", 2: "warning", 3: "error", 4: "verbose"}
_TOPICS = {
    "lost_events": r"were lost|buffer overflow|Not all CUDA events",
    "dropped_at_stop": r"incomplete CUPTI events dropped",
    "cupti_error": r"CUPTI_ERROR",
    "driver_too_new": r"CUDA driver version .* is not supported",
    "no_sampling": r"(Unable to configure the collection|Collection) of CPU IP",
}


def read_devices(source: Source, operations: pa.Table) -> pa.Table:
    old = not source.database.count("TARGET_INFO_GPU")
    table = "TARGET_INFO_CUDA_GPU" if old else "TARGET_INFO_GPU"
    devices = {}
    for raw in source.database.rows(table, *{names[old] for names in _GPU_COLUMNS.values()}):
        row = {ours: _value(ours, raw[names[old]], old) for ours, names in _GPU_COLUMNS.items()}
        # Windows lists every display adapter, and those of other makers have no multiprocessors.
        if row["device"] is not None and whole_number(raw[_GPU_COLUMNS["sm_count"][old]]) != 0:
            devices[row["device"]] = row
    working = set(np.flatnonzero(np.bincount(numbers(operations, "pid"))).tolist())
    remapped = {
        row["cudaId"]
        for row in source.database.rows("TARGET_INFO_CUDA_DEVICE", "gpuId", "cudaId", "pid")
        if row["gpuId"] != row["cudaId"] and row["pid"] in working
    }
    rows = [devices[device] | {"ambiguous": device in remapped} for device in sorted(devices)]
    for row in rows:
        row |= {
            "vendor": "nvidia",
            "link": link_of(row["name"]),
            "pcie_generation": pcie_generation_of(row["compute_major"]),
        }
    return build_table("devices", {name: [row[name] for row in rows] for name in SCHEMAS["devices"].names})


def _value(column: str, raw: object, old: bool) -> Any:
    if column in _TEXTS:
        return raw if isinstance(raw, str) and raw else None
    number = whole_number(raw)
    most = 2**50 if column in _OLD_UNITS else 2**31
    if number is None or not 0 <= number < most or (number == 0 and column not in ("device", "compute_minor")):
        return None
    return min(number * _OLD_UNITS.get(column, 1), 2**62) if old else number


def read_diagnostics(source: Source) -> pa.Table:
    raw = source.database.columns("DIAGNOSTIC_EVENT", {"severity": I64, "text": str, "globalPid": I64})
    topics = [
        next((topic for topic, pattern in _TOPICS.items() if re.search(pattern, text)), None)
        for text in raw["text"].dictionary.to_pylist()
    ]
    columns = {
        "severity": [_SEVERITIES.get(severity, "info") for severity in raw["severity"].tolist()],
        "topic": [topics[code] for code in raw["text"].indices.to_pylist()],
        "text": raw["text"],
        "pid": pid_of(raw["globalPid"]),
    }
    return build_table("diagnostics", columns)
