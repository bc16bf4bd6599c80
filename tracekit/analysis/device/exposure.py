"""Gives every exposed instant of a copy one cause, from the next kernel to run on that device."""

from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity, Operations
from tracekit.align.events.dependencies import Dependencies
from tracekit.align.events.ordering import barred_by_default_stream, engine_of
from tracekit.analysis.device.blame import Blame, split_at
from tracekit.analysis.device.device_time import DeviceTimeline
from tracekit.analysis.host.view import HostView
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, gather, latest_by_key, rows_where, search, take
from tracekit.core.intervals import Pieces, merge, union
from tracekit.schema.vocabulary import TRANSFERS, CopyCause
from tracekit.trace.roles import BLOCKING, Role

# From this size on, a copy's time is mostly its bytes and not its fixed cost.
LARGE_COPY_BYTES = 1_000_000


class Exposure(NamedTuple):
    """Each piece's row is the copy. `inferred_ns` of the event waits rest on timing, for want of event rows."""

    causes: Blame[CopyCause]
    inferred_ns: int


def copy_causes(device: DeviceTimeline, activity: Activity, host: HostView, dependencies: Dependencies) -> Exposure:
    ops = activity.ops
    blame = Blame(CopyCause)
    kernels = rows_where(ops.computes[device.rows]) + device.rows.start
    kernel_starts = gather(ops.spans.start, kernels)

    def next_kernel(pieces: Pieces) -> Ints:
        position = search(kernel_starts, pieces.spans.end)
        return take(kernels, np.where(position < len(kernels), position, -1), -1)

    left = merge(*(device.exclusive[kind] for kind in TRANSFERS))
    left = blame.give_where(CopyCause.NO_LATER_KERNEL, left, next_kernel(left) < 0)
    left, submitted = split_at(left, ops.submit[next_kernel(left)])

    def shift(pieces: Pieces) -> Ints:
        return activity.threads.axis.shift[ops.thread[next_kernel(pieces)]]

    during = union(left.spans.shift(shift(left)))
    left = blame.give_during(CopyCause.PAGEABLE, left, host.calls_in_role(during, Role.PAGEABLE_COPY), shift(left))
    left = blame.give_during(CopyCause.HOST_SYNC, left, host.calls_in_role(during, *BLOCKING), shift(left))
    blame.give(CopyCause.HOST_LATE, left)

    holds = _Holds(activity, dependencies, device.copy_engines)
    left = submitted
    inferred_ns = 0
    for cause, test in (
        (CopyCause.SAME_STREAM, holds.same_stream),
        (CopyCause.DEFAULT_STREAM, holds.default_stream),
        (CopyCause.EVENT_WAIT, holds.event_wait),
        (CopyCause.COPY_ENGINE, holds.copy_engine),
    ):
        if len(left.row):
            kernel = next_kernel(left)
            held = test(left.row, kernel)
            if cause == CopyCause.EVENT_WAIT:
                inferred_ns = left.spans[held & holds.inferred].total
            left = blame.give_where(cause, left, held)
    blame.give(CopyCause.UNKNOWN, left)
    return Exposure(blame, inferred_ns)


class _Holds:
    """The ways in which a copy can hold back a kernel that is already submitted."""

    def __init__(self, activity: Activity, dependencies: Dependencies, copy_engines: int | None) -> None:
        self._ops = activity.ops
        self._dependencies = dependencies
        self._engines = copy_engines
        self._streams = dependencies.streams
        self._stream = dependencies.streams.of_op
        # For the pairs last given to `event_wait`: whether the edge rests on timing.
        self.inferred = np.zeros(0, bool)

    def same_stream(self, copy: Ints, kernel: Ints) -> Mask:
        return (self._stream[copy] == self._stream[kernel]) & ~self._ops.migration[copy]

    def default_stream(self, copy: Ints, kernel: Ints) -> Mask:
        return barred_by_default_stream(self._ops, self._streams, copy, kernel)

    def _edge(self, waiting: Ints, source_stream: Ints | None = None) -> Ints:
        """The latest event edge into each operation's stream, up to that operation, from a given stream or any."""
        edges, count = self._dependencies.event_edges, len(self._streams)
        keys, wanted = self._stream[edges.target].astype(np.int64), self._stream[waiting].astype(np.int64)
        if source_stream is not None:
            keys, wanted = keys * count + self._stream[edges.source], wanted * count + source_stream
        return latest_by_key(keys, self._ops.spans.start[edges.target], wanted, self._ops.spans.start[waiting])

    def event_wait(self, copy: Ints, kernel: Ints) -> Mask:
        edges, starts = self._dependencies.event_edges, self._ops.spans.start
        edge = self._edge(kernel, self._stream[copy])
        self.inferred = take(edges.inferred, edge, False)
        return take(starts[edges.source], edge, BEFORE_ALL) >= starts[copy]

    def copy_engine(self, copy: Ints, kernel: Ints) -> Mask:
        ops = self._ops
        transfers = np.flatnonzero(ops.crosses_link)
        starts = ops.spans.start
        on_stream = latest_by_key(self._stream[transfers], starts[transfers], self._stream[kernel], starts[kernel])
        held = np.zeros(len(copy), bool)
        for own in (
            take(transfers, on_stream, -1),
            take(self._dependencies.event_edges.source, self._edge(kernel), -1),
        ):
            one_engine = engine_of(ops.kind[own], self._engines) == engine_of(ops.kind[copy], self._engines)
            held |= (own >= 0) & one_engine & (ops.spans.end[own] > ops.spans.end[copy]) & (starts[own] >= starts[copy])
        return held


def large_pinned_copies(ops: Operations, kind: int) -> Ints:
    rows = np.flatnonzero((ops.kind == kind) & ops.pinned)
    return rows[ops.sizes(rows) >= LARGE_COPY_BYTES]


def pinned_rate(ops: Operations, kind: int) -> int | None:
    """Bytes per second of the capture's large pinned copies in one direction."""
    rows = large_pinned_copies(ops, kind)
    time = ops.spans[rows].total
    return int(ops.sizes(rows).sum()) * 10**9 // time if time else None
