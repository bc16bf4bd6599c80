"""What a rule may look at."""

from functools import cached_property

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.findings.advice import Gain
from tracekit.analysis.host.sites import Site, host_sites
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, max_by
from tracekit.core.intervals import Intervals, Pieces, depth, overlaps, union
from tracekit.core.units import counted, duration, percent
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import TRANSFERS, CopyCause, IdleCause, Kind, Record, Term
from tracekit.trace.kernel_names import short_name
from tracekit.trace.roles import BLOCKING, Role, has_role


class Evidence:
    """The analysis, and its busiest device over the span of the requests."""

    def __init__(self, analysis: Analysis, load: DeviceLoad) -> None:
        self.analysis, self.load = analysis, load
        self.activity, self.ops, self.alignment = analysis.activity, analysis.activity.ops, analysis.alignment
        source = analysis.alignment.source
        self.unit = "run" if source.name == "capture" else source.unit
        self.whole = analysis.groups.everyone
        self.terms: Ints = analysis.terms[self.whole].sum(axis=0)
        self.count = int(np.count_nonzero(self.whole))

    @cached_property
    def sites(self) -> list[Site]:
        return host_sites(self.analysis, self.load)

    @cached_property
    def owner_count(self) -> int:
        """Batches, or else requests, that launched something in the span."""
        return max(int(np.count_nonzero(self.alignment.counted_owners & self.alignment.owners.has_work)), 1)

    @cached_property
    def graphs_hide_kernels(self) -> bool:
        of_span = self.ops.record[self.load.rows] == Record.GRAPH
        return (
            bool(of_span.any())
            and 2 * self.ops.spans[self.load.rows][of_span].total > self.load.running_ns[Kind.KERNEL]
        )

    def share(self, nanoseconds: int) -> str:
        return f"{duration(nanoseconds)} ({percent(nanoseconds, self.load.span_ns)})"

    def operations(self, chosen: Mask) -> Ints:
        """The rows of the operations that start in the scored time, from a mask over `load.rows`."""
        rows = np.flatnonzero(chosen) + self.load.rows.start
        return rows if len(self.load.cover) == 1 else rows[self.load.scores(self.ops.spans.start[rows])]

    def name_of(self, op: int) -> str:
        return short_name(self.ops.names[self.ops.name[op]], 50)

    @cached_property
    def _backlog(self) -> Intervals | None:
        """Where arrivals are known: when two batches were ready or running, without which nothing can overlap."""
        requests, owners = self.analysis.requests, self.alignment.owners
        if not requests.membership or requests.membership.batch_counts().max(initial=0) > 1:
            return None
        ready = max_by(requests.membership.batch, requests.spans.start[requests.membership.request], len(owners))
        cover, count = depth(Intervals(ready, owners.work_end)[ready > BEFORE_ALL].nonempty())
        return cover[count > 1]

    def overlap_gain(self, *causes: CopyCause) -> tuple[Pieces, int]:
        """Exposed copying with these causes, and how much of it overlap could hide."""
        exposed = self.load.exposed(*causes)
        if self._backlog is not None:
            shared = overlaps(exposed.spans, self._backlog)
            exposed = Pieces(shared.spans, exposed.row[shared.left])
        if not len(exposed.row) or not self.load.overlap_can_help:
            return exposed, 0
        return exposed, min(exposed.spans.total, self.load.overlap_bound_ns, self._host_slack_ns)

    @cached_property
    def _host_slack_ns(self) -> int:
        """A host that starves the device sets the cadence, so overlap wins only the time that it spends waiting."""
        load, calls = self.load, self.activity.calls
        if 20 * (load.idle_ns[IdleCause.HOST_WORK] + load.idle_ns[IdleCause.BLOCKED]) < load.span_ns:
            return load.span_ns
        waits = calls.spans[has_role(self.activity.call_role, *BLOCKING, Role.PAGEABLE_COPY, Role.FREE)]
        # The last wait only drains the pipeline.
        return union(waits.clip(load.start, load.end))[: -1 if self.count > 2 else None].total

    @cached_property
    def already_overlaps(self) -> bool:
        """Whether most of what could run beside a copy does. Advice to add streams would then be wrong."""
        hidden = self.load.copying_ns - self.load.exclusive(*TRANSFERS).spans.total
        return 2 * hidden > min(self.load.copying_ns, self.load.running_ns[Kind.KERNEL])

    def replay_overlap(self, pin_memory: bool = False) -> Changes | None:
        """Overlap is replayed between requests, so it needs a few."""
        return Changes(overlap=self.count > 2, pin_memory=pin_memory) if self.count > 2 or pin_memory else None

    def exposure_lines(self, exposed: Pieces) -> list[str]:
        copies = counted(len(np.unique(exposed.row)), "copy")
        return [
            f"{copies} ran with no kernel beside them for {self.share(exposed.spans.total)}.",
            f"Perfect overlap would save at most {self.share(self.load.overlap_bound_ns)}.",
        ]

    def latency_gain(self, nanoseconds: int) -> int:
        """A saving in summed latency, as the same share of the span, so that all findings rank on one scale."""
        return self.load.span_ns * nanoseconds // max(int(self.terms.sum()), 1)

    def worst_request(self, term: Term) -> tuple[int, int]:
        row = int(np.argmax(self.analysis.terms[:, term] * self.whole))
        spans = self.analysis.requests.spans
        return int(spans.start[row]), int(spans.end[row])

    def kernel_gain(self, bound_ns: int, saved_ns: int, assumes: str) -> Gain:
        """The gain of a fix that is expected to take `saved_ns` off the kernels, and at most `bound_ns`.

        Faster kernels shorten the run only until the host, or its loader, becomes the limit.
        """
        if saved_ns <= self._host_slack_ns:
            return Gain(bound_ns, saved_ns, assumes)
        return Gain(bound_ns, self._host_slack_ns, f"{assumes}, until the host becomes the limit")
