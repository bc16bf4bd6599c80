"""Builds the energy part of a summary."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from tracekit.align.logs.logs import Logs
from tracekit.analysis.energy.account import Account, meters_of
from tracekit.analysis.energy.meter import Meter
from tracekit.analysis.energy.sustained import block_medians, capped_time, find_settling, throttle_times
from tracekit.analysis.serving.collapses import find_collapses
from tracekit.analysis.serving.outcomes import MOST_CLASSES, Population, Traffic
from tracekit.core.arrays import Floats, Mask
from tracekit.core.intervals import Intervals
from tracekit.core.ratios import ratio
from tracekit.core.units import SECOND_NS
from tracekit.schema.energy import Energy, Sensor, Stretch, Sustained
from tracekit.schema.notices import Notice
from tracekit.schema.vocabulary import Kind


class _PerRequest(NamedTuple):
    """The fields of `Energy` that need requests."""

    active_j: float | None = None
    idle_j: float | None = None
    successes: float | None = None
    per_request_j: float | None = None
    per_success_j: float | None = None
    per_token_j: float | None = None


def summarize_energy(
    account: Account, logs: Logs, traffic: Traffic | None, rows: Mask | slice
) -> tuple[Energy, list[Notice]]:
    """`rows` picks the counted requests out of the request table."""
    known = account.end > account.start
    total = account.total_j if known else None
    notices = [*account.notices, *(notice for meter in account.charged for notice in meter.notices())]
    per_request = _PerRequest()
    per_class = {}
    if known and traffic and traffic.met and account.by_request is not None:
        shares = np.nan_to_num(account.by_request)
        per_request = _per_request(account, traffic, shares, rows)
        per_class = _per_class(traffic.counted, shares[rows])
    sustained = _sustained(account, traffic.met if traffic else None)
    if sustained and sustained.settled_after_ns is None:
        message = (
            f"The run ended before its {' and '.join(sustained.last_to_settle)} settled, so its figures may not "
            "last. Run for longer at a steady load."
        )
        notices.append(Notice("not_settled", message))
    parts = account.parts if known and len(account.parts) > 1 else {}
    by_kind = [] if account.by_kind is None else list(map(account.without_dust, account.by_kind.tolist()))
    energy = Energy(
        boundary=account.boundary,
        resolution_ns=max(meter.resolution_ns for meter in account.charged),
        request_basis=_basis(account),
        start_ns=account.start,
        end_ns=account.end,
        total_j=total,
        parts_j={part: account.total_of(meters_of(circuits)) for part, circuits in parts.items()},
        mean_w=ratio(total, (account.end - account.start) / SECOND_NS),
        background_j=account.background_j if known else None,
        terms_j=dict(zip(Kind.labels(), by_kind, strict=True)) if known and by_kind else None,
        per_class_j=per_class,
        sustained=sustained,
        sensors=[_sensor(meter, account) for meter in account.meters],
        skipped_rows=logs.skipped_rows,
        **per_request._asdict(),
    )
    return energy, notices


def _basis(account: Account) -> Literal["measured", "apportioned"] | None:
    if account.by_request is None:
        return None
    return "apportioned" if account.apportioned else "measured"


def _per_request(account: Account, traffic: Traffic, shares: Floats, rows: Mask | slice) -> _PerRequest:
    """A request that straddles an edge of the interval counts by its share inside."""
    population, total = traffic.met, account.total_j
    succeeded = population.share_inside(account.start, account.end) * population.success
    tokens = None if population.frame is None else population.frame["tokens"].fill_null(0).to_numpy() @ succeeded
    idle = account.without_dust(total - float(shares.sum()))
    return _PerRequest(
        active_j=total - idle,
        idle_j=idle,
        successes=float(succeeded.sum()),
        per_request_j=ratio(shares[rows].sum(), traffic.counted.share_inside(account.start, account.end).sum()),
        per_success_j=ratio(total, succeeded.sum()),
        per_token_j=ratio(total, tokens),
    )


def _per_class(population: Population, shares: Floats) -> dict[str, float]:
    """Joules by class, for the classes that took most."""
    if population.frame is None or not population.frame["class"].count():
        return {}
    # A grouped sum would add floats in the order in which threads finish, so its last digits would vary.
    by_class = pl.DataFrame({"name": population.classes, "joules": shares}).group_by("name").agg("joules")
    sums = by_class.with_columns(pl.col("joules").list.sum())
    return dict(sums.sort("joules", "name", descending=[True, False]).head(MOST_CLASSES).rows())


def _sensor(meter: Meter, account: Account) -> Sensor:
    lasting = meter.end - meter.start
    joules = meter.total_j if lasting and meter.track.credible else None
    circuit = next((circuit for circuit in account.circuits if meter in circuit.meters), None)
    first, stop = np.searchsorted(meter.times, [account.start, account.end + 1])
    peak = first + meter.watts[first:stop].argmax() if joules is not None and stop > first else None
    return Sensor(
        id=meter.sensor.id,
        file=meter.track.file,
        format=meter.track.format,
        boundary=meter.sensor.boundary,
        model=meter.model,
        reading=meter.sensor.reading,
        charged=circuit is not None,
        devices=circuit.devices if circuit else [],
        samples=len(meter.watts),
        duration_ns=lasting,
        step_ns=meter.step_ns,
        window_ns=meter.window_ns,
        energy_j=joules,
        interval_j=account.total_of([meter]) if joules is not None and account.end > account.start else None,
        counter_j=meter.counter_j,
        mean_w=ratio(joules, lasting / SECOND_NS),
        min_w=float(meter.watts.min()),
        max_w=float(meter.watts.max()),
        peak_w=None if peak is None else float(meter.watts[peak]),
        peak_ns=None if peak is None else int(meter.times[peak]),
        capped_ns=capped_time(meter, account.start, account.end),
        throttle_ns=throttle_times(meter, account.start, account.end),
    )


def _sustained(account: Account, population: Population | None) -> Sustained | None:
    settling = find_settling(account, population, find_collapses(population).outages if population else [])
    if settling is None:
        return None
    turn = account.end if settling.at is None else settling.at
    return Sustained(
        settled_after_ns=None if settling.at is None else turn - account.start,
        last_to_settle=settling.last,
        before=_stretch(account, population, account.start, turn),
        after=_stretch(account, population, turn, account.end),
    )


def _stretch(account: Account, population: Population | None, start: int, end: int) -> Stretch | None:
    if end <= start:
        return None
    span = Intervals.of((start, end))

    def typical(column: str) -> float | None:
        medians = [
            block_medians(meter.times, values, span)[0]
            for meter in account.charged
            if (values := meter.column(column)) is not None
        ]
        known = [float(value) for value in medians if not np.isnan(value)]
        return sum(known) / len(known) if known else None

    joules = float(account.joules(span)[0])
    seconds = (end - start) / SECOND_NS
    successes = float(population.share_inside(start, end)[population.success].sum()) if population else None
    return Stretch(
        start_ns=start,
        end_ns=end,
        mean_w=joules / seconds,
        temperature_c=typical("temperature_c"),
        clock_mhz=typical("clock_mhz"),
        goodput_per_s=ratio(successes, seconds),
        per_success_j=ratio(joules, successes),
    )
