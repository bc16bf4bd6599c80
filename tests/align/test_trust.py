"""Records that are missing or cannot be true."""

import sqlite3
from contextlib import closing

import pytest

import tracekit
from tests import needs
from tests.sketch import Sketch, steady_steps, warnings

CASES = needs.ROOT / "tests" / "cases"
TRUST_CODES = {"damaged_records", "clock_offset"}
US = 1000
MS = 1_000_000


def case(name):
    return tracekit.analyze(CASES / f"{name}.sqlite.gz")


def left_out(result):
    """The ids of the units that are left out as damaged."""
    return [row for row, reason in enumerate(result.requests["truncated_by"]) if reason == "damaged"]


def kernel_ms_a_step(result):
    requests = result.summary.requests
    return requests.terms_ns["kernel"] / requests.count / MS


def test_steps_are_left_out_from_where_a_threads_records_stop():
    result = case("lost-records")
    assert left_out(result) == list(range(10, 30))
    assert (result.summary.verdict.throughput, round(kernel_ms_a_step(result))) == ("kernel", 66)
    first = result.summary.warnings[0]
    assert first.code == "damaged_records" and "20 of 30 steps" in first.message


def test_launches_with_no_kernel_do_not_thin_the_mean():
    result = case("dropped-kernels")
    assert (left_out(result), kernel_ms_a_step(result)) == (list(range(10)), 9.9)
    assert "10 launches" in result.summary.warnings[0].message


def test_kernels_with_no_stamps_take_their_steps_out_and_cause_no_finding():
    result = case("zero-stamps")
    assert (len(left_out(result)), result.summary.requests.count) == (2, 28)
    assert "damaged_records" in warnings(result)
    assert "unseen_dependency" not in [finding.rule for finding in result.summary.findings]


def test_a_kernel_cannot_outlast_the_synchronisation_that_waited_for_it():
    result = case("overlong-kernel")
    (device,) = result.summary.devices
    span = device.end_ns - device.start_ns
    assert (span / MS, device.time_ns["kernel"] / span) == pytest.approx((300, 0.3), rel=0.03)
    assert len(left_out(result)) == 1


def synchronised_steps(count=20):
    """Steps of 10 ms, each with two kernels of 3 ms that the host waits for."""
    sketch = Sketch()
    for step in range(count):
        at = 50 * MS + step * 10 * MS
        sketch.range(f"step {step}", at, at + 9 * MS)
        sketch.kernel(at + MS, at + MS + 5 * US, at + 4 * MS, "a")
        sketch.kernel(at + MS + 10 * US, at + 4 * MS, at + 7 * MS, "b")
        sketch.call("cudaDeviceSynchronize", at + 2 * MS, at + 7 * MS + 5 * US)
    return sketch


def altered(sketch, change):
    return tracekit.analyze(sketch.save(f"UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET {change}"))


@pytest.mark.parametrize(
    "change",
    ["end = 0", "start = start - 30000000, end = end - 30000000", "end = end + 900000000"],
    ids=["no end", "before its launch", "after its wait"],
)
def test_one_bad_row_costs_one_step(change):
    result = altered(synchronised_steps(), f"{change} WHERE rowid = 15")
    assert (left_out(result), warnings(result) & TRUST_CODES) == ([7], {"damaged_records"})
    assert kernel_ms_a_step(result) == pytest.approx(5.995)


@pytest.mark.parametrize("offset", [-10 * MS, -MS, MS, 10 * MS])
def test_an_offset_clock_is_named_and_changes_no_term(offset):
    healthy = synchronised_steps().analyze().summary
    result = altered(synchronised_steps(), f"start = start + {offset}, end = end + {offset}")
    assert (warnings(result) & TRUST_CODES, result.summary.verdict) == ({"clock_offset"}, healthy.verdict)
    assert result.summary.requests.terms_ns == pytest.approx(healthy.requests.terms_ns, abs=20 * 10 * US)


def test_a_slight_disagreement_of_the_clocks_is_healthy():
    assert not warnings(altered(synchronised_steps(), "start = start + 12000, end = end + 12000")) & TRUST_CODES


def test_a_wait_for_one_stream_says_nothing_about_another():
    sketch = Sketch()
    for at in range(0, 100 * MS, 10 * MS):
        sketch.kernel(at, at + US, at + (8 * MS if at == 50 * MS else MS), "side", stream=8)
        sketch.kernel(at + 2 * US, at + 3 * US, at + 2 * MS, "main")
        sketch.call("cudaStreamSynchronize", at + 4 * US, at + 2 * MS + US)
    assert not warnings(sketch.analyze()) & TRUST_CODES


@pytest.mark.parametrize("captured", [True, False])
def test_launches_into_a_graph_are_no_damage(captured):
    sketch = steady_steps(9)
    sketch.call("cudaStreamBeginCapture" if captured else "cudaGetDevice", 118, 119)
    for at in (120, 122, 124):
        sketch.call("cudaLaunchKernel", at, at + 1)
    sketch.call("cudaStreamEndCapture" if captured else "cudaGetDevice", 126, 127)
    assert left_out(sketch.analyze()) == ([] if captured else [1])


@pytest.mark.parametrize(("lost", "reason"), [(1, "capture_edge"), (20, "damaged")])
def test_only_the_last_moments_can_be_blamed_on_the_recordings_end(lost, reason):
    sketch = steady_steps(30)
    del sketch.recording.operations[-lost:]
    assert sketch.analyze().requests["truncated_by"].to_list() == [None] * (30 - lost) + [reason] * lost


def test_launches_just_before_a_graph_is_built_are_no_damage():
    sketch = steady_steps(9)
    for at in (120, 122, 124):
        sketch.call("cudaLaunchKernel", at, at + 1)
    sketch.call("cudaGraphInstantiate", 126, 127)
    assert not warnings(sketch.analyze()) & TRUST_CODES


def test_a_helper_that_is_no_longer_needed_is_no_damage():
    """From step 10 on there is no backward pass, and the steps speed up by as much."""
    sketch, at = Sketch(), 0
    for step in range(20):
        length = 90 if step < 10 else 30
        sketch.range(f"step {step}", at, at + length)
        sketch.kernel(at + 1, at + 2, at + 28, "forward")
        if step < 10:
            sketch.kernel(at + 5, at + 28, at + 88, "backward", tid=2)
        at += length
    assert not warnings(sketch.analyze()) & TRUST_CODES


def test_a_one_shot_program_survives_one_bad_row():
    sketch = Sketch()
    for number in range(200):
        sketch.kernel(100 + 10 * number, 101 + 10 * number, 109 + 10 * number, f"k{number}")
    result = altered(sketch, "end = 0 WHERE rowid = 50")
    assert (result.summary.requests.count, "damaged_records" in warnings(result)) == (1, True)


def test_gpu_metrics_reveal_work_that_the_trace_lacks(unpacked):

    path = unpacked("vecadd-serial")
    with closing(sqlite3.connect(path)) as database, database:
        # The ten warm-up kernels run back to back. Six of them vanish with their launch calls.
        gone = "SELECT correlationId FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY start LIMIT 6 OFFSET 2"
        for table in ("RUNTIME", "KERNEL"):
            database.execute(f"DELETE FROM CUPTI_ACTIVITY_KIND_{table} WHERE correlationId IN ({gone})")
    assert "GPU metrics show 2." in tracekit.analyze(path).summary.warnings[0].message
