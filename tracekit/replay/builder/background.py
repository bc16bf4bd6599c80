"""Tells when a background thread, such as a loader's, waits and when it works, and who needs its work.

A pause that gets an edge here is a wait, and shrinks with what it waits for. Any other is work, and keeps its length.
"""

import numpy as np

from tracekit.analysis.host.occupation import Occupation
from tracekit.core.arrays import Ints, Mask, latest_by_key, run_heads, take
from tracekit.core.intervals import Intervals, touches, union
from tracekit.core.ratios import is_most
from tracekit.replay.builder.steps import Jobs
from tracekit.replay.builder.threads import Pauses
from tracekit.replay.builder.waits import WAKE_UP_NS
from tracekit.replay.graph import Dependency, Edges, Step, Tasks
from tracekit.replay.workload import Workload

# OS calls that last as long as a clock or a device outside the process decides.
_OWN_PACE = (Occupation.SLEEP, Occupation.FILE, Occupation.SOCKET)
# A thread feeds the units if it finishes at least this many jobs, and about one for each unit.
_LEAST_JOBS = 3
_JOBS_PER_UNIT = (0.75, 1.25)
# One thread feeds another if it is seen to wake it for this share of its jobs.
_WOKEN_SHARE = 0.25
# A thread that is in jobs for this much of its time has no idle time to show.
_SATURATED_SHARE = 0.95
# A foreground that waits for jobs for less of the time than this is not held up by them.
_STARVED_SHARE = 0.02


class BackgroundEdges:
    """Each long pause gets the first explanation that fits. `edges` holds them, and the inputs that units need."""

    def __init__(self, workload: Workload, tasks: Tasks, pauses: Pauses, main_jobs: list[Jobs]) -> None:
        self._workload = workload
        self._tasks = tasks
        self._pauses = pauses
        self._jobs = {int(tasks.thread[jobs.starts[0]]): jobs for jobs in main_jobs}
        self._start = tasks.observed.start
        self._foreground = tasks.in_foreground
        self._in_job = self._pauses_in_jobs()

        unexplained = pauses.are_long.copy()
        by_units = self._jobs_awaiting_units()
        unexplained[by_units.target] = False
        # A unit does not wait for the job that waits for it.
        unexplained[by_units.source] = False
        by_jobs = pauses.ended_by(tasks.are(Step.JOB_END), np.flatnonzero(unexplained & ~self._in_job))
        unexplained[by_jobs.target] = False
        by_foreground = self._woken_by_foreground(unexplained, by_jobs)
        self.edges = Edges.join(by_units, by_jobs, by_foreground, self._inputs(by_jobs, by_foreground))

    def _lengths(self, jobs: Jobs) -> Ints:
        return self._start[jobs.ends] - self._start[jobs.starts]

    def _pauses_in_jobs(self) -> Mask:
        """By task: whether the pause before it lies inside a job."""
        tasks = self._tasks
        edges = np.flatnonzero(tasks.are(Step.JOB_START, Step.JOB_END))
        last_edge = latest_by_key(tasks.thread[edges], self._start[edges], tasks.thread, self._pauses.since)
        return (take(tasks.step[edges], last_edge, -1) == Step.JOB_START) | tasks.are(Step.JOB_END)

    def _jobs_awaiting_units(self) -> Edges:
        """Jobs that mostly end just after a unit does, as a client's call to a worker does, were waiting for it."""
        closes = self._tasks.are(Step.CLOSE)
        edges = []
        for jobs in self._jobs.values():
            woken = self._pauses.ended_by(closes, jobs.ends[self._pauses.are_long[jobs.ends]])
            if is_most(len(woken), len(jobs.ends)):
                edges.append(woken)
        return Edges.join(*edges)

    def _woken_by_foreground(self, unexplained: Mask, by_jobs: Edges) -> Edges:
        """A thread between two jobs waits. One whose work is not marked is presumed to, unless the GPU was starving."""
        workload, tasks = self._workload, self._tasks
        may_wait = unexplained & ~self._foreground & (~self._in_job | self._held_back(by_jobs))
        may_wait[self._already_at_work()] = False
        resuming = np.flatnonzero(may_wait)
        waker = self._pauses.last_during(self._foreground, resuming)

        start = self._start[resuming]
        pause = Intervals(np.maximum(self._pauses.since[resuming], workload.host_start), start)
        own_pace = workload.mostly_in(workload.in_os_calls(*_OWN_PACE), tasks.thread[resuming], pause)
        idle = (tasks.are(Step.JOB_START)[resuming] & ~own_pace) | (tasks.previous[resuming] < 0)
        units_running = union(workload.spans[tasks.owner[: len(workload)] >= 0])
        presumed = ~idle & ~own_pace & touches(Intervals(start - WAKE_UP_NS, start), units_running)
        return Edges.join(
            Edges.of(waker[idle], resuming[idle], Dependency.WAKE_UP),
            Edges.of(waker[presumed], resuming[presumed], Dependency.PRESUMED_WAKE_UP),
        )

    def _held_back(self, by_jobs: Edges) -> Mask:
        """By task: whether its thread is always in a job, though the foreground never waits for one.

        It cannot work at exactly the pace of the units by chance, so its jobs include the wait for room in a queue.
        """
        workload = self._workload
        starved = by_jobs[self._foreground[by_jobs.target]]
        waited = self._start[starved.source] - np.maximum(self._pauses.since[starved.target], workload.start)
        if waited.sum() >= _STARVED_SHARE * (workload.end - workload.start):
            return np.zeros(len(self._tasks), bool)
        saturated = [
            thread
            for thread, jobs in self._jobs.items()
            if self._lengths(jobs).sum() > _SATURATED_SHARE * (self._start[jobs.ends[-1]] - self._start[jobs.starts[0]])
        ]
        return np.isin(self._tasks.thread, saturated)

    def _already_at_work(self) -> list[int]:
        """The first steps of threads that were probably in a job when the recording began. Such a job has no range."""
        tasks = self._tasks
        firsts = np.flatnonzero(tasks.are(Step.JOB_START) & (tasks.previous < 0)).tolist()
        longest = {thread: self._lengths(jobs).max() for thread, jobs in self._jobs.items()}
        return [
            first for first in firsts if self._start[first] - self._workload.host_start < longest[tasks.thread[first]]
        ]

    def _inputs(self, by_jobs: Edges, by_foreground: Edges) -> Edges:
        """Ties a thread that does one job for each unit to the units, and to the next stage of its pipeline.

        A job that was done in time leaves no trace of a wait, yet a faster run would have to wait for it.
        """
        tasks = self._tasks
        lateness = self._start[by_foreground.target] - tasks.observed.end[by_foreground.source]
        units = self._first_steps_of_units()
        edges = []
        for thread, jobs in self._jobs.items():
            # A thread that mostly waits for something unseen shows no pace of its own.
            if lateness[tasks.thread[by_foreground.target] == thread].sum() > self._lengths(jobs).sum():
                continue
            consumers = [units[self._pauses.pid[units] == self._pauses.pid[jobs.ends[0]]]]
            woken = tasks.thread[by_jobs.target[tasks.thread[by_jobs.source] == thread]]
            for fed, count in zip(*np.unique(woken, return_counts=True), strict=True):
                if fed in self._jobs and count >= _WOKEN_SHARE * len(jobs.ends):
                    consumers.append(self._jobs[fed].starts)
            edges += [self._one_to_one(jobs.ends, needing) for needing in consumers]
        return Edges.join(*edges)

    def _first_steps_of_units(self) -> Ints:
        """Each unit's first host step, in order of time."""
        owner = self._tasks.owner
        steps = np.flatnonzero(self._tasks.on_host & (owner >= 0))
        steps = steps[np.lexsort((self._start[steps], owner[steps]))]
        firsts = steps[run_heads(owner[steps])]
        return firsts[np.argsort(self._start[firsts], kind="stable")]

    def _one_to_one(self, job_ends: Ints, needing: Ints) -> Edges:
        """Pairs job n with consumer n + d, for the least d at which every job ended before its consumer started."""
        fewest, most = (share * len(needing) for share in _JOBS_PER_UNIT)
        if not max(fewest, _LEAST_JOBS) <= len(job_ends) <= most + 1:
            return Edges.join()
        job = np.arange(len(job_ends))
        first_possible = np.searchsorted(self._start[needing], self._start[job_ends])
        consumer = job + (first_possible - job).max()
        within = consumer < len(needing)
        return Edges.of(job_ends[within], needing[consumer[within]], Dependency.INPUT)
