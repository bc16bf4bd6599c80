"""Tasks, the edges between them, and resources that serve one task at a time in order of readiness."""

import heapq
from collections.abc import Hashable

from tracekit.core.arrays import BEFORE_ALL


class TaskGraph:
    def __init__(self) -> None:
        self._tasks: list[tuple[int, int, Hashable, int]] = []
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

    def run(self) -> list[int]:
        """When each task ends."""
        tasks, ready, blockers = self._tasks, self._ready, self._blockers
        ends = [BEFORE_ALL] * len(tasks)
        free: dict[Hashable, int] = {}
        queue: list[tuple[int, int, int]] = []

        def enqueue(task: int) -> None:
            observed = tasks[task][1]
            heapq.heappush(queue, (observed if ready[task] == BEFORE_ALL else ready[task], observed, task))

        for task in range(len(tasks)):
            if not blockers[task]:
                enqueue(task)
        for oldest in [*sorted(range(len(tasks)), key=lambda task: tasks[task][1]), None]:
            while queue:
                start, _, task = heapq.heappop(queue)
                duration, _, resource, turnaround = tasks[task]
                if resource is not None:
                    start = max(start, free.get(resource, BEFORE_ALL) + turnaround)
                    free[resource] = start + duration
                ends[task] = end = start + duration
                for follower, lag in self._followers[task]:
                    ready[follower] = max(ready[follower], end + lag)
                    blockers[follower] -= 1
                    if not blockers[follower]:
                        enqueue(follower)
            # Skewed clocks can make edges circular. The oldest task left then goes first.
            if oldest is not None and blockers[oldest] > 0:
                blockers[oldest] = -1
                enqueue(oldest)
        return ends
