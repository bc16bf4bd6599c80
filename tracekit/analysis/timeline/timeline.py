"""Puts the timeline together: every event of a small capture, or an overview and some places of a large one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.timeline.events import add_devices, add_threads
from tracekit.analysis.timeline.lanes import Lane, Sheet, Strip
from tracekit.analysis.timeline.overview import strips
from tracekit.analysis.timeline.regions import detailed_regions, extent_of
from tracekit.analysis.timeline.requests import add_requests
from tracekit.core.intervals import Intervals
from tracekit.core.units import duration

_BINS, _MOST_BARS = 1500, 350_000


class Place(NamedTuple):
    label: str
    start: int
    end: int


@dataclass(frozen=True)
class Timeline:
    """`lanes` hold the events of `regions`. `strips` cover the whole `extent`, and are empty if the regions do."""

    extent: tuple[int, int]
    regions: Intervals
    places: list[Place]
    lanes: list[Lane]
    strips: list[Strip]
    left_out: dict[str, int]


def build_timeline(analysis: Analysis, cited: Sequence[tuple[int, int]]) -> Timeline:
    places, extent, sheet = _places(analysis), extent_of(analysis), Sheet()
    regions = detailed_regions(analysis, [*((one.start, one.end) for one in places), *cited])
    add_requests(sheet, analysis, regions)
    add_threads(sheet, analysis, regions, add_devices(sheet, analysis, regions))
    _thin(sheet)
    edges = np.linspace(*extent, _BINS + 1).astype(np.int64)
    overview = list(strips(analysis, edges)) if regions.total < extent[1] - extent[0] else []
    return Timeline(extent, regions, places, sheet.lanes, overview, +sheet.left_out)


def _places(analysis: Analysis) -> list[Place]:
    groups, spans = analysis.groups, analysis.requests.spans
    if groups.typical is None or groups.slow is None:
        return []
    slowest = int(np.argmax(analysis.latency * groups.everyone))
    labels = {groups.slow: "p99", slowest: "Slowest", groups.typical: "Typical"}
    return [
        Place(labels[row], int(spans.start[row]), int(spans.end[row]))
        for row in dict.fromkeys((groups.typical, groups.slow, slowest))
    ]


def _thin(sheet: Sheet) -> None:
    """A burst of events could still make the page too large, and then the shortest go."""
    lengths = np.concatenate([lane.spans.lengths for lane in sheet.lanes] or [np.zeros(0)])
    if len(lengths) <= _MOST_BARS:
        return
    least = np.partition(lengths, -_MOST_BARS)[-_MOST_BARS]
    sheet.left_out[f"bars of up to {duration(least)}"] += int(np.count_nonzero(lengths <= least))
    for number, lane in enumerate(sheet.lanes):
        kept = lane.spans.lengths > least
        tie = None if lane.tie is None else lane.tie[kept]
        sheet.lanes[number] = replace(lane, spans=lane.spans[kept], look=lane.look[kept], tie=tie)
