"""Threads and processes that feed the steps: they follow while they wait, and keep their pace while they work."""

import pytest
import simpy

from tests.replay.graphs import ratios
from tests.sketch import IN, OUT, Sketch, analyze
from tracekit.simulate.machine import MS, US, Machine
from tracekit.simulate.thread import Thread

STEPS = 30


def prefetched(kernel_ms, load_ms, marked="work"):
    """A loader thread stays up to two batches ahead. Its range holds a batch's `work`, its `wait too`, or `nothing`."""
    machine = Machine()
    main, loader = Thread(machine), Thread(machine)
    compute, upload = machine.stream(), machine.stream()
    ready, room = simpy.Store(machine.env), simpy.Container(machine.env, init=2)

    def load():
        for _ in range(STEPS):
            job = loader.begin("read batch", pushed=True) if marked == "wait too" else None
            yield room.get(1)
            job = loader.begin("read batch", pushed=True) if marked == "work" else job
            yield from loader.work(load_ms * MS)
            yield from loader.copy(upload, IN, 10**6, 100 * US)
            copied = yield from loader.record(upload)
            if job:
                loader.finish(job)
            yield ready.put(copied)

    def train():
        for step in range(STEPS):
            copied = yield ready.get()
            with main.request(step, "step"):
                yield from main.stream_wait(compute, copied)
                yield from main.kernel(compute, "model", kernel_ms * MS)
                yield from main.synchronize(compute)
                yield room.put(1)

    return analyze(machine.run(load(), train()), request=r"step \d+")


@pytest.mark.parametrize(
    ("kernel_ms", "load_ms"), [(40, 2), (40, 30), (20, 30)], ids=["waits", "becomes the limit", "is the limit"]
)
def test_a_loader_thread_follows_faster_steps_as_far_as_its_own_work_allows(kernel_ms, load_ms):
    rerun = prefetched(kernel_ms // 4, load_ms).whatif()
    prediction = prefetched(kernel_ms, load_ms).whatif(speedup={"model": 4})
    assert prediction.predicted_ns == pytest.approx(rerun.observed_ns, rel=0.03)


def test_a_faster_loader_thread_stops_holding_up_the_steps():
    rerun = prefetched(20, 10).whatif()
    prediction = prefetched(20, 30).whatif(loader_speedup=3)
    assert prediction.predicted_ns == pytest.approx(rerun.observed_ns, rel=0.03)


@pytest.mark.parametrize("marked", ["nothing", "wait too"])
def test_a_loader_thread_whose_work_is_not_marked_widens_the_range(marked):
    prediction = prefetched(40, 2, marked).whatif(speedup={"model": 4})
    assert ratios(prediction) == pytest.approx([0.25, 0.25, 0.95], abs=0.05)
    assert "waits or works" in prediction.unknowns[0]


@pytest.mark.parametrize("marked", ["nothing", "wait too"])
def test_such_a_thread_keeps_its_pace_if_it_starves_the_gpu(marked):
    assert ratios(prefetched(10, 30, marked).whatif(speedup={"model": 4})) == pytest.approx([1] * 3, abs=0.02)


def test_a_copy_call_that_the_main_threads_read_back_blocks_is_a_wait():
    """Each step takes 100 ms. The loader works for 10, and then its call is stuck until the read-back returns."""
    sketch = Sketch()
    for step, at in enumerate(range(0, 1000 * MS, 100 * MS)):
        sketch.range(f"step {step}", at, at + 99_900 * US)
        sketch.kernel(at + 10 * US, at + 20 * US, at + 99 * MS, "model")
        sketch.copy(OUT, at + 30 * US, at + 99_001 * US, at + 99_010 * US, returns=at + 99_020 * US, pageable=True)
        sketch.range("read batch", at + 40 * US, at + 99_100 * US, tid=2)
        sketch.copy(IN, at + 10 * MS, at + 99_050 * US, at + 99_500 * US, returns=at + 99_060 * US, tid=2, stream=8)
    prediction = sketch.analyze(request=r"step \d+").whatif(speedup={"model": 3})
    assert prediction.predicted_ns == pytest.approx(10 * 34 * MS, rel=0.01)


def stalling(wait_ms, loader_range=None, os_call=None):
    """Steps of 10 ms, each after a pause for input that lies between their ranges."""
    sketch, at = Sketch(), 0
    for step, wait in enumerate(wait_ms):
        if loader_range:
            sketch.range(loader_range, at, at + wait * MS + 1)
        if os_call and wait:
            sketch.recording.os_calls.append(sketch.call(os_call, at + 1, at + wait * MS))
            sketch.recording.calls.pop()
        at += wait * MS + 2
        sketch.range(f"step {step}", at, at + 10 * MS)
        sketch.kernel(at + 10 * US, at + 15 * US, at + 9990 * US, "model")
        sketch.call("cudaDeviceSynchronize", at + 20 * US, at + 9995 * US)
        at += 10 * MS + 1
    return sketch.analyze(request=r"step \d+")


def test_the_loaders_speedup_reaches_the_time_between_ranges():
    prediction = stalling([30] * 21).whatif(loader_speedup=3)
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(20 * 20 * MS, rel=0.01)
    # At best it works ahead, and a batch comes every 40 / 3 ms.
    assert prediction.predicted_range_ns[0] == pytest.approx(10 * MS + 20 * 40 * MS / 3, rel=0.01)


def test_work_between_steps_keeps_its_length_beside_faster_kernels():
    prediction = stalling([30] * 21).whatif(speedup={"model": 2})
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(21 * 5 * MS, rel=0.01)


@pytest.mark.parametrize(
    "run",
    [
        {"wait_ms": [30] * 21, "os_call": "poll", "loader_range": "Data loading"},
        {"wait_ms": [30] * 21, "loader_range": "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"},
        {"wait_ms": [60, 0] * 10 + [60]},
    ],
    ids=["asleep", "named workers", "in bursts"],
)
def test_faster_kernels_only_wait_longer_for_workers_that_set_the_pace(run):
    prediction = stalling(**run).whatif(speedup={"model": 2})
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(5 * MS, rel=0.01)
    assert prediction.observed_ns - prediction.predicted_range_ns[0] == pytest.approx(21 * 5 * MS, rel=0.01)


@pytest.mark.parametrize(
    "run",
    [
        {"wait_ms": [30] * 21, "os_call": "pthread_cond_wait"},
        {"wait_ms": [2] * 21, "loader_range": "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"},
    ],
    ids=["it may be a call to another thread", "it may be the cost of taking a batch"],
)
def test_a_wait_that_proves_no_loader_only_widens_the_range(run):
    prediction = stalling(**run).whatif(speedup={"model": 2})
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(21 * 5 * MS, rel=0.01)
    assert prediction.observed_ns - prediction.predicted_range_ns[1] == pytest.approx(5 * MS, rel=0.01)


def test_a_rare_pause_is_not_taken_for_the_loaders_pace():
    prediction = stalling([0, 0, 0, 0, 0, 0, 50] * 4).whatif(speedup={"model": 2})
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(28 * 5 * MS, rel=0.01)


@pytest.mark.parametrize("wake_up", [0, 20 * US])
def test_a_client_threads_range_around_each_step_is_a_wait(wake_up):
    sketch = Sketch()
    for step, at in enumerate(range(0, 120 * MS, 12 * MS)):
        sketch.range("call the worker", at, at + 11 * MS + wake_up, tid=2)
        sketch.range(f"step {step}", at + 10 * US, at + 11 * MS)
        sketch.kernel(at + 20 * US, at + 30 * US, at + 10_030 * US, "model")
        sketch.call("cudaDeviceSynchronize", at + 30 * US, at + 10_040 * US)
    prediction = sketch.analyze(request=r"step \d+").whatif(speedup={"model": 2})
    assert prediction.observed_ns - prediction.predicted_ns == pytest.approx(50 * MS, rel=0.01)
