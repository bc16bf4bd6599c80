"""Each request's terms, and the details of any group of requests, from the owners' segments."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.align.requests.membership import Membership, Shares, share_out
from tracekit.analysis.latency.details import Reason
from tracekit.analysis.latency.segments import Segments
from tracekit.core.arrays import Ints, Mask, prefix_sums, run_heads, run_tails, sum_by
from tracekit.core.blocks import block_slices
from tracekit.core.intervals import Intervals, Lanes, RunningTotal, concat, depth, union
from tracekit.schema.vocabulary import Term

# Takes spans on the owners' axis, with their owners, and gives the time that a group's requests spend in each.
Weigh = Callable[[Intervals, Ints], Ints]


class Charging(Protocol):
    """How owners' time becomes requests' time."""

    cuts: Ints

    def terms(self, segments: Segments) -> Ints:
        """Nanoseconds by request and term."""

    def weigher(self, chosen: Mask) -> Weigh: ...

    def details(self, segments: Segments, chosen: Mask) -> list[Ints]:
        """For each term, the chosen requests' nanoseconds by detail."""


def charging_for(alignment: Alignment, axis: Lanes) -> Charging:
    membership = alignment.requests.membership
    return Shared(alignment, membership, axis) if membership else Direct(alignment.requests.owner, axis)


def _by_detail(segments: Segments, term: Term, weigh: Weigh) -> Ints:
    block = segments.blocks[term]
    sums = np.zeros(segments.details.count, np.int64)
    for rows in block_slices(len(block.owner)):
        np.add.at(sums, block.detail[rows], weigh(block.spans[rows], block.owner[rows]))
    return sums


class Direct:
    """Each request is an owner."""

    def __init__(self, owner: Ints, axis: Lanes) -> None:
        self._owner, self._axis = owner, axis
        self.cuts = np.zeros(0, np.int64)

    def terms(self, segments: Segments) -> Ints:
        return segments.totals[self._owner]

    def weigher(self, chosen: Mask) -> Weigh:
        included = np.zeros(len(self._axis.extents), bool)
        included[self._owner[chosen]] = True
        return lambda spans, owner: spans.lengths * included.take(owner)

    def details(self, segments: Segments, chosen: Mask) -> list[Ints]:
        weigh = self.weigher(chosen)
        return [_by_detail(segments, term, weigh) for term in Term]


class Shared:
    """Requests share batches. A member's terms are differences of running totals, plus its own waits."""

    def __init__(self, alignment: Alignment, membership: Membership, axis: Lanes) -> None:
        self._membership, self._axis = membership, axis
        requests, request = alignment.requests, membership.request
        shares = share_out(membership, requests.spans, alignment.owners)
        self._paired = axis.place(membership.batch, shares.paired)
        self._chained = axis.place(membership.chain, shares.chained)
        self._first, self._last = run_heads(request), run_tails(request)
        self._whole = self._paired.lengths == axis.extents.lengths[membership.batch]
        partial = concat([self._paired[~self._whole], self._chained])
        self.cuts = np.concatenate([partial.start, partial.end])

        served = sum_by(request, shares.paired.lengths, len(requests)) + self._over_chain(shares.chained.lengths)
        self._after = np.zeros(len(requests), np.int64)
        self._after[request[self._last]] = requests.spans.end[request[self._last]] - shares.paired.end[self._last]
        unserved = membership.batch_counts() == 0
        self._unbatched = requests.spans.lengths * unserved
        self._dwell = requests.spans.lengths - served - self._after - self._unbatched
        self._between = np.zeros(len(requests), np.int64)
        self._between[request[self._first]] = self._between_batches(alignment, shares, served)
        self._dwell -= self._between
        if not alignment.source.batched:
            # The time before a logged request reaches its own range is not a wait for a batch.
            self._unbatched, self._dwell = self._unbatched + self._dwell, np.zeros_like(self._dwell)

    def _between_batches(self, alignment: Alignment, shares: Shares, served: Ints) -> Ints:
        """For each request with a batch, the host's time from one of its batches to the next.

        It was admitted by then, so it only waits for a batch while one runs without it, as after a pre-emption.
        """
        admitted = Intervals(shares.paired.start[self._first], shares.paired.end[self._last])
        outside_own = admitted.lengths - served[self._membership.request[self._first]]
        if alignment.source.membership != "ids" or not outside_own.any():
            return outside_own
        in_any_batch = RunningTotal(union(alignment.owners.spans)).within(admitted)
        return np.minimum(outside_own, admitted.lengths - in_any_batch)

    def _over_chain(self, values: Ints) -> Ints:
        running, between = prefix_sums(values), self._membership.between
        return running[between.end] - running[between.start]

    def _own_waits(self) -> list[tuple[Term, Reason, Ints]]:
        return [
            (Term.DWELL, Reason.WAITING_FOR_A_BATCH, self._dwell),
            (Term.HOST_GAP, Reason.BETWEEN_BATCHES, self._between),
            (Term.HOST_POST, Reason.AFTER_THE_BATCH, self._after),
            (Term.HOST_PRE, Reason.HOST_CODE, self._unbatched),
        ]

    def terms(self, segments: Segments) -> Ints:
        request, count = self._membership.request, len(self._dwell)
        terms, totals = np.zeros((count, len(Term)), np.int64), segments.totals
        partial = np.flatnonzero(~self._whole)
        for term, block in zip(Term, segments.blocks, strict=True):
            if not len(block.spans):
                continue
            running = RunningTotal(block.spans[np.argsort(block.spans.start, kind="stable")])
            paired = totals[:, term][self._membership.batch]
            paired[partial] = running.within(self._paired[partial])
            total = sum_by(request, paired, count) + self._over_chain(running.within(self._chained))
            # Between a member's first and last operation, a batch's own lead-in and tail are gaps.
            edge = self._edge_pairs(term)
            kept = total if edge is None else sum_by(request[edge], paired[edge], count)
            terms[:, term] += kept
            terms[:, Term.HOST_GAP] += total - kept
        for term, _, waits in self._own_waits():
            terms[:, term] += waits
        return terms

    def _edge_pairs(self, term: Term) -> Mask | None:
        return {Term.HOST_PRE: self._first, Term.HOST_POST: self._last}.get(term)

    def weigher(self, chosen: Mask, edge: Mask | None = None) -> Weigh:
        membership = self._membership
        pairs = chosen[membership.request] if edge is None else chosen[membership.request] & edge
        between = membership.between[chosen & (edge is None)]
        size = len(membership.chain) + 1
        in_chain = np.cumsum(np.bincount(between.start, minlength=size) - np.bincount(between.end, minlength=size))
        in_whole = np.bincount(membership.batch[pairs & self._whole], minlength=len(self._axis.extents))
        partial = self._paired[pairs & ~self._whole]
        weights = np.concatenate([in_whole, in_chain[:-1], np.ones(len(partial), np.int64)])
        running = RunningTotal(*depth(concat([self._axis.extents, self._chained, partial]), weights))
        return lambda spans, owner: running.within(spans)

    def details(self, segments: Segments, chosen: Mask) -> list[Ints]:
        weigh = self.weigher(chosen)
        details = [_by_detail(segments, term, weigh) for term in Term]
        for term in (Term.HOST_PRE, Term.HOST_POST):
            kept = _by_detail(segments, term, self.weigher(chosen, self._edge_pairs(term)))
            details[Term.HOST_GAP] += details[term] - kept
            details[term] = kept
        for term, reason, waits in self._own_waits():
            details[term][reason] += waits[chosen].sum()
        return details
