"""Decodes thousands of SQLite records at once, a column at a time.

A record is a header and then its values. The header holds its own length, and a *serial type* for each column, which
says how the value is stored: 0 is null, 1 to 6 are integers of 1, 2, 3, 4, 6 and 8 bytes, 7 is a float, 8 and 9 are the
numbers 0 and 1 in no bytes at all, and from 12 up it is text or a blob of (type - 12) // 2 bytes.

Algorithm: the rows of an event table have few distinct headers, called *layouts* here. Each is parsed once, which gives
every column's offset and size in it. A column is then one gather of big-endian words, and a shift that drops the bytes
of the next value. The row (300, NULL, 1) is stored as 04 02 00 09 01 2C: a header of four bytes with the types 2, 0 and
9, and then two bytes for 300.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints, Mask, prefix_sums
from tracekit.core.columns import null_of, nulls

# One gather costs about the same at any width, so up to this much of each record is copied out at once.
_PREFIX_BYTES = 120
_WORD_BYTES = 8
# Up to this many bytes are gathered faster one at a time than as a word, which is never aligned.
_MOST_SINGLE_BYTES = 2
# Room after the last record, so that a fixed-width read may run past it.
SPARE_BYTES = _PREFIX_BYTES + 2 * _WORD_BYTES

# Serial types.
_NULL = 0
_REAL = 7
_ONE = 9
_FIRST_TEXT = 12
_NUMBER_BYTES = np.array([0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0, 0])

# A varint has seven bits in each byte, and the eighth says that another byte follows.
VARINT_BITS = 7
VARINT_MORE = 0x80
VARINT_DIGIT = 0x7F
# A longer serial type would be a text of over a megabyte, which no page holds.
_MOST_TYPE_BYTES = 3

# Headers are hashed into a table that is small enough for the processor's cache.
_HASH_BITS = 14
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_FOLD = np.uint64(29)
# By a header's length, and then by word of the prefix: the bits that belong to the header.
_HEADER_MASKS = (255 * np.tri(_PREFIX_BYTES + 1, _PREFIX_BYTES, -1, np.uint8)).view(np.uint64)


class UnsupportedError(Exception):
    """The table is not in the plain form that this reader decodes."""


def require(condition: Any) -> None:
    if not condition:
        raise UnsupportedError


def unaligned(data: Ints, dtype: str) -> Ints:
    """The bytes, seen as a value of this type at every offset."""
    return np.ndarray(len(data) - np.dtype(dtype).itemsize + 1, dtype, data, strides=1)


def _is_constant(values: Ints) -> bool:
    return bool((values == values[0]).all())


class Records:
    # By row: where its record starts in `_data`, a copy of its first bytes, and its layout.
    _start: Ints
    _prefix: Ints
    _layout: Ints
    # By column and then layout: the value's serial type, its size in bytes, and its offset in the record.
    _serial: Ints
    _size: Ints
    _offset: Ints

    def __init__(self, data: Ints, start: Ints, length: Ints, column_count: int) -> None:
        """Record i is `data[start[i]:][:length[i]]`."""
        self._data = data
        self._start = start
        width = (min(int(length.max()), _PREFIX_BYTES) // _WORD_BYTES + 1) * _WORD_BYTES
        self._prefix = unaligned(data, f"V{width}")[start].view(np.uint8).reshape(len(start), width)
        examples, self._layout = _find_layouts(self._prefix)

        self._serial = _serial_types(self._prefix[examples], column_count)
        text_bytes = (self._serial - _FIRST_TEXT) // 2
        self._size = np.maximum(_NUMBER_BYTES[np.minimum(self._serial, _FIRST_TEXT)], text_bytes)
        header_bytes = self._prefix[examples, 0]
        self._offset = header_bytes + prefix_sums(self._size)
        # Damaged records do not add up.
        require(np.all(self._by_row(self._offset[-1]) == length))

    def _by_row(self, by_layout: Ints) -> Any:
        """An array with an entry for each row, or one number if all layouts agree."""
        return by_layout[0] if _is_constant(by_layout) else by_layout.take(self._layout)

    def column(self, place: int, kind: Any) -> Any:
        """`kind` is `str`, `float` or an integer type."""
        if kind is str:
            return self._texts(place)
        serial, count = self._serial[place], len(self._start)
        is_null = serial == _NULL
        if is_null.all():
            return np.broadcast_to(np.nan, count) if kind is float else nulls(count, kind)
        require(serial.max() <= _ONE and (kind is float or _REAL not in serial))
        values = self._integers(place)
        missing = is_null.take(self._layout) if is_null.any() else None
        if kind is not float:
            return narrow(values, missing, kind)
        bits = values.astype(np.int64, copy=False)
        reals = np.where(self._by_row(serial == _REAL), bits.view(np.float64), bits)
        return reals if missing is None else np.where(missing, np.nan, reals)

    def _integers(self, place: int) -> Ints:
        """A column's stored bytes as signed integers, of 32 bits where that is enough. A null is 0."""
        is_one, size, offset = self._serial[place] == _ONE, self._size[place], self._offset[place]
        stored = size > 0
        if not stored.any():
            return is_one.astype(np.int32).take(self._layout)
        word = np.dtype(np.int32 if size.max() <= np.dtype(np.int32).itemsize else np.int64)
        words = self._words_at(offset, stored, int(size.max()), word)
        # An arithmetic shift drops the bytes that follow the value, and extends its sign.
        words >>= self._by_row((8 * (word.itemsize - np.where(stored, size, size.max()))).astype(word))
        if not stored.all():
            words *= stored.take(self._layout)
            words += self._by_row(is_one)
        return words

    def _words_at(self, offset: Ints, stored: Mask, most_bytes: int, word: np.dtype[Any]) -> Ints:
        """For each row, a word that begins with the `most_bytes` at its layout's offset, if its value is `stored`."""
        big_endian = word.newbyteorder(">")
        count, width = self._prefix.shape
        first = int(offset[stored][0])
        if _is_constant(offset[stored]) and first + big_endian.itemsize <= width:
            # The words stand one above the other in the prefixes, and need no gather.
            return np.ndarray(count, big_endian, self._prefix, first, (width,)).astype(word)
        at = self._start + self._by_row(offset)
        if most_bytes > _MOST_SINGLE_BYTES:
            return unaligned(self._data, f"V{word.itemsize}")[at].view(big_endian).astype(word)
        words = np.left_shift(self._data.take(at), 8 * (word.itemsize - 1), dtype=word)
        if most_bytes > 1:
            words |= np.left_shift(self._data[1:].take(at), 8 * (word.itemsize - 2), dtype=word)
        return words

    def _texts(self, place: int) -> pa.DictionaryArray:
        """A column's bytes, with null as empty text."""
        serial, count = self._serial[place], len(self._start)
        if np.all(serial == _NULL):
            return pa.DictionaryArray.from_arrays(pa.array(np.zeros(count, np.int32)), pa.array([b""]), safe=False)
        require(np.all((serial == _NULL) | (serial >= _FIRST_TEXT)))
        first = self._start + self._by_row(self._offset[place])
        stop = first + self._by_row(self._size[place])
        order = np.argsort(first, kind="stable")
        edges = np.column_stack([first, stop])[order].ravel().astype(np.int32)
        require(np.all(edges[1:] >= edges[:-1]))
        # Seen in place as one Arrow array, the texts alternate with whatever lies between them.
        buffers = [None, pa.py_buffer(edges), pa.py_buffer(self._data)]
        pieces = pa.Array.from_buffers(pa.binary(), len(edges) - 1, buffers)
        piece_of_row = np.empty(count, np.int64)
        piece_of_row[order] = np.arange(0, 2 * count, 2)
        return pieces.take(piece_of_row).dictionary_encode()


def _find_layouts(prefix: Ints) -> tuple[Ints, Ints]:
    """One example row for each distinct header, and each row's position among those examples.

    Algorithm: every row writes its number into a slot chosen by its header's hash, and reads back the row that
    stayed there. A row whose header differs from that one's, after a collision, is its own example.
    """
    header_bytes = prefix[:, 0].copy()
    require(header_bytes.min() > 1 and header_bytes.max() <= min(_PREFIX_BYTES, prefix.shape[1]))
    word_count = -(-int(header_bytes.max()) // _WORD_BYTES)
    lengths = header_bytes[:1] if _is_constant(header_bytes) else header_bytes
    words = [prefix.view(np.uint64)[:, word] & _HEADER_MASKS[:, word].take(lengths) for word in range(word_count)]
    varying = [word for word in words if not _is_constant(word)]
    if not varying:
        return np.zeros(1, np.intp), np.zeros(len(prefix), np.intp)

    hashed = np.zeros(len(prefix), np.uint64)
    for word in varying:
        hashed = (hashed ^ word ^ (word >> _HASH_FOLD)) * _HASH_MULTIPLIER
    slot = (hashed >> np.uint64(64 - _HASH_BITS)).view(np.int64)
    rows = np.arange(len(prefix))
    table = np.empty(1 << _HASH_BITS, np.intp)
    table[slot] = rows
    example = table.take(slot)
    collided = np.logical_or.reduce([word.take(example) != word for word in varying])
    example[collided] = rows[collided]
    examples = np.flatnonzero(example == rows)
    # `rows` is used again, to number the examples.
    rows[examples] = np.arange(len(examples))
    return examples, rows.take(example)


def _serial_types(records: Ints, column_count: int) -> Ints:
    """The serial types in some records' headers, by column and then record."""
    header_bytes = records[:, :1]
    place = np.arange(records.shape[1])
    in_types = (place > 0) & (place < header_bytes)
    # Rows from before a column was added have too few types.
    require(np.all(np.count_nonzero(in_types & (records < VARINT_MORE), axis=1) == column_count))
    require(np.all(np.take_along_axis(records, header_bytes - 1, 1) < VARINT_MORE))

    # All the headers' varints, end to end. Each byte is shifted by its distance from its varint's last byte.
    digits = records[in_types].astype(np.int64)
    last = np.flatnonzero(digits < VARINT_MORE)
    widths = np.diff(last, prepend=-1)
    require(widths.max() <= _MOST_TYPE_BYTES)
    distance = np.repeat(last, widths) - np.arange(len(digits))
    types = np.add.reduceat((digits & VARINT_DIGIT) << (VARINT_BITS * distance), last - widths + 1)
    return np.ascontiguousarray(types.reshape(-1, column_count).T)


def narrow(values: Ints, missing: Mask | None, kind: Any) -> Ints:
    """Integers as the wanted type, which must hold them all, with its null where they are missing."""
    require(kind not in (str, float))
    converted = values.astype(kind, copy=False)
    require(converted.itemsize >= values.itemsize or np.array_equal(converted, values))
    if missing is not None:
        converted[missing] = null_of(kind)
    return converted
