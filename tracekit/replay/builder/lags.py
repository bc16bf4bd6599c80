"""Measures the graph on the capture: the host's work before each step, and the delay that no edge explains."""

import numpy as np

from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, max_by
from tracekit.replay.graph import Dependency, Graph, latest_edges


def measure_lags(graph: Graph, staged: Ints) -> Graph:
    """Sets leads, lags and excesses. `staged` lists the pageable copies whose call stages them.

    Algorithm: an edge comes with the lag that is usual for its type. Take a kernel that started at 20. Its launch
    ended at 5 with a usual lag of 6, and the kernel before it at 14 with a usual lag of 1. They allow 11 and 15, so
    the second binds, and carries an excess of 5. On the host, and before a staged copy, that time is work: a lead.
    """
    tasks, edges = graph.tasks, graph.edges
    source_end = tasks.observed.end[edges.source]
    explains = ~edges.are(Dependency.INPUT)
    allowed = max_by(edges.target[explains], (source_end + edges.lag)[explains], len(tasks))
    works_first = tasks.on_host
    works_first[staged] = True
    lead = np.where(works_first & (allowed > BEFORE_ALL), np.maximum(tasks.observed.start - allowed, 0), 0)
    begin = tasks.observed.start - lead

    room = np.where(explains, begin[edges.target], tasks.observed.start[edges.target]) - source_end
    lag = np.minimum(edges.lag, room)
    binding = latest_edges(edges.target, np.where(explains, source_end + edges.lag, BEFORE_ALL), len(tasks))
    binding = binding[binding >= 0]
    excess = np.zeros(len(edges), np.int64)
    excess[binding] = (room - lag)[binding]
    return graph.with_tasks(lead=lead, observed_begin=begin).with_edges(lag=lag, excess=excess)


def free_engines(graph: Graph, engine: Ints, ordered_by: Ints) -> Graph:
    """Lets operations take their engine in order of readiness, where the capture does not show their order fixed.

    Both arrays are by operation. Neighbours on an engine that have the same `ordered_by`, other than -1, stay in order.
    """
    tasks, edges = graph.tasks, graph.edges
    turns = np.flatnonzero(edges.are(Dependency.ENGINE))
    ahead, behind = edges.source[turns], edges.target[turns]
    resource, turnaround = tasks.resource.copy(), tasks.turnaround.copy()
    resource[: len(engine)] = engine
    turnaround[behind] = edges.lag[turns] + edges.excess[turns]
    fixed = (ordered_by[ahead] == ordered_by[behind]) & (ordered_by[ahead] >= 0)
    dropped = np.zeros(len(edges), bool)
    dropped[turns] = ~_served_out_of_turn(graph, turns, fixed)
    return graph.with_tasks(resource=resource, turnaround=turnaround).without(dropped)


def _served_out_of_turn(graph: Graph, turns: Ints, fixed: Mask) -> Mask:
    """The fixed turns, and those whose operation was ready before the one that the engine served ahead of it."""
    tasks, edges = graph.tasks, graph.edges
    others = edges[~edges.are(Dependency.ENGINE)]
    ready = max_by(others.target, tasks.observed.end[others.source] + others.lag + others.excess, len(tasks)).tolist()
    begin = tasks.observed_begin.tolist()
    kept = fixed.tolist()
    neighbours = zip(edges.source[turns].tolist(), edges.target[turns].tolist(), strict=True)
    for turn, (ahead, behind) in enumerate(neighbours):
        if kept[turn] or ready[behind] < ready[ahead] or ready[behind] == BEFORE_ALL:
            kept[turn] = True
            ready[behind] = begin[behind]
    return np.array(kept, bool)
