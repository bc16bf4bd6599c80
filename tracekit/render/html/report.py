"""The report page, and the data that its scripts draw. Times sent to the page are relative, so they stay exact."""

from typing import Any

import numpy as np
import polars as pl

from tracekit.analysis.energy.account import Account
from tracekit.analysis.timeline import Lane, View
from tracekit.core.arrays import run_heads, run_tails
from tracekit.render import energy, glossary, kernels, roofline, wording
from tracekit.render.html.page import render_page
from tracekit.summary import model

_MOST_POINTS, _BINS, _POWER_POINTS = 3000, 60, 200


def report_html(summary: model.Summary, requests: pl.DataFrame, views: list[View], account: Account | None) -> str:
    deadline = summary.requests.deadline
    whole = requests.filter(~pl.col("truncated"))
    data = {
        "unit": wording.unit_noun(summary.requests),
        "deadline": deadline and deadline.deadline_ns,
        "percentiles": {name: getattr(summary.requests.latency_ns, name) for name in ("p50", "p95")},
        "terms": [row._replace(details=[])._asdict() for row in wording.term_rows(summary.requests)],
        "histogram": _histogram(whole) if len(whole) > 1 else None,
        "points": _points(whole) if len(whole) > 1 else None,
        "views": [_view(view, account) for view in views],
    }
    return render_page(
        "report.html",
        summary=summary,
        requests=summary.requests,
        views=views,
        sections=[energy.section(account, summary.energy, summary.outcomes), *kernels.sections(summary)],
        further=[*energy.statements(summary.energy, summary.outcomes), *kernels.statements(summary)],
        ncu_command=roofline.recording_hint(summary.kernels.top),
        data=data,
        thinned=len(whole) > _MOST_POINTS,
    )


def _histogram(requests: pl.DataFrame) -> dict[str, Any]:
    latency = requests["latency_ns"].to_numpy()
    low, high = int(latency.min()), int(latency.max()) + 1
    # A long tail would squeeze the bulk into one bin of a linear axis.
    logarithmic = low > 0 and high > 20 * low
    bins = min(_BINS, max(10, len(latency) // 2))
    edges = np.geomspace(low, high, bins + 1) if logarithmic else np.linspace(low, high, bins + 1)
    return {"edges": edges.tolist(), "counts": np.histogram(latency, edges)[0].tolist(), "log": logarithmic}


def _points(requests: pl.DataFrame) -> dict[str, Any]:
    """Every request or, of too many, the fastest and slowest of each stretch."""
    if len(requests) > _MOST_POINTS:
        stretch = np.arange(len(requests)) * (_MOST_POINTS // 2) // len(requests)
        order = np.lexsort((requests["latency_ns"].to_numpy(), stretch))
        requests = requests[np.sort(order[run_heads(stretch) | run_tails(stretch)])]
    terms = list(glossary.TERM_MEANINGS)
    largest = requests.select(f"{term}_ns" for term in terms).to_numpy().argmax(axis=1)
    return {
        "id": requests["id"].to_list(),
        "start": requests["start_ns"].to_list(),
        "latency": requests["latency_ns"].to_list(),
        "term": [terms[one] for one in largest],
    }


def _view(view: View, account: Account | None) -> dict[str, Any]:
    origin = view.request[0]
    return {
        "latency": view.request[1] - origin,
        "window": [edge - origin for edge in view.window],
        "lanes": [_lane(lane, origin) for lane in view.lanes],
        "power": _power(view, account) if account else None,
    }


def _power(view: View, account: Account) -> dict[str, Any] | None:
    """The charged sensors' sum across the view, where they all cover it."""
    meters = account.charged
    low, high = (
        max(view.window[0], *(meter.start for meter in meters)),
        min(view.window[1], *(meter.end for meter in meters)),
    )
    if high <= low:
        return None
    times = np.linspace(low, high, _POWER_POINTS)
    watts = np.sum([np.interp(times, meter.times, meter.watts) for meter in meters], axis=0)
    peak = sum(float(meter.watts.max()) for meter in meters)
    return {"time": np.round(times - view.request[0]).tolist(), "watts": np.round(watts, 1).tolist(), "peak": peak or 1}


def _lane(lane: Lane, origin: int) -> dict[str, Any]:
    looks: dict[tuple[str, str, bool], int] = {}
    look = [
        looks.setdefault(key, len(looks)) for key in zip(lane.labels, lane.styles, lane.faint.tolist(), strict=True)
    ]
    return {
        "title": lane.title,
        "start": (lane.spans.start - origin).tolist(),
        "length": lane.spans.lengths.tolist(),
        "look": look,
        "looks": [{"label": label, "style": style, "faint": faint} for label, style, faint in looks],
    }
