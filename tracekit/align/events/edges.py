"""Finds launches whose work the end of the capture cut off."""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, max_by, min_by
from tracekit.core.columns import numbers
from tracekit.trace.roles import LAUNCHING, has_role


def lost_launches(activity: Activity) -> Ints:
    """Successful launch calls that have no operation, and come after the last work that was recorded.

    Earlier ones are innocent: calls captured into a graph, and empty copies, launch nothing.
    """
    ops, calls, threads = activity.ops, activity.calls, activity.threads
    barren = np.append(has_role(activity.call_role, *LAUNCHING), False)
    barren[ops.call] = False
    rows = np.flatnonzero(barren[:-1])
    rows = rows[numbers(calls.table, "result", missing=0)[rows] == 0]
    # A driver call inside a runtime call launches under the outer call's id.
    rows = rows[
        (calls.spans.end[rows - 1] < calls.spans.end[rows])
        | (calls.thread[rows - 1] != calls.thread[rows])
        | (rows == 0)
    ]
    if not len(rows):
        return rows
    launched = np.flatnonzero(ops.call >= 0)
    thread, submit, end = ops.thread[launched], ops.submit[launched], ops.spans.end[launched]
    process = threads.process[thread]
    final = end == max_by(process, end, len(threads.pids))[process]
    after = min_by(process[final], submit[final], len(threads.pids))[threads.process]
    last_launch = max_by(thread, submit, len(threads))
    after = np.minimum(after, np.where(last_launch > BEFORE_ALL, last_launch, AFTER_ALL))
    return rows[calls.spans.start[rows] > after[calls.thread[rows]]]
