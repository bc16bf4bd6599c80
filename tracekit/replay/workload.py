"""The stretch of a capture that is replayed: its operations, and what the host did meanwhile."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.host.occupation import Occupation, of_os_call
from tracekit.core.arrays import Floats, Ints, Mask, find, take
from tracekit.core.intervals import Intervals, RunningTotal, union
from tracekit.core.ratios import MOST
from tracekit.replay.graph import Dependency, Graph
from tracekit.replay.sampling import Sample


def names_with(pattern: str, names: Sequence[str]) -> Mask:
    """Which names hold a match of a user's pattern."""
    search = re.compile(pattern).search
    return np.array([search(name) is not None for name in names], bool)


class Workload:
    """Operations are numbered in order of start. `rows` gives each one's row in `activity.ops`."""

    def __init__(self, analysis: Analysis, sample: Sample) -> None:
        self.analysis = analysis
        self.activity = analysis.activity
        self.sample = sample
        alignment, ops = analysis.alignment, analysis.activity.ops
        chosen = np.zeros(len(analysis.requests), bool)
        chosen[sample.requests] = True
        # By owner: those of every rank that serve the sample's requests.
        self.owners: Mask = alignment.steps.worst(analysis.requests.owners_of(chosen, len(alignment.owners))) > 0
        extent = union(analysis.requests.spans[sample.requests], alignment.owners.spans[self.owners])
        self.start, self.end = sample.window or (int(extent.start[0]), int(extent.end[-1]))

        rows = np.flatnonzero((ops.spans.end >= self.start) & (ops.spans.start <= self.end))
        self._sorted_rows = rows[~ops.migration[rows]]
        self.rows: Ints = self._sorted_rows[np.argsort(ops.spans.start[self._sorted_rows], kind="stable")]
        self._position = np.argsort(self.rows, kind="stable")
        # A kernel that was launched early to wait on the GPU for the one before it only works once that has ended.
        self.spans = ops.own_spans[self.rows]
        # With a deep queue, the launches began well before the work.
        self.host_start = int(ops.submit[self.rows].min(initial=self.start, where=ops.call[self.rows] >= 0))

    def __len__(self) -> int:
        return len(self.rows)

    def position(self, rows: Ints) -> Ints:
        """The numbers of operations, from their rows in `activity.ops`. It is -1 for one outside the workload."""
        return take(self._position, find(self._sorted_rows, rows), -1)

    @cached_property
    def on_threads(self) -> Intervals:
        """The host's side of the workload, as a cover of the threads' axis."""
        threads = self.activity.threads
        during = Intervals(np.full(len(threads), self.host_start), np.full(len(threads), self.end + 1))
        return threads.axis.place(np.arange(len(threads)), during.clip(threads.first_ns, threads.last_ns)).nonempty()

    @cached_property
    def calls(self) -> Ints:
        """The rows of `activity.calls` that run during the workload, by thread and then start."""
        return self.analysis.host.calls.during(self.on_threads).row

    @cached_property
    def os_calls(self) -> Ints:
        """The rows of `activity.os_calls` that run during the workload, by thread and then start."""
        return self.analysis.host.os_calls.during(self.on_threads).row

    @cached_property
    def ranges(self) -> Ints:
        """The rows of `activity.ranges` that are open during the workload, by thread and then start."""
        return self.analysis.host.ranges.during(self.on_threads).row

    def in_os_calls(self, *occupations: Occupation) -> Intervals:
        """When threads are in OS calls of these sorts, or else in any, as a cover of the threads' axis."""
        os_calls = self.activity.os_calls
        chosen = np.array([not occupations or of_os_call(name) in occupations for name in os_calls.names], bool)
        return union(os_calls.placed(self.os_calls[chosen[os_calls.name[self.os_calls]]]))

    def runs_kernel(self, graph: Graph) -> Mask:
        """By task: whether it is a kernel or a graph launch, or a rank's arrival at one."""
        return take(self.activity.ops.computes[self.rows], graph.tasks.operation, False)

    def mostly_in(self, cover: Intervals, thread: Ints, spans: Intervals) -> Mask:
        return self.share_in(cover, thread, spans) > MOST

    def share_in(self, cover: Intervals, thread: Ints, spans: Intervals) -> Floats:
        """How much of each of the threads' spans lies in a cover of the threads' axis, from 0 to 1."""
        shares = np.zeros(len(spans))
        known = np.flatnonzero((thread >= 0) & (spans.lengths > 0))
        placed = self.activity.threads.axis.place(thread[known], spans[known])
        shares[known] = RunningTotal(cover).within(placed) / placed.lengths
        return shares

    def share_of_leads(self, cover: Intervals, graph: Graph) -> Floats:
        """By task: how much of its lead lay in a cover of the threads' axis."""
        tasks = graph.tasks
        leads = Intervals(tasks.observed_begin, tasks.observed.start)
        shares = self.share_in(cover, tasks.thread, leads)
        # Across a hand-over, either thread may have been the one at work.
        handovers = graph.edges[graph.edges.are(Dependency.HANDOVER)]
        of_giver = self.share_in(cover, tasks.thread[handovers.source], leads[handovers.target])
        shares[handovers.target] = np.maximum(shares[handovers.target], of_giver)
        return shares
