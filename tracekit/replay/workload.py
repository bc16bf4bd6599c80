"""The stretch of a capture that is replayed: its operations, and the host events that order them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Ints, Mask, find, take
from tracekit.core.columns import numbers
from tracekit.core.intervals import RunningTotal, touches, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, Kind
from tracekit.trace.roles import SYNCHRONIZING, Role, has_role

# An OS wait that ends this soon after a synchronisation returns on another thread was woken by it.
_WAKE_UP_NS = 500_000
_WAITING = (*SYNCHRONIZING, Role.FREE)


class Step(Enum):
    # In this order at equal times.
    CLOSE = auto()
    OPEN = auto()
    CALL = auto()
    WAKE = auto()


@dataclass(slots=True)
class HostEvent:
    """`slot` is the owner on whose behalf the thread is working, or -1. Operations are positions in the workload."""

    step: Step
    start: int
    end: int
    thread: int
    slot: int = -1
    call: int = -1
    role: int = Role.OTHER
    launched: list[int] = field(default_factory=list)
    awaited: list[int] = field(default_factory=list)
    waker: "HostEvent | None" = None


class Sample(NamedTuple):
    requests: Ints
    operations: int


def choose_sample(analysis: Analysis, most_operations: int) -> Sample:
    """All requests in the statistics or, if they own too much, a run of them from the middle."""
    rows, spans = np.flatnonzero(analysis.groups.everyone), analysis.requests.spans
    ops = analysis.activity.ops
    starts, ends = spans.start[rows], np.maximum.accumulate(spans.end[rows])

    def started_by(times: Ints) -> Ints:
        counts = [np.searchsorted(ops.spans.start[device], times) for device in ops.on_device.values()]
        return np.sum(counts, axis=0)

    before, through = started_by(starts), started_by(ends)
    if through[-1] - before[0] <= most_operations:
        return Sample(rows, int(through[-1] - before[0]))
    first = int(np.searchsorted(before, (before[0] + through[-1] - most_operations) // 2))
    first = min(first, len(rows) - 1)
    stop = max(int(np.searchsorted(through, before[first] + most_operations, "right")), first + 1)
    return Sample(rows[first:stop], int(through[stop - 1] - before[first]))


class Workload:
    def __init__(self, analysis: Analysis, requests: Ints) -> None:
        self.analysis, self.requests = analysis, requests
        alignment, ops = analysis.alignment, analysis.activity.ops
        chosen = np.isin(np.arange(len(analysis.requests)), requests)
        self.owners: Mask = alignment.steps.worst(analysis.requests.owners_of(chosen, len(alignment.owners))) > 0
        extent = union(analysis.requests.spans[requests], alignment.owners.spans[self.owners])
        self._low, self._high = int(extent.start[0]), int(extent.end[-1])
        self.start = self._low
        rows = np.flatnonzero((ops.spans.end >= self._low) & (ops.spans.start <= self._high) & ~ops.migration)
        self._by_row = rows
        self.rows: Ints = rows[np.argsort(ops.spans.start[rows], kind="stable")]
        self._position = np.argsort(self.rows, kind="stable")
        self._low = int(ops.submit[rows].min(initial=self._low, where=ops.call[rows] >= 0))
        self.events = self._host_events()

    def position(self, rows: Ints) -> Ints:
        """Where operations stand in the workload, or -1."""
        return take(self._position, find(self._by_row, rows), -1)

    @cached_property
    def collectives(self) -> list[list[int]]:
        """The n-th communication kernel on each device of a step, where they all run at one time."""
        alignment, ops = self.analysis.alignment, self.analysis.activity.ops
        owner, device = alignment.owners.of_op[self.rows], ops.device[self.rows]
        groups: dict[tuple[int, int], list[int]] = defaultdict(list)
        seen: Counter[tuple[int, int]] = Counter()
        chosen = (owner >= 0) & (ops.kind[self.rows] == Kind.COMMUNICATION) & ops.computes[self.rows]
        for op in np.flatnonzero(chosen).tolist():
            groups[alignment.steps.step[owner[op]], seen[owner[op], device[op]]].append(op)
            seen[owner[op], device[op]] += 1
        spans = ops.spans[self.rows]
        return [
            group for group in groups.values() if len(group) > 1 and spans.start[group].max() <= spans.end[group].min()
        ]

    def _host_events(self) -> list[HostEvent]:
        calls = self._calls()
        events = [*calls, *self._range_edges()]
        events += self._wake_ups(calls, {event.thread for event in events})
        events.sort(key=lambda event: (event.start, event.step.value, event.call))
        current: dict[int, int] = {}
        for event in events:
            if event.slot < 0:
                event.slot = current.get(event.thread, -1)
            current[event.thread] = event.slot
        return events

    def _calls(self) -> list[HostEvent]:
        activity, dependencies = self.analysis.activity, self.analysis.dependencies
        calls, launch = activity.calls, activity.ops.call[self.rows]
        near = np.flatnonzero((calls.spans.start >= self._low) & (calls.spans.start <= self._high))
        rows = np.union1d(near[has_role(activity.call_role[near], *_WAITING)], launch[launch >= 0])
        spans, role = calls.spans[rows], activity.call_role[rows]
        columns = (spans.start, spans.end, calls.thread[rows], rows, role)
        events = [
            HostEvent(Step.CALL, start, end, thread, call=call, role=role)
            for start, end, thread, call, role in zip(*(column.tolist() for column in columns), strict=True)
        ]
        owners = self.analysis.alignment.owners.of_op[self.rows].tolist()
        for op, place in enumerate(find(rows, launch).tolist()):
            if place >= 0:
                events[place].launched.append(op)
                events[place].slot = owners[op]

        awaited, known = dependencies.awaited(rows)
        guess = np.flatnonzero(~known & (has_role(role, Role.STREAM_SYNC, Role.EVENT_SYNC) | self._held_back(rows)))
        awaited[guess] = dependencies.last_ended(
            activity.threads.pid[calls.thread[rows[guess]]], spans.end[guess], spans.start[guess]
        )
        for event, op in zip(events, self.position(awaited).tolist(), strict=True):
            if op >= 0:
                event.awaited.append(op)
        return events

    def _held_back(self, rows: Ints) -> Mask:
        """Launches that blocked on a full command buffer. Older captures show only a long call and a busy device."""
        activity = self.analysis.activity
        spans, overhead = activity.calls.spans[rows], activity.overhead
        busy = RunningTotal(union(activity.ops.spans[self.rows])).within(spans)
        placed, loads = activity.calls.placed(rows), self.analysis.module_loads
        held = (spans.lengths > LAUNCH_LIMIT_NS) & (busy >= 0.9 * spans.lengths)
        held &= ~touches(placed, union(activity.threads.axis.place(loads[1], loads[0])))
        held |= touches(placed, union(overhead.placed(overhead.named("command_buffer_full"))))
        return held & has_role(activity.call_role[rows], Role.LAUNCH, Role.ASYNC_MEMORY)

    def _range_edges(self) -> list[HostEvent]:
        activity, owners = self.analysis.activity, self.analysis.alignment.owners
        near = (owners.host.end >= self._low) & (owners.host.start <= self._high)
        rows = np.flatnonzero((owners.range_row >= 0) & (near | self.owners))
        ranges = activity.ranges.table.select(["tid", "end_tid"]).take(owners.range_row[rows])
        # A range that ends on another thread does not hold up the one that began it, so its end stands apart.
        closer = np.where(numbers(ranges, "tid") == numbers(ranges, "end_tid"), owners.thread[rows], -1 - rows)
        columns = (rows, owners.host.start[rows], owners.host.end[rows], owners.thread[rows], closer)
        events = []
        for owner, start, end, thread, ending_thread in zip(*(column.tolist() for column in columns), strict=True):
            events.append(HostEvent(Step.OPEN, start, start, thread, owner))
            events.append(HostEvent(Step.CLOSE, max(end, start + 1), max(end, start + 1), ending_thread, owner))
        return events

    def _wake_ups(self, calls: list[HostEvent], threads: set[int]) -> list[HostEvent]:
        activity = self.analysis.activity
        syncs = sorted(
            (call for call in calls if call.role in (*SYNCHRONIZING, Role.BLOCKING_COPY, Role.PAGEABLE_COPY)),
            key=lambda call: call.end,
        )
        waits = activity.os_calls
        rows = np.flatnonzero(
            (waits.spans.end >= self._low) & (waits.spans.start <= self._high) & np.isin(waits.thread, list(threads))
        )
        # The driver's own waits inside a CUDA call belong to that call.
        rows = rows[
            ~touches(
                waits.placed(rows), union(activity.calls.placed(np.array([call.call for call in calls], np.int64)))
            )
        ]
        returned = np.array([call.end for call in syncs], np.int64)
        stop = np.searchsorted(returned, waits.spans.end[rows], "right")
        first = np.searchsorted(returned, np.maximum(waits.spans.end[rows] - _WAKE_UP_NS, waits.spans.start[rows]))
        pids = activity.threads.pid.tolist()
        launchers = {pids[call.thread] for call in calls}
        alignment, events = self.analysis.alignment, []
        ranked = np.flatnonzero(self.owners & (alignment.steps.ranks > 1))
        leaders = {
            int(alignment.owners.pid[one]): int(alignment.owners.pid[alignment.steps.step[one]]) for one in ranked
        }
        for row, earliest, latest in zip(rows.tolist(), first.tolist(), stop.tolist(), strict=True):
            thread = int(waits.thread[row])
            pid, others = pids[thread], [sync for sync in syncs[earliest:latest] if sync.thread != thread]
            # Another process is the waker only for a front end, or for a rank that follows it.
            wakers = [sync for sync in others if pids[sync.thread] == pid] or [
                sync
                for sync in others
                if pid not in launchers or leaders.get(pids[sync.thread], -1) == leaders.get(pid, pid)
            ]
            if wakers:
                start, end = int(waits.spans.start[row]), int(waits.spans.end[row])
                events.append(HostEvent(Step.WAKE, start, end, thread, waker=wakers[-1]))
        return events
