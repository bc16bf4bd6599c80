"""Finds rows by a pair of ids, such as a process and a correlation id, whatever the ids' size or sign."""

import numpy as np

from tracekit.core.arrays import Ints, distinct, find, take
from tracekit.core.blocks import block_slices

# A table with a slot for every possible pair answers without a search. It may be this many times the rows.
_MOST_SLOTS_PER_ROW = 8
_NO_ROW = np.iinfo(np.int32).max


class PairLookup:
    """Gives each pair one integer key, in the pairs' own order, and finds the first row that has a key.

    Algorithm: a key is (rank of the first id) * width + (place of the second id). The place is the distance from
    the least second id where those lie close together, as a profiler's counters do, and otherwise the id's rank.
    With the pairs (40, 7), (40, 9) and (90, 8), the width is 3 and the keys are 0, 2 and 4.
    """

    def __init__(self, first: Ints, second: Ints) -> None:
        self._firsts = distinct(first)
        self._low = int(second.min()) if len(second) else 0
        self._width = int(second.max()) - self._low + 1 if len(second) else 0
        self._seconds: Ints | None = None
        most_slots = _MOST_SLOTS_PER_ROW * len(first)
        if self._width > most_slots:
            self._seconds = distinct(second)
            self._width = len(self._seconds)
        slots = len(self._firsts) * self._width
        self._sorted_keys: Ints | None = None
        if slots <= most_slots:
            self._rows = np.full(slots, _NO_ROW, np.int32)
            for block in block_slices(len(first)):
                rows = np.arange(block.start, block.stop, dtype=np.int32)
                np.minimum.at(self._rows, self.keys(first[block], second[block]), rows)
            self._rows[self._rows == _NO_ROW] = -1
        else:
            keys = self.keys(first, second)
            self._rows = np.argsort(keys, kind="stable").astype(np.int32)
            self._sorted_keys = keys[self._rows]

    def keys(self, first: Ints, second: Ints) -> Ints:
        """The key of each pair. A pair that no row has gets -1, or a key that no row has."""
        if self._seconds is None:
            keys = np.subtract(second, self._low, dtype=np.int64)
            unknown = (keys < 0) | (keys >= self._width)
        else:
            keys = find(self._seconds, second)
            unknown = keys < 0
        if len(self._firsts) == 1:
            unknown |= first != self._firsts[0]
        else:
            rank = find(self._firsts, first)
            unknown |= rank < 0
            keys += rank * self._width
        keys[unknown] = -1
        return keys

    def find(self, first: Ints, second: Ints) -> Ints:
        """The first row that has each pair, or -1."""
        keys = self.keys(first, second)
        return take(self._rows, keys if self._sorted_keys is None else find(self._sorted_keys, keys), -1)
