"""The edges between host steps: the order on a thread, hand-overs, and background threads that wait or work."""

import numpy as np

from tracekit.analysis.host.occupation import Occupation
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, latest_by_key, run_heads, take
from tracekit.core.intervals import Intervals, touches, union
from tracekit.replay.builder.steps import Jobs
from tracekit.replay.builder.waits import WAKE_UP_NS
from tracekit.replay.graph import Dependency, Edges, Step, Tasks
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS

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
# An operation that ends within this last share of a pause seldom does so by chance.
_CHANCE_SHARE = 0.01


class ThreadEdges:
    """`edges` holds them all."""

    def __init__(self, workload: Workload, tasks: Tasks, main_jobs: list[Jobs]) -> None:
        self._main_jobs = main_jobs
        self._workload = workload
        self._tasks = tasks
        self._start, self._end = tasks.observed.start, tasks.observed.end
        self._steps = np.flatnonzero(tasks.on_host)
        self._foreground = tasks.in_foreground
        self._pid = take(workload.activity.threads.pid, np.maximum(tasks.thread, -1), -1)
        # By task: when its thread finished the step before.
        self._paused = take(self._end, tasks.previous, BEFORE_ALL)
        # By task: whether it follows a pause that is long enough to be a wait, and that no known wait explains.
        self._resumes = tasks.on_host & ~tasks.are(Step.RETURN) & (self._start - self._paused > WAKE_UP_NS)

        by_units = self._jobs_awaiting_units()
        self._resumes[by_units.target] = False
        # A unit does not wait for the job that waits for it.
        self._resumes[by_units.source] = False
        by_jobs = self._woken_by_jobs()
        self._resumes[by_jobs.target] = False
        by_foreground = self._woken_by_foreground(by_jobs)
        self.edges = Edges.join(
            Edges.of(tasks.previous[self._steps], self._steps, Dependency.THREAD),
            self._handovers(),
            self._unrecorded_waits(),
            by_units,
            by_jobs,
            by_foreground,
            self._inputs(by_jobs, by_foreground),
        )

    def _handovers(self) -> Edges:
        """A thread that was silent while another worked on the same unit took over from it, as autograd's does."""
        tasks = self._tasks
        steps = self._steps[tasks.owner[self._steps] >= 0]
        # A sleep takes the owner of whatever came before it, so it shows no work on that unit.
        steps = steps[~tasks.are(Step.SLEEP, Step.RETURN)[steps] | (tasks.call[steps] >= 0)]
        steps = steps[np.lexsort((tasks.step[steps], self._start[steps], tasks.owner[steps]))]
        giver, taker = steps[:-1], steps[1:]
        handed = (tasks.owner[giver] == tasks.owner[taker]) & (tasks.thread[giver] != tasks.thread[taker])
        handed &= (self._paused[taker] < self._end[giver]) & (self._end[giver] <= self._start[taker])
        # Threads that launch side by side also take turns, but much faster.
        handed &= (self._start[taker] - self._paused[taker] > LAUNCH_LIMIT_NS) & ~tasks.are(Step.RETURN)[taker]
        return Edges.of(giver[handed], taker[handed], Dependency.HANDOVER)

    def _unrecorded_waits(self) -> Edges:
        """A long pause that ends just as the process's last operation does, as when a thread spins on a flag."""
        workload, ops = self._workload, self._workload.activity.ops
        resuming = np.flatnonzero(self._resumes & self._foreground)
        paused, start = self._paused[resuming], self._start[resuming]
        op = latest_by_key(ops.pid[workload.rows], workload.spans.start, self._pid[resuming], start)
        ended = take(workload.spans.end, op, BEFORE_ALL)
        waited = (paused > BEFORE_ALL) & (take(ops.submit[workload.rows], op, 0) <= paused) & (ended <= start)
        waited &= start - ended < np.minimum(_CHANCE_SHARE * (start - paused), LAUNCH_LIMIT_NS)
        return Edges.of(op[waited], resuming[waited], Dependency.SYNC)

    def _latest(self, candidates: Mask, resuming: Ints) -> Ints:
        """For each resuming step, the last candidate of its process that ended during its pause, or -1."""
        among = np.flatnonzero(candidates)
        found = latest_by_key(self._pid[among], self._end[among], self._pid[resuming], self._start[resuming])
        found = take(among, found, -1)
        return np.where(take(self._end, found, BEFORE_ALL) > self._paused[resuming], found, -1)

    def _jobs_awaiting_units(self) -> Edges:
        """Jobs that mostly end just after a unit does, as a client's call to a worker does, were waiting for it."""
        closes = self._tasks.are(Step.CLOSE)
        edges = []
        for _, ends in self._main_jobs:
            resuming = ends[self._resumes[ends]]
            close = self._latest(closes, resuming)
            prompt = self._start[resuming] - take(self._end, close, BEFORE_ALL) < WAKE_UP_NS
            if np.count_nonzero(prompt) > len(ends) / 2:
                edges.append(Edges.of(close[prompt], resuming[prompt], Dependency.WAKE_UP))
        return Edges.join(*edges)

    def _woken_by_jobs(self) -> Edges:
        """Threads that resume just as another's job ends. Inside a job of its own, a thread is at work."""
        resuming = np.flatnonzero(self._resumes & ~self._in_job())
        job = self._latest(self._tasks.are(Step.JOB_END), resuming)
        prompt = self._start[resuming] - take(self._end, job, BEFORE_ALL) < WAKE_UP_NS
        return Edges.of(job[prompt], resuming[prompt], Dependency.WAKE_UP)

    def _in_job(self) -> Mask:
        """By task: whether the pause before it lies inside a job."""
        tasks = self._tasks
        edges = np.flatnonzero(tasks.are(Step.JOB_START, Step.JOB_END))
        last_edge = take(edges, latest_by_key(tasks.thread[edges], self._start[edges], tasks.thread, self._paused), -1)
        return (take(tasks.step, last_edge, -1) == Step.JOB_START) | tasks.are(Step.JOB_END)

    def _woken_by_foreground(self, by_jobs: Edges) -> Edges:
        """A background thread between two jobs waits. One without jobs is presumed to, unless the GPU was starving."""
        workload, tasks = self._workload, self._tasks
        resumes = self._resumes & ~self._foreground & (~self._in_job() | self._held_back(by_jobs))
        resumes[self._already_at_work()] = False
        resuming = np.flatnonzero(resumes)
        waker = self._latest(self._foreground, resuming)

        start = self._start[resuming]
        pause = Intervals(np.maximum(self._paused[resuming], workload.host_start), start)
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
        starved = by_jobs[self._foreground[by_jobs.target]]
        waited = (self._end[starved.source] - np.maximum(self._paused[starved.target], self._workload.start)).sum()
        threads = []
        if waited < _STARVED_SHARE * (self._workload.end - self._workload.start):
            for starts, ends in self._main_jobs:
                in_jobs = (self._end[ends] - self._start[starts]).sum()
                if in_jobs > _SATURATED_SHARE * (self._end[ends[-1]] - self._start[starts[0]]):
                    threads.append(self._tasks.thread[starts[0]])
        return np.isin(self._tasks.thread, threads)

    def _already_at_work(self) -> Ints:
        """The first steps of threads that were probably in a job when the recording began. Such a job has no range."""
        firsts = np.flatnonzero(self._tasks.are(Step.JOB_START) & (self._tasks.previous < 0))
        longest = np.zeros(len(self._workload.activity.threads), np.int64)
        for starts, ends in self._main_jobs:
            longest[self._tasks.thread[starts[0]]] = (self._end[ends] - self._start[starts]).max()
        return firsts[self._start[firsts] - self._workload.host_start < longest[self._tasks.thread[firsts]]]

    def _inputs(self, woken: Edges, by_foreground: Edges) -> Edges:
        """Ties a thread that does one job for each unit to the units, and to the next stage of its pipeline.

        A job that was done in time leaves no trace of a wait, yet a faster run would have to wait for it.
        """
        tasks = self._tasks
        steps = self._steps[np.argsort(self._start[self._steps], kind="stable")]
        starts_by_thread = {tasks.thread[jobs.starts[0]]: jobs.starts for jobs in self._main_jobs}
        edges = []
        lateness = self._start[by_foreground.target] - self._end[by_foreground.source]
        for starts, ends in self._main_jobs:
            # A thread that mostly waits for something unseen shows no pace of its own.
            unexplained = lateness[tasks.thread[by_foreground.target] == tasks.thread[ends[0]]].sum()
            if unexplained > (self._end[ends] - self._start[starts]).sum():
                continue
            consumers = [self._first_steps_of_units(steps[self._pid[steps] == self._pid[ends[0]]])]
            fed = tasks.thread[woken.target[tasks.thread[woken.source] == tasks.thread[ends[0]]]]
            for thread, count in zip(*np.unique(fed, return_counts=True), strict=True):
                if thread in starts_by_thread and count >= _WOKEN_SHARE * len(ends):
                    consumers.append(starts_by_thread[thread])
            edges += [self._one_to_one(ends, needing) for needing in consumers]
        return Edges.join(*edges)

    def _first_steps_of_units(self, steps: Ints) -> Ints:
        """From steps in order of time."""
        steps = steps[self._tasks.owner[steps] >= 0]
        steps = steps[np.argsort(self._tasks.owner[steps], kind="stable")]
        return steps[run_heads(self._tasks.owner[steps])]

    def _one_to_one(self, jobs: Ints, needing: Ints) -> Edges:
        """Pairs job n with consumer n + d, for the least d at which every job ended before its consumer started."""
        fewest, most = (share * len(needing) for share in _JOBS_PER_UNIT)
        if not max(fewest, _LEAST_JOBS) <= len(jobs) <= most + 1:
            return Edges.join()
        first_possible = np.searchsorted(self._start[needing], self._end[jobs])
        consumer = np.arange(len(jobs)) + (first_possible - np.arange(len(jobs))).max()
        within = consumer < len(needing)
        return Edges.of(jobs[within], needing[consumer[within]], Dependency.INPUT)
