"""Finds the OS waits that the GPU ends: through another thread's synchronisation, or through a host callback."""

from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import BEFORE_ALL, Ints, latest_by_key, take
from tracekit.core.intervals import Intervals, touches, union
from tracekit.replay.builder.waits import WAKE_UP_NS
from tracekit.replay.workload import Workload
from tracekit.trace.roles import SYNCHRONIZING, Role, has_role


class Sleeps(NamedTuple):
    """Each has the row in `activity.calls` of the call that woke it, or the operation that did. The other may be -1."""

    spans: Intervals
    thread: Ints
    waking_call: Ints
    waking_op: Ints


def find_sleeps(workload: Workload, threads: Ints, calls: Ints) -> Sleeps:
    """The sleeps of the given threads. `calls` are the rows of the calls that the graph holds."""
    activity, os_calls = workload.activity, workload.activity.os_calls
    rows = workload.os_calls[np.isin(os_calls.thread[workload.os_calls], threads)]
    # The driver's own waits inside a CUDA call belong to that call.
    rows = rows[~touches(os_calls.placed(rows), union(activity.calls.placed(calls)))]
    spans, thread = os_calls.spans[rows], os_calls.thread[rows]
    waking = Intervals(np.maximum(spans.end - WAKE_UP_NS, spans.start), spans.end)
    call = _synchronization_during(workload, calls, thread, waking)
    op = _operation_before_callback(workload, thread, spans)
    op[take(workload.spans.end, op, BEFORE_ALL) < waking.start] = -1
    woken = (call >= 0) | (op >= 0)
    return Sleeps(spans[woken], thread[woken], call[woken], op[woken])


def _synchronization_during(workload: Workload, calls: Ints, thread: Ints, during: Intervals) -> Ints:
    """For each thread, another's blocking call that returned during its interval, or -1."""
    activity = workload.activity
    syncs = calls[has_role(activity.call_role[calls], *SYNCHRONIZING, Role.BLOCKING_COPY, Role.PAGEABLE_COPY)]
    returned, sync_thread = activity.calls.spans.end[syncs], activity.calls.thread[syncs]
    pid = activity.threads.pid.astype(np.int64)
    front_end = ~np.isin(pid[thread], pid[activity.calls.thread[calls]])
    found = np.full(len(thread), -1)
    # Another process is the waker only for a rank of the same step, or for a front end that launches nothing.
    for group, allowed in ((pid, True), (_leading_ranks(workload), True), (np.zeros_like(pid), front_end)):
        sync = latest_by_key(group[sync_thread], returned, group[thread], during.end)
        fits = (take(returned, sync, BEFORE_ALL) >= during.start) & (take(sync_thread, sync, -1) != thread)
        chosen = fits & allowed & (found < 0)
        found[chosen] = syncs[sync[chosen]]
    return found


def _leading_ranks(workload: Workload) -> Ints:
    """By thread: the process that leads its process's steps, which is its own where there are no ranks."""
    owners, steps = workload.analysis.alignment.owners, workload.analysis.alignment.steps
    ranked = np.flatnonzero(workload.owners & (steps.ranks > 1))
    leader = dict(zip(owners.pid[ranked].tolist(), owners.pid[steps.step[ranked]].tolist(), strict=True))
    return np.array([leader.get(pid, pid) for pid in workload.activity.threads.pid.tolist()], np.int64)


def _operation_before_callback(workload: Workload, thread: Ints, sleep: Intervals) -> Ints:
    """For each sleep of a thread that queues host callbacks, the last operation to end before it woke. Else -1."""
    activity = workload.activity
    callbacks = workload.calls[activity.call_role[workload.calls] == Role.HOST_CALLBACK]
    expects = np.flatnonzero(np.isin(thread, activity.calls.thread[callbacks]))
    pid = activity.threads.pid[thread[expects]]
    op = np.full(len(thread), -1)
    op[expects] = workload.position(
        workload.analysis.dependencies.last_ended(pid, sleep.end[expects], sleep.start[expects])
    )
    return op
