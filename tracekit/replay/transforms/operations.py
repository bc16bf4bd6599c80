"""Makes chosen operations take less time."""

import re
from collections.abc import Iterator

import numpy as np

from tracekit.core.arrays import Floats, Ints, Mask
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, RunningTotal, union
from tracekit.replay.graph import Dependency, Graph
from tracekit.replay.transforms.host import shorten_leads
from tracekit.replay.transforms.scenario import Scenario
from tracekit.replay.workload import names_with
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
        if not chosen.any() and not len(_migrations(scenario, name)):
            scenario.find_nothing(f"'{name}' matches no work of the replayed units", "it")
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
        named = names_with(pattern, ops.names)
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


def speed_up_migrations(graph: Graph, scenario: Scenario) -> Graph:
    """Migrations are not tasks. A kernel or host code that ran beside one waited for it, and shrinks in its place."""
    workload, tasks, ops = scenario.workload, graph.tasks, scenario.workload.activity.ops
    for pattern, factor in scenario.changes.speedup:
        migrations = _migrations(scenario, pattern)
        if not len(migrations):
            continue
        moving = RunningTotal(union(ops.spans[migrations]))
        is_kernel = workload.runs_kernel(graph)
        stalled = moving.within(tasks.observed) / np.maximum(tasks.observed.lengths, 1) * is_kernel
        leads = Intervals(tasks.observed_begin, tasks.observed.start)
        graph = shorten_leads(graph, moving.within(leads) / np.maximum(leads.lengths, 1), factor)
        graph = graph.with_durations_scaled(1 - stalled + stalled / factor)
    return graph


def _migrations(scenario: Scenario, pattern: str) -> Ints:
    """The rows of the migrations whose name holds a match."""
    ops = scenario.workload.activity.ops
    rows = np.flatnonzero(ops.migration)
    return rows[names_with(pattern, ops.names)[ops.name[rows]]] if len(rows) else rows
