"""Energy and outcomes as sentences, tables and chart data, for every kind of output."""

import itertools
from collections.abc import Iterator

import numpy as np

from tracekit.analysis.energy.account import Account
from tracekit.analysis.energy.meter import Meter
from tracekit.core.arrays import Floats, Ints, run_heads
from tracekit.core.units import counted, duration, energy, figure, percent, significant
from tracekit.render import charts
from tracekit.render.document import Chart, Document, Section
from tracekit.render.report.tables import Listing
from tracekit.render.report.wording import Statement
from tracekit.schema.energy import Energy, Outcomes, PowerSummary, Stretch, Tally

_BOUNDARIES = {"gpu": "GPU board only, without the host", "module": "whole module", "system": "whole system"}
_MOST_POINTS, _MOST_LINES = 1500, 16


def qualifier(found: Energy) -> str:
    return f"{_BOUNDARIES[found.boundary]}; {duration(found.resolution_ns)} resolution"


def statements(found: Energy | None, outcomes: Outcomes | None) -> Iterator[Statement]:
    if found and found.total_j is None:
        yield Statement("Energy", "Not known", "The readings span no time in which requests ran.")
    elif found:
        span, mean = duration(found.end_ns - found.start_ns), figure(found.mean_w, " W")
        headline, spent = energy(found.total_j), f"A mean of {mean} for {span} ({qualifier(found)})."
        if found.per_success_j is not None:
            headline, spent = f"{energy(found.per_success_j)} per success", f"{headline} in all. {spent}"
        if found.active_j is not None:
            each = "" if found.per_request_j is None else f", or {energy(found.per_request_j)} each"
            spent += (
                f" Requests take {energy(found.active_j)}{each} "
                f"({found.request_basis}), and {energy(found.idle_j)} is idle or background."
            )
        if found.per_token_j:
            spent += f" That is {energy(found.per_token_j)} per token."
        yield Statement("Energy", headline, spent, "queue")
    if outcomes:
        total = outcomes.total
        misses = {"failed": total.failed, "were wrong": total.completed - total.correct, "were late": total.late}
        listed = ", ".join(f"{count:,} {what}" for what, count in misses.items() if count)
        evidence = (
            f"{total.successes:,} of {counted(total.offered, 'request')} succeeded{f': {listed}' if listed else ''}."
        )
        if outcomes.straddling:
            evidence = evidence if total.offered else "No request lies wholly inside."
            evidence += f" The rate counts {counted(outcomes.straddling, 'request')} at the edges by the share inside."
        if outcomes.cost_per_million is not None:
            evidence += f" The cost per million successes is {significant(outcomes.cost_per_million)}."
        if worst := _worst_class(outcomes):
            evidence += f" {worst}"
        yield Statement("Goodput", f"{figure(total.goodput_per_s)} per second", evidence, "kernel")


def _worst_class(outcomes: Outcomes) -> str | None:
    """A class that does much worse than the total lets on."""
    total = outcomes.total
    large = {name: tally for name, tally in outcomes.classes.items() if tally.offered >= 10}
    for name, tally in sorted(large.items(), key=lambda item: item[1].successes / item[1].offered):
        missed = 1 - tally.successes / tally.offered
        if missed >= max(0.02, 2 * (1 - total.successes / total.offered)):
            return f"Class {name} misses {percent(missed)} of its own."
    for name, tally in sorted(large.items(), key=lambda item: -(item[1].latency_ns.p95 or 0))[:1]:
        if (tally.latency_ns.p95 or 0) > 1.5 * (total.latency_ns.p95 or 0):
            return (
                f"Class {name} has a p95 of {duration(tally.latency_ns.p95)}, against "
                f"{duration(total.latency_ns.p95)} overall."
            )
    return None


def explanations(found: Energy | None, outcomes: Outcomes | None) -> Iterator[tuple[str, str]]:
    if found and found.terms_j and found.active_j:
        parts = ", ".join(f"{term} {energy(joules)}" for term, joules in found.terms_j.items() if joules > 0)
        yield "By term", f"{parts} ({found.request_basis})."
    if found and found.sustained and found.sustained.settled_after_ns is not None:
        after, last = found.sustained.settled_after_ns, " and ".join(found.sustained.last_to_settle)
        yield (
            "Settling",
            f"The run settles after {duration(after)}. The last to settle: {last}."
            if after
            else "The run is steady from its start.",
        )
    if outcomes and outcomes.total.time_to_first_token_ns.p50 is not None:
        first, between = outcomes.total.time_to_first_token_ns, outcomes.total.inter_token_ns
        yield (
            "Tokens",
            f"The first takes {duration(first.p50)} (p95 {duration(first.p95)}), and each next one "
            f"{duration(between.p50)} (p95 {duration(between.p95)}).",
        )
    for outage in outcomes.outages[:5] if outcomes else ():
        spent = "" if outage.energy_j is None else f", and {energy(outage.energy_j)} spent"
        yield (
            "Outage",
            f"{duration(outage.end_ns - outage.start_ns)} from {duration(outage.start_ns)}: {outage.lost:,} "
            f"lost, {outage.served_by_fallback:,} served by a fallback{spent}.",
        )


def listings(found: Energy | None, outcomes: Outcomes | None) -> Iterator[Listing]:
    if found:
        yield _sensors(found)
        if found.sustained and found.sustained.before and found.sustained.after:
            rows = [_stretch("before settling", found.sustained.before), _stretch("settled", found.sustained.after)]
            yield Listing(["", ">length", ">power", ">temperature", ">clock", ">goodput", ">per success"], rows)
    if outcomes:
        rows = [_tally(name, tally) for name, tally in [("all", outcomes.total), *outcomes.classes.items()]]
        headers = ["offered", "completed", "correct", "late", "failed", "retried", "fallback", "goodput", "p50", "p95"]
        yield Listing(["class", *(f">{name}" for name in headers)], rows)


def _sensors(found: Energy) -> Listing:
    span, rows = found.end_ns - found.start_ns, []
    for one in found.sensors:
        held = {"sw_power_cap": one.capped_ns or 0} | (one.throttle_ns or {})
        notes = [
            *([] if one.charged else ["not charged"]),
            *(f"GPU {device}" for device in one.devices),
            *([] if one.counter_j is None else [f"counter {energy(one.counter_j)}"]),
            *(f"{reason} {percent(time, span)}" for reason, time in held.items() if time and reason != "gpu_idle"),
        ]
        rows.append(
            [
                one.id,
                f"{one.samples:,}",
                duration(one.duration_ns),
                energy(one.energy_j),
                figure(one.mean_w, " W"),
                figure(one.max_w, " W"),
                ", ".join(notes),
            ]
        )
    return Listing(["sensor", ">readings", ">whole log", ">energy", ">mean", ">max", "notes"], rows)


def _stretch(name: str, one: Stretch) -> list[str]:
    figures = ((one.mean_w, " W"), (one.temperature_c, " C"), (one.clock_mhz, " MHz"), (one.goodput_per_s, "/s"))
    return [
        name,
        duration(one.end_ns - one.start_ns),
        *(figure(*pair) for pair in figures),
        energy(one.per_success_j),
    ]


def _tally(name: str, one: Tally) -> list[str]:
    counts = (one.offered, one.completed, one.correct, one.late, one.failed, one.retried, one.fallback)
    return [
        name,
        *(f"{count:,}" for count in counts),
        figure(one.goodput_per_s, "/s"),
        duration(one.latency_ns.p50),
        duration(one.latency_ns.p95),
    ]


def thinned_readings(meter: Meter, low: int, high: int) -> tuple[Ints, Floats]:
    first, stop = np.searchsorted(meter.times, [low, high + 1])
    times, watts = (column[max(first - 1, 0) : stop + 1] for column in (meter.times, meter.watts))
    if len(times) <= _MOST_POINTS:
        return times, watts
    # The lowest and highest of each stretch keep spikes and dips in sight.
    heads = np.flatnonzero(run_heads(np.arange(len(times)) * (_MOST_POINTS // 2) // len(times)))
    extremes = [edge.reduceat(watts, heads) for edge in (np.minimum, np.maximum)]
    return np.repeat(times[heads], 2), np.column_stack(extremes).ravel()


def _power_chart(account: Account, found: Energy) -> Chart:
    margin = (account.end - account.start) // 5
    scale, axis = charts.time_axis(max(abs(account.start), abs(account.end)))
    traces = []
    for meter, colour in zip(account.charged[:_MOST_LINES], itertools.cycle(charts.PALETTE)):
        times, watts = thinned_readings(meter, account.start - margin, account.end + margin)
        trace = charts.line(meter.sensor.id, (times / scale).tolist(), np.round(watts, 2).tolist(), colour)
        traces.append(trace | {"mode": "lines+markers" if len(times) < 40 else "lines"})
    shapes = [charts.band(found.start_ns / scale, found.end_ns / scale, "range")]
    if found.sustained and found.sustained.settled_after_ns:
        shapes.append(charts.rule("x", (found.start_ns + found.sustained.settled_after_ns) / scale, "settled"))
    layout = {"xaxis": axis, "yaxis": {"ticksuffix": " W", "rangemode": "tozero"}, "shapes": shapes}
    caption = "Power of the charged sensors. The shaded interval is the one counted."
    return Chart(caption, traces, layout | (charts.LEGEND if len(traces) > 1 else {}))


def _goodput_chart(outcomes: Outcomes) -> Chart:
    goodput = outcomes.goodput
    edges = goodput.start_ns + goodput.bin_ns * np.arange(len(goodput.per_s) + 1)
    scale, axis = charts.time_axis(edges[-1])
    steps = charts.line("goodput", (edges / scale).tolist(), [*goodput.per_s, goodput.per_s[-1]], "kernel", shape="hv")
    shapes = [charts.band(one.start_ns / scale, one.end_ns / scale, "bad") for one in outcomes.outages]
    layout = {"xaxis": axis, "yaxis": {"ticksuffix": "/s", "rangemode": "tozero"}, "shapes": shapes}
    return Chart("Goodput" + ", with outages shaded" * bool(shapes), [steps], layout)


def section(account: Account | None, found: Energy | None, outcomes: Outcomes | None) -> Section:
    drawn = [_power_chart(account, found)] if account and found else []
    return Section(
        "Energy" if found else "Outcomes",
        qualifier(found) if found else "",
        lines=list(explanations(found, outcomes)),
        charts=[*drawn, _goodput_chart(outcomes)] if outcomes else drawn,
        listings=list(listings(found, outcomes)),
    )


def power_document(summary: PowerSummary, account: Account | None) -> Document:
    files = ", ".join(dict.fromkeys(sensor.file for sensor in summary.energy.sensors)) if summary.energy else "Requests"
    parts = summary.energy, summary.outcomes
    return Document(files, summary.command, list(statements(*parts)), [section(account, *parts)], summary.warnings)
