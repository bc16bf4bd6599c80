"""Puts the timeline together: every event of a small capture, or an overview and some places of a large one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.timeline.devices import add_devices
from tracekit.analysis.timeline.lanes import Lane, Sheet, Strip
from tracekit.analysis.timeline.nodes import node_table
from tracekit.analysis.timeline.overview import strips
from tracekit.analysis.timeline.points import Points, find_points
from tracekit.analysis.timeline.regions import EventClock, extent_of
from tracekit.analysis.timeline.requests import add_requests
from tracekit.analysis.timeline.run import add_critical_path, add_left_out, add_phases
from tracekit.analysis.timeline.sight import Events, Sight
from tracekit.analysis.timeline.threads import add_threads
from tracekit.analysis.timeline.units import owner_of_operations, owner_table, service_table
from tracekit.core.intervals import Intervals, union
from tracekit.core.units import duration
from tracekit.schema.critical_path import PathStretch
from tracekit.schema.summary import Summary

# The overview has about one bin for each pixel of a wide screen.
_BINS = 1500
_MOST_BARS = 350_000


class Place(NamedTuple):
    """A request that the timeline has a button for."""

    label: str
    request: int
    start: int
    end: int


@dataclass(frozen=True)
class Timeline:
    extent: tuple[int, int]
    regions: Intervals  # The stretches whose events are in `lanes`.
    places: list[Place]
    lanes: list[Lane]
    strips: list[Strip]  # An overview of the whole extent. Empty if the regions cover it.
    left_out: dict[str, int]  # What did not fit, by noun.
    kernel_names: list[str]  # Those of the summary's top kernels, which it may have cut short.
    listed: set[str]  # The names that the page's tables link to.
    points: Points
    path: list[PathStretch]
    # What the lanes' bars are tied to.
    shapes: pl.DataFrame
    owners: pl.DataFrame
    requests: pl.DataFrame
    nodes: pl.DataFrame


def timeline_of(analysis: Analysis, summary: Summary) -> Timeline:
    extent = extent_of(analysis)
    points = find_points(analysis, as_steps=summary.headline is not None and summary.headline.kind == "step")
    places = _places(analysis, points)
    path = summary.critical_path.stretches if summary.critical_path else []
    leading = [(place.start, place.end) for place in places]
    if path:
        leading.append((path[0].start_ns, path[-1].end_ns))
    kernel_names = analysis.kernels["name"].head(len(summary.kernels.top)).to_list()
    listed = {*kernel_names, *(row.name for row in (*summary.copies, *summary.calls))}
    sight = Sight(analysis)
    regions = _regions(analysis, summary, sight, leading, listed)
    events = sight.events_in(regions)

    sheet = Sheet()
    add_phases(sheet, summary.run_phases)
    add_left_out(sheet, analysis)
    add_critical_path(sheet, path)
    serving = add_requests(sheet, analysis, regions)
    owner = owner_of_operations(analysis, events.operations, serving)
    shapes = add_devices(sheet, analysis, regions, events.operations, owner)
    add_threads(sheet, analysis, events)
    _thin(sheet)

    edges = np.linspace(*extent, _BINS + 1).astype(np.int64)
    overview = list(strips(analysis, edges)) if regions.total < extent[1] - extent[0] else []
    requests = service_table(analysis, sheet.tied("request"))
    owners = np.union1d(sheet.tied("owner"), requests["owners"].explode().drop_nulls().to_numpy())
    return Timeline(
        extent=extent,
        regions=regions,
        places=places,
        lanes=sheet.lanes,
        strips=overview,
        left_out=+sheet.left_out,
        kernel_names=kernel_names,
        listed=listed,
        points=points,
        path=path,
        shapes=shapes,
        owners=owner_table(analysis, owners),
        requests=requests,
        nodes=node_table(analysis.tree, sheet.tied("node"), summary.range_tree),
    )


def _places(analysis: Analysis, points: Points) -> list[Place]:
    """The typical unit, on which the timeline opens, and the slow ones."""
    typical, spans = analysis.groups.typical, analysis.requests.spans
    if typical is None:
        return []
    rows = {"Typical": typical}
    if len(points.rows):
        rows["Slowest"] = int(points.rows[points.at_percentile(100)])
        rows["p99"] = int(points.rows[points.at_percentile(99)])
    # A step's time may begin before its first launch, as when the GPU waits for its input.
    starts = spans.start.copy()
    starts[points.rows] = np.minimum(starts[points.rows], points.spans.start)
    places: dict[int, Place] = {}
    for label, row in rows.items():
        places.setdefault(row, Place(label, row, int(starts[row]), int(spans.end[row])))
    return list(places.values())


def _regions(
    analysis: Analysis, summary: Summary, sight: Sight, leading: list[tuple[int, int]], listed: set[str]
) -> Intervals:
    """Everything or, in a large capture, whatever the rest of the page links to."""
    clock, extent = EventClock(analysis), extent_of(analysis)
    if clock.fits_whole:
        return Intervals.of(extent)
    cited = [
        (finding.start_ns, finding.end_ns)
        for finding in summary.findings
        if finding.start_ns is not None and finding.end_ns is not None
    ]
    regions = union(clock.around(leading or [extent]), clock.around(cited))
    seen = sight.events_in(regions)
    examples = [*sight.examples(seen, listed), *_range_examples(analysis, summary, seen)]
    return union(regions, clock.glimpses(examples))


def _range_examples(analysis: Analysis, summary: Summary, seen: Events) -> list[tuple[int, int]]:
    """An instance of each node of the summary's range tree that has none among the events seen."""
    tree = analysis.tree
    nodes = np.concatenate([tree.of_range[seen.ranges], tree.of_op[seen.operations]])
    found = set(node_table(tree, nodes, summary.range_tree)["listed"])
    return [node.example_ns for place, node in enumerate(summary.range_tree) if node.example_ns and place not in found]


def _thin(sheet: Sheet) -> None:
    """A burst of events could still make the page too large, and then the shortest go."""
    lengths = np.concatenate([lane.spans.lengths for lane in sheet.lanes] or [np.zeros(0)])
    if len(lengths) <= _MOST_BARS:
        return
    least = np.partition(lengths, -_MOST_BARS)[-_MOST_BARS]
    sheet.left_out[f"bars of up to {duration(least)}"] += int(np.count_nonzero(lengths <= least))
    sheet.lanes = [lane.where(lane.spans.lengths > least) for lane in sheet.lanes]
