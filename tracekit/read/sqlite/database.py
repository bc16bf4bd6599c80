"""The only code that opens a capture's SQLite file. `Database.columns` is the seam for bulk reading."""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tracekit.read.sqlite import adbc
from tracekit.read.sqlite.chunks import Keep, all_null, kept_rows
from tracekit.read.sqlite.pages import PageFile, Table
from tracekit.read.sqlite.records import UnsupportedError


class Database:
    """A read-only view in which any table or column may be missing."""

    def __init__(self, path: Path, refuse: Callable[[str], Exception]) -> None:
        """`refuse` turns what is wrong with the file into the error to raise."""
        self._path, self._refuse = path, refuse
        # `immutable` stops SQLite from leaving lock and log files beside the input.
        self._uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        listed = self._query("SELECT name, rootpage, sql FROM sqlite_master WHERE type IN ('table', 'view')")
        self._tables = {name: (root or 0, sql) for name, root, sql in listed}

    def has(self, table: str) -> bool:
        return table in self._tables

    def column_names(self, table: str) -> list[str]:
        return [row[1] for row in self._query(f'PRAGMA table_xinfo("{table}")')] if self.has(table) else []

    def count(self, table: str) -> int:
        return self._query(f'SELECT count(*) FROM "{table}"')[0][0] if self.has(table) else 0

    def rows(self, table: str, *wanted: str) -> list[dict[str, Any]]:
        """A small table, with None for the columns that it lacks."""
        present = set(self.column_names(table))
        if not present:
            return []
        listed = ", ".join(f'"{name}"' if name in present else "NULL" for name in wanted)
        return [dict(zip(wanted, row, strict=True)) for row in self._query(f'SELECT {listed} FROM "{table}"')]

    def columns(
        self, table: str, types: Mapping[str, Any], required: Collection[str] = (), keep: Keep | None = None
    ) -> dict[str, Any]:
        """Whole columns: numpy arrays for integer types and `float`, and a dictionary array for `str`.

        Null is the type's least integer, NaN, or empty text. So is a value that does not fit its integer type. A column
        that the table lacks is all null, unless it is `required`.
        """
        names = self.column_names(table)
        present = {name: kind for name, kind in types.items() if name in names}
        for name in required if names else ():
            if name not in present:
                raise self._refuse(f"table {table} has no column {name}")
        with self._reading():
            found = self._read(table, present, keep) if present else {}
        count = len(next(iter(found.values()))) if found else 0
        return {name: found[name] if name in found else all_null(count, kind) for name, kind in types.items()}

    def _read(self, table: str, types: Mapping[str, Any], keep: Keep | None) -> dict[str, Any]:
        try:
            return self.read_pages(table, types, keep)
        except UnsupportedError:
            return kept_rows(self.read_with_adbc(table, types), keep)

    def read_pages(self, table: str, types: Mapping[str, Any], keep: Keep | None = None) -> dict[str, Any]:
        columns = self._query(f'PRAGMA table_xinfo("{table}")')
        keys = [(name, declared) for _, name, declared, _, _, key, _ in columns if key]
        # Generated columns are not stored, and a descending key is not the row id.
        root, sql = self._tables[table]
        if any(hidden for *_, hidden in columns) or re.search(r"(?i)\bKEY\s+DESC", sql or ""):
            raise UnsupportedError
        rowid = keys[0][0] if len(keys) == 1 and keys[0][1].upper() == "INTEGER" else None
        return PageFile(self._path).read_columns(Table(root, [column[1] for column in columns], rowid), types, keep)

    def read_with_adbc(self, table: str, types: Mapping[str, Any]) -> dict[str, Any]:
        return adbc.read_columns(self._uri, table, types)

    def _query(self, sql: str) -> list[Any]:
        with self._reading(), closing(sqlite3.connect(self._uri, uri=True)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            return connection.execute(sql).fetchall()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, adbc.UnreadableError, UnicodeDecodeError) as error:
            raise self._refuse(f"the database is damaged ({error})") from None
