"""One aligned capture, with each analysis computed on first use and shared by the rest."""

from collections import Counter
from functools import cached_property

import numpy as np
import polars as pl

from tracekit.align.alignment import Alignment
from tracekit.align.logs.logs import Logs
from tracekit.align.requests.requests import Requests
from tracekit.analysis.device.device_time import Devices
from tracekit.analysis.device.exposure import copy_causes
from tracekit.analysis.device.idle import idle_causes
from tracekit.analysis.device.module_loads import module_loads
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.host.view import HostView
from tracekit.analysis.kernels import totals
from tracekit.analysis.kernels.classes import KernelClasses
from tracekit.analysis.latency.cadence import cycles
from tracekit.analysis.latency.details import Details
from tracekit.analysis.latency.groups import form_groups, queued_behind
from tracekit.analysis.latency.request_terms import charging_for
from tracekit.analysis.latency.segments import Segments
from tracekit.analysis.latency.sweep import sweep
from tracekit.analysis.ranges.counted import counted_host_time, counted_operations
from tracekit.analysis.ranges.times import RangeTimes
from tracekit.analysis.ranges.tree import RangeTree
from tracekit.analysis.serving.outcomes import Population, Traffic
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask, median
from tracekit.core.blocks import is_large
from tracekit.core.errors import UsageError
from tracekit.core.heap import release_memory
from tracekit.core.intervals import Intervals, Lanes, concat, gaps, intersect, union
from tracekit.schema.vocabulary import Kind, Term, Truncation

# A device with this share of the most busy time is as busy as the busiest.
_ABOUT_AS_BUSY = 0.99


class Analysis:
    def __init__(self, alignment: Alignment, logs: Logs | None = None) -> None:
        self.logs = logs or Logs()
        self.alignment, self.activity, self.requests = alignment, alignment.activity, alignment.requests
        self.dependencies = alignment.dependencies
        self.details = Details()
        self.devices = Devices(alignment)
        self.host = HostView(alignment, self.details)
        self.module_loads = module_loads(self.activity)
        # The owners' spans, laid end to end.
        self.axis = Lanes(alignment.owners.spans)
        self.charging = charging_for(alignment, self.axis)
        # Nanoseconds by owner and term, and by request and term.
        self.owner_terms = self.segments.totals
        self.terms = self.charging.terms(self.segments)
        self._details_by_group: dict[str, list[Ints]] = {}
        self._ahead_by_group: dict[str, Ints] = {}
        self.latency = self.requests.spans.lengths
        self.cycle = cycles(self.requests.lane, self.requests.beat, self.requests.counted)
        self.groups = form_groups(self.latency, self.requests.counted)

    def forget(self, *names: str) -> None:
        """Frees some of the analyses below, on a large capture. They are computed again if anything asks for them."""
        if is_large(len(self.activity.ops)):
            for name in names:
                vars(self).pop(name, None)
            release_memory()

    @cached_property
    def segments(self) -> Segments:
        return self._sweep(np.ones(len(self.alignment.owners), bool))

    def segments_of(self, owners: Mask) -> Segments:
        """Segments that hold those of the chosen owners, and maybe more."""
        return self.segments if "segments" in vars(self) else self._sweep(owners)

    def _sweep(self, owners: Mask) -> Segments:
        loads = union(self.module_loads[0])
        return sweep(self.alignment, owners, self.axis, self.host, self.devices, loads, self.charging.cuts)

    def details_of(self, group: str) -> list[Ints]:
        """For each term, a group's nanoseconds by detail."""
        if group not in self._details_by_group:
            self._details_by_group[group] = self.charging.details(self.segments, getattr(self.groups, group))
        return self._details_by_group[group]

    def queued_behind(self, group: str) -> Ints:
        """A group's queueing, by the name of the operation ahead."""
        if group not in self._ahead_by_group:
            weigh = self.charging.weigher(getattr(self.groups, group))
            self._ahead_by_group[group] = queued_behind(self.segments, weigh, self.devices, self.activity.ops)
        return self._ahead_by_group[group]

    @cached_property
    def offered(self) -> Mask:
        """The requests in the statistics, and those that failed before they were served."""
        return self.groups.everyone | (self.requests.truncation == Truncation.UNSERVED)

    @cached_property
    def traffic(self) -> Traffic:
        """Over the span of the offered requests or, with none, over all that is selected."""
        arrivals, selection, info = self.alignment.arrivals, self.alignment.selection, self.activity.trace.info
        counted = self._outcomes(self.requests, self.requests.spans, self.offered)
        selected = max(info.start_ns, selection.host_low), min(info.end_ns, selection.high)
        start, end = counted.extent if len(counted) else selected
        if arrivals is None or len(arrivals) == len(counted):
            return Traffic(counted, counted, start, end)
        # A request that was still open when the capture stopped is taken to last at least as long as most.
        usual = (arrivals.truncation == Truncation.UNCLOSED) * (median(counted.spans.lengths) if len(counted) else 0)
        spans = Intervals(arrivals.spans.start, np.maximum(arrivals.spans.end, arrivals.spans.start + usual))
        met = self._outcomes(arrivals, spans, (spans.end >= start) & (spans.start <= end))
        return Traffic(counted, met, start, end)

    def _outcomes(self, requests: Requests, spans: Intervals, chosen: Mask) -> Population:
        log, options = self.logs.requests, self.alignment.options
        if log and requests.log_row is not None:
            return Population.from_log(log.frame[requests.log_row[chosen]], options)
        if options.ttft_deadline or options.tpot_deadline:
            raise UsageError("TTFT and TPOT come from the client's log. Give it with --request-log.")
        return Population.from_spans(spans[chosen], options.deadline)

    @cached_property
    def turn_begins(self) -> int:
        """When the first counted request stops queueing behind earlier work, such as a warm-up or skipped requests."""
        rows, owners = np.flatnonzero(self.groups.everyone), self.alignment.owners
        if not len(rows) or self.requests.membership or not self.terms[rows[0], Term.QUEUE]:
            return BEFORE_ALL
        ops, start = self.activity.ops, int(self.requests.spans.start[rows[0]])
        first = int(np.where(owners.ops_of(self.alignment.counted_owners), ops.spans.start, AFTER_ALL).argmin())
        lead = Intervals.of((start, int(ops.spans.start[first]))).nonempty()
        return start + intersect(lead, self.devices.whole[int(ops.device[first])].busy).total

    @cached_property
    def loads(self) -> list[DeviceLoad]:
        """Each selected device, over the span of the requests in the statistics."""
        requests, owners = self.requests, self.alignment.owners
        spans = concat([requests.spans[requests.counted], owners.spans[self.alignment.counted_owners]])
        span = (int(spans.start.min()), int(spans.end.max())) if len(spans) else (BEFORE_ALL, AFTER_ALL)
        # Requests that arrive keep the lulls between them, unless some stretch of the run is left out.
        has_holes = np.isin(requests.truncation, (Truncation.DAMAGED, Truncation.OTHER_PHASE)).any()
        is_confined = len(spans) > 0 and (has_holes or not requests.membership)
        no_request = gaps(union(self.alignment.arrivals.spans)) if self.alignment.arrivals else Intervals.of()
        return [
            DeviceLoad(
                self.activity,
                device,
                idle_causes(device, self.activity, self.host, self.module_loads, no_request),
                copy_causes(device, self.activity, self.host, self.dependencies),
                span,
                no_request,
                self.alignment.stretches_on(device.device) if is_confined else None,
            )
            for device in self.devices.selected.values()
        ]

    @cached_property
    def busiest(self) -> DeviceLoad | None:
        """Waiting in a collective counts as busy, so among devices about as busy, the one with most other work."""
        most = max((load.busy_ns for load in self.loads), default=0)
        close = [load for load in self.loads if load.span_ns and load.busy_ns >= _ABOUT_AS_BUSY * most]
        return max(close, key=lambda load: load.busy_ns - load.running_ns[Kind.COMMUNICATION], default=None)

    @cached_property
    def chosen_operations(self) -> Mask:
        return totals.chosen_operations(self.alignment)

    @cached_property
    def chosen_calls(self) -> Mask:
        return totals.chosen_calls(self.alignment)

    @cached_property
    def tree(self) -> RangeTree:
        return RangeTree(self.alignment)

    @cached_property
    def classes(self) -> KernelClasses:
        return KernelClasses(self.alignment, self.tree)

    @cached_property
    def _counted_host_time(self) -> Intervals:
        return counted_host_time(self.alignment)

    @cached_property
    def counted_operations(self) -> Mask:
        """The operations of the counted units, and of their loader."""
        roles = self.tree.scopes.roles
        return counted_operations(self.alignment, self.chosen_operations, roles, self._counted_host_time)

    @cached_property
    def range_times(self) -> RangeTimes:
        return RangeTimes(self.alignment, self.tree, self.counted_operations, self._counted_host_time, self.loads)

    @cached_property
    def kernels(self) -> pl.DataFrame:
        return totals.kernel_totals(self.alignment, self.chosen_operations)

    @cached_property
    def copies(self) -> pl.DataFrame:
        return totals.copy_totals(self.alignment, self.chosen_operations)

    @cached_property
    def calls(self) -> pl.DataFrame:
        return totals.call_totals(self.alignment, self.chosen_calls)

    @cached_property
    def background(self) -> Counter[str]:
        return totals.background_totals(self.alignment, self.devices)
