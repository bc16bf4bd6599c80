"""The charts of a trend, and the words for its runs and figures."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from tracekit.render import charts
from tracekit.render.document import Chart
from tracekit.render.phrases import capitalized
from tracekit.schema.kernels import PATH_SEPARATOR
from tracekit.schema.trend import Course, History, TrendRun
from tracekit.schema.vocabulary import word

_HEADLINE_WORDS = {
    "time_to_first_token_p95": "TTFT p95",
    "time_per_output_token_p95": "TPOT p95",
    "joules_per_success": "energy per success",
}
_CAPTIONS = {"term": "Where the time goes", "class": "Kernel time by class", "range": "Kernel time by range"}
# Of a range's path, enough to tell where it is.
_SHOWN_LEVELS = 2
_MOST_TICKS = 6
_LONGEST_TICK = 12
_DOT_PX = 5


def run_name(run: TrendRun) -> str:
    labels = ", ".join(f"{key}={value}" for key, value in run.labels.items())
    return f"{run.file} ({labels})" if labels else run.file


def _part_name(course: Course) -> str:
    if course.kind == "term":
        return word(course.figure.removesuffix("_mean"))
    path = course.figure.removeprefix(f"{course.kind} ").split(PATH_SEPARATOR)
    return PATH_SEPARATOR.join(path[-_SHOWN_LEVELS:])


def figure_words(history: History, course: Course) -> str:
    if course.figure == "cycle":
        return "step time" if history.in_steps else "cycle time"
    if course.kind == "headline":
        return _HEADLINE_WORDS.get(course.figure, course.figure.replace("_", " "))
    name = _part_name(course)
    return {"term": f"time in {name}", "class": f"time in {name} kernels"}.get(course.kind, f"kernel time in {name}")


def _run_axis(runs: Sequence[TrendRun]) -> dict[str, Any]:
    """Ticks show the first label that tells runs apart, such as the commit, or else the run's number."""
    places = range(0, len(runs), math.ceil(len(runs) / _MOST_TICKS))
    keys = [key for key in runs[-1].labels if len({run.labels.get(key) for run in runs}) > 1]
    if not keys:
        return charts.titled("run", tickvals=[place + 1 for place in places])
    texts = [runs[place].labels.get(keys[0], "")[:_LONGEST_TICK] for place in places]
    return charts.titled(keys[0], tickvals=[place + 1 for place in places], ticktext=texts)


def _chart(caption: str, history: History, courses: Sequence[Course], colours: Sequence[str]) -> Chart:
    largest = max(value or 0 for course in courses for value in course.values)
    scale, axis = charts.time_axis(largest) if courses[0].unit == "ns" else (1, {"ticksuffix": " J"})
    numbers = list(range(1, len(history.runs) + 1))
    is_headline = courses[0].kind == "headline"
    traces = []
    for course, colour in zip(courses, colours, strict=False):
        name = figure_words(history, course) if is_headline else _part_name(course)
        values, fitted = ([value and value / scale for value in column] for column in (course.values, course.fitted))
        dots = {"mode": "markers", "marker": {"color": f"--{colour}", "size": _DOT_PX}, "legendgroup": name}
        if is_headline:
            dots |= {"text": list(map(run_name, history.runs)), "hoverinfo": "text+y"}
        traces.append(charts.line(name, numbers, values, colour) | dots)
        quiet = {"legendgroup": name, "showlegend": False, "hoverinfo": "skip", "connectgaps": True}
        traces.append(charts.line(name, numbers, fitted, "ink" if is_headline else colour) | quiet)
    layout = {"xaxis": _run_axis(history.runs), "yaxis": axis, "hovermode": "closest"}
    return Chart(caption, traces, layout if is_headline else layout | charts.LEGEND)


def history_charts(history: History) -> Iterator[Chart]:
    for kind, of_kind in itertools.groupby(history.figures, lambda course: course.kind):
        courses = list(of_kind)
        if kind == "headline":
            for course in courses:
                yield _chart(capitalized(figure_words(history, course)), history, [course], ["queue"])
        else:
            own = [charts.colour_of(course.figure.removesuffix("_mean").removeprefix("class ")) for course in courses]
            colours = charts.PALETTE if kind == "range" else own
            yield _chart(f"{_CAPTIONS[kind]}, per {history.unit}", history, courses, colours)
