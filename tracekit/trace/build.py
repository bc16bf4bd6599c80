"""Where every reader ends."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.errors import InputError
from tracekit.core.units import counted
from tracekit.schema.notices import Notice
from tracekit.trace.logs import PowerLog
from tracekit.trace.tables import Columns
from tracekit.trace.trace import CaptureInfo, Trace, extent, stored


def build_trace(
    info: CaptureInfo,
    tables: Mapping[str, Columns | Callable[[], Columns]],
    count: Callable[[str], int | None] | None = None,
    power: PowerLog | None = None,
) -> Trace:
    """Sorts, encodes and checks a reader's columns, and sets the trace's start and end from them.

    A table that is given as a function is read when first used, and `count` may tell its length sooner.
    """
    given_calls = tables.get("calls")
    call_count = len(given_calls["start_ns"]) if isinstance(given_calls, dict) else 0
    trace = Trace(info, tables, count=count, power=power)
    if pc.all(stored(trace, "operations")["damaged"]).as_py():
        raise InputError(
            f"{info.path}: every kernel and copy in it has impossible timestamps, or no GPU. Record it again."
        )
    notices = info.notices
    if (dropped := call_count - trace.row_count("calls")) > 0:
        notices += (Notice("damaged_records", f"Left out {counted(dropped, 'API call')} with no possible start time."),)
    start, end = _start_and_end(trace)
    trace.info = replace(info, start_ns=start, end_ns=end, notices=notices)
    pa.default_memory_pool().release_unused()
    return trace


def _start_and_end(trace: Trace) -> tuple[int, int]:
    """From the first event to the last. With neither GPU work nor ranges, it is the whole recording."""
    first, last = extent(trace)
    duration = trace.info.duration_ns
    if duration and not trace.row_count("operations") and not len(trace.ranges):
        return 0, max(last, duration)
    return max(first, 0), last if last > first else duration or last
