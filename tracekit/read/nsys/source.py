"""What the table readers share: the string table, the clock, and packed ids."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import Ints, Mask, factorize, find, take
from tracekit.core.columns import coded, collapsed, is_null, is_repeated, pick, repeated
from tracekit.read.nsys.container import PlainFile
from tracekit.read.sqlite.chunks import Keep
from tracekit.read.sqlite.database import Database
from tracekit.trace.tables import Columns

CUPTI = "CUPTI_ACTIVITY_KIND_"
I8, I32, I64 = np.int8, np.int32, np.int64
# A global id packs a machine, a process and a thread, with this many bits for each of the last two.
_ID_BITS = 24
_ID_MASK = 2**_ID_BITS - 1


class Source:
    def __init__(self, file: PlainFile, database: Database, extent: tuple[int, int] | None = None) -> None:
        """Events that lie wholly outside `extent` are not kept."""
        self.file, self.database = file, database
        self._extent = extent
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
        keep = Keep(("start", "end"), self._in_extent) if self._extent else None
        columns = self.database.columns(table, types, required, keep)
        for name in ("start", "end"):
            if self.shift and name in columns:
                columns[name] = np.where(is_null(columns[name]), columns[name], columns[name] - self.shift)
        return columns

    def _in_extent(self, columns: Mapping[str, Ints]) -> Mask:
        assert self._extent
        low, high = (edge + self.shift for edge in self._extent)
        end = columns.get("end", columns["start"])
        return (columns["start"] <= high) & ((end >= low) | is_null(end))

    def strings(self, ids: Ints) -> tuple[Ints, pa.Array]:
        """Codes, and the texts that they stand for; null for an unknown id. Only these strings leave the capture."""
        # A null would stretch the range of the ids, and force a sort.
        distinct, codes = factorize(np.maximum(ids, -1) if ids.min(initial=0) < 0 else ids)
        rows = take(self._string_codes, find(self._string_ids, distinct), -1)
        return codes, self._strings.take(pa.array(rows, mask=rows < 0))

    def strings_like(self, prefix: str) -> list[str]:
        """The strings that begin so, in the order of their ids."""
        wanted = pc.starts_with(self._strings, prefix).to_numpy(zero_copy_only=False)[self._string_codes]
        return self._strings.take(self._string_codes[wanted]).to_pylist()

    def names(self, ids: Ints, rewrite: Callable[[pa.Array], pa.Array] = lambda texts: texts) -> pa.DictionaryArray:
        codes, texts = self.strings(ids)
        return coded(codes, rewrite(texts))


def whole_number(value: object) -> int | None:
    try:
        return int(str(value))
    except ValueError:
        return None


def pid_of(global_id: Ints) -> Ints:
    return _id_at(global_id, _ID_BITS)


def tid_of(global_id: Ints) -> Ints:
    return _id_at(global_id, 0)


def _id_at(global_id: Ints, first_bit: int) -> Ints:
    if is_repeated(global_id):
        return repeated(int(global_id[0]) >> first_bit & _ID_MASK, len(global_id), I32)
    ids = np.right_shift(global_id, first_bit, out=np.empty(len(global_id), I32), casting="unsafe")
    ids &= _ID_MASK
    return collapsed(ids)


def on_threads(raw: dict[str, Any]) -> Columns:
    """Takes the times and the thread out of a host table's columns, and gives them our names."""
    thread = raw.pop("globalTid")
    times = {"start_ns": raw.pop("start"), "end_ns": raw.pop("end")} if "end" in raw else {"time_ns": raw.pop("start")}
    return times | {"pid": pid_of(thread), "tid": tid_of(thread)}


def keep_rows(columns: dict[str, Any], rows: Ints) -> dict[str, Any]:
    """The chosen rows. `columns` is emptied on the way, to save memory."""
    return {name: pick(columns.pop(name), rows) for name in list(columns)}
