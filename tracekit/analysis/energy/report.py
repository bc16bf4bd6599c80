"""Builds the energy and outcome parts of a summary."""

from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from tracekit.align.logs.logs import Logs
from tracekit.analysis.energy.account import Account
from tracekit.analysis.energy.meter import Meter
from tracekit.analysis.energy.sustained import block_medians, capped_time, find_settling, throttle_times
from tracekit.analysis.figures import distribution
from tracekit.analysis.serving.outcomes import Population, Traffic, find_outages
from tracekit.core.intervals import Intervals
from tracekit.core.ratios import cost_per_million, ratio
from tracekit.options.options import Options
from tracekit.schema.energy import Energy, Goodput, Outcomes, Sensor, Stretch, Sustained, Tally
from tracekit.schema.notices import Notice
from tracekit.schema.vocabulary import Kind

_MOST_CLASSES, _MOST_BINS, _MOST_OUTAGES = 50, 200, 50


def _tally(traffic: Traffic) -> Tally:
    population = traffic.counted

    def count(mask: Any) -> int:
        return int(np.count_nonzero(mask))

    tokens, first, between = None, np.zeros(0, np.int64), np.zeros(0, np.int64)
    if population.frame is not None:
        done = population.frame.filter("completed")
        tokens = int(done["tokens"].sum()) if population.frame["tokens"].count() else None
        first, between = done["time_to_first_token_ns"].drop_nulls().to_numpy(), _inter_token(done)
    return Tally(
        offered=len(population),
        completed=count(population.completed),
        correct=count(population.correct),
        late=count(population.late),
        failed=count(~population.completed),
        retried=count(population.retried),
        fallback=count(population.fallback),
        successes=count(population.success),
        goodput_per_s=traffic.goodput,
        tokens=tokens,
        latency_ns=distribution(population.spans[population.completed].lengths),
        time_to_first_token_ns=distribution(first),
        inter_token_ns=distribution(between),
    )


def _inter_token(done: pl.DataFrame) -> Any:
    """Every gap where the log lists them, else each request's mean gap."""
    if done["inter_token_ns"].count():
        return done["inter_token_ns"].explode().drop_nulls().to_numpy()
    decoding = pl.col("end_ns") - pl.col("start_ns") - pl.col("time_to_first_token_ns")
    return (
        done.filter(pl.col("tokens") > 1).select(decoding // (pl.col("tokens") - 1)).to_series().drop_nulls().to_numpy()
    )


def _worst_classes(population: Population) -> list[str]:
    if population.frame is None or not population.frame["class"].count():
        return []
    table = (
        pl.DataFrame({"name": population.classes, "missed": ~population.success})
        .group_by("name")
        .agg(pl.col("missed").sum(), pl.len())
    )
    worst = table.sort("missed", "len", "name", descending=[True, True, False])["name"].head(_MOST_CLASSES)
    return worst.to_list()


def summarize_outcomes(traffic: Traffic, options: Options, account: Account | None) -> Outcomes:
    population, start, end, total = traffic.met, traffic.start, traffic.end, _tally(traffic)
    bins = max(min(_MOST_BINS, total.successes // 100), 1)
    width = (end - start) // bins + 1
    edges = start + width * np.arange(bins + 1)
    per_bin = population.successes_within(Intervals(edges[:-1], edges[1:]))

    def spent(low: int, high: int) -> float | None:
        covered = account and account.start <= low and high <= account.end
        return float(account.joules(Intervals.of((low, high)))[0]) if account and covered else None

    return Outcomes(
        elapsed_ns=end - start,
        total=total,
        straddling=int(np.count_nonzero((population.spans.start < start) | (population.spans.end > end))),
        classes={name: _tally(traffic.of_class(name)) for name in _worst_classes(traffic.counted)},
        goodput=Goodput(start, width, np.round(per_bin * 1e9 / width, 3).tolist()),
        outages=[
            replace(outage, energy_j=spent(outage.start_ns, outage.end_ns))
            for outage in find_outages(population)[:_MOST_OUTAGES]
        ],
        cost_per_million=cost_per_million(options.hourly_cost, total.goodput_per_s),
    )


def summarize_energy(account: Account, logs: Logs, traffic: Traffic | None, rows: Any) -> tuple[Energy, list[Notice]]:
    """`rows` picks the counted requests out of the request table."""
    start, end, charged = account.start, account.end, account.charged
    total = account.total_j if end > start else None
    notices = [*account.notices, *(notice for meter in charged for notice in meter.notices())]
    figures: dict[str, Any] = dict.fromkeys(
        ("active_j", "idle_j", "successes", "per_request_j", "per_success_j", "per_token_j")
    )
    per_class: dict[str, float] = {}
    population = traffic.met if traffic else None
    if traffic and population and total is not None and account.by_request is not None:
        inside, shares = population.share_inside(start, end), np.nan_to_num(account.by_request)
        successes, active = float(inside[population.success].sum()), min(float(shares.sum()), total)
        tokens = (
            None
            if population.frame is None
            else float(population.frame["tokens"].fill_null(0).to_numpy() @ (inside * population.success))
        )
        figures = {
            "active_j": active,
            "idle_j": total - active,
            "successes": successes,
            "per_success_j": ratio(total, successes),
        }
        counted = traffic.counted.share_inside(start, end).sum()
        figures |= {"per_request_j": ratio(shares[rows].sum(), counted), "per_token_j": ratio(total, tokens)}
        per_class = {
            name: float(shares[rows][traffic.counted.in_class(name)].sum()) for name in _worst_classes(traffic.counted)
        }
    sustained = _sustained(account, population)
    if sustained and sustained.settled_after_ns is None:
        moving = " and ".join(sustained.last_to_settle)
        notices.append(
            Notice(
                "not_settled",
                f"The run ended before its {moving} settled, so its figures may not last. Run for "
                "longer at a steady load.",
            )
        )
    named: dict[str, Any] = {"boundary": account.boundary, "request_basis": None}
    if account.by_request is not None:
        named["request_basis"] = "apportioned" if account.apportioned else "measured"
    energy = Energy(
        **named,
        **figures,
        resolution_ns=max(meter.resolution_ns for meter in charged),
        start_ns=start,
        end_ns=end,
        total_j=total,
        mean_w=ratio(total, (end - start) / 1e9),
        background_j=account.background_j,
        terms_j=None if account.by_kind is None else dict(zip(Kind.labels(), account.by_kind.tolist(), strict=True)),
        per_class_j=per_class,
        sustained=sustained,
        sensors=[_sensor(meter, account) for meter in account.meters],
        skipped_rows=logs.skipped_rows,
    )
    return energy, notices


def _sensor(meter: Meter, account: Account) -> Sensor:
    lasting = meter.end - meter.start
    circuit = next((circuit for circuit in account.circuits if meter in circuit.meters), None)
    return Sensor(
        id=meter.sensor.id,
        file=meter.track.file,
        format=meter.track.format,
        boundary=meter.sensor.boundary,
        model=meter.model if meter.sensor.boundary == "gpu" else None,
        reading=meter.sensor.reading,
        charged=circuit is not None,
        devices=circuit.devices if circuit else [],
        samples=len(meter.watts),
        duration_ns=lasting,
        step_ns=meter.step_ns,
        window_ns=meter.window_ns,
        energy_j=meter.total_j if lasting else None,
        counter_j=meter.counter_j,
        mean_w=ratio(meter.total_j, lasting / 1e9),
        min_w=float(meter.watts.min()),
        max_w=float(meter.watts.max()),
        capped_ns=capped_time(meter, account.start, account.end),
        throttle_ns=throttle_times(meter, account.start, account.end),
    )


def _sustained(account: Account, population: Population | None) -> Sustained | None:
    settling = find_settling(account, population, find_outages(population) if population else [])
    if settling is None:
        return None

    def stretch(low: int, high: int) -> Stretch | None:
        if high <= low:
            return None
        span = Intervals.of((low, high))

        def typical(column: str) -> float | None:
            medians = [
                block_medians(meter.times, values, span)[0]
                for meter in account.charged
                if (values := meter.column(column)) is not None
            ]
            known = [float(value) for value in medians if not np.isnan(value)]
            return sum(known) / len(known) if known else None

        joules, seconds = float(account.joules(span)[0]), (high - low) / 1e9
        successes = float(population.share_inside(low, high)[population.success].sum()) if population else None
        return Stretch(
            low,
            high,
            joules / seconds,
            typical("temperature_c"),
            typical("clock_mhz"),
            ratio(successes, seconds),
            ratio(joules, successes),
        )

    at = account.end if settling.at is None else settling.at
    after_ns = None if settling.at is None else at - account.start
    return Sustained(after_ns, settling.last, stretch(account.start, at), stretch(at, account.end))
