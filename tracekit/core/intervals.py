"""Half-open intervals of integer time. Every analysis takes its meaning of busy and idle from here.

A *cover* is an `Intervals` whose members are non-empty, disjoint and sorted, as `union` returns them.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tracekit.core.arrays import (
    AFTER_ALL,
    BEFORE_ALL,
    Ints,
    Mask,
    distinct,
    expand,
    gather,
    is_sorted,
    last_above,
    prefix_sums,
    run_heads,
    run_tails,
    search,
    sort_order,
)
from tracekit.core.blocks import by_blocks
from tracekit.core.errors import InputError

# Against a cover this many times as long, it pays to pick out the members that matter first.
_MUCH_LONGER = 8


@dataclass(frozen=True)
class Intervals:
    start: Ints
    end: Ints

    @staticmethod
    def of(*pairs: tuple[int, int]) -> "Intervals":
        columns = np.array(pairs, np.int64).reshape(-1, 2)
        return Intervals(columns[:, 0].copy(), columns[:, 1].copy())

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Any) -> "Intervals":
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "i" and rows.ndim == 1:
            return Intervals(gather(self.start, rows), gather(self.end, rows))
        return Intervals(self.start[rows], self.end[rows])

    @property
    def lengths(self) -> Ints:
        return self.end - self.start

    @property
    def total(self) -> int:
        # Either sum may wrap around, and their difference is still exact.
        return int(np.subtract(self.end.sum(keepdims=True), self.start.sum(keepdims=True))[0])

    def shift(self, by: Ints | int) -> "Intervals":
        return Intervals(self.start + by, self.end + by)

    def clip(self, low: Ints | int, high: Ints | int) -> "Intervals":
        """The same rows, confined to [low, high). Those outside become empty."""
        start = np.clip(self.start, low, high)
        return Intervals(start, np.clip(self.end, start, high))

    def nonempty(self) -> "Intervals":
        keep = self.end > self.start
        return self if keep.all() else self[keep]


class Pieces(NamedTuple):
    """Stretches of time, each with the row that it came from."""

    spans: Intervals
    row: Ints

    def where(self, chosen: Any) -> "Pieces":
        return Pieces(self.spans[chosen], self.row[chosen])


class Overlaps(NamedTuple):
    """Stretches of time that two sets share, each with its row in both."""

    spans: Intervals
    left: Ints
    right: Ints


def concat(parts: Iterable[Intervals]) -> Intervals:
    filled = [part for part in parts if len(part)] or [Intervals.of()]
    if len(filled) == 1:
        return filled[0]
    return Intervals(np.concatenate([part.start for part in filled]), np.concatenate([part.end for part in filled]))


def is_cover(spans: Intervals) -> bool:
    return bool(np.all(spans.start[1:] >= spans.end[:-1]) and np.all(spans.end > spans.start))


def union(*parts: Intervals) -> Intervals:
    """The cover of all instants that lie in any interval. Touching intervals merge."""
    spans = concat(parts).nonempty()
    if not len(spans):
        return spans
    # Starts and ends can be sorted apart: a gap opens wherever as many have ended as have started.
    start, end = (edge if is_sorted(edge) else np.sort(edge, kind="stable") for edge in (spans.start, spans.end))
    opens = np.ones(len(start) + 1, bool)
    np.greater(start[1:], end[:-1], out=opens[1:-1])
    return Intervals(start[opens[:-1]], end[opens[1:]])


def gaps(cover: Intervals, low: int = BEFORE_ALL, high: int = AFTER_ALL) -> Intervals:
    """What a cover leaves of [low, high)."""
    between = Intervals(np.append(low, cover.end), np.append(cover.start, high))
    if len(cover) and (cover.start[0] < low or cover.end[-1] > high):
        between = between.clip(low, high)
    return between.nonempty()


def reach(spans: Intervals, cover: Intervals) -> tuple[Ints, Ints]:
    """For each interval, the first row of the cover that it meets, and the row after the last."""
    first = search(cover.end, spans.start, "right")
    return first, np.where(spans.end > spans.start, search(cover.start, spans.end, "left"), first)


def touches(spans: Intervals, cover: Intervals) -> Mask:
    return by_blocks(lambda block: np.less(*reach(spans[block], cover)), len(spans))


def meeting(spans: Intervals, cover: Intervals) -> Ints:
    """The rows of `spans` that may meet a cover, at a cost that follows the cover's size.

    Starts and ends must both rise. For nested intervals pass the running maximum of the ends, and check the result.
    """
    first, stop = reach(cover, spans)
    first[1:] = np.maximum(first[1:], stop[:-1])
    return expand(first, stop)[1]


def overlaps(spans: Intervals, cover: Intervals) -> Overlaps:
    """Each interval cut by the members of a cover, in the order of `spans`."""
    left, right = expand(*reach(spans, cover))
    shared, member = spans[left], cover[right]
    np.maximum(shared.start, member.start, out=shared.start)
    np.minimum(shared.end, member.end, out=shared.end)
    return Overlaps(shared, left, right)


def intersect(first: Intervals, second: Intervals) -> Intervals:
    """The instants that two covers share."""
    return overlaps(*sorted((first, second), key=len)).spans


def outside(spans: Intervals, cover: Intervals) -> Pieces:
    """What is left of each interval once a cover is taken away."""
    cover = cover[meeting(cover, spans)] if len(cover) > _MUCH_LONGER * len(spans) and is_cover(spans) else cover
    if not len(cover):
        rows = np.flatnonzero(spans.end > spans.start)
        return Pieces(spans if len(rows) == len(spans) else spans[rows], rows)
    left = overlaps(spans, gaps(cover))
    return Pieces(left.spans, left.left)


def subtract(cover: Intervals, taken: Intervals) -> Intervals:
    return intersect(cover, gaps(taken)) if len(taken) and len(cover) else cover


def confine(pieces: Pieces, low: int, high: int) -> Pieces:
    """The part of a cover that lies in [low, high)."""
    spans = pieces.spans
    rows = slice(int(np.searchsorted(spans.end, low, "right")), int(np.searchsorted(spans.start, high)))
    spans = spans[rows if high > low else slice(0)]
    if len(spans) and (spans.start[0] < low or spans.end[-1] > high):
        spans = spans.clip(low, high)
    return Pieces(spans, pieces.row[rows][: len(spans)])


def merge(*parts: Pieces) -> Pieces:
    """Disjoint pieces from several covers, as one cover."""
    spans, row = concat(part.spans for part in parts), np.concatenate([part.row for part in parts])
    order = slice(None) if is_sorted(spans.start) else np.argsort(spans.start, kind="stable")
    return Pieces(spans[order], row[order])


def split(spans: Intervals, points: Ints) -> Pieces:
    """Each interval cut at every point inside it."""
    edges = distinct(points)
    cut = overlaps(spans, Intervals(np.append(BEFORE_ALL, edges), np.append(edges, AFTER_ALL)))
    return Pieces(cut.spans, cut.left)


def depth(spans: Intervals, weights: Ints | None = None) -> tuple[Intervals, Ints]:
    """A cover of the intervals, and over each member how many are open, or the sum of their weights."""
    steps = np.ones(len(spans), np.int64) if weights is None else weights.astype(np.int64)
    times = np.concatenate([spans.start, spans.end])
    order = np.argsort(times, kind="stable")
    times, level = times[order], np.cumsum(np.concatenate([steps, -steps])[order])
    settled = run_tails(times)
    times, level = times[settled], level[settled]
    rows = np.flatnonzero(level)
    return Intervals(times[rows], times[rows + 1]), level[rows]


def crowded(spans: Intervals) -> Mask:
    """For intervals sorted by start: a mask that holds all those that overlap another, and few others."""
    clashes = spans.start[1:] < np.maximum.accumulate(spans.end)[:-1]
    mask = np.zeros(len(spans), bool)
    mask[1:] = clashes
    mask[:-1] |= clashes
    return mask


def pack(spans: Intervals) -> Ints:
    """For intervals sorted by start: the lowest row that is free for each, so that none in a row overlap."""
    rows = np.zeros(len(spans), np.int64)
    members = np.flatnonzero(crowded(spans))
    starts, ends = spans.start[members].tolist(), spans.end[members].tolist()
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for member, start, end in zip(members.tolist(), starts, ends, strict=True):
        while busy and busy[0][0] <= start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        rows[member] = row = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (end, row))
    return rows


def parents(spans: Intervals) -> Ints:
    """For intervals sorted by start: the nearest earlier one that outlasts each, or -1."""
    before = np.arange(-1, len(spans) - 1)
    before[spans.end == np.maximum.accumulate(spans.end)] = -1
    return last_above(spans.end, before, spans.end)


def enclosing(spans: Intervals, points: Ints) -> Ints:
    """For intervals sorted by start: the last one that holds each point, or -1."""
    if not len(spans):
        return np.full(len(points), -1)
    latest_end = spans.end if is_sorted(spans.end) else np.maximum.accumulate(spans.end)

    def last_begun(block: slice) -> Ints:
        row = search(spans.start, points[block], "right") - 1
        row[latest_end[row] <= points[block]] = -1
        return row

    row = by_blocks(last_begun, len(points))
    if latest_end is not spans.end:
        # The last interval to start before these points has ended, but an earlier one has not.
        ended = by_blocks(lambda block: (row[block] >= 0) & (spans.end[row[block]] <= points[block]), len(points))
        outer = np.flatnonzero(ended)
        row[outer] = last_above(spans.end, row[outer] - 1, points[outer])
    return row


def innermost(spans: Intervals) -> Pieces:
    """A cover in which each instant goes to the interval that started last; on a tie, to the shortest."""
    if is_cover(spans):
        return Pieces(spans, np.arange(len(spans)))
    order = sort_order(spans.start, -spans.end)
    spans = spans[order]
    if is_cover(spans):
        return Pieces(spans, order)
    edges = np.sort(np.concatenate([spans.start, np.sort(spans.end)]), kind="stable")
    edges = edges[run_heads(edges)]
    row = enclosing(spans, edges)
    changes = run_heads(row)
    edges, row = edges[changes], row[changes]
    held = np.flatnonzero(row >= 0)
    return Pieces(Intervals(edges[held], edges[held + 1]), order[row[held]])


def by_priority(layers: Iterable[Pieces]) -> list[Pieces]:
    """Each cover, less the instants that an earlier one holds."""
    result: list[Pieces] = []
    for spans, row in layers:
        for earlier in result:
            if len(earlier.spans) and touches(*sorted((spans, earlier.spans), key=len)).any():
                spans, kept = outside(spans, earlier.spans)
                row = row[kept]
        result.append(Pieces(spans, row))
    return result


class RunningTotal:
    """How much of a cover lies within any interval, at the cost of two searches and no join."""

    def __init__(self, cover: Intervals, weights: Ints | None = None) -> None:
        self._cover, self._weights = cover, weights
        self._through = cover.lengths if weights is None else cover.lengths * weights
        np.cumsum(self._through, out=self._through)

    def before(self, times: Ints) -> Ints:
        if not len(self._cover):
            return np.zeros(len(times), np.int64)
        row = np.maximum(search(self._cover.start, times, "right") - 1, 0)
        ahead = np.maximum(gather(self._cover.end, row) - np.maximum(times, self._cover.start[0]), 0)
        return self._through.take(row) - (ahead if self._weights is None else ahead * self._weights[row])

    def within(self, spans: Intervals) -> Ints:
        return by_blocks(lambda block: self.before(spans.end[block]) - self.before(spans.start[block]), len(spans))


class Lanes:
    """Lays stretches of time end to end on one axis, so that one sweep serves every thread or request at once."""

    def __init__(self, extents: Intervals) -> None:
        if (extents.end.astype(float) - extents.start).sum() >= AFTER_ALL / 2:
            raise InputError("the timestamps are too far apart to be one capture. Record or export it again.")
        # One spare nanosecond keeps neighbours from merging.
        self._origin = prefix_sums(extents.lengths + 1)[:-1]
        self.shift = self._origin - extents.start
        self.extents = extents.shift(self.shift)

    @staticmethod
    def alike(count: int, low: int, high: int) -> "Lanes":
        return Lanes(Intervals(np.full(count, low), np.full(count, high)))

    def place(self, lane: Ints, spans: Intervals) -> Intervals:
        return Intervals(self.place_times(lane, spans.start), self.place_times(lane, spans.end))

    def place_times(self, lane: Ints, times: Ints) -> Ints:
        if np.ndim(lane) == 0:
            return times + self.shift[lane]
        return by_blocks(lambda block: times[block] + gather(self.shift, lane[block]), len(times))

    def lane_of(self, positions: Ints) -> Ints:
        return search(self._origin, positions, "right") - 1

    def restore(self, spans: Intervals) -> Pieces:
        """Placed intervals back in real time, each with its lane."""
        lane = self.lane_of(spans.start)
        return Pieces(spans.shift(-self.shift[lane]), lane)
