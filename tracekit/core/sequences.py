"""Repetition in sequences of small integers."""

import numpy as np

from tracekit.core.arrays import Ints

_BASE, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_LONGEST_PERIOD = 100_000
_MOST_EXACT_CHECKS = 200
# (probes, share that must match): each stage is loose enough that a true period passes it.
_SIEVES = ((96, 0.6), (2048, 0.85))


def _scrambled(symbols: Ints) -> Ints:
    mixed = (symbols.astype(np.uint64) + np.uint64(1)) * _MIXER
    return mixed ^ (mixed >> np.uint64(31))


def _powers(count: int) -> Ints:
    return np.cumprod(np.full(count, _BASE))


def group_hashes(symbols: Ints, heads: Ints) -> Ints:
    """One hash for each run of symbols that starts at a head. Equal runs get equal hashes."""
    lengths = np.diff(heads, append=len(symbols))
    place = np.arange(len(symbols)) - np.repeat(heads, lengths)
    return np.add.reduceat(_scrambled(symbols) * _powers(int(lengths.max()))[place], heads)


def occurrences(symbols: Ints, template: Ints) -> Ints:
    """Where the template occurs, leaving out any occurrence that overlaps the one before."""
    width = len(template)
    if width > len(symbols):
        return np.zeros(0, np.int64)
    powers = _powers(len(symbols))
    running = np.append(np.uint64(0), np.cumsum(_scrambled(symbols) * powers))
    wanted = (_scrambled(template) * powers[:width]).sum(keepdims=True) * powers[: len(symbols) - width + 1]
    found = np.flatnonzero((running[width:] - running[:-width]) * _BASE == wanted)
    return found[np.diff(found, prepend=-width) >= width]


def smallest_period(symbols: Ints, share: float, repeats: int) -> int | None:
    """The least p for which that share of symbols equals the one p later, with room for that many repeats."""
    longest = min(len(symbols) // repeats, _LONGEST_PERIOD)
    periods = np.arange(1, longest + 1)
    if len(symbols) > _SIEVES[-1][0]:
        random = np.random.default_rng(0)
        for probes, needed in _SIEVES:
            matches = np.zeros(len(periods), np.int32)
            room = len(symbols) - periods
            for fraction in random.random(probes):
                at = (room * fraction).astype(np.int64)
                matches += symbols[at] == symbols[at + periods]
            periods = periods[matches >= needed * probes]
        periods = periods[:_MOST_EXACT_CHECKS]
    for period in periods.tolist():
        if np.count_nonzero(symbols[period:] == symbols[:-period]) >= share * (len(symbols) - period):
            return period
    return None
