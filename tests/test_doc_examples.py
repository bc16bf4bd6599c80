"""Runs the manual's examples on simulated files that have the names which they use."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import tracekit
from tests import sketch
from tests.needs import ROOT
from tests.sketch import IN, Sketch
from tests.test_fuzz import NCU

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def commands(page):
    """All but `record`, which needs a program and has tests of its own."""
    lines = (line.split(" | ")[0] for block in blocks(page, "sh") for line in block.splitlines())
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.startswith("tracekit ") and " record " not in line
    ]


@pytest.fixture
def files(cli):
    """A program with every range and kernel that an example names, with logs of the same run."""
    made = Sketch()
    for step in range(20):
        at = step * 100_000_000
        made.range(f"http r{step}", at, at + 30_000_000, tid=2, pushed=False)
        made.range("Data loading", at, at + 1_000_000)
        made.range(f"step {step}", at + 1_000_000, at + 29_000_000)
        made.range(f"infer [r{step}]", at + 2_000_000, at + 28_000_000)
        made.copy(IN, at + 3_000_000, at + 3_010_000, at + 5_000_000, 24_000_000)
        made.kernel(at + 4_000_000, at + 5_000_000, at + 20_000_000, "feed_forward_attention_gemm")
    Path("ranks").mkdir()
    for name in ("run.sqlite", "base.sqlite", "ranks/0.sqlite"):
        shutil.copy(sketch.save(made.recording), name)
    Path("kernels.csv").write_text(NCU[0])
    for name in ("power.csv", "requests.csv"):
        shutil.copy(ROOT / "sample_traces" / f"orchid.{name}", name)
    shutil.copy(next((ROOT / "tests").rglob("turbostat.log")), "host.log")
    made.analyze().write_json("baseline.json")


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_every_command_runs(cli, files, page):
    for words in commands(page):
        run = cli(*words)
        assert run.exit_code == 0, (words, run.output)


def test_the_python_example_runs(files, capsys):
    (example,) = blocks(ROOT / "docs" / "python.md", "python")
    exec(example, {})
    assert capsys.readouterr().out.startswith("UnitTime(kind=")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda page: page.name)
def test_every_toml_example_is_accepted(cli, files, page):
    for example in blocks(page, "toml"):
        Path("example.toml").write_text(example)
        keys = tomllib.loads(example)
        words = ["study"] if "run" in keys else ["check" if "budget" in keys else "report", "run.sqlite", "--config"]
        run = cli(*words, "example.toml")
        assert run.stderr == "" and run.exit_code != 2


def test_every_public_name_is_in_the_manual():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    assert [name for name in tracekit.__all__ if f"`{name}" not in page] == []
