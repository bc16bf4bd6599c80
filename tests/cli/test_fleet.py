import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tracekit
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
    assert [entry["name"] for entry in fleet["members"]] == [f"rank{rank}.sqlite" for rank in range(11)]
    assert [(entry["name"], entry["term"], entry["term_excess_ns"]) for entry in fleet["stragglers"]] == [
        ("rank10.sqlite", "host_pre", 3 * MS)
    ]
    assert (fleet["skew_ns"], fleet["members"][0]["terms_ns"]["communication"]) == (3 * MS + 10_000, 3_500_000)
    assert [entry["file"] for entry in fleet["failures"]] == ["broken.sqlite"]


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
    assert (len(fleet["members"]), [entry["file"] for entry in fleet["failures"] if "died" in entry["message"]]) == (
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


# Loaded by one worker, for which the captures then lie on another machine's disk.
ELSEWHERE = """
import tracekit.api.cluster, tracekit.api.workers
def missing(path, options):
    raise tracekit.InputError("no such file")
tracekit.api.cluster.expand = lambda patterns, summaries: []
tracekit.api.workers.analyze_file = missing
"""


@contextlib.contextmanager
def cluster(folder, preload, alone=False):
    """A scheduler and two workers on the loopback address. Gives the address, and the worker that ran `preload`.

    With `alone` that is the only worker, and Dask restarts it when it dies.
    """
    import distributed

    address_file = folder / "scheduler.json"
    (folder / "preload.py").write_text(preload)
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared += ["--scheduler-file", address_file]
    worker = [
        sys.executable,
        "-m",
        "distributed.cli.dask_worker",
        *shared,
        "--nanny" if alone else "--no-nanny",
        "--nthreads",
        "1",
    ]
    commands = [
        [sys.executable, "-m", "distributed.cli.dask_scheduler", *shared, "--port", "0"],
        *([] if alone else [worker]),
        [*worker, "--preload", "preload.py"],
    ]
    environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
    processes = [
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment)
        for command in commands
    ]
    try:
        wait_until(lambda: address_file.exists() and address_file.read_text().rstrip().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(len(processes) - 1, timeout=120)
        yield address, processes[-1]
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_cluster_finishes_although_a_worker_dies(cli, ranks, tmp_path):
    marker = tmp_path / "died"
    with cluster(tmp_path, DYING.format(marker=str(marker))) as (address, dying):
        assert_finds_the_straggler(cli("fleet", ranks, "--scheduler", address, "--json", "-").stdout)
        assert marker.exists() and dying.wait(10) == 1


def test_a_restarted_worker_takes_over_and_a_deadly_capture_costs_no_other(cli, ranks, tmp_path, monkeypatch):
    deadly = """
import os, tracekit.api.workers as workers
from tracekit.api.report import analyze_file as analyze
workers.analyze_file = lambda path, options: os._exit(1) if path.name == "rank1.sqlite" else analyze(path, options)
"""
    monkeypatch.setattr("tracekit.api.cluster._RESTART_TIMEOUT_S", 120)
    with cluster(tmp_path, deadly, alone=True) as (address, _):
        run = cli("fleet", ranks / "rank[1-3].sqlite", "--scheduler", address, "--json", "-")
    assert run.exit_code == 0, run.stderr
    fleet = json.loads(run.stdout)
    assert [member["name"] for member in fleet["members"]] == ["rank2.sqlite", "rank3.sqlite"]
    assert [failure["file"] for failure in fleet["failures"] if "died" in failure["message"]] == ["rank1.sqlite"]


def test_an_idle_worker_does_not_steal_captures_that_it_lacks(cli, ranks, tmp_path):
    with cluster(tmp_path, ELSEWHERE) as (address, _):
        assert_finds_the_straggler(cli("fleet", ranks, "--scheduler", address, "--json", "-").stdout)


def test_summaries_stand_in_for_captures_and_what_is_missing_comes_first(cli, ranks, tmp_path):
    (saved := tmp_path / "saved").mkdir()
    for rank in (1, 2, 10):
        tracekit.analyze(ranks / f"rank{rank}.sqlite").write_json(saved / f"rank{rank}.json")
    (saved / "rank3.json").write_text("{")
    run = cli("fleet", saved)
    assert run.exit_code == 0 and "rank10.json takes 3.01 ms" in run.stdout
    assert run.stdout.index("1 of 4 files could not be used: rank3.json") < run.stdout.index("Stragglers")


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
def test_ctrl_c_while_the_workers_start_ends_cleanly(ranks, tmp_path):
    def workers():
        children = Path(f"/proc/{fleet.pid}/task/{fleet.pid}/children").read_text().split()
        return [pid for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]

    command = [sys.executable, "-m", "tracekit", "fleet", ranks, "--jobs", "2"]
    # A test runner in the background ignores SIGINT, which the command would inherit.
    restore = functools.partial(signal.signal, signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, process_group=0, preexec_fn=restore) as fleet:
        wait_until(lambda: len(workers()) == 2)
        started = workers()
        os.killpg(fleet.pid, signal.SIGINT)
        assert (fleet.stderr.read(), fleet.wait()) == (b"", 130)
    assert [pid for pid in started if Path(f"/proc/{pid}").exists()] == []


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
