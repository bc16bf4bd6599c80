"""Builds the graph of a workload. It describes the capture as it ran, and knows nothing of changes."""

import numpy as np

from tracekit.core.arrays import BEFORE_ALL, Ints, max_by, take
from tracekit.core.intervals import Intervals, concat
from tracekit.replay.builder.background import BackgroundEdges
from tracekit.replay.builder.collectives import meet_at_collectives
from tracekit.replay.builder.device import DeviceEdges
from tracekit.replay.builder.inputs import find_input
from tracekit.replay.builder.lags import free_engines, measure_lags
from tracekit.replay.builder.steps import HostSteps
from tracekit.replay.builder.threads import Pauses, thread_edges
from tracekit.replay.graph import Edges, Graph, Step, Tasks
from tracekit.replay.workload import Workload


def build_graph(workload: Workload) -> Graph:
    steps = HostSteps(workload)
    tasks = _tasks(workload, steps)
    device = DeviceEdges(workload, tasks, steps.launch_of_op)
    pauses = Pauses(workload, tasks)
    background = BackgroundEdges(workload, tasks, pauses, steps.main_jobs)
    edges = Edges.join(device.edges, steps.waits, thread_edges(workload, tasks, pauses), background.edges)
    graph = measure_lags(Graph(tasks, edges), steps.staged)
    graph = free_engines(graph, device.engine, device.ordered_by)
    graph = graph.with_tasks(release=_releases(workload, graph.tasks))
    graph = meet_at_collectives(_follow_arrivals(workload, graph), workload)
    return find_input(graph, workload)


def _tasks(workload: Workload, steps: HostSteps) -> Tasks:
    """Operations and host steps as one table, with no lead, release or resource yet."""
    nowhere = np.full(len(workload), -1)
    observed = concat([workload.spans, steps.spans])
    owner = np.concatenate([workload.analysis.alignment.owners.of_op[workload.rows], steps.owner])
    # An operation that no unit owns still runs for the one that its thread was working on.
    launched = np.flatnonzero((steps.launch_of_op >= 0) & (owner[: len(workload)] < 0))
    owner[launched] = owner[steps.launch_of_op[launched]]
    return Tasks(
        step=np.concatenate([np.full(len(workload), Step.OPERATION), steps.step]),
        observed=observed,
        observed_begin=observed.start,
        lead=np.zeros(len(observed), np.int64),
        duration=observed.lengths,
        input_share=np.zeros(len(observed)),
        release=np.full(len(observed), BEFORE_ALL),
        resource=np.full(len(observed), -1),
        turnaround=np.zeros(len(observed), np.int64),
        owner=owner,
        thread=np.concatenate([nowhere, steps.thread]),
        previous=np.concatenate([nowhere, steps.previous]),
        call=np.concatenate([workload.activity.ops.call[workload.rows], steps.call]),
        operation=np.concatenate([np.arange(len(workload)), np.full(len(steps.step), -1)]),
    )


def _releases(workload: Workload, tasks: Tasks) -> Ints:
    """What came before the workload is not replayed, so nothing may move into that time."""
    before = tasks.observed.start <= workload.start
    return np.where(before, tasks.observed.start, np.where(tasks.on_host, BEFORE_ALL, workload.start))


def _follow_arrivals(workload: Workload, graph: Graph) -> Graph:
    """Where arrivals are known, a batch cannot open before its requests are there, nor sooner if it waited for them."""
    requests, tasks = workload.analysis.requests, graph.tasks
    if not requests.membership:
        return graph
    arrival = requests.spans.start[requests.membership.request]
    complete = max_by(requests.membership.batch, arrival, len(workload.analysis.alignment.owners))
    opens = np.flatnonzero(tasks.are(Step.OPEN))
    pause = Intervals(tasks.observed_begin[opens], tasks.observed.start[opens])
    ready = np.minimum(take(complete, tasks.owner[opens], BEFORE_ALL), pause.end)
    asleep = workload.mostly_in(workload.in_os_calls(), tasks.thread[opens], pause)
    waited = asleep | (ready > pause.start)
    release, lead = tasks.release.copy(), tasks.lead.copy()
    release[opens] = np.maximum(release[opens], np.where(waited, pause.end, ready))
    lead[opens[waited]] = 0
    return graph.with_tasks(release=release, lead=lead)
