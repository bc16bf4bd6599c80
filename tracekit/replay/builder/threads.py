"""The edges that order a thread's steps, and that end its pauses: hand-overs, and waits that no call records."""

import numpy as np

from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, latest_by_key, take
from tracekit.replay.builder.waits import WAKE_UP_NS
from tracekit.replay.graph import Dependency, Edges, Step, Tasks
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS

# An operation that ends within this last share of a pause seldom does so by chance.
_CHANCE_SHARE = 0.01


class Pauses:
    """By task: the pause of its thread before it, from `since` until `until`, and its process."""

    def __init__(self, workload: Workload, tasks: Tasks) -> None:
        self._ended = tasks.observed.end
        self.since = take(self._ended, tasks.previous, BEFORE_ALL)
        self.until = tasks.observed.start
        self.pid = take(workload.activity.threads.pid, np.maximum(tasks.thread, -1), -1)
        # Long enough to be a wait, and not inside a call whose wait is known.
        self.are_long: Mask = tasks.on_host & ~tasks.are(Step.RETURN) & (self.until - self.since > WAKE_UP_NS)

    def last_during(self, candidates: Mask, resuming: Ints) -> Ints:
        """For each resuming step, the last candidate of its process that ended during its pause, or -1."""
        among = np.flatnonzero(candidates)
        found = latest_by_key(self.pid[among], self._ended[among], self.pid[resuming], self.until[resuming])
        found = take(among, found, -1)
        return np.where(take(self._ended, found, BEFORE_ALL) > self.since[resuming], found, -1)

    def ended_by(self, candidates: Mask, resuming: Ints) -> Edges:
        """Wake-ups for those steps that resume just after one of the candidates ends."""
        waker = self.last_during(candidates, resuming)
        prompt = self.until[resuming] - take(self._ended, waker, BEFORE_ALL) < WAKE_UP_NS
        return Edges.of(waker[prompt], resuming[prompt], Dependency.WAKE_UP)


def thread_edges(workload: Workload, tasks: Tasks, pauses: Pauses) -> Edges:
    in_order = Edges.of(tasks.previous, np.arange(len(tasks)), Dependency.THREAD)
    return Edges.join(in_order, _handovers(tasks, pauses), _unrecorded_waits(workload, tasks, pauses))


def _handovers(tasks: Tasks, pauses: Pauses) -> Edges:
    """A thread that was silent while another worked on the same unit took over from it, as autograd's does."""
    # A sleep takes the owner of whatever came before it, so it shows no work on that unit.
    sleeps = tasks.are(Step.SLEEP, Step.RETURN) & (tasks.call < 0)
    steps = np.flatnonzero(tasks.on_host & (tasks.owner >= 0) & ~sleeps)
    steps = steps[np.lexsort((tasks.step[steps], tasks.observed.start[steps], tasks.owner[steps]))]
    giver, taker = steps[:-1], steps[1:]
    given = tasks.observed.end[giver]
    handed = (tasks.owner[giver] == tasks.owner[taker]) & (tasks.thread[giver] != tasks.thread[taker])
    handed &= (pauses.since[taker] < given) & (given <= pauses.until[taker]) & ~tasks.are(Step.RETURN)[taker]
    # Threads that launch side by side also take turns, but much faster.
    handed &= pauses.until[taker] - pauses.since[taker] > LAUNCH_LIMIT_NS
    return Edges.of(giver[handed], taker[handed], Dependency.HANDOVER)


def _unrecorded_waits(workload: Workload, tasks: Tasks, pauses: Pauses) -> Edges:
    """A long pause that ends just as the process's last operation does, as when a thread spins on a flag."""
    ops = workload.activity.ops
    resuming = np.flatnonzero(pauses.are_long & tasks.in_foreground & (tasks.previous >= 0))
    since, until = pauses.since[resuming], pauses.until[resuming]
    op = latest_by_key(ops.pid[workload.rows], workload.spans.start, pauses.pid[resuming], until)
    ended = take(workload.spans.end, op, BEFORE_ALL)
    waited = (take(ops.submit[workload.rows], op, 0) <= since) & (ended <= until)
    waited &= until - ended < np.minimum(_CHANCE_SHARE * (until - since), LAUNCH_LIMIT_NS)
    return Edges.of(op[waited], resuming[waited], Dependency.SYNC)
