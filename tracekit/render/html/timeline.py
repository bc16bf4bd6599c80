"""The timeline as the data that its scripts draw. Starts are sent as differences, which keeps the page small."""

import re
from typing import Any

import numpy as np
import polars as pl

from tracekit.analysis.energy.account import Account
from tracekit.analysis.timeline.lanes import Lane, Look
from tracekit.analysis.timeline.timeline import Timeline
from tracekit.core.arrays import factorize
from tracekit.core.units import percent
from tracekit.render.power import thinned_readings
from tracekit.schema.vocabulary import Term

# Causes are hatched, which tells them from the terms whose colours they borrow.
CAUSE_COLOURS = {
    "idle": {
        "profiler": "range",
        "staging": "transfer_in",
        "launch": "launch",
        "dependency": "queue",
        "allocation": "communication",
        "module_load": "kernel",
        "sync": "host_pre",
        "blocked": "host_post",
        "no_request": "dwell",
        "host_work": "host_gap",
        "unknown": "idle",
    },
    "exposed copy": {
        "pageable": "host_gap",
        "host_sync": "host_pre",
        "host_late": "host_post",
        "same_stream": "queue",
        "default_stream": "launch",
        "event_wait": "communication",
        "copy_engine": "transfer_out",
        "no_later_kernel": "dwell",
        "unknown": "idle",
    },
}
_MOST_EXACT_NAMES, _MOST_NAMES, _MOST_SENSORS = 10_000, 15_000, 8


class _Looks:
    """Numbers the distinct looks. Where there are very many, names lose their digits, and at last share one."""

    def __init__(self) -> None:
        self.numbers: dict[Look, int] = {}

    def of(self, look: Look) -> int:
        if look not in self.numbers and len(self.numbers) >= _MOST_EXACT_NAMES:
            look = look._replace(label=re.sub(r"\d+", "#", look.label))
        if look not in self.numbers and len(self.numbers) >= _MOST_NAMES:
            look = look._replace(label="(one of many names)")
        return self.numbers.setdefault(look, len(self.numbers))

    def listed(self) -> list[tuple[str, str, bool]]:
        """Each one's label, its colour, and whether it is hatched."""
        return [
            (label, CAUSE_COLOURS[category][style] if category in CAUSE_COLOURS else style, category in CAUSE_COLOURS)
            for label, style, category in self.numbers
        ]


def _lane(lane: Lane, looks: _Looks, ids: pl.Series) -> dict[str, Any]:
    numbers = np.array([looks.of(look) for look in lane.looks], np.int64)
    encoded = {
        "group": lane.group,
        "title": lane.title,
        "role": lane.role,
        "gap": (lane.spans.start - np.append(0, lane.spans.end[:-1])).tolist(),
        "length": lane.spans.lengths.tolist(),
        "look": numbers[lane.look].tolist(),
    }
    tie = lane.tie
    if tie is not None and lane.role == "request":
        rows, tie = factorize(tie)
        encoded["ids"] = ids.gather(rows).str.head(80).to_list()
    return encoded if tie is None else encoded | {"tie": np.diff(tie, prepend=0).tolist()}


def timeline_data(timeline: Timeline, ids: pl.Series, account: Account | None) -> dict[str, Any]:
    looks = _Looks()
    strips = [
        {
            "group": group,
            "title": title,
            "shares": [
                (looks.of(look), np.round(100 * bins).astype(int).tolist())
                for look, bins in shares.items()
                if bins.any()
            ],
        }
        for group, title, shares in timeline.strips
    ]
    power = []
    for meter in account.charged[:_MOST_SENSORS] if account else ():
        times, watts = thinned_readings(meter, *timeline.extent)
        power.append({"title": meter.sensor.id, "time": times.tolist(), "watts": np.round(watts, 1).tolist()})
    return {
        "extent": timeline.extent,
        "regions": np.column_stack([timeline.regions.start, timeline.regions.end]).tolist(),
        "first": timeline.places[0][1:] if timeline.places else None,
        "lanes": [_lane(lane, looks, ids) for lane in timeline.lanes if len(lane.spans)],
        "strips": strips,
        "power": [one for one in power if len(one["time"]) > 1],
        "looks": looks.listed(),
    }


def legend(timeline: Timeline) -> list[tuple[str, str, bool]]:
    """The terms and causes that appear, as `_Looks.listed` gives them."""
    looks = _Looks()
    shown = [look for lane in timeline.lanes for look in lane.looks]
    shown += [look for strip in timeline.strips for look, bins in strip.shares.items() if bins.any()]
    for category in ("term", *CAUSE_COLOURS):
        styles = {look.style for look in shown if look.category == category}
        for style in CAUSE_COLOURS.get(category, Term.labels()):
            if style in styles:
                looks.of(Look(style if category == "term" else f"{category}: {style}", style, category))
    return looks.listed()


def omissions(timeline: Timeline) -> str:
    sentences = []
    if timeline.strips:
        share = percent(timeline.regions.total, timeline.extent[1] - timeline.extent[0])
        sentences.append(
            f"The capture is large, so only {share} of it has full detail: around the typical, the slowest and the "
            "cited places. The rest has the overview."
        )
    if timeline.left_out:
        sentences.append(f"Not drawn: {', '.join(f'{count:,} {noun}' for noun, count in timeline.left_out.items())}.")
    return " ".join(sentences)
