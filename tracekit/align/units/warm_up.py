"""Finds first units of work that are so slow that they would decide every mean.

Loading modules, tuning kernels and waiting for a late rank all happen once, at the start.
"""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.owners import Owners
from tracekit.align.units.stretches import earlier_work_ends
from tracekit.core.arrays import Ints, Mask, factorize, median, nearest_rank, sum_by
from tracekit.schema.vocabulary import Kind

# A warm-up unit takes this many times as long as nearly all later ones. A stall that recurs is therefore none.
_SLOWER = 3
_NEARLY_ALL_PERCENT = 95
# A warm-up matters once it adds this share to the time of all units.
_ADDED_SHARE = 0.1
# A warm-up is at most this many units, and at most this share of them.
_MOST_UNITS = 10
_MOST_SHARE = 1 / 3


def warm_up(activity: Activity, owners: Owners, counted: Mask, arrive: bool) -> Mask:
    """The owners that are warm-up. Requests `arrive`, so the time between two of them is not theirs."""
    cold = np.zeros(len(owners), bool)
    for lane in factorize(owners.lane[counted])[0]:
        rows = np.flatnonzero(counted & (owners.lane == lane))
        cold[rows[: _cold_count(_paces(activity, owners, rows, arrive))]] = True
    # Somebody waited for a cold request, so it stays in the statistics unless it hides what bounds the others.
    if arrive and cold.any() and _largest_part(activity, owners, counted) == _largest_part(activity, owners, counted & ~cold):
        cold[:] = False
    return cold


def _paces(activity: Activity, owners: Owners, rows: Ints, arrive: bool) -> Ints:
    """How much later each unit ends than the one before it, which leaves out its queueing behind that one."""
    spans = owners.spans[rows]
    first_work = int(owners.work_starts(activity)[rows[0]])
    begins = max(int(spans.start[0]), earlier_work_ends(activity, int(spans.start[0]), first_work))
    ends = np.maximum.accumulate(spans.end)
    since = np.append(min(begins, int(ends[0])), ends[:-1])
    # Nor is the time of a unit that is left out between two.
    after_a_hole = np.diff(np.searchsorted(np.flatnonzero(owners.lane == owners.lane[rows[0]]), rows), prepend=-1) > 1
    return ends - np.where(after_a_hole | arrive, np.maximum(since, spans.start), since)


def _cold_count(paces: Ints) -> int:
    most = min(_MOST_UNITS, int(_MOST_SHARE * len(paces)))
    for count in range(most, 0, -1):
        later = paces[count:]
        rank = nearest_rank(len(later), _NEARLY_ALL_PERCENT)
        if paces[count - 1] > _SLOWER * np.partition(later, rank)[rank] > 0:
            added = int(paces[:count].sum()) - count * median(later)
            return count if added > _ADDED_SHARE * (int(paces.sum()) - added) else 0
    return 0


def _largest_part(activity: Activity, owners: Owners, chosen: Mask) -> int:
    """The kind of operation on which the chosen owners spend most time, or one past the last kind for none."""
    ops, own = activity.ops, owners.ops_of(chosen)
    by_kind = sum_by(ops.kind[own], ops.spans[own].lengths, len(Kind))
    return int(np.argmax([*by_kind, owners.spans[chosen].total - by_kind.sum()]))
