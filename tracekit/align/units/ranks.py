"""Finds processes that run in lock-step, and pairs their ranges or periods into steps."""

from dataclasses import dataclass

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.candidates import MIN_REPEATS
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import Ints, Mask, factorize, max_by, median, run_heads, sum_by, take
from tracekit.core.intervals import touches, union
from tracekit.schema.vocabulary import Kind, Truncation

_PAIRED_SHARE, _ABOUT_AS_LONG = 0.9, 0.99
# How far partners' ends may stray, as a share of the cycle. Communication proves a tie, so it earns more slack.
_DRIFT_WITH_COMMUNICATION, _OFFSET_WITHOUT = 0.25, 0.1
# Between tied ranks, the offset scatters about as much over the run as from one step to the next.
_WANDERING = 2


@dataclass(frozen=True)
class Steps:
    """For each owner: its step, and how many ranks that step should have. Without ranks each owner is a step."""

    step: Ints
    ranks: Ints
    communication_ns: Ints

    @property
    def any_ranks(self) -> bool:
        return bool(np.any(self.ranks > 1))

    def slowest(self, owners: Owners) -> Mask:
        """Collectives make ranks end together. Of those about as long, the slowest is the one that waited least."""
        lengths = owners.spans.lengths
        close = lengths >= _ABOUT_AS_LONG * self.worst(lengths)
        order = np.lexsort((owners.pid, -lengths, self.communication_ns, ~close, self.step))
        chosen = np.zeros(len(owners), bool)
        chosen[order[run_heads(self.step[order])]] = True
        return chosen

    def worst(self, values: Ints) -> Ints:
        """For each owner, the greatest value in its step."""
        return max_by(self.step, values, len(self.step))[self.step]

    def incomplete(self, eligible: Mask) -> Mask:
        return np.bincount(self.step[eligible], minlength=len(self.step))[self.step] < self.ranks


def find_steps(activity: Activity, owners: Owners, eligible: Mask) -> Steps:
    step, ranks = np.arange(len(owners)), np.ones(len(owners), np.int32)
    lanes = factorize(owners.lane[eligible])[0]
    if len(lanes) < 2:
        return Steps(step, ranks, np.zeros(len(owners), np.int64))
    signs = _Signs(activity, owners)
    groups: list[list[Ints]] = []
    for lane in lanes:
        rows = np.flatnonzero(eligible & (owners.lane == lane))
        rows = rows[np.argsort(owners.spans.end[rows], kind="stable")]
        for group in groups:
            if all(owners.pid[member[0]] != owners.pid[rows[0]] for member in group):
                whole = [members[owners.truncation[members] == Truncation.NONE] for members in (rows, group[0])]
                mine, theirs = _pair(owners, *whole)
                if signs.in_lock_step(mine, theirs, max(map(len, whole))):
                    step[mine] = theirs
                    # Steps that an edge cut end at odd times, so they pair last and cannot steal a partner.
                    mine, theirs = _pair(owners, rows[~np.isin(rows, mine)], group[0][~np.isin(group[0], theirs)])
                    spans = owners.spans
                    together = (spans.start[mine] < spans.end[theirs]) & (spans.start[theirs] < spans.end[mine])
                    step[mine[together]] = theirs[together]
                    group.append(rows)
                    break
        else:
            groups.append([rows])
    for group in groups:
        ranks[np.concatenate(group)] = len(group)
    return Steps(step, ranks, signs.communication_ns)


def _nearest(sorted_times: Ints, times: Ints) -> Ints:
    return np.searchsorted(sorted_times[:-1] + np.diff(sorted_times) // 2, times)


def _pair(owners: Owners, rows: Ints, leader: Ints) -> tuple[Ints, Ints]:
    """Owners of two lanes that are each other's nearest. Collectives align ends, not starts."""
    if not len(rows) or not len(leader):
        return rows[:0], rows[:0]
    mine, theirs = owners.spans.end[rows], owners.spans.end[leader]
    nearest = _nearest(theirs, mine)
    paired = np.flatnonzero(_nearest(mine, theirs)[nearest] == np.arange(len(rows)))
    return rows[paired], leader[nearest[paired]]


class _Signs:
    """What shows that paired owners of two processes belong to one step."""

    def __init__(self, activity: Activity, owners: Owners) -> None:
        ops, count = activity.ops, len(owners) + 1
        collectives = np.flatnonzero(ops.kind == Kind.COMMUNICATION)
        self._owners, self._names = owners, take(activity.ranges.name, owners.range_row, -1)
        self._collectives, self._collective_owner = ops.spans[collectives], owners.of_op[collectives]
        self.communication_ns = sum_by(self._collective_owner, self._collectives.lengths, count)[:-1]
        self._device = max_by(owners.of_op, ops.device.astype(np.int64), count)[:-1]

    def in_lock_step(self, mine: Ints, theirs: Ints, most: int) -> bool:
        # Each edge of the capture may cut one step of one rank.
        if len(mine) < max(MIN_REPEATS, _PAIRED_SHARE * (most - 2)):
            return False
        owners, alike = self._owners, self._names[mine] == self._names[theirs]
        offsets, cycle = owners.spans.end[mine] - owners.spans.end[theirs], median(np.diff(owners.spans.end[theirs]))
        if all(np.mean(self.communication_ns[side] > 0) >= 0.5 for side in (mine, theirs)):
            close = np.abs(offsets - median(offsets)) <= _DRIFT_WITH_COMMUNICATION * cycle
            # Stages of a pipeline never meet either, but unlike separate groups they keep their distance.
            separate = alike.mean() < 0.5 or offsets.std() > _WANDERING * np.diff(offsets).std()
            close &= not separate or self._meet(mine, theirs)
        else:
            # Collectives inside whole graphs still make the device work end together.
            working = owners.has_work[mine] & owners.has_work[theirs]
            apart = np.where(working, np.abs(owners.work_end[mine] - owners.work_end[theirs]), np.abs(offsets))
            scale = min(cycle, median(owners.spans[theirs].lengths))
            close = (np.minimum(apart, np.abs(offsets)) <= _OFFSET_WITHOUT * scale) & alike
            close &= ~working | (self._device[mine] != self._device[theirs])
        return bool(close.mean() >= _PAIRED_SHARE)

    def _meet(self, mine: Ints, theirs: Ints) -> bool:
        """Whether most collectives of one side run while one of the other's does."""
        own, other = (self._collectives[np.isin(self._collective_owner, side)] for side in (mine, theirs))
        return bool(touches(own, union(other)).mean() >= 0.5)
