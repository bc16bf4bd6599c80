"""Tasks, the edges between them, and resources that serve one task at a time in order of readiness."""

import heapq
from collections.abc import Hashable

from tracekit.core.arrays import BEFORE_ALL


class TaskGraph:
    def __init__(self) -> None:
        self._tasks: list[tuple[int, int, Hashable, int]] = []
        self._partners: dict[int, list[int]] = {}
        self._ready: list[int] = []
        self._blockers: list[int] = []
        self._followers: list[list[tuple[int, int]]] = []

    def add(self, duration: int, observed: int, resource: Hashable = None, turnaround: int = 0) -> int:
        """`observed` is when it really started: that breaks ties, and anchors a task that depends on nothing."""
        self._tasks.append((duration, observed, resource, turnaround))
        self._ready.append(BEFORE_ALL)
        self._blockers.append(0)
        self._followers.append([])
        return len(self._tasks) - 1

    def after(self, task: int, earlier: int, lag: int = 0) -> None:
        """`task` starts no sooner than `lag` after `earlier` ends."""
        self._followers[earlier].append((task, lag))
        self._blockers[task] += 1

    def release(self, task: int, time: int) -> None:
        self._ready[task] = max(self._ready[task], time)

    def meet(self, tasks: list[int]) -> None:
        """Each of these starts when it can, but its duration counts only from when all have started."""
        self._partners |= dict.fromkeys(tasks, tasks)

    def run(self) -> tuple[list[int], list[int]]:
        """When each task starts, and when it ends."""
        tasks, ready, blockers, partners = self._tasks, self._ready, self._blockers, self._partners
        starts, ends = [BEFORE_ALL] * len(tasks), [BEFORE_ALL] * len(tasks)
        free: dict[Hashable, int] = {}
        queue: list[tuple[int, int, int]] = []

        def enqueue(task: int) -> None:
            observed = tasks[task][1]
            heapq.heappush(queue, (observed if ready[task] == BEFORE_ALL else ready[task], observed, task))

        def finish(task: int, since: int) -> None:
            ends[task] = end = since + tasks[task][0]
            for follower, lag in self._followers[task]:
                ready[follower] = max(ready[follower], end + lag)
                blockers[follower] -= 1
                if not blockers[follower]:
                    enqueue(follower)

        def drain() -> None:
            while queue:
                start, _, task = heapq.heappop(queue)
                duration, _, resource, turnaround = tasks[task]
                if resource is not None:
                    start = max(start, free.get(resource, BEFORE_ALL) + turnaround)
                    free[resource] = start + duration
                starts[task] = start
                group = partners.get(task, (task,))
                if all(starts[one] > BEFORE_ALL for one in group):
                    for one in group:
                        if ends[one] == BEFORE_ALL:
                            finish(one, max(starts[other] for other in group))

        for task in range(len(tasks)):
            if not blockers[task]:
                enqueue(task)
        drain()
        # Skewed clocks can make edges circular. The oldest task left then goes first.
        for task in sorted(
            (task for task, end in enumerate(ends) if end == BEFORE_ALL), key=lambda task: tasks[task][1]
        ):
            if blockers[task] > 0:
                blockers[task] = -1
                enqueue(task)
                drain()
            if ends[task] == BEFORE_ALL:
                finish(task, starts[task])
                drain()
        return starts, ends
