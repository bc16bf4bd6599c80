import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from tests.sketch import Sketch

MS = 1_000_000


@pytest.fixture
def ranks(tmp_path):
    """Eleven ranks that compute for 4 ms. Rank 10 loads data for 3 ms first, and the others wait in the all-reduce."""
    (folder := tmp_path / "ranks").mkdir()
    for rank in range(11):
        sketch, late = Sketch(), 3 * MS * (rank == 10)
        for at in range(0, 80 * MS, 8 * MS):
            sketch.range("step", at, at + late + 10)
            sketch.kernel(at + late, at + late, at + late + 4 * MS + 1000 * rank, "gemm")
            sketch.kernel(at + late + 5, at + late + 4 * MS + 1000 * rank, at + 7_500_000, "ncclAllReduce")
        shutil.copy(sketch.save(), folder / f"rank{rank}.sqlite")
    (folder / "broken.sqlite").write_text("not a capture")
    return folder


def assert_finds_the_straggler(text):
    fleet = json.loads(text)
    assert [one["name"] for one in fleet["members"]] == [f"rank{rank}.sqlite" for rank in range(11)]
    assert [(one["name"], one["term"], one["term_excess_ns"]) for one in fleet["stragglers"]] == [
        ("rank10.sqlite", "host_pre", 3 * MS)
    ]
    assert (fleet["skew_ns"], fleet["members"][0]["terms_ns"]["communication"]) == (3 * MS + 10_000, 3_500_000)
    assert [one["file"] for one in fleet["failures"]] == ["broken.sqlite"]


def test_local_processes_name_the_straggler_and_survive_a_bad_capture(cli, ranks, tmp_path):
    run = cli("fleet", ranks, ranks / "rank1*.sqlite", "--json", "f.json", "--markdown", "f.md")
    assert run.exit_code == 0
    assert_finds_the_straggler((tmp_path / "f.json").read_text())
    for text in (run.stdout, (tmp_path / "f.md").read_text(), (tmp_path / "fleet.report.html").read_text()):
        assert "rank10.sqlite takes 3.01 ms" in text and "not an SQLite file" in text


def test_even_ranks_have_no_straggler_and_nothing_usable_is_an_error(cli, ranks):
    assert json.loads(cli("fleet", ranks / "rank[1-4].sqlite", "--jobs", 1, "--json", "-").stdout)["stragglers"] == []
    run = cli("fleet", ranks / "broken.sqlite", "nothing*")
    assert run.exit_code == 2 and "none of the captures" in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="stands in for nsys with a shell script")
def test_a_capture_that_kills_its_process_is_reported(cli, ranks, tmp_path, monkeypatch):
    (killer := tmp_path / "nsys").write_text("#!/bin/sh\nkill -9 $PPID\n")
    killer.chmod(0o755)
    monkeypatch.setenv("TRACEKIT_NSYS", str(killer))
    (ranks / "deadly.nsys-rep").write_text("x")
    fleet = json.loads(
        cli("fleet", ranks / "deadly.nsys-rep", ranks / "rank[12].sqlite", "--jobs", 2, "--json", "-").stdout
    )
    assert (len(fleet["members"]), [one["file"] for one in fleet["failures"] if "died" in one["message"]]) == (
        2,
        ["deadly.nsys-rep"],
    )


# Loaded by one worker, which then dies in the middle of its first capture.
DYING = """
import os, tracekit.api.workers
def die(*arguments):
    open({marker!r}, "w").close()
    os._exit(1)
tracekit.api.workers.analyze_file = die
"""


def test_a_cluster_finishes_although_a_worker_dies(cli, ranks, tmp_path):
    import distributed

    address_file, marker, loopback = (
        tmp_path / "scheduler.json",
        tmp_path / "died",
        ["--host", "127.0.0.1", "--no-dashboard"],
    )
    (tmp_path / "dying.py").write_text(DYING.format(marker=str(marker)))
    shared = [*loopback, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", address_file]
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", *shared, "--no-nanny", "--nthreads", "1"]
    commands = [
        [sys.executable, "-m", "distributed.cli.dask_scheduler", *shared, "--port", "0"],
        worker,
        [*worker, "--preload", "dying.py"],
    ]
    quiet = {
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
        "env": os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)},
    }
    processes = [subprocess.Popen(command, **quiet) for command in commands]
    try:
        deadline = time.monotonic() + 60
        while (
            not (address_file.exists() and address_file.read_text().rstrip().endswith("}"))
            and time.monotonic() < deadline
        ):
            time.sleep(0.1)
        address = json.loads(address_file.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        assert_finds_the_straggler(cli("fleet", ranks, "--scheduler", address, "--json", "-").stdout)
        assert marker.exists() and processes[2].wait(10) == 1
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_rank_that_is_late_between_steps_is_the_straggler(cli):
    sketch = Sketch()
    for rank in range(4):
        for at in range(0, 80 * MS, 8 * MS):
            begin, where = at + 3 * MS * (rank == 2), {"pid": rank + 1, "device": rank}
            sketch.range("step", begin, begin + 10, pid=rank + 1)
            sketch.kernel(begin, begin, begin + 4 * MS, "gemm", **where)
            sketch.kernel(begin + 5, begin + 4 * MS, at + 7_500_000, "ncclAllReduce", **where)
    [slow] = json.loads(cli("fleet", sketch.save(), "--json", "-").stdout)["stragglers"]
    assert (slow["name"][-5:], slow["term"], slow["excess_ns"]) == ("pid 3", "between_steps", 3 * MS)
