"""Grouping and ordering for numpy columns."""

from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

from tracekit.core.blocks import block_slices, by_blocks, in_blocks, is_large

Ints: TypeAlias = npt.NDArray[Any]
Floats: TypeAlias = npt.NDArray[Any]
Mask: TypeAlias = npt.NDArray[np.bool_]

# Far outside any capture, yet safe to add and subtract.
BEFORE_ALL = -(2**62)
AFTER_ALL = 2**62
# So many wanted values are searched for at a time, within the stretch that they span.
_SEARCH_BLOCK = 1 << 14
# Where the wanted values outnumber those searched by this factor, it pays to search the other way round.
_FAR_MORE_WANTED = 4
# Rows of one group are combined ahead of the scatter where they come in runs of this length, on average.
_LONG_RUN = 8
# Up to this many groups, each block of rows can afford results of its own, and so a thread.
_FEW_GROUPS = 1 << 12
# A table with a slot for every possible value beats a sort while it is at most this many times the rows.
_SLOTS_PER_ROW = 2


def is_sorted(values: Ints) -> bool:
    return bool(np.all(values[1:] >= values[:-1]))


def run_heads(*keys: Ints) -> Mask:
    """True where a row differs from the one before it in any key."""
    heads = np.zeros(len(keys[0]), bool)
    heads[:1] = True
    for key in keys:
        heads[1:] |= key[1:] != key[:-1]
    return heads


def run_tails(*keys: Ints) -> Mask:
    """True where a row differs from the one after it in any key."""
    return np.roll(run_heads(*keys), -1)


def sort_order(key: Ints, *tie_breakers: Ints) -> Ints:
    """Rows by `key`, then by the tie breakers, which cost time only where keys are equal."""
    order = np.argsort(key, kind="stable")
    if tie_breakers and len(key):
        heads = run_heads(key[order])
        tied = np.flatnonzero(~(heads & np.roll(heads, -1)))
        rows = order[tied]
        order[tied] = rows[np.lexsort([column[rows] for column in (*reversed(tie_breakers), key)])]
    return order


def factorize(values: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct values, and each row's position among them."""
    if not len(values):
        return values, np.zeros(0, np.int32)
    low, high = int(values.min()), int(values.max())
    most_slots = _SLOTS_PER_ROW * len(values)
    if high - low <= most_slots:
        # Small positive ids, such as codes, can index the table as they are.
        if low >= 0 and high <= most_slots and values.dtype.kind == "i":
            low, offsets = 0, values
        else:
            offsets = np.subtract(values, low, dtype=np.int64)
        present = mask_of(offsets, high - low + 1)
        code_of_slot = np.cumsum(present, dtype=np.int32) - 1
        return (np.flatnonzero(present) + low).astype(values.dtype), gather(code_of_slot, offsets)
    # Event tables hold long runs of one id, so only the heads need sorting.
    heads = np.flatnonzero(run_heads(values))
    found, codes = np.unique(values[heads], return_inverse=True)
    return found, np.repeat(codes.astype(np.int32), np.diff(heads, append=len(values)))


def distinct(values: Ints) -> Ints:
    """The sorted distinct values, at little cost where equal ones come in runs."""
    ordered = np.sort(values[run_heads(values)])
    return ordered[run_heads(ordered)]


def search(ordered: Ints, wanted: Ints, side: Literal["left", "right"] = "left") -> Ints:
    """`np.searchsorted`, twice as fast where neighbouring wanted values are close, as times in a trace are."""
    return by_blocks(lambda block: _search(ordered, wanted[block], side), len(wanted))


def _search(ordered: Ints, wanted: Ints, side: Literal["left", "right"]) -> Ints:
    if len(wanted) <= _SEARCH_BLOCK:
        return np.searchsorted(ordered, wanted, side)
    if is_sorted(wanted):
        low, high = np.searchsorted(ordered, wanted[[0, -1]], side).tolist()
        if _FAR_MORE_WANTED * (high - low) < len(wanted):
            # The answer goes up by one at each place where the wanted values pass an ordered one.
            steps = np.searchsorted(wanted, ordered[low:high], "left" if side == "right" else "right")
            return np.repeat(np.arange(low, high + 1), np.diff(steps, prepend=0, append=len(wanted)))
    if len(ordered) <= _SEARCH_BLOCK:
        return np.searchsorted(ordered, wanted, side)
    return _search_nearby(ordered, wanted, side)


def _search_nearby(ordered: Ints, wanted: Ints, side: Literal["left", "right"]) -> Ints:
    heads = np.arange(0, len(wanted), _SEARCH_BLOCK)
    lows, highs = (
        np.searchsorted(ordered, edge.reduceat(wanted, heads), side).tolist() for edge in (np.minimum, np.maximum)
    )
    found = np.empty(len(wanted), np.int64)
    for head, low, high in zip(heads.tolist(), lows, highs, strict=True):
        rows = slice(head, head + _SEARCH_BLOCK)
        np.add(ordered[low:high].searchsorted(wanted[rows], side), low, out=found[rows])
    return found


def find(sorted_keys: Ints, wanted: Ints) -> Ints:
    """The first position of each wanted value, or -1."""
    if not len(sorted_keys):
        return np.full(len(wanted), -1)
    position = np.minimum(search(sorted_keys, wanted), len(sorted_keys) - 1)
    position[sorted_keys[position] != wanted] = -1
    return position


def gather(values: Ints, rows: Ints) -> Ints:
    """`values[rows]`, on several threads where there are many rows."""
    return by_blocks(lambda block: _gather(values, rows[block]), len(rows))


def _gather(values: Ints, rows: Ints) -> Ints:
    # `take` is twice as fast as an index, but would first copy values that are not contiguous.
    return values.take(rows) if values.flags.c_contiguous and values.ndim == 1 else values[rows]


def take(values: Ints, rows: Ints, missing: int) -> Ints:
    """`values[rows]`, with `missing` where the row is -1."""
    if not len(values):
        return np.full(len(rows), missing, values.dtype)

    def take_block(block: slice) -> Ints:
        taken = _gather(values, rows[block])
        taken[rows[block] < 0] = missing
        return taken

    return by_blocks(take_block, len(rows))


def expand(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with first[i] <= j < stop[i]."""
    counts = np.maximum(stop - first, 0)
    source = np.repeat(np.arange(len(first)), counts)
    return source, np.arange(len(source)) + (first - (np.cumsum(counts) - counts))[source]


def prefix_sums(values: Ints) -> Ints:
    """Sums of the first 0, 1, ... n values."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), np.int64)
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


def sum_by(group: Ints, values: Ints, count: int) -> Ints:
    """Exact integer sums, which `bincount` does not give."""
    return _reduce_by(np.add, 0, group, values, count)


def min_by(group: Ints, values: Ints, count: int) -> Ints:
    """The least value of each group, and AFTER_ALL for an empty one."""
    return _reduce_by(np.minimum, AFTER_ALL, group, values, count)


def max_by(group: Ints, values: Ints, count: int) -> Ints:
    """The greatest value of each group, and BEFORE_ALL for an empty one."""
    return _reduce_by(np.maximum, BEFORE_ALL, group, values, count)


def _reduce_by(combine: np.ufunc, empty: int, group: Ints, values: Ints, count: int) -> Ints:
    def add_block(combined: Ints, block: slice) -> Ints:
        groups, part = group[block], values[block].astype(np.int64, copy=False)
        heads = run_heads(groups)
        if _LONG_RUN * np.count_nonzero(heads) < len(groups):
            firsts = np.flatnonzero(heads)
            groups, part = groups[firsts], combine.reduceat(part, firsts)
        combine.at(combined, groups, part)
        return combined

    if is_large(len(group)) and count <= _FEW_GROUPS:
        return combine.reduce(in_blocks(lambda block: add_block(np.full(count, empty, np.int64), block), len(group)))
    return reduce(add_block, block_slices(len(group)), np.full(count, empty, np.int64))


def count_by(group: Ints, count: int) -> Ints:
    """How many rows each group has."""
    return sum_by(group, np.broadcast_to(1, len(group)), count)


def mask_of(rows: Ints, count: int) -> Mask:
    """A mask of `count` entries that holds these rows, among which -1 stands for none."""
    mask = np.zeros(count + 1, bool)
    for block in block_slices(len(rows)):
        # numpy scatters much faster by indices of its own width.
        mask[rows[block].astype(np.intp, copy=False)] = True
    return mask[:-1]


def rows_where(mask: Mask) -> Ints:
    """`np.flatnonzero`, in half the memory."""
    if not is_large(len(mask)):
        return np.flatnonzero(mask).astype(np.int32)
    return np.concatenate(
        in_blocks(lambda block: np.flatnonzero(mask[block]).astype(np.int32) + block.start, len(mask))
    )


def largest(values: Ints, limit: int) -> list[int]:
    """Positions of the greatest positive values, greatest first."""
    positive = np.flatnonzero(values > 0)
    return positive[np.argsort(-values[positive], kind="stable")[:limit]].tolist()


def nearest_rank(count: int, percent: int) -> int:
    """The position of a percentile among `count` sorted values."""
    return max(-(-count * percent // 100), 1) - 1


def median(values: Ints) -> int:
    """The nearest-rank median, so always one of the values."""
    rank = nearest_rank(len(values), 50)
    return int(np.partition(values, rank)[rank])


class LatestByKey:
    """Finds, for a key and a time, the row with that key and the latest time that is no later.

    Algorithm: each key has a stretch of one axis, with a spare slot before its first time, and one search serves all.
    """

    def __init__(self, keys: Ints, times: Ints) -> None:
        self._keys, self._code = factorize(keys)
        self._ranked: Ints | None = None
        self._low, high = (int(times.min()), int(times.max())) if len(times) else (0, 0)
        if len(self._keys) * (high - self._low + 2) >= AFTER_ALL:
            # Ranks keep the order of the times, in less room.
            self._ranked = np.sort(times)
            times = np.searchsorted(self._ranked, times, "right")
            self._low, high = 1, len(times)
        self._width = high - self._low + 2
        placed = self._code.astype(np.int64) * self._width + (times - self._low)
        self._order = np.argsort(placed, kind="stable")
        self._placed = placed[self._order]

    def find(self, keys: Ints, times: Ints) -> Ints:
        """The row for each pair, or -1."""
        code = find(self._keys, keys)
        if self._ranked is not None:
            times = np.searchsorted(self._ranked, times, "right")
        asked = code * self._width + np.clip(times - self._low, -1, self._width - 2)
        rows = take(self._order, search(self._placed, asked, "right") - 1, -1)
        return np.where((code >= 0) & (take(self._code, rows, -1) == code), rows, -1)


def latest_by_key(keys: Ints, times: Ints, wanted_keys: Ints, wanted_times: Ints) -> Ints:
    """For each wanted pair, the row with that key and the latest time that is no later. Else -1."""
    if not len(keys) or not len(wanted_keys):
        return np.full(len(wanted_keys), -1)
    return LatestByKey(keys, times).find(wanted_keys, wanted_times)


def last_above(values: Ints, upto: Ints, limits: Ints) -> Ints:
    """For each query, the last row at or before `upto` whose value is above its limit. Else -1.

    Algorithm: each level of a tree holds the greater of two neighbours on the level below. A query steps left and up
    until it meets a value above its limit, and then walks down to that value's row. The cost grows with the logarithm
    of the distance, so deep nesting is as cheap as shallow.
    """
    levels = [values]
    while len(upto) and len(levels[-1]) > 1:
        levels.append(np.maximum(levels[-1][:-1:2], levels[-1][1::2]))
    return by_blocks(lambda block: _last_above(levels, upto[block], limits[block]), len(upto))


def _last_above(levels: list[Ints], upto: Ints, limits: Ints) -> Ints:
    # For each level: the queries that met their value on it, and at which place.
    met: list[tuple[Ints, Ints]] = []
    query = np.flatnonzero(upto >= 0)
    place = upto[query]
    while len(query):
        hit = levels[len(met)][place] > limits[query]
        met.append((query[hit], place[hit]))
        # The parent of the place to the left covers nothing beyond this place, which has just been ruled out.
        going_on = ~hit & (place > 0)
        query, place = query[going_on], (place[going_on] - 1) // 2

    for height in reversed(range(len(met))):
        query, place = (np.concatenate(pair) for pair in zip((query, place), met[height], strict=True))
        if height:
            right = 2 * place + 1
            place = right - (levels[height - 1][right] <= limits[query])
    found = np.full(len(upto), -1)
    found[query] = place
    return found
