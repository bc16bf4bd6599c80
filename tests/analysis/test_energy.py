import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracekit
from tests import needs
from tests.sketch import IN, Sketch, assert_matches_truth, steady_steps, terms, warnings
from tracekit.simulate.export import START_EPOCH_NS
from tracekit.simulate.logs import SECOND, long_run, power_log, request_log, true_joules
from tracekit.simulate.truth import true_answers

_SCRATCH = tempfile.TemporaryDirectory()
PAIRED_LOG = "power/smi-units-nsys-pair.csv"


def file(content):
    with tempfile.NamedTemporaryFile(dir=_SCRATCH.name, delete=False) as written:
        written.write(content if isinstance(content, bytes) else content.encode())
    return Path(written.name)


def table(header, rows):
    """The first column, and any named `end_ns`, count from the start of a simulated capture."""
    dated = [column == 0 or name == "end_ns" for column, name in enumerate(header.split(","))]
    lines = (
        ",".join(str(cell + START_EPOCH_NS if stamp else cell) for cell, stamp in zip(row, dated, strict=True))
        for row in rows
    )
    return file("\n".join([header, *lines]) + "\n")


def watts(*readings):
    return table("time_ns,watts", [(round(second * SECOND), power) for second, power in readings])


def test_concurrent_requests_share_and_failures_add_cost_but_no_success():
    rows = [(0, 4 * SECOND, "ok"), (2 * SECOND, 4 * SECOND, "error"), (6 * SECOND, 10 * SECOND, "ok")]
    result = tracekit.analyze_power(watts((0, 10), (8, 10)), request_log=table("start_ns,end_ns,status", rows))
    energy = result.summary.energy
    assert result.requests["energy_j"].to_list() == pytest.approx([30, 10, 20])
    assert (energy.total_j, energy.idle_j, energy.successes, energy.per_success_j) == pytest.approx(
        (80, 20, 1.5, 80 / 1.5)
    )


def test_with_a_capture_shares_follow_device_time_and_idle_keeps_its_resting_draw():
    sketch = Sketch()
    sketch.range("r", 0, 3 * SECOND)
    sketch.range("r", 0, 3 * SECOND, tid=2)
    sketch.kernel(0, 2 * SECOND, 2_300_000_000)
    sketch.copy(IN, 0, 2_500_000_000, 2_600_000_000, tid=2)
    result = sketch.analyze(request="r", power=watts((0, 50), (1, 50), (2, 50), (3, 250)))
    active = 150 - 0.6 * 50
    assert result.requests["energy_j"].to_list() == pytest.approx([0.75 * active, 0.25 * active])
    assert result.summary.energy.terms_j["transfer_in"] == pytest.approx(0.25 * active)


@settings(max_examples=settings().max_examples // 2)
@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(1, 30), st.integers(0, 20)), min_size=1, max_size=6),
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 500)), min_size=1, max_size=8),
    st.booleans(),
)
def test_shares_plus_idle_equal_the_integral(requests, steps, with_capture):
    tick = SECOND // 10
    times, power = np.cumsum([0, *(step for step, _ in steps), 200]), [100, *(level for _, level in steps), 100]
    log = table("time_ns,watts", zip((times * tick).tolist(), power, strict=True))
    spans = [(start, start + length + delay * with_capture) for start, length, delay in requests]
    if with_capture:
        sketch = Sketch()
        for thread, (start, length, delay) in enumerate(requests, 1):
            sketch.range("r", start * tick, start * tick + 1, tid=thread)
            sketch.kernel(start * tick, (start + delay) * tick, (start + delay + length) * tick, tid=thread)
        result = sketch.analyze(request="r", power=log)
    else:
        result = tracekit.analyze_power(
            log, request_log=table("start_ns,end_ns", [(start * tick, end * tick) for start, end in spans])
        )
    # Power is linear within a tick, so its value at the middle gives that tick's energy exactly.
    by_tick = {at: np.interp(at + 0.5, times, power) / 10 for at in range(min(spans)[0], max(end for _, end in spans))}
    energy, shares = result.summary.energy, result.requests["energy_j"]
    assert shares.min() >= -1e-9 and energy.idle_j >= 0
    assert shares.sum() + energy.idle_j == pytest.approx(sum(by_tick.values()), abs=1e-6)
    if not with_capture:
        unclaimed = sum(joules for at, joules in by_tick.items() if not any(start <= at < end for start, end in spans))
        assert energy.idle_j == pytest.approx(unclaimed, abs=1e-6)


def test_a_lagging_sensor_is_moved_back_to_the_work(orchid_recording, orchid_path):
    lagging = power_log(orchid_recording)
    energy = tracekit.analyze(orchid_path, power=file(lagging)).summary.energy
    unmoved = tracekit.analyze(orchid_path, power=file(lagging.replace(b"power.draw.average", b"watts"))).summary.energy
    truth = np.diff(true_joules(orchid_recording, np.array([energy.start_ns, energy.end_ns])))[0]
    assert abs(energy.total_j - truth) < 0.6 * abs(unmoved.total_j - truth)
    exact = tracekit.analyze(
        orchid_path, power=file(power_log(orchid_recording, 10**7).replace(b"power.draw.average", b"watts"))
    )
    assert exact.summary.energy.total_j == pytest.approx(truth, rel=0.08)
    assert (energy.request_basis, energy.resolution_ns, energy.boundary) == ("apportioned", SECOND, "gpu")


def two_gpus(header, first, second):
    return table(
        f"time_ns,index,{header},watts",
        [(time, *row) for time in (0, 1000) for row in ((0, first, 10), (1, second, 30))],
    )


@pytest.mark.parametrize(
    ("header", "ids", "options", "charged"),
    [
        ("uuid", ("GPU-x", "GPU-00000000-0000-0000-0000-000000000001"), {}, "1"),
        ("pci.bus_id", ("00000000:09:00.0", "00000000:01:00.0"), {}, "1"),
        ("name", ("a", "b"), {}, "0"),
        ("name", ("a", "b"), {"sensor": "0=1"}, "1"),
    ],
)
def test_only_the_captures_gpu_is_charged(header, ids, options, charged):
    result = steady_steps().analyze(power=two_gpus(header, *ids), **options)
    assert [sensor.id for sensor in result.summary.energy.sensors if sensor.charged] == [charged]
    assert ("sensor_guessed" in warnings(result)) == (header == "name" and not options)


def test_the_sensor_that_follows_the_work_beats_a_bare_index():
    sketch = Sketch()
    sketch.kernel(0, 10 * SECOND, 20 * SECOND)
    rows = [(second * SECOND, gpu, 300 if gpu and 10 <= second <= 20 else 50) for second in range(30) for gpu in (0, 1)]
    energy = sketch.analyze(power=table("time_ns,index,watts", rows)).summary.energy
    assert [sensor.id for sensor in energy.sensors if sensor.charged] == ["1"]


def test_logs_that_do_not_overlap_are_refused_with_the_offset():
    log = watts((7199, 10), (7201, 10))
    with pytest.raises(tracekit.InputError, match=r"01:59:59 to .* covers 2026-01-01 00:00:00.*--power-offset=-7200s"):
        steady_steps().analyze(power=log)
    assert steady_steps().analyze(power=log, power_offset="-2h").summary.energy.mean_w == pytest.approx(10)


@pytest.mark.parametrize("with_ids", [True, False])
def test_logged_requests_get_full_terms_through_their_batches(orchid_recording, orchid_path, with_ids):
    log = request_log(orchid_recording)
    result = tracekit.analyze(orchid_path, request_log=file(log if with_ids else log.replace(b"id,", b"x,", 1)))
    requests = result.summary.requests
    assert (requests.source, requests.batches.membership) == ("log", "ids" if with_ids else "last")
    assert_matches_truth(result, true_answers(orchid_recording))


def test_a_logged_request_is_tied_to_its_own_range_and_has_no_dwell():
    log = table("start_ns,end_ns,id", [(at - 7, at + 63, number) for number, at in enumerate(range(100, 600, 100))])
    result = steady_steps(name="request {}", offset=100).analyze(request=r"request (?P<id>\d+)", request_log=log)
    assert terms(result) == [{"host_pre": 17, "launch": 5, "kernel": 40, "host_post": 8}] * 5


def test_a_token_server_shares_every_step_and_splits_prefill_from_decode():
    sketch = steady_steps(5, "execute_context_0(0)_generation_1(1)", offset=100)
    sketch.recording.ranges[0].name = "execute_context_1(64)_generation_0(0)"
    requests = sketch.analyze(request_log=table("start_ns,end_ns", [(90, 570)])).summary.requests
    assert (requests.terms_ns["kernel"], [(phase.name, phase.count) for phase in requests.phases]) == (
        200,
        [("prefill", 1), ("decode", 4)],
    )


def test_one_tenants_bad_tail_shows_under_a_healthy_total(cli):
    rows = [
        (n * SECOND, n * SECOND + (90 if n % 100 == 0 else 10) * 10**6, "small" if n % 25 == 0 else "large", 5, 4)
        for n in range(1000)
    ]
    log = table("start_ns,end_ns,tenant,ttft_ms,tokens", rows)
    outcomes = tracekit.analyze_power(watts((0, 1), (1000, 1)), request_log=log, deadline="35ms").summary.outcomes
    assert (outcomes.total.late, outcomes.total.latency_ns.p95, outcomes.total.inter_token_ns.p50) == (
        10,
        10**7,
        1_666_666,
    )
    assert (outcomes.classes["small"].offered, outcomes.classes["small"].late, outcomes.classes["large"].late) == (
        40,
        10,
        0,
    )
    assert (
        "Class small misses 25.0%"
        in cli("power", watts((0, 1), (1000, 1)), "--request-log", log, "--deadline", "35ms").stdout
    )


def simulated(*run, hourly_cost=None, **faults):
    power, requests = long_run(*run, **faults)
    return tracekit.analyze_power(
        file(power), request_log=file(requests), deadline="35ms", hourly_cost=hourly_cost
    ).summary


@pytest.mark.parametrize(
    ("rate", "power", "hourly", "joules", "cost"), [(610, 430, 1.95, 0.705, 0.888), (122, 235, 0.58, 1.926, 1.321)]
)
def test_the_worked_examples_energy_and_cost(rate, power, hourly, joules, cost):
    summary = simulated(3, {0: rate}, power, hourly_cost=hourly)
    assert (summary.energy.per_success_j, summary.outcomes.cost_per_million) == pytest.approx((joules, cost), abs=0.001)
    assert (summary.energy.boundary, summary.energy.sustained.settled_after_ns, summary.outcomes.outages) == (
        "system",
        0,
        [],
    )


def test_the_worked_example_settles_after_twelve_minutes():
    sustained = simulated(30, {10: 666, 12.5: 610}, 430).energy.sustained
    assert (sustained.settled_after_ns, sustained.last_to_settle, round(sustained.after.goodput_per_s)) == (
        12 * 60 * SECOND,
        ["rate"],
        610,
    )


def test_a_run_that_ends_before_it_settles_is_flagged():
    assert "not_settled" in [warning.code for warning in simulated(4, {0: 100, 4: 60}, 430).warnings]


def test_the_worked_examples_reload():
    (outage,) = simulated(5, {0: 610}, 430, outage=(100, 174)).outcomes.outages
    assert ((outage.end_ns - outage.start_ns) / SECOND, outage.energy_j) == pytest.approx((74, 74 * 430), rel=0.002)
    assert (outage.served_by_fallback, outage.lost) == pytest.approx((74 * 100, 74 * 510), rel=0.002)


def test_a_lull_is_no_outage():
    assert simulated(5, {1: 100, 1.01: 0, 2: 0, 2.01: 100}, 430).outcomes.outages == []


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_a_real_log_lines_up_with_its_capture_in_any_zone(tmp_path, zone):
    words = [
        "report",
        needs.real_capture("power-torch-ex"),
        "--power",
        needs.real_file(PAIRED_LOG),
        "--json",
        "-",
    ]
    run = subprocess.run(
        [sys.executable, "-m", "tracekit", *words], capture_output=True, cwd=tmp_path, env=os.environ | {"TZ": zone}
    )
    energy = json.loads(run.stdout)["energy"]
    assert energy["request_basis"] == "apportioned" and 90 < energy["mean_w"] < 111


def test_the_real_logs_first_reading_is_where_separate_scripts_put_it(real):
    result = real("power-torch-ex", power=needs.real_file(PAIRED_LOG))
    assert result.power["time_ns"][0] == -441_414_836


def test_power_inside_a_capture_needs_no_log(real):
    sensors = real("nvmlplugin-short").summary.energy.sensors
    assert [(sensor.samples, sensor.charged) for sensor in sensors] == [
        (255, False),
        (255, True),
        (255, False),
        (255, False),
    ]
    assert sensors[1].max_w == max(sensor.max_w for sensor in sensors)


def test_thirty_two_real_clients_cost_85_joules_each_not_2673():
    log = {"request_log": needs.real_file("requests/vllm-600w-requests.csv"), "request_columns": "-,start,end,tokens"}
    energy = tracekit.analyze_power(
        needs.real_file("power/smi-noheader-600w.csv"), columns="time,gpu,power,temperature", **log
    ).summary.energy
    assert energy.per_success_j == pytest.approx(85.1, rel=0.015)
    assert 120 <= energy.sustained.settled_after_ns / SECOND <= 180


@pytest.mark.parametrize("skip", [0, 5, 8])
def test_work_queued_ahead_of_the_first_step_is_not_charged_to_the_steps(real, skip):
    """Each pass holds the GPU for 17.1 ms, behind a queue of warm-up passes."""
    summary = real("power-torch-ex", power=needs.real_file(PAIRED_LOG), skip=skip).summary
    assert summary.energy.per_success_j == pytest.approx(0.0171 * summary.energy.mean_w, rel=0.03)
    assert summary.pipeline is None or summary.pipeline.observed_cycle_ns == pytest.approx(17.1e6, rel=0.05)


@pytest.mark.parametrize(
    ("columns", "message"), [("time,power,gpu", "look like readings"), ("time,power", "GPU indexes")]
)
def test_columns_in_the_wrong_order_are_refused(columns, message):
    log = file("".join(f"2026/01/01 00:00:{at:02}.000, 1, {500 + at}.25\n" for at in range(9)))
    with pytest.raises(tracekit.InputError, match=message):
        tracekit.analyze_power(log, columns=columns)


def test_joules_by_class_are_the_same_to_the_last_digit_in_every_run():
    starts = np.random.default_rng(1).integers(0, 100 * SECOND, 2000).tolist()
    log = table("start_ns,end_ns,class", [(start, start + SECOND, "abc"[start % 3]) for start in starts])
    power = watts((0, 100), (50, 333), (101, 170))
    runs = [tracekit.analyze_power(power, request_log=log).summary.energy.per_class_j for _ in range(20)]
    assert len(runs[0]) == 3 and all(run == runs[0] for run in runs)
