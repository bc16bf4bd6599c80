"""The bound and the likely gain of each rule, on a loop that is simple enough to work both out by hand.

Each loop has ten steps of 10 ms, so a millisecond in every step is 10 ms of a 100 ms run.
"""

import pytest

from tests.sketch import IN, OUT, Sketch
from tracekit.schema.findings import RULES
from tracekit.schema.vocabulary import Kind
from tracekit.simulate.machine import MS, US
from tracekit.simulate.recording import Call

KERNEL_RULES = {
    *("small_grid", "full_precision", "layout_conversion"),
    *("unfused_elementwise", "unfused_attention", "dominant_kernel"),
}
RULES_WITHOUT_GAIN = {"memory_growth", "failed_calls", "idle_outside_requests"}


def loop(step, name="step {}", sketch=None):
    sketch = sketch or Sketch()
    for number in range(10):
        at = number * 10 * MS
        sketch.range(name.format(number), at, at + 10 * MS)
        step(sketch, at)
    return sketch


def gains(sketch, rule, **options):
    """The rule's bound and likely gain, in milliseconds."""
    summary = sketch.analyze(**options).summary
    (finding,) = [found for found in summary.findings + summary.minor_findings if found.rule == rule]
    assert finding.evidence[-1].startswith("The likely gain assumes that ")
    return finding.gain_ns / MS, finding.likely_gain_ns / MS


def gap(sketch, at, submit_ms=7):
    """Two kernels, with the GPU idle from 3 to 7 ms."""
    sketch.kernel(at, at, at + 3 * MS)
    sketch.kernel(at + submit_ms * MS, at + 7 * MS, at + 10 * MS)


def gap_in(call):
    def step(sketch, at):
        gap(sketch, at)
        sketch.call(call, at + 3 * MS, at + 7 * MS)

    return step


def flush(sketch, at):
    gap(sketch, at)
    sketch.recording.overhead.append(Call(at + 3 * MS, at + 7 * MS, 1, 1, "CUPTI Buffer flush", 0))


def wait_then_work(sketch, at):
    sketch.kernel(at, at, at + 6 * MS)
    sketch.call("cudaStreamSynchronize", at + 1, at + 6 * MS)
    sketch.kernel(at + 8 * MS, at + 8 * MS, at + 10 * MS)


def copy_then_kernel(copy_ms, submit=1, size=1000, copy_stream=7, pageable=False):
    def step(sketch, at):
        sketch.copy(IN, at, at, at + copy_ms * MS, size=size, stream=copy_stream, pageable=pageable)
        sketch.kernel(at + submit, at + copy_ms * MS, at + 10 * MS)

    return step


def on_default_stream():
    sketch = Sketch()
    sketch.stream(7, 3)
    sketch.stream(8, 1)
    return loop(copy_then_kernel(3, copy_stream=8), sketch=sketch)


def round_trip(sketch, at):
    sketch.copy(IN, at, at, at + 4 * MS, size=48_000_000)
    sketch.kernel(at + 1, at + 4 * MS, at + 6 * MS)
    sketch.copy(OUT, at + 2, at + 6 * MS, at + 10 * MS, size=48_000_000)


def memset(sketch, at):
    sketch.operation("memset", Kind.DEVICE_MEMORY, at, at, at + 7 * MS)
    sketch.kernel(at + 1, at + 7 * MS, at + 10 * MS)


def eight_tiny_copies(sketch, at):
    for number in range(8):
        sketch.copy(IN, at + number, at + number * 500 * US, at + (number + 1) * 500 * US, size=64)
    sketch.kernel(at + 9, at + 4 * MS, at + 10 * MS)


def fifty_small_kernels(sketch, at):
    for start in range(at, at + 50 * 100 * US, 100 * US):
        sketch.kernel(start, start, start + 40 * US)
    sketch.kernel(at + 5 * MS, at + 5 * MS, at + 10 * MS, "long")


def page_faults(sketch, at):
    sketch.kernel(at, at, at + 4 * MS)
    sketch.operation("migration", IN, None, at + 1 * MS, at + 2 * MS, size=4096, stream=8)
    sketch.kernel(at + 1, at + 4 * MS, at + 10 * MS)


def all_reduce(sketch, at):
    sketch.kernel(at, at, at + 6 * MS)
    sketch.kernel(at + 1, at + 6 * MS, at + 10 * MS, "ncclAllReduce")


def two_requests_at_once():
    sketch = Sketch()
    for number, at in enumerate(range(0, 100 * MS, 10 * MS)):
        sketch.range(f"request {2 * number}", at, at + 5 * MS)
        sketch.kernel(at, at, at + 5 * MS)
        sketch.range(f"request {2 * number + 1}", at + 1, at + 10 * MS, tid=2)
        sketch.kernel(at + 1, at + 5 * MS, at + 10 * MS, tid=2)
    return sketch


def late_batch(sketch, at):
    sketch.range(f"batch {at} ids={at // (10 * MS)}", at + 4 * MS, at + 10 * MS, tid=2)
    sketch.kernel(at + 4 * MS, at + 4 * MS, at + 10 * MS, tid=2)


def slow_first_step(first_ms):
    sketch, at = Sketch(), 0
    for number, length in enumerate([first_ms * MS] + 9 * [10 * MS]):
        sketch.range(f"step {number}", at, at + length)
        sketch.kernel(at, at, at + length)
        at += length
    return sketch


# Rule, capture, bound and likely gain in ms. The sketch's GPU has PCIe 3: 12 GB/s in practice, and 16 on paper.
CASES = [
    ("late_host", lambda: loop(gap), 40, 40 / 2),
    ("allocation", lambda: loop(gap_in("cudaMalloc")), 40, 0.9 * 40),
    ("module_load", lambda: loop(gap_in("cuModuleLoadData")), 40, 40),
    ("profiler_overhead", lambda: loop(flush), 40, 40),
    # The first 0.1 ms of each gap is the launch.
    ("unseen_dependency", lambda: loop(lambda sketch, at: gap(sketch, at, submit_ms=1)), 39, 39 / 2),
    ("blocking_calls", lambda: loop(wait_then_work), 20, 0.75 * 20),
    ("same_stream", lambda: loop(copy_then_kernel(3)), 30, 0.75 * 30),
    ("default_stream", on_default_stream, 30, 0.75 * 30),
    ("late_prefetch", lambda: loop(copy_then_kernel(3, submit=3 * MS, copy_stream=8)), 30, 0.75 * 30),
    # 24 MB take 2 ms when pinned.
    ("pageable_memory", lambda: loop(copy_then_kernel(4, size=24_000_000, pageable=True)), 40, 40 - 20),
    # 96 MB take 8 ms when pinned, and no less than 6.
    ("pageable_memory", lambda: loop(copy_then_kernel(9, size=96_000_000, pageable=True)), 100 - 60, 90 - 80),
    ("transfer_bound", lambda: loop(copy_then_kernel(8)), 80, 80 / 2),
    ("transfer_bound", lambda: loop(round_trip), 80, 0.9 * 80),
    ("transfer_bound", lambda: loop(memset), 70, 70 / 2),
    ("slow_link", lambda: loop(copy_then_kernel(8, size=24_000_000)), 80 * (1 - 3 / 16), 80 * (1 - 3 / 12)),
    ("tiny_copies", lambda: loop(eight_tiny_copies), 40, 0.75 * 40 * 7 / 8),
    ("launch_bound", lambda: loop(fifty_small_kernels), 500 * 0.060, 500 * (0.060 - 0.0015)),
    ("migration", lambda: loop(page_faults), 40, 40 / 2),
    ("exposed_communication", lambda: loop(all_reduce), 40, 40 / 2),
    # A pair of requests waits 5 of its 15 ms, and that share of the run is the gain.
    ("queueing", two_requests_at_once, 100 / 3, 100 / 6),
    # The GPU's time starts with the first batch, 4 ms into the run.
    ("batch_dwell", lambda: loop(late_batch, "request {}"), 0.4 * 96, 0.2 * 96),
    ("warm_up", lambda: slow_first_step(20), 10, 10),
]


@pytest.mark.parametrize(("rule", "capture", "bound_ms", "likely_ms"), CASES, ids=[case[0] for case in CASES])
def test_both_gains_of_a_rule(rule, capture, bound_ms, likely_ms):
    assert gains(capture(), rule) == pytest.approx((bound_ms, likely_ms), rel=0.002)


def test_every_rule_with_a_gain_has_a_case_here_or_with_the_kernels():
    assert {case[0] for case in CASES} == set(RULES) - KERNEL_RULES - RULES_WITHOUT_GAIN


def test_a_faster_gpu_gains_only_the_time_that_a_late_host_waits():
    def step(sketch, at):
        sketch.kernel(at, at, at + 6 * MS, "ncclAllReduce")
        sketch.call("cudaStreamSynchronize", at + 5 * MS, at + 6 * MS)
        sketch.kernel(at + 10 * MS - 1, at + 10 * MS - 1, at + 10 * MS)

    assert gains(loop(step), "exposed_communication") == pytest.approx((60, 10), rel=0.002)


def test_a_faster_gpu_gains_only_the_time_that_its_loader_has_to_spare():
    def step(sketch, at):
        all_reduce(sketch, at)
        sketch.range("[DALI][Executor] RunCPU", at, at + 9 * MS, tid=2)

    assert gains(loop(step), "exposed_communication", request=r"step \d+") == pytest.approx((40, 10), rel=0.002)


def test_a_faster_gpu_gains_nothing_while_it_waits_for_the_loaders_workers():
    def step(sketch, at):
        sketch.kernel(at, at, at + 3 * MS, "ncclAllReduce")
        sketch.call("cudaStreamSynchronize", at + 1, at + 3 * MS)
        sketch.range("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", at + 3 * MS, at + 7 * MS)
        sketch.kernel(at + 7 * MS, at + 7 * MS, at + 10 * MS)

    assert gains(loop(step), "exposed_communication", request=r"step \d+") == pytest.approx((30, 0), rel=0.002)


def test_findings_rank_by_the_likely_gain_and_not_by_the_bound():
    def step(sketch, at):
        sketch.kernel(at, at, at + 1 * MS)
        sketch.call("cuModuleLoadData", at + 1 * MS, at + 4 * MS)
        sketch.kernel(at + 9 * MS, at + 9 * MS, at + 10 * MS)

    first, second = loop(step).analyze().summary.findings[:2]
    assert (first.rule, second.rule) == ("module_load", "late_host")
    assert (first.gain_share, second.gain_share) == pytest.approx((0.3, 0.5))
    assert (first.likely_gain_share, second.likely_gain_share) == pytest.approx((0.3, 0.25))
