"""What belongs to the counted units: their operations, and their stretches of host time."""

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.analysis.ranges.threads import ThreadRoles
from tracekit.core.arrays import BEFORE_ALL, Mask, find, max_by, take
from tracekit.core.intervals import Intervals, enclosing, union


def counted_host_time(alignment: Alignment) -> Intervals:
    """When each process worked on counted units, as a cover of the processes' axis.

    A unit lasts until its last launch or the end of its range, and on to the next unit if that one counts too.
    """
    activity, owners = alignment.activity, alignment.owners
    ops, threads = activity.ops, activity.threads
    process = find(threads.pids, owners.pid)
    last_launch = max_by(owners.of_op, take(activity.calls.spans.end, ops.call, BEFORE_ALL), len(owners) + 1)[:-1]
    start = np.where(
        owners.first_submit > BEFORE_ALL, np.minimum(owners.first_submit, owners.host.start), owners.host.start
    )
    # An inferred period lasts until the device is done, by when the host may be many periods ahead.
    is_period = alignment.source.name == "period"
    end = np.maximum(last_launch, start if is_period else owners.host.end)

    counted = alignment.counted_owners & (process >= 0)
    order = np.argsort(owners.lane, kind="stable")
    earlier, later = order[:-1], order[1:]
    joined = counted[earlier] & counted[later] & (owners.lane[earlier] == owners.lane[later])
    end[earlier[joined]] = np.maximum(end[earlier[joined]], start[later[joined]])
    spans = Intervals(start, end)[counted].clip(threads.first_ns, threads.last_ns)
    return union(threads.process_axis.place(process[counted], spans))


def counted_operations(alignment: Alignment, chosen: Mask, roles: ThreadRoles, host_time: Intervals) -> Mask:
    """The chosen operations that the counted units own, or that their loader launched meanwhile."""
    ops, threads, owners = alignment.activity.ops, alignment.activity.threads, alignment.owners
    counted = owners.ops_of(alignment.counted_owners)
    if roles.is_loader.any():
        loaded = np.flatnonzero(take(roles.is_loader, ops.thread, False) & (owners.of_op < 0))
        launched_at = ops.submit[loaded] + threads.process_axis.shift[threads.process[ops.thread[loaded]]]
        counted[loaded] = enclosing(host_time, launched_at) >= 0
    return counted & chosen
