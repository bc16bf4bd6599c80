"""Splits the time for which the host left the GPU idle into sites: the few places in the program that hold it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.blame import split_at
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.figures import shares
from tracekit.analysis.host.occupation import Occupation, of_range
from tracekit.analysis.host.whereabouts import Whereabouts, holding_most
from tracekit.core.arrays import Mask, sum_by, take
from tracekit.core.intervals import Intervals, Pieces, RunningTotal, intersect, merge, outside, subtract, union
from tracekit.schema.findings import HostSite
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause
from tracekit.trace.roles import ALLOCATING, BLOCKING, Category

_MOST_SITES = 3
# A range with less of the remaining time than this does not deserve a site.
_LEAST_SHARE = 0.05
# Nested ranges that hold this share of one another's time are one site, under the outer one's name.
_SAME_SITE_SHARE = 0.95
# A range that lasts this share of the run would hold every gap and explain none.
_WHOLE_RUN_SHARE = 0.5
# What other threads did is looked up for this many of a site's longest stretches.
_MOST_STRETCHES = 200
# The profiler puts this around nearly all that Python does.
_HOLDING_GIL = "Holding GIL"


class Site(NamedTuple):
    """`name` is that of the range or MPI call that sets the site apart, if any does."""

    name: str | None
    where: Whereabouts
    # A regular expression with which `whatif` finds the ranges or calls of that name.
    pattern: str | None = None


def late_pieces(analysis: Analysis, load: DeviceLoad) -> Pieces:
    """The idle time in which the next operation's thread worked or waited outside CUDA."""
    return merge(load.idle(IdleCause.BLOCKED, IdleCause.HOST_WORK), before_migrations(analysis, load))


def in_long_gaps(load: DeviceLoad, late: Pieces) -> Pieces:
    """Gaps no longer than a launch takes are left out: they are the cost of launching, wherever the host is."""
    position = late.row - load.timeline.rows.start
    per_gap = sum_by(position, late.spans.lengths, int(position.max(initial=0)) + 1)
    return late.where(per_gap[position] > LAUNCH_LIMIT_NS)


def before_migrations(analysis: Analysis, load: DeviceLoad) -> Pieces:
    """A migration has no thread, so the wait for one is traced to the thread of the next launch."""
    ops = analysis.activity.ops
    unknown = load.idle(IdleCause.UNKNOWN)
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


def host_sites(analysis: Analysis, load: DeviceLoad, late: Pieces) -> list[Site]:
    """The sites of these idle pieces, longest first. They share no instant, and sum to the pieces."""
    if not len(late.row):
        return []
    whole = Whereabouts(analysis, _on_working_threads(analysis, late))
    return sorted(_split(whole, load.span_ns), key=lambda site: -site.where.time_ns)


def _on_working_threads(analysis: Analysis, late: Pieces) -> Intervals:
    """The pieces on the threads' axis.

    Autograd's thread launches a backward pass, but until it wakes up for that, the step's own thread is the late one.
    """
    ops, axis = analysis.activity.ops, analysis.activity.threads.axis
    roles = analysis.tree.scopes.roles
    thread = ops.thread[late.row]
    placed = union(axis.place(thread, late.spans))
    takes_over = roles.runs_backward[thread] & (ops.thread[late.row - 1] == roles.leader[thread])
    if not takes_over.any():
        return placed
    before = union(axis.place(thread[takes_over], late.spans[takes_over]))
    asleep = subtract(before, union(analysis.host.ranges.during(before).spans))
    spans, helper = axis.restore(asleep)
    return union(subtract(placed, asleep), axis.place(roles.leader[helper], spans))


def _split(whole: Whereabouts, span_ns: int) -> Iterator[Site]:
    analysis, left = whole.analysis, whole.cover
    families = analysis.alignment.families
    occupations = range_occupations(whole, span_ns)
    family = families.of_range[whole.around.row]

    # MPI is one site whichever calls hold the time, since the remedy is the same.
    mpi_ranges = np.isin(family, [code for code, found in occupations.items() if found == Occupation.MPI])
    in_mpi = intersect(left, union(analysis.host.mpi_calls.during(left).spans, whole.around.spans[mpi_ranges]))
    if in_mpi.total >= _LEAST_SHARE * left.total:
        where = Whereabouts(analysis, in_mpi)
        yield Site(mpi_times(where)[0][0], where, "MPI_.*")
        left = subtract(left, in_mpi)

    annotation = analysis.activity.range_category[whole.around.row] == Category.ANNOTATION
    naming = _can_name(whole, span_ns) & (annotation | np.isin(family, list(occupations)))
    spans, family = whole.around.spans[naming], family[naming]
    for _ in range(_MOST_SITES):
        times = sum_by(family, RunningTotal(left).within(spans), len(families))
        if not len(left) or times.max(initial=0) < _LEAST_SHARE * left.total:
            break
        rivals = np.flatnonzero(times[family] >= _SAME_SITE_SHARE * times.max())
        chosen = int(family[rivals[spans[rivals].lengths.argmax()]])
        inside = union(spans[family == chosen])
        if families.label(chosen) != _HOLDING_GIL:
            yield Site(families.label(chosen), Whereabouts(analysis, intersect(left, inside)), families.pattern(chosen))
            left = subtract(left, inside)
        spans, family = spans[family != chosen], family[family != chosen]
    if len(left):
        yield Site(None, Whereabouts(analysis, left))


def _can_name(where: Whereabouts, span_ns: int) -> Mask:
    """Which ranges of `where.around` say more than that the run, or a unit of work, was under way."""
    alignment = where.analysis.alignment
    of_range = alignment.families.of_range
    is_unit = np.isin(of_range[where.around.row], take(of_range, alignment.owners.range_row, -1))
    # A range that is mostly idle time explains it, however long it is.
    lengths = where.around.spans.lengths
    mostly_idle = RunningTotal(where.cover).within(where.around.spans) > _SAME_SITE_SHARE * lengths
    return ~is_unit & ((lengths < _WHOLE_RUN_SHARE * span_ns) | (mostly_idle & (lengths < span_ns)))


def innermost_range(where: Whereabouts, span_ns: int) -> str | None:
    """The innermost range that holds most of the time, and says more than that a unit of work was under way."""
    families = where.analysis.alignment.families
    naming = set(np.unique(families.of_range[where.around.row[_can_name(where, span_ns)]]).tolist())
    inner = [family for family in where.enclosing if not families.is_operator[family]][-1:]
    return families.label(inner[0]) if inner and inner[0] in naming else None


def is_inside_unit(where: Whereabouts) -> bool:
    """Whether the range of a unit of work holds most of the time."""
    alignment = where.analysis.alignment
    return bool(np.isin(where.enclosing, take(alignment.families.of_range, alignment.owners.range_row, -1)).any())


def ranges_meanwhile(where: Whereabouts, span_ns: int) -> list[int]:
    """The families of ranges that other threads of the process were in for most of the time, outermost first."""
    activity = where.analysis.activity
    threads = activity.threads
    stretches, own = threads.axis.restore(where.cover[np.argsort(-where.cover.lengths)[:_MOST_STRETCHES]])
    stretches = union(stretches)
    others = np.setdiff1d(np.flatnonzero(threads.process == threads.process[own[0]]), own)
    repeated = stretches[np.tile(np.arange(len(stretches)), len(others))]
    rows = where.analysis.host.ranges.during(threads.axis.place(np.repeat(others, len(stretches)), repeated)).row
    rows = rows[activity.ranges.spans[rows].lengths < _WHOLE_RUN_SHARE * span_ns]
    spans, family = activity.ranges.spans[rows], where.analysis.alignment.families.of_range[rows]
    return holding_most(stretches, family, spans)


def range_occupations(where: Whereabouts, span_ns: int) -> dict[int, Occupation]:
    """The families of ranges around these stretches whose names tell what the thread was doing."""
    families = where.analysis.alignment.families
    present = np.unique(families.of_range[where.around.row[_can_name(where, span_ns)]])
    return {family: found for family in present.tolist() if (found := where.analysis.host.occupation_of(family))}


def mpi_times(where: Whereabouts) -> list[tuple[str, int]]:
    """Time by MPI call, whether the profiler wrote those as calls or as ranges."""
    if where.mpi_calls:
        return where.mpi_calls
    families = where.analysis.alignment.families
    times = sum_by(
        families.of_range[where.around.row], RunningTotal(where.cover).within(where.around.spans), len(families)
    )
    found = [(families.label(family), int(times[family])) for family in np.flatnonzero(times).tolist()]
    return sorted((pair for pair in found if of_range(pair[0]) == Occupation.MPI), key=lambda pair: -pair[1])


def summarize_site(site: Site) -> HostSite:
    where = site.where
    functions = where.sampled_functions or where.python_functions
    return HostSite(
        name=site.name,
        ranges=where.ranges,
        time_ns=where.time_ns,
        os_calls=shares((("os_call", *call) for call in where.os_calls), where.time_ns),
        functions=shares((("function", *function) for function in functions), where.time_ns),
        descheduled_ns=where.descheduled_ns,
    )
