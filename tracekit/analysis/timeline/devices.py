"""Lanes of each GPU: its streams, and the causes of its idle time and exposed copies."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl

from tracekit.align.events.activity import Operations
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.blame import Blame, Cause
from tracekit.analysis.timeline.lanes import Group, Look, Sheet, Track, distinct_rows
from tracekit.core.arrays import Ints, largest
from tracekit.core.intervals import Intervals, concat, meeting
from tracekit.schema.vocabulary import CopyCause, IdleCause, Kind

# Streams beyond the busiest so many share one track.
_MOST_STREAMS = 12
_MOST_OVERLAP = 32
# On a large node, the GPUs after these start folded.
_OPEN_DEVICES = 4
_SHAPE_COLUMNS = [
    *("pid", "stream", "bytes", "source", "destination", "registers", "shared_bytes"),
    *(f"{what}_{axis}" for what in ("grid", "block") for axis in "xyz"),
]


def add_devices(sheet: Sheet, analysis: Analysis, regions: Intervals, rows: Ints, owner: Ints) -> pl.DataFrame:
    """Draws these rows of the operations, each tied to its `owner`. Returns the table of their shapes."""
    ops, classes = analysis.activity.ops, analysis.classes
    shapes, shape = distinct_rows(ops.table.select(_SHAPE_COLUMNS), rows)
    code = classes.variant[rows].astype(np.int64) * len(Kind) + ops.kind[rows]
    ties = {"call": ops.call[rows], "owner": owner, "shape": shape, "node": analysis.tree.of_op[rows]}

    @cache
    def look_of(value: int) -> Look:
        variant, kind = divmod(value, len(Kind))
        facts = classes.facts[variant]
        name = ops.names[classes.name[variant]]
        return Look("operation", Kind(kind).label, name, facts.kernel_class.label if facts else "")

    for number, load in enumerate(analysis.loads):
        device = load.timeline.device
        folded = number >= _OPEN_DEVICES and load is not analysis.busiest
        group = Group(f"GPU {device}", "gpu", folded, device=device)
        here = np.flatnonzero(ops.device[rows] == device)
        for title, places in _by_stream(ops, rows[here]):
            own = here[places]
            spans = ops.spans[rows[own]]
            row = sheet.rows(spans, _MOST_OVERLAP, "overlapping operations")
            own_ties = {name: values[own] for name, values in ties.items()}
            sheet.add(Track(group, title, "operation"), spans, row, code[own], look_of, **own_ties)
        _add_causes(sheet, Track(group, "exposed copy", "cause"), load.exposure.causes, CopyCause, regions)
        _add_causes(sheet, Track(group, "idle", "cause"), load.idle_causes, IdleCause, regions)
    return shapes


def _by_stream(ops: Operations, rows: Ints) -> Iterator[tuple[str, Ints]]:
    """Each track's title, and its positions in `rows`."""
    streams, stream_of = np.unique(np.column_stack([ops.pid[rows], ops.stream[rows]]), axis=0, return_inverse=True)
    stream_of = stream_of.ravel()
    busiest = sorted(largest(np.bincount(stream_of), _MOST_STREAMS))
    several_processes = len(np.unique(streams[:, 0])) > 1
    for number in busiest:
        pid, stream = streams[number]
        title = f"stream {stream}" if stream >= 0 else "no stream"
        yield f"{title}, pid {pid}" if several_processes else title, np.flatnonzero(stream_of == number)
    yield "other streams", np.flatnonzero(~np.isin(stream_of, busiest))


def _add_causes(sheet: Sheet, track: Track, blame: Blame[Cause], causes: type[Cause], regions: Intervals) -> None:
    parts = [blame[cause].spans[meeting(blame[cause].spans, regions)] for cause in causes]
    code = np.repeat(np.arange(len(causes)), [len(part) for part in parts])
    sheet.add(track, concat(parts), np.zeros_like(code), code, lambda cause: Look(track.title, causes.labels()[cause]))
