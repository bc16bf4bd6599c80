import json

import polars as pl

import tracekit
from tests.sketch import assert_matches_truth
from tracekit.simulate.orchid import orchid
from tracekit.simulate.truth import true_answers

EXAMPLE_US = {
    "dwell": 6500,
    "host_pre": 2400,
    "transfer_in": 1950,
    "launch": 350,
    "kernel": 10800,
    "transfer_out": 350,
    "host_post": 1500,
}


def test_most_batches_oldest_request_is_the_worked_example(cli, tmp_path):
    assert cli("demo", "--dir", "d", "--requests-out", "r.parquet", "--json", "s.json").exit_code == 0
    oldest = pl.read_parquet(tmp_path / "r.parquet").group_by("owner").first()
    exact = oldest.filter(latency_ns=23_850_000, **{f"{term}_ns": time * 1000 for term, time in EXAMPLE_US.items()})
    assert 0.6 < len(exact) / len(oldest) < 0.98
    summary = json.loads((tmp_path / "s.json").read_text())
    assert summary["capture"]["simulated"] and summary["requests"]["basis"] == "simulated"
    assert summary["requests"]["deadline"]["late"] > 0


def test_every_request_equals_its_true_answer(orchid_recording, orchid_path):
    assert_matches_truth(tracekit.analyze(orchid_path), true_answers(orchid_recording))


def test_a_seed_fixes_the_run():
    assert orchid(5, seed=1) == orchid(5, seed=1) != orchid(5, seed=2)


def test_the_demo_reruns_but_never_overwrites_a_users_file(cli, tmp_path):
    assert [cli("demo", "--dir", "d").exit_code for _ in range(2)] == [0, 0]
    (tmp_path / "d" / "orchid.sqlite").write_text("mine")
    assert (cli("demo", "--dir", "d").exit_code, (tmp_path / "d" / "orchid.sqlite").read_text()) == (2, "mine")
