"""The timeline as the data that its scripts draw. Numbers are sent as differences, which keeps the page small."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tracekit.analysis.energy.account import Account
from tracekit.analysis.timeline.lanes import Group, Lane, Strip
from tracekit.analysis.timeline.timeline import Timeline
from tracekit.core.units import percent
from tracekit.render.html.looks import LEFT_OUT, Looks
from tracekit.render.html.units import identities
from tracekit.render.power import sensor_name, thinned_readings

_MOST_SENSORS = 8


def timeline_data(timeline: Timeline, looks: Looks, requests: pl.DataFrame, account: Account | None) -> dict[str, Any]:
    """`requests` is the request table."""
    lanes = [lane for lane in timeline.lanes if len(lane.spans)]
    groups = list(dict.fromkeys(lane.track.group for lane in lanes))
    encoded = list(_lanes(lanes, groups, looks))
    strips = [_strip(strip, looks) for strip in timeline.strips]
    tables = {
        "shapes": timeline.shapes,
        "owners": timeline.owners,
        "nodes": timeline.nodes,
        "requests": _requests(timeline.requests, requests),
    }
    return {
        "extent": timeline.extent,
        "regions": np.column_stack([timeline.regions.start, timeline.regions.end]).tolist(),
        "first": (timeline.places[0].start, timeline.places[0].end) if timeline.places else None,
        "groups": [group._asdict() for group in groups],
        "lanes": encoded,
        "path": msgspec.to_builtins(timeline.path),
        "strips": strips,
        "power": list(_power(account, timeline.extent)) if account else [],
        "looks": looks.columns(),
        **{name: table.to_dict(as_series=False) for name, table in tables.items()},
    }


def _lanes(lanes: list[Lane], groups: list[Group], looks: Looks) -> Iterator[dict[str, Any]]:
    for number, (track, members) in enumerate(groupby(lanes, lambda lane: lane.track)):
        stacked = list(members)
        for depth, lane in enumerate(stacked):
            numbers = np.array([looks.number_of(look) for look in lane.looks], np.int64)
            yield {
                "group": groups.index(track.group),
                "track": number,
                "title": track.title,
                "role": track.role,
                "depth": depth,
                "deepest": depth == len(stacked) - 1,
                "gap": (lane.spans.start - np.append(0, lane.spans.end[:-1])).tolist(),
                "length": lane.spans.lengths.tolist(),
                "look": numbers[lane.look].tolist(),
                "ties": {name: np.diff(rows, prepend=0).tolist() for name, rows in lane.ties.items()},
            }


def _strip(strip: Strip, looks: Looks) -> dict[str, Any]:
    percents = [
        (looks.number_of(look), np.round(100 * bins).astype(int).tolist())
        for look, bins in strip.shares.items()
        if bins.any()
    ]
    return {"title": strip.title, "shares": percents}


def _requests(service: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    shown = requests[service["row"]]
    facts = shown.select(
        start="start_ns",
        end=pl.col("start_ns") + pl.col("latency_ns"),
        left_out=pl.col("truncated_by").replace(LEFT_OUT),
    )
    return service.hstack(facts).hstack(identities(shown))


def _power(account: Account, extent: tuple[int, int]) -> Iterator[dict[str, Any]]:
    for meter in [meter for meter in account.charged if meter.track.credible][:_MOST_SENSORS]:
        times, watts = thinned_readings(meter, *extent)
        if len(times) > 1:
            title = sensor_name(meter.sensor.id, meter.sensor.boundary)
            yield {"title": title, "time": times.tolist(), "watts": np.round(watts, 1).tolist()}


def omissions(timeline: Timeline) -> str:
    sentences = []
    if timeline.strips:
        share = percent(timeline.regions.total, timeline.extent[1] - timeline.extent[0])
        sentences.append(
            f"The capture is large, so only {share} of it has full detail: the places that this page links to. "
            "The overview covers the rest."
        )
    if timeline.left_out:
        sentences.append(f"Not drawn: {', '.join(f'{count:,} {noun}' for noun, count in timeline.left_out.items())}.")
    return " ".join(sentences)
