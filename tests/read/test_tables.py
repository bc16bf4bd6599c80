"""The traps of the export format, one at a time."""

import sqlite3
from contextlib import closing

import pytest

import tracekit
from tests import needs
from tests.sketch import IN, OUT, Sketch, steady_steps, terms
from tracekit.read.sqlite.database import Database
from tracekit.trace.schemas import SCHEMAS

KERNELS, CALLS, COPIES = (f"CUPTI_ACTIVITY_KIND_{name}" for name in ("KERNEL", "RUNTIME", "MEMCPY"))


@pytest.mark.parametrize("name", needs.CAPTURE_NAMES)
def test_every_table_of_a_real_capture_follows_its_schema(name):
    trace = tracekit.load(needs.real_capture(name))
    for table, schema in SCHEMAS.items():
        read = getattr(trace, table)
        read.validate(full=True)
        assert read.schema == schema
        texts = [chunk.dictionary for column in read.columns for chunk in column.chunks if hasattr(chunk, "dictionary")]
        assert not any(needs.SECRET in text for known in texts for text in known.to_pylist())


def test_any_table_but_the_strings_may_be_missing(orchid_path, tmp_path):
    with closing(sqlite3.connect(orchid_path)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    for table in set(tables) - {"StringIds"}:
        (path := tmp_path / f"{table}.sqlite").write_bytes(orchid_path.read_bytes())
        with closing(sqlite3.connect(path)) as database:
            database.execute(f"DROP TABLE {table}")
        result = tracekit.analyze(path)
        # Without its kernels, every request is damaged.
        assert bool(result.summary.requests.count) != table.endswith("KERNEL") and path.name in result.to_html(), table


def test_bulky_tables_wait_until_they_are_used(monkeypatch):
    read, columns = [], Database.columns
    monkeypatch.setattr(
        Database,
        "columns",
        lambda self, table, *args, **named: read.append(table) or columns(self, table, *args, **named),
    )
    trace = steady_steps().load()
    assert not {"SAMPLING_CALLCHAINS", "OSRT_API", "SCHED_EVENTS"} & set(read)
    assert len(trace.frames) == 0 and "SAMPLING_CALLCHAINS" in read


def test_copies_are_classified_by_direction_and_memory():
    sketch = Sketch()
    for step in range(6):
        sketch.copy(IN, step, 10 + step, 11 + step)
    raw = [(3, 0, 3), (4, 3, 1), (10, 2, 2), (2, 2, 2), (12, 7, 7), (8, 2, 2)]
    changes = (
        f"UPDATE {COPIES} SET copyKind = {k}, srcKind = {s}, dstKind = {d} WHERE rowid = {n}"
        for n, (k, s, d) in enumerate(raw, 1)
    )
    table = sketch.load(*changes).operations
    assert table["kind"].to_pylist() == [
        "transfer_in",
        "transfer_out",
        "communication",
        "communication",
        "transfer_out",
        "device_memory",
    ]
    assert table["migration"].to_pylist() == [False] * 4 + [True, False]
    assert table["grid_x"].null_count == 6


def test_call_names_lose_their_suffixes_and_backtrace_rows_are_dropped():
    sketch = Sketch()
    for at, name in enumerate(
        ["cudaMemcpyAsync_ptsz_v7000", "cuMemAlloc_v2", "cudaGetDeviceProperties_v2_v12000", "twin"]
    ):
        sketch.call(name, at, at + 1)
    calls = sketch.load(f"UPDATE {CALLS} SET eventClass = 67 WHERE rowid = 4").calls
    assert calls["name"].to_pylist() == ["cudaMemcpyAsync", "cuMemAlloc", "cudaGetDeviceProperties"]


def test_domains_registered_strings_marks_and_payloads():
    sketch = Sketch()
    for pid in (1, 2):
        sketch.range(f"domain of {pid}", 0, None, pid=pid)
        sketch.range("work", 5, 9, pid=pid, payload=-1)
    sketch.range("moment", 7, None)
    trace = sketch.load(
        "UPDATE NVTX_EVENTS SET domainId = 1",
        "UPDATE NVTX_EVENTS SET eventType = 75 WHERE text LIKE 'domain%'",
        "UPDATE NVTX_EVENTS SET eventType = 34 WHERE text = 'moment'",
        "INSERT INTO StringIds VALUES (900, 'registered')",
        "ALTER TABLE NVTX_EVENTS ADD COLUMN doubleValue REAL",
        "UPDATE NVTX_EVENTS SET text = NULL, textId = 900, eventType = 71, uint64Value = NULL WHERE rowid = 4",
        "UPDATE NVTX_EVENTS SET doubleValue = 2.5 WHERE rowid = 4",
    )
    assert trace.ranges.select(["name", "domain", "payload", "pushed"]).to_pylist() == [
        {"name": "work", "domain": "domain of 1", "payload": str(2**64 - 1), "pushed": True},
        {"name": "registered", "domain": "domain of 2", "payload": "2.5", "pushed": False},
    ]
    assert trace.marks.select(["time_ns", "name"]).to_pylist() == [{"time_ns": 7, "name": "moment"}]


def test_text_after_many_nulls_and_invalid_utf8():
    trace = steady_steps(1500).load(
        "UPDATE NVTX_EVENTS SET text = CASE rowid WHEN 1500 THEN CAST(x'61ff62' AS TEXT) END"
    )
    assert trace.ranges["name"].to_pylist()[-2:] == ["", "a\N{REPLACEMENT CHARACTER}b"]


def test_unclosed_ranges_in_all_three_disguises():
    sketch = Sketch()
    for start, end in [(1, None), (2, 5000), (10**16 + 3, 10**16 + 99), (4, 4999), (3 * 10**16, 3 * 10**16 + 1)]:
        sketch.range("r", start, end)
    trace = sketch.load(
        "UPDATE ANALYSIS_DETAILS SET duration = 5000",
        f"ALTER TABLE TARGET_INFO_SESSION_START_TIME ADD COLUMN systemClockNs DEFAULT {10**16}",
    )
    assert (trace.ranges["start_ns"].to_pylist(), trace.ranges["end_ns"].to_pylist()) == (
        [1, 2, 3, 4],
        [None, None, None, 4999],
    )
    assert [notice.code for notice in trace.info.notices] == ["ranges_off_clock"]


def test_absolute_stamps_are_shifted_back():
    sketch, shift = steady_steps(), 1_700_000_000 * 10**9
    sketch.copy(OUT, 20, 56, 58)
    moves = [
        f"UPDATE {table} SET start = start + {shift}, end = end + {shift}"
        for table in (KERNELS, CALLS, COPIES, "NVTX_EVENTS")
    ]
    shifted = tracekit.analyze(
        sketch.save(*moves, f"INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_CONFIG_TIME_SHIFT', '{shift}')")
    )
    assert shifted.requests["start_ns"].to_list() == [0, 100, 200, 300, 400]
    assert terms(shifted) == terms(sketch.analyze())


def test_device_facts_from_old_and_windows_captures():
    old, windows = (
        tracekit.load(needs.real_capture(name)).devices.to_pylist() for name in ("old-v100-native", "windows-cuda")
    )
    assert (old[0]["name"], old[0]["copy_engines"], old[0]["clock_hz"]) == ("Tesla V100-PCIE-32GB", 7, 1_380_000_000)
    assert [device["name"] for device in windows] == ["NVIDIA GeForce RTX 3050 Ti Laptop GPU"]


def test_the_capture_keeps_its_own_zone():
    assert tracekit.load(needs.real_capture("power-torch-ex")).info.utc_offset_s == -4 * 3600
