"""Makes the ranks of one capture wait for each other in their collectives."""

from collections import Counter, defaultdict
from dataclasses import fields

import numpy as np

from tracekit.core.arrays import Ints
from tracekit.core.intervals import concat
from tracekit.replay.graph import Dependency, Edges, Graph, Step, Tasks
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import Kind


def meet_at_collectives(graph: Graph, workload: Workload) -> Graph:
    """Splits each rank's kernel into its arrival, and the transfer that begins when the last rank has arrived."""
    groups = _collectives(workload)
    if not groups:
        return graph
    tasks, edges = graph.tasks, graph.edges
    members = np.concatenate(groups)
    arrival_of = np.arange(len(tasks))
    arrival_of[members] = len(tasks) + np.arange(len(members))

    columns = {column.name: getattr(tasks, column.name) for column in fields(Tasks) if column.name != "observed"}
    columns = {name: np.concatenate([values, values[members]]) for name, values in columns.items()}
    columns["step"][len(tasks) :] = Step.ARRIVAL
    columns["duration"][len(tasks) :] = 0
    for group in groups:
        columns["duration"][group] = tasks.observed.end[group] - tasks.observed.start[group].max()
    extended = Tasks(observed=concat([tasks.observed, tasks.observed[members]]), **columns)

    arriving = np.concatenate([np.repeat(arrival_of[group], len(group)) for group in groups])
    waiting = np.concatenate([np.tile(group, len(group)) for group in groups])
    meetings = Edges.of(arriving, waiting, Dependency.COLLECTIVE)
    return Graph(extended, edges).with_edges(target=arrival_of[edges.target]).adding(meetings)


def _collectives(workload: Workload) -> list[Ints]:
    """The n-th communication kernel on each device of a step, where they all run at one time."""
    alignment, ops, rows = workload.analysis.alignment, workload.activity.ops, workload.rows
    owner, device = alignment.owners.of_op[rows], ops.device[rows]
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    seen: Counter[tuple[int, int]] = Counter()
    chosen = (owner >= 0) & (ops.kind[rows] == Kind.COMMUNICATION) & ops.computes[rows]
    for op in np.flatnonzero(chosen).tolist():
        groups[alignment.steps.step[owner[op]], seen[owner[op], device[op]]].append(op)
        seen[owner[op], device[op]] += 1
    spans = workload.spans
    return [
        np.array(group)
        for group in groups.values()
        if len(group) > 1 and spans.start[group].max() <= spans.end[group].min()
    ]
