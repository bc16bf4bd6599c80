"""The graph itself: which edges it has, and which of them bind."""

import numpy as np
import pytest

from tests import needs
from tests.replay.graphs import built, replayed
from tests.sketch import IN, Sketch
from tracekit.options.changes import Changes
from tracekit.replay.graph import Dependency, Edges
from tracekit.replay.replay import Replay
from tracekit.replay.schedule import schedule
from tracekit.simulate.machine import MS, US

# How far the start of an operation varies on real hardware.
JITTER = 10 * US
# Real captures that the GPU's work binds, so that their edges decide the time.
DEVICE_BOUND = ["vecadd-streamed", "streams-pinned-t4", "power-torch-ex", "h100-2proc-slice"]


def binding_dependencies(sketch):
    """By operation, in order of start."""
    replay = replayed(sketch.analyze())
    edges, binding = replay.schedule.graph.edges, replay.schedule.binding_edge
    return [Dependency(edges.dependency[edge]).label for edge in binding[: len(replay.workload)]]


def test_each_operation_keeps_the_edge_that_binds_it():
    sketch = Sketch()
    sketch.stream(1, 3)
    sketch.stream(2, 1)
    sketch.kernel(0, 5 * US, 1 * MS, "launched", stream=1)
    sketch.kernel(10 * US, 1001 * US, 2 * MS, "in_stream", stream=1)
    sketch.copy(IN, 20 * US, 2001 * US, 3 * MS, stream=2)
    sketch.event_edge(30 * US, recorded_on=2, waiting=3)
    sketch.kernel(40 * US, 3001 * US, 4 * MS, "after_event", stream=3)
    sketch.kernel(50 * US, 4001 * US, 5 * MS, "engine_busy", stream=4)
    sketch.kernel(60 * US, 5001 * US, 6 * MS, "ncclKernel", stream=5)
    assert binding_dependencies(sketch) == ["launch", "stream", "default_stream", "event", "engine", "timing"]


def test_a_delay_that_no_edge_explains_is_kept_apart_and_stated():
    sketch = Sketch()
    sketch.kernel(0, 5 * US, 1 * MS, "first")
    sketch.kernel(10 * US, 1001 * US, 2 * MS, "second")
    sketch.kernel(20 * US, 5001 * US, 6 * MS, "late")
    result = sketch.analyze()
    assert built(result)[1].edges.excess.sum() == 3 * MS
    prediction = result.whatif(speedup={"first": 1000})
    assert prediction.critical_path.parts_ns["dependency"] == 3001 * US
    assert any("the trace does not show" in line for line in prediction.assumptions)


def without_excess(workload, graph):
    """The elapsed time, over the observed, that the edges give with no more than their usual lags and jitter."""
    bare = graph.with_edges(excess=np.minimum(graph.edges.excess, JITTER))
    bare = bare.with_tasks(turnaround=np.minimum(graph.tasks.turnaround, JITTER))
    return Replay(workload, bare, Changes()).ratio


@pytest.mark.parametrize("name", [name for name in needs.CAPTURE_NAMES if not name.startswith(("fail", "trt-"))])
def test_the_edges_alone_explain_a_real_capture(real, name):
    workload, graph = built(real(name))
    assert Replay(workload, graph, Changes()).ratio == 1
    assert without_excess(workload, graph) == pytest.approx(1, abs=0.03)
    changed = Replay(workload, graph, Changes(pin_memory=True, overlap=True, graph=True, loader_speedup=2))
    assert not changed.schedule.was_circular


@pytest.mark.parametrize("name", DEVICE_BOUND)
def test_that_check_fails_once_the_order_on_the_device_is_lost(real, name):
    workload, graph = built(real(name))
    unordered = graph.without(graph.edges.are(Dependency.STREAM, Dependency.ENGINE, Dependency.DEFAULT_STREAM))
    unordered = unordered.with_tasks(resource=np.full(len(graph.tasks), -1))
    assert without_excess(workload, unordered) < 0.9


@pytest.mark.parametrize("name", DEVICE_BOUND)
def test_a_device_twice_as_fast_halves_a_run_that_it_binds(real, name):
    """A wait that the graph mistook for the host's own work would keep its length."""
    assert replayed(real(name), speedup={".": 2}).ratio == pytest.approx(0.5, abs=0.05)


def test_circular_edges_do_not_lose_tasks():
    sketch = Sketch()
    sketch.kernel(None, 100, 105, "first")
    sketch.kernel(None, 105, 112, "second")
    graph = built(sketch.analyze())[1]
    times = schedule(graph.adding(Edges.of(np.array([1]), np.array([0]), Dependency.EVENT))).spans
    assert (times.start.tolist(), times.end.tolist()) == ([100, 105], [105, 112])


def waiting_steps(wait):
    """Ten steps of 10 ms: a kernel of 9 ms, for which the thread waits in its own way."""
    sketch = Sketch()
    for step, at in enumerate(range(0, 100 * MS, 10 * MS)):
        sketch.range(f"step {step}", at, at + 10 * MS - 1)
        # Unless the wait leaves no record, the thread works on after it, so the range's end gives nothing away.
        launch = at + (990 if wait is spins_unseen else 490) * US
        sketch.kernel(launch, launch + 5 * US, launch + 9005 * US, "work")
        wait(sketch, launch + 10 * US, launch + 9008 * US)
    return sketch


def polls(sketch, start, end):
    for at in np.linspace(start, end - US, 40).astype(int).tolist():
        sketch.call("cudaStreamQuery", at, at + US)


def sleeps_until_a_callback(sketch, start, end):
    sketch.call("cudaLaunchHostFunc", start, start + US)
    sketch.recording.os_calls.append(sketch.recording.calls[-1]._replace(start=start + US, end=end, name="futex"))


def frees(sketch, start, end):
    sketch.call("cudaFree", start, end)


def spins_unseen(sketch, start, end):
    """It leaves no record."""


@pytest.mark.parametrize("wait", [polls, sleeps_until_a_callback, frees, spins_unseen])
def test_every_way_to_wait_for_the_gpu_is_recomputed(wait):
    prediction = waiting_steps(wait).analyze().whatif(speedup={"work": 3})
    assert prediction.predicted_ns == pytest.approx(10 * 4 * MS, rel=0.01)


def test_short_launches_into_a_full_queue_are_waits():
    """The queue holds 1,000 kernels of 20 us. Once it is full, each launch of 3 us returns as one kernel ends."""
    sketch, at = Sketch(), 0
    for number in range(3000):
        returns = max(at + 3 * US, (number - 999) * 21 * US + 5 * US)
        start = 6 * US + number * 21 * US
        sketch.kernel(at, start, start + 20 * US, "work", returns=returns)
        at = returns + US
    assert replayed(sketch.analyze(), speedup={"work": 2}).ratio == pytest.approx(11 / 21, rel=0.02)
