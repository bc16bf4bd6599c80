"""Makes chosen operations, or chosen host work, take less time."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from tracekit.core.arrays import Floats, Mask
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, meeting, union
from tracekit.replay.graph import Dependency, Graph
from tracekit.replay.transforms.scenario import Scenario
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import KernelClass
from tracekit.trace.kernel_names import short_name

_KERNELS_IN_A_HINT = 3
# An operation that keeps less of its time than this is gone.
_AS_GOOD_AS_DROPPED = 0.01
_UNKNOWN_OVERHEAD = "Launches and staging shrink too if there are fewer operations, but not if those are only shorter."


def speed_up_operations(graph: Graph, scenario: Scenario) -> Graph:
    tasks = graph.tasks
    scale = np.ones(len(tasks))
    for name, chosen, factor in _chosen_operations(scenario):
        scale[np.flatnonzero(chosen)] /= factor
        if not chosen.any():
            scenario.assume(f"'{name}' matches no work of the replayed units, so it changes nothing.")
    if np.all(scale == 1):
        return graph
    scenario.assume("A faster operation still costs its launch, and leaves the work beside it as fast as it was.")
    return _shrink_overheads(graph, scenario, scale).with_durations_scaled(scale)


def _shrink_overheads(graph: Graph, scenario: Scenario, scale: Floats) -> Graph:
    """Copies can take less time by being fewer, and any operation by being dropped. Then their calls cost less too."""
    workload, tasks, ops = scenario.workload, graph.tasks, scenario.workload.activity.ops
    of_op = scale[: len(workload)]
    fewer = np.flatnonzero((ops.crosses_link[workload.rows] & (of_op != 1)) | (of_op < _AS_GOOD_AS_DROPPED))
    if not len(fewer):
        return graph
    staging, calls = scenario.settle(
        _UNKNOWN_OVERHEAD, likely=(True, False), hopeful=(True, True), cautious=(False, False)
    )
    edges = graph.edges[np.isin(graph.edges.source, fewer) | np.isin(graph.edges.target, fewer)]
    if staging:
        # The driver stages a pageable copy before it runs, and again before its call returns.
        returns = edges[edges.are(Dependency.OWN_COPY)]
        returns = returns[ops.pageable[workload.rows[returns.source]]]
        of_lead = scale.copy()
        of_lead[returns.target] = scale[returns.source]
        graph = graph.with_tasks(lead=np.rint(tasks.lead * of_lead).astype(np.int64))
    if calls:
        launches = edges[edges.are(Dependency.LAUNCH)]
        of_call = np.ones(len(tasks))
        of_call[launches.source] = scale[launches.target]
        graph = graph.with_durations_scaled(of_call)
    return graph


def _chosen_operations(scenario: Scenario) -> Iterator[tuple[str, Mask, float]]:
    """For each speed-up: its pattern or class, the workload's operations that it reaches, and its factor."""
    analysis, rows, changes = scenario.workload.analysis, scenario.workload.rows, scenario.changes
    ops = analysis.activity.ops
    for pattern, factor in changes.speedup:
        named = _matches(pattern, ops.names)
        if not named.any():
            longest = ", ".join(map(short_name, analysis.kernels["name"].head(_KERNELS_IN_A_HINT)))
            hint = f" The longest kernels are {longest}." if longest else ""
            raise UsageError(f"--speedup: '{pattern}' is found in no operation's name.{hint}")
        yield pattern, named[ops.name[rows]], factor
    for pattern, factor in changes.range_speedup:
        tree = analysis.tree
        names = [name for name in {*tree.names, *tree.labels} if re.search(pattern, name)]
        inside = tree.launched_inside("|".join(map(re.escape, names))) if names else np.zeros(0, bool)
        if not inside.any():
            raise UsageError(
                f"--range-speedup: '{pattern}' is found in no range that launches work. "
                "`tracekit inspect` lists the ranges."
            )
        yield pattern, inside[rows], factor
    for name, factor in changes.class_speedup:
        yield name, analysis.classes.of(rows) == KernelClass[name.upper()], factor


def _matches(pattern: str, names: Sequence[str]) -> Mask:
    search = re.compile(pattern).search
    return np.array([search(name) is not None for name in names], bool)


def speed_up_host(graph: Graph, scenario: Scenario) -> Graph:
    workload, tasks = scenario.workload, graph.tasks
    for pattern, factor in scenario.changes.host_speedup:
        cover = _host_time(workload, pattern)
        graph = shorten_leads(graph, workload.share_of_leads(cover, graph), factor)
        inside = workload.share_in(cover, tasks.thread, tasks.observed)
        graph = graph.with_durations_scaled(1 - inside * (1 - 1 / factor))
    if scenario.changes.host_speedup:
        scenario.assume("Only the host's own time shrinks. A wait for the GPU within it is recomputed.")
    return graph


def shorten_leads(graph: Graph, shares: Floats, factor: float) -> Graph:
    """The given share of each task's lead takes 1/factor of its time."""
    return graph.with_tasks(lead=np.rint(graph.tasks.lead * (1 - shares * (1 - 1 / factor))).astype(np.int64))


def _host_time(workload: Workload, pattern: str) -> Intervals:
    """When threads are in matching ranges or calls or, if none matches, in matching functions."""
    activity, host = workload.activity, workload.analysis.host
    marked = (
        (activity.ranges, host.ranges, workload.analysis.alignment.families.names.to_list()),
        (activity.calls, host.calls, activity.calls.names),
        (activity.os_calls, host.os_calls, activity.os_calls.names),
        (activity.mpi_calls, host.mpi_calls, activity.mpi_calls.names),
    )
    for tables in (marked, [(activity.python_frames, host.python_frames, activity.python_frames.names)]):
        parts = []
        for events, index, names in tables:
            named = _matches(pattern, names)
            if named.any() and named[events.name].any():
                during = index.during(workload.on_threads)
                parts.append(during.spans[named[events.name[during.row]]])
        if parts:
            return union(*parts)
    samples = host.samples
    if len(samples.spans):
        rows = meeting(samples.spans, workload.on_threads)
        running = samples.running(rows)
        named = _matches(pattern, samples.names)
        if named.any():
            return union(samples.spans[rows[np.append(named, False)[running]]])
    raise UsageError(
        f"--host-speedup: '{pattern}' is found in no {activity.trace.info.recorder.range_noun}, call or sampled "
        "function. `tracekit inspect` lists the ranges."
    )
