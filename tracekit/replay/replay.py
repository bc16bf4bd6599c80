"""Runs a workload with changes, and presents the outcome as a capture that the usual analyses can read."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tracekit.align.events.activity import Activity
from tracekit.align.selection import Selection
from tracekit.align.units.families import Families
from tracekit.align.units.owners import work_bounds
from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, max_by, min_by, take
from tracekit.core.columns import coded, numbers
from tracekit.core.intervals import Intervals
from tracekit.options.changes import Changes
from tracekit.replay.costs import operation_durations
from tracekit.replay.device_graph import DeviceGraph
from tracekit.replay.host_graph import HostGraph
from tracekit.replay.schedule import TaskGraph
from tracekit.replay.workload import Step, Workload
from tracekit.schema.vocabulary import Memory
from tracekit.trace.schemas import SCHEMAS
from tracekit.trace.trace import Trace


class Replay:
    """`requests` holds the new spans of the workload's requests, and `notes` what had to be assumed on the way."""

    def __init__(self, workload: Workload, changes: Changes) -> None:
        self._workload, self._changes, self._alignment = workload, changes, workload.analysis.alignment
        self.notes: list[str] = []
        durations = operation_durations(workload, changes, self.notes)
        slots = self._alignment.owners.of_op[workload.rows].tolist()
        for event in workload.events:
            for op in event.launched:
                slots[op] = event.slot
        graph = TaskGraph()
        device = DeviceGraph(workload, changes, durations, slots, graph)
        host = HostGraph(workload, changes, device, graph)
        for group in workload.collectives:
            graph.meet(group)
        starts, ends = np.array(graph.run(), np.int64)
        self._ops = Intervals(starts, ends)[: len(durations)]
        self._events = Intervals(ends[host.task] - np.array(host.cost, np.int64), ends[host.done])
        self._submit = np.full(len(durations), BEFORE_ALL)
        for event, start in zip(workload.events, self._events.start.tolist(), strict=True):
            self._submit[event.launched] = start
        self._retime_owners()
        self.requests = self._retime_requests()

    def _retime_owners(self) -> None:
        workload, owners, ops = self._workload, self._alignment.owners, self._alignment.activity.ops
        owner, count = owners.of_op[workload.rows], len(owners) + 1

        def extent(submit: Ints, spans: Intervals, events: Intervals) -> Intervals:
            start = min_by(owner, np.where(submit == BEFORE_ALL, spans.start, submit), count)
            end = max_by(owner, spans.end, count)
            for place, event in enumerate(workload.events):
                if event.step == Step.OPEN:
                    start[event.slot] = min(start[event.slot], events.start[place])
                elif event.step == Step.CLOSE:
                    end[event.slot] = max(end[event.slot], events.start[place])
            return Intervals(start, end)[:-1]

        observed_events = Intervals.of(*((event.start, event.end) for event in workload.events))
        old = extent(ops.submit[workload.rows], ops.spans[workload.rows], observed_events)
        new = extent(self._submit, self._ops, self._events)
        # What the graph leaves out at an owner's edges, such as a migration, keeps its length.
        moved = workload.owners & (old.start < AFTER_ALL)
        start, end = owners.spans.start.copy(), owners.spans.end.copy()
        start[moved] += new.start[moved] - old.start[moved]
        end[moved] += new.end[moved] - old.end[moved]
        self._owners = Intervals(start, np.where(workload.owners, np.maximum(end, start), start))

    def _retime_requests(self) -> Intervals:
        requests = self._alignment.requests.select(self._workload.requests)
        if not requests.membership:
            return self._owners[requests.owner]
        delay = take(self._owners.end - self._alignment.owners.spans.end, requests.owner, 0)
        return Intervals(requests.spans.start, np.maximum(requests.spans.end + delay, requests.spans.start))

    @cached_property
    def analysis(self) -> Analysis:
        workload, alignment = self._workload, self._alignment
        order = np.lexsort((self._ops.start, alignment.activity.ops.device[workload.rows]))
        activity = Activity(self._trace(order), alignment.options.communication)
        of_op = alignment.owners.of_op[workload.rows[order]]
        of_op = np.where(np.append(workload.owners, False)[of_op], of_op, -1)
        count, nowhere = len(alignment.owners), np.full(len(alignment.owners), -1)
        first_submit, _, work_end = work_bounds(activity, of_op, count)
        spans = self._owners
        owners = replace(
            alignment.owners,
            spans=spans,
            host=spans,
            first_submit=first_submit,
            work_end=work_end,
            thread=nowhere,
            range_row=nowhere,
            of_op=of_op,
        )
        requests = replace(alignment.requests.select(workload.requests), spans=self.requests, beat=self.requests.start)
        devices = tuple(device for device in alignment.selection.devices if device in activity.ops.on_device)
        selection = Selection(BEFORE_ALL, AFTER_ALL, devices, BEFORE_ALL)
        arrivals = requests if alignment.arrivals else None
        families = Families(activity.ranges)
        return Analysis(
            replace(
                alignment,
                activity=activity,
                families=families,
                owners=owners,
                requests=requests,
                selection=selection,
                arrivals=arrivals,
            )
        )

    def _trace(self, order: Ints) -> Trace:
        workload, trace = self._workload, self._alignment.activity.trace
        operations = _retimed(trace.operations.take(workload.rows[order]), self._ops[order])
        for end in ("source", "destination") if self._changes.pin_memory else ():
            memory = numbers(operations, end)
            pinned = coded(np.where(memory == Memory.PAGEABLE, np.int8(Memory.PINNED), memory), Memory.labels())
            operations = operations.set_column(operations.column_names.index(end), end, pinned)
        call = np.array([event.call for event in workload.events], np.int64)
        places = np.flatnonzero(call >= 0)
        places = places[np.lexsort((self._events.start[places], self._alignment.activity.calls.thread[call[places]]))]
        calls = _retimed(trace.calls.take(call[places]), self._events[places])
        tables = {name: schema.empty_table() for name, schema in SCHEMAS.items()}
        tables |= {"operations": operations, "calls": calls, "devices": trace.devices, "streams": trace.streams}
        last = int(max(spans.end.max(initial=0) for spans in (self._ops, self._events, self._owners)))
        return Trace(replace(trace.info, end_ns=last), tables, tables.__getitem__, lambda name: 0)


def _retimed(table: pa.Table, spans: Intervals) -> pa.Table:
    return table.set_column(0, "start_ns", pa.array(spans.start)).set_column(1, "end_ns", pa.array(spans.end))
