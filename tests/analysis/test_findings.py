"""Each rule on a capture where it must fire, and on a near miss where it must stay quiet."""

import pytest

import tracekit
from tests.sketch import IN, OUT, Sketch, analyze, save
from tracekit.analysis.kernels.occupancy import theoretical_occupancy
from tracekit.simulate.faults import pipeline
from tracekit.simulate.machine import MS, US, Machine, Timing
from tracekit.simulate.orchid import orchid
from tracekit.simulate.recording import Call
from tracekit.simulate.thread import Thread


def loop(body, name="step", before=None, timing=None):
    """Twelve steps, each of `body` and then a 2 ms kernel, with a wait at the end."""
    machine = Machine(timing=timing)
    thread, stream, other = Thread(machine), machine.stream(), machine.stream()

    def program():
        if before:
            yield from before(thread, stream)
        for step in range(12):
            with thread.request(step, name):
                yield from body(thread, stream, other, step)
                yield from thread.kernel(stream, "main", 2 * MS)
        yield from thread.synchronize()

    return machine.run(program())


def plain(thread, stream, other, step):
    yield from thread.work(10 * US)


def copies(count, size):
    def body(thread, stream, other, step):
        for _ in range(count):
            yield from thread.copy(stream, IN, size, 5 * US + size // 12)

    return loop(body)


def extra_kernel(name, beside=False, **shape):
    return loop(lambda thread, stream, other, step: thread.kernel(other if beside else stream, name, 1 * MS, **shape))


def migrating(thread, stream, other, step):
    thread.migrate(stream, 4096, 300 * US)
    yield from thread.work(1 * US)


def reading_back(wait):
    def body(thread, stream, other, step):
        yield from thread.copy(stream, OUT, 4, 2 * US, blocking=wait)
        yield from thread.work(1 * MS)

    return loop(body)


def allocating(freed):
    def body(thread, stream, other, step):
        yield from thread.allocate(8_000_000, 5 * US)
        if freed:
            yield from thread.allocate(-8_000_000, 5 * US)
        yield from thread.synchronize(stream)

    return loop(body)


def returning(name, code):
    return loop(lambda thread, stream, other, step: thread.call(name, result=code))


def slow_at(slow_step):
    return loop(
        lambda thread, stream, other, step: thread.kernel(stream, "tune", 9 * MS if step == slow_step else 1 * US)
    )


def start_up(pause_ns):
    def before(thread, stream):
        yield from thread.kernel(stream, "initialise", 1 * MS)
        yield from thread.work(pause_ns)

    return loop(plain, before=before)


def faulty(fault):
    return lambda: pipeline(fault)


# Rule: (fires, stays quiet, words in the finding).
CASES = {
    "pageable_memory": (faulty("pageable"), faulty("same_stream"), "pinned"),
    "blocking_calls": (lambda: reading_back(wait=True), lambda: reading_back(wait=False), "cudaMemcpy"),
    "same_stream": (faulty("same_stream"), faulty("default_stream"), "second stream"),
    "default_stream": (faulty("default_stream"), faulty("same_stream"), "cudaStreamNonBlocking"),
    "late_prefetch": (faulty("event_wait"), faulty("slow_host"), "one step ahead"),
    "transfer_bound": (faulty("slow_link"), faulty("same_stream"), "overlap cannot help"),
    "tiny_copies": (lambda: copies(40, 64), lambda: copies(1, 64), "480 copies"),
    "slow_link": (faulty("slow_link"), lambda: copies(1, 90_000_000), "NUMA"),
    "migration": (lambda: loop(migrating), lambda: copies(1, 4096), "cudaMemPrefetchAsync"),
    "launch_bound": (faulty("small_kernels"), faulty("graphed_kernels"), "CUDA graph"),
    "late_host": (faulty("slow_host"), faulty(None), "collate"),
    "allocation": (faulty("allocation"), lambda: allocating(freed=True), "cudaMalloc"),
    "module_load": (faulty("module_load"), faulty("allocation"), "CUDA_MODULE_LOADING"),
    "small_grid": (
        lambda: extra_kernel("serial", blocks=1, threads=1),
        lambda: extra_kernel("wide", blocks=80),
        "<<<1, 1>>>",
    ),
    "exposed_communication": (
        lambda: extra_kernel("ncclAllReduce"),
        lambda: extra_kernel("ncclAllReduce", beside=True),
        "ncclAllReduce",
    ),
    "unseen_dependency": (
        lambda: loop(plain, timing=Timing(kernel_gap_ns=600 * US)),
        lambda: loop(plain, timing=Timing(kernel_gap_ns=90 * US)),
        "another GPU",
    ),
    "queueing": (lambda: loop(plain, name="request"), lambda: loop(plain, name="step"), "earlier requests"),
    "batch_dwell": (lambda: orchid(10), lambda: loop(plain, name="request"), "batching delay"),
    "memory_growth": (lambda: allocating(freed=False), lambda: allocating(freed=True), "8.00 MB each"),
    "failed_calls": (lambda: returning("cudaMalloc", 2), lambda: returning("cudaEventQuery", 600), "out of memory"),
    "warm_up": (lambda: slow_at(0), lambda: slow_at(6), "--skip 1"),
    "profiler_overhead": (faulty("profiler"), faulty("module_load"), "profiler"),
    "idle_outside_requests": (lambda: start_up(600 * MS), lambda: start_up(20 * MS), "--window"),
}


@pytest.mark.parametrize("rule", CASES)
def test_a_rule_fires_and_stays_quiet(rule):
    fires, quiet, words = CASES[rule]
    # This rule costs the requests nothing, so it is always folded away.
    listed = "minor_findings" if rule == "idle_outside_requests" else "findings"
    findings = getattr(analyze(fires()).summary, listed)
    finding = next(found for found in findings if found.rule == rule)
    assert words in " ".join([finding.title, *finding.evidence, finding.fix])
    assert finding.start_ns <= finding.end_ns and 0 <= finding.gain_share <= 1
    assert [found.likely_gain_ns for found in findings] == sorted(
        (found.likely_gain_ns for found in findings), reverse=True
    )
    assert rule not in [found.rule for found in getattr(analyze(quiet()).summary, listed)]


def test_what_nsys_analyze_flags_is_listed_even_when_it_costs_nothing():
    def before(thread, stream):
        yield from thread.copy(stream, IN, 8, 1 * US, staging_ns=1 * US)
        yield from thread.copy(stream, IN, 8, 1 * US, blocking=True)
        yield from thread.call("cudaMemset_v3020")

    summary = analyze(loop(plain, before=before)).summary
    assert [finding.rule for finding in summary.findings] == ["dominant_kernel"]
    assert {"pageable_memory", "blocking_calls"} <= {found.rule for found in summary.minor_findings}


def test_a_late_host_site_names_its_ranges_and_functions():
    (site,) = analyze(pipeline("slow_host")).summary.host_sites
    assert (site.name, site.ranges, site.functions[0].name) == ("prepare", ["step #", "prepare"], "collate")


@pytest.mark.parametrize(
    ("threads", "registers", "shared", "share", "limiter"),
    [
        (32, 16, 0, 0.5, "block size"),
        (256, 128, 0, 0.25, "registers"),
        (128, 32, 48 * 1024, 0.125, "shared memory"),
        (1024, 32, 0, 1, "warps"),
    ],
)
def test_occupancy_on_a_v100(threads, registers, shared, share, limiter):
    v100 = {"warps_per_sm": 64, "blocks_per_sm": 32, "registers_per_sm": 65536, "shared_bytes_per_sm": 96 * 1024}
    found = theoretical_occupancy(v100, threads, registers, shared)
    assert found.share == share and limiter in found.limiter


def test_a_lull_is_not_work_that_could_have_been_done_during_earlier_waits():
    sketch = Sketch()
    for step in range(40):
        at = step * 4 * MS + step // 20 * 400 * MS
        sketch.range(f"step {step}", at, at + 4 * MS)
        sketch.kernel(at, at + 1, at + 4 * MS - 1)
        sketch.call("cudaDeviceSynchronize", at + 1, at + 4 * MS)
    sketch.recording.os_calls.append(Call(80 * MS, 480 * MS, 1, 1, "poll", 0))
    summary = sketch.analyze().summary
    gains = {found.rule: found.gain_ns for found in summary.findings + summary.minor_findings}
    assert gains["blocking_calls"] < 1 * US and gains["late_host"] == pytest.approx(400 * MS, rel=0.001)


def gains(sketch):
    return {found.rule: found.gain_ns for found in sketch.analyze().summary.findings}


def test_pinning_gains_the_difference_between_the_two_rates():
    sketch = Sketch()
    sketch.copy(IN, 0, 1, MS + 1, size=24_000_000)
    for step, at in enumerate(range(2 * MS, 122 * MS, 10 * MS)):
        sketch.range(f"step {step}", at, at + 10 * MS)
        sketch.copy(IN, at, at, at + 10 * MS - 9, size=60_000_000, pageable=True)
        sketch.kernel(at + 5, at + 10 * MS - 9, at + 10 * MS)
    assert rules(sketch.analyze())["pageable_memory"].likely_gain_ns == pytest.approx(12 * 7.5 * MS, rel=0.001)


def test_a_free_that_waits_is_a_blocking_call():
    sketch = Sketch()
    for step, at in enumerate(range(0, 120 * MS, 10 * MS)):
        sketch.range(f"step {step}", at, at + 10 * MS)
        sketch.kernel(at + 5 * MS, at + 5 * MS, at + 10 * MS)
        sketch.call("cudaFree", at + 5 * MS + 1, at + 10 * MS)
    assert gains(sketch)["blocking_calls"] == pytest.approx(11 * 5 * MS, rel=0.001)


def test_a_loop_of_one_small_kernel_is_launch_bound():
    sketch = Sketch()
    for at in range(0, 5 * MS, 10 * US):
        sketch.kernel(at, at + 2 * US, at + 5 * US)
    assert "launch_bound" in gains(sketch)
    # Each kernel takes 3 us, and a graph leaves half a microsecond before it.
    assert sketch.analyze().whatif(graph=True).predicted_ns == pytest.approx(500 * 3.5 * US, rel=0.02)


def rules(result):
    return {found.rule: found for found in result.summary.findings}


def test_managed_memory_is_not_taken_for_pinned():
    path = save(pipeline("slow_link"), "UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET srcKind = 4 WHERE srcKind = 1")
    found = rules(tracekit.analyze(path))
    assert "slow_link" not in found and "pinned already" not in " ".join(found["transfer_bound"].evidence)


def test_a_token_servers_prefill_is_no_warm_up():
    sketch, at = Sketch(), 0
    for step in range(40):
        length, counts = (10 * MS, "0(0)_generation_4(4)") if step else (200 * MS, "4(900)_generation_0(0)")
        sketch.range(f"execute_context_{counts}", at, at + length)
        sketch.kernel(at, at + 1, at + length)
        at += length
    assert "warm_up" not in rules(sketch.analyze())


@pytest.mark.parametrize(("leaking", "fires"), [(range(5, 12), True), (range(5), False)])
def test_a_leak_may_begin_late_but_a_pool_that_fills_is_none(leaking, fires):
    def body(thread, stream, other, step):
        yield from thread.allocate(8_000_000, 5 * US) if step in leaking else thread.work(5 * US)
        yield from thread.synchronize(stream)

    assert ("memory_growth" in rules(analyze(loop(body)))) == fires


def test_too_few_requests_cannot_rule_out_a_leak():
    result = analyze(allocating(freed=False), skip=6)
    assert tracekit.check(result, budgets={"forbid": "memory_growth"}).summary.verdict == "undecided"


@pytest.mark.parametrize(("prefetches", "title", "each_ms"), [(True, "prefetches", 1), (False, "on demand", 10)])
def test_only_the_exposed_part_of_a_prefetch_costs(prefetches, title, each_ms):
    sketch = Sketch()
    for step, at in enumerate(range(0, 120 * MS, 10 * MS)):
        sketch.range(f"step {step}", at, at + 10 * MS)
        sketch.kernel(at, at + 1, at + 9 * MS)
        sketch.call("cudaMemPrefetchAsync_v8000" if prefetches else "cudaGetDevice", at + 2, at + 3)
        sketch.operation("migration", IN, None, at + 6 * MS, at + 10 * MS, size=2**21, stream=8)
    found = rules(sketch.analyze())["migration"]
    assert title in found.title and found.gain_ns == pytest.approx(12 * each_ms * MS, rel=0.001)
