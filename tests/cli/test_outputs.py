import csv
import io
import json
import re
import shlex
import shutil
import subprocess
import sys

import msgspec
import pytest

import tracekit
from tests.needs import ROOT, real_file
from tests.sketch import steady_steps
from tracekit.render.document import Document, Statement
from tracekit.render.formats.terminal import print_document


def test_report_needs_no_flag(cli, tmp_path, orchid_path):
    run = cli("report", orchid_path)
    assert "kernel-bound" in run.stdout and run.stderr == ""
    assert [path.name for path in tmp_path.iterdir()] == [f"{orchid_path.stem}.report.html"]


def test_standard_output_carries_only_the_json_and_it_loads_back(cli, orchid_path):
    text = cli("report", orchid_path, "--json", "-").stdout
    assert msgspec.json.decode(text, type=tracekit.Summary) == tracekit.analyze(orchid_path).summary


def test_inspect_lists_candidates_with_their_flags(cli):
    path = steady_steps().save()
    assert r"--request 'step \d+'" in cli("inspect", path).stdout
    assert json.loads(cli("inspect", path, "--json", "-").stdout)["rows"]["operations"] == 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "capture"], "overwrite an input"),
        (["--json", "-", "--markdown", "-"], "two outputs"),
        (["--json", "missing/s.json"], "does not exist"),
        (["--json", "."], "is a folder"),
        (["--requests-out", "r.xlsx"], ".csv or .parquet"),
        (["--request", "nothing"], "matches no NVTX range"),
    ],
)
def test_a_refused_run_writes_nothing(cli, tmp_path, flags, message):
    (tmp_path / "capture").write_bytes(original := steady_steps().save().read_bytes())
    run = cli("report", "capture", *flags)
    assert run.exit_code == 2 and message in run.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"capture": original}


def test_names_stay_text_in_the_terminal_markdown_and_csv(cli, tmp_path):
    path = steady_steps(name="=cmd() [red]<b>|\x1b[2J{}", kernel="[link](x)\x1b]0;t\x07").save()
    run = cli("report", path, "--markdown", "s.md", "--requests-out", "r.csv")
    assert "\x1b" not in run.stdout and r"[link](x)\x1b]0;t\x07" in run.stdout
    assert r"\[link\](x)" in (tmp_path / "s.md").read_text()
    with (tmp_path / "r.csv").open() as file:
        assert next(csv.DictReader(file))["name"].startswith("'=cmd()")


def test_the_api_writes_what_the_command_does(cli, tmp_path, orchid_path):
    cli("report", orchid_path, "--deadline", "35ms", "-o", "cli.html")
    result = tracekit.analyze(tracekit.load(orchid_path), deadline="35ms")
    result.write_html(tmp_path / "api.html")
    assert (tmp_path / "api.html").read_bytes() == (tmp_path / "cli.html").read_bytes()
    assert result._repr_html_().startswith("<iframe sandbox")


def test_help_loads_no_heavy_library():
    probe = "import sys, tracekit.cli.main; print(sorted({'numpy', 'polars', 'pyarrow', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "[]\n"


def test_the_next_command_runs_as_printed(cli, tmp_path, tmp_path_factory):
    """The capture lies outside the working folder, and only a flag gives its kernel the class that the fix names."""
    capture = shutil.copy(ROOT / "sample_traces" / "after.sqlite", tmp_path_factory.mktemp("far away"))
    printed = cli("report", capture, "--kernel-class", "matmul=layer_3").stdout
    (command,) = re.findall(r"(?m)^  tracekit (.*)", printed)
    assert "--kernel-class matmul=layer_3" in command
    assert cli(*shlex.split(command)).exit_code == 0
    assert "far away" not in (tmp_path / "after.report.html").read_text()


def test_no_line_ends_between_a_number_and_its_unit():
    figures = ["356 \N{MICRO SIGN}s", "1.20 ms", "11.9 GB/s", "246 W", "617 TFLOP/s"]
    stream = io.StringIO()
    print_document(Document("", "", [Statement("Times", "Many", " and ".join(figures * 40))], []), stream)
    assert [stream.getvalue().count(figure) for figure in figures] == [40] * len(figures)


def test_a_check_with_only_a_baseline_leads_with_the_comparison(cli):
    before, after = (ROOT / "sample_traces" / name for name in ("before.sqlite", "after.sqlite"))
    run = cli("check", before, "--baseline", after)
    assert run.exit_code == 1 and "Verdict  Regression: step time" in run.stdout and "budget" not in run.stdout


def test_the_help_cuts_no_command_short(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]


def test_a_remedy_ends_in_a_command_that_can_be_copied_whole(cli, tmp_path):
    printed = cli("report", real_file("captures/fail-unterminated-range.sqlite.gz"), "--markdown", "s.md").stdout
    for text in (printed, (tmp_path / "s.md").read_text()):
        assert re.search(r"(?m)^ +nsys profile .* YOUR_PROGRAM$", text)
