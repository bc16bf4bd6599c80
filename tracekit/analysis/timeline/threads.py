"""Lanes of each host thread: its ranges, operators, Python frames and calls."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import HostEvents
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.timeline.lanes import Group, Look, Sheet, Track, distinct_rows
from tracekit.analysis.timeline.sight import Events
from tracekit.core.arrays import Ints
from tracekit.core.columns import numbers
from tracekit.trace.roles import Category

_MOST_THREADS = 32
# The threads after these start folded.
_OPEN_THREADS = 4
_MOST_DEPTH = 64
# A range's name can hold a whole list of ids or shapes.
_LONGEST_NAME = 400


class _HostTrack(NamedTuple):
    """One type of event, on every thread. `code` and the `ties` go with `rows`, which are rows of `table`."""

    title: str
    role: str
    table: HostEvents
    rows: Ints
    code: Ints
    look_of: Callable[[int], Look]
    ties: dict[str, Ints]


def add_threads(sheet: Sheet, analysis: Analysis, events: Events) -> None:
    threads = analysis.activity.threads
    if (choice := analysis.alignment.source.choice) and choice.batches:
        # Requests have lanes of their own, and there may be hundreds at once.
        events = events._replace(ranges=np.setdiff1d(events.ranges, choice.requests.rows))
    tracks = list(_tracks(analysis, events))
    for rank, thread in enumerate(_chosen_threads(sheet, analysis, events)):
        pid = int(threads.pid[thread])
        tid = int(threads.tid[thread])
        process = f", process {pid}" if len(threads.pids) > 1 else ""
        group = Group(f"Thread {tid}{process}", "thread", folded=rank >= _OPEN_THREADS, pid=pid, tid=tid)
        for title, role, table, rows, code, look_of, ties in tracks:
            own = table.thread[rows] == thread
            spans = table.spans[rows[own]]
            row = sheet.rows(spans, _MOST_DEPTH, "deeply nested or overlapping host events")
            own_ties = {name: values[own] for name, values in ties.items()}
            sheet.add(Track(group, title, role), spans, row, code[own], look_of, **own_ties)


def _tracks(analysis: Analysis, events: Events) -> Iterator[_HostTrack]:
    activity = analysis.activity

    def named(title: str, role: str, key: str, table: HostEvents, rows: Ints, **ties: Ints) -> _HostTrack:
        def look_of(name: int) -> Look:
            return Look("host", key, (table.dictionary[name].as_py() or "")[:_LONGEST_NAME])

        return _HostTrack(title, role, table, rows, table.name[rows], look_of, ties)

    pushed = numbers(activity.ranges.table.select(["pushed"]).take(events.ranges), "pushed")
    is_operator = activity.range_category[events.ranges] == Category.OPERATOR
    for title, key, chosen in (
        ("ranges", "range", pushed & ~is_operator),
        ("start/end ranges", "range", ~pushed & ~is_operator),
        ("operators", "operator", is_operator),
    ):
        rows = events.ranges[chosen]
        yield named(title, "range", key, activity.ranges, rows, node=analysis.tree.of_range[rows])
    yield _python_track(activity.python_frames, events.python_frames)
    yield named("GPU API calls", "call", "call", activity.calls, events.calls, call=events.calls)
    yield named("MPI calls", "mpi", "mpi", activity.mpi_calls, events.mpi_calls)
    yield named("OS calls", "os", "os", activity.os_calls, events.os_calls)


def _python_track(frames: HostEvents, rows: Ints) -> _HostTrack:
    sites, code = distinct_rows(frames.table.select(["name", "file", "line"]), rows)

    def look_of(site: int) -> Look:
        function, file, line = sites.row(site)
        return Look("host", "python", f"{function} ({file}:{line})" if file else function or "")

    return _HostTrack("Python", "python", frames, rows, code, look_of, {})


def _chosen_threads(sheet: Sheet, analysis: Analysis, events: Events) -> list[int]:
    """The threads that launch most come first, then those with most ranges, then those with most calls."""
    activity = analysis.activity
    threads, calls = activity.threads, activity.calls

    def count(thread: Ints) -> Ints:
        return np.bincount(thread[thread >= 0], minlength=len(threads))

    launches = count(activity.ops.thread[events.operations])
    ranged = count(activity.ranges.thread[events.ranges])
    called = count(calls.thread[events.calls])
    active = (ranged > 0) | (called > 0)
    if len(analysis.loads) < len(activity.ops.on_device):
        active &= np.isin(threads.pid, activity.ops.pid[events.operations])
    ranked = np.lexsort((-called, -ranged, -launches))
    ranked = ranked[active[ranked]]

    # The table of calls leads to the timeline, so a thread that alone makes some call is drawn too.
    rows = events.calls[active[calls.thread[events.calls]]]
    drawn = np.isin(calls.thread[rows], ranked[:_MOST_THREADS])
    rare = rows[~np.isin(calls.name[rows], calls.name[rows[drawn]])]
    witnesses = np.unique(calls.thread[rare[np.unique(calls.name[rare], return_index=True)[1]]])
    chosen = [*ranked[:_MOST_THREADS].tolist(), *witnesses.tolist()]
    sheet.left_out["threads with fewer events"] += len(ranked) - len(chosen)
    return chosen
