import json
import re

import pytest

import tracekit
from tests import sketch
from tests.needs import ROOT
from tests.sketch import steady_steps
from tracekit.compare.figures import FIGURES
from tracekit.simulate.faults import pipeline
from tracekit.simulate.noisy import noisy_loop

SAMPLES = ROOT / "sample_traces"
LOGS = {"power": SAMPLES / "orchid.power.csv", "request_log": SAMPLES / "orchid.requests.csv"}


@pytest.fixture(scope="module")
def steady():
    return steady_steps(20).analyze()


def statuses(run, budgets, **options):
    return [line.status for line in tracekit.check(run, budgets, **options).summary.budgets]


@pytest.mark.parametrize(
    ("name", "met", "broken"),
    [
        ("latency_p95", "60ns", "59ns"),
        ("cycle", "100ns", "99ns"),
        ("rate", "1e7/s", "1.1e7"),
        ("kernel_mean", "40ns", "39ns"),
        ("kernel_share", "67%", "66%"),
        ("kernel_share", {"min": "66%"}, {"min": "67%"}),
        ("idle_share", "60%", "58%"),
    ],
)
def test_each_limit_bites_at_its_true_value(steady, name, met, broken):
    assert statuses(steady, {name: met}) + statuses(steady, {name: broken}) == ["met", "broken"]


def test_what_the_input_cannot_give_is_undecided(steady):
    missing = {"goodput": 1, "joules_per_success": "1J", "time_to_first_token_p95": "1s", "latency_p50": "+5%"}
    assert set(statuses(steady, missing | {"forbid": "memory_growth", "class": {"a": {"goodput": 1}}})) == {"undecided"}
    assert statuses(steady_steps(9).analyze(), {"latency_p95": "1s", "kernel_share": "90%"}) == ["undecided", "met"]
    failed = steady_steps(20).save("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL")
    assert set(statuses(failed, {"latency_p95": "1s", "exposed_copy": "1s", "forbid": "late_host"})) == {"undecided"}


def test_exit_statuses_from_a_config_file(cli, tmp_path):
    def status(text):
        (tmp_path / "tracekit.toml").write_text(f"[budget]\n{text}\n")
        return cli("check", steady_steps(20).save()).exit_code

    cases = ['latency_p50 = "1s"', 'latency_p50 = "1ns"\ngoodput = 1', 'latency_p50 = "1s"\ngoodput = 1', ""]
    assert list(map(status, cases)) == [0, 1, 3, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('latncy_p95 = "1ms"', "Did you mean 'latency_p95'"),
        ('p95_latency = "1ms"', "Did you mean 'latency_p95'"),
        ("latency_p95 = 35", "such as 35ms"),
        ('latency_p95 = "5%"', 'as in "+5%"'),
        ("queue_share = 0.2", "such as 5%"),
        ('queue_share = { most = "2%" }', "min, max or both"),
        ('forbid = ["pagable_memory"]', "Did you mean 'pageable_memory'"),
        ('[class.a]\nkernel_share = "5%"', "no budget for a class"),
        ('[budgets]\nlatency_p95 = "1ms"', "Did you mean 'budget'"),
        ('skip = 2\n[budget]\nlatency_p95 = "1ms"', "Pass it with --config"),
    ],
)
def test_a_mistake_names_the_file_and_the_fix(cli, tmp_path, text, message):
    (tmp_path / "b.toml").write_text(text)
    run = cli("check", steady_steps().save(), "--budgets", "b.toml")
    assert run.exit_code == 2 and "b.toml" in run.stderr and message in run.stderr


def test_forbidden_findings_and_exposed_copies():
    budgets = {"exposed_copy": "1ms", "forbid": ["pageable_memory"]}
    assert statuses(sketch.analyze(pipeline("pageable")), budgets) == ["broken", "broken"]
    assert statuses(sketch.analyze(pipeline(None)), budgets) == ["met", "met"]


def test_relative_budgets_replace_the_gate_unless_a_threshold_is_given():
    base, slower = (sketch.analyze(noisy_loop(1, phase, 0.2, 60)) for phase in (None, "kernel"))
    assert statuses(slower, {}, baseline=base) == statuses(slower, {"latency_p50": "+10%"}, baseline=base) == ["broken"]
    assert statuses(slower, {"latency_p50": "+30%"}, baseline=base) == ["met"]
    assert statuses(slower, {"latency_p50": "+30%"}, baseline=base, threshold="5%") == ["met", "broken"]
    assert statuses(slower, {"rate": "-5%"}, baseline=base) == ["broken"]


def test_a_relative_limit_passed_within_the_noise_is_undecided():
    base, new = (sketch.analyze(noisy_loop(1, "kernel", by, 20)) for by in (0, 0.01))
    assert statuses(new, {"latency_mean": "+0.5%"}, baseline=base) == ["undecided"]


def test_logs_give_goodput_energy_and_classes_with_or_without_a_capture(tmp_path):
    budgets = {"goodput": "580/s", "joules_per_success": "0.1J", "class": {"indexer": {"goodput": "100/s"}}}
    assert statuses(SAMPLES / "orchid.sqlite", budgets, deadline="35ms", **LOGS) == ["met", "broken", "broken"]
    tracekit.analyze_power(**LOGS, deadline="35ms").write_json(saved := tmp_path / "power.json")
    assert statuses(saved, budgets) == ["met", "broken", "broken"]
    assert statuses(saved, {"goodput": "1/s"}, deadline="20ms") == ["undecided"]
    assert statuses(saved, {"joules_per_success": "+1%"}, baseline=saved) == ["met"]


def test_time_to_first_token_comes_from_the_log(tmp_path):
    rows = [f"{second},{second + 0.9},{second + second / 100}" for second in range(1, 21)]
    (log := tmp_path / "r.csv").write_text("\n".join(["start_s,end_s,first_token_s", *rows, ""]))
    (power := tmp_path / "p.csv").write_text("time_s,power_w\n" + "".join(f"{second},100\n" for second in range(23)))
    found = json.loads(
        tracekit.check(tracekit.analyze_power(power, request_log=log), {"time_to_first_token_p95": "1s"}).to_json()
    )
    assert found["budgets"][0]["value"] == pytest.approx(190e6)


def test_every_figure_is_documented():
    page = (ROOT / "docs" / "diff.md").read_text(encoding="utf-8")
    families = ("_p50", "_p90", "_p95", "_p99", "_max", "_mean", "_share")
    assert [name for name in FIGURES if f"`{name}`" not in page and not name.endswith(families)] == []


def test_a_regression_that_passes_says_why_on_its_line(cli, tmp_path):
    base, slower = (sketch.save(noisy_loop(1, phase, 0.2, 60)) for phase in (None, "kernel"))
    (tmp_path / "b.toml").write_text('latency_p50 = "+30%"')
    run = cli("check", slower, "--baseline", base, "--budgets", "b.toml", "--markdown", "c.md")
    for text in (run.stdout, (tmp_path / "c.md").read_text()):
        (line,) = (line for line in text.splitlines() if "Regression" in line)
        assert run.exit_code == 0 and "not gated because relative budgets" in line


def test_goodput_budgets_follow_the_ttft_deadline(tmp_path):
    rows = [f"{second},{second + 0.9},{second + second / 100}" for second in range(1, 21)]
    (log := tmp_path / "r.csv").write_text("\n".join(["start_s,end_s,first_token_s", *rows, ""]))
    (power := tmp_path / "p.csv").write_text("time_s,power_w\n" + "".join(f"{second},100\n" for second in range(23)))
    # The first tokens take 10 ms to 200 ms, so 15 of 20 come in time.
    run = tracekit.analyze_power(power, request_log=log, ttft_deadline="155ms")
    assert statuses(run, {"success_share": "75%"}) + statuses(run, {"success_share": "76%"}) == ["met", "broken"]
    assert statuses(run, {"success_share": "1%"}, ttft_deadline="1s") == ["undecided"]


def test_the_manuals_budgets_keep_the_regression_gate_on(tmp_path):
    base, slower = (sketch.analyze(noisy_loop(1, phase, 0.2, 60)) for phase in (None, "kernel"))
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "diff.md").read_text(encoding="utf-8"), re.S)
    assert len(examples) == 2
    for example in examples:
        (config := tmp_path / "example.toml").write_text(example)
        gate = tracekit.check(slower, config=config, baseline=base).summary.budgets[-1]
        assert (gate.name, gate.status) == ("baseline", "broken")


def test_units_that_are_left_out_do_not_dilute_the_idle_share():
    """The GPU idles for half of each trial that counts. The long trials between them launch nothing."""
    run = sketch.Sketch()
    for at in range(0, 13_200_000, 1_100_000):
        run.range("trial", at, at + 100_000)
        run.kernel(at + 49_000, at + 50_000, at + 100_000)
        run.range("trial", at + 100_000, at + 1_100_000)
    (line,) = tracekit.check(run.analyze(), {"idle_share": "20%"}).summary.budgets
    assert (line.status, line.value) == ("broken", pytest.approx(0.5, abs=0.03))
