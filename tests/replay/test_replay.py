import json

import pytest

import tracekit
from scripts.replay_errors import FIXES, predict
from tests import needs
from tests.sketch import IN, OUT, Sketch, analyze, save
from tracekit.replay import prediction as whatif
from tracekit.simulate.faults import pipeline
from tracekit.simulate.machine import MS, US, Machine
from tracekit.simulate.recording import Call
from tracekit.simulate.thread import Thread


@pytest.mark.parametrize("fault", FIXES)
def test_predicts_the_healthy_run_from_the_faulty_one(fault, tmp_path):
    found, truth = predict(fault, tmp_path)
    assert found.observed_ns > 1.4 * truth
    assert found.predicted_ns == pytest.approx(truth, rel=0.03)


def test_the_serial_vector_add_becomes_the_streamed_one(cli):
    flags = "--request iteration --pin-memory --overlap --bandwidth-in 19GB/s --bandwidth-out 16.9GB/s --json -"
    found = json.loads(cli("whatif", needs.real_capture("vecadd-serial"), *flags.split()).stdout)
    assert found["predicted_ns"] == pytest.approx(2119e6, rel=0.05) and found["basis"] == "modelled"


def elapsed(recording):
    return (
        max(max(unit.range.end for unit in recording.units), *(one.end for one in recording.operations))
        - recording.units[0].range.start
    )


def assert_predicts(program, **changes):
    """`program(2)` is the same workload with its kernels, or its host work, twice as fast."""
    found = analyze(program(1), request=r"request \d+").whatif(**changes)
    assert found.predicted_ns < 0.8 * found.observed_ns
    assert found.predicted_ns == pytest.approx(elapsed(program(2)), rel=0.01)


def test_a_wait_through_another_thread_is_recomputed():
    def program(speed):
        machine = Machine()
        main, waiter, stream = Thread(machine), Thread(machine), machine.stream()

        def complete():
            yield from waiter.synchronize(stream)
            yield from waiter.work(200 * US)

        def serve():
            for number in range(10):
                with main.request(number):
                    yield from main.kernel(stream, "work", 8 * MS // speed)
                    yield from main.block(machine.env.process(complete()))
                yield from main.block(1 * MS, "nanosleep")

        return machine.run(serve())

    assert_predicts(program, speedup={"work": 2})


def test_a_helper_thread_follows_the_thread_that_hands_work_to_it():
    def program(speed):
        machine = Machine()
        main, autograd, stream = Thread(machine), Thread(machine), machine.stream()

        def backward():
            yield from autograd.work(300 * US)
            yield from autograd.kernel(stream, "backward", 1 * MS)

        def train():
            for number in range(10):
                with main.request(number):
                    with main.range("load"):
                        yield from main.work(10 * MS // speed)
                    yield from main.kernel(stream, "forward", 1 * MS)
                    yield from main.block(machine.env.process(backward()))
                    yield from main.kernel(stream, "update", 100 * US)

        return machine.run(train())

    assert_predicts(program, host_speedup={"load": 2})


def test_a_launch_held_back_by_a_full_queue_is_recomputed():
    def program(speed):
        machine = Machine()
        thread, stream = Thread(machine), machine.stream()

        def run():
            for number in range(30):
                with thread.request(number):
                    # A queue of one: the call returns when the kernel before has ended.
                    ahead = list(stream.tail)
                    yield from thread.kernel(stream, "work", 4 * MS // speed)
                    yield machine.env.all_of(ahead)
                    machine.recording.calls[-1] = machine.recording.calls[-1]._replace(end=machine.now)

        return machine.run(run())

    assert_predicts(program, speedup={"work": 2})


@pytest.mark.parametrize(("engines", "cycle_ms"), [(2, 3), (1, 5)])
def test_overlap_stays_within_the_copy_engines(engines, cycle_ms):
    machine = Machine(copy_engines=engines)
    thread, stream = Thread(machine), machine.stream()

    def run():
        for number in range(100):
            with thread.request(number):
                yield from thread.copy(stream, IN, 10**6, 3 * MS, blocking=True)
                yield from thread.kernel(stream, "work", 1 * MS)
                yield from thread.copy(stream, OUT, 10**6, 2 * MS, blocking=True)

    assert analyze(machine.run(run())).whatif(overlap=True).predicted_ns == pytest.approx(100 * cycle_ms * MS, rel=0.02)


def test_a_gain_stops_at_the_next_bottleneck_and_names_it():
    found = analyze(pipeline()).whatif(speedup={"layer": 100})
    assert (found.before.throughput_bound_by, found.after.throughput_bound_by) == ("kernel", "transfer_in")
    assert found.predicted_ns == pytest.approx(40 * 2 * MS, rel=0.03)


def test_known_arrivals_stay_put_so_the_gain_is_in_latency(orchid_path):
    found = tracekit.analyze(orchid_path).whatif(speedup={"feed_forward": 2})
    assert found.predicted_ns == pytest.approx(found.observed_ns, rel=0.01)
    assert found.before.latency_ns.min - found.after.latency_ns.min == 2_400_000
    assert "The median request would take" in found._repr_html_()


def test_a_large_capture_replays_a_stated_sample(monkeypatch):
    result = analyze(pipeline("slow_kernel", steps=120))
    whole = result.whatif(speedup={"layer_2": 3})
    monkeypatch.setattr(whatif, "_MOST_OPERATIONS", 360)
    sampled = result.whatif(speedup={"layer_2": 3})
    assert (whole.replayed, sampled.count) == (120, 120) and 50 < sampled.replayed < 60
    assert sampled.predicted_ns == pytest.approx(whole.predicted_ns, rel=0.02)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--speedup", "nothing=2"], "layer_"),
        (["--speedup", "layer"], "REGEX=FACTOR"),
        (["--speedup", "layer=0"], "REGEX=FACTOR"),
        (["--host-speedup", "nothing=2"], "no NVTX range"),
        (["--bandwidth-in", "19"], "19GB/s"),
    ],
)
def test_a_change_that_cannot_apply_is_refused(cli, flags, message):
    run = cli("whatif", save(pipeline(steps=4)), *flags)
    assert run.exit_code == 2 and message in run.stderr


def test_every_output_says_modelled_and_lists_assumptions(cli, tmp_path):
    run = cli("whatif", save(pipeline(steps=4)), "--graph", "-o", "w.html", "--markdown", "w.md")
    for text in (run.stdout, (tmp_path / "w.html").read_text(), (tmp_path / "w.md").read_text()):
        assert "Modelled, with --graph" in text and "become one graph" in text


def test_the_wait_for_a_slow_rank_is_recomputed_and_the_slow_rank_is_named():
    sketch = Sketch()
    for at in range(0, 20 * 11 * MS, 11 * MS):
        for rank, computes in ((1, 4 * MS), (2, 10 * MS)):
            where = {"pid": rank, "device": rank}
            sketch.range("step", at, at + 10_600 * US, pid=rank)
            sketch.kernel(at, at, at + computes, "gemm", **where)
            sketch.kernel(at + 10, at + computes, at + 10_500 * US, "ncclAllReduce", **where)
            sketch.call("cudaDeviceSynchronize", at + 20, at + 10_500 * US, pid=rank)
    result = sketch.analyze()
    assert [rank.slowest_count for rank in result.summary.requests.ranks.each] == [0, 20]
    assert (result.summary.verdict.latency, result.summary.verdict.throughput) == ("kernel", "kernel")
    assert result.whatif(speedup={"gemm": 2}).predicted_ns == pytest.approx(20 * 6 * MS, rel=0.01)


def test_a_faster_host_does_not_make_a_queued_run_longer(real):
    found = real("power-torch-ex", skip=2).whatif(graph=True)
    assert found.predicted_ns <= found.observed_ns


def all_reduce(processes):
    """Ten steps of 11 ms. GPU 0 computes for 10 ms and GPU 1 for 5, and only the first thread waits for the result."""
    sketch = Sketch()
    for step, at in enumerate(range(0, 110 * MS, 11 * MS)):
        for device, (name, length) in enumerate([("slow", 10 * MS), ("quick", 5 * MS)]):
            where = {"pid": 1 + device * (processes - 1), "device": device, "stream": 7 + device}
            sketch.kernel(at + (10 + device) * US, at + 20 * US, at + 20 * US + length, name, **where)
            sketch.kernel(at + (30 + device) * US, at + 21 * US + length, at + 10_500 * US, "ncclAllReduce", **where)
        sketch.call("cudaDeviceSynchronize", at + 50 * US, at + 10_510 * US)
        sketch.range(f"step {step}", at, at + 10_600 * US)
        if processes > 1:
            sketch.range(f"step {step}", at, at + 100 * US, pid=2)
            sketch.recording.os_calls.append(Call(at + 110 * US, at + 10_900 * US, 2, 1, "poll", 0))
    return sketch


@pytest.mark.parametrize("processes", [1, 2])
def test_a_straggler_that_speeds_up_takes_the_other_gpus_with_it(processes):
    found = all_reduce(processes).analyze().whatif(speedup={"slow": 2})
    assert found.observed_ns - found.predicted_ns == pytest.approx(50 * MS, rel=0.01)
