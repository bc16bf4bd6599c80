"""Each change on a capture small enough to work out by hand."""

import json
import math
import random

import msgspec
import pytest

import tracekit
from tests import needs
from tests.replay.graphs import ratios
from tests.sketch import IN, OUT, Sketch, analyze
from tracekit.replay import prediction as predictions
from tracekit.simulate.faults import pipeline
from tracekit.simulate.machine import MS, US
from tracekit.simulate.recording import Call


def layered():
    """Ten steps of 10 ms: a GEMM of 4 ms and a ReLU of 2 in `forward`, and a GEMM of 4 in `backward`."""
    sketch = Sketch()
    for step, at in enumerate(range(0, 100 * MS, 10 * MS)):
        sketch.range(f"step {step}", at, at + 10 * MS - 1)
        sketch.range("forward", at + 1, at + 30)
        sketch.range("layer 1", at + 2, at + 15)
        sketch.kernel(at + 10, at + 100, at + 4 * MS, "ampere_sgemm_128x64_nn")
        sketch.kernel(at + 20, at + 4 * MS, at + 6 * MS, "at::native::vectorized_elementwise_kernel<relu>")
        sketch.range("backward", at + 35, at + 50)
        sketch.kernel(at + 40, at + 6 * MS, at + 10 * MS - 10, "ampere_sgemm_128x64_nt")
        sketch.call("cudaDeviceSynchronize", at + 60, at + 10 * MS - 5)
    return sketch


@pytest.mark.parametrize(
    ("changes", "step_ms"),
    [
        ({"range_speedup": {"forward": 2}}, 7),
        ({"range_speedup": {"layer": 4}}, 7),
        ({"class_speedup": {"matmul": 2}}, 6),
        ({"class_speedup": {"elementwise": 0.5}}, 12),
        ({"class_speedup": {"matmul": 2}, "range_speedup": {"backward": 2}}, 5),
        ({"class_speedup": {"attention": 2}}, 10),
    ],
)
def test_ranges_and_classes_choose_the_operations(changes, step_ms):
    prediction = layered().analyze().whatif(**changes)
    assert prediction.after.step_ns == pytest.approx(step_ms * MS, rel=0.001)
    assert any("changes nothing" in line for line in prediction.assumptions) == (step_ms == 10)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--range-speedup", "nothing=2"], "no range that launches work"),
        (["--class-speedup", "matmull=2"], "Did you mean 'matmul'"),
        (["--class-speedup", "matmul"], "CLASS=FACTOR"),
        (["--loader-speedup", "0"], "not a factor"),
    ],
)
def test_a_wrong_range_class_or_factor_is_refused(cli, flags, message):
    run = cli("whatif", layered().save(), *flags)
    assert run.exit_code == 2 and message in run.stderr


def test_steps_lead_with_the_reports_step_time_and_its_parts_add_up(cli):
    path = layered().save()
    found = json.loads(cli("whatif", path, "--class-speedup", "matmul=2", "--json", "-").stdout)
    assert found["before"]["step_ns"] == tracekit.analyze(path).summary.headline.time_ns
    assert [sum(found[side]["step_parts_ns"].values()) - found[side]["step_ns"] for side in ("before", "after")] == [
        0,
        0,
    ]
    assert found["predicted_range_ns"] == [found["predicted_ns"]] * 2
    text = cli("whatif", path, "--class-speedup", "matmul=2").stdout
    assert "A step would take 6.00 ms instead of 10.0 ms (-40.0%)" in text and "latency" not in text


def test_a_prediction_shows_itself_in_a_notebook_and_is_still_a_record():
    prediction = layered().analyze().whatif(speedup={"sgemm": 2})
    assert "A step would take 6.00 ms" in prediction._repr_html_()
    assert msgspec.json.decode(msgspec.json.encode(prediction), type=tracekit.WhatIf) == prediction


def pageable_copy(device):
    """One copy of 240 MB that takes 100 ms, on a GPU as the SQL describes it."""
    sketch = Sketch()
    sketch.copy(IN, 0, 10 * US, 100 * MS, 240_000_000, returns=100 * MS, pageable=True)
    sketch.kernel(100 * MS + 1, 100 * MS + 2, 100 * MS + 3)
    return tracekit.analyze(sketch.save(f"UPDATE TARGET_INFO_GPU SET {device}"))


@pytest.mark.parametrize(("major", "copy_ms"), [(7, 20), (8, 10), (9, 4.8)])
def test_pinning_takes_the_links_rate_where_the_capture_shows_none(major, copy_ms):
    result = pageable_copy(f"name = 'A GPU', busLocation = '0000:01:00.0', computeMajor = {major}")
    prediction = result.whatif(pin_memory=True)
    assert ratios(prediction) == pytest.approx([share * copy_ms / 100 for share in (0.85, 1, 2)], rel=0.01)
    assert "--bandwidth-in" in prediction.unknowns[0]
    assert "pinned once" in prediction.assumptions[0] and "120 ms" in prediction.assumptions[0]
    assert ratios(result.whatif(pin_memory=True, bandwidth_in="4.8GB/s")) == pytest.approx([0.5] * 3, rel=0.01)


def test_pinning_promises_nothing_on_a_link_that_is_unknown():
    prediction = pageable_copy("name = 'Orin'").whatif(pin_memory=True)
    assert ratios(prediction) == pytest.approx([0.5, 1, 1], rel=0.01)


@pytest.mark.parametrize("range_each", [False, True])
def test_a_graph_closes_the_gaps_between_kernels_that_are_already_queued(range_each):
    """Kernels of 4 us run 9 us apart, while the host is far ahead."""
    sketch = Sketch()
    for number in range(400):
        if range_each:
            sketch.range(f"step {number}", number * 2 * US, number * 2 * US + 1500)
        sketch.kernel(number * 2 * US + 1, (10 + 13 * number) * US, (14 + 13 * number) * US)
    expected = [(4 + gap) / 13 for gap in (0.1, 0.5, 2)]
    assert ratios(sketch.analyze().whatif(graph=True)) == pytest.approx(expected, rel=0.02)


def test_one_unit_may_at_best_overlap_down_to_its_busiest_engine():
    sketch = Sketch()
    sketch.copy(IN, 0, 1, 3 * MS)
    sketch.kernel(2, 3 * MS, 8 * MS)
    sketch.copy(OUT, 4, 8 * MS, 10 * MS)
    assert ratios(sketch.analyze().whatif(overlap=True)) == pytest.approx([0.5, 1, 1], rel=0.001)


def test_a_kernel_launched_early_gains_only_what_it_runs_after_the_one_before():
    """The secondary starts 1 ms into a primary of 8, and ends 2 ms after it."""
    sketch = Sketch()
    for step, at in enumerate(range(0, 100 * MS, 10 * MS)):
        sketch.range(f"step {step}", at, at + 10 * MS - 1)
        sketch.kernel(at + 10, at + 100, at + 8 * MS, "primary")
        sketch.kernel(at + 20, at + 1 * MS, at + 10 * MS - 10, "secondary")
        sketch.call("cudaDeviceSynchronize", at + 30, at + 10 * MS - 5)
    result = sketch.analyze()
    assert result.whatif(speedup={"secondary": 4}).predicted_ns == pytest.approx(85 * MS, rel=0.001)
    assert result.whatif(speedup={"primary": 4}).predicted_ns == pytest.approx(40 * MS, rel=0.001)


def test_the_case_of_dependent_launch_keeps_the_kernels_that_did_not_change():
    result = tracekit.analyze(next(needs.real_file("cases").glob("dependent-launch-replay.*")))
    assert 44.7 * MS <= result.whatif(speedup={"secondary": 4}).predicted_ns < result.whatif().observed_ns


def test_one_request_that_is_too_large_is_replayed_in_parts(monkeypatch):
    """3,000 kernels in no order. Each takes 85 us of 100, but those of the last fifth take 1."""
    order = random.Random(0)
    sketch = Sketch()
    for number in range(3000):
        name = "kernel_" + "".join(order.choices("abc", k=4))
        at = number * 100 * US
        sketch.kernel(at, at + 5 * US, at + (90 if number < 2400 else 6) * US, name, returns=at + 4 * US)
        sketch.call("cudaDeviceSynchronize", at + 5 * US, at + 92 * US)
    result = sketch.analyze()
    monkeypatch.setattr(predictions, "_MOST_OPERATIONS", 500)
    sizes = []
    build = predictions.build_graph
    monkeypatch.setattr(predictions, "build_graph", lambda workload: sizes.append(len(workload)) or build(workload))
    prediction = result.whatif(speedup={"kernel": 85})
    assert prediction.count == 1 and prediction.sampled and sum(sizes) <= 510
    low, likely, high = ratios(prediction)
    assert likely == pytest.approx(1 - 0.84 * 4 / 5, abs=0.03) and low < likely < high
    assert sum(prediction.after.terms_ns.values()) == pytest.approx(prediction.predicted_ns, abs=1)


def test_units_that_do_not_count_stay_out_of_the_step_time():
    """Every other trial runs on the CPU for 100 ms. The others run a kernel for 10."""
    sketch = Sketch()
    for at in range(0, 1100 * MS, 110 * MS):
        sketch.range("trial", at, at + 10 * MS)
        sketch.kernel(at + 1, at + 2, at + 10 * MS - 2, "stencil")
        sketch.call("cudaDeviceSynchronize", at + 3, at + 10 * MS - 1)
        sketch.range("trial", at + 10 * MS, at + 110 * MS)
    prediction = sketch.analyze().whatif(speedup={"stencil": 2}, overlap=True)
    assert prediction.after.step_ns == pytest.approx(5 * MS, rel=0.001)
    assert prediction.critical_path.time_ns == pytest.approx(50 * MS, rel=0.001)
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(50 * MS, rel=0.001)


def unmarked():
    """Twelve rounds with no ranges: 2 ms of host code, 1 ms in `read`, a kernel of 4 ms and a wait for it."""
    sketch = Sketch()
    for at in range(0, 84 * MS, 7 * MS):
        sketch.recording.os_calls.append(Call(at + 2 * MS, at + 3 * MS, 1, 1, "read", 0))
        sketch.kernel(at + 3 * MS, at + 3 * MS + 2, at + 7 * MS - 2)
        sketch.call("cudaDeviceSynchronize", at + 3 * MS + 2, at + 7 * MS - 1)
    return sketch


@pytest.mark.parametrize(
    ("cause", "factor", "saved_ms"),
    [("host_work", 2, 11 * 1), ("blocked", 2, 11 * 0.5), ("host_sync", 4, 9 * 3), ("host_sync", math.inf, 11 * 3)],
)
def test_host_time_with_no_name_is_reached_by_its_cause(cause, factor, saved_ms):
    prediction = unmarked().analyze().whatif(host_speedup={cause: factor})
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(saved_ms * MS, rel=0.01)


def test_loading_code_can_be_taken_out():
    slow = analyze(pipeline("module_load", steps=10))
    prediction = slow.whatif(host_speedup={"module_load": math.inf})
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(10 * 3 * MS, rel=0.01)


def test_faster_migrations_shorten_the_kernels_that_wait_for_them():
    sketch = Sketch()
    sketch.kernel(0, 1, 10 * MS)
    sketch.operation("migration", IN, None, 1 * MS, 7 * MS, size=10**6)
    assert sketch.analyze().whatif(speedup={"unified": 3}).predicted_ns == pytest.approx(6 * MS, rel=0.001)


def test_the_parts_of_a_run_of_minutes_do_not_overflow():
    sketch = Sketch()
    sketch.kernel(0, 1, 200_000 * MS)
    parts = sketch.analyze().whatif(speedup={"k": 2}).after.step_parts_ns
    assert parts["kernel"] == pytest.approx(100_000 * MS)
