"""Parts that many charts are made of."""

from typing import Any

from tracekit.core.units import fitting_time_unit

LEGEND = {"showlegend": True, "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}}
# For series that are not terms.
PALETTE = ("queue", "transfer_in", "kernel", "host_gap", "communication", "host_pre", "transfer_out", "dwell")
# These parts of a cycle have no colour of their own in the theme.
_COLOUR_OF_PART = {"host": "host_gap", "arrivals": "dwell"}


def colour_of(part: str) -> str:
    """The key whose colour a term, a stage or a part of the cycle has."""
    return _COLOUR_OF_PART.get(part, part)


def time_axis(largest_ns: float) -> tuple[float, dict[str, Any]]:
    """What to divide nanoseconds by, and the axis that says so."""
    scale, unit = fitting_time_unit(largest_ns)
    return scale, {"ticksuffix": f" {unit}"}


def titled(text: str, **axis: Any) -> dict[str, Any]:
    return {"title": {"text": text}, **axis}


def line(name: str, x: list[Any], y: list[Any], colour: str, **style: Any) -> dict[str, Any]:
    look = {"color": f"--{colour}", "width": 1.5, **style}
    return {"type": "scatter", "mode": "lines", "name": name, "x": x, "y": y, "line": look}


def rule(axis: str, at: float, text: str, colour: str = "ink") -> dict[str, Any]:
    """A labelled dotted line across the chart, at a value of the `x` or `y` axis."""
    other = "y" if axis == "x" else "x"
    label = {"text": text, "textposition": "start", "textangle": 0, "font": {"color": f"--{colour}"}}
    return {
        "type": "line",
        **{f"{axis}0": at, f"{axis}1": at, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1},
        "line": {"color": f"--{colour}", "width": 1, "dash": "dot"},
        "label": label | {"xanchor": "left", "yanchor": "bottom"},
    }


def band(start: float, end: float, colour: str) -> dict[str, Any]:
    look = {"fillcolor": f"--{colour}", "opacity": 0.15, "line": {"width": 0}, "layer": "below"}
    return {"type": "rect", "x0": start, "x1": end, "yref": "paper", "y0": 0, "y1": 1, **look}
