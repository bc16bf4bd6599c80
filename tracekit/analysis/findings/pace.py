"""How much sooner the host and its loader could feed the GPU, which limits what any fix on the GPU gains."""

from functools import cached_property

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.host.gpu_waits import GpuWaits
from tracekit.analysis.host.occupation import Occupation
from tracekit.core.arrays import Ints, Mask, sum_by
from tracekit.core.intervals import Intervals, intersect, subtract, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause
from tracekit.trace.roles import Role, has_role

# A host that leaves the GPU idle for less than this keeps up, even if the capture does not show where it waits.
_KEEPS_UP_SHARE = 0.05
# A loader's threads launch less than this share of the GPU's work.
_LOADER_KERNEL_SHARE = 0.25
# A loop over fewer units than this has no steady state, so its last wait counts like any other.
_FEWEST_UNITS_OF_LOOP = 3
_POLLS = r"\w+(Event|Stream)Query"


class Pace:
    def __init__(self, analysis: Analysis, load: DeviceLoad, waits: GpuWaits, units: int) -> None:
        self._analysis = analysis
        self._load = load
        self._waits = waits
        self._units = units

    @property
    def late_ns(self) -> int:
        """The idle time in which the host works, or waits outside CUDA."""
        return self._load.idle_ns[IdleCause.HOST_WORK] + self._load.idle_ns[IdleCause.BLOCKED]

    @cached_property
    def host_slack_ns(self) -> int:
        """A host that starves the GPU sets the cadence, so a faster GPU wins only the time that the host waits."""
        load = self._load
        if self.late_ns < _KEEPS_UP_SHARE * load.span_ns:
            return load.span_ns
        waiting = intersect(self._waiting(), load.cover)
        if self._units < _FEWEST_UNITS_OF_LOOP or not len(waiting):
            return waiting.total
        # The last unit's work has to drain, however far behind the host is.
        return waiting.total - min(int(waiting.lengths[-1]), load.busy_ns // self._units)

    def _waiting(self) -> Intervals:
        """When a thread is held by the GPU in any way, or has nothing left to launch."""
        activity, load = self._analysis.activity, self._load
        calls = activity.calls
        held = has_role(activity.call_role, Role.PAGEABLE_COPY, Role.FREE)
        # A launch is slow when the GPU's queue is full.
        held |= has_role(activity.call_role, Role.LAUNCH, Role.ASYNC_MEMORY) & (calls.spans.lengths > LAUNCH_LIMIT_NS)
        polls = calls.named(_POLLS)
        again = np.flatnonzero(polls[:-1] & polls[1:] & (calls.thread[:-1] == calls.thread[1:]))
        polling = Intervals(calls.spans.start[again], calls.spans.end[again + 1])
        last_submit = int(activity.ops.submit[load.rows].max(initial=load.start))
        return union(
            self._waits.spans,
            calls.spans[held],
            polling[self._busy_ns_by_thread[calls.thread[again]] > 0],
            Intervals.of((last_submit, load.end)),
        )

    @cached_property
    def _busy_ns_by_thread(self) -> Ints:
        """How long the kernels that each thread launched run."""
        activity, rows = self._analysis.activity, self._load.rows
        ops = activity.ops
        return sum_by(ops.thread[rows], ops.spans[rows].lengths * ops.computes[rows], len(activity.threads) + 1)[:-1]

    @cached_property
    def _loader_ranges(self) -> Mask:
        """The ranges that a loader opens on threads of its own."""
        analysis, ranges = self._analysis, self._analysis.activity.ranges
        helpers = self._busy_ns_by_thread < _LOADER_KERNEL_SHARE * self._busy_ns_by_thread.sum()
        helpers[analysis.alignment.owners.thread[analysis.alignment.owners.thread >= 0]] = False
        on_helper = helpers[ranges.thread] & analysis.activity.range_closed
        family = analysis.alignment.families.of_range
        present = np.flatnonzero(np.bincount(family[on_helper])).tolist()
        loading = [code for code in present if analysis.host.occupation_of(code) == Occupation.LOADER]
        return on_helper & np.isin(family, loading)

    @cached_property
    def loader_threads(self) -> Mask:
        activity = self._analysis.activity
        return np.bincount(activity.ranges.thread[self._loader_ranges], minlength=len(activity.threads)) > 0

    @cached_property
    def uses_dali(self) -> bool:
        ranges = self._analysis.activity.ranges
        return any(ranges.names[name].startswith("[DALI]") for name in np.unique(ranges.name[self._loader_ranges]))

    @cached_property
    def loader_slack_ns(self) -> int:
        """The time that a loader's busiest thread has to spare. Its time in CUDA calls is spent waiting."""
        activity, load = self._analysis.activity, self._load
        busiest_ns = 0
        for thread in np.flatnonzero(self.loader_threads):
            spans = activity.ranges.spans[self._loader_ranges & (activity.ranges.thread == thread)]
            # A range around the thread's whole life does not show when it works.
            working = union(spans[spans.lengths < load.span_ns / 2])
            in_cuda = union(activity.calls.spans[activity.calls.thread == thread])
            busiest_ns = max(busiest_ns, load.time_in(subtract(working, in_cuda)))
        return load.span_ns - busiest_ns
