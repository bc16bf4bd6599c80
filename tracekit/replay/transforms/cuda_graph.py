"""Turns runs of launches into CUDA graphs."""

from typing import NamedTuple

import numpy as np

from tracekit.analysis.headline import runs_in_closed_loop
from tracekit.core.arrays import Mask, take
from tracekit.core.units import duration
from tracekit.replay.graph import BETWEEN_OPERATIONS, Dependency, Graph, Step
from tracekit.replay.transforms.scenario import Scenario
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS
from tracekit.trace.roles import Role, has_role

# A loop of fewer operations is unrolled, so that one graph holds many.
_LEAST_GRAPH = 10


class _Graphing(NamedTuple):
    """What a graph does away with, in nanoseconds."""

    # A longer pause between two launches is real work, and not the cost of launching.
    longest_pause: int
    # A longer gap between two queued operations is a wait for something else.
    longest_gap: int
    # What is left between two nodes of a graph.
    node_gap: int


_LIKELY = _Graphing(longest_pause=1_000_000, longest_gap=LAUNCH_LIMIT_NS, node_gap=500)
_HOPEFUL = _Graphing(longest_pause=1_000_000, longest_gap=1_000_000, node_gap=100)
_CAUTIOUS = _Graphing(longest_pause=LAUNCH_LIMIT_NS, longest_gap=LAUNCH_LIMIT_NS, node_gap=2_000)
_UNKNOWN = (
    "The trace does not show how closely this GPU runs a graph's nodes, nor which pauses between launches are work "
    "that must stay. Graph one part, and record it, to see both."
)


def launch_as_graphs(graph: Graph, scenario: Scenario) -> Graph:
    if not scenario.changes.graph:
        return graph
    graphing = scenario.settle(_UNKNOWN, likely=_LIKELY, hopeful=_HOPEFUL, cautious=_CAUTIOUS)
    scenario.assume(
        "A unit's launches become one graph up to each wait. Host pauses of up to "
        f"{duration(graphing.longest_pause)} between them vanish, and the GPU runs its nodes "
        f"{duration(graphing.node_gap)} apart."
    )
    joined = _joined_steps(graph, scenario, graphing)
    graph = _close_gaps(graph, joined, graphing)
    graph = graph.with_tasks(lead=np.where(joined, 0, graph.tasks.lead))
    graph = graph.with_durations(np.where(joined, 0, graph.tasks.duration))
    return graph.without(graph.edges.are(Dependency.FULL_QUEUE) & joined[graph.edges.target])


def _joined_steps(graph: Graph, scenario: Scenario, graphing: _Graphing) -> Mask:
    """By task: the steps of launches that become part of the launch before them."""
    tasks, edges, workload = graph.tasks, graph.edges, scenario.workload
    role = take(workload.activity.call_role, tasks.call, Role.OTHER)
    launches = has_role(role, Role.LAUNCH, Role.ASYNC_MEMORY)
    if scenario.changes.pin_memory:
        blocking = tasks.call[edges.source[edges.are(Dependency.OWN_COPY)]]
        launches |= (role == Role.PAGEABLE_COPY) & ~np.isin(tasks.call, blocking)
    launches &= tasks.are(Step.CALL, Step.RETURN) & (tasks.owner >= 0)

    small_units = len(workload) < _LEAST_GRAPH * np.count_nonzero(workload.owners)
    tight_loop = small_units and runs_in_closed_loop(workload.analysis)
    if tight_loop:
        launches |= tasks.are(Step.OPEN, Step.CLOSE)
    same_graph = (take(tasks.owner, tasks.previous, -1) == tasks.owner) | tight_loop
    joined = launches & take(launches, tasks.previous, False) & same_graph & (tasks.lead <= graphing.longest_pause)
    # A thread that takes over, such as autograd's, begins a graph of its own.
    joined[edges.target[edges.are(Dependency.HANDOVER)]] = False
    return joined


def _close_gaps(graph: Graph, joined: Mask, graphing: _Graphing) -> Graph:
    """Even with its queue full, a GPU pauses longer between launched operations than between a graph's nodes."""
    tasks, edges = graph.tasks, graph.edges
    launches = edges.are(Dependency.LAUNCH) & joined[edges.source]
    follows_a_node = np.zeros(len(tasks), bool)
    follows_a_node[edges.target[launches]] = True

    gap = edges.lag + edges.excess
    short = gap <= graphing.longest_gap
    closes = short & edges.are(*BETWEEN_OPERATIONS) & follows_a_node[edges.target]
    # What one call launched is a graph already.
    closes &= tasks.call[edges.source] != tasks.call[edges.target]
    turns = follows_a_node & (tasks.turnaround <= graphing.longest_gap)
    return graph.with_edges(
        lag=np.where(closes, np.minimum(gap, graphing.node_gap), edges.lag),
        excess=np.where(closes | (short & launches), 0, edges.excess),
    ).with_tasks(turnaround=np.where(turns, np.minimum(tasks.turnaround, graphing.node_gap), tasks.turnaround))
