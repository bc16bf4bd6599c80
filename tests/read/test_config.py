import json

import pytest

from tests.sketch import steady_steps


def count(cli, *flags):
    return json.loads(cli("report", steady_steps().save(), "--json", "-", *flags).stdout)["requests"]["count"]


def test_flags_beat_tracekit_toml_which_beats_pyproject(cli, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.tracekit]\nskip = 1\n")
    assert count(cli) == 4
    (tmp_path / "tracekit.toml").write_text("skip = 2\n")
    assert (count(cli), count(cli, "--skip", 0), count(cli, "--config", "pyproject.toml")) == (3, 5, 4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_config_as_windows_saves_it(cli, tmp_path, encoding):
    (tmp_path / "tracekit.toml").write_bytes("skip = 2\r\n".encode(encoding))
    assert count(cli) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [("skp = 1", "Did you mean 'skip'"), ("deadline = 35", "such as 35ms"), ('request = "\\d"', "single quotes")],
)
def test_mistakes_name_the_file_and_the_fix(cli, tmp_path, text, message):
    (tmp_path / "tracekit.toml").write_text(text)
    run = cli("report", steady_steps().save())
    assert run.exit_code == 2 and "tracekit.toml" in run.stderr and message in run.stderr


@pytest.mark.parametrize("name", ["tracekit.toml", "pyproject.toml"])
def test_budgets_beside_the_tool_table_are_not_ignored(cli, tmp_path, name):
    (tmp_path / name).write_text('[tool.tracekit]\nskip = 1\n\n[budget]\nlatency_p50 = "1ns"\n')
    capture = steady_steps(20).save()
    run = cli("check", capture, "--baseline", capture)
    assert run.exit_code == 2 and "[tool.tracekit.budget]" in run.stderr
