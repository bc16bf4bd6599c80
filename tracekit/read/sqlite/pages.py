"""Finds the rows of an SQLite table straight from its B-tree's pages, thousands at once.

It handles the plain tables that profilers write. Anything else, damage included, raises `UnsupportedError`, and SQLite
itself takes over. All reads are numpy gathers, which cannot go out of bounds.

Algorithm: a table is a tree whose interior pages list their children, and whose leaves hold the rows in order. The tree
is walked a level at a time to list the leaves. Those are then read and decoded in chunks, on a few threads, and each
chunk is appended to the final columns while it is still in the cache. The format is described at
sqlite.org/fileformat.html.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tracekit.core.arrays import Ints, distinct
from tracekit.core.blocks import as_they_come
from tracekit.read.sqlite import header
from tracekit.read.sqlite.chunks import Keep, collector, kept_rows
from tracekit.read.sqlite.records import (
    SPARE_BYTES,
    VARINT_BITS,
    VARINT_DIGIT,
    VARINT_MORE,
    Records,
    UnsupportedError,
    narrow,
    require,
    unaligned,
)

# A page's first byte gives its type, and its header is followed by a two-byte pointer to each cell.
_INTERIOR = 5
_LEAF = 13
_HEADER_BYTES = {_INTERIOR: 12, _LEAF: 8}
_CELL_COUNT_AT = 3
_LAST_CHILD_AT = 8
_POINTER_BYTES = 2
# Beside a byte for each column's type, a row takes at least its pointer, its length, its id and its header's length.
_LEAST_ROW_BYTES = _POINTER_BYTES + 3
# A record that comes closer than this to filling a page continues on overflow pages.
_OVERFLOW_MARGIN_BYTES = 35
# A ninth byte would be read differently, and is needed only by negative or huge row ids.
_MOST_VARINT_BYTES = 8
_WORD_BYTES = 8
# SQLite's own limit. A deeper tree is damaged.
_MOST_LEVELS = 20
# Large enough to hide numpy's cost for each call, and small enough for the cache.
_CHUNK_BYTES = 5 << 20


class Table(NamedTuple):
    root_page: int
    # All of its columns, in order.
    names: list[str]
    # The column that is the integer primary key, and so is stored as the row's id, if any.
    rowid: str | None


class PageFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._header = header.read(path)
        self.page_size = header.page_size(self._header)
        self.usable = header.usable_bytes(self._header)
        self._page_count = path.stat().st_size // self.page_size

    def read_columns(self, table: Table, types: Mapping[str, Any], keep: Keep | None) -> dict[str, Any]:
        require(header.is_utf8(self._header))
        try:
            leaves = self._leaves(table.root_page)
            most_rows = len(leaves) * (self.usable // (_LEAST_ROW_BYTES + len(table.names)))
            columns = {name: collector(kind, most_rows) for name, kind in types.items()}
            step = max(_CHUNK_BYTES // self.page_size, 1)
            parts = [leaves[first : first + step] for first in range(0, len(leaves), step)]
            for chunk in as_they_come(lambda numbers: _decode(_Pages(self, numbers), table, types, keep), parts):
                for name, values in chunk.items():
                    columns[name].append(values)
        except IndexError:
            raise UnsupportedError from None
        return {name: column.finish() for name, column in columns.items()}

    def _leaves(self, root: int) -> Ints:
        """The numbers of a tree's leaf pages, in the order of their rows."""
        level = np.array([root])
        for _ in range(_MOST_LEVELS):
            require(level.min() > 1 and level.max() <= self._page_count)
            # A page that appears twice would mean a cycle, or rows read twice.
            require(len(distinct(level)) == len(level))
            if _Pages(self, level[:1]).bytes[0] != _INTERIOR:
                return level
            pages = _Pages(self, level)
            cells, counts = pages.cells(_INTERIOR)
            # Each cell begins with a child's number, and the page's header names one child more.
            links = np.insert(cells, np.cumsum(counts), pages.starts + _LAST_CHILD_AT)
            level = unaligned(pages.bytes, ">u4")[links].astype(np.int64)
        raise UnsupportedError


class _Pages:
    """Some pages of the file, side by side in `bytes`. `starts` is where each begins."""

    def __init__(self, file: PageFile, numbers: Ints) -> None:
        self.size, self.usable = file.page_size, file.usable
        self.starts = np.arange(len(numbers)) * self.size
        self.bytes = np.empty(len(numbers) * self.size + SPARE_BYTES, np.uint8)
        # Pages that follow each other in the file are read together. The first page's number is 1.
        firsts = np.flatnonzero(np.diff(numbers, prepend=-1) != 1).tolist()
        with file.path.open("rb", buffering=0) as stream:
            for first, stop in zip(firsts, [*firsts[1:], len(numbers)], strict=True):
                stream.seek((int(numbers[first]) - 1) * self.size)
                target = self.bytes.data[first * self.size : stop * self.size]
                require(stream.readinto(target) == len(target))

    def cells(self, page_type: int) -> tuple[Ints, Ints]:
        """Where each cell begins in `bytes`, by page and then in order, and how many cells each page has."""
        require(np.all(self.bytes[self.starts] == page_type))
        counts = unaligned(self.bytes, ">u2")[self.starts + _CELL_COUNT_AT].astype(np.int64)
        pointers_end = _HEADER_BYTES[page_type] + _POINTER_BYTES * counts
        require(pointers_end.max() <= self.usable)
        # A row for each page, as long as the longest list of pointers.
        shape = len(counts), int(counts.max())
        pointers = np.ndarray(shape, ">u2", self.bytes, _HEADER_BYTES[page_type], (self.size, _POINTER_BYTES))
        offsets = pointers[np.arange(shape[1]) < counts[:, None]].astype(np.int64)
        require(np.all(offsets >= np.repeat(pointers_end, counts)) and offsets.max(initial=0) < self.usable)
        return offsets + np.repeat(self.starts, counts), counts

    def cell_heads(self, cells: Ints, exact_ids: bool) -> tuple[Ints, Ints, Ints]:
        """Each leaf cell's record length, row id, and the offset of its record.

        Nearly always all lengths take one byte, and all ids the same number. The ids' undecoded bytes then sort as the
        ids do, and stand in for them unless `exact_ids`.
        """
        words = unaligned(self.bytes, "V8")[cells].view(">u8").astype(np.uint64)
        head_bytes = int(self.varints(cells[:1] + 1)[1][0] - cells[0])
        if not exact_ids and head_bytes < _WORD_BYTES:
            heads = (words >> np.uint64(8 * (_WORD_BYTES - head_bytes))).view(np.int64)
            goes_on = heads & int.from_bytes([VARINT_MORE] * head_bytes)
            length = heads >> 8 * (head_bytes - 1)
            if np.all(goes_on == goes_on[0]) and length[0] < VARINT_MORE:
                return length, heads & (1 << 8 * (head_bytes - 1)) - 1, cells + head_bytes
        length, after_length = self.varints(cells)
        return length, *self.varints(after_length)

    def varints(self, at: Ints) -> tuple[Ints, Ints]:
        """The varint at each offset, and the offset after it."""
        byte = self.bytes.take(at)
        value, after = (byte & VARINT_DIGIT).astype(np.int64), at + 1
        # The rows whose varint has not ended yet. A slice is faster for as long as that is all of them.
        going_on: Any = slice(None)
        for _ in range(_MOST_VARINT_BYTES):
            more = byte >= VARINT_MORE
            if not more.any():
                return value, after
            if not more.all():
                going_on = np.flatnonzero(more) if isinstance(going_on, slice) else going_on[more]
            byte = self.bytes.take(after[going_on])
            value[going_on] = value[going_on] << VARINT_BITS | byte & VARINT_DIGIT
            after[going_on] += 1
        raise UnsupportedError


def _decode(pages: _Pages, table: Table, types: Mapping[str, Any], keep: Keep | None) -> dict[str, Any]:
    """The wanted rows and columns of some leaves. A leaf's cell is a record's length, the row's id, and the record."""
    cells, counts = pages.cells(_LEAF)
    if not len(cells):
        return {}
    length, rowid, start = pages.cell_heads(cells, exact_ids=table.rowid in types)
    require(length.max() <= pages.usable - _OVERFLOW_MARGIN_BYTES)
    require(np.all(start + length <= np.repeat(pages.starts + pages.usable, counts)))
    require(np.all(rowid[1:] > rowid[:-1]))
    records = Records(pages.bytes, start, length, len(table.names))

    def column(name: str) -> Any:
        kind = types[name]
        return narrow(rowid, None, kind) if name == table.rowid else records.column(table.names.index(name), kind)

    # The columns that choose rows come first, so that unwanted pages need no more decoding.
    deciding = {name: column(name) for name in keep.columns if name in types} if keep else {}
    if keep and not keep.choose(deciding).any():
        return {}
    return kept_rows({name: deciding[name] if name in deciding else column(name) for name in types}, keep)
