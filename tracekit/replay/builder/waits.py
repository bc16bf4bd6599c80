"""Tells which CUDA calls wait, and for what. The rest of a call's time is its own cost."""

from typing import NamedTuple

import numpy as np

from tracekit.align.events.ordering import drained_by
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, find, latest_by_key, nearest_rank, run_heads, run_tails, take
from tracekit.core.intervals import RunningTotal, touches, union
from tracekit.replay.graph import Dependency
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS
from tracekit.trace.roles import SYNCHRONIZING, Role, has_role

# A thread that resumes this soon after something ended was woken by it.
WAKE_UP_NS = 500_000
# A slow launch waited for the device if that was busy for this much of it.
_BUSY_SHARE = 0.9
# The driver queues about a thousand launches. From this depth on, a launch may have waited for room.
_DEEP_QUEUE = 500
# A launch into a deep queue waited if it took this many times as long as the quickest tenth do.
_SLOWED_FACTOR = 2
_QUICK_PERCENT = 10
# So many queries in a row are a loop that polls.
_LEAST_POLLS = 4


class Waits(NamedTuple):
    """Pairs of a row of `activity.calls` and an operation of the workload that it waits for."""

    call: Ints
    op: Ints
    dependency: Dependency


class Locks(NamedTuple):
    """Pairs of rows of `activity.calls`: one that was blocked, and the pageable copy that held the driver meanwhile."""

    call: Ints
    holder: Ints


class Polls(NamedTuple):
    """Loops of queries: the first and the last row of each in `activity.calls`, and the operation that it polled."""

    first: Ints
    last: Ints
    op: Ints


class CallWaits:
    """`calls` are the rows of `activity.calls` that the graph needs: those that launch, and those that may wait."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._activity = activity = workload.activity
        self._spans = activity.calls.spans
        self._launch = activity.ops.call[workload.rows]
        near = workload.calls[self._spans.start[workload.calls] >= workload.host_start]
        waiting = near[has_role(activity.call_role[near], *SYNCHRONIZING, Role.FREE)]
        self.calls = np.union1d(waiting, self._launch[self._launch >= 0])
        self._role = activity.call_role[self.calls]
        self.own_copies = self._own_copies()
        self.locks = self._locks()
        self.waits = [self.own_copies, self._synchronizations(), *self._drains(), self._full_queue()]
        self.polls = self._polls(near)

    def _pid(self, calls: Ints) -> Ints:
        return self._activity.threads.pid[self._activity.calls.thread[calls]]

    def _last_ended(self, calls: Ints) -> Ints:
        """Of the operations submitted before each call, the row of the last that ended by its return."""
        dependencies = self._workload.analysis.dependencies
        return dependencies.last_ended(self._pid(calls), self._spans.end[calls], self._spans.start[calls])

    def _waits(self, calls: Ints, rows: Ints, dependency: Dependency) -> Waits:
        """Waits for rows of `activity.ops`, less those outside the workload and those that outlast the call."""
        op = self._workload.position(rows)
        kept = (op >= 0) & (self._workload.spans.end[op] <= self._spans.end[calls])
        return Waits(calls[kept], op[kept], dependency)

    def _own_copies(self) -> Waits:
        role = take(self._activity.call_role, self._launch, Role.OTHER)
        blocks = has_role(role, Role.PAGEABLE_COPY, Role.BLOCKING_COPY, Role.BLOCKING_MEMSET)
        # A small copy is only put into a buffer, and its call returns before it starts.
        op = np.flatnonzero(blocks & (self._workload.spans.start < take(self._spans.end, self._launch, BEFORE_ALL)))
        return Waits(self._launch[op], op, Dependency.OWN_COPY)

    def _synchronizations(self) -> Waits:
        calls = self.calls[has_role(self._role, Role.STREAM_SYNC, Role.EVENT_SYNC)]
        awaited, known = self._workload.analysis.dependencies.awaited(calls)
        awaited[~known] = self._last_ended(calls[~known])
        return self._waits(calls, awaited, Dependency.SYNC)

    def _drains(self) -> list[Waits]:
        """Calls that wait for the whole device. A free does only if nothing submitted before it outlasts it."""
        workload, ops = self._workload, self._activity.ops
        frees = self.calls[self._role == Role.FREE]
        last_submitted = latest_by_key(
            ops.pid[workload.rows],
            np.maximum(ops.submit[workload.rows], workload.host_start),
            self._pid(frees),
            self._spans.start[frees],
        )
        frees = frees[take(workload.spans.end, last_submitted, BEFORE_ALL) <= self._spans.end[frees]]
        found = []
        for calls in (self.calls[self._role == Role.DEVICE_SYNC], frees):
            thread = self._activity.calls.thread[calls]
            for number in np.unique(thread):
                streams = workload.analysis.dependencies.streams
                rows, waiting = drained_by(self._activity, streams, workload.rows, calls[thread == number])
                found.append(self._waits(waiting, rows, Dependency.SYNC))
        return found

    def _locks(self) -> Locks:
        """A pageable copy holds a lock in the driver, so another thread's call gets through only as it returns."""
        holders = np.intersect1d(self.own_copies.call, self.calls[self._role == Role.PAGEABLE_COPY])
        calls = self.calls[~has_role(self._role, *SYNCHRONIZING)]
        resumed = self._spans.end[calls]
        own = find(calls, self.own_copies.call)
        resumed[own] = self._workload.spans.start[self.own_copies.op]
        latest = latest_by_key(self._pid(holders), self._spans.end[holders], self._pid(calls), resumed)
        holder = take(holders, latest, -1)
        released = take(self._spans.end, holder, BEFORE_ALL)
        thread = self._activity.calls.thread
        blocked = (released > self._spans.start[calls] + LAUNCH_LIMIT_NS) & (resumed - released < WAKE_UP_NS)
        blocked &= thread[holder] != thread[calls]
        return Locks(calls[blocked], holder[blocked])

    def _full_queue(self) -> Waits:
        """Launches that waited for room in the driver's queue. Older captures show only that they were slow."""
        activity, analysis = self._activity, self._workload.analysis
        calls = np.setdiff1d(self.calls[has_role(self._role, Role.LAUNCH, Role.ASYNC_MEMORY)], self.locks.call)
        spans, placed = self._spans[calls], activity.calls.placed(calls)
        busy = RunningTotal(union(self._workload.spans)).within(spans)
        held = (spans.lengths > LAUNCH_LIMIT_NS) & (busy >= _BUSY_SHARE * spans.lengths)
        held |= self._slowed_by_deep_queue(calls)
        loads, loading_thread = analysis.module_loads
        held &= ~touches(placed, union(activity.threads.axis.place(loading_thread, loads)))
        held |= touches(placed, union(activity.overhead.placed(activity.overhead.named("command_buffer_full"))))
        return self._waits(calls[held], self._last_ended(calls[held]), Dependency.FULL_QUEUE)

    def _slowed_by_deep_queue(self, calls: Ints) -> Mask:
        if len(calls) < _DEEP_QUEUE:
            return np.zeros(len(calls), bool)
        spans = self._spans[calls]
        done = np.zeros(len(calls), np.int64)
        place = find(calls, self._launch)
        np.maximum.at(done, place[place >= 0], self._workload.spans.end[place >= 0])
        queued = np.searchsorted(np.sort(spans.start), spans.start) - np.searchsorted(np.sort(done), spans.start)
        quick = np.sort(spans.lengths)[nearest_rank(len(calls), _QUICK_PERCENT)]
        return (queued >= _DEEP_QUEUE) & (spans.lengths > _SLOWED_FACTOR * quick)

    def _polls(self, near: Ints) -> Polls:
        """Runs of queries that stop as an operation ends."""
        calls = self._activity.calls
        is_query = np.array([name.endswith(("StreamQuery", "EventQuery")) for name in calls.names], bool)
        queries = near[is_query[calls.name[near]] & np.isin(calls.thread[near], calls.thread[self.calls])]
        runs = (queries - np.arange(len(queries)), calls.thread[queries])
        first, last = queries[run_heads(*runs)], queries[run_tails(*runs)]
        is_loop = last - first + 1 >= _LEAST_POLLS
        first, last = first[is_loop], last[is_loop]
        dependencies = self._workload.analysis.dependencies
        op = self._workload.position(
            dependencies.last_ended(self._pid(first), self._spans.end[last], self._spans.start[first])
        )
        # The last query but one may miss an operation that has only just ended.
        ended_it = take(self._workload.spans.end, op, BEFORE_ALL) > self._spans.start[last - 2]
        return Polls(first[ended_it], last[ended_it], op[ended_it])
