"""Reads an Nsight Systems capture into a `Trace`."""

from functools import partial
from pathlib import Path

from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL
from tracekit.core.errors import UsageError
from tracekit.core.units import duration
from tracekit.options.values import Window
from tracekit.read.nsys import driver, host, mpi
from tracekit.read.nsys.container import EXPORT_COMMAND, PlainFile
from tracekit.read.nsys.diagnostics import read_diagnostics
from tracekit.read.nsys.gpus import Gpus
from tracekit.read.nsys.metrics import read_gpu_metrics
from tracekit.read.nsys.nvtx import read_nvtx
from tracekit.read.nsys.operations import read_operations
from tracekit.read.nsys.power import read_power
from tracekit.read.nsys.recorder import NSYS
from tracekit.read.nsys.session import read_session
from tracekit.read.nsys.source import CUPTI, Source
from tracekit.read.sqlite.database import Database
from tracekit.trace.build import build_trace
from tracekit.trace.trace import CaptureInfo, Trace

# A smaller file is read whole, whatever the window.
_LARGE_BYTES = 100_000_000
# Work in the window may have been launched, or be waited for, this far outside it.
_MARGIN_NS = 5 * 10**9
# Our tables that have a row for each of an nsys table's, and so can be counted without being read.
_STORED_IN = {
    "synchronizations": CUPTI + "SYNCHRONIZATION",
    "events": CUPTI + "CUDA_EVENT",
    "memory_events": "CUDA_GPU_MEMORY_USAGE_EVENTS",
    "os_calls": "OSRT_API",
    "frames": "SAMPLING_CALLCHAINS",
    "scheduling": "SCHED_EVENTS",
}


def read_capture(path: Path, window: Window | None = None) -> Trace:
    """Of a large capture, only the window and a margin around it are kept."""
    file = PlainFile(path)
    database = Database(file.path, file.damaged)
    if database.column_names("StringIds")[:2] != ["id", "value"]:
        raise file.error(
            f"this database is not an Nsight Systems export: it has no StringIds table. Make one with: {EXPORT_COMMAND}"
        )
    extent = _with_margin(window) if window and file.path.stat().st_size > _LARGE_BYTES else None
    source = Source(file, database, extent)
    session = read_session(source)

    operations, calls = read_operations(source), host.read_calls(source)
    last_event_ns = max(int(table["end_ns"].max(initial=0)) for table in (operations, calls))
    nvtx = read_nvtx(source, session, last_event_ns)
    if extent and not any(len(table["start_ns"]) for table in (operations, calls, nvtx.ranges)):
        raise UsageError(
            f"{path}: --window holds no work. The capture lasts {duration(session.duration_ns)}; choose "
            "a window inside that."
        )
    gpus = Gpus(database, operations["pid"], operations["device"])
    gpus.limit_to_slices(operations)
    gpus.renumber(operations)

    def count(table: str) -> int | None:
        return database.count(_STORED_IN[table]) if table in _STORED_IN else None

    info = CaptureInfo(
        str(path), 0, 0, notices=tuple(nvtx.notices), recorder=NSYS, rank=mpi.read_rank(source), **vars(session)
    )
    return build_trace(
        info,
        {
            "calls": calls,
            "operations": operations,
            "ranges": nvtx.ranges,
            "marks": nvtx.marks,
            "devices": gpus.columns(),
            "synchronizations": lambda: gpus.renumber(driver.read_synchronizations(source)),
            "events": lambda: gpus.renumber(driver.read_events(source)),
            "memory_events": lambda: gpus.renumber(driver.read_memory_events(source)),
            "host_callbacks": lambda: gpus.renumber(driver.read_host_callbacks(source)),
            "streams": partial(driver.read_streams, source),
            "overhead": partial(host.read_overhead, source),
            "os_calls": partial(host.read_os_calls, source),
            "samples": partial(host.read_samples, source),
            "frames": partial(host.read_frames, source),
            "scheduling": partial(host.read_scheduling, source),
            "mpi_calls": partial(mpi.read_mpi_calls, source),
            "gpu_metrics": partial(read_gpu_metrics, source, gpus),
            "diagnostics": partial(read_diagnostics, source),
        },
        count,
        read_power(source),
    )


def _with_margin(window: Window) -> tuple[int, int]:
    low, high = window
    return BEFORE_ALL if low is None else low - _MARGIN_NS, AFTER_ALL if high is None else high + _MARGIN_NS
