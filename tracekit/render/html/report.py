"""The report page, and the data that its scripts draw. Times sent to the page are relative, so they stay exact."""

from typing import Any

import numpy as np
import polars as pl

from tracekit.analysis.energy.account import Account
from tracekit.analysis.timeline.timeline import Timeline
from tracekit.core.arrays import run_heads, run_tails
from tracekit.render import power as energy
from tracekit.render import roofline
from tracekit.render.html.page import render_page
from tracekit.render.html.timeline import legend, omissions, timeline_data
from tracekit.render.report import kernels, wording
from tracekit.schema.summary import Summary

_MOST_POINTS, _BINS = 3000, 60
# A page with more to draw than this starts plotly only when a chart comes into sight.
_LIGHT_BARS, _BARS_A_POINT = 120_000, 30


def report_html(
    summary: Summary, requests: pl.DataFrame, timeline: Timeline, account: Account | None, window_command: str
) -> str:
    """`window_command` makes the same report, once a `--window` is added."""
    whole, terms = requests.filter(~pl.col("truncated")), wording.term_rows(summary.requests)
    several = len(whole) > 1 and bool(terms)
    data = {
        "unit": wording.unit_noun(summary.requests),
        "deadline": summary.deadline_ns,
        "percentiles": {name: getattr(summary.requests.latency_ns, name) for name in ("p50", "p95")},
        "terms": [row._replace(details=[])._asdict() for row in terms],
        "histogram": _histogram(whole) if several else None,
        "points": _points(whole, [row.term for row in terms]) if several else None,
        "timeline": timeline_data(timeline, requests["id"], account),
    }
    return render_page(
        "report.html",
        summary=summary,
        requests=summary.requests,
        data=data,
        thinned=len(whole) > _MOST_POINTS,
        heavy=sum(len(lane.spans) for lane in timeline.lanes) + _BARS_A_POINT * min(len(whole), _MOST_POINTS)
        > _LIGHT_BARS,
        timeline=timeline,
        timeline_legend=legend(timeline),
        timeline_omissions=omissions(timeline),
        window_command=window_command,
        sections=[energy.section(account, summary.energy, summary.outcomes), *kernels.sections(summary)],
        further=[*energy.statements(summary.energy, summary.outcomes), *kernels.statements(summary)],
        ncu_command=roofline.recording_hint(summary.kernels.top),
    )


def _histogram(requests: pl.DataFrame) -> dict[str, Any]:
    latency = requests["latency_ns"].to_numpy()
    low, high = int(latency.min()), int(latency.max()) + 1
    # A long tail would squeeze the bulk into one bin of a linear axis.
    logarithmic = low > 0 and high > 20 * low
    bins = min(_BINS, max(10, len(latency) // 2))
    edges = np.geomspace(low, high, bins + 1) if logarithmic else np.linspace(low, high, bins + 1)
    return {"edges": edges.tolist(), "counts": np.histogram(latency, edges)[0].tolist(), "log": logarithmic}


def _points(requests: pl.DataFrame, terms: list[str]) -> dict[str, Any]:
    """Every request or, of too many, the fastest and slowest of each stretch."""
    if len(requests) > _MOST_POINTS:
        stretch = np.arange(len(requests)) * (_MOST_POINTS // 2) // len(requests)
        order = np.lexsort((requests["latency_ns"].to_numpy(), stretch))
        requests = requests[np.sort(order[run_heads(stretch) | run_tails(stretch)])]
    times = requests.select(f"{term}_ns" for term in terms).to_numpy()
    return {
        "id": requests["id"].str.head(80).to_list(),
        "start": requests["start_ns"].to_list(),
        "latency": requests["latency_ns"].to_list(),
        "term": [terms[one] for one in times.argmax(axis=1)],
        "terms": times.T.tolist(),
    }
