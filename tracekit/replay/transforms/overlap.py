"""Pipelines consecutive units of work, as double buffering does."""

import numpy as np

from tracekit.align.events.ordering import engine_of
from tracekit.core.arrays import Ints, Mask, run_heads, sum_by, take
from tracekit.replay.graph import BETWEEN_OPERATIONS, Dependency, Edges, Graph
from tracekit.replay.transforms.copies import DUPLEX_SHARE, given_rates
from tracekit.replay.transforms.scenario import Scenario
from tracekit.schema.vocabulary import Kind

_BUFFERS = 2
_UNKNOWN_CHUNKS = "The work may split into chunks that overlap. Record it in chunks, with a range each, to model that."
_UNKNOWN_CONTENTION = "Copies may slow down once they run beside each other and beside kernels."


def overlap_units(graph: Graph, scenario: Scenario) -> Graph:
    if not scenario.changes.overlap:
        return graph
    if len(scenario.workload.sample.requests) < _BUFFERS:
        return _split_into_chunks(graph, scenario)
    _state_assumptions(scenario)
    tasks, edges = graph.tasks, graph.edges
    lane, turn = _turns(graph, scenario)
    waiter, awaited = tasks.owner[edges.target], tasks.owner[edges.source]
    counted = scenario.workload.owners
    between_units = (waiter != awaited) & take(counted, waiter, False) & take(counted, awaited, False)

    # A unit no longer waits for another thread's units. Of the unit just before it, only kernels wait for kernels.
    is_kernel = scenario.workload.runs_kernel(graph)
    buffered = (turn[waiter] - turn[awaited] < _BUFFERS) & ~(is_kernel[edges.source] & is_kernel[edges.target])
    independent = between_units & ((lane[waiter] != lane[awaited]) | buffered)
    dropped = independent & edges.are(*BETWEEN_OPERATIONS, Dependency.SYNC, Dependency.FULL_QUEUE)
    # A thread turns to the next unit early, and finishes the last one when it has the time.
    turns_over = between_units & edges.are(Dependency.THREAD)
    source = np.where(turns_over, _turning_points(graph, scenario)[awaited], edges.source)
    resource = np.where(tasks.thread >= 0, tasks.resource.max() + 1 + tasks.thread, tasks.resource)
    graph = graph.with_edges(source=source).with_tasks(resource=resource).without(dropped)
    return _contend(graph.adding(_buffers(graph, scenario, lane)), scenario)


def _split_into_chunks(graph: Graph, scenario: Scenario) -> Graph:
    """One unit can only overlap with itself. With many chunks, its busiest engine would hide all the others."""
    workload, ops = scenario.workload, scenario.workload.activity.ops
    scenario.assume("There is one unit of work, so --overlap has nothing to pipeline.")
    if not scenario.settle(_UNKNOWN_CHUNKS, likely=False, hopeful=True, cautious=False):
        return graph
    durations = graph.tasks.duration.copy()
    for device, timeline in workload.analysis.devices.whole.items():
        here = np.flatnonzero(ops.device[workload.rows] == device)
        engine = engine_of(ops.kind[workload.rows[here]], timeline.copy_engines)
        here, engine = here[engine >= 0], engine[engine >= 0]
        durations[here[engine != sum_by(engine, durations[here], len(Kind)).argmax()]] = 0
    return graph.with_durations(durations)


def _state_assumptions(scenario: Scenario) -> None:
    workload = scenario.workload
    scenario.assume("Consecutive units of work are independent, and have two buffers each way.")
    if not scenario.changes.pin_memory and workload.activity.ops.pageable[workload.rows].any():
        scenario.assume("Pageable copies still hold their thread, which limits overlap. Add --pin-memory.")
    if any(device.copy_engines is None for device in workload.analysis.devices.selected.values()):
        scenario.assume("The capture does not give the number of copy engines, so there is one for each direction.")


def _turns(graph: Graph, scenario: Scenario) -> tuple[Ints, Ints]:
    """By owner: which run of consecutive units it is in, and its place there."""
    owners = scenario.workload.analysis.alignment.owners
    present = np.unique(graph.tasks.owner[graph.tasks.owner >= 0])
    order = present[np.lexsort((owners.thread[present], owners.lane[present]))]
    lane, turn = np.full((2, len(owners)), -1)
    lane[order] = np.cumsum(run_heads(owners.lane[order], owners.thread[order]))
    turn[order] = np.arange(len(order))
    return lane, turn


def _last_by_owner(graph: Graph, scenario: Scenario, chosen: Mask, times: Ints) -> Ints:
    """By owner: the chosen task with the greatest time, or -1."""
    tasks = np.flatnonzero(chosen & (graph.tasks.owner >= 0))
    tasks = tasks[np.argsort(times[tasks], kind="stable")]
    last = np.full(len(scenario.workload.owners), -1)
    last[graph.tasks.owner[tasks]] = tasks
    return last


def _turning_points(graph: Graph, scenario: Scenario) -> Ints:
    """By owner: the step after which its thread can turn to the next unit. That is its last kernel launch."""
    workload, tasks, ops = scenario.workload, graph.tasks, scenario.workload.activity.ops
    holds_thread = ops.computes[workload.rows]
    if not scenario.changes.pin_memory:
        holds_thread |= ops.pageable[workload.rows]
    calls = ops.call[workload.rows[holds_thread]]
    launches = tasks.on_host & np.isin(tasks.call, calls[calls >= 0])
    last_launch = _last_by_owner(graph, scenario, launches, tasks.observed.start)
    first_step = _last_by_owner(graph, scenario, tasks.on_host, -tasks.observed.start)
    return np.where(last_launch >= 0, last_launch, first_step)


def _buffers(graph: Graph, scenario: Scenario, lane: Ints) -> Edges:
    """Kernels stay in order. A unit needs the input buffer, then the output buffer, of the one two before it."""
    workload, tasks = scenario.workload, graph.tasks
    start, end = tasks.observed.start, tasks.observed.end
    kernels = scenario.workload.runs_kernel(graph)
    first_kernel = _last_by_owner(graph, scenario, kernels, -start)
    last_kernel = _last_by_owner(graph, scenario, kernels, start)
    first_step = _last_by_owner(graph, scenario, tasks.on_host, -start)
    last_operation = _last_by_owner(graph, scenario, np.arange(len(tasks)) < len(workload), end)

    units = np.flatnonzero(first_kernel >= 0)
    units = units[np.argsort(lane[units], kind="stable")]
    parts = []
    for distance, awaited, waiting in (
        (1, last_kernel, first_kernel),
        (_BUFFERS, last_kernel, first_step),
        (_BUFFERS, last_operation, first_kernel),
    ):
        earlier, later = units[:-distance], units[distance:]
        same = lane[earlier] == lane[later]
        parts.append(Edges.of(awaited[earlier[same]], waiting[later[same]], Dependency.BUFFER))
    edges = Edges.join(*parts)
    # A program that already ran further ahead has the buffers for it.
    return edges[end[edges.source] <= start[edges.target]]


def _contend(graph: Graph, scenario: Scenario) -> Graph:
    """At the cautious end, copies slow each other. A rate that was given, or assumed for pinning, allows for that."""
    workload, ops = scenario.workload, scenario.workload.activity.ops
    measured = [kind for kind, rate in given_rates(scenario.changes).items() if rate is None]
    copies = np.isin(ops.kind[workload.rows], measured)
    if scenario.changes.pin_memory:
        copies &= ~ops.pageable[workload.rows]
    if not copies.any():
        return graph
    durations = graph.tasks.duration.astype(float)
    share_of_rate = scenario.settle(_UNKNOWN_CONTENTION, likely=1, hopeful=1, cautious=DUPLEX_SHARE)
    durations[np.flatnonzero(copies)] /= share_of_rate
    return graph.with_durations(durations)
