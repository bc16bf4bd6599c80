"""Small made-up logs, each of a kind that was once misread or refused. The expected values are worked out by hand."""

import json

import pytest

import tracekit
from tests.needs import ROOT
from tests.sketch import warnings

CASES = ROOT / "tests" / "cases"
MS = 10**6


def power(name, **options):
    return tracekit.analyze_power(CASES / name, **options)


def served(name, beside="gpu.csv", **options):
    return power(beside, request_log=CASES / name, **options)


def said(result, code):
    return " ".join(warning.message for warning in result.summary.warnings if warning.code == code)


@pytest.mark.parametrize(
    ("name", "boundary", "joules"),
    [
        ("node-watts.csv", "system", 6500 * 60),
        ("system-power.csv", "system", 305),
        ("epoch-power.csv", "unknown", 301 * 64),
        ("mig-wide.csv", "gpu", 1000),
        ("preamble-tables.csv", "host", 1500),
        ("rapl-wrap.csv", "host", 1000),
        ("prometheus.json", "gpu", 24_000),
    ],
)
def test_each_log_gives_its_energy_and_its_boundary(name, boundary, joules):
    result = power(name)
    energy = result.summary.energy
    assert (energy.boundary, energy.total_j, warnings(result)) == (boundary, pytest.approx(joules, rel=1e-4), set())


def test_turbostat_gives_the_package_and_its_memory():
    energy = power("turbostat.log").summary.energy
    assert {sensor.id: sensor.energy_j for sensor in energy.sensors} == pytest.approx({"cpu": 1000, "dram": 100})
    assert (energy.boundary, energy.total_j) == ("host", pytest.approx(1100))


def test_rocm_smi_names_the_dies_that_report_nothing():
    result = power("rocm-smi.csv", interval="1s")
    assert (result.summary.energy.total_j, result.summary.energy.boundary) == (pytest.approx(3000), "gpu")
    assert "GPU 1, 3" in said(result, "skipped_rows")


def test_a_dead_sensor_gives_no_energy():
    result = power("all-zero.csv")
    energy = result.summary.energy
    assert [energy.total_j, energy.mean_w, *(sensor.energy_j for sensor in energy.sensors)] == [None] * 4
    assert "0 W" in said(result, "implausible_power") and "Not known" in result.to_markdown()


def test_milliwatts_called_watts_are_not_believed():
    result = power("mw-called-w.csv")
    assert result.summary.energy.total_j is None and "--power-unit" in said(result, "implausible_power")
    for unit, watts in (("mW", 6.505), ("W", 6505)):
        assert power("mw-called-w.csv", power_unit=unit).summary.energy.mean_w == pytest.approx(watts)


def test_one_wild_reading_is_skipped():
    result = power("spike.csv")
    assert result.summary.energy.total_j == pytest.approx(6000, rel=0.001)
    assert "1 reading of 262,143 W" in said(result, "implausible_power")


def test_the_gpus_column_wins_and_the_others_can_be_asked_for():
    result = power("jetson-mw.csv")
    assert (result.summary.energy.total_j, result.summary.energy.boundary) == (pytest.approx(28.05), "gpu")
    assert "milliwatts" in said(result, "assumed_unit") and "--boundary system" in said(result, "sensor_guessed")
    assert "can only be milliwatts" in said(power("jetson-mw.csv", boundary="host"), "assumed_unit")
    assert power("jetson-mw.csv", boundary="system", power_unit="mW").summary.energy.total_j == pytest.approx(43)


def test_the_newest_throttle_bits_have_names():
    (sensor,) = power("throttle-bits.csv").summary.energy.sensors
    assert sensor.throttle_ns == {"board_limit": 2000 * MS, "reliability": 1000 * MS}


def test_a_failure_with_no_error_text_is_a_failure():
    result = served("bench-silent-failure.json")
    total = result.summary.outcomes.total
    assert (total.successes, total.offered, said(result, "totals_disagree")) == (3, 4, "")


def test_a_chunk_of_three_tokens_is_three_tokens():
    assert served("bench-speculative.json").summary.outcomes.total.inter_token_ns.p50 == pytest.approx(100 * MS / 3)


def test_appended_runs_are_told_apart():
    result = served("bench-appended.json")
    assert {name: run.offered for name, run in result.summary.outcomes.classes.items()} == {"run 1": 10, "run 2": 30}
    assert "2 runs, of 10 and 30 requests" in said(result, "several_runs")


@pytest.fixture
def edited_bench(tmp_path):
    def read(**changes):
        document = json.loads((CASES / "bench-no-starts.json").read_text()) | changes
        (path := tmp_path / "bench.json").write_text(json.dumps(document))
        return served(path)

    return read


def test_starts_follow_from_an_infinite_rate(edited_bench):
    assert edited_bench().requests.select("start_ns", "latency_ns").rows() == [(0, 2100 * MS)] * 4
    in_turn = edited_bench(request_rate=float("inf"), max_concurrency=2, duration=4.2)
    assert in_turn.requests["start_ns"].to_list() == [0, 0, 2100 * MS, 2100 * MS]


@pytest.mark.parametrize("changes", [{"request_rate": 2.0}, {"duration": 9.0}, {"max_concurrency": 2}])
def test_other_starts_are_said_to_be_missing(edited_bench, changes):
    with pytest.raises(tracekit.InputError, match="start times are missing"):
        edited_bench(**changes)


def test_a_benchmarks_own_totals_are_checked(edited_bench):
    assert "says that it has 5 completed requests, but its lists hold 4" in said(
        edited_bench(completed=5), "totals_disagree"
    )


def test_reasoning_tokens_count():
    summary = served("aiperf-reasoning.jsonl", "epoch-power.csv").summary
    assert summary.outcomes.total.inter_token_ns.p50 == 10 * MS
    assert summary.energy.per_token_j == pytest.approx(3.56, abs=0.005)


@pytest.mark.parametrize("options", [{"decimal": ","}, {}])
def test_a_point_in_a_count_groups_thousands(options):
    requests = served("thousands-points.csv", "two-gpus.csv", **options).requests
    assert requests.select("tokens", "latency_ns").rows() == [(count, 867_800_000) for count in (980, 1020, 1540, 2000)]


def test_an_unreadable_cell_is_named_and_makes_no_failure():
    result = served("unreadable-cell.csv", "two-gpus.csv")
    assert "1 cell in the column latency_ms, such as '~867.8'" in said(result, "unreadable_cells")
    assert result.summary.outcomes.total.failed == (CASES / "unreadable-cell.csv").read_text().count("timeout")


@pytest.mark.parametrize(
    ("name", "successes"),
    [("jmeter.jtl", 16), ("runtime-column.csv", 20), ("hey.csv", 16), ("k6.csv", 20), ("triton-trace.json", 20)],
)
def test_twenty_requests_of_900_ms(name, successes):
    result = served(name)
    assert result.requests["latency_ns"].to_list() == [900 * MS] * 20
    assert result.summary.outcomes.total.successes == successes


def test_a_message_names_the_files_own_column():
    with pytest.raises(tracekit.InputError, match=r"the column duration has no unit.*duration_ms"):
        served("duration-column.csv")
