"""The only code that opens a capture's SQLite file. `Database.columns` is the seam for bulk reading."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from tracekit.core.columns import is_null, nulls
from tracekit.read.nsys import adbc
from tracekit.read.nsys.container import EXPORT_AGAIN, PlainFile


class Database:
    """A read-only view in which any table or column may be missing."""

    def __init__(self, file: PlainFile) -> None:
        self.file = file
        # `immutable` stops SQLite from leaving lock and log files beside the input.
        self._uri = f"{file.path.resolve().as_uri()}?mode=ro&immutable=1"
        self._tables = {
            name for (name,) in self._query("SELECT name FROM sqlite_master WHERE type = 'table' OR type = 'view'")
        }

    def has(self, table: str) -> bool:
        return table in self._tables

    def column_names(self, table: str) -> list[str]:
        return [row[1] for row in self._query(f'PRAGMA table_info("{table}")')] if self.has(table) else []

    def count(self, table: str) -> int:
        return self._query(f'SELECT count(*) FROM "{table}"')[0][0] if self.has(table) else 0

    def rows(self, table: str, *wanted: str) -> list[dict[str, Any]]:
        """A small table, with None for the columns that it lacks."""
        present = set(self.column_names(table))
        if not present:
            return []
        listed = ", ".join(f'"{name}"' if name in present else "NULL" for name in wanted)
        return [dict(zip(wanted, row, strict=True)) for row in self._query(f'SELECT {listed} FROM "{table}"')]

    def columns(self, table: str, types: Mapping[str, Any], required: Collection[str] = ()) -> dict[str, Any]:
        """Whole columns: numpy arrays for integer types and `float`, and a dictionary array for `str`.

        Null is the type's least integer, NaN, or empty text. A column that the table lacks is all null.
        """
        names = self.column_names(table)
        present = {name: kind for name, kind in types.items() if name in names}
        for name in required if names else ():
            if name not in present:
                raise self.file.error(f"table {table} has no column {name}. {EXPORT_AGAIN}")
        with self._reading():
            found = adbc.read_columns(self._uri, table, present) if present else {}
        count = len(next(iter(found.values()))) if found else 0
        for name in required if count else ():
            if is_null(found[name]).any():
                raise self.file.error(f"table {table} has rows with no {name}. {EXPORT_AGAIN}")
        return {name: found[name] if name in found else _all_null(count, kind) for name, kind in types.items()}

    def _query(self, sql: str) -> list[Any]:
        with self._reading(), closing(sqlite3.connect(self._uri, uri=True)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            return connection.execute(sql).fetchall()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, adbc.UnreadableError, UnicodeDecodeError) as error:
            raise self.file.error(f"the database is damaged ({error}). {EXPORT_AGAIN}") from None


def _all_null(count: int, kind: Any) -> Any:
    if kind is str:
        return adbc.empty_texts(count)
    return np.broadcast_to(np.nan, count) if kind is float else nulls(count, kind)
