"""One replay: a workload's graph, changed and scheduled, and when its units of work then run."""

from functools import cached_property

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import AFTER_ALL, Ints, Mask, factorize, max_by, min_by, take
from tracekit.core.intervals import Intervals, union
from tracekit.options.changes import Changes
from tracekit.replay.graph import Graph, Step
from tracekit.replay.schedule import schedule
from tracekit.replay.transforms import transform
from tracekit.replay.transforms.scenario import Outlook, Scenario
from tracekit.replay.workload import Workload


def can_replay(analysis: Analysis) -> bool:
    """Whether any counted request has device work."""
    alignment = analysis.alignment
    return bool(np.any(alignment.owners.has_work & alignment.counted_owners))


def elapsed_ns(spans: Intervals) -> int:
    return max(int(spans.end.max() - spans.start.min()), 1)


class Replay:
    """`before` and `after` are the spans of the sample's requests, or of the part of one that it holds."""

    def __init__(self, workload: Workload, graph: Graph, changes: Changes, outlook: Outlook = Outlook.LIKELY) -> None:
        self.workload = workload
        self.scenario = Scenario(workload, changes, outlook)
        self.schedule = schedule(transform(graph, self.scenario))

    @cached_property
    def operations(self) -> Intervals:
        """When the workload's operations run. A collective starts when its rank arrives."""
        tasks, spans = self.schedule.graph.tasks, self.schedule.spans
        start = spans.start[: len(self.workload)].copy()
        arrivals = np.flatnonzero(tasks.are(Step.ARRIVAL))
        start[tasks.operation[arrivals]] = spans.start[arrivals]
        return Intervals(start, spans.end[: len(start)])

    @cached_property
    def owners(self) -> Intervals:
        """The span of every owner. Those outside the workload are empty."""
        workload, tasks = self.workload, self.schedule.graph.tasks
        observed = workload.analysis.alignment.owners.spans
        start, end = observed.start.copy(), observed.end.copy()
        if workload.sample.window:
            start[workload.owners], end[workload.owners] = self.after.start[0], self.after.end[0]
        else:
            # What the graph leaves out at an owner's edges, such as a migration, keeps its length.
            old, new = self._extents(tasks.observed), self._extents(self.schedule.spans)
            moved = workload.owners & (old.start < AFTER_ALL)
            start[moved] += new.start[moved] - old.start[moved]
            end[moved] += new.end[moved] - old.end[moved]
        return Intervals(start, np.where(workload.owners, np.maximum(end, start), start))

    @cached_property
    def _members(self) -> Ints:
        """By task: the owner whose span it is part of, or -1. That is its range's edges, its launches and its work."""
        workload, tasks = self.workload, self.schedule.graph.tasks
        owner = np.where(tasks.are(Step.OPEN, Step.CLOSE), tasks.owner, -1)
        of_op = workload.analysis.alignment.owners.of_op[workload.rows]
        owner[: len(workload)] = of_op
        launches = tasks.are(Step.CALL) & np.isin(tasks.call, tasks.call[: len(workload)][of_op >= 0])
        return np.where(launches, tasks.owner, owner)

    def _extents(self, spans: Intervals) -> Intervals:
        count = len(self.workload.owners) + 1
        # A launch counts from its start. Its return can come after its work has ended.
        end = np.where(self.schedule.graph.tasks.on_host, spans.start, spans.end)
        return Intervals(min_by(self._members, spans.start, count), max_by(self._members, end, count))[:-1]

    @cached_property
    def before(self) -> Intervals:
        workload = self.workload
        if workload.sample.window:
            return self._part(self.schedule.graph.tasks.observed)
        return workload.analysis.requests.spans[workload.sample.requests]

    @cached_property
    def after(self) -> Intervals:
        workload = self.workload
        if workload.sample.window:
            return self._part(self.schedule.spans)
        requests, rows = workload.analysis.requests, workload.sample.requests
        if not requests.membership:
            return self.owners[requests.owner[rows]]
        # A request arrives when it did, and ends with its last batch.
        delay = take(self.owners.end - workload.analysis.alignment.owners.spans.end, requests.owner[rows], 0)
        return Intervals(self.before.start, np.maximum(self.before.end + delay, self.before.start))

    @property
    def ratio(self) -> float:
        """The counted time after the changes, over that before."""
        return self.counted_ns(self.after) / self.counted_ns(self.before)

    def counted_ns(self, requests: Intervals) -> int:
        return max(self.counted(requests).total, 1)

    def counted(self, requests: Intervals) -> Intervals:
        """The cover of `before` or `after`. It has holes only where the report's own time has, for units left out."""
        load = self.workload.analysis.busiest
        stretch = np.searchsorted(load.cover.start[1:], self.before.end) if load else np.zeros(len(requests), np.int64)
        present, stretch = factorize(stretch)
        start, end = min_by(stretch, requests.start, len(present)), max_by(stretch, requests.end, len(present))
        return union(Intervals(start, end))

    @cached_property
    def may_end(self) -> Mask:
        """By task: whether the replayed time lasts until it ends. In a part of a request, any counted work does."""
        workload, tasks = self.workload, self.schedule.graph.tasks
        if workload.sample.window:
            return take(workload.analysis.alignment.counted_owners, self._members, False) & ~tasks.on_host
        return take(workload.owners, self._members, False)

    def _part(self, spans: Intervals) -> Intervals:
        """From the start of the sample's window to the end of its last operation or, without any, to its own end."""
        workload = self.workload
        end = int(spans.end[self.may_end].max()) if self.may_end.any() else workload.end
        return Intervals.of((workload.start, max(end, workload.start + 1)))
