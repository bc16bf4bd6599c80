"""Programs of the shapes that real runs have, written as lists of launches."""

import random

import pytest

import tracekit
from tests import needs
from tests.sketch import IN, OUT, Sketch, details, steady_steps, warnings

CASES = needs.ROOT / "tests" / "cases"


class Program:
    """Launches one operation after another. `in` and `out` are copies, and `name:50` is a kernel of 50 ns."""

    def __init__(self):
        self.sketch = Sketch()
        self.now = 0

    def run(self, *words, within=None, **where):
        began = self.now
        for word in words:
            name, _, length = word.partition(":")
            start, end = self.now + 1, self.now + 1 + int(length or 10)
            if name in ("in", "out"):
                self.sketch.copy(IN if name == "in" else OUT, self.now, start, end, **where)
            elif name == "wait":
                self.sketch.call("cudaDeviceSynchronize", start, end)
            else:
                self.sketch.kernel(self.now, start, end, name, **where)
            self.now = end
        if within:
            self.sketch.range(within, began, self.now)
        return self

    def summary(self, **options):
        return self.sketch.analyze(**options).summary


def steps_of(summary):
    period = summary.requests.period
    return summary.requests.count, period and period.operations


def phases_of(summary):
    return [(phase.repeats, phase.chosen) for phase in summary.run_phases]


TRAIN = ["in", *["gemm:50", "relu"] * 4, "loss", *["wgrad:90", "drelu"] * 4, "adam"]
VALIDATE = ["in", *["gemm:50", "relu"] * 4, "argmax", "out"]
PREFILL = ["in", *["norm", "big_gemm:200"] * 12, "head", "out"]
DECODE = ["in", *["norm", "gemv:40"] * 12, "head", "out"]


def variants():
    program = Program().run("fill:300")
    for kernel in ("naive:400", "tiled:900", "library:100"):
        program.run(*["in", "in", "in", "in", kernel, "out"] * 20)
    return program


def test_each_variant_is_a_phase_and_the_heaviest_is_reported():
    summary = variants().summary()
    assert phases_of(summary) == [(0, False), (20, False), (20, True), (20, False)]
    assert [phase.kernel_ns for phase in summary.run_phases] == [300, 8000, 18000, 2000]
    assert (summary.requests.terms_ns["kernel"], summary.coverage.outside_kernel_ns) == (18000, 10300)


@pytest.mark.parametrize(("number", "count", "kernel"), [(1, 1, "fill"), (2, 20, "naive"), (4, 20, "library")])
def test_every_figure_obeys_phase(number, count, kernel):
    summary = variants().summary(phase=number)
    assert (summary.requests.count, [top.name for top in summary.kernels.top]) == (count, [kernel])
    assert [phase.chosen for phase in summary.run_phases].index(True) == number - 1


def test_a_phase_that_does_not_exist_is_an_error():
    with pytest.raises(tracekit.UsageError, match=r"no phase 5\. This run has 4 phases"):
        variants().summary(phase=5)


def test_a_window_picks_its_own_phase():
    last = variants().summary().run_phases[-1]
    summary = variants().summary(window=f"{last.start_ns - 1}ns:{last.end_ns}ns")
    assert (summary.requests.count, summary.requests.terms_ns["kernel"]) == (20, 2000)


def test_one_kernel_at_two_sizes_is_two_phases():
    summary = Program().run(*["k:100"] * 40, "fill", *["k:400"] * 20, "wait").summary()
    assert (phases_of(summary), summary.requests.terms_ns["kernel"]) == ([(40, False), (20, True)], 8000)


def test_early_trials_of_each_kernel_do_not_join_its_loop():
    program = Program().run("a:90", "wait", "b:70", "wait").run(*["b:70"] * 30, "wait", *["a:90"] * 30, "wait")
    summary = program.summary()
    assert (steps_of(summary), phases_of(summary)[-1]) == ((30, 1), (30, True))


@pytest.mark.parametrize("ranged", [False, True])
@pytest.mark.parametrize("epochs", [2, 4])
def test_validation_between_epochs_is_neither_a_step_nor_part_of_the_step_time(ranged, epochs):
    program = Program()
    for epoch in range(epochs):
        began = program.now
        for step in range(10):
            program.run(*TRAIN, within=f"step {step}" if ranged else None)
        program.run(*VALIDATE * 7)
        if ranged:
            program.sketch.range(f"epoch {epoch}", began, program.now)
    summary = program.summary()
    assert (summary.requests.count, summary.headline.time_ns) == (10 * epochs, Program().run(*TRAIN).now)


def test_epochs_alone_give_way_to_the_period_inside_them():
    program = Program()
    for epoch in range(3):
        program.run(*TRAIN * 10, within=f"epoch {epoch}")
    assert steps_of(program.summary()) == (30, len(TRAIN))


@pytest.mark.parametrize(
    ("outer", "inner", "chosen"),
    [
        ("Steps", "step", "step"),
        ("train", "batch {}", r"batch \d+"),
        ("Epoch {}", "work", "work"),
        ("step {}", "micro step {}", r"step \d+"),
        ("step {}", "layer {}", r"step \d+"),
        ("model", "batch_norm", "model"),
        ("request {}", "decode step", r"request \d+"),
    ],
)
def test_which_of_two_nested_families_is_the_unit(outer, inner, chosen):
    program = Program()
    for number in range(3):
        began = program.now
        program.run("prepare:1")
        for repeat in range(5):
            program.run("k:50", within=inner.format(repeat))
        program.sketch.range(outer.format(number), began, program.now)
    assert program.summary().requests.pattern == chosen


def test_decoding_outweighs_one_prefill():
    summary = Program().run(*["in"] * 50, *PREFILL, *DECODE * 30).summary()
    assert (steps_of(summary), phases_of(summary)) == ((30, len(DECODE)), [(0, False), (30, True)])


def test_tokens_are_the_steps_of_a_few_long_generations():
    assert steps_of(Program().run(*[*PREFILL, *DECODE * 25] * 3).summary()) == (75, len(DECODE))


def test_steps_of_varying_shape_are_one_phase():
    """A token server picks other kernels for each batch size."""
    program, draw = Program(), random.Random(3)
    for _ in range(60):
        size = draw.randrange(8)
        extra = ["copy_blocks"] * draw.randrange(3)
        program.run("in", "embed", *extra, *["norm", f"gemm_{size}:60", "attention:30"] * 12, "sample", "out")
    summary = program.summary()
    assert (summary.requests.count, phases_of(summary)) == (60, [(60, True)])


def solver():
    program, draw = Program(), random.Random(5)
    for _ in range(25):
        program.run("advect:80", "boundary", *["smooth:30", "residual"] * draw.randrange(10, 20), "project:40", "out")
    return program


def test_a_solver_whose_sweeps_vary_has_its_time_steps_found():
    assert solver().summary().requests.count == 25


@pytest.mark.parametrize("program", [solver, variants])
def test_a_capture_has_the_units_of_its_own_summary(program):
    sketch = program().sketch
    found = tracekit.diff(sketch.analyze().summary, sketch.save()).summary
    assert (found.verdict, found.cycle.change, found.latency_p50.change) == ("unchanged", 0, 0)


def test_a_baselines_phase_is_compared_though_it_is_no_longer_the_heaviest():
    def run(tiled):
        return Program().run(*["in", "naive:400"] * 30, *["in", f"tiled:{tiled}"] * 30).sketch

    found = tracekit.diff(run(989).analyze().summary, run(89).save()).summary
    assert found.cycle.change == pytest.approx((11 + 90) / (11 + 990) - 1, abs=0.001)


def test_the_layers_of_a_single_pass_are_no_steps():
    summary = (
        Program().run("in", *["gemm:50", "relu"] * 12, "loss", *["wgrad:90", "drelu"] * 12, *"abcdef", "out").summary()
    )
    assert (summary.requests.source, phases_of(summary)) == ("capture", [(0, True)])


def test_a_few_small_kernels_between_large_copies_are_one_shot():
    assert Program().run("in:9000", "a", "a", "a", "out:9000").summary().requests.source == "capture"


def test_a_first_step_that_tunes_its_kernels_is_not_the_run():
    trials = [f"trial_{number}:300" for number in range(20)]
    program = Program().run(*TRAIN[:5], *trials, *TRAIN[5:], *TRAIN * 6)
    assert steps_of(program.summary()) == (6, len(TRAIN))


@pytest.mark.parametrize("ranges", [None, "step"])
def test_a_long_barrier_before_the_steps_is_not_the_run(ranges):
    program = Program().run("ncclBarrier:900000")
    for _ in range(8):
        program.run(*TRAIN, within=ranges)
    summary = program.summary()
    assert (summary.requests.count, summary.requests.pattern, summary.verdict.throughput) == (8, ranges, "kernel")


def test_a_graphs_nodes_are_one_launch_in_whatever_order_they_ran():
    sketch, draw = Sketch(), random.Random(1)
    for at in range(0, 2000, 100):
        launch = sketch.call("cudaGraphLaunch", at, at + 1)
        for place, name in enumerate(draw.sample("abcde", 5)):
            sketch.kernel(None, at + 5 + 10 * place, at + 15 + 10 * place, name).correlation = launch.correlation
    assert steps_of(sketch.analyze().summary) == (20, 5)


def test_one_thread_that_feeds_two_gpus_counts_each_step_once():
    program = Program()
    for _ in range(8):
        program.run("in", "front:50", device=0).run("back:50", "out", device=1, stream=8)
    assert steps_of(program.summary()) == (8, 4)


def test_a_thread_for_each_gpu_counts_each_step_once():
    sketch = Sketch()
    for at in range(0, 800, 100):
        for gpu in (0, 1):
            sketch.range("step", at, at + 60, tid=1 + gpu)
            sketch.kernel(at + 10, at + 15, at + 55 + gpu, tid=1 + gpu, device=gpu, stream=7 + gpu)
    requests = sketch.analyze().summary.requests
    assert (requests.count, requests.ranks) == (8, None)


def test_ranges_of_one_name_are_split_where_another_variant_begins():
    program = Program()
    for kernel in ("naive:400", "tiled:100"):
        for _ in range(6):
            program.run("clear", kernel, within="trial")
    assert program.summary().coverage.left_out == {"other_phase": 6}
    assert program.summary(phase=2).requests.terms_ns["kernel"] == 6 * 110
    assert program.summary(request="trial").requests.count == 12


def test_another_phase_has_its_own_ranges():
    program = Program()
    for name, kernel in (("baseline", "naive:900"), ("tuned", "tiled:100")):
        for _ in range(6):
            program.run(kernel, "wait", within=name)
    assert [program.summary(phase=number).requests.pattern for number in (1, 2)] == ["baseline", "tuned"]


def test_a_part_of_a_step_does_not_adopt_the_rest():
    program = Program()
    for _ in range(6):
        program.run("gemm:50", within="forward").run("wgrad:90", "adam:70")
    assert details(program.sketch.analyze(request="forward"), "kernel") == {"gemm": 300}


def test_floats_in_names_fold():
    sketch = steady_steps(6, "")
    for step, loss in zip(sketch.recording.ranges, ("2", "0.5", "-0.25", "1e-05", "3.5e+02", "nan"), strict=True):
        step.name = f"train loss={loss}"
    found = sketch.analyze().summary.requests
    assert found.count == sketch.analyze(request=found.pattern).summary.requests.count == 6


def slow_steps(slow, name="step"):
    program = Program()
    for step in range(30):
        program.run("load:900" if step in slow else "load:1", "k:50", within=name)
    return program


@pytest.mark.parametrize(("slow", "cold"), [([0], 1), ([0, 1], 2), ([15], 0), ([0, 10, 20], 0)])
def test_slow_steps_are_a_warm_up_only_if_they_come_first_and_never_again(slow, cold):
    assert slow_steps(slow).summary().coverage.left_out.get("warm_up", 0) == cold


def test_one_cold_pass_and_one_measured_pass():
    summary = Program().run("in:9000", *TRAIN[1:], "out", "wait", *TRAIN, "out", "wait").summary()
    assert (steps_of(summary), summary.coverage.left_out) == ((1, len(TRAIN) + 1), {"warm_up": 1})


@pytest.mark.parametrize(("kernel", "count"), [("k:70", 4), ("k:50", 24)])
def test_what_the_program_calls_a_warm_up_is_left_out_if_it_is_slower(kernel, count):
    program = Program().run(*["in", kernel] * 20, within="Warm-up").run(*["in", "k:50"] * 4)
    assert program.summary().requests.count == count


def test_a_phase_that_the_program_calls_a_warm_up_is_not_chosen():
    program = Program().run(*["spin:900"] * 20, "wait", within="warmup").run(*["in", "k:50"] * 10)
    assert phases_of(program.summary()) == [(20, False), (10, True)]


def test_skip_replaces_the_search_for_a_warm_up():
    assert slow_steps([0, 1]).summary(skip=1).requests.count == 29


def case(name):
    return tracekit.analyze(CASES / f"{name}.sqlite.gz").summary


def test_copies_alone_are_no_steps():
    summary = case("no-kernels")
    assert (summary.requests.source, summary.requests.count) == ("capture", 1)


def test_ranges_that_launch_nothing_are_told_apart():
    summary = case("cpu-reference")
    assert (summary.requests.count, summary.coverage.left_out) == (10, {"no_work": 10})
    assert summary.requests.terms_ns["kernel"] / summary.requests.groups.all.latency_ns == pytest.approx(0.99)
    assert (summary.verdict.latency, summary.verdict.throughput) == ("kernel", "kernel")


def test_deepstream_is_measured_on_the_thread_that_launches():
    summary = case("deepstream")
    assert (summary.requests.count, summary.verdict.latency, summary.verdict.throughput) == (40, "kernel", "kernel")


def test_one_wait_for_a_late_rank_decides_nothing():
    summary = case("late-rank")
    assert (summary.verdict.latency, summary.verdict.throughput) == ("kernel", "kernel")
    assert round(summary.headline.parts_ns["communication"] / summary.headline.time_ns, 3) == 0.002


def test_a_cold_request_that_hides_nothing_stays_in_the_statistics():
    result = tracekit.analyze(CASES / "one-cold-request.sqlite.gz")
    assert (result.summary.requests.count, "truncated_requests" in warnings(result)) == (400, False)
