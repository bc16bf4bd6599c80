"""Reads an Nsight Systems capture into a `Trace`."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL
from tracekit.core.blocks import release_memory
from tracekit.core.errors import InputError, UsageError
from tracekit.core.units import duration
from tracekit.options.options import Window
from tracekit.read.nsys import driver, host, target
from tracekit.read.nsys.container import PlainFile
from tracekit.read.nsys.metrics import read_gpu_metrics
from tracekit.read.nsys.nvtx import read_nvtx
from tracekit.read.nsys.operations import read_operations
from tracekit.read.nsys.power import read_power
from tracekit.read.nsys.recorder import NSYS
from tracekit.read.nsys.session import read_session
from tracekit.read.nsys.source import CUPTI, Source
from tracekit.read.sqlite.database import Database
from tracekit.trace.schemas import SCHEMAS
from tracekit.trace.trace import CaptureInfo, Trace

_LARGE_BYTES, _MARGIN_NS = 100_000_000, 5 * 10**9
# Each table that is read on first use, with the one that tells its length where reading it would be slow.
_ON_DEMAND: dict[str, tuple[Callable[[Source], pa.Table], str | None]] = {
    "synchronizations": (driver.read_synchronizations, CUPTI + "SYNCHRONIZATION"),
    "events": (driver.read_events, CUPTI + "CUDA_EVENT"),
    "streams": (driver.read_streams, None),
    "memory_events": (driver.read_memory_events, "CUDA_GPU_MEMORY_USAGE_EVENTS"),
    "overhead": (host.read_overhead, None),
    "os_calls": (host.read_os_calls, "OSRT_API"),
    "samples": (host.read_samples, None),
    "frames": (host.read_frames, "SAMPLING_CALLCHAINS"),
    "scheduling": (host.read_scheduling, "SCHED_EVENTS"),
    "gpu_metrics": (read_gpu_metrics, None),
    "diagnostics": (target.read_diagnostics, None),
}
_EMPTY = ("python_frames", "mpi_calls", "host_callbacks", "collectives")


def read_capture(path: Path, window: Window | None = None) -> Trace:
    """Of a large capture, only the window and a margin around it are kept."""
    database = Database(PlainFile(path))
    if database.column_names("StringIds")[:2] != ["id", "value"]:
        raise database.file.error(
            "this database is not an Nsight Systems export: it has no StringIds table. "
            "Make one with: nsys export --type sqlite REPORT.nsys-rep"
        )
    extent = None
    if window and database.file.path.stat().st_size > _LARGE_BYTES:
        low, high = window
        extent = BEFORE_ALL if low is None else low - _MARGIN_NS, AFTER_ALL if high is None else high + _MARGIN_NS
    source = Source(database, extent)
    session = read_session(source)
    try:
        tables = {"operations": read_operations(source), "calls": host.read_calls(source)}
        nvtx = read_nvtx(source, session, _extent(*tables.values())[1])
    except InputError as error:
        raise error if str(error).startswith(str(path)) else database.file.error(str(error)) from None
    if extent and not any(map(len, (*tables.values(), nvtx.ranges))):
        raise UsageError(
            f"{path}: --window holds no work. The capture lasts {duration(session.duration_ns)}; choose "
            "a window inside that."
        )
    first, last = _extent(*tables.values(), nvtx.ranges)
    tables |= {"ranges": nvtx.ranges, "marks": nvtx.marks, "devices": target.read_devices(source, tables["operations"])}
    tables |= {name: SCHEMAS[name].empty_table() for name in _EMPTY}
    end = last if last > first else session.duration_ns or last
    info = CaptureInfo(
        path=str(path), start_ns=max(first, 0), end_ns=end, notices=tuple(nvtx.notices), recorder=NSYS, **vars(session)
    )

    pa.default_memory_pool().release_unused()
    release_memory()

    def read(name: str) -> pa.Table:
        return _ON_DEMAND[name][0](source)

    def count(name: str) -> int:
        stored_in = _ON_DEMAND[name][1]
        return database.count(stored_in) if stored_in else len(read(name))

    return Trace(info, tables, read, count, read_power(source))


def _extent(*tables: pa.Table) -> tuple[int, int]:
    edges = [pc.min_max(table[column]).as_py() for table in tables for column in ("start_ns", "end_ns")]
    times = [time for edge in edges for time in edge.values() if time is not None]
    return min(times, default=0), max(times, default=0)
