"""The steps of host threads: calls, the ends of waits, and the edges of units and of background jobs."""

from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import BEFORE_ALL, Ints, find, run_heads, take
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, concat
from tracekit.replay.builder.sleeps import Sleeps, find_sleeps
from tracekit.replay.builder.waits import CallWaits
from tracekit.replay.graph import Dependency, Edges, Step
from tracekit.replay.workload import Workload
from tracekit.trace.roles import SYNCHRONIZING, Role, has_role

# What a CUDA call costs when it has nothing to wait for.
CALL_NS = 4_000
# A range that covers more of the workload than this is a thread's whole life, and not one job.
_LONGEST_JOB_SHARE = 0.5


class Jobs(NamedTuple):
    """The tasks at which one thread's jobs of one name start and end, in order."""

    starts: Ints
    ends: Ints


class HostSteps:
    """Columns by step, as `Tasks` has them. Step i is task `len(workload) + i`.

    `waits` are the edges that end a wait. By operation, `launch_of_op` is the task that submits it, or -1.
    `staged` lists the pageable copies that hold their call, and `main_jobs` what each background thread spends
    most time on.
    """

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._activity = workload.activity
        self._count = len(workload)
        self._columns: list[tuple[Ints, Ints, Ints, Ints]] = []
        self._spans: list[Intervals] = []
        found = CallWaits(workload)
        self._add_calls(found)
        unit_threads = self._add_units()
        sleeps = find_sleeps(workload, np.union1d(self._activity.calls.thread[found.calls], unit_threads), found.calls)
        self.waits = Edges.join(self._call_waits(found), self._add_polls(found), self._add_sleeps(sleeps))
        self._add_jobs(np.union1d(self._foreground_launchers(), unit_threads))
        self.staged = found.own_copies.op[self._activity.ops.pageable[workload.rows[found.own_copies.op]]]
        self._chain()

    def _add(self, step: Step, spans: Intervals, thread: Ints, owner: Ints | int = -1, call: Ints | int = -1) -> Ints:
        """Adds steps, and returns their tasks."""
        zeros = np.zeros(len(spans), np.int64)
        self._columns.append((zeros + step, zeros + thread, zeros + owner, zeros + call))
        self._spans.append(spans)
        self._count += len(spans)
        return np.arange(self._count - len(spans), self._count)

    def _add_instants(
        self, step: Step, times: Ints, thread: Ints, owner: Ints | int = -1, call: Ints | int = -1
    ) -> Ints:
        return self._add(step, Intervals(times, times), thread, owner, call)

    def _foreground_launchers(self) -> Ints:
        rows = self._workload.rows
        return np.unique(self._activity.ops.thread[rows[self._workload.analysis.alignment.owners.of_op[rows] >= 0]])

    def _add_calls(self, found: CallWaits) -> None:
        """A call that may wait gets a second step, its return. If it did wait, its own cost is only the usual one."""
        workload, calls = self._workload, self._activity.calls
        self._calls = rows = found.calls
        spans = calls.spans[rows]
        self._launch = find(rows, self._activity.ops.call[workload.rows])
        launched = np.flatnonzero(self._launch >= 0)
        owner = np.full(len(rows), -1)
        owner[self._launch[launched]] = workload.analysis.alignment.owners.of_op[workload.rows[launched]]

        # Between a loader and the threads that it feeds, the lock is a matter of chance: such a wait keeps its length.
        foreground = self._foreground_launchers()
        by_chance = np.isin(calls.thread[found.locks.call], foreground)
        by_chance &= ~np.isin(calls.thread[found.locks.holder], foreground)
        self._locked = find(rows, found.locks.call[~by_chance])
        self._lock_holder = find(rows, found.locks.holder[~by_chance])

        returns = has_role(self._activity.call_role[rows], *SYNCHRONIZING, Role.PAGEABLE_COPY)
        waited = np.zeros(len(rows), bool)
        waited[self._locked] = True
        for waits in found.waits:
            place = find(rows, waits.call)
            returns[place] = True
            waited[place[workload.spans.end[waits.op] > spans.start[place]]] = True
        returns |= waited
        self._waited = waited
        cost = np.where(waited, np.minimum(spans.lengths, CALL_NS), spans.lengths)
        thread = calls.thread[rows]
        self._call_task = self._add(Step.CALL, Intervals(spans.start, spans.start + cost), thread, owner, rows)
        self._return_task = np.full(len(rows), -1)
        ends = np.maximum(spans.end, spans.start + 1)
        self._return_task[returns] = self._add_instants(
            Step.RETURN, ends[returns], thread[returns], owner[returns], rows[returns]
        )

    def _call_waits(self, found: CallWaits) -> Edges:
        edges = [
            Edges.of(waits.op, self._return_task[find(self._calls, waits.call)], waits.dependency)
            for waits in found.waits
        ]
        # A blocking copy gets the lock before it copies. Any other call submits its work once its wait is over.
        own = find(self._calls, found.own_copies.call)
        after_lock = self._return_task.copy()
        after_lock[own] = found.own_copies.op
        edges.append(Edges.of(self._return_task[self._lock_holder], after_lock[self._locked], Dependency.DRIVER_LOCK))
        submits = np.where(self._waited, self._return_task, self._call_task)
        submits[own] = self._call_task[own]
        self.launch_of_op = take(submits, self._launch, -1)
        # Work that began while its call still ran did not wait for the return, unless a lock held both up.
        early = self._workload.spans.start < take(self._activity.calls.spans.end[self._calls], self._launch, BEFORE_ALL)
        early &= ~np.isin(self._launch, self._locked)
        self.launch_of_op[early] = self._call_task[self._launch[early]]
        return Edges.join(*edges)

    def _add_polls(self, found: CallWaits) -> Edges:
        calls, (first, last, op) = self._activity.calls, found.polls
        self._add_instants(Step.SLEEP, calls.spans.start[first], calls.thread[first])
        return Edges.of(op, self._add_instants(Step.RETURN, calls.spans.end[last], calls.thread[last]), Dependency.SYNC)

    def _add_units(self) -> Ints:
        """Adds where units' ranges open and close, and returns the threads that hold them."""
        workload, owners = self._workload, self._workload.analysis.alignment.owners
        near = (owners.host.end >= workload.host_start) & (owners.host.start <= workload.end)
        rows = np.flatnonzero((owners.range_row >= 0) & (near | workload.owners))
        ranges = self._activity.ranges.table.select(["tid", "end_tid"]).take(owners.range_row[rows])
        # A range that ends on another thread does not hold up the one that began it, so its end stands apart.
        thread_of_its_own = -2 - rows
        closer = np.where(numbers(ranges, "tid") == numbers(ranges, "end_tid"), owners.thread[rows], thread_of_its_own)
        spans = owners.host[rows]
        self._add_instants(Step.OPEN, spans.start, owners.thread[rows], rows)
        self._add_instants(Step.CLOSE, np.maximum(spans.end, spans.start + 1), closer, rows)
        return np.unique(owners.thread[rows])

    def _add_jobs(self, foreground: Ints) -> None:
        workload, ranges = self._workload, self._activity.ranges
        # A front end's ranges are requests that arrive, and not work that it does.
        front_ends = workload.analysis.requests.thread[workload.sample.requests]
        rows = workload.ranges[~np.isin(ranges.thread[workload.ranges], np.union1d(foreground, front_ends))]
        rows = rows[ranges.spans[rows].lengths <= _LONGEST_JOB_SHARE * (workload.end - workload.host_start)]
        pid = self._activity.threads.pid
        rows = rows[np.isin(pid[ranges.thread[rows]], pid[foreground[foreground >= 0]])]
        placed = ranges.placed(rows)
        outermost = placed.start >= np.append(BEFORE_ALL, np.maximum.accumulate(placed.end))[:-1]
        rows = rows[outermost & (placed.lengths > 0)]
        # A thread with more jobs than there are operations would outweigh the rest, and cannot be feeding whole units.
        rows = rows[np.bincount(ranges.thread[rows])[ranges.thread[rows]] <= len(workload)]
        starts = self._add_instants(Step.JOB_START, ranges.spans.start[rows], ranges.thread[rows])
        ends = self._add_instants(Step.JOB_END, ranges.spans.end[rows], ranges.thread[rows])
        family = workload.analysis.alignment.families.of_range[rows]
        self.main_jobs = []
        for thread in np.unique(ranges.thread[rows]):
            own = np.flatnonzero(ranges.thread[rows] == thread)
            own = own[family[own] == np.bincount(family[own], ranges.spans[rows[own]].lengths).argmax()]
            self.main_jobs.append(Jobs(starts[own], ends[own]))

    def _add_sleeps(self, sleeps: Sleeps) -> Edges:
        self._add_instants(Step.SLEEP, sleeps.spans.start, sleeps.thread)
        wakes = self._add_instants(Step.RETURN, np.maximum(sleeps.spans.end, sleeps.spans.start + 1), sleeps.thread)
        waker = take(self._return_task, find(self._calls, sleeps.waking_call), -1)
        return Edges.join(
            Edges.of(waker, wakes, Dependency.WAKE_UP), Edges.of(sleeps.waking_op, wakes, Dependency.SYNC)
        )

    def _chain(self) -> None:
        """Puts each thread's steps in order, and passes owners on to the steps that have none of their own."""
        self.step, self.thread, self.owner, self.call = map(np.concatenate, zip(*self._columns, strict=True))
        spans = concat(self._spans)
        order = np.lexsort((self.call, self.step, spans.start, self.thread))
        first_on_thread = run_heads(self.thread[order])
        same_thread = ~first_on_thread[1:]
        earlier, later = order[:-1][same_thread], order[1:][same_thread]
        self.previous = np.full(len(order), -1)
        self.previous[later] = earlier + len(self._workload)
        # A driver call can lie inside a runtime call. The outer one then ends where the inner begins.
        end = spans.end.copy()
        end[earlier] = np.minimum(end[earlier], spans.start[later])
        self.spans = Intervals(spans.start, end)
        knows_owner = first_on_thread | (self.owner[order] >= 0)
        last_that_knew = np.maximum.accumulate(np.where(knows_owner, np.arange(len(order)), 0))
        self.owner[order] = self.owner[order][last_that_knew]
