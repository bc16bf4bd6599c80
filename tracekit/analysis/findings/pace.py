"""How much sooner the host and its loader could feed the GPU, which limits what any fix on the GPU gains."""

from functools import cached_property

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.host.gpu_waits import GpuWaits
from tracekit.analysis.host.occupation import Occupation
from tracekit.core.arrays import Ints, Mask
from tracekit.core.blocks import by_blocks
from tracekit.core.intervals import Intervals, intersect, subtract, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause
from tracekit.trace.roles import Role, has_role

# A host that leaves the GPU idle for less than this keeps up, even if the capture does not show where it waits.
_KEEPS_UP_SHARE = 0.05
# A loop over fewer units than this has no steady state, so its last wait counts like any other.
_FEWEST_UNITS_OF_LOOP = 3
# A range that lasts this share of the run spans its thread's whole life, and does not show when that works.
_LIFELONG_SHARE = 0.5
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
        is_slow = by_blocks(lambda block: calls.spans[block].lengths > LAUNCH_LIMIT_NS, len(calls))
        held |= has_role(activity.call_role, Role.LAUNCH, Role.ASYNC_MEMORY) & is_slow
        # A thread that launches work, unlike a watchdog, is waiting from one poll to the next.
        polls = np.flatnonzero(calls.named(_POLLS))
        again = polls[:-1][(np.diff(polls) == 1) & (np.diff(calls.thread[polls]) == 0)]
        if len(again):
            again = again[np.isin(calls.thread[again], activity.ops.thread[load.rows])]
        last_submit = int(activity.ops.submit[load.rows].max(initial=load.start))
        return union(
            self._waits.spans,
            calls.spans[held],
            Intervals(calls.spans.start[again], calls.spans.end[again + 1]),
            Intervals.of((last_submit, load.end)),
        )

    @property
    def loader_threads(self) -> Mask:
        return self._analysis.tree.scopes.roles.is_loader

    @cached_property
    def _loader_ranges(self) -> Ints:
        """The rows of the ranges in which a loader's own threads work."""
        analysis, ranges = self._analysis, self._analysis.activity.ranges
        if not self.loader_threads.any():
            return np.zeros(0, np.int64)
        rows = np.flatnonzero(self.loader_threads[ranges.thread] & analysis.activity.range_closed)
        rows = rows[ranges.spans[rows].lengths < _LIFELONG_SHARE * self._load.span_ns]
        family = analysis.alignment.families.of_range[rows]
        loading = [
            code for code in np.unique(family).tolist() if analysis.host.occupation_of(code) == Occupation.LOADER
        ]
        return rows[np.isin(family, loading)]

    @cached_property
    def uses_dali(self) -> bool:
        ranges = self._analysis.activity.ranges
        return any(ranges.names[name].startswith("[DALI]") for name in np.unique(ranges.name[self._loader_ranges]))

    @cached_property
    def loader_slack_ns(self) -> int:
        """The time that a loader's busiest thread has to spare. Its time in CUDA calls is spent waiting."""
        activity, load = self._analysis.activity, self._load
        busiest_ns = 0
        rows = self._loader_ranges
        for thread in np.unique(activity.ranges.thread[rows]):
            working = union(activity.ranges.spans[rows[activity.ranges.thread[rows] == thread]])
            in_cuda = union(activity.calls.spans[activity.calls.thread == thread])
            busiest_ns = max(busiest_ns, load.time_in(subtract(working, in_cuda)))
        return load.span_ns - busiest_ns
