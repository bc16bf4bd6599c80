"""Finds the rows of SQLite tables straight from their B-tree pages, thousands at once.

It handles what nsys normally writes. Anything else, damage included, raises, and SQLite itself takes over.
The format is described at sqlite.org/fileformat.html. All reads are numpy gathers, which cannot go out of bounds.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tracekit.core.arrays import Ints, expand
from tracekit.core.blocks import in_parallel
from tracekit.read.sqlite.chunks import Keep, join_chunks, kept_rows
from tracekit.read.sqlite.records import SPARE_BYTES, Records, UnsupportedError, narrow, require

_INTERIOR, _LEAF = 5, 13
_CHUNK_BYTES, _MOST_LEVELS = 1 << 21, 20


class _Pages:
    """Some pages of the file, side by side, readable as big-endian integers at any offset."""

    def __init__(self, file: "PageFile", numbers: Ints) -> None:
        size = file.page_size
        self.bytes = np.empty(len(numbers) * size + SPARE_BYTES, np.uint8)
        heads = np.flatnonzero(np.diff(numbers, prepend=-1) != 1).tolist()
        with file.path.open("rb", buffering=0) as stream:
            for first, stop, number in zip(heads, [*heads[1:], len(numbers)], numbers[heads].tolist(), strict=True):
                stream.seek((number - 1) * size)
                require(stream.readinto(self.bytes.data[first * size : stop * size]) == (stop - first) * size)
        self.starts = np.arange(len(numbers)) * size
        self._words = np.ndarray(len(self.bytes) - 7, ">i8", self.bytes, strides=1)
        self.usable = file.usable

    def short(self, at: Ints) -> Ints:
        return self.bytes.take(at).astype(np.int64) << 8 | self.bytes[1:].take(at)

    def word(self, at: Ints) -> Ints:
        return self._words[at].astype(np.int64)

    def cells(self, header_bytes: int) -> tuple[Ints, Ints]:
        """Each cell's page, and its offset."""
        counts = self.short(self.starts + 3)
        require(np.all(header_bytes + 2 * counts <= self.usable))
        page, place = expand(np.zeros_like(counts), counts)
        offset = self.short(self.starts[page] + header_bytes + 2 * place)
        require(np.all((offset >= header_bytes + 2 * counts[page]) & (offset < self.usable)))
        return page, self.starts[page] + offset

    def varint(self, at: Ints) -> tuple[Ints, Ints]:
        """The values, and the offsets after them."""
        byte = self.bytes.take(at)
        value, after = (byte & 0x7F).astype(np.int64), at + 1
        more: Any = slice(None)
        for _ in range(7):
            going_on = byte >= 0x80
            if not going_on.any():
                return value, after
            if not going_on.all():
                more = np.flatnonzero(going_on) if isinstance(more, slice) else more[going_on]
            byte = self.bytes.take(after[more])
            value[more] = value[more] << 7 | byte & 0x7F
            after[more] += 1
        require(not np.any(byte >= 0x80))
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
        require(self._utf8)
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
            require(level.min() > 1 and level.max() <= self._page_count and len(np.unique(level)) == len(level))
            if _Pages(self, level[:1]).bytes[0] != _INTERIOR:
                return level
            pages = _Pages(self, level)
            require(np.all(pages.bytes[pages.starts] == _INTERIOR))
            page, at = pages.cells(12)
            children = pages.word(np.concatenate([at, pages.starts + 8])) >> 32
            level = children[np.argsort(np.concatenate([page, np.arange(len(level))]), kind="stable")]
        raise UnsupportedError


def _decode(
    pages: _Pages, names: list[str], rowid: str | None, types: Mapping[str, Any], keep: Keep | None
) -> dict[str, Any]:
    require(np.all(pages.bytes[pages.starts] == _LEAF))
    page, at = pages.cells(8)
    if not len(at):
        return {}
    length, at = pages.varint(at)
    key, start = pages.varint(at)
    # A longer record would continue on overflow pages.
    require(length.max() <= pages.usable - 35 and np.all(start + length <= pages.starts[page] + pages.usable))
    require(np.all(key[1:] > key[:-1]))
    records, columns = Records(pages.bytes, start, length, len(names)), {}
    for place, name in enumerate(names):
        if name in types:
            columns[name] = narrow(key, None, types[name]) if name == rowid else records.column(place, types[name])
            # The times come first, so unwanted pages need no more decoding.
            if keep and name == "end" and "start" in columns and not keep(columns).any():
                return {}
    return kept_rows(columns, keep)
