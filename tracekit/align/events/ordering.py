"""The order that CUDA imposes without being asked: the default stream's barrier, engines, and device-wide waits."""

import numpy as np

from tracekit.align.events.activity import Activity, Operations
from tracekit.align.events.streams import Streams
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, run_tails, take
from tracekit.schema.vocabulary import TRANSFERS, Kind


def barred_by_default_stream(ops: Operations, streams: Streams, earlier: Ints, later: Ints) -> Mask:
    """Whether the legacy default stream makes each `later` operation wait for the `earlier` one."""
    ahead = streams.of_op[earlier]
    behind = streams.of_op[later]
    default = streams.default[ahead]
    takes_part = streams.legacy | streams.blocking
    barred = (default >= 0) & (default == streams.default[behind]) & takes_part[ahead] & takes_part[behind]
    barred &= (ops.submit[earlier] <= ops.submit[later]) & ~ops.migration[earlier]
    # Between two blocking streams the barrier stands only if the default stream got work in between.
    between = take(ops.submit, streams.last_before(default, ops.submit[later]), BEFORE_ALL) > ops.submit[earlier]
    return barred & (streams.legacy[ahead] | streams.legacy[behind] | between)


def default_stream_barriers(ops: Operations, streams: Streams, rows: Ints) -> tuple[Ints, Ints]:
    """The nearest (earlier, later) pairs of barred operations around `rows`. All other barriers follow from these."""
    rows = rows[streams.blocking[streams.of_op[rows]] & (ops.call[rows] >= 0)]
    default = streams.default[streams.of_op[rows]]
    earlier = np.concatenate([streams.last_before(default, ops.submit[rows]), rows])
    later = np.concatenate([rows, streams.first_after(default, ops.submit[rows])])
    both = np.flatnonzero((earlier >= 0) & (later >= 0))
    both = both[barred_by_default_stream(ops, streams, earlier[both], later[both])]
    return earlier[both], later[both]


def engine_of(kind: Ints, copy_engines: int | None) -> Ints:
    """What operations of each kind take turns on within a device, or -1 for those that run beside anything."""
    engine = np.where(np.isin(kind, (Kind.KERNEL, *TRANSFERS)), kind, -1)
    if copy_engines == 1:
        engine[engine == Kind.TRANSFER_OUT] = Kind.TRANSFER_IN
    return engine


def drained_by(activity: Activity, streams: Streams, rows: Ints, calls: Ints) -> tuple[Ints, Ints]:
    """The (operation, call) pairs in which a call that waits for the whole device waits for one of `rows`.

    `calls` are one thread's, in order. Each is paired with the last operation of every stream that it is the first
    to outlast, which leaves out what the order of streams and of the thread already implies.
    """
    ops, spans = activity.ops, activity.calls.spans[calls]
    rows = rows[ops.pid[rows] == activity.threads.pid[activity.calls.thread[calls[0]]]]
    first_after_submit = np.searchsorted(spans.start, ops.submit[rows], "right")
    first_to_outlast = np.searchsorted(np.maximum.accumulate(spans.end), ops.spans.end[rows])
    call = np.maximum(first_after_submit, first_to_outlast)
    order = np.lexsort((ops.spans.end[rows], call, streams.of_op[rows]))
    last = order[run_tails(streams.of_op[rows][order], call[order])]
    last = last[call[last] < len(calls)]
    return rows[last], calls[call[last]]
