"""The charts of a diff."""

from collections.abc import Iterator

from tracekit.core.units import signed_duration
from tracekit.render import charts
from tracekit.render.document import Chart
from tracekit.schema.diff import Change, Diff
from tracekit.schema.vocabulary import word

# A smaller step would be under a pixel wide.
_LEAST_STEP_SHARE = 0.001
# Latencies that span more than this factor get a logarithmic axis.
_WIDE_SPREAD = 20
_MARGINS_PX = 70
_BAR_PX = 30
_DISTRIBUTION_PX = 320


def waterfall(caption: str, parts: dict[str, Change]) -> Iterator[Chart]:
    """The steps from the base's total to the new one. There is no chart where a part's difference is unknown."""
    level = sum(part.base or 0 for part in parts.values())
    last = sum(part.new or 0 for part in parts.values())
    if not level or not last or any(part.difference is None for part in parts.values()):
        return
    scale, axis = charts.time_axis(max(level, last))
    least_step = _LEAST_STEP_SHARE * level
    bars = [("base", 0.0, level, "range", "")]
    for name, part in parts.items():
        if part.difference and abs(part.difference) > least_step:
            bars.append((word(name), level, part.difference, charts.colour_of(name), signed_duration(part.difference)))
            level += part.difference
    bars.append(("new", 0, last, "range", ""))
    names, bases, lengths, colours, texts = zip(*bars, strict=True)
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": [f"{name}  {text} " for name, text in zip(names, texts, strict=True)],
        "x": [length / scale for length in lengths],
        "base": [base / scale for base in bases],
        "marker": {"color": [f"--{colour}" for colour in colours]},
        "hoverinfo": "y",
    }
    layout = {"xaxis": axis, "yaxis": {"autorange": "reversed"}}
    yield Chart(caption, [trace], layout, _MARGINS_PX + _BAR_PX * len(bars))


def distributions(diff: Diff) -> Iterator[Chart]:
    sides = [("base", "range", diff.base), ("new", "communication", diff.new)]
    shown = [(side, colour, run) for side, colour, runs in sides for run in runs if run.count > 1]
    if not shown:
        return
    percentiles = [run.latency_percentiles_ns for _, _, run in shown]
    scale, axis = charts.time_axis(max(times[50] for times in percentiles))
    traces = []
    for side, colour, run in shown:
        times = [time / scale for time in run.latency_percentiles_ns]
        trace = charts.line(side, times, list(range(len(times))), colour, width=2, shape="vh")
        traces.append(trace | {"legendgroup": side, "showlegend": run is diff.base[0] or run is diff.new[0]})
    if max(map(max, percentiles)) > _WIDE_SPREAD * min(map(min, percentiles)) > 0:
        axis |= {"type": "log", "exponentformat": "none", "minorloglabels": "complete"}
    layout = {"xaxis": charts.titled("latency", **axis), "yaxis": {"ticksuffix": "%"}, **charts.LEGEND}
    yield Chart(
        "The share that finishes within each latency, with one line for each run", traces, layout, _DISTRIBUTION_PX
    )
