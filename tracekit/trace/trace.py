"""A capture in memory, free of any file format."""

import copy
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.blocks import in_parallel
from tracekit.core.errors import InputError
from tracekit.schema.notices import Notice
from tracekit.trace.logs import PowerLog
from tracekit.trace.recorder import Recorder
from tracekit.trace.schemas import SCHEMAS
from tracekit.trace.tables import Columns, TableError, build_table, widened

# A user's `read` and `count` may know only the tables of the first release, so these must be given outright.
_NEVER_ASKED_FOR = ("python_frames", "mpi_calls", "host_callbacks", "collectives")
# Analyses that run side by side may ask for the same table, which must be read only once.
_READING = threading.RLock()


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
        return self if trace is None else trace._public(self._name)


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
        tables: Mapping[str, pa.Table | Columns | Callable[[], Columns]],
        read: Callable[[str], pa.Table] | None = None,
        count: Callable[[str], int | None] | None = None,
        power: PowerLog | None = None,
    ) -> None:
        """Every table is sorted, encoded and checked, and one that cannot be raises `InputError`.

        A table that is not in `tables` comes from `read` when first used, or else is empty. `count` may tell its length
        sooner. An Arrow table that is already in its documented order keeps its row order.
        """
        self.info, self.power_log = info, power
        self._given, self._read, self._count = dict(tables), read, count
        self._tables: dict[str, pa.Table] = {}
        self._widened: dict[str, pa.Table] = {}
        # The longest table comes first, so that the others can share its columns of one value.
        given = [name for name in SCHEMAS if name in tables and not callable(tables[name])]
        if "calls" in given:
            self._stored("calls")
        in_parallel(self._build, given)

    def row_count(self, table: str) -> int:
        """The length of a table, without reading it where the format allows."""
        can_count = table not in self._tables and (table in self._given or table not in _NEVER_ASKED_FOR)
        known = self._count(table) if self._count and can_count else None
        return len(self._stored(table)) if known is None else known

    def _public(self, name: str) -> pa.Table:
        if name not in self._widened:
            self._widened[name] = widened(name, self._stored(name))
        return self._widened[name]

    def _stored(self, name: str) -> pa.Table:
        if name not in self._tables:
            with _READING:
                self._build(name)
        return self._tables[name]

    def _build(self, name: str) -> None:
        if name not in self._tables:
            try:
                self._tables[name] = build_table(name, self._fetch(name), lambda: self._stored("calls"))
            except TableError as error:
                raise InputError(f"{self.info.path}: {error}.") from None

    def _fetch(self, name: str) -> pa.Table | Columns:
        given = self._given.get(name)
        if callable(given):
            return given()
        if given is not None:
            return self._given.pop(name)
        return self._read(name) if self._read and name not in _NEVER_ASKED_FOR else {}

    def __repr__(self) -> str:
        counts = ", ".join(f"{self.row_count(name):,} {name}" for name in ("operations", "calls", "ranges"))
        return f"<Trace {self.info.path}: {counts}>"


# The rest is for tracekit's own layers. As methods, these would be public for good.


def stored(trace: Trace, name: str) -> pa.Table:
    """A table in which integer columns may be narrower than the schema says. The public one is a widened copy."""
    return trace._stored(name)


def extent(trace: Trace) -> tuple[int, int]:
    """The first and the last time of the operations, calls and ranges."""
    tables = [stored(trace, name) for name in ("operations", "calls", "ranges")]
    times = [pc.min(table["start_ns"]) for table in tables]
    times += [pc.max(table[column]) for table in tables for column in ("start_ns", "end_ns")]
    known = [time.as_py() for time in times if time.is_valid]
    return min(known, default=0), max(known, default=0)


def with_table(trace: Trace, name: str, table: pa.Table) -> Trace:
    """A trace in which one table is replaced, and whose start and end follow from that."""
    changed = copy.copy(trace)
    changed._given = trace._given | {name: table}
    changed._tables = {other: kept for other, kept in trace._tables.items() if other != name}
    changed._widened = {}
    changed._stored(name)
    first, last = extent(changed)
    changed.info = replace(trace.info, start_ns=max(first, 0), end_ns=last)
    return changed
