"""A diff as a document."""

from collections.abc import Callable, Iterator
from typing import Any

from tracekit.compare.diff import HEADLINES
from tracekit.core.units import counted, duration, energy, figure, percent, signed, signed_duration, size
from tracekit.render import charts
from tracekit.render.document import Chart, Document, Section
from tracekit.render.glossary import PART_MEANINGS, TERM_MEANINGS
from tracekit.render.report.tables import Listing, Shortened
from tracekit.render.report.wording import Statement
from tracekit.schema.diff import Change, Diff, Headline, Run
from tracekit.trace.kernel_names import short_name

NAMES = {
    "cycle": "cycle time",
    "latency_p50": "latency p50",
    "latency_p95": "latency p95",
    "cycle_mean": "mean cycle",
    "latency_mean": "mean latency",
    "correct_share": "correct share",
}
_COLOURS = {"regression": "bad", "improvement": "good", "inconclusive": "unsure"}
_MOST_OPERATIONS = 100


def _interval(change: Change) -> str:
    return "n/a" if change.low is None else f"{signed(change.low)} to {signed(change.high)}"


def headline_sentence(diff: Diff, name: str) -> str:
    one: Headline = getattr(diff, name)
    show: Any = percent if name == "correct_share" else duration
    return (
        f"{NAMES[name].capitalize()} goes from {show(one.base)} to {show(one.new)}: {signed(one.change)} "
        f"({diff.confidence:.0%} interval {_interval(one)})."
    )


def verdict(diff: Diff) -> Statement:
    gating = [name for name in HEADLINES if getattr(diff, name).gates]
    counting = [name for name in gating if getattr(diff, name).counts]
    title, evidence = diff.verdict.capitalize(), " ".join(diff.reasons)
    if counting:
        lead = diff.cause.figure if diff.cause else counting[0]
        title += f": {NAMES[lead]} {signed(getattr(diff, lead).change)}"
        evidence = " ".join(headline_sentence(diff, name) for name in sorted(counting, key=lambda name: name != lead))
    elif not diff.reasons:
        listed = ", ".join(f"{NAMES[name]} {signed(getattr(diff, name).change)}" for name in gating)
        evidence = f"No gating figure both moves by {100 * diff.threshold:g}% and stands clear of the noise: {listed}."
    return Statement("Verdict", title, evidence, _COLOURS.get(diff.verdict))


def causes(diff: Diff) -> Iterator[Statement]:
    if not (cause := diff.cause):
        return
    whole = sum(cause.parts_ns.values())
    meaning = (PART_MEANINGS | TERM_MEANINGS)[cause.term]
    evidence = (
        f"The parts move by {signed_duration(whole)} per {diff.unit}, and {signed_duration(cause.difference_ns)} "
        f"comes from {meaning}."
    )
    parts = {"cycle": diff.cycle_parts_ns, "cycle_mean": {}}.get(cause.figure, diff.terms_ns)
    if (part := parts.get(cause.term) or parts.get("host")) and part.could_be_noise:
        evidence += " It moved most, though on its own it is within the noise."
    if cause.detail:
        evidence += f" Above all: {short_name(cause.detail)}."
    kernel = cause.parts_ns.get("kernel", 0)
    if cause.term != "kernel" and 5 * kernel / (whole or 1) < 1:
        evidence += f" Kernels are not the cause: they move by {signed_duration(kernel)}."
    yield Statement("Cause", cause.term, evidence, charts.colour_of(cause.term))


def _row(name: str, change: Change, show: Callable[[Any], str]) -> list[str]:
    sides = ("n/a" if value is None else show(value) for value in (change.base, change.new))
    return [name, *sides, signed(change.change), _interval(change)]


def _headlines(diff: Diff) -> Listing:
    rows = []
    for name, label in NAMES.items():
        one: Headline = getattr(diff, name)
        if one.base is not None or one.new is not None:
            status = f"does not gate: {one.why_not}" if not one.gates else "counts" if one.counts else "does not count"
            rows.append([*_row(label, one, percent if name == "correct_share" else duration), status])
    others: list[tuple[str, Change, Callable[[Any], str]]] = [
        ("energy per success", diff.energy_per_success_j, energy),
        *((f"{kind} bytes", change, size) for kind, change in diff.bytes_per_request.items()),
    ]
    rows += [[*_row(*other), ""] for other in others if other[1].base or other[1].new]
    return Listing([f"per {diff.unit}", ">base", ">new", ">change", f">{diff.confidence:.0%} interval", "gate"], rows)


def _parts(title: str, parts: dict[str, Change]) -> Listing:
    rows = [
        [
            name,
            duration(one.base),
            duration(one.new),
            signed_duration(one.difference),
            f"{signed_duration(one.difference_low)} to {signed_duration(one.difference_high)}",
        ]
        for name, one in sorted(parts.items(), key=lambda item: -abs(item[1].difference or 0))
        if one.difference is not None and (one.base or one.new)
    ]
    return Listing([title, ">base", ">new", ">difference", ">interval"], rows)


def _waterfall(caption: str, parts: dict[str, Change]) -> Iterator[Chart]:
    level, last = (sum(getattr(one, side) or 0 for one in parts.values()) for side in ("base", "new"))
    if not level or not last:
        return
    scale, axis = charts.time_axis(max(level, last))
    steps = {
        name: one.difference for name, one in parts.items() if one.difference and 1000 * abs(one.difference) > level
    }
    bars = [("base", 0.0, level, "range", duration(level))]
    for name, step in steps.items():
        bars.append((name, level, step, charts.colour_of(name), signed_duration(step)))
        level += step
    bars.append(("new", 0, last, "range", duration(last)))
    names, bases, lengths, colours, texts = map(list, zip(*bars, strict=True))
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": [f"{name}  {text} " for name, text in zip(names, texts, strict=True)],
        "x": [length / scale for length in lengths],
        "base": [base / scale for base in bases],
        "marker": {"color": [f"--{colour}" for colour in colours]},
        "hoverinfo": "y",
    }
    yield Chart(caption, [trace], {"xaxis": axis, "yaxis": {"autorange": "reversed"}}, 70 + 30 * len(bars))


def _distributions(diff: Diff) -> Iterator[Chart]:
    sides = [("base", "range", diff.base), ("new", "communication", diff.new)]
    shown = [(side, colour, run) for side, colour, runs in sides for run in runs if run.count > 1]
    if not shown:
        return
    low, middle, high = (
        pick(run.latency_percentiles_ns[at] for _, _, run in shown) for pick, at in ((min, 0), (max, 50), (max, 100))
    )
    scale, axis = charts.time_axis(middle)
    traces = [
        charts.line(
            side, [time / scale for time in run.latency_percentiles_ns], list(range(101)), colour, width=2, shape="vh"
        )
        | {"legendgroup": side, "showlegend": run is diff.base[0] or run is diff.new[0]}
        for side, colour, run in shown
    ]
    axis |= {"type": "log", "exponentformat": "none", "minorloglabels": "complete"} if high > 20 * low > 0 else {}
    layout = {"xaxis": charts.titled("latency", **axis), "yaxis": {"ticksuffix": "%"}, **charts.LEGEND}
    yield Chart("The share that is at least this fast, with one line for each run", traces, layout, 320)


def _operations(diff: Diff) -> Listing:
    def pair(change: Change, show: Callable[[Any], str]) -> str:
        before, after = show(change.base), show(change.new)
        return before if before == after else f"{before} \N{RIGHTWARDS ARROW} {after}"

    rows = [
        [
            Shortened(one.name),
            signed_duration(one.time_per_request_ns.difference),
            pair(one.time_per_call_ns, duration),
            _interval(one.time_per_call_ns) if one.status == "both" else one.status,
            pair(one.calls_per_request, figure),
        ]
        for one in diff.operations[:_MOST_OPERATIONS]
        if one.time_per_request_ns.difference != 0
    ]
    headers = ["operation", f">per {diff.unit}", ">time per call", ">its interval", f">calls per {diff.unit}"]
    return Listing(headers, rows)


def sections(diff: Diff) -> list[Section]:
    by_cycle = diff.cause is not None and diff.cause.figure == "cycle"
    brief = 4 * diff.cycle.gates or 4 * diff.latency_p50.gates
    return [
        Section(
            "Headline figures",
            f"{_side(diff.base, diff.unit)} against {_side(diff.new, diff.unit)}. A change counts when it reaches "
            f"{100 * diff.threshold:g}% and its interval excludes zero.",
            listings=[_headlines(diff)],
            charts=list(_distributions(diff)),
        ),
        Section(
            "Cycle",
            f"From the end of one {diff.unit} to the end of the next, by what the busiest GPU did. The figures are "
            "means over the typical cycles.",
            charts=list(_waterfall("From the base's cycle to the new one", diff.cycle_parts_ns)),
            listings=[_parts("part of the cycle", diff.cycle_parts_ns)],
            brief_rows=brief * by_cycle,
        ),
        Section(
            "Terms",
            f"Means per {diff.unit}, which add up to the mean latency.",
            charts=list(_waterfall("From the base's mean latency to the new one", diff.terms_ns)),
            listings=[_parts("term", diff.terms_ns)],
            brief_rows=brief * (not by_cycle),
        ),
        Section(
            "Kernels and copies", "Those that moved most come first.", listings=[_operations(diff)], brief_rows=brief
        ),
    ]


def _side(runs: list[Run], unit: str) -> str:
    return counted(sum(run.count for run in runs), unit) + f" in {len(runs)} runs" * (len(runs) > 1)


def diff_document(diff: Diff) -> Document:
    base, new = (runs[0].file + f" and {len(runs) - 1} more" * (len(runs) > 1) for runs in (diff.base, diff.new))
    basis = "simulated" if any(run.simulated for run in (*diff.base, *diff.new)) else None
    statements = [verdict(diff), *causes(diff)]
    return Document(
        f"{base} \N{RIGHTWARDS ARROW} {new}", diff.command, statements, sections(diff), diff.warnings, basis
    )
