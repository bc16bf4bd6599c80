"""Makes chosen host work take less time."""

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Floats, Ints, Mask, factorize, run_heads, take
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, meeting, subtract, union
from tracekit.replay.graph import Dependency, Graph
from tracekit.replay.transforms.scenario import Scenario
from tracekit.replay.workload import Workload, names_with
from tracekit.schema.vocabulary import CopyCause, IdleCause, Kind
from tracekit.trace.roles import Role


def speed_up_host(graph: Graph, scenario: Scenario) -> Graph:
    workload, tasks = scenario.workload, graph.tasks
    for pattern, factor in scenario.changes.host_speedup:
        cover = _named_time(workload, pattern)
        if cover is None and pattern == CopyCause.HOST_SYNC.label:
            graph = _skip_waits(graph, scenario, factor)
            continue
        cover = _time_of_cause(workload, pattern) if cover is None else cover
        scenario.assume("Only the host's own time shrinks. A wait for the GPU within it is recomputed.")
        graph = shorten_leads(graph, workload.share_of_leads(cover, graph), factor)
        inside = workload.share_in(cover, tasks.thread, tasks.observed)
        graph = graph.with_durations_scaled(1 - inside + inside / factor)
    return graph


def shorten_leads(graph: Graph, shares: Floats, factor: float) -> Graph:
    """The given share of each task's lead takes 1/factor of its time."""
    return graph.with_tasks(lead=np.rint(graph.tasks.lead * (1 - shares + shares / factor)).astype(np.int64))


def _named_time(workload: Workload, pattern: str) -> Intervals | None:
    """When threads are in matching ranges or calls or, if none matches, in matching functions."""
    activity, host = workload.activity, workload.analysis.host
    # The ranges come last, since a capture may hold millions of their names.
    marked = (
        (activity.calls, host.calls),
        (activity.os_calls, host.os_calls),
        (activity.mpi_calls, host.mpi_calls),
        (activity.ranges, host.ranges),
    )
    for tables in (marked, [(activity.python_frames, host.python_frames)]):
        parts = []
        for events, index in tables:
            during = index.during(workload.on_threads)
            present, code = factorize(events.name[during.row])
            parts.append(during.spans[_have_name(pattern, events.dictionary.take(present))[code]])
        # All names are searched only if the replayed stretch has no match.
        if any(map(len, parts)) or any(
            _have_name(pattern, events.dictionary)[events.name].any() for events, _ in tables
        ):
            return union(*parts)
    samples = host.samples
    if not len(samples.spans):
        return None
    rows = meeting(samples.spans, workload.on_threads)
    running = samples.running(rows)
    named = names_with(pattern, samples.names)
    return union(samples.spans[rows[np.append(named, False)[running]]]) if named.any() else None


def _time_of_cause(workload: Workload, cause: str) -> Intervals:
    """The host time that has no name of its own, by the key that the report gives its idle cause."""
    activity = workload.activity
    if cause == IdleCause.HOST_WORK.label:
        return subtract(workload.on_threads, union(activity.calls.placed(workload.calls), workload.in_os_calls()))
    if cause == IdleCause.BLOCKED.label:
        return subtract(workload.in_os_calls(), union(activity.calls.placed(workload.calls)))
    if cause == IdleCause.MODULE_LOAD.label:
        spans, thread = workload.analysis.module_loads
        loading_calls = workload.calls[activity.call_role[workload.calls] == Role.MODULE_LOAD]
        return union(activity.threads.axis.place(thread, spans), activity.calls.placed(loading_calls))
    raise UsageError(
        f"--host-speedup: '{cause}' is found in no {activity.trace.info.recorder.range_noun}, call or sampled "
        "function. `tracekit inspect` lists the ranges. For time with no name, use host_work, blocked, module_load "
        "or host_sync."
    )


def _skip_waits(graph: Graph, scenario: Scenario, factor: float) -> Graph:
    """Of each thread's waits for the GPU, only one in `factor` remains."""
    scenario.assume(
        f"The host needs the result of only one in {factor:g} of its waits for the GPU, and skips the rest."
    )
    workload, tasks, edges = scenario.workload, graph.tasks, graph.edges
    kind = take(workload.activity.ops.kind[workload.rows], tasks.operation, -1)
    waits = edges.are(Dependency.SYNC) | (edges.are(Dependency.OWN_COPY) & (kind[edges.source] == Kind.TRANSFER_OUT))
    waiting = np.zeros(len(tasks), bool)
    waiting[edges.target[waits]] = True
    steps = tasks.in_thread_order(waiting)
    # Waits with no kernel launch between them are for one result.
    launches = np.sort(tasks.call[: len(workload)][workload.activity.ops.computes[workload.rows]])
    first_for_result = run_heads(tasks.thread[steps], np.searchsorted(launches, tasks.call[steps]))
    result = np.cumsum(first_for_result | (tasks.call[steps] < 0))
    turn: Ints = result - result[np.searchsorted(tasks.thread[steps], tasks.thread[steps])]
    skipped = np.zeros(len(tasks), bool)
    skipped[steps] = (turn + 1) // factor == turn // factor
    return graph.with_tasks(lead=np.where(skipped, 0, tasks.lead)).without(waits & skipped[edges.target])


def _have_name(pattern: str, names: pa.Array) -> Mask:
    return names_with(pattern, [name.strip() for name in names.to_pylist()])
