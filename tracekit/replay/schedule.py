"""Runs a graph: each task begins when its edges and its resource allow."""

import heapq
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, prefix_sums
from tracekit.core.intervals import Intervals
from tracekit.replay.graph import Dependency, Graph, latest_edges


@dataclass(frozen=True)
class Schedule:
    """Columns by task, on the capture's clock."""

    graph: Graph
    # From each task's start, after its lead, to its end.
    spans: Intervals
    # The task that held the resource while this one was ready, or -1.
    queued_behind: Ints
    # Whether some edges were circular, and had to go.
    was_circular: bool = False

    @cached_property
    def binding_edge(self) -> Ints:
        """The edge that kept each task waiting longest, or -1 for a task that has none."""
        edges = self.graph.edges
        return latest_edges(edges.target, self.spans.end[edges.source] + _delays(self.graph), len(self.spans))


def _delays(graph: Graph) -> Ints:
    """For each edge, the nanoseconds from its source's end to its target's begin."""
    edges = graph.edges
    return edges.lag + edges.excess - np.where(edges.are(Dependency.INPUT), graph.tasks.lead[edges.target], 0)


def schedule(graph: Graph) -> Schedule:
    result, unmet = _run(graph)
    if not unmet.any():
        return result
    # While a circle stood still, later tasks took its resources, so the times of that run are of no use.
    return replace(_run(graph.without(unmet))[0], was_circular=True)


def _run(graph: Graph) -> tuple[Schedule, Mask]:
    """The schedule, and the edges that it had to ignore to get out of a circle."""
    tasks, edges = graph.tasks, graph.edges
    by_source = np.argsort(edges.source, kind="stable")
    first_edge = prefix_sums(np.bincount(edges.source, minlength=len(tasks))).tolist()
    targets = edges.target[by_source].tolist()
    delays = _delays(graph)[by_source].tolist()
    incoming = np.bincount(edges.target, minlength=len(tasks))
    # A task that depends on nothing stays where it was.
    earliest = np.maximum(tasks.release - tasks.lead, np.where(incoming == 0, tasks.observed_begin, BEFORE_ALL))

    # Plain lists are several times as fast as arrays in the loop below.
    ready = earliest.tolist()
    blockers = incoming.tolist()
    lengths = (tasks.lead + tasks.duration).tolist()
    resources = tasks.resource.tolist()
    turnarounds = tasks.turnaround.tolist()
    observed = tasks.observed_begin.tolist()
    ends = [BEFORE_ALL] * len(tasks)
    queued_behind = [-1] * len(tasks)

    unblocked = np.flatnonzero(incoming == 0).tolist()
    contenders: list[tuple[int, int, int]] = []
    holders: dict[int, int] = {}
    oldest_first = iter(np.argsort(tasks.observed_begin, kind="stable"))
    finished: list[int] = []
    count = len(tasks)
    while len(finished) < count:
        if unblocked:
            task = unblocked.pop()
            begin = ready[task]
            if resources[task] >= 0:
                heapq.heappush(contenders, (begin, observed[task], task))
                continue
        elif contenders:
            # Nothing else can run, so no other task can become ready before this one.
            begin, _, task = heapq.heappop(contenders)
            holder = holders.get(resources[task])
            if holder is not None and ends[holder] + turnarounds[task] > begin:
                begin = ends[holder] + turnarounds[task]
                queued_behind[task] = holder
            holders[resources[task]] = task
        else:
            # Skewed clocks can make edges circular. The oldest task left then goes first.
            task = next(int(task) for task in oldest_first if blockers[task] > 0)
            blockers[task] = 0
            ready[task] = ready[task] if ready[task] > BEFORE_ALL else observed[task]
            unblocked.append(task)
            continue
        ends[task] = end = begin + lengths[task]
        finished.append(task)
        for edge in range(first_edge[task], first_edge[task + 1]):
            target = targets[edge]
            if end + delays[edge] > ready[target]:
                ready[target] = end + delays[edge]
            blockers[target] -= 1
            if not blockers[target]:
                unblocked.append(target)

    end_times = np.array(ends, np.int64)
    result = Schedule(graph, Intervals(end_times - tasks.duration, end_times), np.array(queued_behind, np.int64))
    turn = np.argsort(finished)
    return result, turn[edges.source] >= turn[edges.target]
