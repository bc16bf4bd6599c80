"""The energy of one interval, shared out among concurrent requests. Shares plus idle equal the integral."""

from dataclasses import dataclass, field

import numpy as np

from tracekit.align.logs.logs import Logs
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.energy.matching import Circuit, match_sensors
from tracekit.analysis.energy.meter import Meter
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Floats, Ints, is_sorted, prefix_sums, take
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, RunningTotal, depth, union
from tracekit.core.units import percent
from tracekit.options.options import Options
from tracekit.schema.notices import Notice
from tracekit.schema.vocabulary import Kind


@dataclass(frozen=True)
class Account:
    """`by_request` follows the request table, and is NaN for a request that lies outside the interval."""

    boundary: str
    meters: list[Meter]
    circuits: list[Circuit]
    start: int
    end: int
    by_request: Floats | None
    by_kind: Floats | None
    background_j: float | None
    apportioned: bool
    notices: list[Notice]
    by_part: dict[str, Floats] = field(default_factory=dict)

    @property
    def charged(self) -> list[Meter]:
        return [meter for circuit in self.circuits for meter in circuit.meters]

    def joules(self, spans: Intervals) -> Floats:
        return _joules(self.charged, spans)

    @property
    def total_j(self) -> float:
        return float(self.joules(Intervals.of((self.start, self.end)))[0])


def _joules(meters: list[Meter], spans: Intervals) -> Floats:
    return np.sum([meter.joules(spans) for meter in meters], axis=0)


def open_account(logs: Logs, requests: Intervals | None, analysis: Analysis | None, options: Options) -> Account:
    """Over the span of the requests, as far as the logs cover it. `requests` are the rows of the request table."""
    notices: list[Notice] = []
    devices = analysis.devices.selected if analysis else {}
    boundary, meters, circuits = match_sensors(logs.tracks, devices, dict(options.sensor), notices)
    if not analysis and options.device is not None:
        chosen = [meter for meter in meters if meter.sensor.id == str(options.device)]
        if not chosen:
            raise UsageError(
                f"--device: no log has a GPU {options.device}. Choose from "
                f"{', '.join(one.sensor.id for one in meters)}."
            )
        boundary, circuits = "gpu", [Circuit(chosen, [])]
    charged = [meter for circuit in circuits for meter in circuit.meters]
    start, end = _interval(charged, requests, analysis, options, notices)
    if requests is None or not len(requests):
        return Account(boundary, meters, circuits, start, end, None, None, None, False, notices)
    by_kind, background = None, None
    if analysis and devices:
        by_request, by_kind, background = _by_device_time(analysis, circuits, start, end)
    else:
        by_request = _equally(charged, requests.clip(start, end))
    by_request[(requests.end <= start) | (requests.start >= end)] = np.nan
    shared = union(requests).total < requests.total or (background or 0) > 1e-9
    apportioned = shared or np.median(requests.lengths) < max(meter.resolution_ns for meter in charged)
    return Account(boundary, meters, circuits, start, end, by_request, by_kind, background, bool(apportioned), notices)


def _interval(
    meters: list[Meter], requests: Intervals | None, analysis: Analysis | None, options: Options, notices: list[Notice]
) -> tuple[int, int]:
    low, high = options.window or (None, None)
    low, high = BEFORE_ALL if low is None else low, AFTER_ALL if high is None else high
    if analysis:
        info, whole = analysis.activity.trace.info, analysis.requests.spans[analysis.offered]
        low = max(low, analysis.turn_begins)
        requests = whole if len(whole) else Intervals.of((info.start_ns, info.end_ns))
    if requests is None or not len(requests):
        start = max(min(meter.start for meter in meters), low)
        return start, max(min(max(meter.end for meter in meters), high), start)
    low, high = max(int(requests.start.min()), low), min(int(requests.end.max()), high)
    start = max(low, *(meter.start for meter in meters))
    end = max(min(high, *(meter.end for meter in meters)), start)
    if end - start < 0.95 * (high - low):
        covered = percent(end - start, high - low)
        notices.append(
            Notice(
                "power_covers_part",
                f"The power log covers {covered} of the requests' span, and energy is for that part. Start the "
                "logger earlier and stop it later.",
            )
        )
    return start, end


def _equally(meters: list[Meter], requests: Intervals) -> Floats:
    """Each moment's energy goes in equal parts to the requests that are open."""
    cover, open_count = depth(requests)
    each = np.append(0.0, np.cumsum(_joules(meters, cover) / open_count))
    return each[np.searchsorted(cover.start, requests.end)] - each[np.searchsorted(cover.start, requests.start)]


def _time_before(edges: Ints, times: Ints) -> Floats:
    """For each edge, the sum of min(time, edge) over all times, less a constant that cancels in differences."""
    times = times if is_sorted(times) else np.sort(times)
    passed = np.searchsorted(times, edges)
    return prefix_sums(times - edges[0])[passed] + (len(times) - passed) * (edges - edges[0])


def _operation_joules(circuit: Circuit, spans: Intervals, busy: Intervals, start: int, end: int) -> Floats:
    """Between two readings, operations share the energy by device time, less what the idle part would draw anyway."""
    times = np.unique(np.concatenate([meter.times for meter in circuit.meters]))
    edges = np.concatenate([[start], times[(times > start) & (times < end)], [end]])
    steps, everywhere, running = Intervals(edges[:-1], edges[1:]), Intervals(times[:-1], times[1:]), RunningTotal(busy)
    # The resting draw is the median between readings with no work; without any, the work takes all.
    resting = everywhere[
        (running.within(everywhere) == 0)
        & (everywhere.end > busy.start[0] - 60 * 10**9)
        & (everywhere.start < busy.end[-1])
    ]
    floor = float(np.median(_joules(circuit.meters, resting) / resting.lengths)) if len(resting) else 0.0
    joules = _joules(circuit.meters, steps)
    active = joules - np.minimum(floor, joules / steps.lengths) * (steps.lengths - running.within(steps))
    spans = spans.clip(start, end)
    work = np.diff(_time_before(edges, spans.end) - _time_before(edges, spans.start))
    per_worker = np.append(0.0, np.cumsum(np.where(work > 0, active / np.maximum(work, 1) * steps.lengths, 0)))
    return np.interp(spans.end - start, edges - start, per_worker) - np.interp(
        spans.start - start, edges - start, per_worker
    )


def _by_device_time(analysis: Analysis, circuits: list[Circuit], start: int, end: int) -> tuple[Floats, Floats, float]:
    alignment, ops, requests = analysis.alignment, analysis.activity.ops, analysis.requests
    owners, steps = alignment.owners, alignment.steps
    by_owner = np.zeros((len(owners) + 1) * len(Kind))
    for circuit in circuits if end > start else ():
        rows = np.concatenate([np.arange(ops.on_device[one].start, ops.on_device[one].stop) for one in circuit.devices])
        busy = union(*(analysis.devices.whole[one].busy for one in circuit.devices))
        if len(busy):
            # The ranks of a step spend their energy together.
            step = np.append(steps.step, len(owners))[owners.of_op[rows]]
            by_owner += np.bincount(
                step * len(Kind) + ops.kind[rows],
                _operation_joules(circuit, ops.spans[rows], busy, start, end),
                len(by_owner),
            )
    per_member = by_owner.reshape(-1, len(Kind))[steps.step] / np.maximum(alignment.batch_sizes, 1)[:, None]
    totals, membership = per_member.sum(axis=1), requests.membership
    if membership:
        running = np.append(0.0, np.cumsum(totals[membership.chain]))
        by_request = np.bincount(membership.request, totals[membership.batch], len(requests))
        by_request = by_request + running[membership.between.end] - running[membership.between.start]
        members = membership.member_counts(len(owners))
    else:
        by_request, members = take(totals, requests.owner, 0), np.bincount(requests.owner, minlength=len(owners))
    return by_request, members @ per_member, max(float(by_owner.sum() - by_request.sum()), 0.0)
