"""When host threads wait for the GPU: in a CUDA call that blocks, or asleep in the OS until its work is done."""

from dataclasses import dataclass

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.host.occupation import Occupation, of_os_call
from tracekit.core.arrays import BEFORE_ALL, Ints, search, take
from tracekit.core.intervals import Intervals, RunningTotal, concat, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause, Kind
from tracekit.trace.roles import BLOCKING, Role, has_role

# A thread that sleeps until the GPU is done is awake again within this time, even through a callback.
_LONGEST_WAKE_UP_NS = 1_000_000
# One wait can end with the GPU's work by chance. It is a habit if at least this many do, and most of all waits.
_FEWEST_WAKE_UPS = 3
_CAN_WAIT_FOR_GPU = (Occupation.OTHER_THREAD, Occupation.SOCKET, Occupation.DRIVER)


@dataclass(frozen=True)
class GpuWaits:
    """`spans` (in real time) and `thread` list the waits of `calls`, and then those of `os_calls`."""

    # Rows of the CUDA calls.
    calls: Ints
    # Rows of the OS calls.
    os_calls: Ints
    spans: Intervals
    thread: Ints


def gpu_waits(analysis: Analysis, load: DeviceLoad) -> GpuWaits:
    activity = analysis.activity
    calls = _blocking_calls(analysis, load)
    os_calls = _sleeps_until_done(analysis, load)
    spans = activity.calls.spans[calls]
    thread = activity.calls.thread[calls]
    if len(os_calls):
        spans = concat([spans, activity.os_calls.spans[os_calls]])
        thread = np.concatenate([thread, activity.os_calls.thread[os_calls]])
    return GpuWaits(calls, os_calls, spans, thread)


def last_drained(load: DeviceLoad, times: Ints) -> Ints:
    """For each time, when the GPU last ran out of work."""
    ends = load.timeline.busy.end
    return take(ends, search(ends, times, "right") - 1, BEFORE_ALL)


def _blocking_calls(analysis: Analysis, load: DeviceLoad) -> Ints:
    activity = analysis.activity
    ops = activity.ops
    blocking = has_role(activity.call_role, *BLOCKING)
    # A pageable copy to the host returns only when the data is there, whatever the call's name.
    readbacks = ops.call[ops.pageable & (ops.kind == Kind.TRANSFER_OUT)]
    blocking[readbacks[readbacks >= 0]] = True
    # Freeing memory waits for the GPU, and so does a pageable copy to it that has work ahead of it.
    may_wait = np.flatnonzero(has_role(activity.call_role, Role.FREE, Role.PAGEABLE_COPY) & ~blocking)
    if len(may_wait):
        kernels_run = RunningTotal(load.timeline.running[Kind.KERNEL].spans)
        blocking[may_wait[kernels_run.within(activity.calls.spans[may_wait]) > LAUNCH_LIMIT_NS]] = True
    return np.flatnonzero(blocking & analysis.chosen_calls)


def _sleeps_until_done(analysis: Analysis, load: DeviceLoad) -> Ints:
    """The OS calls that a launching thread enters while the GPU works, and leaves soon after that work ends."""
    activity = analysis.activity
    blocked = load.idle(IdleCause.BLOCKED)
    if not len(blocked.row):
        return blocked.row
    os_calls = activity.os_calls
    during = union(activity.threads.axis.place(activity.ops.thread[blocked.row], blocked.spans))
    rows = analysis.host.os_calls.during(during).row
    rows = rows[np.array([of_os_call(name) in _CAN_WAIT_FOR_GPU for name in os_calls.names])[os_calls.name[rows]]]
    spans = os_calls.spans[rows]
    drained = last_drained(load, spans.end)
    saw_drain = drained > spans.start
    wake_up_ns = spans.end - drained
    # A thread that waits for a helper, such as autograd's, wakes soon after the last launch instead.
    last_op = load.timeline.rows.start + np.maximum(np.searchsorted(load.timeline.spans.start, drained) - 1, 0)
    only_gpu_left = np.maximum(spans.start, activity.ops.submit[last_op])
    prompt = saw_drain & (wake_up_ns <= np.minimum(drained - only_gpu_left, _LONGEST_WAKE_UP_NS))
    count = np.count_nonzero(prompt)
    return rows[prompt] if count >= _FEWEST_WAKE_UPS and count > np.count_nonzero(saw_drain & ~prompt) else rows[:0]
