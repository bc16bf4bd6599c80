"""A trace as numpy columns, with threads numbered and each operation tied to its launch call.

Times are nanoseconds on the capture's clock, unless a name says that they are placed on an axis. A row number of -1
means none.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, factorize, run_heads, take
from tracekit.core.blocks import by_blocks
from tracekit.core.columns import dictionary, numbers
from tracekit.core.intervals import Intervals, Lanes, crowded
from tracekit.core.lookup import PairLookup
from tracekit.schema.vocabulary import Kind, Memory, Record
from tracekit.trace.kernel_classes import communicates
from tracekit.trace.kernel_names import matching
from tracekit.trace.roles import Role
from tracekit.trace.schemas import SCHEMAS
from tracekit.trace.trace import Trace, extent, stored

_ON_DEVICE = (Memory.DEVICE, Memory.ARRAY, Memory.DEVICE_STATIC)
_SEEN_BY_HOST = (Memory.PINNED, Memory.MANAGED, Memory.MANAGED_STATIC)


class Threads:
    """Numbers the threads that made API calls or ranges, in order of process and thread id."""

    # By thread: the system's ids, and the thread's process as a position in `pids`.
    pid: Ints
    tid: Ints
    process: Ints
    # By process.
    pids: Ints
    # The stretch in which all events lie.
    first_ns: int
    last_ns: int
    # That stretch once for each thread, and once for each process, laid end to end.
    axis: Lanes
    process_axis: Lanes

    def __init__(self, trace: Trace) -> None:
        ids = [np.column_stack(_thread_runs(table)[:2]) for table in (stored(trace, "calls"), trace.ranges)]
        self.pid, self.tid = np.unique(np.concatenate(ids), axis=0).astype(np.int64).T
        self._lookup = PairLookup(self.pid, self.tid)
        self.pids, self.process = factorize(self.pid)
        self.first_ns, self.last_ns = extent(trace)
        if not trace.row_count("operations") and not len(trace.ranges):
            self.first_ns = min(self.first_ns, trace.info.start_ns)
        self.last_ns = max(self.last_ns, trace.info.end_ns)
        self.axis = Lanes.alike(len(self), self.first_ns, self.last_ns)
        self.process_axis = Lanes.alike(len(self.pids), self.first_ns, self.last_ns)

    def __len__(self) -> int:
        return len(self.pid)

    def of(self, table: pa.Table) -> Ints:
        """The thread of each row of a table that is sorted by thread; -1 for a thread that we do not follow."""
        pid, tid, lengths = _thread_runs(table)
        return np.repeat(self._lookup.find(pid, tid), lengths)


def _thread_runs(table: pa.Table) -> tuple[Ints, Ints, Ints]:
    """The pid, tid and length of each run of one thread's rows."""
    pid, tid = numbers(table, "pid"), numbers(table, "tid")
    heads = np.flatnonzero(run_heads(pid, tid))
    return pid[heads], tid[heads], np.diff(heads, append=len(pid))


class HostEvents:
    """Named stretches of time on the threads that we follow, sorted by thread and then start."""

    table: pa.Table
    # By row. One that never closed ends with the capture.
    spans: Intervals
    # By row: a position in `Threads`, and a position in `names`.
    thread: Ints
    name: Ints

    def __init__(self, table: pa.Table, threads: Threads, name_column: str = "name") -> None:
        self._threads = threads
        self.thread = threads.of(table)
        if len(table) and self.thread.min() < 0:
            table = table.filter(self.thread >= 0)
            self.thread = self.thread[self.thread >= 0]
        self.table = table
        self.spans = Intervals(numbers(table, "start_ns"), numbers(table, "end_ns", missing=threads.last_ns))
        if len(table) and (self.spans.start.min() < threads.first_ns or self.spans.end.max() > threads.last_ns):
            self.spans = self.spans.clip(threads.first_ns, threads.last_ns)
        self.name = numbers(table, name_column)
        self.dictionary = dictionary(table, name_column)

    def __len__(self) -> int:
        return len(self.spans)

    @cached_property
    def names(self) -> list[str]:
        return self.dictionary.to_pylist()

    def named(self, pattern: str) -> Mask:
        """The rows whose name matches in full."""
        return np.array([bool(re.fullmatch(pattern, name)) for name in self.names], bool)[self.name]

    def placed(self, rows: Ints | Mask | slice = slice(None)) -> Intervals:
        """Rows on the threads' axis."""
        return self._threads.axis.place(self.thread[rows], self.spans[rows])


class CallIndex:
    """Finds calls by process and correlation id. Where nested calls share an id, it finds the outermost."""

    def __init__(self, calls: HostEvents) -> None:
        self._lookup = PairLookup(numbers(calls.table, "pid"), numbers(calls.table, "correlation"))

    def find(self, table: pa.Table) -> Ints:
        """The call of each row of a table, or -1."""
        pid, correlation = numbers(table, "pid"), numbers(table, "correlation")
        rows = by_blocks(lambda block: self._lookup.find(pid[block], correlation[block]), len(table))
        if table["correlation"].null_count:
            rows[table["correlation"].is_null().to_numpy()] = -1
        return rows


class Operations:
    """Device operations, sorted by device and then start. Every array has an entry for each operation."""

    # As the trace stores it. `column` gives the schema's types.
    table: pa.Table
    # As recorded. Breakdowns of time use `own_spans`.
    spans: Intervals
    # A position in `names`, a `Record` and a `Kind`.
    name: Ints
    record: Ints
    kind: Ints
    # The trace's ids.
    pid: Ints
    device: Ints
    stream: Ints
    # The launch: its row in the calls, its position in `Threads`, and when it began.
    call: Ints
    thread: Ints
    submit: Ints
    # The rows of each device, by its id.
    on_device: dict[int, slice]

    def __init__(self, table: pa.Table, calls: HostEvents, index: CallIndex) -> None:
        self.table = table
        self.spans = Intervals(numbers(table, "start_ns"), numbers(table, "end_ns"))
        self.names: list[str] = dictionary(table, "name").to_pylist()
        self.name, self.record, self.kind = (numbers(table, column) for column in ("name", "record", "kind"))
        self.pid, self.device, self.stream = (numbers(table, column) for column in ("pid", "device", "stream"))
        self.call = index.find(table)
        self.thread = take(calls.thread, self.call, -1)
        # An operation with no call counts as submitted before the capture began.
        self.submit = take(calls.spans.start, self.call, BEFORE_ALL)
        edges = [*np.flatnonzero(run_heads(self.device)).tolist(), len(table)]
        self.on_device = {int(self.device[first]): slice(first, stop) for first, stop in pairwise(edges)}

    def __len__(self) -> int:
        return len(self.spans)

    @cached_property
    def damaged(self) -> Mask:
        """Rows whose record was impossible. They have no length, and keep their launch call."""
        return numbers(self.table, "damaged")

    @cached_property
    def own_spans(self) -> Intervals:
        """`spans`, less the time in which an earlier kernel of the same stream still ran. Starts may be unsorted.

        With programmatic dependent launch a kernel starts early and waits for the one before it. A kernel at 0-9
        followed by one at 1-10 own 0-9 and 9-10.
        """
        start = self.spans.start
        for rows in self.on_device.values():
            # Most operations overlap nothing on their device, and need no sorting by stream.
            kernels = np.flatnonzero(crowded(self.spans[rows]) & (self.record[rows] == Record.KERNEL)) + rows.start
            kernels = kernels[np.lexsort((self.stream[kernels], self.pid[kernels]))]
            waited = self._waits_for_earlier(kernels)
            if waited.any():
                start = start.copy() if start is self.spans.start else start
                start[kernels] += waited
        return self.spans if start is self.spans.start else Intervals(start, self.spans.end)

    def _waits_for_earlier(self, rows: Ints) -> Ints:
        """For rows in order of stream and start: how long each ran beside earlier ones of its stream."""
        if not len(rows):
            return rows
        spans = self.spans[rows]
        stream = np.cumsum(run_heads(self.pid[rows], self.stream[rows])) - 1
        placed = Lanes.alike(int(stream[-1]) + 1, int(spans.start.min()), int(spans.end.max())).place(stream, spans)
        earlier_end = np.append(BEFORE_ALL, np.maximum.accumulate(placed.end)[:-1])
        return np.clip(earlier_end, placed.start, placed.end) - placed.start

    @cached_property
    def pageable(self) -> Mask:
        return self._copies_with(Memory.PAGEABLE)

    @cached_property
    def pinned(self) -> Mask:
        """Not the opposite of `pageable`: managed memory is neither, and ROCm does not say which it is."""
        return self._copies_with(Memory.PINNED)

    def _copies_with(self, memory: Memory) -> Mask:
        ends = (numbers(self.table, end) == memory for end in ("source", "destination"))
        return np.logical_or(*ends) & (self.record == Record.COPY) & ~self.migration

    def sizes(self, rows: Ints) -> Ints:
        """Bytes moved, and 0 for a kernel."""
        return self.column("bytes", rows, missing=0)

    def shape_size(self, what: str, rows: Ints, missing: int = 1) -> Ints:
        """Blocks in the `grid`, or threads in a `block`; `missing` where the capture does not say."""
        y, z = (self.column(f"{what}_{axis}", rows, missing=1) for axis in "yz")
        return self.column(f"{what}_x", rows, missing).astype(np.int64) * y * z

    def column(self, name: str, rows: Ints, missing: int = -1) -> Ints:
        """Some rows of any column, in the type that the schema gives it."""
        values, kind = self.table[name].take(rows), SCHEMAS["operations"].field(name).type
        return numbers(pa.table({name: values if values.type == kind else values.cast(kind)}), name, missing)

    @cached_property
    def migration(self) -> Mask:
        return numbers(self.table, "migration")

    @cached_property
    def crosses_link(self) -> Mask:
        """Copies to or from the host."""
        return (self.kind == Kind.TRANSFER_IN) | (self.kind == Kind.TRANSFER_OUT)

    @cached_property
    def computes(self) -> Mask:
        """Kernels of any kind, and whole-graph launches."""
        return self.record <= Record.GRAPH


class Activity:
    """Everything that the analyses read."""

    # By call: the `Role` that it had in this run, which may differ from what its name suggests.
    call_role: Ints

    def __init__(
        self, trace: Trace, communication: Sequence[str] = (), kernel_class: Sequence[tuple[str, str]] = ()
    ) -> None:
        """`communication` and `kernel_class` are the options of those names."""
        self.trace = trace
        self.threads = Threads(trace)
        self.calls = HostEvents(stored(trace, "calls"), self.threads)
        self.ranges = HostEvents(trace.ranges, self.threads)
        self.call_index = CallIndex(self.calls)
        self.ops = Operations(stored(trace, "operations"), self.calls, self.call_index)
        if communication or kernel_class:
            self.ops.kind = _kinds_by_user(self.ops, communication, kernel_class)
        self.call_role = _true_roles(numbers(self.calls.table, "role"), self.ops)

    @cached_property
    def range_closed(self) -> Mask:
        return self.trace.ranges["end_ns"].is_valid().to_numpy()

    @cached_property
    def range_category(self) -> Ints:
        """The `Category` of each range."""
        return numbers(self.trace.ranges, "category")

    @cached_property
    def python_frames(self) -> HostEvents:
        return HostEvents(self.trace.python_frames, self.threads)

    @cached_property
    def mpi_calls(self) -> HostEvents:
        return HostEvents(self.trace.mpi_calls, self.threads)

    @cached_property
    def os_calls(self) -> HostEvents:
        return HostEvents(self.trace.os_calls, self.threads)

    @cached_property
    def overhead(self) -> HostEvents:
        return HostEvents(self.trace.overhead, self.threads, "cause")


def _kinds_by_user(ops: Operations, communication: Sequence[str], kernel_class: Sequence[tuple[str, str]]) -> Ints:
    listed = communicates(ops.names, kernel_class) | matching(ops.names, communication)
    by_name = np.where(listed, Kind.COMMUNICATION, Kind.KERNEL).astype(np.int8)
    return np.where(ops.record == Record.KERNEL, by_name[ops.name], ops.kind)


def _true_roles(by_name: Ints, ops: Operations) -> Ints:
    """Whether a copy or a memset holds up its thread depends on the memory, and not on `Async` in its name.

    By CUDA's rules, a copy between two places on GPUs never blocks, a memset blocks only on memory that the host can
    see, and a copy with pageable memory may block whatever it is called.
    """
    role = by_name.copy()
    role[role == Role.BLOCKING_MEMSET] = Role.ASYNC_MEMORY
    rows = np.flatnonzero(~ops.computes & (ops.call >= 0))
    call, source, destination = ops.call[rows], ops.column("source", rows), ops.column("destination", rows)
    on_devices = np.isin(source, _ON_DEVICE) & np.isin(destination, _ON_DEVICE)
    role[call[on_devices & (by_name[call] == Role.BLOCKING_COPY)]] = Role.ASYNC_MEMORY
    role[call[np.isin(destination, _SEEN_BY_HOST) & (by_name[call] == Role.BLOCKING_MEMSET)]] = Role.BLOCKING_MEMSET
    role[call[ops.pageable[rows]]] = Role.PAGEABLE_COPY
    return role
