"""Finds launches whose work the end of the capture cut off."""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, max_by, min_by
from tracekit.core.blocks import by_blocks
from tracekit.core.columns import numbers
from tracekit.trace.roles import LAUNCHING, has_role


def lost_launches(activity: Activity) -> Ints:
    """Successful launch calls that have no operation, and come after the last work that was recorded.

    Earlier ones are not the capture's end's doing: calls captured into a graph, and empty copies, launch nothing.
    """
    calls = activity.calls
    rows = _launches_of_nothing(activity)
    if not len(rows):
        return rows
    return rows[calls.spans.start[rows] > _last_recorded_launch(activity)[calls.thread[rows]]]


def _launches_of_nothing(activity: Activity) -> Ints:
    calls, launch = activity.calls, activity.ops.call
    barren = has_role(activity.call_role, *LAUNCHING)
    barren[launch[launch >= 0]] = False
    rows = np.flatnonzero(barren)
    rows = rows[numbers(calls.table, "result", missing=0)[rows] == 0]
    # A driver call inside a runtime call launches under the outer call's id.
    previous = rows - 1
    nested = (
        (rows > 0)
        & (calls.thread[previous] == calls.thread[rows])
        & (calls.spans.end[previous] >= calls.spans.end[rows])
    )
    return rows[~nested]


def _last_recorded_launch(activity: Activity) -> Ints:
    """By thread: when it made its last launch that has an operation, or its process launched what ended last.

    The earlier of the two counts. It is AFTER_ALL in a process that has no operations at all.
    """
    ops, threads = activity.ops, activity.threads
    # Operations with no call fall into a spare last group.
    last_end = max_by(ops.thread, ops.spans.end, len(threads) + 1)[:-1]
    of_process_end = np.append(max_by(threads.process, last_end, len(threads.pids))[threads.process], AFTER_ALL)
    ends_last = np.flatnonzero(
        by_blocks(lambda block: ops.spans.end[block] == of_process_end[ops.thread[block]], len(ops))
    )
    of_process = min_by(threads.process[ops.thread[ends_last]], ops.submit[ends_last], len(threads.pids))
    of_thread = max_by(ops.thread, ops.submit, len(threads) + 1)[:-1]
    return np.minimum(of_process[threads.process], np.where(of_thread > BEFORE_ALL, of_thread, AFTER_ALL))
