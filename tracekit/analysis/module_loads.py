"""When the driver was loading or compiling code."""

import numpy as np

from tracekit.align.activity import Activity
from tracekit.core.arrays import Ints, factorize, min_by
from tracekit.core.intervals import Intervals, concat
from tracekit.core.vocabulary import LAUNCH_LIMIT_NS, Record

LOADING_CALLS = r"cu(da)?(Module|Library)Load\w*|cuLink\w+|cu(da)?GraphInstantiate\w*|cuInit"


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
    first = np.concatenate([np.flatnonzero(calls.named(LOADING_CALLS)), *first_calls])
    slow = np.unique(first[calls.spans[first].lengths > LAUNCH_LIMIT_NS])
    spans = concat([overhead.spans[recorded], calls.spans[slow]])
    return spans, np.concatenate([overhead.thread[recorded], calls.thread[slow]])
