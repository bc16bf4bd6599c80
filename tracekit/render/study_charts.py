"""The charts of a study."""

from collections.abc import Iterator
from typing import Any

from tracekit.render import charts
from tracekit.render.document import Chart
from tracekit.schema.study import Size, Study

# Room above the tallest bar or limit, for its label.
_HEADROOM = 1.15
_BAR_WIDTH = 0.6
_BARS_PX = 230
_LINES_PX = 320


def run_charts(study: Study) -> Iterator[Chart]:
    """One chart of bars for each figure that any run has."""
    values = [run.parameters.get(study.vary or "") for run in study.runs]
    by_value = None not in values and len(set(values)) == len(values)
    labels = list(map(str, values)) if by_value else [run.name for run in study.runs]
    colours = ["--good" if run.name == study.choice else "--range" if run.passes else "--bad" for run in study.runs]
    # Each with its caption, its key in a run, its unit or None for a time, and its limit.
    drawn = [
        ("Goodput", "goodput_per_s", "/s", study.goodput_per_s),
        ("Latency p95", "latency_p95_ns", None, study.deadline_ns),
        ("TTFT p95", "ttft_p95_ns", None, study.ttft_deadline_ns),
        ("TPOT p95", "tpot_p95_ns", None, study.tpot_deadline_ns),
        ("Energy per success", "joules_per_success", " J", None),
        ("Cost per million successes", "cost_per_million", "", None),
    ]
    for caption, key, unit, limit in drawn:
        heights = [getattr(run, key) for run in study.runs]
        if not any(heights):
            continue
        top = max(filter(None, [*heights, limit]))
        scale, axis = charts.time_axis(top) if unit is None else (1, {"ticksuffix": unit})
        scaled = [height and height / scale for height in heights]
        trace = {"type": "bar", "x": labels, "y": scaled, "marker": {"color": colours}, "width": _BAR_WIDTH}
        layout = {
            "xaxis": charts.titled(study.vary or "" if by_value else "", type="category"),
            "yaxis": axis | {"range": [0, _HEADROOM * top / scale]},
            "shapes": [charts.rule("y", limit / scale, "objective")] if limit else [],
        }
        yield Chart(caption, [trace], layout, _BARS_PX)


def size_charts(sizes: list[Size], vary: str | None) -> Iterator[Chart]:
    numeric = [size.size for size in sizes if isinstance(size.size, int | float) and size.size > 0]
    if len(numeric) < max(len(sizes), 2):
        return
    scale, time = charts.time_axis(sizes[len(sizes) // 2].cpu_ns or 0)
    plain = {"type": "log", "exponentformat": "none", "dtick": 1}
    layout = {"xaxis": charts.titled(vary or "", type="log", tickvals=numeric, exponentformat="none"), **charts.LEGEND}

    def lines(divisor: float, *series: tuple[str, str, str]) -> list[dict[str, Any]]:
        return [
            charts.line(name, numeric, [value and value / divisor for value in values], colour)
            | {"mode": "lines+markers"}
            for name, key, colour in series
            if any(values := [getattr(size, key) for size in sizes])
        ]

    paths = (
        ("CPU", "cpu_ns", "host_gap"),
        ("GPU, whole path", "gpu_ns", "transfer_in"),
        ("GPU, kernels only", "kernel_ns", "kernel"),
    )
    yield Chart("Mean latency", lines(scale, *paths), layout | {"yaxis": time | plain}, _LINES_PX)
    ratios = (
        ("kernels only", "kernel_speedup", "kernel"),
        ("end to end", "end_to_end_speedup", "transfer_in"),
        ("energy", "energy_ratio", "queue"),
    )
    axis = plain | {"dtick": "D2", "minorloglabels": "complete", "ticksuffix": "\N{MULTIPLICATION SIGN}"}
    yield Chart(
        "The GPU's advantage",
        lines(1, *ratios),
        layout | {"yaxis": axis, "shapes": [charts.rule("y", 1, "even")]},
        _LINES_PX,
    )
