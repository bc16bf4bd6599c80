"""Ranks the host functions that leave the device idle or hold up requests, and bounds what moving them would gain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.formulas import amdahl
from tracekit.core.arrays import Ints, largest, median, run_heads
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, concat, touches, union
from tracekit.schema.findings import OffloadCandidate
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.vocabulary import HOST_TERMS, IdleCause

_MOST_CANDIDATES = 10
# Fewer samples of a function than this may be chance.
_LEAST_SAMPLES = 5
_LEAST_SHARE = 0.005
# Time that leaves the device idle slows the whole run, so that reading stands unless latency gains this much more.
_LATENCY_MARGIN = 1.1
# The cost of a launch is the median of this many of the last, which are past the warm-up.
_MOST_LAUNCHES = 10_000


class _Caught(NamedTuple):
    """Samples that held something up. Each stands for `each_ns` of `whole_ns`."""

    ids: Ints
    each_ns: float
    whole_ns: int
    improves: str
    thread: str = "launching"


class _Costs(NamedTuple):
    """What moving work to the GPU would cost, by this capture's own launches and copies."""

    launch_ns: int
    # Of all the counted requests together.
    copying_ns: int
    bytes_per_ns: float


def offload_candidates(analysis: Analysis) -> list[OffloadCandidate]:
    owners = analysis.alignment.counted_owners
    if not len(analysis.activity.trace.samples) or not owners.any():
        return []
    period = _period(analysis)
    sets = [
        _Caught(
            *_on_threads(analysis, _holding(analysis), period), analysis.alignment.owners.spans[owners].total, "latency"
        )
    ]
    if load := analysis.busiest:
        sets.append(_Caught(*_on_threads(analysis, _idling(analysis, load), period), load.span_ns, "throughput"))
        sets.append(_Caught(*_while_blocked(analysis, load, period), load.span_ns, "throughput", "other"))
    best: dict[tuple[str, str], OffloadCandidate] = {}
    for candidate in (candidate for caught in sets for candidate in _ranked(analysis, caught)):
        key = candidate.function, candidate.thread
        if key not in best or best[key].share <= _LATENCY_MARGIN * candidate.share:
            best[key] = candidate
    return sorted(best.values(), key=lambda candidate: -candidate.share)[:_MOST_CANDIDATES]


def _ranked(analysis: Analysis, caught: _Caught) -> Iterator[OffloadCandidate]:
    if len(caught.ids) < _LEAST_SAMPLES or caught.each_ns * len(caught.ids) < _LEAST_SHARE * caught.whole_ns:
        return
    samples = analysis.host.samples
    requests = int(analysis.alignment.counted_owners.sum())
    costs = _costs(analysis)
    running = samples.running_in(caught.ids)
    counts = np.bincount(running[running >= 0])
    for function in largest(counts * (counts >= _LEAST_SAMPLES), _MOST_CANDIDATES):
        time_ns = int(counts[function]) * caught.each_ns
        share = time_ns / max(caught.whole_ns, 1)
        if share < _LEAST_SHARE:
            return
        module, caller = samples.origin(caught.ids[running == function])
        candidate = OffloadCandidate(
            function=samples.names[function][:LONGEST_NAME],
            module=module[:LONGEST_NAME],
            caller=caller and caller[:LONGEST_NAME],
            thread=caught.thread,
            samples=int(counts[function]),
            time_ns=round(time_ns),
            share=round(share, 6),
            improves=caught.improves,
            speedup_bound=round(amdahl(share), 4),
            offload_cost_ns=None,
            offload_bound=None,
            break_even_bytes=None,
        )
        if costs:
            cost_ns = costs.launch_ns + costs.copying_ns / requests
            candidate.offload_cost_ns = round(cost_ns)
            candidate.offload_bound = round(amdahl(share, cost_ns * requests / caught.whole_ns), 4)
            candidate.break_even_bytes = round(max(time_ns / requests - costs.launch_ns, 0) * costs.bytes_per_ns)
        yield candidate


def _period(analysis: Analysis) -> int:
    table = analysis.activity.trace.samples
    steps = np.diff(numbers(table, "time_ns"))[~run_heads(numbers(table, "pid"), numbers(table, "tid"))[1:]]
    return median(steps) if len(steps) else 0


def _while_blocked(analysis: Analysis, load: DeviceLoad, period: int) -> tuple[Ints, float]:
    """What threads that launch nothing, such as loader workers, ran while the launching one waited in the OS."""
    activity = analysis.activity
    table = activity.trace.samples
    cover = load.idle(IdleCause.BLOCKED).spans
    time = numbers(table, "time_ns")
    launches = np.zeros(len(activity.threads) + 1, bool)
    launches[activity.ops.thread[load.rows]] = True
    # The spare last entry is for threads that make no CUDA call.
    launches[-1] = False
    caught = touches(Intervals(time, time + 1), cover) & ~launches[activity.threads.of(table)]
    # Several workers share the wait between them.
    return numbers(table, "sample")[caught], min(period, cover.total / max(int(caught.sum()), 1))


def _idling(analysis: Analysis, load: DeviceLoad) -> Intervals:
    """When a thread's own work leaves the device idle, on the threads' axis."""
    activity = analysis.activity
    late = load.idle(IdleCause.HOST_WORK)
    return activity.threads.axis.place(activity.ops.thread[late.row], late.spans)


def _holding(analysis: Analysis) -> Intervals:
    """When a counted request is in one of its host terms, on the threads' axis."""
    owners, segments, threads = analysis.alignment.owners, analysis.segments, analysis.activity.threads
    parts = []
    for block in (segments.blocks[term] for term in HOST_TERMS):
        rows = np.flatnonzero((analysis.alignment.counted_owners & (owners.thread >= 0))[block.owner])
        real = block.spans[rows].shift(-segments.axis.shift[block.owner[rows]])
        parts.append(threads.axis.place(owners.thread[block.owner[rows]], real.clip(threads.first_ns, threads.last_ns)))
    return concat(parts)


def _on_threads(analysis: Analysis, spans: Intervals, period: int) -> tuple[Ints, float]:
    """The samples in these stretches but outside CUDA calls, and the time that each stands for."""
    cover = union(spans)
    samples = analysis.host.samples
    caught = touches(Intervals(samples.spans.start, samples.spans.start + 1), cover)
    instants = Intervals(samples.spans.start[caught], samples.spans.start[caught] + 1)
    caught[caught] = ~touches(instants, union(analysis.host.calls.during(instants).spans))
    return samples.ids[caught], min(period, cover.total / max(int(caught.sum()), 1))


def _costs(analysis: Analysis) -> _Costs | None:
    """The costs, or None if the capture has no launch or no copy to take them from."""
    ops, alignment = analysis.activity.ops, analysis.alignment
    copies = np.flatnonzero(ops.crosses_link)
    launches = ops.call[ops.computes & (ops.call >= 0)][-_MOST_LAUNCHES:]
    if not ops.spans[copies].total or not len(launches):
        return None
    owned = copies[np.append(alignment.counted_owners, False)[alignment.owners.of_op[copies]]]
    rate = int(ops.sizes(copies).sum()) / ops.spans[copies].total
    return _Costs(median(analysis.activity.calls.spans[launches].lengths), ops.spans[owned].total, rate)
