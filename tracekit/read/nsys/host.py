"""What host threads did: CUDA calls, OS calls, overhead, CPU samples and scheduling."""

import numpy as np
import pyarrow.compute as pc

from tracekit.core.columns import coded
from tracekit.read.nsys.source import CUPTI, I32, I64, Source, keep_rows, on_threads
from tracekit.trace.encoding import UNNAMED
from tracekit.trace.roles import API_SUFFIXES, overhead_cause
from tracekit.trace.tables import Columns

# With CUDA backtraces on, a call has a second row of this class.
_BACKTRACE_CLASS = 67
_SPAN = {"start": I64, "end": I64, "globalTid": I64, "nameId": I32}


def read_calls(source: Source) -> Columns:
    raw = source.events(CUPTI + "RUNTIME", _SPAN | {"eventClass": I32, "correlationId": I64, "returnValue": I64})
    repeated = raw.pop("eventClass") == _BACKTRACE_CLASS
    if repeated.any():
        raw = keep_rows(raw, np.flatnonzero(~repeated))
    return on_threads(raw) | {
        "name": source.names(raw["nameId"], lambda texts: pc.replace_substring_regex(texts, API_SUFFIXES, "")),
        "correlation": raw["correlationId"],
        "result": raw["returnValue"],
    }


def read_os_calls(source: Source) -> Columns:
    raw = source.events("OSRT_API", _SPAN)
    return on_threads(raw) | {"name": source.names(raw["nameId"])}


def read_overhead(source: Source) -> Columns:
    parts = [source.events(table, _SPAN) for table in (CUPTI + "OVERHEAD", "PROFILER_OVERHEAD")]
    raw = {name: np.concatenate([part[name] for part in parts]) for name in _SPAN}
    codes, texts = source.strings(raw["nameId"])
    return on_threads(raw) | {"cause": coded(codes, [overhead_cause(text or "") for text in texts.to_pylist()])}


def read_samples(source: Source) -> Columns:
    raw = source.events("COMPOSITE_EVENTS", {"start": I64, "id": I64, "globalTid": I64, "cpuCycles": I64}, ["start"])
    # A row with no cycles is a backtrace taken at a context switch, not a periodic sample.
    raw = keep_rows(raw, np.flatnonzero(raw["cpuCycles"] != 0))
    return on_threads(raw) | {"sample": raw["id"]}


def read_frames(source: Source) -> Columns:
    types = {"id": I64, "stackDepth": I32, "symbol": I32, "module": I32, "unresolved": I32}
    raw = source.database.columns("SAMPLING_CALLCHAINS", types, required=("id", "stackDepth"))
    codes, symbols = source.strings(raw["symbol"])
    is_address = pc.fill_null(pc.match_substring_regex(symbols, "^0x[0-9a-f]+$"), True).to_numpy(zero_copy_only=False)
    return {
        "sample": raw["id"],
        "depth": raw["stackDepth"],
        "function": coded(np.where((raw["unresolved"] > 0) | is_address[codes], -1, codes), symbols),
        "module": source.names(
            raw["module"], lambda paths: pc.replace_substring_regex(pc.fill_null(paths, UNNAMED), r"^.*[/\\]", "")
        ),
    }


def read_scheduling(source: Source) -> Columns:
    raw = source.events("SCHED_EVENTS", {"start": I64, "isSchedIn": I32, "globalTid": I64}, ["start"])
    return on_threads(raw) | {"running": raw["isSchedIn"] > 0}
