"""What the table readers share: the string table, the clock, and packed ids."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import Ints, Mask, factorize, find, sort_order, take
from tracekit.core.columns import coded, is_null, pick
from tracekit.core.intervals import Lanes
from tracekit.read.nsys.container import EXPORT_AGAIN
from tracekit.read.sqlite.database import Database

CUPTI = "CUPTI_ACTIVITY_KIND_"
I8, I32, I64 = np.int8, np.int32, np.int64
_ID_MASK = 0xFFFFFF


class Source:
    def __init__(self, database: Database, extent: tuple[int, int] | None = None) -> None:
        """Events that lie wholly outside `extent` are not kept."""
        self._extent = extent
        self.database = database
        self.export = {
            row["name"]: row["value"]
            for table in ("META_DATA_EXPORT", "EXPORT_META_DATA")
            for row in database.rows(table, "name", "value")
        }
        self.shift = whole_number(self.export.get("EXPORT_CONFIG_TIME_SHIFT")) or 0
        strings = database.columns("StringIds", {"id": I64, "value": str}, required=["id"])
        order = np.argsort(strings["id"], kind="stable")
        self._string_ids = strings["id"][order]
        self._string_codes = strings["value"].indices.to_numpy()[order]
        self._strings = strings["value"].dictionary

    def events(
        self, table: str, types: Mapping[str, Any], required: Collection[str] = ("start", "end")
    ) -> dict[str, Any]:
        """Columns of an event table, with `start` and `end` counted from the capture's start."""
        columns = self.database.columns(table, types, required, self._in_extent if self._extent else None)
        for name in ("start", "end"):
            if self.shift and name in columns:
                columns[name] = np.where(is_null(columns[name]), columns[name], columns[name] - self.shift)
        return columns

    def _in_extent(self, columns: Mapping[str, Ints]) -> Mask:
        assert self._extent
        low, high = (edge + self.shift for edge in self._extent)
        end = columns.get("end", columns["start"])
        return (columns["start"] <= high) & ((end >= low) | is_null(end))

    def check_direction(self, table: str, columns: Mapping[str, Ints]) -> None:
        if np.any(columns["end"] < columns["start"]):
            raise self.database.file.error(f"table {table} has rows that end before they start. {EXPORT_AGAIN}")

    def strings(self, ids: Ints) -> tuple[Ints, pa.Array]:
        """Codes, and the texts that they stand for. Only the strings asked for leave the capture."""
        # A null would stretch the range of the ids, and force a sort.
        distinct, codes = factorize(np.maximum(ids, -1))
        rows = take(self._string_codes, find(self._string_ids, distinct), -1)
        return codes, self._strings.take(pa.array(rows, mask=rows < 0))

    def strings_like(self, prefix: str) -> list[str]:
        """In the order of their ids."""
        wanted = pc.starts_with(self._strings, prefix).to_numpy(zero_copy_only=False)[self._string_codes]
        return self._strings.take(self._string_codes[wanted]).to_pylist()

    def names(self, ids: Ints, rewrite: Callable[[pa.Array], pa.Array] = lambda texts: texts) -> pa.DictionaryArray:
        codes, texts = self.strings(ids)
        return text_column(codes, rewrite(pc.fill_null(texts, "(unnamed)")))


def text_column(codes: Ints, texts: pa.Array) -> pa.DictionaryArray:
    """A text column whose dictionary holds each used text once, in order of first use, whatever the file's ids."""
    merged = texts.dictionary_encode()
    codes = take(pc.fill_null(merged.indices, -1).to_numpy(), codes, -1)
    first_use = np.full(len(merged.dictionary) + 1, len(codes), np.int32)
    np.minimum.at(first_use, codes, np.arange(len(codes), dtype=np.int32))
    used = np.flatnonzero(first_use[:-1] < len(codes))
    used = used[np.argsort(first_use[used], kind="stable")]
    renumbered = np.full(len(first_use), -1, np.int32)
    renumbered[used] = np.arange(len(used))
    return coded(renumbered[codes], merged.dictionary.take(used))


def whole_number(value: object) -> int | None:
    try:
        return int(str(value))
    except ValueError:
        return None


def pid_of(global_id: Ints) -> Ints:
    return ((global_id >> 24) & _ID_MASK).astype(I32)


def tid_of(global_id: Ints) -> Ints:
    return (global_id & _ID_MASK).astype(I32)


def grouped_order(group: Ints, time: Ints, *tie_breakers: Ints) -> Ints:
    """Rows by group and then time."""
    if not len(time):
        return np.zeros(0, I64)
    distinct, lane = factorize(group)
    lanes = Lanes.alike(len(distinct), int(time.min()), int(time.max()))
    return sort_order(time + lanes.shift[lane], *tie_breakers)


def by_thread(columns: dict[str, Any], *tie_breakers: Ints) -> dict[str, Any]:
    """Columns ordered by thread and then start, with `globalTid` unpacked into `pid` and `tid`."""
    thread = columns.pop("globalTid") & (_ID_MASK << 24 | _ID_MASK)
    order = grouped_order(thread, columns["start"], *tie_breakers)
    thread = thread[order]
    return {name: pick(columns.pop(name), order) for name in list(columns)} | {
        "pid": pid_of(thread),
        "tid": tid_of(thread),
    }


def keep_rows(columns: dict[str, Any], rows: Ints) -> dict[str, Any]:
    return {name: pick(columns.pop(name), rows) for name in list(columns)}
