"""What host threads did: CUDA calls, OS calls, overhead, CPU samples and scheduling."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import sort_order
from tracekit.core.columns import coded
from tracekit.read.nsys.source import CUPTI, I8, I32, I64, Source, by_thread, keep_rows, text_column
from tracekit.trace.build import build_table
from tracekit.trace.roles import Role, roles_of

_BACKTRACE_CLASS = 67
_API_SUFFIXES = r"(_v\d+|_ptsz|_ptds)+$"
_OVERHEAD_CAUSES = {
    "flush": r"flush",
    "module_load": r"(module|function) loading|JIT|compiler",
    "command_buffer_full": r"command buffer full",
    "profiler": r"",
}
_SPAN = {"start": I64, "end": I64, "globalTid": I64, "nameId": I64}


def read_calls(source: Source) -> pa.Table:
    table = CUPTI + "RUNTIME"
    raw = source.events(table, _SPAN | {"eventClass": I32, "correlationId": I64, "returnValue": I64})
    repeated = raw.pop("eventClass") == _BACKTRACE_CLASS
    if repeated.any():
        raw = keep_rows(raw, np.flatnonzero(~repeated))
    # A call that was still in progress when the capture stopped can lack a true end.
    raw["end"] = np.maximum(raw["end"], raw["start"])
    raw = by_thread(raw, -raw["end"], raw["correlationId"])
    name = source.names(raw.pop("nameId"), lambda texts: pc.replace_substring_regex(texts, _API_SUFFIXES, ""))
    role = coded(roles_of(name.dictionary.to_pylist())[name.indices.to_numpy()], Role.labels())
    renamed = {"start_ns": "start", "end_ns": "end", "correlation": "correlationId", "result": "returnValue"}
    return build_table("calls", raw | {"name": name, "role": role} | {new: raw[old] for new, old in renamed.items()})


def read_os_calls(source: Source) -> pa.Table:
    raw = source.events("OSRT_API", _SPAN)
    raw = by_thread(raw, -raw["end"])
    columns = {"start_ns": raw["start"], "end_ns": np.maximum(raw["end"], raw["start"])}
    return build_table("os_calls", raw | columns | {"name": source.names(raw["nameId"])})


def read_overhead(source: Source) -> pa.Table:
    parts = [source.events(table, _SPAN) for table in (CUPTI + "OVERHEAD", "PROFILER_OVERHEAD")]
    raw = {name: np.concatenate([part[name] for part in parts]) for name in _SPAN}
    raw = by_thread(raw, -raw["end"])
    codes, texts = source.strings(raw["nameId"])
    causes = np.array([_overhead_cause(text or "") for text in texts.to_pylist()], I8)
    columns = {"start_ns": raw["start"], "end_ns": np.maximum(raw["end"], raw["start"])}
    return build_table("overhead", raw | columns | {"cause": coded(causes[codes], list(_OVERHEAD_CAUSES))})


def _overhead_cause(name: str) -> int:
    # Library loads are named after the file, which may hold any word.
    name = name.partition("(")[0]
    return next(code for code, pattern in enumerate(_OVERHEAD_CAUSES.values()) if re.search(pattern, name, re.I))


def read_samples(source: Source) -> pa.Table:
    raw = source.events("COMPOSITE_EVENTS", {"start": I64, "id": I64, "globalTid": I64, "cpuCycles": I64}, ["start"])
    # A row with no cycles is a backtrace taken at a context switch, not a periodic sample.
    raw = keep_rows(raw, np.flatnonzero(raw["cpuCycles"] != 0))
    raw = by_thread(raw, raw["id"])
    return build_table("samples", raw | {"time_ns": raw["start"], "sample": raw["id"]})


def read_frames(source: Source) -> pa.Table:
    types = {"id": I64, "stackDepth": I32, "symbol": I64, "module": I64, "unresolved": I32}
    raw = source.database.columns("SAMPLING_CALLCHAINS", types, required=("id", "stackDepth"))
    raw = keep_rows(raw, sort_order(raw["id"] << 16 | (raw["stackDepth"] & 0xFFFF)))
    codes, symbols = source.strings(raw["symbol"])
    is_address = pc.fill_null(pc.match_substring_regex(symbols, "^0x[0-9a-f]+$"), True).to_numpy(zero_copy_only=False)
    columns = {
        "sample": raw["id"],
        "depth": raw["stackDepth"],
        "function": text_column(np.where((raw["unresolved"] > 0) | is_address[codes], -1, codes), symbols),
        "module": source.names(raw["module"], lambda paths: pc.replace_substring_regex(paths, r"^.*[/\\]", "")),
    }
    return build_table("frames", columns)


def read_scheduling(source: Source) -> pa.Table:
    raw = source.events("SCHED_EVENTS", {"start": I64, "isSchedIn": I32, "globalTid": I64}, ["start"])
    raw = by_thread(raw, raw["isSchedIn"])
    return build_table("scheduling", raw | {"time_ns": raw["start"], "running": raw["isSchedIn"] > 0})
