"""The page's charts and table of single steps or requests."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tracekit.analysis.timeline.points import Points
from tracekit.core.units import duration, plural
from tracekit.render import glossary
from tracekit.render.charts import LEGEND, rule, time_axis, titled
from tracekit.render.document import Chart, Section
from tracekit.render.report import steps, wording
from tracekit.schema.summary import Summary

_LONGEST_ID = 80
_FEWEST_BINS = 10
_MOST_BINS = 60
# Where the slowest takes this many times the fastest, a linear axis would squeeze the bulk into one bin.
_LOG_RATIO = 20
# An axis over more powers of ten than this has a tick only at each power.
_MOST_DENSE_POWERS = 5
# Beyond this many points, their markers are small.
_CROWDED_POINTS = 500
# A part has a column in the table if it is this share of some unit's time.
_LEAST_COLUMN_SHARE = 0.02


class Column(NamedTuple):
    """`format` names how scripts/requests.js shows the values under `key`."""

    key: str
    header: str
    format: str


def identities(requests: pl.DataFrame) -> pl.DataFrame:
    """The ids of some rows of the request table, with their tenants if a log gives any."""
    tenant = ["class"] if "class" in requests.columns and requests["class"].is_not_null().any() else []
    named = requests.select(pl.col("id", *tenant).cast(pl.String).str.head(_LONGEST_ID))
    return named.rename({"class": "tenant"}, strict=False)


class UnitViews:
    def __init__(self, summary: Summary, points: Points, requests: pl.DataFrame) -> None:
        self._summary = summary
        self._points = points
        self._are_steps = points.are_steps
        self._noun = wording.unit_noun(summary)
        self._measure = f"{self._noun} time" if self._are_steps else "latency"
        self._table = self._shown(requests[points.rows[points.shown]])
        times = points.spans.lengths
        self._logarithmic = bool(times.min() > 0 and times.max() > _LOG_RATIO * times.min())

    def _shown(self, requests: pl.DataFrame) -> pl.DataFrame:
        points = self._points
        spans = points.spans[points.shown]
        table = identities(requests).with_columns(
            row=points.rows[points.shown],
            start=np.minimum(spans.start, requests["start_ns"].to_numpy()),
            end=spans.end,
            time=spans.lengths,
            term=pl.Series(points.parts.columns).gather(points.parts.to_numpy().argmax(axis=1)),
            batch_size=requests["batch_size"],
        )
        largest = points.parts.select((pl.all() / table["time"]).max()).row(0, named=True)
        return table.hstack(points.parts.select(key for key, share in largest.items() if share >= _LEAST_COLUMN_SHARE))

    @property
    def title(self) -> str:
        return f"Each {self._noun}"

    @property
    def words(self) -> dict[str, str]:
        """What people read for each part."""
        terms = glossary.term_words(has_gpu_work=bool(self._summary.devices))
        return {key: steps.label_of(key) if self._are_steps else terms[key] for key in self._points.parts.columns}

    @property
    def data(self) -> dict[str, list[Any]]:
        return self._table.select("row", "end", *(column.key for column in self.columns)).to_dict(as_series=False)

    @property
    def columns(self) -> list[Column]:
        columns = [
            Column("id", self._noun, "id"),
            Column("tenant", "tenant", "text"),
            Column("start", "start", "timestamp"),
            Column("time", self._measure, "duration"),
            Column("batch_size", "batch size", "count"),
            Column("term", "largest part", "term"),
            *(Column(key, label, "duration") for key, label in self.words.items()),
        ]
        present = {series.name for series in self._table if series.is_not_null().any()}
        return [column for column in columns if column.key in present]

    def section(self) -> Section:
        note = f"Click a point or an id to open that {self._noun} on the timeline."
        if self._are_steps:
            note = f"A {self._noun}'s time runs from the end of the one before it to its own end. {note}"
        if len(self._points.shown) < len(self._points.rows):
            note += (
                f" Of {len(self._points.rows):,} {plural(self._noun)}, the points and the table hold the fastest and "
                "the slowest of each stretch; --requests-out writes them all."
            )
        return Section(self.title, note, charts=[self._histogram(), self._over_the_run()])

    def _time_axis(self) -> tuple[float, dict[str, Any]]:
        scale, axis = time_axis(self._percentile(95))
        if self._logarithmic:
            times = self._points.spans.lengths
            ticks = _round_times(int(times.min()), int(times.max()))
            axis = {"type": "log", "tickvals": [tick / scale for tick in ticks], "ticktext": list(map(duration, ticks))}
        return scale, titled(self._measure, **axis)

    def _percentile(self, percent: int) -> int:
        return int(self._points.spans.lengths[self._points.at_percentile(percent)])

    def _slo(self, axis: str, scale: float) -> list[dict[str, Any]]:
        deadline = None if self._are_steps else self._summary.deadline_ns
        return [rule(axis, deadline / scale, "SLO", "bad")] if deadline else []

    def _histogram(self) -> Chart:
        times = self._points.spans.lengths
        scale, axis = self._time_axis()
        spacing = np.geomspace if self._logarithmic else np.linspace
        bins = min(max(len(times) // 2, _FEWEST_BINS), _MOST_BINS)
        counts, edges = np.histogram(times, spacing(times.min(), times.max() + 1, bins + 1))
        bars = {
            "type": "bar",
            "x": (edges[:-1] / scale).tolist(),
            "width": (np.diff(edges) / scale).tolist(),
            "offset": 0,
            "y": counts.tolist(),
            "hovertext": [
                f"{count:,} from {duration(low)} to {duration(high)}"
                for count, low, high in zip(counts, edges, edges[1:], strict=False)
            ],
            "hoverinfo": "text",
            "marker": {"color": "--range", "line": {"color": "--page", "width": 0.5}},
        }
        median, tail = (rule("x", self._percentile(percent) / scale, f"p{percent}") for percent in (50, 95))
        # Above the plot and on opposite sides, the two labels can cover neither a bar nor each other.
        median["label"] |= {"textposition": "end", "xanchor": "right"}
        tail["label"] |= {"textposition": "end"}
        marks = [] if self._are_steps else [median, tail, *self._slo("x", scale)]
        return Chart("Distribution", [bars], {"xaxis": axis, "yaxis": titled(plural(self._noun)), "shapes": marks})

    def _over_the_run(self) -> Chart:
        x_scale, x_axis = time_axis(int(self._points.spans.start.max()))
        y_scale, y_axis = self._time_axis()
        marker_size = 4 if len(self._table) > _CROWDED_POINTS else 7
        traces = []
        for (key,), group in self._table.group_by("term", maintain_order=True):
            units = group.select("id", "row", "start", "end", "time").rows()
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": self.words[key],
                    "x": (group["start"] / x_scale).to_list(),
                    "y": (group["time"] / y_scale).to_list(),
                    "customdata": [f"#request={row}&mark={start}:{end}" for _, row, start, end, _ in units],
                    "hovertext": [f"{self._noun} {name}: {duration(time)}" for name, *_, time in units],
                    "hoverinfo": "text",
                    "marker": {"color": f"--{key}", "size": marker_size},
                }
            )
        layout = {
            "xaxis": titled("start", **x_axis),
            "yaxis": y_axis | {"rangemode": "tozero"},
            "shapes": self._slo("y", y_scale),
            **LEGEND,
        }
        return Chart("Over the run, coloured by the largest part", traces, layout)


def _round_times(low: int, high: int) -> list[int]:
    """Ticks for a logarithmic axis: each power of ten and, over a short range, three times each."""
    powers = range(len(str(low)) - 1, len(str(high)) + 1)
    factors = (1, 3) if len(powers) <= _MOST_DENSE_POWERS else (1,)
    return [factor * 10**power for power in powers for factor in factors]
