"""Grouping and ordering for numpy columns."""

from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

Ints: TypeAlias = npt.NDArray[Any]
Floats: TypeAlias = npt.NDArray[Any]
Mask: TypeAlias = npt.NDArray[np.bool_]

# Far outside any capture, yet safe to add and subtract.
BEFORE_ALL = -(2**62)
AFTER_ALL = 2**62
_SEARCH_BLOCK = 4096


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
    if high - low <= 2 * len(values):
        offsets = values.astype(np.int64) - low
        present = np.zeros(high - low + 1, bool)
        present[offsets] = True
        return (np.flatnonzero(present) + low).astype(values.dtype), (np.cumsum(present, dtype=np.int32) - 1)[offsets]
    # Event tables hold long runs of one id, so only the heads need sorting.
    heads = np.flatnonzero(run_heads(values))
    distinct, codes = np.unique(values[heads], return_inverse=True)
    return distinct, np.repeat(codes.astype(np.int32), np.diff(heads, append=len(values)))


def search(ordered: Ints, wanted: Ints, side: Literal["left", "right"] = "left") -> Ints:
    """`np.searchsorted`, twice as fast where neighbouring wanted values are close, as times in a trace are."""
    if len(wanted) <= _SEARCH_BLOCK or len(ordered) <= _SEARCH_BLOCK:
        return np.searchsorted(ordered, wanted, side)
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


def take(values: Ints, rows: Ints, missing: int) -> Ints:
    """`values[rows]`, with `missing` where the row is -1."""
    if not len(values):
        return np.full(len(rows), missing, values.dtype)
    taken = values[rows]
    taken[rows < 0] = missing
    return taken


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
    sums = np.zeros(count, np.int64)
    np.add.at(sums, group, values.astype(np.int64, copy=False))
    return sums


def min_by(group: Ints, values: Ints, count: int) -> Ints:
    """The least value of each group, and AFTER_ALL for an empty one."""
    least = np.full(count, AFTER_ALL)
    np.minimum.at(least, group, values.astype(np.int64, copy=False))
    return least


def max_by(group: Ints, values: Ints, count: int) -> Ints:
    """The greatest value of each group, and BEFORE_ALL for an empty one."""
    greatest = np.full(count, BEFORE_ALL)
    np.maximum.at(greatest, group, values.astype(np.int64, copy=False))
    return greatest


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


def latest_by_key(keys: Ints, times: Ints, wanted_keys: Ints, wanted_times: Ints) -> Ints:
    """For each wanted pair, the row with that key and the latest time that is no later. Else -1."""
    if not len(keys) or not len(wanted_keys):
        return np.full(len(wanted_keys), -1)
    distinct, code = factorize(keys)
    wanted_code = find(distinct, wanted_keys)
    low, width = int(times.min()), int(times.max()) - int(times.min()) + 2
    if len(distinct) * width >= AFTER_ALL:
        # Ranks keep the order of the times, in less room.
        ranked = np.sort(times)
        times, wanted_times = (np.searchsorted(ranked, column, "right") for column in (times, wanted_times))
        low, width = 1, len(ranked) + 2
    placed = code.astype(np.int64) * width + (times - low)
    order = np.argsort(placed, kind="stable")
    asked = wanted_code * width + np.clip(wanted_times - low, -1, width - 2)
    rows = take(order, search(placed[order], asked, "right") - 1, -1)
    return np.where(take(code, rows, -2) == wanted_code, rows, -1)
