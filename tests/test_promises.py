"""What was released keeps working. No script writes public_surface.txt or anything under saved/."""

import ast
import json
import shlex
import tomllib

import msgspec
import pytest

import tracekit
from tests.needs import ROOT
from tests.sketch import steady_steps
from tests.surface import current_surface
from tracekit.schema.notices import WARNING_CODES

SAVED = ROOT / "tests" / "saved" / "1"
RELEASED = tomllib.loads((SAVED / "commands.toml").read_text())
LISTED = set((ROOT / "tests" / "public_surface.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def surface():
    logs = {"power": SAVED / "server.power.csv", "request_log": SAVED / "server.requests.csv"}
    return current_surface(tracekit.analyze(SAVED / "server.sqlite.gz", deadline="35ms", **logs))


def test_no_public_name_has_gone(surface):
    assert sorted(LISTED - surface) == []


def test_every_public_name_was_listed_on_purpose(surface):
    """A new name is permanent. If it is meant to be, add its line to public_surface.txt."""
    assert sorted(surface - LISTED) == []


def test_the_listed_warning_codes_are_those_that_the_source_gives():
    texts, raised = set(), set()
    for path in (ROOT / "tracekit").rglob("*.py"):
        nodes = [] if path.parent.name == "schema" else list(ast.walk(ast.parse(path.read_text())))
        texts |= {node.value for node in nodes if isinstance(node, ast.Constant)}
        calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Notice")]
        raised |= {call.args[0].value for call in calls if call.args and isinstance(call.args[0], ast.Constant)}
    assert raised <= set(WARNING_CODES) <= texts


def released_words(name, out):
    flags = {key: text.format(out=out) for key, text in RELEASED["flags"].items()}
    return shlex.split(RELEASED["run"][name][1].format(out=out, **flags))


def lost_keys(old, new, path=""):
    """The keys of `old` that `new` lacks, or holds with another type. Lists are compared by their first members."""
    if old is None:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        missing = [f"{path}.{key}" for key in old if key not in new]
        return missing + [lost for key in old if key in new for lost in lost_keys(old[key], new[key], f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list):
        # Members may come in another order, in which optional parts are null.
        return min((lost_keys(old[0], member, f"{path}[]") for member in new), key=len, default=[]) if old else []
    return [] if type(old) is type(new) or {type(old), type(new)} == {int, float} else [path]


@pytest.mark.parametrize("name", RELEASED["run"])
def test_a_released_command_line_keeps_its_exit_status_its_flags_and_its_keys(cli, monkeypatch, tmp_path, name):
    words = released_words(name, tmp_path)
    page = [] if words[0] == "inspect" or "-o" in words else ["-o", tmp_path / "page.html"]
    monkeypatch.chdir(SAVED)
    run = cli(*words, *page, "--json", "-")
    assert run.exit_code == RELEASED["run"][name][0], run.output
    old, new = json.loads((SAVED / f"{name}.json").read_text()), json.loads(run.stdout)
    assert lost_keys(old, new) == []
    # The command is rebuilt from the parsed options, so a flag that is accepted and ignored would be missing.
    assert new.get("command") == old.get("command")
    assert [word for word in words if word.startswith(str(tmp_path)) and not (tmp_path / word).stat().st_size] == []


def test_every_released_flag_is_a_keyword_too(monkeypatch):
    monkeypatch.chdir(SAVED)
    selection = {"request": r"step \d+", "scope": "range", "attribution": "thread", "membership": "last"}
    selection |= {"window": "0s:1s", "skip": 1, "device": 0, "deadline": "2ms", "communication": ["gather*"]}
    roofs = {"counts": ["gemm=2Gop,100MB"], "peak_compute": ["15Top/s"], "ncu": "kernels.csv"}
    roofs |= {"peak_bandwidth": "900GB/s", "peak_link": "20GB/s"}
    power = {"power": "plain.power.csv", "sensor": ["0=0"], "power_offset": "1ms", "interval": "100ms"}
    power |= {"power_unit": "W", "gpus": 1, "columns": ["time", "power"]}
    log = {"request_log": "plain.requests.csv", "request_columns": ["id", "start", "latency", "status"]}
    log |= {"request_offset": "1ms", "ok_status": ["fine"], "hourly_cost": 2, "timezone": "UTC", "time_unit": "s"}
    log |= {"duration_unit": "ms", "date_order": "dmy", "decimal": "."}
    for name, keywords in {"selected": selection | roofs, "logged": power | log}.items():
        expected = tracekit.load_summary(f"{name}.json").command
        assert tracekit.analyze("steps.sqlite.gz", **keywords).summary.command == expected


@pytest.mark.parametrize(
    "name", [name for name, (_, line) in RELEASED["run"].items() if line.startswith(("report", "power"))]
)
def test_a_released_summary_opens_whole(name):
    def kept(old, new):
        if isinstance(old, dict):
            return all(kept(value, new[key]) for key, value in old.items())
        return all(map(kept, old, new)) and len(old) == len(new) if isinstance(old, list) else old == new

    path = SAVED / f"{name}.json"
    assert kept(json.loads(path.read_text()), msgspec.to_builtins(tracekit.load_summary(path)))


@pytest.mark.parametrize(
    ("summary", "capture"), [("steps", "steps"), ("periods", "periods"), ("ranks", "ranks"), ("batches", "server")]
)
def test_a_released_summary_is_a_baseline_for_its_own_capture(summary, capture):
    found = tracekit.diff(SAVED / f"{summary}.json", SAVED / f"{capture}.sqlite.gz").summary
    assert (found.verdict, found.cycle.change, found.latency_p50.change) == ("unchanged", 0, 0)


def test_a_released_config_and_study_still_work():
    checked = tracekit.check(steady_steps(12).save(), config=SAVED / "config-1.toml", baseline=SAVED / "summary-1.json")
    assert [line.status for line in checked.summary.budgets] == ["met"] * 5
    assert tracekit.study(SAVED / "study-1.toml").summary.choice == "size 2"
