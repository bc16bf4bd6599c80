"""`record`, with the real nsys on a CPU program. nvidia-smi and the RAPL counters are stand-ins."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests import needs
from tracekit.record import power

STAND_IN_FOR_NVIDIA_SMI = """#!{python}
import datetime, os, sys, time
if "power.draw.instant" in sys.argv[1]:
    sys.exit('Field "power.draw.instant" is not a valid field to query.')
print("timestamp, index, uuid, name, power.draw [W]")
while True:
    now = datetime.datetime.now().strftime("%Y/%m/%d %H:%M:%S.%f")[:-3]
    print(now + ", 0, GPU-0, Stand-in GPU, 200.00 W", flush=True)
    if not sys.argv[-1].startswith("--loop-ms"):
        break
    open("logger.pid", "w").write(str(os.getpid()))
    time.sleep(0.1)
"""
PROGRAM = """
import nvtx, os, sys, time
for step in range(5):
    with nvtx.annotate(f"step {step}"):
        time.sleep(0.02)
print("the program's own output, with BLAS threads:", os.environ.get("OPENBLAS_NUM_THREADS"), flush=True)
open("started", "w").close()
time.sleep(float(sys.argv[2]))
sys.exit(int(sys.argv[1]))
"""


@pytest.fixture
def start(tmp_path):
    """Starts `tracekit record` on a program that runs five steps, waits, and exits with a status."""
    stand_in = tmp_path / "stand-ins" / "nvidia-smi"
    stand_in.parent.mkdir()
    stand_in.write_text(STAND_IN_FOR_NVIDIA_SMI.format(python=sys.executable))
    stand_in.chmod(0o755)
    environment = os.environ | {"PATH": f"{stand_in.parent}{os.pathsep}{os.environ['PATH']}"}
    environment["TRACEKIT_NSYS"] = needs.nsys()
    environment.pop("OPENBLAS_NUM_THREADS", None)

    def start(*flags, status=0, wait=0):
        program = [sys.executable, "-c", PROGRAM, str(status), str(wait)]
        command = [sys.executable, "-m", "tracekit", "record", "--nsys-flag=--sample=none", *flags, "--", *program]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes)

    return start


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def logger_has_ended(folder):
    state = Path("/proc", (folder / "logger.pid").read_text() or "none", "stat")
    return not state.exists() or state.read_text().rpartition(") ")[2].startswith("Z")


def test_records_logs_power_and_reports(start, tmp_path):
    run = start("-o", "v1.5", "--json", "summary.json", "--label", "commit=abc123")
    output, errors = run.communicate()
    assert run.returncode == 0, errors
    assert "the program's own output, with BLAS threads: None" in output and logger_has_ended(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["requests"]["count"], summary["labels"]) == (5, {"commit": "abc123"})
    assert summary["energy"]["mean_w"] == pytest.approx(200)
    assert summary["energy"]["sensors"][0]["duration_ns"] > power.LEAD_AND_LAG_S * 1e9
    assert {"v1.5.sqlite", "v1.5.power.csv", "v1.5.report.html"} <= {path.name for path in tmp_path.iterdir()}


def test_a_failed_program_leaves_its_status_its_capture_and_no_report(start, tmp_path):
    for earlier in ("run.sqlite", "run.report.html", "summary.json"):
        (tmp_path / earlier).write_text("of an earlier run")
    refused = start()
    assert "add --force" in refused.communicate()[1] and (tmp_path / "run.sqlite").read_text() == "of an earlier run"

    run = start("--force", "--json", "summary.json", status=7)
    assert "tracekit report run.sqlite --power run.power.csv" in run.communicate()[1]
    assert run.returncode == 7 and (tmp_path / "run.sqlite").read_bytes().startswith(b"SQLite")
    assert not (tmp_path / "run.report.html").exists() and not (tmp_path / "summary.json").exists()


def test_ctrl_c_reaches_the_program_and_keeps_the_capture(start, tmp_path):
    run = start(wait=600)
    wait_until((tmp_path / "started").exists)
    run.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in run.communicate()[1]
    assert run.returncode == 130 and (tmp_path / "run.sqlite").exists() and logger_has_ended(tmp_path)


def test_the_end_of_the_duration_is_no_failure(start, tmp_path):
    run = start("--duration", "2s", wait=600)
    errors = run.communicate()[1]
    assert run.returncode == 0 and (tmp_path / "run.report.html").exists(), errors


def test_the_logger_ends_even_if_tracekit_is_killed(start, tmp_path):
    with start() as run:
        wait_until((tmp_path / "logger.pid").exists)
        run.kill()
    wait_until(lambda: logger_has_ended(tmp_path))


def test_a_dry_run_prints_the_commands_and_writes_nothing(start, tmp_path):
    lines = start("--dry-run", "--delay", "1.5s", "--nsys-flag=--trace=cuda,mpi").communicate()[0].splitlines()
    assert "power.draw," in lines[0] and lines[0].endswith("> run.power.csv &") and "instant" not in lines[0]
    assert "--cuda-graph-trace=node" in lines[2] and "--delay=2" in lines[2] and lines[2].count("--trace=") == 1
    assert lines[-1] == "tracekit report run.sqlite --power run.power.csv"
    assert [path.name for path in tmp_path.iterdir()] == ["stand-ins"]


def test_an_old_nsys_gets_only_the_flags_that_it_lists(cli, tmp_path, monkeypatch):
    stand_in = tmp_path / "stand-in-for-nsys"
    stand_in.write_text("#!/bin/sh\necho '-t, --trace='\n")
    stand_in.chmod(0o755)
    monkeypatch.setenv("TRACEKIT_NSYS", str(stand_in))
    printed = cli("record", "--dry-run", "--", "ls", "-l").stdout
    assert "profile --trace=cuda,nvtx,osrt --export=sqlite --output=run ls -l" in printed


def test_with_no_nsys_it_says_how_to_get_one(cli, monkeypatch):
    monkeypatch.setenv("TRACEKIT_NSYS", "no-such-nsys")
    run = cli("record", "--", "ls")
    assert run.exit_code == 2 and "CUDA Toolkit" in run.stderr


def test_the_hosts_counters_are_summed_across_their_wrap(tmp_path, monkeypatch):
    def set_counter(zone, microjoules):
        (tmp_path / "next").write_text(str(microjoules))
        (tmp_path / "next").replace(tmp_path / zone / "energy_uj")

    zones = {"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:0:1": "dram", "intel-rapl:1": "psys"}
    for zone, name in zones.items():
        (tmp_path / zone).mkdir()
        (tmp_path / zone / "name").write_text(f"{name}\n")
        (tmp_path / zone / "max_energy_range_uj").write_text("1000\n")
        set_counter(zone, 900)
    monkeypatch.setattr(power, "POWERCAP", tmp_path)
    log = tmp_path / "host.csv"
    with power.logging_host(power.host_zones(), log):
        wait_until(log.exists)
        for zone, microjoules in zip(zones, (100, 950, 930, 990), strict=True):
            set_counter(zone, microjoules)
        # The package wrapped after 200, and the memory used 30.
        wait_until(lambda: log.read_text().endswith(",230\n"))
