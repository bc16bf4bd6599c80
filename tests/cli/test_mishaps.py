"""Whatever goes wrong, no partial file is left and no input is harmed."""

import gzip
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import tracekit
from tests import needs
from tests.sketch import steady_steps

COMMAND = [sys.executable, "-m", "tracekit"]
EXPORTS = [["export", "--to", to, "-o", "out"] for to in ("parquet", "arrow", "csv", "sqlite", "perfetto")]


@pytest.mark.parametrize("words", [["report", "--json", "old.json"], *EXPORTS], ids=lambda words: words[2])
def test_a_full_disk_leaves_what_was_there(tmp_path, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    (tmp_path / "old.json").write_text("old")
    run = subprocess.run(
        [*COMMAND, *words, steady_steps(200).save()], cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1) and "cannot write it" in run.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.json": "old"}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_in_the_middle_of_writing_leaves_nothing(tmp_path, number, status):
    script = (
        "import os, pathlib; from tracekit.cli.main import main; write = pathlib.Path.write_bytes; "
        f"pathlib.Path.write_bytes = lambda path, data: (write(path, data[:9]), os.kill(os.getpid(), "
        f"{int(number)})); main()"
    )
    (packed := tmp_path / "run.gz").write_bytes(gzip.compress(steady_steps().save().read_bytes()))
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script, "report", packed], cwd=tmp_path, env=environment, capture_output=True
    )
    assert (run.returncode, run.stderr, list(tmp_path.iterdir())) == (status, b"", [packed])


@pytest.mark.parametrize("flags", [[], ["--json", "-"]])
def test_a_closed_pipe_is_quiet_and_is_not_a_regression(tmp_path, flags):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        [*COMMAND, "report", steady_steps().save(), *flags], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_a_library_that_does_not_load_is_named_with_its_remedy(tmp_path):
    # A stand-in for pyarrow 26 beside numpy 1, with its message.
    (tmp_path / "pyarrow.py").write_text("raise ImportError('pyarrow requires NumPy 2.0 or newer, found 1.26.4')")
    run = subprocess.run([sys.executable, "-m", "tracekit", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 2 and "Traceback" not in run.stderr
    assert "requires NumPy 2.0" in run.stderr and "pip install 'pyarrow<26'" in run.stderr


def test_a_read_only_folder_is_named(cli, tmp_path, monkeypatch):
    def refuse(path, content):
        raise PermissionError(13, "Permission denied")

    # Permissions do not bind root, as whom tests may run.
    monkeypatch.setattr(Path, "write_bytes", refuse)
    run = cli("report", steady_steps().save(), "-o", "page.html")
    assert run.exit_code == 2 and "page.html: cannot write it: Permission denied" in run.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["diff", "in.json", "in.json", "--json", "in.json"],
        ["check", "in.json", "--budgets", "in.toml", "--junit", "in.toml"],
        ["check", "in.json", "--baseline", "in.json", "-o", "link"],
        ["report", "run.sqlite", "--json", "tracekit.toml"],
        ["roofline", "in.csv", "-o", "in.csv"],
        ["power", "in.csv", "--requests-out", "in.csv"],
        ["inspect", "run.sqlite", "--json", "run.sqlite"],
        ["study", "in.toml", "--markdown", "in.json"],
    ],
    ids=" ".join,
)
def test_an_output_never_replaces_an_input(cli, tmp_path, words):
    shutil.copy(steady_steps().save(), "run.sqlite")
    texts = {
        "in.json": steady_steps().analyze().to_json(),
        "in.csv": "x",
        "in.toml": '[[run]]\nsummary = "in.json"',
        "tracekit.toml": "",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("link").symlink_to("in.json")
    run = cli(*words)
    assert run.exit_code == 2 and "overwrite an input" in run.stderr
    assert {name: Path(name).read_text() for name in texts} == texts


@pytest.mark.parametrize(
    "name", ["a b", "what?mode=rw#1", "100%41", "[1]*", "трасса 日本語 🙂", 'it\'s "q"', os.fsdecode(b"latin\xe9")]
)
def test_odd_paths_work_in_every_role(cli, tmp_path, name):
    (folder := tmp_path / name).mkdir()
    capture = shutil.copy(steady_steps(12).save(), folder / f"{name}.sqlite")
    saved = folder / f"{name}.json"
    runs = [
        ["report", capture, "--json", saved, "--markdown", folder / "m.md", "--requests-out", folder / "r.parquet"],
        ["diff", saved, folder, "--junit", folder / "j.xml", "--json", "d.json"],
        *(["export", capture, "--to", to, "-o", folder / f"{name}.{to}.out"] for to in ("parquet", "sqlite")),
    ]
    assert [cli(*words).exit_code for words in runs] == [0] * 4


def tables_of(path):
    with closing(sqlite3.connect(path)) as database:
        return [
            name
            for (name,) in database.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'StringIds'"
            )
        ]


@pytest.mark.parametrize("name", ["cupy-power-iteration", "nvmlplugin-short", "windows-cuda"])
def test_a_capture_that_lacks_any_one_table_still_reports(unpacked, tmp_path, name):
    whole, read = unpacked(name), "".join(path.read_text() for path in (needs.ROOT / "tracekit/read/nsys").glob("*.py"))
    tables = [table for table in tables_of(whole) if f'"{table.removeprefix("CUPTI_ACTIVITY_KIND_")}"' in read]
    assert len(tables) > 8
    for table in tables:
        with closing(sqlite3.connect(path := shutil.copy(whole, tmp_path / f"no-{table}.sqlite"))) as database:
            database.execute(f"DROP TABLE {table}")
        assert 'class="verdict' in tracekit.analyze(path).to_html(), table


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("report", lambda: gzip.compress(bytes(1 << 20)) * 5000, "not an SQLite file"),
        (
            "report",
            lambda: gzip.compress(steady_steps().save().read_bytes()) + gzip.compress(bytes(1 << 20)) * 5000,
            "unpacks to more",
        ),
        ("power", lambda: b"time,power\n1,2\n" + b"3" * 60_000 + b"\n", "line is longer than 50.0 kB"),
        ("power", lambda: b"1," * 6000 + b"1\n", "over 5,000 columns"),
        ("power", lambda: b'{"a":' * 40 + b"1" + b"}" * 40, "nested over 32"),
        (
            "power",
            lambda: b"time_s,gpu,power\n" + b"".join(b"%d,%d,5\n" % (n, n % 5000) for n in range(10_000)),
            "5,000 different",
        ),
        ("study", lambda: gzip.compress(b"#" * (1 << 20)) * 5000, "more than 1.00 MB"),
        ("study", lambda: b"a = " + b"[" * 10_000, "not valid TOML"),
    ],
)
def test_input_beyond_a_limit_is_refused(cli, tmp_path, command, content, message):
    (tmp_path / "input").write_bytes(content())
    run = cli(command, "input")
    assert run.exit_code == 2 and message in run.stderr
