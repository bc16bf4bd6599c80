"""Lanes of host threads and of devices."""

from collections.abc import Callable
from functools import cache

import numpy as np

from tracekit.align.events.activity import HostEvents
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.blame import Blame, Cause
from tracekit.analysis.timeline.lanes import Look, Sheet
from tracekit.core.arrays import Ints, largest
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, concat, meeting, touches
from tracekit.schema.vocabulary import CopyCause, IdleCause, Kind
from tracekit.trace.kernel_names import short_name

_MOST_THREADS, _MOST_DEPTH, _MOST_STREAMS, _MOST_OVERLAP = 12, 8, 12, 4


def add_devices(sheet: Sheet, analysis: Analysis, regions: Intervals) -> Ints:
    """Returns the operations that it drew."""
    ops, drawn = analysis.activity.ops, [np.zeros(0, np.int64)]

    @cache
    def look_of(code: int) -> Look:
        name, kind = divmod(code, len(Kind))
        return Look(short_name(ops.names[name], 100), Kind(kind).label)

    for load in analysis.loads:
        group, spans = f"GPU {load.timeline.device}", ops.spans[load.timeline.rows]
        rows = meeting(Intervals(spans.start, np.maximum.accumulate(spans.end)), regions)
        rows = rows[touches(spans[rows], regions)] + load.timeline.rows.start
        streams, stream = np.unique(np.column_stack([ops.pid[rows], ops.stream[rows]]), axis=0, return_inverse=True)
        busiest = sorted(largest(np.bincount(stream), _MOST_STREAMS))
        several = len(np.unique(streams[:, 0])) > 1
        parts = {
            (f"stream {streams[one, 1]}" if streams[one, 1] >= 0 else "no stream")
            + f", pid {streams[one, 0]}" * several: rows[stream == one]
            for one in busiest
        }
        for title, own in (parts | {"other streams": rows[~np.isin(stream, busiest)]}).items():
            row = sheet.rows(ops.spans[own], 2 * _MOST_OVERLAP, "overlapping operations")
            code = ops.name[own].astype(np.int64) * len(Kind) + ops.kind[own]
            sheet.add((group, title, "operation"), ops.spans[own], row, code, look_of, ops.call[own])
        _add_causes(sheet, group, "exposed copy", load.exposure.causes, CopyCause, regions)
        _add_causes(sheet, group, "idle", load.idle_causes, IdleCause, regions)
        drawn.append(rows)
    return np.concatenate(drawn)


def _add_causes(
    sheet: Sheet, group: str, state: str, blame: Blame[Cause], causes: type[Cause], regions: Intervals
) -> None:
    parts = [blame[cause].spans[meeting(blame[cause].spans, regions)] for cause in causes]
    code, labels = np.repeat(np.arange(len(causes)), list(map(len, parts))), causes.labels()
    sheet.add(
        (group, state, "cause"),
        concat(parts),
        np.zeros_like(code),
        code,
        lambda one: Look(f"{state}: {labels[one]}", labels[one], state),
    )


def _namer(events: HostEvents, style: str) -> Callable[[int], Look]:
    return lambda name: Look((events.dictionary[name].as_py() or "")[:120], style, style)


def add_threads(sheet: Sheet, analysis: Analysis, regions: Intervals, operations: Ints) -> None:
    """Those that launch most come first, and then those with most ranges."""
    activity, threads, host = analysis.activity, analysis.activity.threads, analysis.host
    inside = regions.clip(threads.first_ns, threads.last_ns).nonempty()
    thread, region = (grid.ravel() for grid in np.indices((len(threads), len(inside))))
    cover = threads.axis.place(thread, inside[region])
    ranges, calls, waits = (index.during(cover).row for index in (host.ranges, host.calls, host.os_calls))
    if (choice := analysis.alignment.source.choice) and choice.batches:
        # Requests have lanes of their own, and there may be hundreds at once.
        ranges = ranges[~np.isin(ranges, choice.requests.rows)]
    launchers = activity.ops.thread[operations]
    launched, ranged, called = (
        np.bincount(one, minlength=len(threads))
        for one in (launchers[launchers >= 0], activity.ranges.thread[ranges], activity.calls.thread[calls])
    )
    weight = (launched << 40) + (ranged << 20) + called
    if len(analysis.loads) < len(activity.ops.on_device):
        weight *= np.isin(threads.pid, activity.ops.pid[operations])
    sheet.left_out["threads with fewer events"] += max(int(np.count_nonzero(weight)) - _MOST_THREADS, 0)
    pushed = numbers(activity.ranges.table.select(["pushed"]).take(ranges), "pushed")
    for one in largest(weight, _MOST_THREADS):
        group = f"Thread {threads.tid[one]}" + f", process {threads.pid[one]}" * (len(threads.pids) > 1)
        for title, events, rows, style, most in (
            ("NVTX", activity.ranges, ranges[pushed], "range", _MOST_DEPTH),
            ("NVTX start/end", activity.ranges, ranges[~pushed], "range", _MOST_OVERLAP),
            ("CUDA calls", activity.calls, calls, "call", 2),
            ("OS calls", activity.os_calls, waits, "os", 2),
        ):
            own = rows[events.thread[rows] == one]
            row = sheet.rows(events.spans[own], most, "deeply nested or overlapping host events")
            sheet.add(
                (group, title, style),
                events.spans[own],
                row,
                events.name[own],
                _namer(events, style),
                own if style == "call" else None,
            )
