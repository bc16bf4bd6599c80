"""Ties requests to the batches that list their ids.

Algorithm: every (id, batch) that a batch lists is packed into one integer, and these are sorted. One id's batches
then lie together in order of start, so each request finds its own with two binary searches. If id 7 is listed by
batches 2, 3 and 9, and is held first by a request that lives through batches 1-4 and then by another, the first gets
2 and 3, and the second gets 9.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from tracekit.align.requests.ids import Listed
from tracekit.align.requests.membership import Membership
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import (
    AFTER_ALL,
    BEFORE_ALL,
    Ints,
    expand,
    factorize,
    gather,
    mask_of,
    run_heads,
    run_tails,
    search,
    take,
)
from tracekit.core.blocks import by_blocks, in_parallel
from tracekit.core.columns import narrowed
from tracekit.core.intervals import Intervals

# Takes a slice of some batches, and gives every id that they list.
Lister = Callable[[slice], Listed]

_BATCHES_AT_ONCE = 1000
# A packed entry has the id's code above these bits, and the batch's row in them.
_BATCH_BITS = 32
# The first and the last batch are always pairs, so a chain saves nothing up to this many.
_PAIRED_BATCHES = 2


def by_ids(requests: Intervals, ids: pl.Series, batches: Owners, rows: Ints, listed_by: Lister) -> Membership:
    """Each request gets the batches of `rows` that list its id. Ids may be reused, so time tells holders apart."""
    known = pl.Enum(ids.drop_nulls().unique(maintain_order=True))
    code = _codes(ids, known)
    entries = _packed_entries(known, rows, listed_by)
    batch_of_entry = by_blocks(lambda block: entries[block].astype(np.int32), len(entries))

    def first_entry_from(times: Ints) -> Ints:
        return search(entries, code << _BATCH_BITS | np.searchsorted(batches.host.start, times))

    # A batch that starts after its request has ended still belongs to it, until the id is used again.
    first = first_entry_from(requests.start)
    stop = first_entry_from(np.maximum(requests.end, _next_use(code, requests.start)))

    # A request can join a batch whose range is already open. That batch might instead be the last holder's of the
    # same id, so it counts only if there is no other holder, or the request would have no batch at all.
    previous_has_same_id = take(entries, first - 1, BEFORE_ALL) >> _BATCH_BITS == code
    previous_is_open = batches.host.end[take(batch_of_entry, first - 1, 0)] > requests.start
    is_only_holder = np.bincount(code + 1)[code + 1] == 1
    has_no_batch = first == stop
    first -= previous_has_same_id & previous_is_open & (is_only_holder | has_no_batch)
    return _membership(Intervals(first, stop), batch_of_entry, batches)


def _codes(texts: pl.Series, known: pl.Enum) -> Ints:
    """Each id's position among the known ones, or -1."""
    return texts.cast(known, strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def _packed_entries(known: pl.Enum, rows: Ints, listed_by: Lister) -> Ints:
    """Each listed id with its batch, sorted and distinct. Integers sort several times faster than rows do."""

    def pack(head: int) -> Ints:
        listed = listed_by(slice(head, head + _BATCHES_AT_ONCE))
        code = _codes(listed.texts, known)
        # Neighbouring batches hold few ids, and numpy sorts narrow integers in linear time.
        order = np.argsort(narrowed(factorize(code)[1]).take(listed.code), kind="stable")
        packed = ((code << _BATCH_BITS).take(listed.code) | rows[head:].take(listed.batch)).take(order)
        # Unknown ids are negative, and so come first.
        return packed[np.count_nonzero(packed < 0) :]

    entries = np.concatenate(in_parallel(pack, range(0, max(len(rows), 1), _BATCHES_AT_ONCE)))
    # The stable sort merges the sorted parts.
    entries.sort(kind="stable")
    distinct = run_heads(entries)
    return entries if distinct.all() else entries[distinct]


def _next_use(code: Ints, start: Ints) -> Ints:
    """By request: when the next request with its id starts."""
    order = np.lexsort((start, code))
    followed = np.flatnonzero(~run_tails(code[order]))
    next_start = np.full(len(code), AFTER_ALL)
    next_start[order[followed]] = start[order[followed + 1]]
    return next_start


def _membership(runs: Intervals, batch_of_entry: Ints, batches: Owners) -> Membership:
    """`runs` gives each request's entries. Where they are consecutive batches of one process, the chain holds them."""
    chain = np.flatnonzero(mask_of(batch_of_entry, len(batches)))
    chain = chain[np.argsort(batches.pid[chain], kind="stable")]
    lane = factorize(batches.pid[chain])[1]

    # If a batch outlasts a later one, its share of time depends on who its members are, and no chain can serve all.
    done = np.maximum(batches.work_end, batches.spans.start)[chain]
    ends_out_of_order = np.any((done[1:] < done[:-1]) & (lane[1:] == lane[:-1]))
    if ends_out_of_order or runs.total <= _PAIRED_BATCHES * len(runs):
        request, entry = expand(runs.start, runs.end)
        return Membership.of_pairs(request, batch_of_entry[entry], len(runs))

    place_of_batch = np.zeros(len(batches), np.int32)
    place_of_batch[chain] = np.arange(len(chain))
    place = gather(place_of_batch, batch_of_entry)
    chained = _unbroken(runs, place, lane)
    between = Intervals(np.zeros(len(runs), np.int64), np.zeros(len(runs), np.int64))
    between.start[chained] = place[runs.start[chained]] + 1
    between.end[chained] = place[runs.end[chained] - 1]

    # A chained request keeps two pairs, of which the second is moved to its last entry.
    stop = runs.end.copy()
    stop[chained] = runs.start[chained] + _PAIRED_BATCHES
    request, entry = expand(runs.start, stop)
    is_last = run_tails(request)
    entry[is_last] = runs.end[request[is_last]] - 1
    return Membership(request, batch_of_entry[entry], between, chain, lane)


def _unbroken(runs: Intervals, place: Ints, lane: Ints) -> Ints:
    """The requests with many batches that skip none of their lane. `place` is each entry's position in the chain."""
    long = np.flatnonzero(runs.lengths > _PAIRED_BATCHES)
    first, last = runs.start[long], runs.end[long] - 1
    jumps = np.flatnonzero(by_blocks(lambda block: place[1:][block] - place[block] != 1, len(place) - 1))
    has_no_jump = np.searchsorted(jumps, first) == np.searchsorted(jumps, last)
    return long[has_no_jump & (lane[place[first]] == lane[place[last]])]
