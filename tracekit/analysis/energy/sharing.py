"""Shares energy among concurrent requests, so that no joule counts twice."""

from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.energy.matching import Circuit
from tracekit.analysis.energy.meter import Meter, joules_of
from tracekit.core.arrays import Floats, Ints, is_sorted, prefix_sums, take
from tracekit.core.intervals import Intervals, RunningTotal, depth, union
from tracekit.core.units import SECOND_NS
from tracekit.schema.vocabulary import Kind

# Readings from longer before the work say little of the resting draw during it.
_RESTING_LOOKBACK_NS = 60 * SECOND_NS


class Shares(NamedTuple):
    """Joules by row of the request table and by `Kind`, and those of work that belongs to no request."""

    by_request: Floats
    by_kind: Floats | None = None
    background_j: float | None = None


def _running_sum(joules: Floats) -> Floats:
    return np.append(0.0, np.cumsum(joules))


def share_equally(meters: list[Meter], requests: Intervals) -> Shares:
    """Each moment's energy goes in equal parts to the requests that are open.

    At 10 W, with requests over 0-4 s and 2-4 s: the first has 20 J alone, and each has half of the next 20 J.
    """
    stretches, open_requests = depth(requests)
    # What a request that was always open would have taken before each stretch.
    taken_before = _running_sum(joules_of(meters, stretches) / open_requests)
    first = np.searchsorted(stretches.start, requests.start)
    stop = np.searchsorted(stretches.start, requests.end)
    return Shares(taken_before[stop] - taken_before[first])


def share_by_device_time(analysis: Analysis, circuits: list[Circuit], start: int, end: int) -> Shares:
    """Energy goes to operations, from them to their steps or batches, and from those to their requests."""
    alignment = analysis.alignment
    by_step = np.zeros((len(alignment.owners) + 1, len(Kind)))
    if end > start:
        for circuit in circuits:
            by_step += _joules_by_step(analysis, circuit, start, end)
    # By owner and kind: what each of its requests takes. The ranks of a step all get that step's energy.
    per_member = by_step[alignment.steps.step] / np.maximum(alignment.batch_sizes, 1)[:, None]
    by_request, member_counts = _sum_over_owners(analysis, per_member.sum(axis=1))
    return Shares(by_request, member_counts @ per_member, max(float(by_step.sum() - by_request.sum()), 0.0))


def _joules_by_step(analysis: Analysis, circuit: Circuit, start: int, end: int) -> Floats:
    """A circuit's joules by step and kind. The last row is for the operations that no step owns."""
    ops, owners = analysis.activity.ops, analysis.alignment.owners
    shape = (len(owners) + 1, len(Kind))
    busy = union(*(analysis.devices.whole[device].busy for device in circuit.devices))
    if not len(busy):
        return np.zeros(shape)
    on_devices = (ops.on_device[device] for device in circuit.devices)
    rows = np.concatenate([np.arange(on_device.start, on_device.stop) for on_device in on_devices])
    # An operation with no owner has -1, which picks the appended row.
    step = np.append(analysis.alignment.steps.step, len(owners))[owners.of_op[rows]]
    joules = _operation_joules(circuit.meters, ops.own_spans[rows].clip(start, end), busy, start, end)
    return np.bincount(step * len(Kind) + ops.kind[rows], joules, shape[0] * shape[1]).reshape(shape)


def _sum_over_owners(analysis: Analysis, per_member: Floats) -> tuple[Floats, Ints]:
    """Each request's joules over all the owners that served it, and each owner's number of requests."""
    requests, membership = analysis.requests, analysis.requests.membership
    if not membership:
        return take(per_member, requests.owner, 0), np.bincount(requests.owner, minlength=len(per_member))
    listed = np.bincount(membership.request, per_member[membership.batch], len(requests))
    along_chain = _running_sum(per_member[membership.chain])
    between = along_chain[membership.between.end] - along_chain[membership.between.start]
    return listed + between, membership.member_counts(len(per_member))


def _operation_joules(meters: list[Meter], operations: Intervals, busy: Intervals, start: int, end: int) -> Floats:
    """Between two readings, operations share the energy by their time, less what the idle part would draw anyway.

    In a second of 150 J, with a resting draw of 50 W, a kernel of 0.3 s and a copy of 0.1 s: the idle 0.6 s keep 30 J,
    and the other 120 J make 300 J for each second of work, so the kernel has 90 J and the copy 30 J.
    """
    times = np.unique(np.concatenate([meter.times for meter in meters]))
    edges = np.concatenate([[start], times[(times > start) & (times < end)], [end]])
    stretches = Intervals(edges[:-1], edges[1:])
    busy_time = RunningTotal(busy)

    joules = joules_of(meters, stretches)
    resting_per_ns = np.minimum(_resting_draw(meters, times, busy, busy_time), joules / stretches.lengths)
    active = joules - resting_per_ns * (stretches.lengths - busy_time.within(stretches))

    work_ns = np.diff(_sum_of_capped(operations.end, edges) - _sum_of_capped(operations.start, edges))
    per_work_ns = np.where(work_ns > 0, active / np.maximum(work_ns, 1), 0)
    # What an operation that always ran would have taken until each edge. It grows evenly between them.
    taken = _running_sum(per_work_ns * stretches.lengths)
    until_end = np.interp(operations.end - start, edges - start, taken)
    until_start = np.interp(operations.start - start, edges - start, taken)
    return until_end - until_start


def _resting_draw(meters: list[Meter], times: Ints, busy: Intervals, busy_time: RunningTotal) -> float:
    """Joules a nanosecond: the median between readings with no work. Without any, the work takes all."""
    stretches = Intervals(times[:-1], times[1:])
    near_the_work = (stretches.end > busy.start[0] - _RESTING_LOOKBACK_NS) & (stretches.start < busy.end[-1])
    resting = stretches[near_the_work & (busy_time.within(stretches) == 0)]
    return float(np.median(joules_of(meters, resting) / resting.lengths)) if len(resting) else 0.0


def _sum_of_capped(times: Ints, edges: Ints) -> Floats:
    """For each edge, the sum of min(time, edge) over all times, counted from the first edge.

    That sum over operations' ends, less the one over their starts, is the time that they ran before the edge.
    """
    times = times if is_sorted(times) else np.sort(times)
    passed = np.searchsorted(times, edges)
    return prefix_sums(times - edges[0])[passed] + (len(times) - passed) * (edges - edges[0])
