"""Finds first units of work that are so slow that they would decide every mean.

Loading modules, tuning kernels and waiting for a late rank all happen once, at the start.
"""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.families import Families
from tracekit.align.units.names import WARM_UP
from tracekit.align.units.owners import Owners
from tracekit.align.units.stretches import earlier_work_ends
from tracekit.core.arrays import Ints, Mask, factorize, median, nearest_rank, sum_by
from tracekit.core.intervals import Intervals, enclosing, union
from tracekit.schema.vocabulary import Kind

# A warm-up unit takes this many times as long as nearly all later ones. A stall that recurs is therefore none.
_SLOWER = 3
_NEARLY_ALL_PERCENT = 95
# A warm-up matters once it adds this share to the time of all units.
_ADDED_SHARE = 0.1
# A warm-up is at most this many units, and at most this share of them.
_MOST_UNITS = 10
_MOST_SHARE = 1 / 3
# Units that the program calls a warm-up are good samples too, unless they take this many times as long.
_DECLARED_SLOWER = 1.1


def declared_warm_up(activity: Activity, families: Families) -> Intervals:
    """A cover of the time in which a range that the program calls a warm-up is open."""
    named = families.names.str.contains(WARM_UP).to_numpy() & ~families.is_operator[families.of_name]
    if not named.any():
        return Intervals.of()
    return union(activity.ranges.spans[named[activity.ranges.name] & activity.range_closed])


def warm_up(activity: Activity, owners: Owners, counted: Mask, declared: Intervals, arrive: bool) -> Mask:
    """The owners that are warm-up. Requests `arrive`, so the time between two of them is not theirs."""
    cold = np.zeros(len(owners), bool)
    work_starts = owners.work_starts(activity)
    for lane in factorize(owners.lane[counted])[0]:
        in_lane = np.flatnonzero(owners.lane == lane)
        rows = in_lane[counted[in_lane]]
        first_start = int(owners.spans.start[rows[0]])
        begins = max(first_start, earlier_work_ends(activity, first_start, int(work_starts[rows[0]])))
        after_a_hole = np.diff(np.flatnonzero(counted[in_lane]), prepend=-1) > 1
        paces = _paces(owners.spans[rows], begins, after_a_hole | arrive)
        inside = enclosing(declared, owners.spans.start[rows]) >= 0
        cold[rows[: max(_slow_count(paces), _declared_count(paces, inside))]] = True
    if not arrive or not cold.any():
        return cold
    # Somebody waited for a cold request, so it stays in the statistics unless it hides what bounds the others.
    hides = _largest_part(activity, owners, counted) != _largest_part(activity, owners, counted & ~cold)
    return cold & hides


def _paces(spans: Intervals, begins: int, own_time_only: Mask) -> Ints:
    """How much later each unit ends than the one before it, which leaves out its queueing behind that one.

    With `own_time_only`, the time before a unit's own start is left out too.
    """
    ends = np.maximum.accumulate(spans.end)
    since = np.append(min(begins, int(ends[0])), ends[:-1])
    return ends - np.where(own_time_only, np.maximum(since, spans.start), since)


def _slow_count(paces: Ints) -> int:
    """How many first units are far slower than the rest."""
    most = min(_MOST_UNITS, max(int(_MOST_SHARE * len(paces)), 1), len(paces) - 1)
    for count in range(most, 0, -1):
        later = paces[count:]
        rank = nearest_rank(len(later), _NEARLY_ALL_PERCENT)
        if paces[count - 1] > _SLOWER * np.partition(later, rank)[rank] > 0:
            added = int(paces[:count].sum()) - count * median(later)
            return count if added > _ADDED_SHARE * (int(paces.sum()) - added) else 0
    return 0


def _declared_count(paces: Ints, inside: Mask) -> int:
    """How many first units the program calls a warm-up, if they are slower than the rest at all."""
    count = int(np.argmin(inside))
    return count if count and paces[:count].mean() > _DECLARED_SLOWER * paces[count:].mean() else 0


def _largest_part(activity: Activity, owners: Owners, chosen: Mask) -> int:
    """The kind of operation on which the chosen owners spend most time, or one past the last kind for none."""
    ops, own = activity.ops, owners.ops_of(chosen)
    by_kind = sum_by(ops.kind[own], ops.spans[own].lengths, len(Kind))
    return int(np.argmax([*by_kind, owners.spans[chosen].total - by_kind.sum()]))
