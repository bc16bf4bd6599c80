"""The edges into device operations: launches, streams, events and engines."""

import numpy as np

from tracekit.align.events.ordering import default_stream_barriers, engine_of
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, latest_by_key, max_by, median, sum_by, take
from tracekit.core.intervals import RunningTotal, depth
from tracekit.replay.graph import Dependency, Edges, Tasks
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, Kind

# From the end of a launch call, and of the operation ahead, to an operation's start, where the capture shows none.
_USUAL_LAUNCH_NS = 2_000
_USUAL_GAP_NS = 1_000
# A start this much later than usual had a reason that the known edges do not show.
UNEXPLAINED_NS = 20_000
# Work that shares its engine for more than this part of its time really runs beside other work.
_CONCURRENT_SHARE = 0.1


class DeviceEdges:
    """`edges` carry their usual lags. `engine` and `ordered_by` are by operation, as `free_engines` takes them."""

    def __init__(self, workload: Workload, tasks: Tasks, launch_of_op: Ints) -> None:
        self._workload = workload
        self._ops = workload.activity.ops
        self._spans = workload.spans
        self._numbers = np.arange(len(workload))
        dependencies, rows = workload.analysis.dependencies, workload.rows
        self._stream = dependencies.streams.of_op[rows]
        previous = workload.position(dependencies.streams.previous(rows))
        launch_lag, self._gap = self._usual_lags(take(tasks.observed.end, launch_of_op, BEFORE_ALL), previous)
        self.engine, self.ordered_by = self._engines()

        barring, barred = default_stream_barriers(self._ops, dependencies.streams, rows)
        events = dependencies.event_edges
        known = Edges.join(
            Edges.of(launch_of_op, self._numbers, Dependency.LAUNCH, launch_lag),
            self._turns(),
            self._between(workload.position(barring), workload.position(barred), Dependency.DEFAULT_STREAM),
            self._between(workload.position(events.source), workload.position(events.target), Dependency.EVENT),
            Edges.of(previous, self._numbers, Dependency.STREAM, self._gap),
        )
        explained = max_by(known.target, tasks.observed.end[known.source] + known.lag, len(workload))
        self.edges = Edges.join(known, self._timing_edges(explained))

    def _between(self, source: Ints, target: Ints, dependency: Dependency) -> Edges:
        """Edges between operations, less any that the capture contradicts."""
        edges = Edges.of(source, target, dependency, self._gap[target])
        return edges[(edges.source < edges.target) & (self._spans.end[edges.source] <= self._spans.start[edges.target])]

    def _usual_lags(self, launched: Ints, previous: Ints) -> tuple[Ints, Ints]:
        """By operation: how long its kind usually takes to start on an idle device, and behind another operation."""
        rows, start = self._workload.rows, self._spans.start
        device_free = np.append(BEFORE_ALL, np.maximum.accumulate(self._spans.end)[:-1])
        stream_free = take(self._spans.end, previous, BEFORE_ALL)
        on_idle_device = (self._ops.submit[rows] > device_free) & (np.abs(start - launched) < LAUNCH_LIMIT_NS)
        launch_lag, gap = np.zeros((2, len(rows)), np.int64)
        for kind in Kind:
            of_kind = self._ops.kind[rows] == kind
            direct = of_kind & ~self._ops.pageable[rows]
            launches = (start - launched)[direct & on_idle_device]
            launch_lag[of_kind] = usual = median(launches) if len(launches) else _USUAL_LAUNCH_NS
            queued = direct & (stream_free > launched + max(usual, 0)) & (start < stream_free + LAUNCH_LIMIT_NS)
            gap[of_kind] = max(median((start - stream_free)[queued]), 0) if queued.any() else _USUAL_GAP_NS
        return launch_lag, gap

    def _engines(self) -> tuple[Ints, Ints]:
        rows = self._workload.rows
        engine = np.full(len(rows), -1)
        for place, (device, timeline) in enumerate(self._workload.analysis.devices.whole.items()):
            here = np.flatnonzero(self._ops.device[rows] == device)
            local = engine_of(self._ops.kind[rows[here]], timeline.copy_engines)
            engine[here] = np.where(local >= 0, place * len(Kind) + local, -1)
        shared = np.zeros(len(rows), np.int64)
        for number in np.unique(engine[engine >= 0]):
            users = np.flatnonzero(engine == number)
            spans = self._spans[users]
            cover, running = depth(spans)
            shared[users] = RunningTotal(cover[running > 1]).within(spans)
            # Work that ran beside other work can again, and its length already shows what that costs.
            beside = shared[users] > _CONCURRENT_SHARE * spans.lengths
            beside[1:] |= spans.start[1:] < np.maximum.accumulate(np.where(beside, BEFORE_ALL, spans.end))[:-1]
            engine[users[beside]] = -1
        # One thread's work reaches an engine in a fixed order, unless its streams are seen to run side by side.
        return engine, np.where(self._on_concurrent_stream(shared), -1, self._ops.thread[rows])

    def _on_concurrent_stream(self, shared: Ints) -> Mask:
        count = len(self._workload.analysis.dependencies.streams)
        busy = sum_by(self._stream, self._spans.lengths, count)
        return (sum_by(self._stream, shared, count) > _CONCURRENT_SHARE * busy)[self._stream]

    def _turns(self) -> Edges:
        """From each operation to the next on its engine, in the order in which they were served."""
        order = np.argsort(self.engine, kind="stable")
        ahead, behind = order[:-1], order[1:]
        same = (self.engine[ahead] == self.engine[behind]) & (self.engine[ahead] >= 0)
        return Edges.of(ahead[same], behind[same], Dependency.ENGINE, self._gap[behind[same]])

    def _timing_edges(self, explained: Ints) -> Edges:
        """For a late start: what ended just before it, on the same device or in the same process."""
        rows, spans = self._workload.rows, self._spans
        late = np.flatnonzero((spans.start - explained >= UNEXPLAINED_NS) & ~self._ops.pageable[rows])
        start = spans.start[late]
        on_device, in_process = (
            latest_by_key(key[rows], spans.end, key[rows[late]], start) for key in (self._ops.device, self._ops.pid)
        )
        process_is_later = take(spans.end, in_process, BEFORE_ALL) > take(spans.end, on_device, BEFORE_ALL)
        source = np.where(process_is_later, in_process, on_device)
        close = take(spans.end, source, BEFORE_ALL) > np.maximum(explained[late], start - LAUNCH_LIMIT_NS)
        return self._between(source[close], late[close], Dependency.TIMING)
