"""A capture in memory, free of any file format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from tracekit.schema.notices import Notice
from tracekit.trace.logs import PowerLog
from tracekit.trace.recorder import Recorder


@dataclass(frozen=True)
class CaptureInfo:
    """The allow-list of metadata. Captures also hold tokens, command lines and host names; none is read."""

    path: str
    start_ns: int
    end_ns: int
    exporter_version: str | None = None
    driver_version: str | None = None
    start_epoch_ns: int | None = None
    utc_offset_s: int | None = None
    system_clock_ns: int | None = None
    simulated: bool = False
    # How long the profiler ran, which may be well past the last event.
    duration_ns: int | None = None
    notices: tuple[Notice, ...] = ()
    recorder: Recorder = field(default_factory=Recorder)
    # The process's place in a distributed job, where the capture says.
    rank: int | None = None
    world_size: int | None = None

    @property
    def stop_ns(self) -> int:
        """When the profiler stopped, or else the last event."""
        return max(self.end_ns, self.duration_ns or 0)


class _Table:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, trace: "Trace | None", owner: type) -> pa.Table:
        return self if trace is None else trace._table(self._name)


class Trace:
    """A capture as pyarrow tables, each read when first used. docs/tables.md describes their columns."""

    operations = _Table()
    calls = _Table()
    ranges = _Table()
    python_frames = _Table()
    mpi_calls = _Table()
    host_callbacks = _Table()
    collectives = _Table()
    marks = _Table()
    synchronizations = _Table()
    events = _Table()
    overhead = _Table()
    os_calls = _Table()
    samples = _Table()
    frames = _Table()
    scheduling = _Table()
    memory_events = _Table()
    gpu_metrics = _Table()
    streams = _Table()
    devices = _Table()
    diagnostics = _Table()

    def __init__(
        self,
        info: CaptureInfo,
        tables: Mapping[str, pa.Table],
        read: Callable[[str], pa.Table],
        count: Callable[[str], int],
        power: PowerLog | None = None,
    ) -> None:
        self.info, self.power_log = info, power
        self._tables, self._read, self._count = dict(tables), read, count

    def row_count(self, table: str) -> int:
        """The length of a table, without reading it."""
        return len(self._tables[table]) if table in self._tables else self._count(table)

    def _table(self, name: str) -> pa.Table:
        if name not in self._tables:
            self._tables[name] = self._read(name)
        return self._tables[name]

    def __repr__(self) -> str:
        counts = ", ".join(f"{self.row_count(name):,} {name}" for name in ("operations", "calls", "ranges"))
        return f"<Trace {self.info.path}: {counts}>"
