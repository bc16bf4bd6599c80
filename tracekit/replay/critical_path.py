"""Follows the edges that bind, back from the last task to end, and sums what lies on that path."""

from typing import NamedTuple

import numpy as np

from tracekit.analysis.headline import runs_in_closed_loop
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, largest, run_heads, run_tails, sum_by, take
from tracekit.core.intervals import Intervals, RunningTotal, overlaps, union
from tracekit.replay.builder.device import UNEXPLAINED_NS
from tracekit.replay.graph import Dependency, Step
from tracekit.replay.replay import Replay
from tracekit.schema.critical_path import CriticalPath, PathKernel, PathRange, PathStretch
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause, Kind

_MOST_LISTED = 12
_MOST_STRETCHES = 200
# A piece's part is a kind of operation, or a cause of idle time that is numbered after the kinds.
_PARTS = [*Kind.labels(), *IdleCause.labels()]


def _idle(cause: IdleCause) -> int:
    return len(Kind) + cause


class Path(NamedTuple):
    """Pieces in order of time, which tile the counted time. Each has its task, and its position in `_PARTS`."""

    spans: Intervals
    task: Ints
    part: Ints


def critical_path(replay: Replay) -> Path:
    """Each task on the path gives up to three pieces: the wait before it, its lead, and its own duration."""
    schedule, tasks = replay.schedule, replay.schedule.graph.tasks
    chain = _chain(replay)
    start, end = schedule.spans.start[chain], schedule.spans.end[chain]
    edge = np.where(schedule.queued_behind[chain] < 0, schedule.binding_edge[chain], -1)
    # A task that waited for its input had finished its lead meanwhile.
    awaited_input = take(schedule.graph.edges.dependency, edge, -1) == Dependency.INPUT
    begin = np.where(awaited_input, start, start - tasks.lead[chain])

    ends = np.column_stack([begin, start, end]).ravel()
    # A task can begin inside the one that it follows, which then leaves the path early.
    ends = np.minimum.accumulate(ends[::-1])[::-1]
    counted = replay.counted(replay.after)
    # What the graph leaves out after the last task, such as a migration, counts with that task.
    ends[-1] = AFTER_ALL
    parts = np.column_stack([_waits(replay, chain, edge), _leads(replay, chain), _durations(replay, chain)]).ravel()
    pieces = overlaps(Intervals(np.append(BEFORE_ALL, ends[:-1]), ends), counted)
    return Path(pieces.spans, np.repeat(chain, 3)[pieces.left], parts[pieces.left])


def _chain(replay: Replay) -> Ints:
    """The tasks on the path, first to last."""
    schedule = replay.schedule
    by_edge = take(schedule.graph.edges.source, schedule.binding_edge, -1)
    behind = np.where(schedule.queued_behind >= 0, schedule.queued_behind, by_edge).tolist()
    task = int(np.where(replay.may_end, schedule.spans.end, BEFORE_ALL).argmax())
    chain: dict[int, None] = {}
    while task >= 0 and task not in chain:
        chain[task] = None
        task = behind[task]
    return np.array(list(chain)[::-1])


def _waits(replay: Replay, chain: Ints, edge: Ints) -> Ints:
    """The part of the time between each task and the one before it."""
    graph, spans = replay.schedule.graph, replay.schedule.spans
    excess = np.where(edge < 0, graph.tasks.turnaround[chain], take(graph.edges.excess, edge, 0))
    on_device = np.where(excess > LAUNCH_LIMIT_NS, _idle(IdleCause.DEPENDENCY), _idle(IdleCause.LAUNCH))
    arrivals_known = replay.workload.analysis.requests.membership is not None
    released = spans.start[chain] == graph.tasks.release[chain]
    on_host = np.where(released & arrivals_known, _idle(IdleCause.NO_REQUEST), _idle(IdleCause.BLOCKED))
    return np.where(graph.tasks.on_host[chain], on_host, on_device)


def _leads(replay: Replay, chain: Ints) -> Ints:
    workload, tasks = replay.workload, replay.schedule.graph.tasks
    observed = Intervals(tasks.observed_begin[chain], tasks.observed.start[chain])
    asleep = workload.mostly_in(workload.in_os_calls(), tasks.thread[chain], observed)
    stalls = replay.schedule.graph.stalls
    if stalls and stalls.prove_loader:
        asleep |= np.isin(chain, stalls.task)
    causes = {
        IdleCause.STAGING: ~tasks.on_host[chain],
        IdleCause.SYNC: tasks.step[chain] == Step.RETURN,
        IdleCause.BLOCKED: asleep,
    }
    return np.select(list(causes.values()), [_idle(cause) for cause in causes], _idle(IdleCause.HOST_WORK))


def _durations(replay: Replay, chain: Ints) -> Ints:
    workload = replay.workload
    kind = workload.activity.ops.kind[workload.rows]
    return take(kind, replay.schedule.graph.tasks.operation[chain], _idle(IdleCause.HOST_WORK))


def summarize_critical_path(replay: Replay, with_stretches: bool = True) -> CriticalPath:
    path = critical_path(replay)
    parts = sum_by(path.part, path.spans.lengths, len(_PARTS)).tolist()
    return CriticalPath(
        basis="modelled",
        count=len(replay.after),
        time_ns=path.spans.total,
        parts_ns={name: time for name, time in zip(_PARTS, parts, strict=True) if time},
        kernels=_kernels(replay, path),
        ranges=_ranges(replay, path),
        stretches=_stretches(replay, path) if with_stretches else [],
        whole_units=replay.workload.sample.window is None,
    )


def _kernels(replay: Replay, path: Path) -> list[PathKernel]:
    """The kernels with most time, and those with most time on the path, so that a large hidden one shows too."""
    workload, ops = replay.workload, replay.workload.activity.ops
    name, computes = ops.name[workload.rows], ops.computes[workload.rows]
    running = np.flatnonzero(path.part < len(Kind))
    running = running[computes[path.task[running]]]
    on_path = sum_by(name[path.task[running]], path.spans.lengths[running], len(ops.names))
    during = RunningTotal(replay.counted(replay.after)).within(replay.operations)
    total = sum_by(name, during * computes, len(ops.names))
    listed = dict.fromkeys([*largest(on_path, _MOST_LISTED), *largest(total, _MOST_LISTED // 2)])
    return [PathKernel(ops.names[code][:LONGEST_NAME], int(on_path[code]), int(total[code])) for code in listed]


def _ranges(replay: Replay, path: Path) -> list[PathRange]:
    workload, tasks = replay.workload, replay.schedule.graph.tasks
    analysis, tree = workload.analysis, workload.analysis.tree
    if not len(workload.ranges):
        return []
    operation = tasks.operation[path.task]
    on_device = operation >= 0
    device = sum_by(tree.of_op[workload.rows[operation[on_device]]], path.spans.lengths[on_device], len(tree))

    # A step's time goes to the ranges that its thread was in when the capture was made, in proportion.
    on_host = np.flatnonzero(tasks.thread[path.task] >= 0)
    steps, piece_step = np.unique(path.task[on_host], return_inverse=True)
    time = sum_by(piece_step, path.spans.lengths[on_host], len(steps))
    observed = Intervals(np.minimum(tasks.observed_begin, tasks.observed.end - 1), tasks.observed.end)[steps]
    placed = workload.activity.threads.axis.place(tasks.thread[steps], observed)
    innermost = analysis.host.ranges.innermost_during(union(placed))
    shared = overlaps(placed, innermost.spans)
    weights = shared.spans.lengths * (time / placed.lengths)[shared.left]
    host = sum_by(np.maximum(tree.of_range[innermost.row[shared.right]], 0), weights.astype(np.int64), len(tree))
    host[0] += path.spans[~on_device].total - host.sum()

    # A framework's operators count with the program's own range around them.
    is_operator = take(analysis.alignment.families.is_operator, np.maximum(tree.family, -1), False)
    for level in reversed(tree.levels[1:]):
        folded = level[is_operator[level]]
        for own in (device, host):
            np.add.at(own, tree.parent[folded], own[folded])
            own[folded] = 0
    return [
        PathRange(tree.path(node), int(device[node]), int(host[node])) for node in largest(device + host, _MOST_LISTED)
    ]


def _typical_time(replay: Replay) -> tuple[int, int]:
    """The span of the typical request. A step's time runs from the end of the step before it instead."""
    analysis, spans = replay.workload.analysis, replay.after
    typical = min(int(np.searchsorted(replay.workload.sample.requests, analysis.groups.typical or 0)), len(spans) - 1)
    end = int(spans.end[typical])
    start = int(spans.start[typical])
    if runs_in_closed_loop(analysis) and np.any(spans.end < end):
        start = int(spans.end[spans.end < end].max())
    return start, end


def _stretches(replay: Replay, path: Path) -> list[PathStretch]:
    """The path through the typical unit. A short piece takes the part of its neighbour on the same stream or thread."""
    workload, tasks = replay.workload, replay.schedule.graph.tasks
    ops, threads = workload.activity.ops, workload.activity.threads
    spans = path.spans.clip(*_typical_time(replay))
    pieces = np.flatnonzero(spans.lengths > 0)
    if not len(pieces):
        return []
    spans, task, part = spans[pieces], path.task[pieces], path.part[pieces]
    row = take(workload.rows, tasks.operation[task], -1)
    stream = take(workload.analysis.dependencies.streams.of_op, row, -1)
    thread = np.maximum(tasks.thread[task], -1)

    stands_out = run_heads(stream, thread) | (spans.lengths > UNEXPLAINED_NS) | (part < len(Kind))
    part = part[np.maximum.accumulate(np.where(stands_out, np.arange(len(part)), 0))]
    firsts, lasts = (np.flatnonzero(edge(stream, thread, part)) for edge in (run_heads, run_tails))
    longest = np.sort(largest(spans.end[lasts] - spans.start[firsts], _MOST_STRETCHES))
    stretches = []
    for first, last in zip(firsts[longest].tolist(), lasts[longest].tolist(), strict=True):
        where: tuple[int | None, int | None, int | None, int | None] = None, None, None, None
        if row[first] >= 0:
            where = int(ops.pid[row[first]]), int(ops.device[row[first]]), int(ops.stream[row[first]]), None
        elif thread[first] >= 0:
            where = int(threads.pid[thread[first]]), None, None, int(threads.tid[thread[first]])
        stretches.append(PathStretch(int(spans.start[first]), int(spans.end[last]), _PARTS[part[first]], *where))
    return stretches
