"""A trace as numpy columns, with threads numbered and each operation tied to its launch call."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, factorize, find, run_heads, sort_order, take
from tracekit.core.blocks import in_blocks
from tracekit.core.columns import dictionary, numbers
from tracekit.core.intervals import Intervals, Lanes
from tracekit.schema.vocabulary import Kind, Memory, Record
from tracekit.trace.kernel_names import matching
from tracekit.trace.roles import Role, roles_of
from tracekit.trace.trace import Trace

_TID_BITS, _CORRELATION_BITS = 24, 38


class Threads:
    """Numbers the threads that made CUDA calls or NVTX ranges, and lays them on one axis."""

    def __init__(self, trace: Trace) -> None:
        keys = np.union1d(_thread_runs(trace.calls)[0], _thread_runs(trace.ranges)[0])
        self._keys = keys
        self.pid, self.tid = keys >> _TID_BITS, keys & (2**_TID_BITS - 1)
        self.pids, self.process = factorize(self.pid)
        starts = [numbers(table, "start_ns") for table in (trace.operations, trace.calls, trace.ranges)]
        self.first_ns = min((int(column.min()) for column in starts if len(column)), default=0)
        self.last_ns = max(trace.info.end_ns, self.first_ns)
        self.axis = Lanes.alike(len(keys), self.first_ns, self.last_ns)
        self.process_axis = Lanes.alike(len(self.pids), self.first_ns, self.last_ns)

    def __len__(self) -> int:
        return len(self._keys)

    def of(self, table: pa.Table) -> Ints:
        """The thread of each row of a table that is sorted by thread; -1 for a thread that we do not follow."""
        keys, lengths = _thread_runs(table)
        return np.repeat(find(self._keys, keys).astype(np.int32), lengths)


def _thread_runs(table: pa.Table) -> tuple[Ints, Ints]:
    pid, tid = numbers(table, "pid"), numbers(table, "tid")
    heads = np.flatnonzero(run_heads(pid, tid))
    return pid[heads].astype(np.int64) << _TID_BITS | tid[heads], np.diff(heads, append=len(pid))


class HostEvents:
    """Named stretches of time on host threads, sorted by thread and then start."""

    def __init__(self, table: pa.Table, threads: Threads, name_column: str = "name") -> None:
        self.thread = threads.of(table)
        if len(table) and self.thread.min() < 0:
            table, self.thread = table.filter(self.thread >= 0), self.thread[self.thread >= 0]
        self.table, self._threads = table, threads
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


class Operations:
    """Device operations, sorted by device and then start."""

    def __init__(self, table: pa.Table, calls: HostEvents, index: "CallIndex", communication: Sequence[str]) -> None:
        self.table = table
        self.spans = Intervals(numbers(table, "start_ns"), numbers(table, "end_ns"))
        self.name, self.record = numbers(table, "name"), numbers(table, "record")
        self.names: list[str] = dictionary(table, "name").to_pylist()
        self.pid, self.device, self.stream = (numbers(table, column) for column in ("pid", "device", "stream"))
        self.kind = numbers(table, "kind")
        if communication:
            listed = matching(self.names, communication)[self.name] & (self.record == Record.KERNEL)
            self.kind = np.where(listed, np.int8(Kind.COMMUNICATION), self.kind)
        self.call = index.find(table)
        self.thread = take(calls.thread, self.call, -1)
        # An operation with no call counts as submitted before the capture began.
        self.submit = take(calls.spans.start, self.call, BEFORE_ALL)
        heads = np.flatnonzero(run_heads(self.device)).tolist()
        self.on_device = {
            int(self.device[first]): slice(first, stop)
            for first, stop in zip(heads, [*heads[1:], len(table)], strict=False)
        }

    def __len__(self) -> int:
        return len(self.spans)

    @cached_property
    def damaged(self) -> Mask:
        """Rows whose record was impossible. They have no length, and keep their launch call."""
        return numbers(self.table, "damaged")

    @cached_property
    def own_spans(self) -> Intervals:
        """`spans`, less the time in which an earlier kernel of the same stream still ran. Starts may be unsorted.

        With programmatic dependent launch a kernel starts early and waits for the one before it. A kernel at
        0-9 followed by one at 1-10 own 0-9 and 9-10.
        """
        spans = self.spans
        start = spans.start
        for rows in self.on_device.values():
            # Most operations overlap nothing on their device, so they need no sorting by stream.
            clashes = spans.start[rows][1:] < np.maximum.accumulate(spans.end[rows])[:-1]
            crowded = (np.append(clashes, False) | np.append(False, clashes)) & (self.record[rows] == Record.KERNEL)
            kernels = np.flatnonzero(crowded) + rows.start
            kernels = kernels[np.lexsort((self.stream[kernels], self.pid[kernels]))]
            if not len(kernels):
                continue
            stream = np.cumsum(run_heads(self.pid[kernels], self.stream[kernels])) - 1
            axis = Lanes.alike(int(stream[-1]) + 1, int(spans.start[rows.start]), int(spans.end[kernels].max()))
            placed = axis.place(stream, spans[kernels])
            earlier_end = np.append(BEFORE_ALL, np.maximum.accumulate(placed.end)[:-1])
            waited = np.clip(earlier_end, placed.start, placed.end) - placed.start
            if waited.any():
                start = start.copy() if start is spans.start else start
                start[kernels] += waited
        return spans if start is spans.start else Intervals(start, spans.end)

    @cached_property
    def pageable(self) -> Mask:
        return self._copies_with(Memory.PAGEABLE)

    @cached_property
    def pinned(self) -> Mask:
        """Not the opposite of `pageable`: managed memory is neither."""
        return self._copies_with(Memory.PINNED)

    def _copies_with(self, memory: Memory) -> Mask:
        ends = (numbers(self.table, end) == memory for end in ("source", "destination"))
        return np.logical_or(*ends) & ~self.migration

    def sizes(self, rows: Ints) -> Ints:
        """Bytes moved, and 0 for a kernel."""
        return self.column("bytes", rows, missing=0)

    def shape_size(self, what: str, rows: Ints) -> Ints:
        """Blocks in the `grid`, or threads in a `block`."""
        x, y, z = (self.column(f"{what}_{axis}", rows, missing=1).astype(np.int64) for axis in "xyz")
        return x * y * z

    def column(self, name: str, rows: Ints, missing: int = -1) -> Ints:
        return numbers(self.table.select([name]).take(rows), name, missing)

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


class CallIndex:
    """Finds calls by process and correlation id. Where nested calls share an id, it finds the outermost."""

    def __init__(self, calls: HostEvents) -> None:
        keys = self._keys_of(calls.table)
        self._rows = sort_order(keys, calls.spans.start).astype(np.int32)
        self._keys = keys[self._rows]

    @staticmethod
    def _keys_of(table: pa.Table) -> Ints:
        keys = numbers(table, "pid").astype(np.int64)
        keys <<= _CORRELATION_BITS
        keys += numbers(table, "correlation")
        return keys

    def find(self, table: pa.Table) -> Ints:
        """The call of each row of a table, or -1."""
        rows = np.concatenate(
            in_blocks(lambda block: take(self._rows, find(self._keys, self._keys_of(table[block])), -1), len(table))
        )
        if table["correlation"].null_count:
            rows[table["correlation"].is_null().to_numpy()] = -1
        return rows


class Activity:
    """Everything that the analyses read."""

    def __init__(self, trace: Trace, communication: Sequence[str] = ()) -> None:
        self.trace = trace
        self.threads = Threads(trace)
        self.calls = HostEvents(trace.calls, self.threads)
        self.ranges = HostEvents(trace.ranges, self.threads)
        self.call_index = CallIndex(self.calls)
        self.ops = Operations(trace.operations, self.calls, self.call_index, communication)
        self.call_role = roles_of(self.calls.names)[self.calls.name]
        self.call_role[self.ops.call[self.ops.pageable & (self.ops.call >= 0)]] = Role.PAGEABLE_COPY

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
