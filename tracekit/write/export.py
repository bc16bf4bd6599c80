"""Writes the aligned tables for other tools."""

import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from tracekit.analysis.aligned_tables import KEYS
from tracekit.core.errors import UsageError
from tracekit.write import files
from tracekit.write.perfetto import OPENING, write_perfetto

Tables = Mapping[str, pl.DataFrame]
_VERSION = 1
_INDEXED = ("start_ns", "time_ns", "name", "term", "cause")
# A table must exist before another can refer to it.
_REFERRED_TO = ("owners", "calls", "range_tree", "requests")
_ONE_FILE_A_TABLE: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    "parquet": pl.DataFrame.write_parquet,
    # The oldest level has plain strings, which every Arrow reader knows.
    "arrow": lambda frame, file: frame.write_ipc(file, compat_level=pl.CompatLevel.oldest()),
    "csv": lambda frame, file: files.for_spreadsheets(frame).write_csv(file),
}


def _may_replace(path: Path) -> bool:
    """Any SQLite file that is not ours has been refused already."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return True
    with path.open("rb") as file:
        head = file.read(len(OPENING))
    return not head or head.startswith((b"SQLite format 3", OPENING.encode()))


def check_export(to: str, path: Path, inputs: Sequence[Path]) -> None:
    if to not in _ONE_FILE_A_TABLE:
        files.check_destinations([path], inputs)
        if path != files.STANDARD_OUTPUT and not _may_replace(path):
            raise UsageError(f"{path}: this is not an earlier export, and would be lost. Choose another name.")
    elif path == files.STANDARD_OUTPUT or (path.exists() and not path.is_dir()):
        raise UsageError(f"{path}: --to {to} writes one file for each table. Name a folder.")


def write_export(tables: Tables, to: str, path: Path, inputs: Sequence[Path]) -> None:
    check_export(to, path, inputs)
    if to not in _ONE_FILE_A_TABLE:
        files.write_files({path: partial(_write_sqlite if to == "sqlite" else write_perfetto, tables)})
        return
    contents = {path / f"{name}.{to}": partial(_write_table, to, frame) for name, frame in tables.items()}
    # People's own logs are often called power.csv or requests.csv.
    taken = [file for file in contents if file.exists()]
    if taken and not (path / f"segments.{to}").exists():
        raise UsageError(f"{taken[0]}: this is not part of an earlier export, and would be lost. Name another folder.")
    files.check_destinations(taken, inputs)
    files.write_folder(path, contents)


def _write_table(to: str, frame: pl.DataFrame, path: Path) -> None:
    # polars would read some paths as addresses, and cannot take others.
    with path.open("wb") as file:
        _ONE_FILE_A_TABLE[to](frame, file)


def _write_sqlite(tables: Tables, path: Path) -> None:
    with closing(sqlite3.connect(path)) as connection:
        # The file takes its name only when it is whole, so it needs no journal.
        connection.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; "
            f"PRAGMA application_id = {files.EXPORT_APPLICATION_ID}; PRAGMA user_version = {_VERSION}"
        )
        for name in dict.fromkeys([*_REFERRED_TO, *tables]):
            frame = tables[name]
            columns = ", ".join(_column_definition(name, column, kind) for column, kind in frame.schema.items())
            connection.execute(f'CREATE TABLE "{name}" ({columns})')
            with connection:
                connection.executemany(
                    f'INSERT INTO "{name}" VALUES ({",".join("?" * frame.width)})', frame.iter_rows()
                )
            for column in frame.columns:
                if KEYS.get(column) != name and (column in KEYS or column in _INDEXED):
                    connection.execute(f'CREATE INDEX "idx_{name}_{column}" ON "{name}" ("{column}")')


def _column_definition(table: str, column: str, kind: pl.DataType) -> str:
    stored = "REAL" if kind.is_float() else "INTEGER" if kind.is_integer() or kind == pl.Boolean else "TEXT"
    if column not in KEYS:
        return f'"{column}" {stored}'
    key = "PRIMARY KEY" if KEYS[column] == table else f'REFERENCES "{KEYS[column]}" ("{column}")'
    return f'"{column}" {stored} {key}'
