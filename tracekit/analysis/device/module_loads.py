"""When the driver was loading or compiling code."""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import AFTER_ALL, Ints, gather, min_by
from tracekit.core.intervals import Intervals, concat, touches, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS
from tracekit.trace.roles import Role


def module_loads(activity: Activity) -> tuple[Intervals, Ints]:
    """Spans with their threads. Older captures have no rows for lazy loading, which shows as a slow first launch."""
    ops, calls, overhead = activity.ops, activity.calls, activity.overhead
    recorded = np.flatnonzero(overhead.named("module_load"))
    first_calls = []
    for rows in ops.on_device.values():
        first_calls.append(_first_launches(activity, rows))
    first = np.concatenate([np.flatnonzero(activity.call_role == Role.MODULE_LOAD), *first_calls])
    slow = np.unique(first[calls.spans[first].lengths > LAUNCH_LIMIT_NS])
    # A launch can also be slow because the device's queue is full.
    held = overhead.placed(overhead.named("command_buffer_full"))
    slow = slow[~touches(calls.placed(slow), union(held))]
    spans = concat([overhead.spans[recorded], calls.spans[slow]])
    return spans, np.concatenate([overhead.thread[recorded], calls.thread[slow]])


def _first_launches(activity: Activity, on_device: slice) -> Ints:
    """The call that launched each process's first kernel of each name."""
    ops, threads = activity.ops, activity.threads
    # The spare last process has the operations with no call.
    process = np.append(threads.process, len(threads.pids)).astype(np.int64)
    kernel = gather(process * len(ops.names), ops.thread[on_device]) + ops.name[on_device]
    first = min_by(
        kernel, np.arange(on_device.start, on_device.stop, dtype=np.int32), (len(threads.pids) + 1) * len(ops.names)
    )
    first = first[first < AFTER_ALL]
    return ops.call[first[ops.computes[first] & (ops.call[first] >= 0)]]
