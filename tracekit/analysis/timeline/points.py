"""Each unit of work's time and its parts, for the page's charts and its table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.latency.cadence import cycles
from tracekit.core.arrays import Ints, nearest_rank, run_heads, run_tails
from tracekit.core.intervals import Intervals, RunningTotal
from tracekit.schema.vocabulary import IdleCause, Kind, Term

_MOST_POINTS = 3000


@dataclass(frozen=True)
class Points:
    """A request's time is its latency. A step's runs from the end of the step before it to its own end."""

    are_steps: bool
    rows: Ints  # The requests that have a time, in order of start.
    spans: Intervals  # By position in `rows`: the time that each is charged.
    shown: Ints  # Positions in `rows`: all or, of too many, the fastest and slowest of each stretch.
    parts: pl.DataFrame  # By position in `shown`: a column of nanoseconds for each part that is ever present.

    def at_percentile(self, percent: int) -> int:
        """A position in `rows`."""
        rank = nearest_rank(len(self.rows), percent)
        return int(np.argpartition(self.spans.lengths, rank)[rank])


def find_points(analysis: Analysis, as_steps: bool) -> Points:
    requests = analysis.requests
    if as_steps and analysis.busiest:
        # With time reversed, a cycle leads back to the previous end.
        step_time = cycles(requests.lane, -requests.spans.end, requests.counted)
        rows = np.flatnonzero(step_time >= 0)
        spans = Intervals(requests.spans.end[rows] - step_time[rows], requests.spans.end[rows])
        shown = _thinned(spans.lengths)
        parts = _device_parts(analysis.busiest, spans[shown])
    else:
        rows = np.flatnonzero(requests.counted)
        spans = requests.spans[rows]
        shown = _thinned(spans.lengths)
        parts = {term.label: analysis.terms[rows[shown], term] for term in Term}
    return Points(
        as_steps, rows, spans, shown, pl.DataFrame({key: times for key, times in parts.items() if times.any()})
    )


def _thinned(times: Ints) -> Ints:
    if len(times) <= _MOST_POINTS:
        return np.arange(len(times))
    stretch = np.arange(len(times)) * (_MOST_POINTS // 2) // len(times)
    order = np.lexsort((times, stretch))
    return np.sort(order[run_heads(stretch) | run_tails(stretch)])


def _device_parts(load: DeviceLoad, spans: Intervals) -> dict[str, Ints]:
    covers = {kind.label: load.timeline.exclusive[kind].spans for kind in Kind}
    covers |= {cause.label: load.idle_causes[cause].spans for cause in IdleCause}
    return {key: RunningTotal(cover).within(spans) for key, cover in covers.items()}
