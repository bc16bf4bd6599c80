"""Adopts the launches that fall between two ranges of one thread, such as the copies around an enqueue."""

import numpy as np

from tracekit.align.events.activity import Operations
from tracekit.core.arrays import Ints, max_by, min_by, run_heads, sort_order, take
from tracekit.core.intervals import Intervals
from tracekit.core.sequences import group_hashes
from tracekit.schema.vocabulary import Kind


def widen(ops: Operations, of_op: Ints, launched_at: Ints, ranges: Intervals, thread: Ints, always: bool) -> bool:
    """Updates `of_op`, and says whether it adopted anything. Launches and ranges are on the threads' axis."""
    strays = np.flatnonzero((of_op < 0) & np.isin(ops.thread, thread))
    if not len(strays):
        return False
    strays = strays[sort_order(launched_at[strays], ops.spans.start[strays])]
    # All operations of one call, such as a graph's nodes, go where the first one goes.
    leads = run_heads(ops.call[strays])
    launches = strays[leads]
    kind, launcher = ops.kind[launches], ops.thread[launches]
    following = np.searchsorted(ranges.start, launched_at[launches], "right")
    has_previous = take(thread, following - 1, -1) == launcher
    has_next = np.append(thread, -1)[following] == launcher
    inner = np.flatnonzero(has_previous & has_next)
    if not len(inner):
        return False

    gap = following[inner]
    heads = np.flatnonzero(run_heads(gap))
    _, first_seen, seen = np.unique(group_hashes(kind[inner], heads), return_index=True, return_counts=True)
    gap_count = np.count_nonzero(~run_heads(thread))
    if not always and 2 * seen.max() <= gap_count:
        return False

    place = np.arange(len(inner))
    last_out = max_by(gap, np.where(kind[inner] == Kind.TRANSFER_OUT, place, -1), len(ranges))
    opens_next = (kind[inner] == Kind.TRANSFER_IN) & (place > last_out[gap])
    goes_next = place >= min_by(gap[opens_next], place[opens_next], len(ranges))[gap]
    owner = np.full(len(launches), -1)
    owner[inner] = np.where(goes_next, gap, gap - 1)

    if seen.max() >= gap_count - len(heads):
        usual = gap == gap[heads[first_seen[seen.argmax()]]]
        lead_in, lead_out = kind[inner[usual & goes_next]], kind[inner[usual & ~goes_next]]
        before, after = np.flatnonzero(~has_previous)[::-1], np.flatnonzero(~has_next)
        fitting = before[_fits(kind[before], launcher[before], lead_in[::-1])]
        owner[fitting] = following[fitting]
        fitting = after[_fits(kind[after], launcher[after], lead_out)]
        owner[fitting] = following[fitting] - 1
    of_op[strays] = owner[np.cumsum(leads) - 1]
    return True


def _fits(kind: Ints, launcher: Ints, pattern: Ints) -> Ints:
    """The leading launches of each thread that follow the pattern."""
    heads = run_heads(launcher)
    group = np.cumsum(heads) - 1
    place = np.arange(len(kind)) - np.flatnonzero(heads)[group]
    breaks = kind != np.append(pattern, -1)[np.minimum(place, len(pattern))]
    return np.flatnonzero(place < min_by(group[breaks], place[breaks], len(kind))[group])
