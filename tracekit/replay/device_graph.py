"""Puts operations into the task graph. Each edge's lag is set so that, with no change, the replay is the capture."""

import itertools
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import BEFORE_ALL, Ints, median, take
from tracekit.core.intervals import RunningTotal, depth
from tracekit.options.changes import Changes
from tracekit.replay.schedule import TaskGraph
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, TRANSFERS, Kind

_USUAL_LAUNCH_NS, _USUAL_GAP_NS = 5_000, 1_000
# A start this much later than usual had a reason that the known edges do not show.
_UNEXPLAINED_NS = 20_000
_CONCURRENT_SHARE = 0.1


class _Usual(NamedTuple):
    """How long a kind of operation takes to start: after its call, and after what it waited for."""

    launch: int
    gap: int


class DeviceGraph:
    """Operation i of the workload is task i. `submit_lag` is for the host's side to use."""

    def __init__(
        self, workload: Workload, changes: Changes, durations: Ints, slots: list[int], graph: TaskGraph
    ) -> None:
        self._workload, self._changes, self._slots, self._graph = workload, changes, slots, graph
        ops, rows = workload.analysis.activity.ops, workload.rows
        self.start: list[int] = ops.spans.start[rows].tolist()
        self.end: list[int] = ops.spans.end[rows].tolist()
        self.duration: list[int] = durations.tolist()
        self.submit_lag = [0] * len(rows)
        self._submit, self._kind, self._device = (
            ops.submit[rows].tolist(),
            ops.kind[rows].tolist(),
            ops.device[rows].tolist(),
        )
        self._pid, self._pageable = ops.pid[rows].tolist(), ops.pageable[rows].tolist()
        self._by_end = sorted(range(len(rows)), key=self.end.__getitem__)
        self._ends = [self.end[op] for op in self._by_end]
        self._usual = self._usual_delays()
        self._turns = self._number_slots() if changes.overlap else {}
        self._add_all()

    def scaled_lag(self, op: int, time: int) -> int:
        """From an operation's end to an observed time. A time inside the operation keeps its relative place."""
        lag, length = time - self.end[op], self.end[op] - self.start[op]
        return lag * self.duration[op] // length if lag < 0 and length else lag

    def independent(self, slot: int, op: int) -> bool:
        """Under --overlap, a request does not wait for the one just before it, nor for another thread's."""
        other = self._slots[op]
        if not self._changes.overlap or slot == other or min(slot, other) < 0:
            return False
        (lane, turn), (other_lane, other_turn) = self._turns[slot], self._turns[other]
        return lane != other_lane or turn - other_turn < 2

    def _number_slots(self) -> dict[int, tuple[tuple[int, int], int]]:
        owners, turns = self._workload.analysis.alignment.owners, {}
        counters: dict[tuple[int, int], Iterator[int]] = defaultdict(itertools.count)
        for slot in sorted({*self._slots, *(event.slot for event in self._workload.events)} - {-1}):
            lane = int(owners.lane[slot]), int(owners.thread[slot])
            turns[slot] = lane, next(counters[lane])
        return turns

    def _usual_delays(self) -> list[_Usual]:
        ops, rows = self._workload.analysis.activity.ops, self._workload.rows
        start, submit = ops.spans.start[rows], ops.submit[rows]
        free = np.append(BEFORE_ALL, np.maximum.accumulate(ops.spans.end[rows])[:-1])
        previous = take(ops.spans.end, self._workload.analysis.dependencies.streams.previous(rows), BEFORE_ALL)
        usual = []
        for kind in Kind:
            chosen = (ops.kind[rows] == kind) & ~ops.pageable[rows]
            launches = (start - submit)[chosen & (submit > free) & (start < submit + LAUNCH_LIMIT_NS)]
            launch = max(median(launches), 0) if len(launches) else _USUAL_LAUNCH_NS
            gaps = (start - previous)[chosen & (previous > submit + launch) & (start < previous + LAUNCH_LIMIT_NS)]
            usual.append(_Usual(launch, max(median(gaps), 0) if len(gaps) else _USUAL_GAP_NS))
        return usual

    def _known_edges(self) -> list[list[int]]:
        """Stream order, the legacy default stream's barrier, and event waits."""
        workload, dependencies = self._workload, self._workload.analysis.dependencies
        streams, edges = dependencies.streams, dependencies.event_edges
        earlier: list[list[int]] = [[] for _ in self.start]
        latest: dict[int, int] = {}
        since_barrier: dict[int, dict[int, int]] = defaultdict(dict)
        stream_of, default, blocking = (
            streams.of_op[workload.rows].tolist(),
            streams.default.tolist(),
            streams.blocking.tolist(),
        )
        for op in sorted(range(len(earlier)), key=self._submit.__getitem__):
            stream = stream_of[op]
            barred = [latest.get(stream, -1)]
            if stream == default[stream]:
                barred += since_barrier.pop(stream, {}).values()
            elif blocking[stream]:
                barred.append(latest.get(default[stream], -1))
                since_barrier[default[stream]][stream] = op
            earlier[op] = [
                one for one in barred if 0 <= one < op and (stream_of[one] == stream or self.end[one] <= self.start[op])
            ]
            latest[stream] = op
        source, target = workload.position(edges.source), workload.position(edges.target)
        kept = (source >= 0) & (source < target)
        for one, op in zip(source[kept].tolist(), target[kept].tolist(), strict=True):
            earlier[op].append(one)
        return earlier

    def _engines(self) -> list[Hashable]:
        """What each operation takes turns on. Collectives and memsets run beside kernels, and take none."""
        analysis, rows = self._workload.analysis, self._workload.rows
        ops, engines = analysis.activity.ops, np.full(len(rows), None, object)
        spans, kind = ops.spans[rows], ops.kind[rows]
        for device, timeline in analysis.devices.whole.items():
            copies = [TRANSFERS] if timeline.copy_engines == 1 else [[direction] for direction in TRANSFERS]
            for kinds in ([Kind.KERNEL], *copies):
                users = np.flatnonzero((ops.device[rows] == device) & np.isin(kind, kinds))
                cover, open_count = depth(spans[users])
                # Work that really ran beside other work can again, and its length already shows what that costs.
                shared = RunningTotal(cover[open_count > 1]).within(spans[users])
                engines[users[shared <= _CONCURRENT_SHARE * spans[users].lengths]] = f"{device} {kinds[0]}"
        return engines.tolist()

    def _add_all(self) -> None:
        engines = self._engines()
        served: dict[Hashable, tuple[int, int]] = {}
        for op, earlier in enumerate(self._known_edges()):
            usual, engine = self._usual[self._kind[op]], engines[op]
            ahead, ahead_ready = served.get(engine, (-1, BEFORE_ALL))
            free = self.end[ahead] if ahead >= 0 else BEFORE_ALL
            ready = max([self._submit[op] + usual.launch, *(self.end[one] + usual.gap for one in earlier)])
            earlier += self._hidden_edge(op, max(ready, free + usual.gap))
            lags, self.submit_lag[op], turnaround = self._lags(op, earlier, free, usual)
            ready = max(
                [
                    self._submit[op] + self.submit_lag[op],
                    *(self.end[one] + lag for one, lag in zip(earlier, lags, strict=True)),
                ]
            )
            if engine is not None:
                if ahead >= 0 and ready < ahead_ready:
                    # The device did not serve these two in order of readiness, so their order is kept.
                    earlier, lags, ready = [*earlier, ahead], [*lags, turnaround], free + turnaround
                served[engine] = op, ready
            if self._pageable[op] and self._changes.pin_memory:
                lags, self.submit_lag[op] = (
                    [min(lag, usual.gap) for lag in lags],
                    min(self.submit_lag[op], usual.launch),
                )
            self._graph.add(self.duration[op], self.start[op], engine, turnaround)
            for one, lag in zip(earlier, lags, strict=True):
                if not self.independent(self._slots[op], one):
                    lag = min(lag, _USUAL_GAP_NS) if self._changes.graph and lag <= LAUNCH_LIMIT_NS else lag
                    self._graph.after(op, one, self.scaled_lag(one, self.end[one] + lag))

    def _hidden_edge(self, op: int, explained: int) -> list[int]:
        if self._pageable[op] or self.start[op] - explained < _UNEXPLAINED_NS:
            return []
        stop = bisect_right(self._ends, self.start[op])
        for one in reversed(self._by_end[max(stop - 8, 0) : stop]):
            related = self._device[one] == self._device[op] or self._pid[one] == self._pid[op]
            if related and one < op and self.end[one] > max(explained, self.start[op] - LAUNCH_LIMIT_NS):
                return [one]
        return []

    def _lags(self, op: int, earlier: list[int], free: int, usual: _Usual) -> tuple[list[int], int, int]:
        """After each earlier operation, after the call, and after the engine frees. The last keeps the slack."""
        start = self.start[op]
        times = [*(self.end[one] for one in earlier), self._submit[op], free]
        delays = [*[usual.gap] * len(earlier), usual.launch, usual.gap]
        if self._pageable[op] and max(times[:-1]) >= free:
            # Staging begins only when the stream is clear.
            delays[:-1] = [start - max(times[:-1])] * (len(times) - 1)
        lags = [min(delay, start - time) for time, delay in zip(times, delays, strict=True)]
        binding = max(range(len(times)), key=lambda place: times[place] + delays[place])
        if times[binding] > BEFORE_ALL:
            lags[binding] = start - times[binding]
        return lags[:-2], lags[-2], lags[-1]
