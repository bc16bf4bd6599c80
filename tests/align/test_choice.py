import pytest

import tracekit
from tests.sketch import Sketch, steady_steps, terms, warnings


def chosen(sketch, **options):
    return sketch.analyze(**options).summary.requests


@pytest.mark.parametrize(
    ("name", "stack", "unit"),
    [
        ("ExecutionContext::enqueueV3", "TensorRT", "batch"),
        ("[Executor] _forward_step {}: 1 ctx reqs, 7 gen reqs", "TensorRT-LLM", "step"),
        ("BackendThread resnet_0", "Triton", "batch"),
        ("Run resnet_0_0", "Triton", "batch"),
        ("execute_context_1(128)_generation_{}(7)", "vLLM", "step"),
        ("execute_9_context_1(sq8sk8sqsq64sqsk64)_generation_{}(sq1sk9sqsq1sqsk9)", "vLLM", "step"),
        ("[Executor] _forward_step: 0 ctx reqs, {} gen reqs", "TensorRT-LLM", "step"),
        ("gpu_model_runner: forward", "vLLM", "step"),
        ("scheduler.run_batch", "SGLang", "step"),
        ("step[DECODE bs={}]", "SGLang", "step"),
        ("execute_new_1_cached_{}", "vLLM", "step"),
        ("ProfilerStep#{}", "PyTorch", "step"),
        ("GstNvInfer: UID=1:queueInput batch_num={}", "DeepStream", "batch"),
        ("Batch- Forward", "ONNX Runtime", "batch"),
        ("buffer_process batch_num={}", "DeepStream", "batch"),
        ("XlaModule:#hlo_module=jit_step,program_id=4#", "JAX", "step"),
    ],
)
def test_presets_beat_a_longer_family(name, stack, unit):
    sketch = steady_steps(5, name, offset=10)
    for at in range(0, 500, 100):
        sketch.range("outer", at, at + 99)
    requests = chosen(sketch)
    assert (requests.stack, requests.unit, requests.count) == (stack, unit, 5)


def test_a_preset_seen_only_while_building_a_graph_is_passed_over():
    sketch = steady_steps(9, "replay {}", offset=100)
    steady_steps(1, "ExecutionContext::enqueue", sketch=sketch)
    assert chosen(sketch).pattern == r"replay \d+"


def test_a_tie_goes_to_the_longest_on_the_host_and_the_rest_are_listed():
    sketch = steady_steps(5, " step {} ")
    for at in range(0, 500, 100):
        sketch.range("inner", at + 5, at + 20)
        sketch.range(f"aten::mm, seq = {at}", at, at + 90)
    assert [found.pattern for found in chosen(sketch).candidates] == [r"step \d+", "inner"]


@pytest.mark.parametrize(
    ("extra_at", "extra_length", "source"),
    [(170, 50, "nvtx"), (170, 51, "period"), (900, 600, "nvtx"), (900, 601, "capture")],
)
def test_a_family_needs_80_percent_between_its_ends_and_25_percent_of_all(extra_at, extra_length, source):
    sketch = steady_steps(5)
    sketch.kernel(extra_at, 1000, 1000 + extra_length, "other")
    assert chosen(sketch).source == source


def test_two_ranges_are_no_family():
    assert chosen(steady_steps(2)).source == "capture"


def test_concurrent_front_end_ranges_yield_to_the_ranges_that_launch():
    sketch = steady_steps(5, "work {}", offset=10)
    for at in range(0, 500, 25):
        sketch.range(f"client {at}", at, at + 200, tid=2, pushed=False)
    assert chosen(sketch).pattern == r"work \d+"


def test_nvtx_alone_gives_host_timings_and_no_verdict():
    sketch = Sketch()
    for at in range(0, 300, 100):
        sketch.range("frame", at, at + 80)
        sketch.range("decode", at, at + 30)
    result = sketch.analyze()
    assert terms(result) == [{"host_pre": 80}] * 3
    assert result.summary.verdict.latency is None and "no_device_work" in warnings(result)


def test_stages_that_take_turns_on_the_host_are_one_step():
    sketch = Sketch()
    for at in range(0, 400, 100):
        sketch.range("backbone", at, at + 60)
        sketch.range("head", at + 60, at + 100)
    requests = sketch.analyze().summary.requests
    assert (requests.unit, requests.count, requests.latency_ns.min, requests.latency_ns.max) == ("step", 4, 100, 100)


def test_a_pattern_must_match_a_whole_name_and_the_error_offers_one():
    with pytest.raises(tracekit.UsageError, match=r"matches no NVTX range.*--request 'step \\d\+'"):
        steady_steps().analyze(request="step")


def test_patterns_may_look_around():
    assert chosen(steady_steps(), request=r"step (?!0)\d").count == 4


def test_ids_come_from_the_name_or_a_payload():
    sketch = steady_steps(3, "job a{}")
    assert sketch.analyze(request=r"job (?P<id>\w+)").requests["id"].to_list() == ["a0", "a1", "a2"]
    for job, payload in zip(sketch.recording.ranges, (70, 80, 90), strict=True):
        job.payload = payload
    assert sketch.analyze().requests["id"].to_list() == ["70", "80", "90"]


@pytest.mark.parametrize("form", ["job {:08x}", "job 0x7f{:x}", "job {:08X}-AB12-4C34-9D56-0123456789AB"])
def test_hex_ids_fold_into_one_family(form):
    sketch = steady_steps(9, "")
    for number, job in enumerate(sketch.recording.ranges):
        job.name = form.format(number * 0x1ABCDEF1)
    found = chosen(sketch)
    assert found.count == sketch.analyze(request=found.pattern).summary.requests.count == 9


@pytest.mark.parametrize(("name", "unit"), [("train", "step"), ("infer", "request")])
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_thread_that_runs_far_ahead_is_a_loop_unless_named_otherwise(name, unit, ranks):
    sketch = Sketch()
    for step in range(12):
        for rank in range(ranks):
            sketch.range(name, 10 * step, 10 * step + 9, pid=rank + 1)
            sketch.kernel(10 * step + 1, 5 + 100 * step, 105 + 100 * step, pid=rank + 1, device=rank)
    assert chosen(sketch).unit == unit
