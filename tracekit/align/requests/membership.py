"""Finds the batches that served each request, and which part of each batch counts toward it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.align.units.owners import Owners
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask, expand, factorize, run_heads, run_tails, take
from tracekit.core.blocks import in_parallel
from tracekit.core.intervals import Intervals, Lanes

# Takes a slice of some batches, and gives every id that they list, each with its place in the slice.
Lister = Callable[[slice], tuple[Ints, pl.Series]]
_BATCHES_AT_ONCE = 1000


@dataclass(frozen=True)
class Membership:
    """Pairs of request and batch, sorted by request and then the batch's start.

    Under continuous batching only a request's first and last batch are paired with it. Those between them are the
    run `chain[between.start:between.end]`, so nothing here grows with requests times batches.
    """

    request: Ints
    batch: Ints
    between: Intervals
    chain: Ints
    chain_lane: Ints

    def batch_counts(self) -> Ints:
        return np.bincount(self.request, minlength=len(self.between)) + self.between.lengths

    def member_counts(self, batch_count: int) -> Ints:
        steps = np.bincount(self.between.start, minlength=len(self.chain) + 1)
        steps -= np.bincount(self.between.end, minlength=len(self.chain) + 1)
        counts = np.bincount(self.batch, minlength=batch_count)
        counts[self.chain] += np.cumsum(steps)[:-1]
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
    """The stretch of time that each pair, and each batch of the chain, gives to a member. They never overlap."""

    paired: Intervals
    chained: Intervals


def _pairs_only(request: Ints, batch: Ints, request_count: int) -> Membership:
    nothing = np.zeros(request_count, np.int64)
    return Membership(request, batch, Intervals(nothing, nothing), nothing[:0], nothing[:0])


def _axis(lane_count: int, *spans: Intervals) -> Lanes:
    filled = [part for part in spans if len(part)]
    low = min((int(part.start.min()) for part in filled), default=0)
    high = max((int(part.end.max()) for part in filled), default=0)
    return Lanes.alike(lane_count, low, high)


def by_ids(requests: Intervals, ids: pl.Series, batches: Owners, rows: Ints, listed_by: Lister) -> Membership:
    """Each request gets the batches of `rows` that list its id. Ids may be reused, so time tells holders apart."""
    known = pl.Enum(ids.drop_nulls().unique(maintain_order=True))
    key = _positions(ids, known)

    def pairs(head: int) -> Ints:
        """Each id with its batch in one integer, which sorts several times faster than rows do."""
        batch, listed = listed_by(slice(head, head + _BATCHES_AT_ONCE))
        packed = _positions(listed, known) << 32 | rows[head + batch]
        return packed[packed >= 0]

    packed = np.concatenate(in_parallel(pairs, range(0, max(len(rows), 1), _BATCHES_AT_ONCE)))
    packed.sort()
    packed = packed if (heads := run_heads(packed)).all() else packed[heads]
    listing = packed.astype(np.int32)
    holders = np.lexsort((requests.start, key))
    next_holder = np.full(len(key), AFTER_ALL)
    followed = np.flatnonzero(~run_tails(key[holders]))
    next_holder[holders[followed]] = requests.start[holders[followed + 1]]
    first, stop = (
        np.searchsorted(packed, key << 32 | np.searchsorted(batches.host.start, times))
        for times in (requests.start, np.maximum(requests.end, next_holder))
    )
    # A request can join a batch whose range is already open.
    earlier = take(listing, first - 1, 0)
    joins = (take(packed, first - 1, BEFORE_ALL) >> 32 == key) & (batches.host.end[earlier] > requests.start)
    first -= joins & ((first == stop) | (np.bincount(key + 1)[key + 1] == 1))
    return _chained(Intervals(first, stop), listing, batches)


def _chained(runs: Intervals, listing: Ints, batches: Owners) -> Membership:
    """Each request has a run of `listing`. An unbroken run of one process's batches becomes part of the chain."""
    listed = np.zeros(len(batches), bool)
    listed[listing] = True
    chain = np.flatnonzero(listed)
    chain = chain[np.argsort(batches.pid[chain], kind="stable")]
    lane, done = factorize(batches.pid[chain])[1], np.maximum(batches.work_end, batches.spans.start)[chain]
    # If a batch outlasts a later one, its share would depend on who its members are.
    if runs.total <= 2 * len(runs) or np.any((done[1:] < done[:-1]) & (lane[1:] == lane[:-1])):
        request, position = expand(runs.start, runs.end)
        return _pairs_only(request, listing[position], len(runs))
    place_in_chain = np.zeros(len(batches), np.int32)
    place_in_chain[chain] = np.arange(len(chain))
    place, long = place_in_chain[listing], np.flatnonzero(runs.lengths > 2)
    heads, tails, jumps = runs.start[long], runs.end[long] - 1, np.flatnonzero(np.diff(place) != 1)
    unbroken = np.searchsorted(jumps, heads) == np.searchsorted(jumps, tails)
    unbroken &= lane[place[heads]] == lane[place[tails]]
    between, stop = Intervals(*np.zeros((2, len(runs)), np.int64)), runs.end.copy()
    chosen = long[unbroken]
    between.start[chosen], between.end[chosen] = place[heads[unbroken]] + 1, place[tails[unbroken]]
    stop[chosen] = runs.start[chosen] + 2
    request, position = expand(runs.start, stop)
    position[run_tails(request)] = runs.end[request[run_tails(request)]] - 1
    return Membership(request, listing[position], between, chain, lane)


def _positions(texts: pl.Series, known: pl.Enum) -> Ints:
    return texts.cast(known, strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def by_time(requests: Intervals, pid: Ints, batches: Owners, eligible: Mask, every: bool, pooled: bool) -> Membership:
    """Each request gets the last batch, or every batch, inside its lifetime.

    Where every request's process has batches of its own, they are replicas and only those count, unless `pooled`.
    """
    chain = np.flatnonzero(eligible)
    lane, chain_lane = np.zeros(len(requests), np.int32), np.zeros(len(chain), np.int32)
    if not pooled and np.isin(pid, batches.pid[chain]).all():
        chain = chain[np.argsort(batches.pid[chain], kind="stable")]
        pids, chain_lane = factorize(batches.pid[chain])
        lane[:] = np.searchsorted(pids, pid)
    axis = _axis(int(chain_lane.max(initial=0)) + 1, requests, batches.spans)
    placed, shift = axis.place(lane, requests), axis.shift[chain_lane]
    first = np.searchsorted(np.maximum.accumulate(batches.host.start[chain] + shift), placed.start)

    def stop_of(ends: Ints) -> Ints:
        return np.searchsorted(np.minimum.accumulate((ends[chain] + shift)[::-1])[::-1], placed.end, "right")

    # A batch has served a request only once its device work is done, however early or late its range closes.
    done = np.where(batches.has_work, batches.work_end, batches.host.end)
    stop = stop_of(done)
    stop = np.where(stop > first, stop, stop_of(batches.host.end))
    served = np.flatnonzero(stop > first)
    if not every:
        # Where instances run side by side, the reply follows the batch that ended last, not the one that began last.
        order = np.argsort(done[chain] + shift, kind="stable")
        ended = take(order, np.searchsorted((done[chain] + shift)[order], placed.end[served], "right") - 1, -1)
        last = np.where(ended >= first[served], ended, stop[served] - 1)
        return _pairs_only(served, chain[last], len(requests))
    several = np.flatnonzero(stop > first + 1)
    request, position = np.concatenate([several, served]), np.concatenate([first[several], stop[served] - 1])
    order = np.argsort(request, kind="stable")
    inner = np.minimum(first + 1, len(chain))
    return Membership(
        request[order], chain[position[order]], Intervals(inner, np.maximum(stop - 1, inner)), chain, chain_lane
    )


def _take_turns(group: Ints, batch: Ints, batches: Owners) -> Intervals:
    """Where a group's batches overlap, the earlier one counts until its last operation ends."""
    spans = batches.spans[batch]
    if not len(batch):
        return spans
    shift = _axis(int(group[-1]) + 1, batches.spans).shift[group]
    busy_until = np.maximum.accumulate(np.maximum(batches.work_end[batch], spans.start) + shift)
    start = np.maximum(spans.start, np.append(BEFORE_ALL, busy_until[:-1]) - shift)
    end = np.minimum(spans.end, np.where(run_tails(group), AFTER_ALL, np.roll(start, -1)))
    return Intervals(start, np.maximum(end, start))


def share_out(membership: Membership, requests: Intervals, batches: Owners) -> Shares:
    request, between = membership.request, membership.between
    paired = _take_turns(request, membership.batch, batches)
    chained = _take_turns(membership.chain_lane, membership.chain, batches)
    long = np.flatnonzero(between.lengths[request] > 0)
    heads, tails = long[::2], long[1::2]
    paired.end[heads] = np.minimum(paired.end[heads], chained.start[between.start[request[heads]]])
    paired.start[tails] = chained.start[between.end[request[tails]]]
    paired.end[tails] = np.maximum(paired.end[tails], paired.start[tails])
    return Shares(paired.clip(requests.start[request], requests.end[request]), chained)
