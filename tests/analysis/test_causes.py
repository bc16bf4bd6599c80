"""Each cause on a handful of integers, and on a simulated pipeline with that one fault."""

import pytest

import tracekit
from tests.sketch import IN, OUT, Sketch, analyze, save, warnings
from tracekit.schema.vocabulary import Kind
from tracekit.simulate.faults import pipeline
from tracekit.simulate.recording import Call

US = 1000


def present(times):
    return {cause: time for cause, time in times.items() if time}


def exposed(sketch, *statements):
    return present(tracekit.analyze(sketch.save(*statements)).summary.devices[0].exposed_copy_ns)


def idle(sketch, **options):
    return present(sketch.analyze(**options).summary.devices[0].idle_ns)


def test_an_unsubmitted_kernel_blames_what_its_thread_is_doing():
    sketch = Sketch()
    sketch.copy(IN, 0, 0, 100, pageable=True, returns=30)
    sketch.call("cudaStreamSynchronize", 40, 60)
    sketch.kernel(85, 100, 110)
    sketch.copy(OUT, 90, 110, 117)
    assert exposed(sketch) == {
        "pageable": 30,
        "host_sync": 20,
        "host_late": 35,
        "same_stream": 15,
        "no_later_kernel": 7,
    }


@pytest.mark.parametrize(
    ("copy_flag", "kernel_flag", "between", "cause"),
    [
        (1, 3, False, "default_stream"),
        (3, 1, False, "default_stream"),
        (2, 3, False, "unknown"),
        (1, 1, False, "unknown"),
        (1, 1, True, "default_stream"),
    ],
)
def test_the_default_stream_bars_only_blocking_streams(copy_flag, kernel_flag, between, cause):
    sketch = Sketch()
    sketch.stream(8, copy_flag)
    sketch.stream(9, kernel_flag)
    sketch.copy(IN, 0, 10, 50, stream=8)
    if between:
        sketch.stream(7, 3)
        sketch.operation("memset", Kind.DEVICE_MEMORY, 2, 50, 51)
    sketch.kernel(4, 52, 60, stream=9)
    assert exposed(sketch) == {cause: 40}


def test_an_event_counts_only_if_recorded_after_the_copy():
    sketch = Sketch()
    sketch.copy(IN, 0, 20, 50, stream=8)
    sketch.event_edge(2, recorded_on=8, waiting=9)
    sketch.copy(IN, 6, 50, 55, stream=8)
    sketch.kernel(8, 56, 60, stream=9)
    assert exposed(sketch) == {"event_wait": 30, "unknown": 5}


def test_an_event_is_followed_through_a_stream_that_only_passes_it_on():
    sketch = Sketch()
    sketch.copy(IN, 0, 20, 50, stream=8)
    sketch.event_edge(2, recorded_on=8, waiting=30)
    sketch.event_edge(5, recorded_on=30, waiting=9)
    sketch.kernel(8, 51, 60, stream=9)
    assert exposed(sketch) == {"event_wait": 30}


def test_without_event_rows_the_edge_is_inferred_and_said_to_be():
    recorded, bare = (
        tracekit.analyze(save(pipeline("event_wait"), *sql))
        for sql in ((), ["DROP TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT"])
    )
    assert bare.summary.devices[0].exposed_copy_ns == recorded.summary.devices[0].exposed_copy_ns
    assert warnings(bare) - warnings(recorded) == {"inferred_dependencies"}


@pytest.mark.parametrize(
    ("ahead", "engines", "cause"), [(IN, 2, "copy_engine"), (OUT, 1, "copy_engine"), (OUT, 2, "unknown")]
)
def test_a_kernel_whose_own_copy_queues_for_the_engine(ahead, engines, cause):
    sketch = Sketch()
    sketch.recording.copy_engines = engines
    sketch.copy(ahead, 0, 10, 50, stream=8)
    sketch.copy(IN, 2, 50, 53, stream=9)
    sketch.kernel(4, 53, 60, stream=9)
    assert exposed(sketch) == {cause: 40, "same_stream": 3}


@pytest.mark.parametrize(("engines", "bound"), [(2, 100 - 50), (1, 100 - 70)])
def test_hidden_copying_and_the_overlap_bound(engines, bound):
    sketch = Sketch()
    sketch.recording.copy_engines = engines
    sketch.copy(IN, 0, 0, 50, stream=8)
    sketch.copy(OUT, 1, 40, 70, stream=9)
    sketch.kernel(2, 65, 100)
    device = sketch.analyze().summary.devices[0]
    assert (device.hidden_copy_ns, device.both_directions_ns, device.overlap_gain_bound_ns) == (5, 10, bound)


def test_every_idle_cause_that_a_thread_can_have():
    sketch = Sketch()
    sketch.kernel(0, 0, 10)
    for name, start, end in [("cudaMalloc", 10, 11), ("cuModuleLoadData", 20, 22), ("cudaEventSynchronize", 30, 34)]:
        sketch.call(name, start, end)
    sketch.recording.os_calls += [
        Call(31, 33, 1, 1, "poll", 0),
        Call(40, 48, 1, 1, "read", 0),
        Call(10, 99, 1, 2, "other thread", 0),
    ]
    sketch.recording.overhead.append(Call(50, 66, 1, 9, "CUPTI Buffer flush", 0))
    sketch.copy(IN, 100, 132, 140, pageable=True, returns=143)
    sketch.kernel(143, 143 + 164 * US, 200 * US)
    sketch.kernel(None, 205 * US, 210 * US)
    assert idle(sketch) == {
        **{"allocation": 1, "module_load": 2, "sync": 4, "blocked": 8, "profiler": 16, "host_work": 59},
        **{"staging": 32 + 3, "launch": 100 * US, "dependency": 64 * US, "unknown": 5 * US},
    }


def test_no_request_needs_known_arrivals():
    sketch = Sketch()
    for at in (0, 1000, 2000):
        sketch.range("r", at, at + 50, tid=2)
        sketch.range("b", at + 10, at + 50)
        sketch.kernel(at + 20, at + 20, at + 50)
    assert idle(sketch, request="r", batch="b") == {"no_request": 1900, "host_work": 40}
    assert idle(sketch, request="b") == {"host_work": 1940}
    assert [
        sketch.analyze(**options).summary.verdict.throughput
        for options in ({"request": "r", "batch": "b"}, {"request": "b"})
    ] == ["arrivals", "host"]


def test_start_up_does_not_decide_the_throughput_verdict():
    sketch = Sketch()
    sketch.copy(IN, 0, 0, 5000)
    for at in (9000, 9100, 9200):
        sketch.range("r", at, at + 5)
        sketch.kernel(at, at + 60, at + 100)
    device = sketch.analyze(request="r").summary.devices[0]
    assert (present(device.throughput.scores_ns), device.throughput.verdict) == (
        {"kernel": 120, "launch": 180},
        "launch",
    )


@pytest.mark.parametrize("fault", ["pageable", "host_sync", "same_stream", "default_stream", "event_wait"])
def test_one_fault_exposes_copies_with_that_cause(fault):
    causes = analyze(pipeline(fault)).summary.devices[0].exposed_copy_ns
    assert causes[fault] > 0.75 * sum(causes.values())


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(name, name) for name in ("allocation", "module_load", "profiler", "blocked")]
    + [("slow_host", "host_work"), ("pageable", "staging")],
)
def test_one_fault_idles_the_device_with_that_cause(fault, cause):
    causes = analyze(pipeline(fault)).summary.devices[0].idle_ns
    assert causes[cause] > 0.9 * sum(causes.values())


def test_a_healthy_pipeline_draws_no_fault_and_no_warning():
    summary = analyze(pipeline()).summary
    assert (summary.warnings, summary.verdict.throughput) == ([], "kernel")
    assert [finding.rule for finding in summary.findings] == ["dominant_kernel"]


def test_the_demo_gives_the_worked_examples_ceiling(orchid_path):
    found = tracekit.analyze(orchid_path).summary.pipeline
    assert (found.cycle_ns, round(found.ceiling_per_s, 2), found.basis) == (11_150_000, 717.49, "modelled")
    assert found.cycle_ns + sum(found.excess_ns.values()) == found.observed_cycle_ns


@pytest.mark.parametrize(("engines", "cycle"), [(2, 40 + 2), (1, 70 + 2)])
def test_the_model_shares_one_copy_engine_between_directions(engines, cycle):
    sketch = Sketch()
    sketch.recording.copy_engines = engines
    for at in range(0, 1000, 200):
        sketch.range("r", at, at + 5)
        sketch.copy(IN, at, at + 2, at + 42)
        sketch.kernel(at + 1, at + 42, at + 62)
        sketch.copy(OUT, at + 2, at + 62, at + 92)
    assert sketch.analyze().summary.pipeline.cycle_ns == cycle
