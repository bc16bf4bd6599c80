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

_MOST_CANDIDATES, _LEAST_SAMPLES, _LEAST_SHARE = 10, 5, 0.005


class _Caught(NamedTuple):
    """Samples that held something up. Each stands for `each_ns` of `whole_ns`."""

    ids: Ints
    each_ns: float
    whole_ns: int
    improves: str
    thread: str = "launching"


def offload_candidates(analysis: Analysis) -> list[OffloadCandidate]:
    load, owners = analysis.busiest, analysis.alignment.counted_owners
    if not len(analysis.activity.trace.samples) or not owners.any():
        return []
    period = _period(analysis)
    sets = [
        _Caught(
            *_on_threads(analysis, _holding(analysis), period), analysis.alignment.owners.spans[owners].total, "latency"
        )
    ]
    if load:
        sets.append(_Caught(*_on_threads(analysis, _idling(analysis, load), period), load.span_ns, "throughput"))
        sets.append(_Caught(*_while_blocked(analysis, load, period), load.span_ns, "throughput", "other"))
    best: dict[tuple[str, str], OffloadCandidate] = {}
    for one in (one for caught in sets for one in _ranked(analysis, caught)):
        # Time that leaves the device idle slows the whole run, so that reading stands unless latency gains far more.
        known = best.get((one.function, one.thread))
        best[one.function, one.thread] = known if known and known.share > 1.1 * one.share else one
    return sorted(best.values(), key=lambda one: -one.share)[:_MOST_CANDIDATES]


def _ranked(analysis: Analysis, caught: _Caught) -> Iterator[OffloadCandidate]:
    if len(caught.ids) < _LEAST_SAMPLES or caught.each_ns * len(caught.ids) < _LEAST_SHARE * caught.whole_ns:
        return
    samples, count, costs = analysis.host.samples, int(analysis.alignment.counted_owners.sum()), _costs(analysis)
    name = samples.running_in(caught.ids)
    counts, (launch, copying, rate) = np.bincount(name[name >= 0]), costs or (0, 0, 0)
    for one in largest(counts * (counts >= _LEAST_SAMPLES), _MOST_CANDIDATES):
        time, cost = int(counts[one]) * caught.each_ns, launch + copying / count
        if (share := time / max(caught.whole_ns, 1)) < _LEAST_SHARE:
            return
        module, caller = samples.origin(caught.ids[name == one])
        yield OffloadCandidate(
            function=samples.names[one][:LONGEST_NAME],
            module=module[:LONGEST_NAME],
            caller=caller and caller[:LONGEST_NAME],
            thread=caught.thread,
            samples=int(counts[one]),
            time_ns=round(time),
            share=round(share, 6),
            improves=caught.improves,
            speedup_bound=round(amdahl(share), 4),
            offload_cost_ns=round(cost) if costs else None,
            offload_bound=round(amdahl(share, cost * count / caught.whole_ns), 4) if costs else None,
            break_even_bytes=round(max(time / count - launch, 0) * rate) if costs else None,
        )


def _period(analysis: Analysis) -> int:
    table = analysis.activity.trace.samples
    steps = np.diff(numbers(table, "time_ns"))[~run_heads(numbers(table, "pid"), numbers(table, "tid"))[1:]]
    return median(steps) if len(steps) else 0


def _while_blocked(analysis: Analysis, load: DeviceLoad, period: int) -> tuple[Ints, float]:
    """What threads that launch nothing, such as loader workers, ran while the launching one waited in the OS."""
    activity, table, cover = analysis.activity, analysis.activity.trace.samples, load.idle(IdleCause.BLOCKED).spans
    time = numbers(table, "time_ns")
    launches = np.zeros(len(activity.threads) + 1, bool)
    launches[activity.ops.thread[load.rows]], launches[-1] = True, False
    caught = touches(Intervals(time, time + 1), cover) & ~launches[activity.threads.of(table)]
    # Several workers share the wait between them.
    return numbers(table, "sample")[caught], min(period, cover.total / max(int(caught.sum()), 1))


def _idling(analysis: Analysis, load: DeviceLoad) -> Intervals:
    late, activity = load.idle(IdleCause.HOST_WORK), analysis.activity
    return activity.threads.axis.place(activity.ops.thread[late.row], late.spans)


def _holding(analysis: Analysis) -> Intervals:
    owners, segments, threads = analysis.alignment.owners, analysis.segments, analysis.activity.threads
    parts = []
    for block in (segments.blocks[term] for term in HOST_TERMS):
        rows = np.flatnonzero((analysis.alignment.counted_owners & (owners.thread >= 0))[block.owner])
        real = block.spans[rows].shift(-segments.axis.shift[block.owner[rows]])
        parts.append(threads.axis.place(owners.thread[block.owner[rows]], real.clip(threads.first_ns, threads.last_ns)))
    return concat(parts)


def _on_threads(analysis: Analysis, spans: Intervals, period: int) -> tuple[Ints, float]:
    """The samples in these stretches but outside CUDA calls, and the time that each stands for."""
    cover, samples = union(spans), analysis.host.samples
    caught = touches(Intervals(samples.spans.start, samples.spans.start + 1), cover)
    instants = Intervals(samples.spans.start[caught], samples.spans.start[caught] + 1)
    caught[caught] = ~touches(instants, union(analysis.host.calls.during(instants).spans))
    return samples.ids[caught], min(period, cover.total / max(int(caught.sum()), 1))


def _costs(analysis: Analysis) -> tuple[int, int, float] | None:
    """One launch call, all the requests' copying, and its bytes per nanosecond. None if the capture shows no rate."""
    ops, alignment = analysis.activity.ops, analysis.alignment
    copies = np.flatnonzero(ops.crosses_link)
    launches = ops.call[ops.computes & (ops.call >= 0)][-10_000:]
    if not ops.spans[copies].total or not len(launches):
        return None
    owned = copies[np.append(alignment.counted_owners, False)[alignment.owners.of_op[copies]]]
    rate = int(ops.sizes(copies).sum()) / ops.spans[copies].total
    return median(analysis.activity.calls.spans[launches].lengths), ops.spans[owned].total, rate
