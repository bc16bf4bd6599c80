import json
import random

import msgspec
import numpy as np
import pytest

import tracekit
from tests.sketch import Sketch
from tracekit.compare.trend.changepoints import fit_history

US = 1000
NOISE = 0.015
FALSE_ALARMS = 0.002


def run(gemm, norm=200 * US, gpu=None):
    """Twelve steps that take 100 µs on the host, and then the two kernels."""
    made, at = Sketch(), 0
    for step in range(12):
        end = at + 100 * US + gemm + norm
        made.range(f"step {step}", at, end)
        made.range("forward", at + US, at + 50 * US)
        made.kernel(at + 10 * US, at + 100 * US, end - norm, "ampere_sgemm_128x64_nn")
        made.kernel(at + 60 * US, end - norm, end, "norm")
        at = end
    statements = [f"UPDATE TARGET_INFO_GPU SET name = '{gpu}'"] if gpu else []
    return tracekit.analyze(made.save(*statements)).summary


@pytest.fixture(scope="module")
def usual():
    """Steps of about 1 ms."""
    return [run(gemm * US) for gemm in (700, 704, 696)]


@pytest.fixture(scope="module")
def slower():
    """Steps of about 1.1 ms."""
    return [run(gemm * US) for gemm in (800, 804, 796)]


def save(folder, runs, hours=None):
    folder.mkdir(exist_ok=True)
    for number, summary in enumerate(runs):
        saved = msgspec.to_builtins(summary) | {"labels": {"commit": f"c{number}"}}
        if hours:
            saved["capture"]["start_epoch_ns"] += hours[number] * 3600 * 10**9
        (folder / f"{number}.json").write_text(json.dumps(saved))
    return folder


def test_the_rates_on_histories_of_sixty_runs():
    draws = np.random.default_rng(0)
    false_alarms = placed = drifts = 0
    for _ in range(200):
        flat, first = draws.normal(0, NOISE, 60), draws.integers(5, 56)
        pieces = fit_history(flat, FALSE_ALARMS).pieces
        false_alarms += len(pieces) > 1 or pieces[0].start_value != pieces[0].end_value
        pieces = fit_history(flat + np.log(1.05) * (np.arange(60) >= first), FALSE_ALARMS).pieces
        placed += any(abs(piece.first - first) <= 1 for piece in pieces[1:])
        pieces = fit_history(flat + np.log(np.linspace(1, 1.1, 60)), FALSE_ALARMS).pieces
        drifts += any(piece.end_value > piece.start_value for piece in pieces)
    assert false_alarms <= 4 and placed >= 190 and drifts >= 190


def test_a_regression_that_is_reverted_is_two_changes_and_one_odd_run_is_none():
    flat = np.random.default_rng(1).normal(0, NOISE, 40)
    reverted = fit_history(flat + 0.2 * np.isin(np.arange(40), [20, 21, 22]), FALSE_ALARMS)
    assert ([piece.first for piece in reverted.pieces], reverted.outliers) == ([0, 20, 23], [])
    odd = fit_history(flat + 0.5 * np.isin(np.arange(40), [0, 20, 39]), FALSE_ALARMS)
    assert (len(odd.pieces), odd.outliers) == (1, [0, 20, 39])


def test_a_step_is_placed_sized_and_explained_in_every_output(cli, tmp_path, usual, slower):
    save(tmp_path / "history", usual * 4 + slower * 2)
    result = cli("trend", tmp_path / "history", "--json", "t.json", "--markdown", "t.md")
    found = json.loads((tmp_path / "t.json").read_text())
    (change,) = (change for change in found["changes"] if change["figure"] == "cycle")
    assert (result.exit_code, change["first_run"], change["cause"]) == (0, "12.json", "kernel")
    assert change["change"] == pytest.approx(0.1, abs=1e-4)
    moved = {(move["kind"], move["name"]): move["difference_ns"] for move in change["moved"]}
    named = [("range", "forward"), ("class", "matmul"), ("kernel", "ampere_sgemm_128x64_nn")]
    assert moved == pytest.approx(dict.fromkeys(named, 100 * US), rel=0.01)
    figures = {course["figure"] for course in found["histories"][0]["figures"]}
    assert {"cycle", "latency_p50", "kernel_mean", "class matmul", "range step # > forward"} <= figures
    for name in ("t.json", "t.md", "trend.report.html"):
        text = (tmp_path / name).read_text()
        assert "c12" in text and str(tmp_path) not in text
    assert "Step time +10.0% at 12.json (commit=c12)" in result.stdout


def test_a_slow_drift_is_found():
    noise = random.Random(0)
    runs = [run(round((700 + 4 * number + noise.gauss(0, 5)) * US)) for number in range(26)]
    (change,) = (change for change in tracekit.trend(runs).summary.changes if change.figure == "cycle")
    assert (change.shape, change.first_run, change.last_run) == ("drift", "run 1", "run 26")
    assert change.change == pytest.approx(0.1, abs=0.01)


def test_a_part_that_changes_under_a_steady_headline_is_listed_once(usual):
    shifted = [run((gemm + 100) * US, 100 * US) for gemm in (700, 704, 696)]
    (change,) = tracekit.trend(usual * 3 + shifted * 3).summary.changes
    assert (change.figure, change.first_run) == ("class matmul", "run 10")


def test_runs_go_by_their_start_times(tmp_path, usual, slower):
    folder = save(tmp_path / "history", slower * 2 + usual * 2, hours=range(12, 0, -1))
    change = tracekit.trend(folder).summary.changes[0]
    assert change.first_run == "5.json" and change.change > 0


def test_other_gpus_and_methods_are_kept_apart_and_bad_files_are_listed(tmp_path, usual, slower):
    older = [msgspec.structs.replace(summary, method=1) for summary in slower]
    folder = save(tmp_path / "history", older * 2 + [run(2000 * US, gpu="Other")] * 6 + usual * 2)
    (folder / "cut.json").write_text((folder / "0.json").read_text()[:500])
    found = tracekit.trend(folder, folder / "nowhere.json").summary
    assert [(len(history.runs), history.gpu == "Other", history.method == 1) for history in found.histories] == [
        (6, False, False),
        (6, True, False),
        (6, False, True),
    ]
    assert found.changes == [] and [warning.code for warning in found.warnings] == ["runs_kept_apart"]
    assert [failure.file for failure in found.skipped] == ["cut.json", "nowhere.json"]


def test_the_latest_run_may_stand_out_before_it_is_a_change(usual, slower):
    report = tracekit.trend(usual * 3 + slower[:1])
    assert report.summary.changes == [] and "run 10 stands out" in report.to_markdown()


def test_one_run_is_too_few_and_none_is_an_error(cli, tmp_path, usual):
    result = cli("trend", save(tmp_path / "history", usual[:1]))
    assert result.exit_code == 0 and "Too few runs" in result.stdout
    result = cli("trend", Sketch().save())
    assert result.exit_code == 2 and "--json" in result.stderr


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path, usual):
    for night in (9, 10):
        save(tmp_path / str(night), usual[:1])
    (history,) = tracekit.trend(tmp_path).summary.histories
    assert [run.file for run in history.runs] == ["9/0.json", "10/0.json"]
