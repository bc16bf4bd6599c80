"""What kind of work fills each bin of the whole run, for the stretches that have no detail."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.timeline.lanes import Look, Strip
from tracekit.core.arrays import Floats, Ints
from tracekit.core.intervals import Intervals, RunningTotal
from tracekit.core.units import plural
from tracekit.schema.vocabulary import IdleCause, Kind, Term


def strips(analysis: Analysis, edges: Ints) -> Iterator[Strip]:
    spans = analysis.requests.spans
    widths = np.maximum(np.diff(edges), 1)
    # Each request's terms are spread evenly over its life.
    terms = _binned(spans, edges, (analysis.terms / np.maximum(spans.lengths, 1)[:, None]).T)
    whole = np.maximum(terms.sum(axis=0), widths)
    yield Strip(
        plural(analysis.alignment.source.unit), {Look("term", term.label): terms[term] / whole for term in Term}
    )
    for load in analysis.loads:
        covers = {Look("term", kind.label): load.timeline.exclusive[kind].spans for kind in Kind}
        covers |= {Look("idle", cause.label): load.idle_causes[cause].spans for cause in IdleCause}
        shares = {
            look: np.diff(RunningTotal(cover).before(edges)) / widths for look, cover in covers.items() if len(cover)
        }
        yield Strip(f"GPU {load.timeline.device}", shares)


def _binned(spans: Intervals, edges: Ints, weights: Floats) -> Floats:
    """For each row of weights, the weighted time that the intervals, which may overlap, spend in each bin."""
    count = len(edges) - 1
    sums = np.zeros((len(weights), count))
    for times, sign in ((spans.start, 1), (spans.end, -1)):
        times = np.clip(times, edges[0], edges[-1])
        place = np.minimum(np.searchsorted(edges, times, "right") - 1, count - 1)
        until_edge = edges[place + 1] - times
        for row in np.flatnonzero(weights.any(axis=1)):
            weight = np.ascontiguousarray(weights[row])
            begun = np.cumsum(np.bincount(place + 1, weight, count + 1))[:-1]
            sums[row] += sign * (begun * np.diff(edges) + np.bincount(place, weight * until_edge, count))
    return np.maximum(sums, 0)
