import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.replay.graphs import built
from tests.replay.test_replay import all_reduce
from tests.sketch import IN, OUT, Sketch, analyze
from tracekit.options.changes import Changes
from tracekit.replay.critical_path import critical_path
from tracekit.replay.replay import Replay
from tracekit.simulate.machine import MS, US, Machine
from tracekit.simulate.thread import Thread


def two_streams():
    """Steps of 10 ms: 2 ms of host work, then `main` for 8 ms, beside which `side` runs for 3."""
    sketch = Sketch()
    for step, at in enumerate(range(0, 50 * MS, 10 * MS)):
        sketch.range(f"step {step}", at, at + 10 * MS)
        sketch.range("prepare", at, at + 2 * MS - 3)
        sketch.range("model", at + 2 * MS - 3, at + 2 * MS + 30)
        sketch.kernel(at + 2 * MS - 2, at + 2 * MS, at + 10 * MS - 1, "main")
        sketch.kernel(at + 2 * MS + 10, at + 2 * MS + 20, at + 5 * MS + 20, "side", stream=8)
        sketch.call("cudaDeviceSynchronize", at + 2 * MS + 40, at + 10 * MS - 1)
    return sketch


def test_the_path_tells_a_kernel_that_matters_from_one_that_is_hidden():
    path = two_streams().analyze().summary.critical_path
    assert (path.count, path.time_ns, sum(path.parts_ns.values())) == (5, 50 * MS, 50 * MS)
    assert [(kernel.name, kernel.on_path_ns, kernel.time_ns) for kernel in path.kernels] == [
        ("main", 40 * MS - 5, 40 * MS - 5),
        ("side", 0, 15 * MS),
    ]
    by_range = {node.path[-1]: (round(node.device_ns / MS), round(node.host_ns / MS)) for node in path.ranges[:2]}
    assert by_range == {"model": (40, 0), "prepare": (0, 10)}
    assert sum(node.device_ns + node.host_ns for node in path.ranges) == path.time_ns


def test_the_stretches_tile_one_unit_and_name_their_lanes():
    stretches = two_streams().analyze().summary.critical_path.stretches
    assert [stretch.end_ns for stretch in stretches[:-1]] == [stretch.start_ns for stretch in stretches[1:]]
    assert stretches[-1].end_ns - stretches[0].start_ns == 10 * MS
    long = [stretch for stretch in stretches if stretch.end_ns - stretch.start_ns > US]
    assert [(stretch.part, stretch.tid, stretch.stream) for stretch in long] == [
        ("host_work", 1, None),
        ("kernel", None, 7),
    ]


@pytest.mark.parametrize("processes", [1, 2])
def test_the_path_crosses_to_the_rank_that_the_others_wait_for(processes):
    path = all_reduce(processes).analyze().summary.critical_path
    on_path = {kernel.name: kernel.on_path_ns for kernel in path.kernels}
    assert on_path["slow"] == pytest.approx(100 * MS, rel=0.01) and on_path["quick"] == 0
    assert on_path["ncclAllReduce"] == pytest.approx(10 * 479 * US, rel=0.01)


STREAM = st.integers(0, 2)
ACTION = st.tuples(
    st.sampled_from(["kernel", "kernel", "nccl", "in", "out", "pageable", "work", "event", "sync", "drain"]),
    STREAM,
    STREAM,
    st.integers(10 * US, 3 * MS),
)


def run_program(actions, default_stream, other_threads=()):
    """One request. Each of the other threads runs its own actions during it, on the same three streams."""
    machine = Machine()
    main = Thread(machine)
    streams = [machine.stream(flag=flag) for flag in ((3, 1, 2) if default_stream else (2, 2, 2))]

    def act(thread, number, action, stream, other, length):
        if action in ("kernel", "nccl"):
            yield from thread.kernel(stream, f"{action}_{number}", length)
        elif action in ("in", "out", "pageable"):
            staging = 50 * US if action == "pageable" else None
            yield from thread.copy(stream, OUT if action == "out" else IN, 1000, length, staging_ns=staging)
        elif action == "event":
            yield from thread.stream_wait(stream, (yield from thread.record(other)))
        else:
            yield from (
                thread.work(length) if action == "work" else thread.synchronize(stream if action == "sync" else None)
            )

    def perform(thread, own_actions):
        for number, (action, stream, other, length) in enumerate(own_actions):
            yield from act(thread, number, action, streams[stream], streams[other], length)

    def program():
        with main.request(0):
            yield from main.kernel(streams[0], "first", 100 * US)
            others = [machine.env.process(perform(Thread(machine), own)) for own in other_threads]
            yield from perform(main, actions)
            if others:
                yield from main.block(machine.env.all_of(others))

    return analyze(machine.run(program()), request="request 0")


@settings(max_examples=25)
@given(st.lists(ACTION, min_size=6, max_size=25), st.booleans(), st.floats(1.1, 1000))
def test_only_the_operations_on_the_critical_path_decide_the_time(actions, default_stream, factor):
    workload, graph = built(run_program(actions, default_stream))
    unchanged = Replay(workload, graph, Changes())
    on_path = set(critical_path(unchanged).task.tolist())
    for op in range(len(workload)):
        durations = graph.tasks.duration.astype(float)
        durations[op] = durations[op] * factor if op in on_path else durations[op] / factor
        ratio = Replay(workload, graph.with_durations(durations), Changes()).ratio
        assert ratio > 1 if op in on_path else ratio == 1


def engine_orders(replay):
    """For each engine, its operations in the order in which it serves them."""
    resource = replay.schedule.graph.tasks.resource
    order = np.lexsort((replay.schedule.spans.end, replay.schedule.spans.start, resource))
    return order[resource[order] >= 0].tolist()


ACTIONS = st.lists(ACTION, min_size=3, max_size=10)


@settings(max_examples=25)
@given(ACTIONS, st.lists(ACTIONS, min_size=1, max_size=2), st.booleans(), st.floats(1.1, 1000))
def test_with_several_threads_a_hidden_operation_matters_only_by_reordering_an_engine(
    actions, other_threads, default_stream, factor
):
    """An engine serves the threads' work as it becomes ready, so work that is ready sooner can overtake the path.

    That is true of a real GPU too. Wherever it does not happen, the time must stay exactly as it was.
    """
    workload, graph = built(run_program(actions, default_stream, other_threads))
    unchanged = Replay(workload, graph, Changes())
    assert unchanged.ratio == 1
    on_path = set(critical_path(unchanged).task.tolist())
    for op in set(range(len(workload))) - on_path:
        durations = graph.tasks.duration.astype(float)
        durations[op] /= factor
        faster = Replay(workload, graph.with_durations(durations), Changes())
        assert faster.ratio == 1 or engine_orders(faster) != engine_orders(unchanged)
