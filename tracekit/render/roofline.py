"""Kernels against their roofs, as statements, a table and a chart."""

import itertools
import math
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tracekit.core.units import bandwidth, counted, duration, figure, operations, percent
from tracekit.render import charts
from tracekit.render.document import Chart, Document, Section
from tracekit.render.report.tables import Listing, Shortened
from tracekit.render.report.wording import Statement
from tracekit.schema.kernels import KernelTiming
from tracekit.schema.roofline import KernelRoof, Link, Roofline, RooflineSummary
from tracekit.trace.kernel_names import short_name, signature

BOUND_COLOURS = {"memory": "queue", "compute": "kernel", "latency": "host_gap", None: "range"}
_MOST_ROOFS, _MOST_NOTES, _MOST_ROWS, _MOST_LABELS = 4, 6, 200, 4


class Dot(NamedTuple):
    """`share` sets its size."""

    label: str
    intensity: float
    operations_per_s: float
    colour: str
    share: float
    hover: str


def recording_hint(kernels: Sequence[KernelTiming] = ()) -> str:
    names = dict.fromkeys(
        re.escape(signature(one.name)[0][:32]) for one in kernels[:3] if one.kind == "kernel" and not one.graph
    )
    chosen = f" -k {shlex.quote('regex:' + '|'.join(names))}" if names else ""
    return f"ncu --set roofline{chosen} -c 50 --csv --page raw --log-file kernels.csv ./your-program"


def roof_chart(dots: Sequence[Dot], roofs: Sequence[tuple[str, float, float]], link: Link | None = None) -> Chart:
    """Each roof is a name, its operations per second and its bytes per second."""
    marks = [*(dot.intensity for dot in dots), *(top / slope for _, top, slope in roofs)]
    marks += [link.intensity] if link and link.intensity else []
    low, high = min(marks) / 5, max(marks) * 8
    traces: list[dict[str, Any]] = []
    for (name, top, slope), dash in zip(roofs, itertools.cycle(("solid", "dash", "dashdot", "dot"))):
        label = f"{name}{operations(top, '/s')}, {bandwidth(slope, 1e9)}"
        traces.append(charts.line(label, [low, top / slope, high], [low * slope, top, top], "ink", dash=dash))
    if link:
        end = min(high, max((top for _, top, _ in roofs), default=math.inf) / link.bytes_per_s)
        edges = [min(low, end), end]
        label = f"host link, {bandwidth(link.bytes_per_s, 1e9)}"
        traces.append(
            charts.line(label, edges, [edge * link.bytes_per_s for edge in edges], "transfer_in", dash="dash")
        )
        if link.intensity and link.intensity <= end:
            hover = (
                f"The most that the link allows the joined kernels, at {figure(link.intensity)} operations for "
                f"each byte that crosses"
            )
            dots = [
                *dots,
                Dot("over the link", link.intensity, link.intensity * link.bytes_per_s, "transfer_in", 0, hover),
            ]
    labelled: list[Dot] = []
    for dot in sorted(dots, key=lambda dot: -dot.share):
        apart = all(
            abs(math.log10(dot.operations_per_s / other.operations_per_s)) > 0.15
            or abs(math.log10(dot.intensity / other.intensity)) > 0.8
            for other in labelled
        )
        labelled += [dot] * (apart and len(labelled) < _MOST_LABELS)
    traces.append(
        {
            "type": "scatter",
            "mode": "markers+text",
            "x": [dot.intensity for dot in dots],
            "y": [dot.operations_per_s for dot in dots],
            "text": [dot.label * (dot in labelled) for dot in dots],
            "textposition": "bottom right",
            "hovertext": [dot.hover for dot in dots],
            "hoverinfo": "text",
            "showlegend": False,
            "marker": {
                "color": [f"--{dot.colour}" for dot in dots],
                "size": [9 + 36 * math.sqrt(dot.share) for dot in dots],
                "opacity": 0.8,
            },
        }
    )
    heights = [math.log10(height) for trace in traces for height in trace["y"]]
    steps = (1,) if max(heights) - min(heights) > 2.5 else (1, 2, 5)
    ticks = [
        step * 10.0**power for power in range(math.floor(min(heights)), math.ceil(max(heights)) + 1) for step in steps
    ]
    layout = {
        "xaxis": charts.titled(
            "operations per byte", type="log", dtick=1, exponentformat="none", range=[math.log10(low), math.log10(high)]
        ),
        "yaxis": {"type": "log", "tickvals": ticks, "ticktext": [operations(tick, "/s") for tick in ticks]},
    }
    return Chart(
        "A kernel cannot rise above its roof. Larger dots take more of the time.", traces, layout | charts.LEGEND, 400
    )


def _weight(kernel: KernelRoof) -> tuple[float, float]:
    return kernel.capture.request_share if kernel.capture else -1, (kernel.duration_ns or 0) * kernel.launches


def _standing(kernel: KernelRoof) -> str:
    return f"{kernel.bound}-bound, at {kernel.fraction_of_roof:.0%} of its roof" if kernel.bound else "not placed"


def _charts(found: Roofline) -> Iterator[Chart]:
    drawn = sorted((one for one in found.kernels if one.intensity and one.operations_per_s), key=_weight, reverse=True)
    whole = sum(_weight(one)[1] for one in drawn) * (1 + 1e-9)
    dots = [
        Dot(
            short_name(one.name, 30),
            one.intensity or 0,
            one.operations_per_s or 0,
            BOUND_COLOURS[one.bound],
            one.capture.request_share
            if one.capture
            else 0
            if any(other.capture for other in drawn[:1])
            else _weight(one)[1] / whole / 2,
            f"{short_name(one.name)}\n{_standing(one)}\n{operations(one.operations_per_s, '/s')}",
        )
        for one in drawn[:_MOST_ROWS]
    ]
    roofs: dict[tuple[str | None, int], tuple[str, float, float]] = {}
    for one in drawn:
        if one.peak_operations_per_s and one.peak_bytes_per_s:
            # Clocks vary a little from kernel to kernel, which should not draw a roof for each.
            roofs.setdefault(
                (one.precision, round(2 * math.log(one.peak_bytes_per_s))),
                (f"{one.precision}: ", one.peak_operations_per_s, one.peak_bytes_per_s),
            )
    if dots:
        yield roof_chart(dots, list(roofs.values())[:_MOST_ROOFS], found.link)


def _listing(kernels: list[KernelRoof], unit: str) -> Listing:
    joined, rows = any(one.capture for one in kernels), []
    for one in kernels[:_MOST_ROWS]:
        fraction = "n/a" if one.fraction_of_roof is None else percent(one.fraction_of_roof)
        row = [Shortened(one.name), one.precision or "n/a", duration(one.duration_ns), figure(one.intensity)]
        row += [
            operations(one.operations_per_s, "/s"),
            bandwidth(one.bytes_per_s, 1e9) if one.bytes_per_s else "n/a",
            one.bound or "n/a",
            fraction,
        ]
        shares = [percent(one.capture.request_share), duration(one.capture.saving_ns)] if one.capture else ["n/a"] * 2
        rows.append(row + shares * joined)
    headers = ["kernel", "precision", ">time", ">op/byte", ">compute", ">traffic", "bound", ">of roof"]
    return Listing(headers + [f">of a {unit}", ">could save"] * joined, rows)


def statement(found: Roofline, unit: str) -> Statement:
    placed = [one for one in found.kernels if one.bound]
    if not placed:
        known = max(found.kernels, key=_weight, default=None)
        evidence = "No kernel has counts."
        if known:
            evidence = (
                f"{short_name(known.name)} lacks {', '.join(known.missing)}."
                if known.missing
                else " ".join(known.notes)
            )
            evidence += f" Its intensity is {figure(known.intensity)} operations per byte." * bool(known.intensity)
            if known.bytes_per_s and known.peak_bytes_per_s:
                evidence += f" It uses {percent(known.bytes_per_s, known.peak_bytes_per_s)} of the memory's bandwidth."
        return Statement(
            "Roofline",
            "No roofline is possible",
            f"{evidence} Declare what is missing, or record it with: {recording_hint()}",
        )
    main = max(placed, key=_weight)
    evidence = (
        f"It does {figure(main.intensity)} {main.precision or 'floating-point'} operations per byte, and the "
        f"ridge is at {figure(main.ridge)}."
    )
    if there := main.capture:
        evidence += (
            f" It is {percent(there.device_share)} of device time and {percent(there.request_share)} of a {unit}. "
            f"Reaching its roof would save at most {duration(there.saving_ns)} per {unit}"
        )
        evidence += (
            ", so tuning it would gain almost nothing."
            if there.request_share * (1 - (main.fraction_of_roof or 0)) < 0.01
            else "."
        )
    return Statement(
        "Roofline", f"{short_name(main.name, 40)} is {_standing(main)}", evidence, BOUND_COLOURS[main.bound]
    )


def _lines(found: Roofline, ranked: list[KernelRoof]) -> Iterator[tuple[str, str]]:
    if main := next((one for one in ranked if one.bound), None):
        peaks = (
            f"{operations(main.peak_operations_per_s, '/s')} ({main.peak_operations_source}) and "
            f"{bandwidth(main.peak_bytes_per_s or 0, 1e9)} ({main.peak_bytes_source})"
        )
        yield "Peaks", f"{peaks}. The counts are {' and '.join(sorted({one.counts for one in ranked}))}."
    if (link := found.link) and link.intensity:
        yield (
            "Host link",
            (
                f"The joined kernels do {figure(link.intensity)} operations for each byte that crosses it. At "
                f"{bandwidth(link.bytes_per_s, 1e9)} ({link.source}), that allows "
                f"{operations(link.intensity * link.bytes_per_s, '/s')}."
            ),
        )
    remarks: dict[str, list[str]] = {}
    for one in ranked:
        for remark in [*one.notes, *([f"Missing: {', '.join(one.missing)}."] if one.missing and main else [])]:
            remarks.setdefault(remark, []).append(short_name(one.name, 24))
    for remark, names in list(remarks.items())[:_MOST_NOTES]:
        yield names[0] + f" and {len(names) - 1} more" * (len(names) > 1), remark


def section(found: Roofline, unit: str) -> Section:
    ranked = sorted(found.kernels, key=_weight, reverse=True)
    note = (
        f"{counted(len(ranked), 'kernel')}, by name and launch shape. Below the ridge a kernel is "
        f"memory-bound, above it "
        "compute-bound, and under 40% of its roof latency-bound."
    )
    return Section(
        "Roofline",
        note,
        list(_lines(found, ranked)),
        charts=list(_charts(found)),
        listings=[_listing(ranked, unit)],
        brief_rows=10,
    )


def roofline_document(found: RooflineSummary) -> Document:
    parts = [statement(found, "request")], [section(found, "request")]
    return Document(found.file, found.command, *parts, found.warnings, "simulated" if found.simulated else None)
