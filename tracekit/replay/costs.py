"""How long operations and host work take once the changes are made."""

import re

import numpy as np

from tracekit.analysis.device.exposure import pinned_rate
from tracekit.core.arrays import Ints, Mask
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, RunningTotal, meeting, union
from tracekit.core.units import bandwidth
from tracekit.options.changes import Changes
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import TRANSFERS
from tracekit.trace.kernel_names import short_name

# However fast the link, a copy takes about this long.
_FIXED_COPY_NS = 2_000


def _matches(pattern: str, names: list[str]) -> Mask:
    return np.array([re.search(pattern, name) is not None for name in names], bool)


def operation_durations(workload: Workload, changes: Changes, notes: list[str]) -> Ints:
    ops, rows = workload.analysis.activity.ops, workload.rows
    observed = ops.spans[rows].lengths
    durations, sizes = observed.astype(float), ops.sizes(rows)
    for group in workload.collectives:
        # Until the last rank arrives, the others only wait.
        durations[group] = ops.spans.end[rows[group]] - ops.spans.start[rows[group]].max()
    for kind, direction, rate in zip(
        TRANSFERS, ("in", "out"), (changes.bandwidth_in, changes.bandwidth_out), strict=True
    ):
        chosen = ops.kind[rows] == kind
        if rate is None:
            chosen &= ops.pageable[rows] & changes.pin_memory
            if not chosen.any():
                continue
            rate = pinned_rate(ops, kind)
            if rate is None:
                notes.append(
                    f"No large pinned copy {direction} shows the pinned rate, so the pageable one is kept. Set "
                    f"it with --bandwidth-{direction}."
                )
                continue
            notes.append(f"Pinned copies {direction} run at {bandwidth(rate, 1e9)}, as those in this capture do.")
            durations[chosen] = np.minimum(observed, np.maximum(sizes * 1e9 / rate, _FIXED_COPY_NS))[chosen]
        elif not chosen.any():
            notes.append(f"Nothing is copied {direction}, so --bandwidth-{direction} changes nothing.")
        else:
            durations[chosen] = np.maximum(sizes * 1e9 / rate, np.minimum(observed, _FIXED_COPY_NS))[chosen]
    for pattern, factor in changes.speedup:
        named = _matches(pattern, ops.names)
        if not named.any():
            kernels = workload.analysis.kernels["name"].head(3)
            hint = f"The longest kernels are {', '.join(map(short_name, kernels))}." if len(kernels) else ""
            raise UsageError(f"--speedup: '{pattern}' is found in no operation's name. {hint}".strip())
        durations[named[ops.name[rows]]] /= factor
    return np.rint(durations).astype(np.int64)


class HostCosts:
    """Scales host time that lies in matching ranges, calls or sampled functions."""

    def __init__(self, workload: Workload, changes: Changes) -> None:
        self._analysis, self._axis = workload.analysis, workload.analysis.activity.threads.axis
        self._scaled = [(RunningTotal(self._cover(pattern)), factor) for pattern, factor in changes.host_speedup]

    def _cover(self, pattern: str) -> Intervals:
        activity, samples = self._analysis.activity, self._analysis.host.samples
        ranges = _matches(pattern, self._analysis.alignment.families.names.to_list())[activity.ranges.name]
        parts = [activity.ranges.placed(ranges & activity.range_closed)]
        parts += [
            calls.placed(_matches(pattern, calls.names)[calls.name]) for calls in (activity.calls, activity.os_calls)
        ]
        if not any(map(len, parts)) and len(samples.spans):
            rows = meeting(samples.spans, self._axis.extents.nonempty())
            parts.append(samples.spans[rows[np.append(_matches(pattern, samples.names), False)[samples.running(rows)]]])
        if not any(map(len, parts)):
            raise UsageError(
                f"--host-speedup: '{pattern}' is found in no NVTX range, call or sampled function. "
                "`tracekit inspect` lists the ranges."
            )
        return union(*parts)

    def scaled(self, thread: Ints, spans: Intervals) -> Ints:
        lengths = np.maximum(spans.lengths, 0).astype(float)
        known = np.flatnonzero((thread >= 0) & (lengths > 0))
        placed = self._axis.place(thread[known], spans[known])
        for running, factor in self._scaled:
            lengths[known] *= 1 - running.within(placed) / placed.lengths * (1 - 1 / factor)
        return np.rint(lengths).astype(np.int64)
