"""Which batches served each request, and which part of each batch counts toward it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracekit.align.units.owners import Owners
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, run_tails
from tracekit.core.intervals import Intervals, Lanes


@dataclass(frozen=True)
class Membership:
    """The batches of each request. A batch is a row of `Owners`.

    Under continuous batching a request takes part in hundreds of batches, and a list of all pairs would grow with
    requests times batches. So only its first and last batch are listed as pairs, and those between them are a run of
    one shared `chain`. A request in batches 3, 4, 5, 6 and 7 has the pairs (r, 3) and (r, 7), and its `between`
    selects 4, 5 and 6 from the chain.
    """

    # By pair: its request and its batch. Pairs are sorted by request, and then by the batch's start.
    request: Ints
    batch: Ints
    # By request: its run of the chain, as positions in `chain`. Empty if it has at most two batches.
    between: Intervals
    # Batches in order of start, one replica after another.
    chain: Ints
    # By position in `chain`: the replica, counted from 0.
    chain_lane: Ints

    @staticmethod
    def of_pairs(request: Ints, batch: Ints, request_count: int) -> "Membership":
        """With every pair listed, and no chain."""
        zeros = np.zeros(request_count, np.int64)
        return Membership(request, batch, Intervals(zeros, zeros), zeros[:0], zeros[:0])

    def batch_counts(self) -> Ints:
        """By request: how many batches served it."""
        return np.bincount(self.request, minlength=len(self.between)) + self.between.lengths

    def member_counts(self, batch_count: int) -> Ints:
        """By batch: how many requests it served."""
        joining = np.bincount(self.between.start, minlength=len(self.chain) + 1)
        leaving = np.bincount(self.between.end, minlength=len(self.chain) + 1)
        counts = np.bincount(self.batch, minlength=batch_count)
        counts[self.chain] += np.cumsum(joining - leaving)[:-1]
        return counts

    def select(self, rows: Ints) -> "Membership":
        """The membership of some requests, given in rising order."""
        renumbered = np.full(len(self.between), -1)
        renumbered[rows] = np.arange(len(rows))
        kept = renumbered[self.request] >= 0
        return Membership(
            renumbered[self.request[kept]], self.batch[kept], self.between[rows], self.chain, self.chain_lane
        )


class Shares(NamedTuple):
    """The stretches of the capture's time that batches give to their members. One member's never overlap."""

    # By pair.
    paired: Intervals
    # By position in the chain.
    chained: Intervals


def lanes_around(lane_count: int, *spans: Intervals) -> Lanes:
    """Equal lanes, each wide enough for all of the spans."""
    filled = [part for part in spans if len(part)]
    low = min((int(part.start.min()) for part in filled), default=0)
    high = max((int(part.end.max()) for part in filled), default=0)
    return Lanes.alike(lane_count, low, high)


def take_turns(group: Ints, batch: Ints, batches: Owners) -> Intervals:
    """Cuts the batches of each group, which come in order of start, so that they do not overlap.

    The earlier of two counts until its last operation ends. If one spans 0-10 with work until 8, and the next spans
    5-20, they become 0-8 and 8-20.
    """
    spans = batches.spans[batch]
    if not len(batch):
        return spans
    # With each group on a lane of its own, one running maximum serves them all.
    shift = lanes_around(int(group[-1]) + 1, batches.spans).shift[group]
    work_end = np.maximum(batches.work_end[batch], spans.start)
    earlier_work_ends = np.append(BEFORE_ALL, np.maximum.accumulate(work_end + shift)[:-1]) - shift
    start = np.maximum(spans.start, earlier_work_ends)
    next_start = np.where(run_tails(group), AFTER_ALL, np.roll(start, -1))
    return Intervals(start, np.maximum(np.minimum(spans.end, next_start), start))


def share_out(membership: Membership, requests: Intervals, batches: Owners) -> Shares:
    request, between = membership.request, membership.between
    paired = take_turns(request, membership.batch, batches)
    chained = take_turns(membership.chain_lane, membership.chain, batches)

    # A request with a run of the chain has exactly two pairs, which must make room for that run.
    around_a_run = np.flatnonzero(between.lengths[request] > 0)
    first, last = around_a_run[::2], around_a_run[1::2]
    paired.end[first] = np.minimum(paired.end[first], chained.start[between.start[request[first]]])
    paired.start[last] = chained.start[between.end[request[last]]]
    paired.end[last] = np.maximum(paired.end[last], paired.start[last])
    return Shares(paired.clip(requests.start[request], requests.end[request]), chained)
