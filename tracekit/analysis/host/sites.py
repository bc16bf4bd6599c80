"""Where the host was while it left the device idle: its NVTX ranges, OS waits and sampled functions."""

from dataclasses import dataclass

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.blame import split_at
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.figures import shares
from tracekit.core.arrays import Ints, largest, sum_by, take
from tracekit.core.columns import numbers
from tracekit.core.intervals import (
    Intervals,
    Pieces,
    RunningTotal,
    intersect,
    meeting,
    merge,
    outside,
    overlaps,
    subtract,
    union,
)
from tracekit.schema.findings import HostSite
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause
from tracekit.trace.roles import ALLOCATING, BLOCKING

_MOST_SITES, _MOST_NAMES = 3, 3
_LEAST_SAMPLES = 5


@dataclass(frozen=True)
class Site:
    """`ranges` runs from the outermost to the innermost. `name` is the one that sets the site apart, if any does."""

    name: str | None
    ranges: list[str]
    time_ns: int
    longest: tuple[int, int]
    operators: list[tuple[str, int]]
    waits: list[tuple[str, int]]
    functions: list[tuple[str, int]]
    descheduled_ns: int | None


def host_sites(analysis: Analysis, load: DeviceLoad) -> list[Site]:
    """Gaps no longer than a launch takes are left out: they are the cost of launching, wherever the host is."""
    activity, families = analysis.activity, analysis.alignment.families
    late = load.idle(IdleCause.BLOCKED, IdleCause.HOST_WORK)
    late = merge(late, _before_migrations(analysis, load))
    first = load.timeline.rows.start
    per_gap = sum_by(late.row - first, late.spans.lengths, int(late.row.max(initial=first)) - first + 1)
    late = late.where(per_gap[late.row - first] > LAUNCH_LIMIT_NS)
    left = union(activity.threads.axis.place(activity.ops.thread[late.row], late.spans))
    if not len(left):
        return []
    around = analysis.host.ranges.during(left)
    family = families.of_range[around.row]
    # A range around the whole run, or the request's own, would hold every gap and explain none.
    vague = np.isin(family, take(families.of_range, analysis.alignment.owners.range_row, -1))
    vague |= (around.spans.lengths >= load.span_ns / 2) | families.is_operator[family]
    sites: list[Site] = []
    while len(left) and len(sites) < _MOST_SITES:
        times = sum_by(family, RunningTotal(left).within(around.spans) * ~vague, len(families))
        if times.max(initial=0) < 0.05 * left.total:
            break
        # Of nested ranges that hold about the same time, the outer one is the name that users gave.
        rivals = times[family] >= 0.95 * times.max()
        chosen = int(family[rivals & ~vague][around.spans[rivals & ~vague].lengths.argmax()])
        inside = union(around.spans[family == chosen])
        sites.append(_site(analysis, intersect(left, inside), around, families.label(chosen)))
        left = subtract(left, inside)
    if len(left):
        sites.append(_site(analysis, left, around, None))
    return sorted(sites, key=lambda site: -site.time_ns)


def _before_migrations(analysis: Analysis, load: DeviceLoad) -> Pieces:
    """A migration has no thread, so the wait for one is traced to the thread of the next launch."""
    ops, unknown = analysis.activity.ops, load.idle(IdleCause.UNKNOWN)
    unknown = unknown.where(ops.migration[unknown.row])
    if not len(unknown.row):
        return unknown
    launched = np.flatnonzero(ops.call[load.timeline.rows] >= 0) + load.timeline.rows.start
    position = np.searchsorted(launched, unknown.row)
    unknown = Pieces(unknown.spans, take(launched, np.where(position < len(launched), position, -1), -1))
    left, _ = split_at(unknown.where(unknown.row >= 0), ops.submit[unknown.row[unknown.row >= 0]])
    shift = analysis.activity.threads.axis.shift[ops.thread[left.row]]
    placed = left.spans.shift(shift)
    spans, row = outside(placed, analysis.host.calls_in_role(union(placed), *ALLOCATING, *BLOCKING))
    return Pieces(spans.shift(-shift[row]), left.row[row])


def _site(analysis: Analysis, cover: Intervals, around: Pieces, name: str | None) -> Site:
    activity, families, running = analysis.activity, analysis.alignment.families, RunningTotal(cover)
    family = families.of_range[around.row]
    held = running.within(around.spans)
    by_family = sum_by(family, held, len(families))
    enclosing = np.flatnonzero((2 * by_family > cover.total) & ~families.is_operator)
    outermost_first = sorted(
        enclosing.tolist(), key=lambda one: -around.spans[(family == one) & (held > 0)].lengths.max()
    )
    waits, os_calls = analysis.host.os_calls.innermost_during(cover), activity.os_calls
    waited = sum_by(os_calls.name[waits.row], running.within(waits.spans), len(os_calls.names))
    longest = activity.threads.axis.restore(cover[[cover.lengths.argmax()]]).spans
    return Site(
        name=name,
        ranges=[families.label(one) for one in outermost_first],
        time_ns=cover.total,
        longest=(int(longest.start[0]), int(longest.end[0])),
        operators=[
            (families.label(one), int(by_family[one])) for one in largest(by_family * families.is_operator, _MOST_NAMES)
        ],
        waits=[(os_calls.names[one], int(waited[one])) for one in largest(waited, _MOST_NAMES)],
        functions=_hottest(analysis, cover),
        descheduled_ns=_descheduled(analysis, running),
    )


def _hottest(analysis: Analysis, cover: Intervals) -> list[tuple[str, int]]:
    samples = analysis.host.samples
    rows = meeting(samples.spans, cover)
    if len(rows) < _LEAST_SAMPLES:
        return []
    shared = overlaps(samples.spans[rows], cover)
    times = sum_by(samples.running(rows)[shared.left], shared.spans.lengths, len(samples.names) + 1)[:-1]
    return [(samples.names[one], int(times[one])) for one in largest(times, _MOST_NAMES)]


def _descheduled(analysis: Analysis, running: RunningTotal) -> int | None:
    table, threads = analysis.activity.trace.scheduling, analysis.activity.threads
    if not len(table):
        return None
    thread: Ints = threads.of(table)
    time = np.clip(numbers(table, "time_ns"), threads.first_ns, threads.last_ns)
    off = np.flatnonzero(~numbers(table, "running")[:-1] & (thread[:-1] == thread[1:]) & (thread[:-1] >= 0))
    return int(running.within(threads.axis.place(thread[off], Intervals(time[off], time[off + 1]))).sum())


def summarize_site(site: Site) -> HostSite:
    return HostSite(
        name=site.name,
        ranges=site.ranges,
        time_ns=site.time_ns,
        os_calls=shares((("os_call", *wait) for wait in site.waits), site.time_ns),
        functions=shares((("function", *function) for function in site.functions), site.time_ns),
        descheduled_ns=site.descheduled_ns,
    )
