"""Finds lanes that run in lock-step, and pairs their ranges or periods into steps.

Algorithm: each lane is tried against the first lane, the *leader*, of every group so far. Two owners are partners if
each one's end is the nearest to the other's, since collectives align ends and not starts. The lane joins the group
if nearly all its owners have a partner at a steady distance.

    leader ends   100   200   300   400
    other ends    103   203   304         partners for three, so a rank whose last step was cut off
    third ends    130   247   364         the distance grows, so a replica, which starts a group of its own
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.candidates import MIN_REPEATS
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import Ints, Mask, factorize, max_by, median, run_heads, sum_by, take
from tracekit.core.intervals import touches, union
from tracekit.core.ratios import MOST
from tracekit.schema.vocabulary import Kind

# The share of owners that must have a close partner. A few may stall on one rank alone.
_PAIRED_SHARE = 0.9
# Each of the capture's two edges may cut one step of one rank.
_CUT_BY_EDGES = 2
# Ranks whose steps are within this share of the longest took the same time.
_ABOUT_AS_LONG = 0.99
# How far partners' ends may stray from their usual distance, as a share of the cycle, where both communicate.
_DRIFT_WITH_COMMUNICATION = 0.25
# How far apart they may be, as a share of a step, where no collective proves a tie.
_OFFSET_WITHOUT = 0.1
# Between tied ranks, the offset scatters about as much over the run as from one step to the next.
_WANDERING = 2


@dataclass(frozen=True)
class Steps:
    """Every array has a row for each owner. Without ranks, each owner is a step of its own."""

    # The row of the leader's owner in the same step.
    step: Ints
    # How many owners that step should have.
    ranks: Ints
    # The owner's time in collectives.
    communication_ns: Ints
    # Whether processes share steps. The GPUs of one process can share them too, but are no ranks.
    any_ranks: bool = False

    def slowest(self, owners: Owners) -> Mask:
        """One owner for each step. Ranks end together, so of those about as long, it is the one that waited least."""
        lengths = owners.spans.lengths
        about_longest = lengths >= _ABOUT_AS_LONG * self.worst(lengths)
        order = np.lexsort((owners.pid, -lengths, self.communication_ns, ~about_longest, self.step))
        chosen = np.zeros(len(owners), bool)
        chosen[order[run_heads(self.step[order])]] = True
        return chosen

    def worst(self, values: Ints) -> Ints:
        """For each owner, the greatest value in its step."""
        return max_by(self.step, values, len(self.step))[self.step]

    def incomplete(self, eligible: Mask) -> Mask:
        """The owners whose step lacks a rank."""
        return np.bincount(self.step[eligible], minlength=len(self.step))[self.step] < self.ranks


class _Partners(NamedTuple):
    """Rows of owners. Those at the same index are partners."""

    mine: Ints
    leaders: Ints


def find_steps(activity: Activity, owners: Owners, eligible: Mask, within_process: bool = True) -> Steps:
    """`within_process` lets the lanes of one process share steps, as where it has a thread for each GPU."""
    step = np.arange(len(owners))
    ranks = np.ones(len(owners), np.int32)
    lanes = factorize(owners.lane[eligible])[0]
    if len(lanes) < 2:
        return Steps(step, ranks, np.zeros(len(owners), np.int64))

    signs = _Signs(activity, owners)
    groups: list[list[Ints]] = []
    for lane in lanes:
        rows = np.flatnonzero(eligible & (owners.lane == lane))
        rows = rows[np.argsort(owners.spans.end[rows], kind="stable")]
        for group in groups:
            may_join = within_process or all(owners.pid[member[0]] != owners.pid[rows[0]] for member in group)
            if may_join and (partners := _partners_in_lock_step(owners, signs, rows, group[0])):
                step[partners.mine] = partners.leaders
                group.append(rows)
                break
        else:
            groups.append([rows])
    for group in groups:
        ranks[np.concatenate(group)] = len(group)
    return Steps(step, ranks, signs.communication_ns, any_ranks=bool(np.any(owners.pid != owners.pid[step])))


def _partners_in_lock_step(owners: Owners, signs: "_Signs", rows: Ints, leader: Ints) -> _Partners | None:
    my_whole, leaders_whole = rows[owners.whole[rows]], leader[owners.whole[leader]]
    whole = _nearest_ends(owners, my_whole, leaders_whole)
    needed = _PAIRED_SHARE * (max(len(my_whole), len(leaders_whole)) - _CUT_BY_EDGES)
    if len(whole.mine) < max(MIN_REPEATS, needed) or not signs.in_lock_step(whole):
        return None
    # Steps that an edge cut end at odd times, so they pair last and cannot steal a partner.
    cut = _nearest_ends(owners, rows[~np.isin(rows, whole.mine)], leader[~np.isin(leader, whole.leaders)])
    mine, leaders = owners.spans[cut.mine], owners.spans[cut.leaders]
    together = (mine.start < leaders.end) & (leaders.start < mine.end)
    return _Partners(np.append(whole.mine, cut.mine[together]), np.append(whole.leaders, cut.leaders[together]))


def _nearest_ends(owners: Owners, rows: Ints, leader: Ints) -> _Partners:
    """The owners of two lanes, each sorted by end, whose ends are each other's nearest."""
    if not len(rows) or not len(leader):
        return _Partners(rows[:0], rows[:0])
    my_ends, leaders_ends = owners.spans.end[rows], owners.spans.end[leader]
    nearest_leader = _nearest(leaders_ends, my_ends)
    mutual = _nearest(my_ends, leaders_ends)[nearest_leader] == np.arange(len(rows))
    return _Partners(rows[mutual], leader[nearest_leader[mutual]])


def _nearest(sorted_times: Ints, times: Ints) -> Ints:
    midpoints = sorted_times[:-1] + np.diff(sorted_times) // 2
    return np.searchsorted(midpoints, times)


class _Signs:
    """What shows that the partners of two lanes belong to the same steps."""

    def __init__(self, activity: Activity, owners: Owners) -> None:
        ops = activity.ops
        collectives = np.flatnonzero(ops.kind == Kind.COMMUNICATION)
        self._owners = owners
        self._name = take(activity.ranges.name, owners.range_row, -1)
        self._collectives = ops.spans[collectives]
        self._collective_owner = owners.of_op[collectives]
        self._device = max_by(owners.of_op, ops.device, len(owners) + 1)[:-1]
        self.communication_ns = sum_by(self._collective_owner, self._collectives.lengths, len(owners) + 1)[:-1]

    def in_lock_step(self, partners: _Partners) -> bool:
        both_communicate = all(np.mean(self.communication_ns[side] > 0) >= MOST for side in partners)
        close = self._keep_their_distance(partners) if both_communicate else self._end_together(partners)
        return bool(close.mean() >= _PAIRED_SHARE)

    def _keep_their_distance(self, partners: _Partners) -> Mask:
        offsets = self._offsets(partners)
        steady = np.abs(offsets - median(offsets)) <= _DRIFT_WITH_COMMUNICATION * self._cycle(partners)
        # Two groups of ranks communicate too, but never with each other. Stages of a pipeline may not meet either,
        # yet they have the same names and do not wander apart.
        wanders = offsets.std() > _WANDERING * np.diff(offsets).std()
        doubtful = wanders or self._same_name(partners).mean() < MOST
        return steady & (not doubtful or self._collectives_meet(partners))

    def _end_together(self, partners: _Partners) -> Mask:
        owners, (mine, leaders) = self._owners, partners
        working = owners.has_work[mine] & owners.has_work[leaders]
        apart = np.abs(self._offsets(partners))
        # Collectives inside whole graphs are unseen, and still make the device work end together.
        apart[working] = np.minimum(apart, np.abs(owners.work_end[mine] - owners.work_end[leaders]))[working]
        step_ns = min(self._cycle(partners), median(owners.spans[leaders].lengths))
        on_other_gpus = ~working | (self._device[mine] != self._device[leaders])
        return (apart <= _OFFSET_WITHOUT * step_ns) & self._same_name(partners) & on_other_gpus

    def _collectives_meet(self, partners: _Partners) -> bool:
        """Whether most collectives of one side run while one of the other's does."""
        mine, leaders = (self._collectives[np.isin(self._collective_owner, side)] for side in partners)
        return bool(touches(mine, union(leaders)).mean() >= MOST)

    def _offsets(self, partners: _Partners) -> Ints:
        return self._owners.spans.end[partners.mine] - self._owners.spans.end[partners.leaders]

    def _cycle(self, partners: _Partners) -> int:
        return median(np.diff(self._owners.spans.end[partners.leaders]))

    def _same_name(self, partners: _Partners) -> Mask:
        return self._name[partners.mine] == self._name[partners.leaders]
