"""Servers under load: requests that straddle an edge, are turned away, or go to one of several replicas."""

import pytest

import tracekit
from tests.analysis.test_energy import table, watts
from tests.sketch import Sketch, steady_steps, warnings
from tracekit.simulate.logs import SECOND
from tracekit.simulate.machine import MS


def token_server(seconds_each):
    """6 s of 10 ms steps with 8 ms of kernel, at 300 W. A request arrives every 62.5 ms: 16 a second, 18.75 J each."""
    sketch = Sketch()
    for at in range(0, 6 * SECOND, 10 * MS):
        sketch.range("execute_context_0(0)_generation_32(32)", at, at + 9 * MS)
        sketch.kernel(at + MS - 1, at + MS, at + 9 * MS)
    starts = range(-20 * SECOND, 20 * SECOND, SECOND // 16)
    log = table("start_ns,end_ns", [(start, start + seconds_each * SECOND) for start in starts])
    return sketch, {"request_log": log, "power": watts((-30, 300), (50, 300))}


@pytest.mark.parametrize(("seconds_each", "options"), [(2, {}), (2, {"window": "1s:4s"}), (2, {"skip": 20}), (9, {})])
def test_requests_at_the_edges_count_by_their_share(seconds_each, options):
    sketch, logs = token_server(seconds_each)
    result = sketch.analyze(hourly_cost=2, **logs, **options)
    found = result.summary
    figures = found.energy.per_success_j, found.outcomes.total.goodput_per_s, found.requests.rate_per_s
    assert (*figures, found.outcomes.cost_per_million) == pytest.approx((18.75, 16, 16, 2e6 / 3600 / 16), rel=0.001)
    assert "at the edges" in result.to_html()


def test_a_window_on_logs_alone_is_the_elapsed_time():
    _, logs = token_server(2)
    found = tracekit.analyze_power(logs["power"], request_log=logs["request_log"], window="11s:14s").summary
    assert (found.outcomes.total.goodput_per_s, found.energy.per_success_j) == pytest.approx((16, 18.75), rel=0.001)


def test_the_ceiling_counts_a_request_once_however_many_steps_it_takes():
    sketch, logs = token_server(2)
    pipeline = sketch.analyze(**logs).summary.pipeline
    assert (pipeline.observed_per_s, pipeline.ceiling_per_s) == pytest.approx((16, 20), rel=0.01)


def test_rejections_are_offered_but_have_no_say_in_latency(tmp_path):
    served = [(at - 5, at + 65, "ok") for at in range(100, 1300, 100)]
    rejected = [(at + late, at + late + 1, "429") for at in range(100, 1300, 100) for late in (0, 20)]
    log = table("start_ns,end_ns,status", served + rejected)
    result = steady_steps(12, "ExecutionContext::enqueue", offset=100).analyze(request_log=log)
    result.write_json(tmp_path / "run.json")
    found = tracekit.load_summary(tmp_path / "run.json")
    assert (found.requests.count, found.requests.latency_ns.min, found.requests.cycle_ns.p50) == (12, 70, 100)
    assert (found.outcomes.total.offered, found.outcomes.total.failed) == (36, 24)
    assert result.requests["truncated_by"].drop_nulls().to_list() == ["unserved"] * 24


def replicas():
    """GPU 1's short batch lies inside each long one of GPU 0."""
    sketch, rows = Sketch(), []
    for at in range(100, 2100, 200):
        for device, (start, length) in enumerate([(at, 120), (at + 30, 20)]):
            sketch.range("ExecutionContext::enqueue", start, start + length + 2, pid=device + 1)
            sketch.kernel(start + 1, start + 2, start + 2 + length, pid=device + 1, device=device)
            rows.append((start - 3, start + length + 5))
    return sketch, rows


def test_a_request_goes_with_the_batch_that_ended_last():
    sketch, rows = replicas()
    assert sketch.analyze(request_log=table("start_ns,end_ns", rows)).requests["kernel_ns"].to_list() == [120, 20] * 10


def test_another_devices_requests_are_not_this_ones_arrivals():
    sketch, rows = replicas()
    assert sketch.analyze(request_log=table("start_ns,end_ns", rows), device=1).summary.verdict.throughput == "arrivals"


def test_batches_that_serve_no_request_are_a_warning():
    sketch = steady_steps(12, "ExecutionContext::enqueue", offset=100)
    log = table("start_ns,end_ns", [(at - 5, at + 265) for at in range(100, 1300, 300)])
    assert "batches_without_requests" in warnings(sketch.analyze(request_log=log))
    assert "batches_without_requests" not in warnings(sketch.analyze(request_log=log, membership="all"))


@pytest.mark.parametrize(("recorded_ns", "failed"), [(3000, 12), (1300, 0)])
def test_failures_after_the_last_event_count_while_the_profiler_ran(recorded_ns, failed):
    served = [(at - 5, at + 65, "ok") for at in range(100, 1300, 100)]
    log = table("start_ns,end_ns,status", served + [(at, at + 9, "503") for at in range(1400, 2600, 100)])
    sketch = steady_steps(12, "ExecutionContext::enqueue", offset=100)
    result = tracekit.analyze(sketch.save(f"UPDATE ANALYSIS_DETAILS SET duration = {recorded_ns}"), request_log=log)
    assert (result.summary.outcomes.total.failed, result.summary.requests.count) == (failed, 12)
    assert ("failures_after_capture" in warnings(result)) == (not failed)
    assert "<canvas" in result.to_html()


def test_a_burst_of_failures_never_passes_the_gate():
    sketch = steady_steps(200, "ExecutionContext::enqueue", offset=100)

    def run(failing_from):
        rows = [(at - 5, at + 65, "ok" if at < failing_from else "500") for at in range(100, 20100, 100)]
        return sketch.analyze(request_log=table("start_ns,end_ns,status", rows))

    assert tracekit.diff(run(10**9), run(10100)).summary.verdict in ("regression", "inconclusive")
