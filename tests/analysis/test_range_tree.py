"""The range tree and the kernel classes of a capture."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracekit
from tests import needs
from tests.sketch import IN, Sketch, steady_steps
from tracekit.schema.vocabulary import Kind

MS = 1_000_000
STEPS = {"request": r"step \d+"}
GEMM = "ampere_sgemm_128x64_nn"
GRADIENT = "void cudnn::cnn::wgrad_alg0_engine<float>(int)"


def nodes(result):
    return {" > ".join(node.path): node for node in result.summary.range_tree}


def figures(result, *fields):
    return {path: tuple(getattr(node, field) for field in fields) for path, node in nodes(result).items()}


def classes(result):
    return {timing.name: timing.counted_ns for timing in result.summary.kernels.classes}


def training(operators=False):
    """Three steps of 1000 ns: 100 of kernels in forward, 200 from autograd's thread, 30 in the optimizer."""
    sketch = Sketch()
    for step in range(3):
        at = 1000 * step
        sketch.range(f"step {step}", at, at + 900)
        sketch.range("forward", at + 10, at + 200)
        sketch.kernel(at + 50, at + 60, at + 160, GEMM)
        for launch in (300, 400):
            if operators:
                name = f"autograd::engine::evaluate_function: MmBackward0, seq = {step}, op_id = {at + launch}"
                sketch.range(name, at + launch - 5, at + launch + 5, tid=2)
            sketch.kernel(at + launch, at + launch + 10, at + launch + 110, GRADIENT, tid=2)
        sketch.range("optimizer", at + 600, at + 700)
        sketch.kernel(at + 650, at + 660, at + 690, "update")
    return sketch


def test_a_helper_that_launches_gradients_is_an_inferred_backward_pass():
    assert figures(training().analyze(**STEPS), "count", "host_ns", "kernel_ns", "self_kernel_ns", "inferred") == {
        "step #": (3, 2700, 990, 0, False),
        "step # > backward": (3, 303, 600, 600, True),
        "step # > forward": (3, 570, 300, 300, False),
        "step # > optimizer": (3, 300, 90, 90, False),
        "(no range)": (0, 0, 0, 0, False),
    }


def test_a_transposed_convolution_does_not_make_its_thread_a_backward_pass():
    sketch = steady_steps(3)
    for at in (0, 100, 200):
        sketch.kernel(at + 20, at + 56, at + 59, "sm80_xmma_dgrad_implicit_gemm_f16f16", tid=2)
    assert nodes(sketch.analyze(**STEPS))["step #"].self_kernel_ns == 3 * 43


def test_backward_operators_are_gathered_under_backward():
    found = figures(training(operators=True).analyze(**STEPS), "count", "kernel_ns", "inferred")
    assert found["step # > backward"] == (3, 600, False)
    assert found["step # > backward > autograd::engine::evaluate_function: MmBackward0"] == (6, 600, False)


def test_a_range_that_the_program_calls_backward_is_not_repeated():
    sketch = training()
    for at in (0, 1000, 2000):
        sketch.range("backward", at + 250, at + 550)
    found = figures(sketch.analyze(**STEPS), "self_kernel_ns", "inferred")
    assert found["step # > backward"] == (600, False) and "step # > backward > backward" not in found


def test_idle_time_goes_to_the_range_that_the_host_was_in():
    # The GPU runs 60-160, 310-510 and 660-690 of each step, and a launch takes 10 ns to start.
    assert figures(training().analyze(**STEPS), "self_idle_ns") == {
        # 10-60 but for the first step, which nothing precedes, and 160-200.
        "step # > forward": (2 * 50 + 3 * 40,),
        "step # > backward": (3 * 10,),
        # 600-660, and 690-700 but for the last step.
        "step # > optimizer": (3 * 60 + 2 * 10,),
        # 200-300 and 510-600; between steps also 700-900 and 0-10.
        "step #": (3 * 190 + 2 * 210,),
        "(no range)": (2 * 100,),
    }


def test_another_helpers_work_hangs_under_the_range_open_on_the_steps_thread():
    sketch = training()
    for at in (0, 1000, 2000):
        sketch.range("hook", at + 170, at + 180, tid=3)
        sketch.kernel(at + 171, at + 180, at + 187, "hooked", tid=3)
    assert nodes(sketch.analyze(**STEPS))["step # > forward > hook"].kernel_ns == 21


@pytest.mark.parametrize("name", ["[DALI][Executor] RunGPU", "prefetch"])
def test_a_loaders_thread_has_a_node_of_its_own(name):
    sketch = training()
    for at in (0, 1000, 2000):
        sketch.range(name, at + 20, at + 40, tid=3)
        sketch.copy(IN, at + 21, at + 22, at + 25, tid=3, stream=9)
        sketch.kernel(at + 30, at + 70, at + 77, "augment", tid=3, stream=9)
    result = sketch.analyze(**STEPS)
    found = figures(result, "kernel_ns", "host_ns")
    assert (found["(loader)"], found[f"(loader) > {name}"], found["step #"][0]) == ((21, 60), (21, 60), 990)
    assert result.summary.kernels.counted_ns == 1011


def test_siblings_that_differ_in_numbers_fold_and_can_be_opened():
    sketch = Sketch()
    for step in range(3):
        sketch.range(f"step {step}", 1000 * step, 1000 * step + 900)
        for layer, length in enumerate((10, 50, 20)):
            at = 1000 * step + 100 * (layer + 1)
            sketch.range(f"layer{layer}.attn", at, at + 30)
            sketch.kernel(at + 1, at + 2, at + 2 + length)
    node = nodes(sketch.analyze(**STEPS))["step # > layer#.attn"]
    assert (node.count, node.names, node.example_ns) == (9, 3, (200, 230))
    assert [(name.name, name.count, name.kernel_ns) for name in node.folded] == [
        ("layer1.attn", 3, 150),
        ("layer2.attn", 3, 60),
        ("layer0.attn", 3, 30),
    ]


def test_only_the_counted_units_are_summed():
    result = training().analyze(request="forward", scope="range")
    assert {path: node.kernel_ns for path, node in nodes(result).items() if node.kernel_ns} == {
        "step #": 300,
        "step # > forward": 300,
    }
    assert {timing.name: timing.counted_ns for timing in result.summary.kernels.top if timing.counted_ns} == {GEMM: 300}
    assert sum(timing.time_ns for timing in result.summary.kernels.classes) == result.summary.kernels.total_ns == 990
    assert nodes(training().analyze(skip=1, **STEPS))["step #"].kernel_ns == 660


def test_ranges_that_end_together_still_nest_and_an_unclosed_one_holds_nothing():
    sketch = steady_steps(3)
    for at in (0, 100, 200):
        sketch.range("inner", at + 5, at + 60)
    sketch.range("leaked", 7, None)
    assert nodes(sketch.analyze(**STEPS))["step # > inner"].self_kernel_ns == 120


def test_concurrent_requests_on_one_thread_are_siblings():
    sketch = Sketch()
    for number in range(5):
        sketch.range(f"request {number}", 10 * number, 200 - 10 * number, pushed=False)
        sketch.kernel(10 * number + 1, 10 * number + 2, 10 * number + 9)
    assert figures(sketch.analyze(request=r"request \d+"), "count", "kernel_ns") == {"request #": (5, 35)}


def test_runaway_nesting_is_cut_off_and_loses_no_time():
    sketch, depth = Sketch(), 3000
    for level in range(depth):
        sketch.range("f" if level else "step 0", level, 3 * depth - level)
    sketch.kernel(depth, depth + 1, depth + 8)
    tree = sketch.analyze(**STEPS).summary.range_tree
    assert (len(tree), len(tree[-1].path), tree[-1].self_kernel_ns) == (100, 100, 7)


def test_the_summary_is_bounded_and_still_sums_while_the_frame_is_whole():
    sketch, letters = Sketch(), "ghijklmnopqrstuvwxyz"
    names = [first + second for first in letters for second in letters]
    sketch.range("step 0", 0, 1000 * len(names))
    for place, name in enumerate(names):
        sketch.range(name, 1000 * place, 1000 * place + 10)
        sketch.kernel(1000 * place + 1, 1000 * place + 2, 1000 * place + 3 + place)
    result = sketch.analyze(**STEPS)
    tree = result.summary.range_tree
    assert (len(tree), tree[-1].path, tree[-1].names) == (301, ["step 0", "(other ranges)"], 101)
    assert sum(node.self_kernel_ns for node in tree) == result.range_tree["self_kernel_ns"].sum() == sum(range(1, 401))
    assert sorted(result.range_tree["name"]) == sorted(["step 0", *names])


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["a", "b", "c", "pop", "pop", "launch", "launch"]), max_size=30))
def test_the_tree_equals_a_walk_with_a_stack(program):
    sketch, stack, expected = Sketch(), [], Counter()
    sketch.range("step 0", 0, 1000)
    for place, word in enumerate(["launch", *program, *["pop"] * len(program)], 1):
        if word == "launch":
            sketch.kernel(10 * place, 100 * place + 1000, 101 * place + 1000)
            expected[" > ".join(["step 0", *(opened.name for opened in stack)])] += place
        elif word != "pop":
            stack.append(sketch.range(word, 10 * place, None))
        elif stack:
            stack.pop().end = 10 * place
    frame = sketch.analyze(**STEPS).range_tree
    assert (
        +Counter({" > ".join(path): time for path, time in frame.select("path", "self_kernel_ns").rows()}) == expected
    )


def test_the_operator_decides_where_the_name_says_nothing():
    sketch = steady_steps(1, cycle=1000)
    launches = [
        ("aten::addmm", "mystery"),
        ("aten::softmax", "mystery"),
        ("aten::softmax", GEMM),
        ("aten::conv2d", GEMM),
    ]
    for place, (operator, kernel) in enumerate(launches):
        sketch.range(f"{operator}, op_id = {place}", 20 + 5 * place, 24 + 5 * place)
        sketch.kernel(21 + 5 * place, 100 + 20 * place, 100 + 20 * place + 2**place, kernel)
    assert classes(sketch.analyze(**STEPS)) == {"other": 40, "matmul": 1 + 4, "normalization": 2, "convolution": 8}
    given_class = sketch.analyze(kernel_class={"layout": ["myst"]}, **STEPS)
    assert classes(given_class) == {"other": 40, "layout": 3, "matmul": 4, "convolution": 8}


def test_a_graph_and_a_listed_collective_have_their_classes():
    sketch = steady_steps(1, kernel="my_exchange")
    sketch.operation("graph", Kind.KERNEL, 20, 60, 67)
    assert classes(sketch.analyze(communication=["my_*"], **STEPS)) == {"communication": 40, "graph": 7}


def case(name):
    return tracekit.analyze(needs.ROOT / "tests" / "cases" / f"{name}.sqlite.gz").summary


@pytest.mark.parametrize("name", ["collective-symm", "collective-trtllm"])
def test_collectives_outside_nccl_are_communication(name):
    summary = case(name)
    assert (summary.verdict.throughput, summary.kernels.classes[0].name) == ("communication", "communication")
    assert summary.headline.parts_ns["communication"] / summary.headline.time_ns == pytest.approx(0.69, abs=0.005)


def test_overlap_within_a_stream_belongs_to_the_earlier_kernel():
    kernels = case("dependent-launch").kernels
    assert [(timing.name, timing.counted_ns / kernels.units) for timing in kernels.classes] == [
        ("matmul", 9 * MS),
        ("other", 0.2 * MS),
    ]
    assert kernels.top[0].name == "norm" and kernels.total_ns > 1.9 * kernels.counted_ns


def milliseconds(result, *ending):
    [node] = [node for node in result.summary.range_tree if node.path[-len(ending) :] == list(ending)]
    return node.kernel_ns / result.summary.kernels.units / MS


def test_a_real_step_splits_over_forward_backward_optimizer_and_loader(real):
    result = real("nccl-ddp-dali")
    assert [round(milliseconds(result, "step #", name), 1) for name in ("forward", "optimizer")] == [9.7, 3.4]
    assert nodes(result)["step # > backward"].inferred
    assert all(path.startswith("(loader)") for path, node in nodes(result).items() if "DALI" in path and node.kernel_ns)


def test_a_real_backward_range_holds_autograds_thread_and_the_optimizer(real):
    result = real("mnist-1-baseline")
    endings = [("Forward pass",), ("Backward pass",), ("Backward pass", "Optimizer.step#Adadelta.step")]
    assert [round(milliseconds(result, *ending), 2) for ending in endings] == [1.81, 4.34, 0.43]


def test_a_real_engines_layers_are_named(real):
    result = real("trtexec-vgg16")
    whole = result.summary.kernels.counted_ns
    assert classes(result)["convolution"] / whole == pytest.approx(0.67, abs=0.005)
    assert max(node.kernel_ns for path, node in nodes(result).items() if "Gemm" in path) / whole == pytest.approx(
        0.25, abs=0.005
    )


@pytest.mark.parametrize(
    "name", ["nccl-ddp-dali", "mnist-1-baseline", "trtexec-vgg16", "jetson-trt-vlm", "mfu-2proc-before"]
)
def test_real_parts_add_up_and_little_is_other(real, name):
    summary = real(name).summary
    kernels, tree = summary.kernels, summary.range_tree
    assert sum(node.self_kernel_ns for node in tree) == sum(classes(real(name)).values()) == kernels.counted_ns
    for node in tree:
        children = [child.kernel_ns for child in tree if child.path[:-1] == node.path]
        assert node.kernel_ns == node.self_kernel_ns + sum(children)
    assert sum(timing.time_ns for timing in kernels.classes if timing.name == "other") < 0.1 * kernels.total_ns
