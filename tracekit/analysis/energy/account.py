"""The energy of one interval, shared out among concurrent requests. Shares plus idle equal the integral."""

from dataclasses import dataclass, field, replace

import numpy as np

from tracekit.align.logs.logs import Logs
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.energy.matching import Circuit, match_sensors
from tracekit.analysis.energy.meter import Meter, joules_of
from tracekit.analysis.energy.sharing import Shares, share_by_device_time, share_equally
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Floats
from tracekit.core.intervals import Intervals, union
from tracekit.core.units import percent
from tracekit.options.options import Options
from tracekit.schema.energy import Boundary
from tracekit.schema.notices import Notice

# Sums of floats that should cancel leave about this share of the total behind.
_DUST_SHARE = 1e-9
# A log that covers less of the requests' span draws a warning.
_LEAST_COVERED_SHARE = 0.95


@dataclass(frozen=True)
class Account:
    """The charged `circuits` from `start` to `end`, which are equal where the energy is not known."""

    boundary: Boundary
    meters: list[Meter]
    circuits: list[Circuit]
    start: int
    end: int
    notices: list[Notice]
    # Joules by row of the request table; NaN for a request that lies outside the interval.
    by_request: Floats | None = None
    # Those joules split into `gpu` and `host`, where both are charged.
    by_part: dict[str, Floats] = field(default_factory=dict)
    # The requests' joules by `Kind`, and those of other work. Only a capture gives them.
    by_kind: Floats | None = None
    background_j: float | None = None
    # Whether a request's figure is a share, rather than a measurement of its own.
    apportioned: bool = False

    @property
    def charged(self) -> list[Meter]:
        return meters_of(self.circuits)

    @property
    def parts(self) -> dict[str, list[Circuit]]:
        """The circuits of `gpu` and of `host`, in that order, as far as each is charged."""
        sides = {part: [circuit for circuit in self.circuits if circuit.part == part] for part in ("gpu", "host")}
        return {part: circuits for part, circuits in sides.items() if circuits}

    def joules(self, spans: Intervals) -> Floats:
        return joules_of(self.charged, spans)

    def total_of(self, meters: list[Meter]) -> float:
        return float(joules_of(meters, Intervals.of((self.start, self.end)))[0])

    @property
    def total_j(self) -> float:
        return self.total_of(self.charged)

    def without_dust(self, joules: float) -> float:
        return joules if joules > _DUST_SHARE * self.total_j else 0.0


def meters_of(circuits: list[Circuit]) -> list[Meter]:
    return [meter for circuit in circuits for meter in circuit.meters]


def open_account(logs: Logs, requests: Intervals | None, analysis: Analysis | None, options: Options) -> Account:
    """The account of the requests' span, as far as the logs cover it. `requests` are the request table's rows."""
    notices: list[Notice] = []
    devices = analysis.devices.selected if analysis else {}
    only_gpu = None if analysis else options.device
    boundary, meters, circuits = match_sensors(logs.tracks, devices, dict(options.sensor), only_gpu, notices)
    start, end = _interval(meters_of(circuits), requests, analysis, options, notices)
    if not all(meter.track.credible for meter in meters_of(circuits)):
        end = start
    account = Account(boundary, meters, circuits, start, end, notices)
    return account if requests is None or not len(requests) else _shared_out(account, requests, analysis)


def _shared_out(account: Account, requests: Intervals, analysis: Analysis | None) -> Account:
    start, end = account.start, account.end

    def share(circuits: list[Circuit]) -> Shares:
        if analysis and analysis.devices.selected:
            return share_by_device_time(analysis, circuits, start, end)
        return share_equally(meters_of(circuits), requests.clip(start, end))

    shares = {part: share(circuits) for part, circuits in account.parts.items()}
    outside = (requests.end <= start) | (requests.start >= end) | (end == start)
    by_part = {part: np.where(outside, np.nan, np.maximum(own.by_request, 0)) for part, own in shares.items()}
    by_kinds = [own.by_kind for own in shares.values() if own.by_kind is not None]
    background = account.without_dust(sum(own.background_j or 0 for own in shares.values()))
    concurrent = union(requests).total < requests.total
    too_short = np.median(requests.lengths) < max(meter.resolution_ns for meter in account.charged)
    return replace(
        account,
        by_request=np.sum(list(by_part.values()), axis=0),
        by_part=by_part if len(by_part) > 1 else {},
        by_kind=np.sum(by_kinds, axis=0) if by_kinds else None,
        background_j=background if by_kinds else None,
        apportioned=bool(concurrent or background or too_short),
    )


def _interval(
    meters: list[Meter], requests: Intervals | None, analysis: Analysis | None, options: Options, notices: list[Notice]
) -> tuple[int, int]:
    low, high = options.window or (None, None)
    low = BEFORE_ALL if low is None else low
    high = AFTER_ALL if high is None else high
    if analysis:
        low = max(low, analysis.turn_begins)
        requests = analysis.requests.spans[analysis.offered]
        if not len(requests):
            info = analysis.activity.trace.info
            requests = Intervals.of((info.start_ns, info.end_ns))
    if requests is None or not len(requests):
        start = max(min(meter.start for meter in meters), low)
        return start, max(min(max(meter.end for meter in meters), high), start)
    low = max(int(requests.start.min()), low)
    high = min(int(requests.end.max()), high)
    start = max(low, *(meter.start for meter in meters))
    end = max(min(high, *(meter.end for meter in meters)), start)
    if end - start < _LEAST_COVERED_SHARE * (high - low):
        shortest = min(meters, key=lambda meter: min(meter.end, high) - max(meter.start, low))
        message = f"Power readings cover {percent(end - start, high - low)} of the run, and energy is for that part."
        # Readings that the profiler took have no logger to start.
        if options.power:
            message += f" Start the logger of {shortest.track.file} earlier and stop it later."
        notices.append(Notice("power_covers_part", message))
    return start, end
