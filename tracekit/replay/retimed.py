"""Presents a replay as a capture, so that the usual analyses can say where its time goes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tracekit.align.events.activity import Activity
from tracekit.align.events.dependencies import Dependencies
from tracekit.align.selection import Selection
from tracekit.align.units.families import Families
from tracekit.align.units.owners import work_bounds
from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, factorize, max_by, min_by
from tracekit.core.columns import coded, numbers
from tracekit.core.intervals import Intervals
from tracekit.replay.replay import Replay
from tracekit.schema.vocabulary import Memory
from tracekit.trace.schemas import SCHEMAS
from tracekit.trace.trace import Trace, stored


def analyze_replay(replay: Replay) -> Analysis:
    workload, alignment = replay.workload, replay.workload.analysis.alignment
    order = np.lexsort((replay.operations.start, workload.activity.ops.device[workload.rows]))
    activity = Activity(_trace(replay, order), alignment.options.communication, alignment.options.kernel_class)
    of_op = alignment.owners.of_op[workload.rows[order]]
    of_op = np.where(np.append(workload.owners, False)[of_op], of_op, -1)
    first_submit, _, work_end = work_bounds(activity, of_op, len(alignment.owners))
    nowhere = np.full(len(alignment.owners), -1)
    owners = replace(
        alignment.owners,
        spans=replay.owners,
        host=replay.owners,
        first_submit=first_submit,
        work_end=work_end,
        thread=nowhere,
        range_row=nowhere,
        of_op=of_op,
    )
    requests = replace(alignment.requests.select(workload.sample.requests), spans=replay.after, beat=replay.after.start)
    devices = tuple(device for device in alignment.selection.devices if device in activity.ops.on_device)
    retimed = replace(
        alignment,
        activity=activity,
        dependencies=Dependencies(activity),
        families=Families(activity.ranges),
        owners=owners,
        requests=requests,
        selection=Selection(BEFORE_ALL, AFTER_ALL, devices, BEFORE_ALL),
        arrivals=requests if alignment.arrivals else None,
    )
    return Analysis(retimed)


def _trace(replay: Replay, order: Ints) -> Trace:
    workload, trace = replay.workload, replay.workload.activity.trace
    operations = _retimed(stored(trace, "operations").take(workload.rows[order]), replay.operations[order])
    if replay.scenario.changes.pin_memory:
        for end in ("source", "destination"):
            memory = numbers(operations, end)
            pinned = coded(np.where(memory == Memory.PAGEABLE, np.int8(Memory.PINNED), memory), Memory.labels())
            operations = operations.set_column(operations.column_names.index(end), end, pinned)
    tables = {name: schema.empty_table() for name, schema in SCHEMAS.items()}
    tables |= {"operations": operations, "calls": _calls(replay), "devices": trace.devices, "streams": trace.streams}
    last = int(max(replay.schedule.spans.end.max(initial=0), replay.owners.end.max(initial=0)))
    return Trace(replace(trace.info, end_ns=last), tables, tables.__getitem__, lambda name: 0)


def _calls(replay: Replay) -> pa.Table:
    """Each call, from the start of its first step to the end of its last."""
    activity, tasks, times = replay.workload.activity, replay.schedule.graph.tasks, replay.schedule.spans
    steps = np.flatnonzero(tasks.on_host & (tasks.call >= 0))
    rows, call = factorize(tasks.call[steps])
    spans = Intervals(min_by(call, times.start[steps], len(rows)), max_by(call, times.end[steps], len(rows)))
    order = np.lexsort((spans.start, activity.calls.thread[rows]))
    return _retimed(stored(activity.trace, "calls").take(rows[order]), spans[order])


def _retimed(table: pa.Table, spans: Intervals) -> pa.Table:
    return table.set_column(0, "start_ns", pa.array(spans.start)).set_column(1, "end_ns", pa.array(spans.end))
