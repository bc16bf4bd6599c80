"""Decodes SQLite tables straight from their B-tree pages, a column at a time, for thousands of rows at once.

It handles what nsys normally writes. Anything else, damage included, raises, and SQLite itself takes over.
The format is described at sqlite.org/fileformat.html. All reads are numpy gathers, which cannot go out of bounds.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints, expand, prefix_sums
from tracekit.core.blocks import in_parallel
from tracekit.core.columns import null_of, nulls
from tracekit.read.nsys.chunks import Keep, join_chunks, kept_rows

_INTERIOR, _LEAF = 5, 13
_CHUNK_BYTES, _MOST_LEVELS, _SPARE = 1 << 21, 20, 16
_REAL, _ZERO, _ONE, _FIRST_BLOB = 7, 8, 9, 12
# Bytes of content by serial type, as far as one byte can name it.
_SIZES = np.array([0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0, *((code - 12) // 2 for code in range(12, 128))])


class UnsupportedError(Exception):
    """The table is not in the plain form that this reader decodes."""


def _require(condition: Any) -> None:
    if not condition:
        raise UnsupportedError


class _Pages:
    """Some pages of the file, side by side, readable as big-endian integers at any offset."""

    def __init__(self, file: "PageFile", numbers: Ints) -> None:
        size = file.page_size
        self.bytes = np.empty(len(numbers) * size + _SPARE, np.uint8)
        heads = np.flatnonzero(np.diff(numbers, prepend=-1) != 1).tolist()
        with file.path.open("rb", buffering=0) as stream:
            for first, stop, number in zip(heads, [*heads[1:], len(numbers)], numbers[heads].tolist(), strict=True):
                stream.seek((number - 1) * size)
                _require(stream.readinto(self.bytes.data[first * size : stop * size]) == (stop - first) * size)
        self.starts = np.arange(len(numbers)) * size
        self._words = np.ndarray(len(self.bytes) - 7, ">i8", self.bytes, strides=1)
        self._shorts = np.ndarray(len(self.bytes) - 1, ">u2", self.bytes, strides=1)
        self.usable = file.usable

    def short(self, at: Ints) -> Ints:
        return self._shorts[at].astype(np.int64)

    def word(self, at: Ints) -> Ints:
        return self._words[at].astype(np.int64)

    def cells(self, header_bytes: int) -> tuple[Ints, Ints]:
        """Each cell's page, and its offset."""
        counts = self.short(self.starts + 3)
        _require(np.all(header_bytes + 2 * counts <= self.usable))
        page, place = expand(np.zeros_like(counts), counts)
        offset = self.short(self.starts[page] + header_bytes + 2 * place)
        _require(np.all((offset >= header_bytes + 2 * counts[page]) & (offset < self.usable)))
        return page, self.starts[page] + offset

    def varint(self, at: Ints) -> tuple[Ints, Ints]:
        """The values, and the offsets after them."""
        byte = self.bytes[at]
        value, after = (byte & 0x7F).astype(np.int64), at + 1
        more: Any = slice(None)
        for _ in range(7):
            going_on = byte >= 0x80
            if not going_on.any():
                return value, after
            if not going_on.all():
                more = np.flatnonzero(going_on) if isinstance(more, slice) else more[going_on]
            byte = self.bytes[after[more]]
            value[more] = value[more] << 7 | byte & 0x7F
            after[more] += 1
        _require(not np.any(byte >= 0x80))
        return value, after


class PageFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as stream:
            header = stream.read(100)
            length = stream.seek(0, os.SEEK_END)
        size = int.from_bytes(header[16:18])
        self.page_size = 65536 if size == 1 else max(size, 512)
        self.usable, self._page_count = self.page_size - header[20], length // self.page_size
        self._utf8 = int.from_bytes(header[56:60]) == 1

    def read_columns(
        self, root: int, names: list[str], rowid: str | None, types: Mapping[str, Any], keep: Keep | None
    ) -> dict[str, Any]:
        """`names` are all the table's columns, and `rowid` is the one that is the integer primary key, if any."""
        _require(self._utf8)
        try:
            leaves, step = self._leaves(root), max(_CHUNK_BYTES // self.page_size, 1)
            parts = (leaves[first : first + step] for first in range(0, len(leaves), step))
            chunks = in_parallel(lambda numbers: _decode(_Pages(self, numbers), names, rowid, types, keep), parts)
        except IndexError:
            raise UnsupportedError from None
        return {name: join_chunks([chunk.pop(name) for chunk in chunks if chunk], kind) for name, kind in types.items()}

    def _leaves(self, root: int) -> Ints:
        level = np.array([root])
        for _ in range(_MOST_LEVELS):
            # A page that appears twice would mean a cycle, or rows read twice.
            _require(level.min() > 1 and level.max() <= self._page_count and len(np.unique(level)) == len(level))
            if _Pages(self, level[:1]).bytes[0] != _INTERIOR:
                return level
            pages = _Pages(self, level)
            _require(np.all(pages.bytes[pages.starts] == _INTERIOR))
            page, at = pages.cells(12)
            children = pages.word(np.concatenate([at, pages.starts + 8])) >> 32
            level = children[np.argsort(np.concatenate([page, np.arange(len(level))]), kind="stable")]
        raise UnsupportedError


def _decode(
    pages: _Pages, names: list[str], rowid: str | None, types: Mapping[str, Any], keep: Keep | None
) -> dict[str, Any]:
    _require(np.all(pages.bytes[pages.starts] == _LEAF))
    page, at = pages.cells(8)
    if not len(at):
        return {}
    length, at = pages.varint(at)
    key, record = pages.varint(at)
    end = record + length
    # A longer record would continue on overflow pages.
    _require(
        length.max() <= pages.usable - 35
        and np.all(end <= pages.starts[page] + pages.usable)
        and np.all(key[1:] > key[:-1])
    )
    header_length, header = pages.varint(record)
    body = header_end = record + header_length
    # Columns whose type is the same in every row move all offsets alike, so that is added only when needed.
    header_ahead = body_ahead = 0
    columns = {}
    for name in names:
        serial: Any = pages.bytes[header_ahead:][header]
        low, high = int(serial.min()), int(serial.max())
        if high >= 0x80:
            serial, header = pages.varint(header + header_ahead)
            header_ahead, sizes = (
                0,
                np.where(serial >= _FIRST_BLOB, (serial - _FIRST_BLOB) >> 1, _SIZES[np.minimum(serial, _FIRST_BLOB)]),
            )
        else:
            header_ahead += 1
            sizes = int(_SIZES[low]) if _SIZES[low : high + 1].max() == _SIZES[low : high + 1].min() else _SIZES[serial]
        if name in types:
            at = body + body_ahead if np.any(sizes) else body
            columns[name] = (
                _narrow(key, None, types[name])
                if name == rowid
                else _values(pages, at, serial, sizes, low, high, types[name])
            )
            # The times come first, so unwanted pages need no more decoding.
            if keep and name == "end" and "start" in columns and not keep(columns).any():
                return {}
        if isinstance(sizes, int):
            body_ahead += sizes
        else:
            body = body + sizes
    # Rows from before a column was added have too few types, and damaged ones do not add up.
    _require(np.array_equal(header + header_ahead, header_end) and np.array_equal(body + body_ahead, end))
    return kept_rows(columns, keep)


def _values(pages: _Pages, at: Ints, serial: Ints, sizes: Any, low: int, high: int, kind: Any) -> Any:
    if kind is str:
        return _texts(pages, at, serial, sizes, high)
    if not high:
        return np.broadcast_to(np.nan, len(at)) if kind is float else nulls(len(at), kind)
    if low == high and low in (_ZERO, _ONE):
        return np.full(len(at), low - _ZERO, kind)
    _require(high <= _ONE)
    values = pages.word(at) >> (64 - 8 * sizes)
    if high >= _ZERO:
        values = np.where(serial >= _ZERO, serial.astype(np.int8) - _ZERO, values)
    if kind is float:
        return np.where(serial == 0, np.nan, np.where(serial == _REAL, values.view(np.float64), values))
    _require(high < _REAL or not np.any(serial == _REAL))
    return _narrow(values, serial == 0 if not low else None, kind)


def _narrow(values: Ints, missing: Any, kind: Any) -> Ints:
    _require(kind not in (str, float))
    narrow = values.astype(kind, copy=False)
    _require(narrow is values or np.all((narrow == values) | (False if missing is None else missing)))
    if missing is not None:
        narrow[missing] = null_of(kind)
    return narrow


def _texts(pages: _Pages, at: Ints, serial: Ints, sizes: Any, high: int) -> pa.DictionaryArray:
    if not high:
        return pa.DictionaryArray.from_arrays(pa.array(np.zeros(len(at), np.int32)), pa.array([b""]), safe=False)
    _require(np.all((serial == 0) | (serial >= _FIRST_BLOB)))
    sizes = np.broadcast_to(sizes, len(at))
    _require(np.all(at + sizes <= len(pages.bytes)) and sizes.sum() <= len(pages.bytes))
    offsets = prefix_sums(sizes).astype(np.int32)
    content = pages.bytes[
        np.repeat((at - offsets[:-1]).astype(np.int32), sizes) + np.arange(offsets[-1], dtype=np.int32)
    ]
    return pa.Array.from_buffers(
        pa.binary(), len(at), [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    ).dictionary_encode()
