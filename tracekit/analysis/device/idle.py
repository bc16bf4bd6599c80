"""Gives every idle instant of a device one cause, from the next operation to run there."""

import numpy as np
import pyarrow as pa

from tracekit.align.events.activity import Activity
from tracekit.analysis.device.blame import Blame, split_at
from tracekit.analysis.device.device_time import DeviceTimeline
from tracekit.analysis.host.view import HostView
from tracekit.core.arrays import Ints, find
from tracekit.core.blocks import in_parallel
from tracekit.core.columns import holds, numbers
from tracekit.core.intervals import Intervals, Pieces, meeting, merge, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause
from tracekit.trace.roles import ALLOCATING, BLOCKING, Role


def idle_causes(
    device: DeviceTimeline, activity: Activity, host: HostView, loads: tuple[Intervals, Ints], no_request: Intervals
) -> Blame[IdleCause]:
    """Each piece's row is the next operation.

    A gap is cut where that operation is submitted. The part after is the driver's and the device's, and the part before
    goes to whatever the submitting thread was doing. `loads` are the module loads with their threads, and `no_request`
    is empty where arrivals are not known.
    """
    loading = union(activity.threads.axis.place(loads[1], loads[0]))
    flushes = activity.trace.overhead.filter(holds(activity.trace.overhead, "cause", "flush"))
    parts = in_parallel(lambda gaps: _causes(gaps(), activity, host, flushes, loading, no_request), device.idle())
    blame = Blame(IdleCause)
    for cause in IdleCause:
        blame.give(cause, merge(*(part[cause] for part in parts)))
    return blame


def _causes(
    gaps: Pieces, activity: Activity, host: HostView, flushes: pa.Table, loading: Intervals, no_request: Intervals
) -> Blame[IdleCause]:
    ops, threads = activity.ops, activity.threads
    blame = Blame(IdleCause)
    left = _give_flushes(blame, gaps, flushes, activity)
    left = blame.give_where(IdleCause.UNKNOWN, left, ops.call.take(left.row) < 0)
    unsubmitted, submitted = split_at(left, ops.submit.take(left.row))

    def shift(pieces: Pieces) -> Ints:
        return threads.axis.shift[ops.thread[pieces.row]]

    pageable = ops.pageable.take(submitted.row)
    if pageable.any():
        copies = submitted.where(pageable)
        staged, rest = split_at(copies, activity.calls.spans.end[ops.call[copies.row]])
        blame.give(IdleCause.STAGING, staged)
        submitted = merge(submitted.where(~pageable), rest)
    late = np.flatnonzero(submitted.spans.lengths > LAUNCH_LIMIT_NS)
    stalled = Pieces(
        Intervals(submitted.spans.start[late] + LAUNCH_LIMIT_NS, submitted.spans.end[late]), submitted.row[late]
    )
    submitted.spans.end[late] = stalled.spans.start
    blame.give(IdleCause.LAUNCH, submitted)
    blame.give(IdleCause.DEPENDENCY, blame.give_during(IdleCause.MODULE_LOAD, stalled, loading, shift(stalled)))

    left = unsubmitted
    during = union(left.spans.shift(shift(left)))
    for cause, cover in (
        (IdleCause.STAGING, host.calls_in_role(during, Role.PAGEABLE_COPY)),
        (IdleCause.ALLOCATION, host.calls_in_role(during, *ALLOCATING)),
        (IdleCause.MODULE_LOAD, union(loading, host.calls_in_role(during, Role.MODULE_LOAD))),
        (IdleCause.SYNC, host.calls_in_role(during, *BLOCKING)),
    ):
        left = blame.give_during(cause, left, cover, shift(left))
    # A worker with nothing to serve also waits in the OS, but the lack of requests is the reason.
    left = blame.give_during(IdleCause.NO_REQUEST, left, no_request)
    left = blame.give_during(IdleCause.BLOCKED, left, union(host.os_calls.during(during).spans), shift(left))
    blame.give(IdleCause.HOST_WORK, left)
    return blame


def _give_flushes(blame: Blame[IdleCause], idle: Pieces, flushes: pa.Table, activity: Activity) -> Pieces:
    """A flush may run on any thread of the process, including one of the profiler's own."""
    spans = Intervals(numbers(flushes, "start_ns"), numbers(flushes, "end_ns"))
    near = np.zeros(len(idle.row), bool)
    near[meeting(idle.spans, union(spans))] = True
    if not near.any():
        return idle
    threads = activity.threads
    process = find(threads.pids, numbers(flushes, "pid"))
    spans = spans.clip(threads.first_ns, threads.last_ns)[process >= 0]
    cover = union(threads.process_axis.place(process[process >= 0], spans))
    near &= activity.ops.call[idle.row] >= 0
    touched = idle.where(near)
    shift = threads.process_axis.shift[threads.process[activity.ops.thread[touched.row]]]
    rest = blame.give_during(IdleCause.PROFILER, touched, cover, shift)
    return merge(idle.where(~near), rest)
