"""Every form of capture opens, every bad one is refused, and the input is never touched."""

import gzip
import shutil
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest

import tracekit
from tests.sketch import steady_steps


@pytest.fixture
def plain():
    return steady_steps(50).save().read_bytes()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a b?c#d%20é.sqlite", bytes),
        ("run.sqlite.gz", gzip.compress),
        ("run.sqlite.zst", zstd),
        ("misnamed", gzip.compress),
    ],
)
def test_opens_without_touching_the_folder(tmp_path, plain, name, pack):
    (tmp_path / name).write_bytes(pack(plain))
    before = contents(tmp_path)
    assert tracekit.analyze(tmp_path / name).summary.requests.count == 50
    assert contents(tmp_path) == before


def test_reads_commits_that_wait_in_a_write_ahead_log(tmp_path):
    live = steady_steps(5).save()
    with closing(sqlite3.connect(live)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE start > 300")
        for suffix in ("", "-wal"):
            shutil.copy(f"{live}{suffix}", tmp_path / f"run.sqlite{suffix}")
    before = contents(tmp_path)
    assert len(tracekit.load(tmp_path / "run.sqlite").operations) == 3
    assert contents(tmp_path) == before


def test_a_database_in_wal_mode_gets_no_side_files(tmp_path):
    shutil.copy(steady_steps().save("PRAGMA journal_mode = WAL"), tmp_path / "run.sqlite")
    assert len(tracekit.load(tmp_path / "run.sqlite").operations) == 5
    assert list(contents(tmp_path)) == ["run.sqlite"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:40], "cut short"),
        (lambda data: gzip.compress(data)[:-200], "cut short"),
        (lambda data: zstd(data)[:-200], "cut short"),
        (lambda data: b"start,end\n1,2\n", "not an SQLite file"),
        (lambda data: b"version https://git-lfs.example/spec\n", "git lfs pull"),
        (lambda data: data[:100] + b"\xff" * (len(data) - 100), "damaged"),
    ],
)
def test_bad_files_get_one_message_and_leave_no_output(cli, tmp_path, plain, damage, message):
    (tmp_path / "bad.sqlite").write_bytes(damage(plain))
    run = cli("report", "bad.sqlite", "--json", "out.json")
    assert (run.exit_code, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert "bad.sqlite: " in run.stderr and message in run.stderr
    assert list(contents(tmp_path)) == ["bad.sqlite"]


def test_missing_file_is_not_created(cli, tmp_path):
    run = cli("report", "nothing.sqlite")
    assert (run.exit_code, "no such file" in run.stderr, contents(tmp_path)) == (2, True, {})


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DROP TABLE StringIds", "not an Nsight Systems export"),
        ("ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN start", "has no column start"),
        ("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = 'soon'", "impossible timestamps"),
        ("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = start - 1", "impossible timestamps"),
        ("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET deviceId = 1 << 40", "or no GPU"),
    ],
)
def test_foreign_or_corrupt_tables_are_refused(statement, message):
    with pytest.raises(tracekit.InputError, match=message):
        steady_steps().load(statement)


def test_a_report_file_needs_nsys(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACEKIT_NSYS", str(tmp_path / "absent"))
    (tmp_path / "run.nsys-rep").write_bytes(b"anything")
    with pytest.raises(tracekit.InputError, match="TRACEKIT_NSYS"):
        tracekit.load(tmp_path / "run.nsys-rep")
