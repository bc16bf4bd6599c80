"""Puts host threads into the task graph. Their own work is kept, and their waits for the device are recomputed."""

from collections import defaultdict

import numpy as np

from tracekit.core.arrays import BEFORE_ALL, Ints, max_by
from tracekit.core.intervals import Intervals, RunningTotal, union
from tracekit.options.changes import Changes
from tracekit.replay.costs import HostCosts
from tracekit.replay.device_graph import DeviceGraph
from tracekit.replay.schedule import TaskGraph
from tracekit.replay.workload import HostEvent, Step, Workload
from tracekit.trace.roles import Role

_CALL_NS = 4_000
# Under --graph, a longer pause between two launches is real work and not the cost of launching.
GRAPHED_PAUSE_NS = 1_000_000
# A period of fewer operations is unrolled into one graph.
_LEAST_GRAPH = 10


class HostGraph:
    """Each event is a task (the work before it, then its own cost), and a second task if it waits."""

    def __init__(self, workload: Workload, changes: Changes, device: DeviceGraph, graph: TaskGraph) -> None:
        self._workload, self._changes, self._device, self._graph = workload, changes, device, graph
        self._events, self._activity = workload.events, workload.analysis.activity
        ops, rows = self._activity.ops, workload.rows
        self._pageable, self._computes = ops.pageable[rows].tolist(), ops.computes[rows].tolist()
        self._place = {id(event): place for place, event in enumerate(self._events)}
        self.cost, self.task, self.done = ([0] * len(self._events) for _ in range(3))
        self._earlier, self._awaited = self._predecessors(), self._waits()
        self._add_tasks()
        self._add_edges()

    def _predecessors(self) -> list[list[int]]:
        """The event before on the thread, then any on another thread that handed the same request over since."""
        on_thread: dict[int, int] = {}
        in_slot: dict[int, int] = {}
        found = []
        for place, event in enumerate(self._events):
            own, other = on_thread.get(event.thread, -1), in_slot.get(event.slot, -1)
            earlier = [own] if own >= 0 else []
            if other not in (-1, own) and event.slot >= 0 and event.step != Step.WAKE:
                since = self._events[own].end if own >= 0 else BEFORE_ALL
                if since < self._events[other].end <= event.start:
                    earlier.append(other)
            found.append(earlier)
            on_thread[event.thread] = place
            if event.step != Step.WAKE:
                in_slot[event.slot] = place
        return found

    def _waits(self) -> list[list[int]]:
        """The operations that each event waits for."""
        device, workload = self._device, self._workload
        stream_of = workload.analysis.dependencies.streams.of_op[workload.rows].tolist()
        pids, names, name = self._activity.threads.pid.tolist(), self._activity.calls.names, self._activity.calls.name
        latest: dict[int, dict[int, int]] = defaultdict(dict)
        found = []
        for event in self._events:
            awaited = list(event.awaited)
            if event.role in (Role.DEVICE_SYNC, Role.FREE):
                awaited = list(latest[pids[event.thread]].values())
                if event.role == Role.FREE and any(device.end[op] > event.end for op in awaited):
                    awaited = []
            awaited = [op for op in awaited if device.end[op] <= event.end]
            if event.role == Role.PAGEABLE_COPY and self._changes.pin_memory:
                awaited += [] if "Async" in names[name[event.call]] else event.launched
            elif event.role in (Role.PAGEABLE_COPY, Role.BLOCKING_COPY, Role.BLOCKING_MEMSET):
                awaited += [op for op in event.launched if device.start[op] < event.end]
            for op in event.launched:
                latest[pids[event.thread]][stream_of[op]] = op
            found.append(awaited)
        return found

    def _add_tasks(self) -> None:
        events, costs, changes = self._events, HostCosts(self._workload, self._changes), self._changes
        before = [events[earlier[-1]] if earlier else None for earlier in self._earlier]
        thread = np.array([event.thread for event in events], np.int64)
        spans = Intervals.of(*((event.start, event.end) for event in events))
        pauses = Intervals(
            np.array([(one.end if one else event.start) for one, event in zip(before, events, strict=True)], np.int64),
            spans.start,
        )
        handing = np.array([(one or event).thread for one, event in zip(before, events, strict=True)], np.int64)
        # Across a hand-over, either thread may have been the one at work.
        plain, mine, theirs = np.maximum(pauses.lengths, 0), costs.scaled(thread, pauses), costs.scaled(handing, pauses)
        leads = np.where(np.abs(mine - plain) >= np.abs(theirs - plain), mine, theirs).tolist()
        lengths, releases = costs.scaled(thread, spans).tolist(), self._arrivals(thread, pauses)
        period = self._workload.analysis.alignment.source.period_operations
        tight_loop = period is not None and period < _LEAST_GRAPH
        for place, event in enumerate(events):
            lead, cost, last = leads[place], lengths[place], before[place]
            self._device_lags(event, cost)
            waited = event.waker or any(self._device.end[op] > event.start for op in self._awaited[place])
            if waited or (event.role == Role.PAGEABLE_COPY and changes.pin_memory):
                cost = min(cost, _CALL_NS)
            if (
                changes.graph
                and last
                and self._is_graphed(event)
                and self._is_graphed(last)
                and (last.slot == event.slot or tight_loop)
                and lead <= GRAPHED_PAUSE_NS
            ):
                lead = cost = 0
            if place in releases:
                lead = 0 if releases[place] == event.start else lead
            self.cost[place] = cost
            core = ("thread", event.thread) if changes.overlap else None
            self.task[place] = self.done[place] = self._graph.add(lead + cost, event.start - lead, core)
            if place in releases:
                self._graph.release(self.task[place], releases[place] - lead if last else event.start)
            # The replayed requests begin when they did. A host that got there sooner would only queue for longer.
            if event.start <= self._workload.start:
                self._graph.release(self.task[place], event.start - lead)
            if self._awaited[place] or event.waker:
                self.done[place] = self._graph.add(0, event.end)
                self._graph.after(self.done[place], self.task[place])

    def _device_lags(self, event: HostEvent, scaled_length: int) -> None:
        """Work that starts only as its call ends moves with the call's length."""
        length = event.end - event.start
        for op in event.launched if scaled_length != length and event.role == Role.LAUNCH else ():
            inside = min(self._device.submit_lag[op], length)
            self._device.submit_lag[op] += inside * scaled_length // length - inside

    def _is_graphed(self, event: HostEvent) -> bool:
        pinned = (
            event.role == Role.PAGEABLE_COPY and self._changes.pin_memory and not self._awaited[self._place[id(event)]]
        )
        return event.slot >= 0 and (event.role in (Role.LAUNCH, Role.ASYNC_MEMORY) or pinned)

    def _arrivals(self, thread: Ints, pauses: Intervals) -> dict[int, int]:
        """Where arrivals are known, the earliest start of each batch: as observed if its thread was waiting for it."""
        requests, owners = self._workload.analysis.requests, self._workload.analysis.alignment.owners
        if not requests.membership:
            return {}
        complete = max_by(requests.membership.batch, requests.spans.start[requests.membership.request], len(owners))
        opens = np.array([place for place, event in enumerate(self._events) if event.step == Step.OPEN], np.int64)
        ready, pause = complete[[self._events[place].slot for place in opens]], pauses[opens]
        asleep = RunningTotal(union(self._activity.os_calls.placed())).within(
            self._activity.threads.axis.place(thread[opens], pause)
        )
        waited = (2 * asleep > pause.lengths) | (ready > pause.start)
        return dict(zip(opens.tolist(), np.where(waited, pause.end, ready).tolist(), strict=True))

    def _add_edges(self) -> None:
        events, graph, device = self._events, self._graph, self._device
        handovers = self._handovers() if self._changes.overlap else {}
        for place, event in enumerate(events):
            for one in self._earlier[place]:
                if events[one].slot != event.slot and event.slot >= 0 and events[one].slot in handovers:
                    graph.after(self.task[place], handovers[events[one].slot])
                else:
                    graph.after(self.task[place], self.done[one], min(event.start - events[one].end, 0))
            for op in event.launched:
                graph.after(op, self.task[place], device.submit_lag[op] - self.cost[place])
            if event.waker:
                graph.after(self.done[place], self.done[self._place[id(event.waker)]], event.end - event.waker.end)
            if awaited := self._awaited[place]:
                returns = event.end - max(event.start, *(device.end[op] for op in awaited))
                if event.role == Role.PAGEABLE_COPY and self._changes.pin_memory:
                    returns = _CALL_NS
                for op in awaited:
                    if not device.independent(event.slot, op):
                        graph.after(self.done[place], op, device.scaled_lag(op, device.end[op] + returns))
        if self._changes.overlap:
            self._limit_buffers()

    def _handovers(self) -> dict[int, int]:
        """Under --overlap, the task after which a thread turns to the next request: its last kernel launch."""
        handovers: dict[int, int] = {}
        for place, event in enumerate(self._events):
            # The driver holds the thread for the whole of a pageable copy.
            if not self._changes.pin_memory and any(self._pageable[op] for op in event.launched):
                handovers[event.slot] = self.done[place]
            elif any(self._computes[op] for op in event.launched) or event.slot not in handovers:
                handovers[event.slot] = self.task[place]
        handovers.pop(-1, None)
        return handovers

    def _limit_buffers(self) -> None:
        """Two buffers each way: a request needs the input buffer, then the output buffer, of the one two before it."""
        device, owners = self._device, self._workload.analysis.alignment.owners
        first_event: dict[int, int] = {}
        launched: dict[int, list[int]] = defaultdict(list)
        for place, event in enumerate(self._events):
            first_event.setdefault(event.slot, place)
            launched[event.slot] += event.launched
        lanes: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for slot, ops in launched.items():
            kernels = sorted(op for op in ops if self._computes[op])
            if slot < 0 or not kernels:
                continue
            lane, place = lanes[owners.lane[slot], owners.thread[slot]], first_event[slot]
            needs = [(kernels[0], device.start[kernels[0]], last_kernel) for last_kernel, _ in lane[-1:]]
            for last_kernel, last_op in lane[-2:-1]:
                needs += [
                    (self.task[place], self._events[place].start, last_kernel),
                    (kernels[0], device.start[kernels[0]], last_op),
                ]
            # A program that already ran further ahead has the buffers for it.
            for task, observed, op in needs:
                if device.end[op] <= observed:
                    self._graph.after(task, op)
            lane.append((kernels[-1], max(ops, key=device.end.__getitem__)))
