"""The roofline chart: arithmetic intensity against FLOP/s, both on log scales."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tracekit.core.units import SECOND_NS, bandwidth, figure, operations
from tracekit.render import charts
from tracekit.render.document import Chart
from tracekit.schema.roofline import Link

BOUND_COLOURS = {"memory": "queue", "compute": "kernel", "latency": "host_gap", None: "range"}
_MOST_LABELS = 4
# Two labels overlap unless their dots lie this many decades apart, upwards or sideways.
_LABEL_HEIGHT = 0.15
_LABEL_WIDTH = 0.8
# The chart reaches this many times below and above its marks. Labels need room on the right.
_LEFT_MARGIN = 5
_RIGHT_MARGIN = 8
# Over more decades than this, only powers of ten get a tick.
_FINE_TICKS_DECADES = 2.5
# A dot's width in pixels: the least, and what all of the time would add.
_LEAST_DOT = 9
_DOT_GROWTH = 36


class Dot(NamedTuple):
    """`share` sets its size."""

    label: str
    intensity: float
    operations_per_s: float
    colour: str
    share: float
    hover: str


def roof_chart(dots: Sequence[Dot], roofs: Sequence[tuple[str, float, float]], link: Link | None = None) -> Chart:
    """Each roof is a name, its operations per second and its bytes per second."""
    marks = [*(dot.intensity for dot in dots), *(top / slope for _, top, slope in roofs)]
    marks += [link.intensity] if link and link.intensity else []
    low, high = min(marks) / _LEFT_MARGIN, max(marks) * _RIGHT_MARGIN
    traces: list[dict[str, Any]] = []
    for (name, top, slope), dash in zip(roofs, itertools.cycle(("solid", "dash", "dashdot", "dot"))):
        label = f"{name}{operations(top, '/s')}, {bandwidth(slope, SECOND_NS)}"
        traces.append(charts.line(label, [low, top / slope, high], [low * slope, top, top], "ink", dash=dash))
    if link:
        end = min(high, max((top for _, top, _ in roofs), default=math.inf) / link.bytes_per_s)
        edges = [min(low, end), end]
        label = f"host link, {bandwidth(link.bytes_per_s, SECOND_NS)}"
        traces.append(
            charts.line(label, edges, [edge * link.bytes_per_s for edge in edges], "transfer_in", dash="dash")
        )
        if link.intensity and link.intensity <= end:
            hover = f"The most that the link allows these kernels, at {figure(link.intensity)} FLOP per byte copied"
            allowed = link.intensity * link.bytes_per_s
            dots = [*dots, Dot("over the link", link.intensity, allowed, "transfer_in", 0, hover)]
    traces.append(_scatter(dots))
    x_axis = charts.titled(
        "arithmetic intensity (FLOP/byte)",
        type="log",
        dtick=1,
        exponentformat="none",
        range=[math.log10(low), math.log10(high)],
    )
    layout = {"xaxis": x_axis, "yaxis": _y_axis([height for trace in traces for height in trace["y"]])}
    caption = "Nothing can rise above its roof. Larger dots take more of the time."
    return Chart(caption, traces, layout | charts.LEGEND, 400)


def _scatter(dots: Sequence[Dot]) -> dict[str, Any]:
    labelled: list[Dot] = []
    for dot in sorted(dots, key=lambda dot: -dot.share):
        if len(labelled) < _MOST_LABELS and all(_lie_apart(dot, other) for other in labelled):
            labelled.append(dot)
    return {
        "type": "scatter",
        "mode": "markers+text",
        "x": [dot.intensity for dot in dots],
        "y": [dot.operations_per_s for dot in dots],
        "text": [dot.label if dot in labelled else "" for dot in dots],
        "textposition": "bottom right",
        "hovertext": [dot.hover for dot in dots],
        "hoverinfo": "text",
        "showlegend": False,
        "marker": {
            "color": [f"--{dot.colour}" for dot in dots],
            "size": [_LEAST_DOT + _DOT_GROWTH * math.sqrt(dot.share) for dot in dots],
            "opacity": 0.8,
        },
    }


def _lie_apart(dot: Dot, other: Dot) -> bool:
    upwards = abs(math.log10(dot.operations_per_s / other.operations_per_s))
    return upwards > _LABEL_HEIGHT or abs(math.log10(dot.intensity / other.intensity)) > _LABEL_WIDTH


def _y_axis(heights: list[float]) -> dict[str, Any]:
    lowest, highest = math.log10(min(heights)), math.log10(max(heights))
    steps = (1,) if highest - lowest > _FINE_TICKS_DECADES else (1, 2, 5)
    ticks = [step * 10.0**power for power in range(math.floor(lowest), math.ceil(highest) + 1) for step in steps]
    return {"type": "log", "tickvals": ticks, "ticktext": [operations(tick, "/s") for tick in ticks]}
