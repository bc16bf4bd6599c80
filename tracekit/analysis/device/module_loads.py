"""When the driver was loading or compiling code."""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import Ints, factorize, min_by
from tracekit.core.intervals import Intervals, concat, touches, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, Record
from tracekit.trace.roles import Role


def module_loads(activity: Activity) -> tuple[Intervals, Ints]:
    """Spans with their threads. Older captures have no rows for lazy loading, which shows as a slow first launch."""
    ops, calls, overhead = activity.ops, activity.calls, activity.overhead
    recorded = np.flatnonzero(overhead.named("module_load"))
    first_calls = []
    for rows in ops.on_device.values():
        kernels = np.flatnonzero((ops.record[rows] <= Record.GRAPH) & (ops.call[rows] >= 0)) + rows.start
        process = activity.threads.process[ops.thread[kernels]]
        distinct, code = factorize(process.astype(np.int64) * len(ops.names) + ops.name[kernels])
        first_calls.append(ops.call[min_by(code, kernels, len(distinct))])
    first = np.concatenate([np.flatnonzero(activity.call_role == Role.MODULE_LOAD), *first_calls])
    slow = np.unique(first[calls.spans[first].lengths > LAUNCH_LIMIT_NS])
    # A launch can also be slow because the device's queue is full.
    held = overhead.placed(overhead.named("command_buffer_full"))
    slow = slow[~touches(calls.placed(slow), union(held))]
    spans = concat([overhead.spans[recorded], calls.spans[slow]])
    return spans, np.concatenate([overhead.thread[recorded], calls.thread[slow]])
