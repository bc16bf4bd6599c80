"""Submitted work that an idle GPU does not start, for a reason outside that GPU's own operations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.evidence import NAME_LENGTH, Evidence
from tracekit.analysis.findings.phrases import is_one_stall, location_lines, place_of
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.core.arrays import median
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, Pieces, RunningTotal, union
from tracekit.core.ratios import is_most
from tracekit.core.units import counted, duration
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause
from tracekit.trace.kernel_names import short_name
from tracekit.trace.roles import Role


def find(evidence: Evidence) -> Iterator[Advice]:
    idle = evidence.load.idle(IdleCause.DEPENDENCY)
    if not len(idle.row):
        return
    idle_ns = idle.spans.total
    held = evidence.name_of(idle.row[idle.spans.lengths.argmax()])
    title, cause_lines, fix = _host_callback(evidence, idle) or _other_gpu(evidence, idle) or _unknown(evidence, idle)
    yield Advice(
        title,
        [
            f"The GPU stays idle for {evidence.share(idle_ns)} with work submitted, before "
            f"{counted(len(np.unique(idle.row)), 'operation')}. The longest wait is before {held}.",
            *cause_lines,
        ],
        fix,
        evidence.host_gain(idle_ns, idle_ns // 2, "these waits are halved"),
        longest(idle.spans),
    )


class _Cause(NamedTuple):
    title: str
    lines: list[str]
    fix: str


def _explains(cover: Intervals, idle: Pieces) -> bool:
    return is_most(int(RunningTotal(cover).within(idle.spans).sum()), idle.spans.total)


def _host_callback(evidence: Evidence, idle: Pieces) -> _Cause | None:
    table = evidence.activity.trace.host_callbacks
    spans = Intervals(numbers(table, "start_ns"), numbers(table, "end_ns"))
    if _explains(union(spans), idle):
        waited = RunningTotal(idle.spans).within(spans)
        name = table["name"][int(waited.argmax())].as_py()
        lines = [f"{counted(int(np.count_nonzero(waited)), 'callback')} of {duration(median(spans.lengths))} each."]
    elif _follows_callback_call(evidence, idle):
        name, lines = None, ["A host function was put into a stream just before the operations that wait."]
    else:
        return None
    callback = f"the host callback {short_name(name, NAME_LENGTH)}" if name else "a host callback"
    return _Cause(
        f"The GPU waits for {callback}",
        lines,
        "A stream runs nothing until its host function returns. Shorten the function, put it on a stream of its own, "
        "or let it only wake a worker thread.",
    )


def _follows_callback_call(evidence: Evidence, idle: Pieces) -> bool:
    """Whether most of the wait is before operations whose thread enqueued a callback since the operation before."""
    ops, calls = evidence.ops, evidence.activity.calls
    enqueued = np.flatnonzero(evidence.activity.call_role == Role.HOST_CALLBACK)
    call, earlier = ops.call[idle.row], ops.call[idle.row - 1]
    between = np.searchsorted(enqueued, call) > np.searchsorted(enqueued, earlier)
    same_thread = calls.thread[earlier] == calls.thread[call]
    return is_most(idle.spans[between & same_thread].total, idle.spans.total)


def _other_gpu(evidence: Evidence, idle: Pieces) -> _Cause | None:
    """Another GPU explains a wait if it works until just before that wait ends."""
    ending = Intervals(idle.spans.end - LAUNCH_LIMIT_NS, idle.spans.end)
    for device, timeline in evidence.analysis.devices.whole.items():
        if device == evidence.load.timeline.device or not _explains(timeline.busy, idle):
            continue
        ends = np.sort(timeline.spans.end)
        released = np.searchsorted(ends, ending.end, "right") > np.searchsorted(ends, ending.start)
        if is_most(idle.spans[released].total, idle.spans.total):
            return _Cause(
                f"Submitted work waits for GPU {device}",
                [f"GPU {device} is busy for most of that time, and finishes an operation just before each wait ends."],
                "Balance the work between the GPUs, or split it into smaller pieces so that they work at once.",
            )
    return None


def _unknown(evidence: Evidence, idle: Pieces) -> _Cause:
    """The capture does not say why the work waits, but it does say where the host is meanwhile."""
    where = Whereabouts.during(evidence.analysis, idle)
    title = "Submitted work waits on something outside this GPU's trace"
    lines = []
    if where.calls and where.is_most(where.calls[0][1]):
        call, call_ns = where.calls[0]
        place = place_of(where, evidence.load.span_ns)
        title = f"Submitted work does not start, while the host waits in {call}"
        lines.append(f"The host spends {duration(call_ns)} of it in {call}{f', under {place}' if place else ''}.")
    fix = (
        "Look for a wait on another GPU, graphics or video work, or another process on this GPU"
        f"{evidence.words.monitor_hint}. Faster launches will not help."
    )
    if is_one_stall(where):
        fix = f"It happens once, as when the profiler starts: record more steps to see whether it recurs. {fix}"
    return _Cause(title, [*lines, *location_lines(where)], fix)
