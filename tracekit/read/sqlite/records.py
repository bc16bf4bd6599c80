"""Decodes SQLite records a column at a time. Rows with one header share a layout, which is worked out once."""

from typing import Any

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints, factorize, prefix_sums
from tracekit.core.columns import null_of, nulls

# One gather costs about the same at any width, so this much of each record is copied out at once.
_PREFIX_BYTES = 120
# Room after the last record, so that a fixed-width read may run past it.
SPARE_BYTES = _PREFIX_BYTES + 16
_REAL, _ZERO, _ONE, _FIRST_BLOB = 7, 8, 9, 12
_NUMBER_BYTES = np.array([0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0, 0])
_HASH_BITS, _MIXER = 14, np.uint64(0x9E3779B97F4A7C15)
# By a header's length, which bits of each word of the prefix belong to it.
_HEADER_MASKS = (255 * np.tri(_PREFIX_BYTES + 1, _PREFIX_BYTES, -1, np.uint8)).view(np.uint64)


class UnsupportedError(Exception):
    """The table is not in the plain form that this reader decodes."""


def require(condition: Any) -> None:
    if not condition:
        raise UnsupportedError


def _constant(values: Ints) -> bool:
    return bool((values == values[0]).all())


class Records:
    def __init__(self, data: Ints, start: Ints, length: Ints, column_count: int) -> None:
        self._data, self._start = data, start
        width = min(int(length.max()), _PREFIX_BYTES) // 8 * 8 + 8
        self._prefix = np.ndarray(len(data) - width, f"V{width}", data, strides=1)[start].view(np.uint8)
        self._prefix = self._prefix.reshape(len(start), width)
        examples, self._layout = self._find_layouts()
        self._serial = _serial_types(self._prefix[examples], column_count)
        text_bytes = (self._serial - _FIRST_BLOB) >> 1
        self._size = np.maximum(_NUMBER_BYTES[np.minimum(self._serial, _FIRST_BLOB)], text_bytes)
        self._offset = prefix_sums(self._size) + self._prefix[examples, 0]
        # Damaged records do not add up.
        require(np.array_equal(self._offset[-1].take(self._layout), length))

    def _find_layouts(self) -> tuple[Ints, Ints]:
        """One example row of each header, and each row's position among those."""
        lengths = self._prefix[:, 0].copy()
        require(lengths.min() > 1 and lengths.max() <= min(_PREFIX_BYTES, self._prefix.shape[1]))
        lengths = lengths[:1] if _constant(lengths) else lengths
        words = [
            self._prefix.view(np.uint64)[:, word] & _HEADER_MASKS[:, word].take(lengths)
            for word in range(-(-int(lengths.max()) // 8))
        ]
        words = [word for word in words if not _constant(word)]
        if not words:
            return np.zeros(1, np.int64), np.zeros(len(self._start), np.int64)
        mixed = np.zeros(len(self._start), np.uint64)
        for word in words:
            mixed = (mixed ^ word ^ (word >> np.uint64(29))) * _MIXER
        slot, rows = (mixed >> np.uint64(64 - _HASH_BITS)).view(np.int64), np.arange(len(mixed))
        table = np.empty(1 << _HASH_BITS, np.int64)
        table[slot] = rows
        example = table.take(slot)
        # A row that only shares a hash with its example stands for itself.
        collided = np.logical_or.reduce([word.take(example) != word for word in words])
        example[collided] = rows[collided]
        examples, layout = factorize(example)
        return examples, layout.astype(np.int64)

    def _by_row(self, by_layout: Ints) -> Any:
        return by_layout[0] if _constant(by_layout) else by_layout.take(self._layout)

    def column(self, place: int, kind: Any) -> Any:
        serial, count = self._serial[place], len(self._start)
        if kind is str:
            return self._texts(place)
        if not serial.any():
            return np.broadcast_to(np.nan, count) if kind is float else nulls(count, kind)
        require(serial.max() <= _ONE and (kind is float or _REAL not in serial))
        values = self._integers(place)
        missing = None if serial.all() else (serial == 0).take(self._layout)
        if kind is not float:
            return narrow(values, missing, kind)
        reals = np.where(self._by_row(serial == _REAL), values.view(np.float64), values)
        return reals if missing is None else np.where(missing, np.nan, reals)

    def _integers(self, place: int) -> Ints:
        serial, size, offset = self._serial[place], self._size[place], self._offset[place]
        stored = size > 0
        if not stored.any():
            return (serial == _ONE).astype(np.int64).take(self._layout)
        count, width = self._prefix.shape
        first = int(offset[stored][0])
        if _constant(offset[stored]) and first + 8 <= width:
            words = np.ndarray(count, ">i8", self._prefix, first, (width,)).astype(np.int64)
        elif size.max() <= 2:
            at = self._start + self._by_row(offset)
            words = self._data.take(at).astype(np.int64) << 56
            if size.max() == 2:
                words |= self._data[1:].take(at).astype(np.int64) << 48
        else:
            unaligned = np.ndarray(len(self._data) - 7, ">i8", self._data, strides=1)
            words = unaligned[self._start + self._by_row(offset)].astype(np.int64)
        words >>= self._by_row(64 - 8 * np.where(stored, size, size.max()))
        if not stored.all():
            # Zero and one are held in the header alone.
            words *= stored.take(self._layout)
            words += self._by_row(serial == _ONE)
        return words

    def _texts(self, place: int) -> pa.DictionaryArray:
        serial, count = self._serial[place], len(self._start)
        if not serial.any():
            return pa.DictionaryArray.from_arrays(pa.array(np.zeros(count, np.int32)), pa.array([b""]), safe=False)
        require(np.all((serial == 0) | (serial >= _FIRST_BLOB)))
        at = self._start + self._by_row(self._offset[place])
        order = np.argsort(at, kind="stable")
        edges = np.column_stack([at, at + self._size[place].take(self._layout)])[order].ravel().astype(np.int32)
        require(np.all(edges[1:] >= edges[:-1]))
        # Seen in place, the texts alternate with whatever lies between them.
        pieces = pa.Array.from_buffers(
            pa.binary(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(self._data)]
        )
        position = np.empty(count, np.int64)
        position[order] = np.arange(0, 2 * count, 2)
        return pieces.take(position).dictionary_encode()


def _serial_types(records: Ints, column_count: int) -> Ints:
    """By column and then record. Rows from before a column was added have too few."""
    place, lengths = np.arange(records.shape[1]), records[:, :1]
    inside = (place > 0) & (place < lengths)
    require(np.all(np.count_nonzero(inside & (records < 0x80), axis=1) == column_count))
    require(np.all(np.take_along_axis(records, lengths - 1, 1) < 0x80))
    header = records[inside].astype(np.int64)
    last = np.flatnonzero(header < 0x80)
    spans = np.diff(last, prepend=-1)
    require(spans.max() <= 3)
    digits = (header & 0x7F) << 7 * (np.repeat(last, spans) - np.arange(len(header)))
    return np.ascontiguousarray(np.add.reduceat(digits, last - spans + 1).reshape(-1, column_count).T)


def narrow(values: Ints, missing: Any, kind: Any) -> Ints:
    require(kind not in (str, float))
    narrowed = values.astype(kind, copy=False)
    require(narrowed is values or np.array_equal(narrowed, values))
    if missing is not None:
        narrowed[missing] = null_of(kind)
    return narrowed
