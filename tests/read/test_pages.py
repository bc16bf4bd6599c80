"""The page reader against SQLite's own, through ADBC."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tracekit
from tests import needs
from tests.sketch import save, steady_steps
from tracekit.read.sqlite import pages, records
from tracekit.read.sqlite.database import Database
from tracekit.simulate.recording import Recording
from tracekit.trace.schemas import SCHEMAS

INTEGERS = st.one_of(
    st.none(), st.integers(-2, 2), *(st.integers(-(2**bits), 2**bits - 1) for bits in (7, 15, 23, 31, 47, 63))
)
ROWS = st.lists(
    st.tuples(
        INTEGERS,
        st.none() | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=90),
        st.none() | st.floats(-1e300, 1e300),
        INTEGERS,
    )
)
TYPES = {"id": np.int64, "a": np.int64, "b": str, "c": float, "d": np.int64}


def listed(columns):
    return {name: [None if value != value else value for value in values.tolist()] for name, values in columns.items()}


def database_of(sql, rows=()):
    path = save(Recording())
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)
        if rows:
            connection.executemany("INSERT INTO t (a, b, c, d) VALUES (?, ?, ?, ?)", rows)
            connection.execute("DELETE FROM t WHERE id % 7 = 3")
            connection.commit()
    return Database(path, tracekit.InputError)


@given(ROWS, st.integers(1, 60), st.sampled_from([512, 4096, 65536]))
def test_generated_tables(rows, repeats, page_size):
    sql = (
        f"PRAGMA page_size = {page_size}; VACUUM; CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b TEXT, "
        "unread, c REAL, d INTEGER)"
    )
    database = database_of(sql, rows * repeats)
    assert listed(database.read_pages("t", TYPES)) == listed(database.read_with_adbc("t", TYPES))


@pytest.mark.parametrize("name", needs.CAPTURE_NAMES)
def test_every_table_that_we_read_from_a_real_capture(name, monkeypatch):
    compared, read = [], Database._read

    def both(database, table, types, keep):
        found = read(database, table, types, keep)
        assert listed(found) == listed(database.read_with_adbc(table, types)), table
        # Long strings spill onto overflow pages, and another tool added columns to mpi-saxpy. All else must decode.
        added = name == "mpi-saxpy" and {"name", "symbolName"} & set(database.column_names(table))
        if table not in ("StringIds", "DIAGNOSTIC_EVENT") and not added:
            compared.append(database.read_pages(table, types))
        return found

    monkeypatch.setattr(Database, "_read", both)
    monkeypatch.setattr(pages, "_CHUNK_BYTES", 1 << 18)
    trace = tracekit.load(needs.real_capture(name))
    for table in SCHEMAS:
        getattr(trace, table)
    assert compared


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE t (a, b); INSERT INTO t VALUES (5, printf('%.9000c', 'x'))",
        "CREATE TABLE t (b); INSERT INTO t VALUES (1); ALTER TABLE t ADD COLUMN a DEFAULT 5",
        "CREATE VIEW t AS SELECT 5 AS a",
        "CREATE TABLE t (b PRIMARY KEY, a) WITHOUT ROWID; INSERT INTO t VALUES (1, 5)",
        "CREATE TABLE t (b, a AS (b + 4)); INSERT INTO t VALUES (1)",
        "CREATE TABLE t (a INTEGER PRIMARY KEY DESC); INSERT INTO t VALUES (5)",
        "CREATE TABLE t (a); INSERT INTO t (rowid, a) VALUES (-1, 5)",
    ],
)
def test_anything_unusual_goes_to_sqlite(sql):
    database = database_of(sql)
    with pytest.raises(records.UnsupportedError):
        database.read_pages("t", {"a": np.int64})
    assert database.columns("t", {"a": np.int64})["a"].tolist() == [5]


def test_damaged_pages_give_a_result_or_a_clear_error(tmp_path):
    whole, noise, refused = steady_steps(400).save().read_bytes(), random.Random(1), 0
    for attempt in range(150):
        data = bytearray(whole)
        for _ in range(noise.choice([1, 4, 30])):
            page = noise.randrange(1, len(data) // 4096)
            data[page * 4096 + noise.randrange(noise.choice([16, 200, 4096]))] = noise.choice([0, 2, 5, 13, 0x80, 0xFF])
        (path := tmp_path / f"{attempt}.sqlite").write_bytes(data)
        try:
            assert len(tracekit.load(path).operations) < 10_000
        except tracekit.InputError as error:
            refused += 1
            assert path.name in str(error)
    assert refused > 30
