"""Outputs that are passed around name no folder of the machine, and a command that is cut off ends cleanly."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests import needs

SAVED = needs.ROOT / "tests" / "saved" / "1"
COMMANDS = {
    "report": "{0}/server.sqlite.gz --power {0}/server.power.csv --request-log {0}/server.requests.csv",
    "power": "{0}/server.power.csv --request-log {0}/server.requests.csv",
    "whatif": "{0}/steps.sqlite.gz --graph",
    "diff": "{0}/steps.json {0}/slower.sqlite.gz",
    "check": "{0}/steps.sqlite.gz --budgets {0}/budgets.toml --baseline {0}/steps.json",
    "roofline": "{0}/kernels.csv --capture {0}/steps.sqlite.gz",
    "study": "{0}/study-1.toml",
    "trend": "{0}/steps.json {0}/budgets.toml",
    "fleet": "{0}/steps.json {0}/no-such.sqlite",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_holds_an_absolute_path(cli, tmp_path, tmp_path_factory, command):
    home = shutil.copytree(SAVED, tmp_path_factory.mktemp("home") / "private-folder")
    cli(
        command, *COMMANDS[command].format(home).split(), "-o", "out.html", "--json", "out.json", "--markdown", "out.md"
    )
    assert [
        name for name in ("out.html", "out.json", "out.md") if "private-folder" in (tmp_path / name).read_text()
    ] == []


def test_a_closed_standard_output_is_one_message(tmp_path):
    command = ["sh", "-c", '"$@" >&-', "-", sys.executable, "-m", "tracekit", "report", SAVED / "steps.sqlite.gz"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1) and "standard output" in run.stderr
    assert (tmp_path / "steps.report.html").read_text().endswith("</html>")


def test_a_closed_terminal_leaves_no_temporary_file(tmp_path):
    """The log is a pipe that nobody writes, so the command waits with the capture unpacked."""
    (scratch := tmp_path / "scratch").mkdir()
    os.mkfifo(tmp_path / "power.csv")
    command = [sys.executable, "-m", "tracekit", "report", SAVED / "steps.sqlite.gz", "--power", "power.csv"]
    with (
        subprocess.Popen(
            command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE
        ) as run,
        (tmp_path / "power.csv").open("w"),
    ):
        assert list(scratch.iterdir())
        run.send_signal(signal.SIGHUP)
        errors = run.communicate()[1]
    assert (run.returncode, errors, list(scratch.iterdir())) == (129, b"", [])


def test_no_output_overwrites_a_pytorch_trace(cli, tmp_path):
    trace = '{"schemaVersion": 1, "traceEvents": []}'
    (tmp_path / "other.json").write_text(trace)
    assert cli("report", SAVED / "steps.sqlite.gz", "--json", "other.json").exit_code == 2
    assert (tmp_path / "other.json").read_text() == trace
