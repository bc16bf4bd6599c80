"""Repetition in sequences of small integers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tracekit.core.arrays import Ints
from tracekit.core.blocks import BLOCK_ROWS

_BASE = np.uint64(0x9E3779B97F4A7C15)
_MIXER = np.uint64(0xBF58476D1CE4E5B9)
LONGEST_PERIOD = 100_000
# A few of a template's rarest symbols rule out nearly every wrong place before whole windows are compared.
_SIEVE_SYMBOLS = 8


def scrambled(symbols: Ints) -> Ints:
    """A well-spread 64-bit number for each symbol. Their sum is a hash of a group that ignores its order."""
    mixed = (symbols.astype(np.uint64) + np.uint64(1)) * _MIXER
    return mixed ^ (mixed >> np.uint64(31))


def _powers(count: int) -> Ints:
    return np.cumprod(np.full(count, _BASE))


def group_hashes(symbols: Ints, heads: Ints) -> Ints:
    """One hash for each run of symbols that starts at a head. Equal runs get equal hashes."""
    lengths = np.diff(heads, append=len(symbols))
    place = np.arange(len(symbols)) - np.repeat(heads, lengths)
    return np.add.reduceat(scrambled(symbols) * _powers(int(lengths.max()))[place], heads)


def occurrences(symbols: Ints, template: Ints) -> Ints:
    """Where the template occurs, leaving out any occurrence that overlaps the one before."""
    width = len(template)
    if width > len(symbols):
        return np.zeros(0, np.int64)
    rarest = np.argsort(np.bincount(template)[template], kind="stable")[:_SIEVE_SYMBOLS].tolist()
    windows = sliding_window_view(symbols, width)
    found = np.flatnonzero(windows[:, rarest[0]] == template[rarest[0]])
    for place in rarest[1:]:
        found = found[symbols[found + place] == template[place]]
    if width > _SIEVE_SYMBOLS and len(found):
        blocks = np.array_split(found, len(found) * width // BLOCK_ROWS + 1)
        found = np.concatenate([block[(windows[block] == template).all(axis=1)] for block in blocks])
    return found[np.diff(found, prepend=-width) >= width]


def repeats_near(symbols: Ints, position: int) -> list[Ints]:
    """The patterns that occur twice in a row at a position, shortest first. None is itself a repeat of a shorter one.

    In `x a b a b y x a b a b y`, position 1 gives `a b`, and position 6 gives `x a b a b y`. A position inside three
    repeats always finds them, because two of them then start at it, end at it or meet at it.
    """
    low = max(position - 2 * LONGEST_PERIOD, 0)
    near = symbols[low : position + 2 * LONGEST_PERIOD]
    position -= low
    powers = _powers(len(near) + 1)
    running = np.append(np.uint64(0), np.cumsum(scrambled(near) * powers[:-1]))
    # For each period, where its two repeats start; -1 if there are none.
    start_of = np.full(len(near) // 2 + 1, -1)
    for periods_back in range(3):
        period = np.arange(1, len(start_of))
        start = position - periods_back * period
        fits = (start >= 0) & (start + 2 * period <= len(near))
        period, start = period[fits], start[fits]
        middle = start + period
        # Moving a stretch along by `period` multiplies its hash by the base to that power.
        first_hash = (running[middle] - running[start]) * powers[period - 1]
        twice = first_hash == running[middle + period] - running[middle]
        start_of[period[twice]] = start[twice]

    patterns = []
    periods = np.flatnonzero(start_of >= 0)
    while len(periods):
        shortest = int(periods[0])
        patterns.append(near[start_of[shortest] :][:shortest])
        first, stop = regular_stretch(near, int(start_of[shortest]), shortest)
        periods = periods[1:]
        periods = periods[(start_of[periods] < first) | (start_of[periods] + 2 * periods > stop)]
    return [pattern for pattern in patterns if _is_primitive(pattern)]


def regular_stretch(symbols: Ints, position: int, period: int) -> tuple[int, int]:
    """The start and end of the longest stretch with this period that holds one period from the position on."""
    breaks = np.flatnonzero(symbols[period:] != symbols[:-period])
    following = int(np.searchsorted(breaks, position))
    first = int(breaks[following - 1]) + 1 if following else 0
    stop = int(breaks[following]) + period if following < len(breaks) else len(symbols)
    return first, stop


def _is_primitive(pattern: Ints) -> bool:
    sizes = np.arange(1, len(pattern) // 2 + 1)
    return not any(np.array_equal(pattern[size:], pattern[:-size]) for size in sizes[len(pattern) % sizes == 0])
