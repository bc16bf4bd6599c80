import pytest

from tests.sketch import IN, OUT, Sketch, steady_steps, terms


def rounds(count, extra_in=()):
    sketch = Sketch()
    for step in range(count):
        at = 1000 + 100 * step
        sketch.copy(IN, at, at + 2, at + 10)
        sketch.kernel(at + 1, at + 10, at + 30, "a")
        if step in extra_in:
            sketch.kernel(at + 2, at + 30, at + 30, "logging")
        sketch.kernel(at + 3, at + 30, at + 40, "b")
        sketch.copy(OUT, at + 4, at + 40, at + 45)
    return sketch


ROUND = {"launch": 2, "transfer_in": 8, "kernel": 30, "transfer_out": 5}


def test_a_period_owns_its_operations_and_starts_at_its_first_launch():
    result = rounds(6).analyze()
    requests = result.summary.requests
    assert (requests.source, requests.unit, requests.period.operations, requests.period.kernels) == (
        "period",
        "step",
        4,
        2,
    )
    assert (terms(result), requests.cycle_ns.p50) == ([ROUND] * 6, 100)


def test_setup_and_an_extra_operation_do_not_shift_the_cuts():
    sketch = rounds(60, extra_in=[20])
    sketch.kernel(0, 1, 500, "initialise")
    assert terms(sketch.analyze()) == [ROUND] * 60


def test_periods_cut_by_the_edges_are_truncated():
    sketch = rounds(30)
    sketch.recording.operations[:] = sketch.recording.operations[2:-1]
    result = sketch.analyze()
    assert result.requests["truncated"].to_list() == [True] + [False] * 28 + [True]
    assert terms(result)[1:-1] == [ROUND] * 28


def test_two_repeats_are_the_whole_capture():
    result = rounds(2).analyze()
    assert (result.summary.requests.source, result.requests["latency_ns"].to_list()) == ("capture", [145])


def test_ranks_count_once_with_the_slowest_ranks_terms():
    sketch = steady_steps(6, kernel="ncclAllReduce")
    steady_steps(6, pid=2, device=1, offset=3, kernel="ncclAllReduce", sketch=sketch)
    sketch.recording.ranges[2].end += 20
    sketch.recording.ranges[10].end += 15
    result = sketch.analyze()
    assert result.requests.select("pid", "latency_ns").rows()[2::2] == [(1, 80), (2, 75)]
    requests = result.summary.requests
    assert (requests.count, requests.cycle_ns.max, requests.ranks.skew_ns.p50) == (6, 100, 3)
    assert [(rank.pid, rank.count) for rank in requests.ranks.each] == [(1, 6), (2, 6)]


def test_replicas_stay_separate_even_at_the_same_rate():
    for offset, cycle in [(30, 100), (0, 117)]:
        sketch = steady_steps(12, pid=2, device=1, offset=offset, cycle=cycle, sketch=steady_steps(12))
        requests = sketch.analyze().summary.requests
        assert (requests.count, requests.ranks, requests.cycle_ns.min) == (24, None, 100)


def test_processes_that_share_a_gpu_and_do_not_communicate_are_replicas():
    requests = steady_steps(12, pid=2, offset=1, sketch=steady_steps(12)).analyze().summary.requests
    assert (requests.count, requests.ranks) == (24, None)


def test_ranks_whose_collectives_are_hidden_still_end_their_work_together():
    sketch = steady_steps(12, pid=2, device=1, sketch=steady_steps(12))
    for leader in sketch.recording.ranges[:12]:
        leader.end += 30
    assert sketch.analyze().summary.requests.count == 12


@pytest.mark.parametrize(("cycle", "groups"), [(101, 2), (100, 1)])
def test_groups_whose_collectives_never_meet_are_one_pipeline_only_if_they_keep_their_distance(cycle, groups):
    sketch = Sketch()
    for pid, (offset, its_cycle) in enumerate([(0, 100), (0, 100), (41, cycle), (41, cycle)]):
        steady_steps(8, pid=pid + 1, device=pid, offset=offset, cycle=its_cycle, kernel="ncclSend", sketch=sketch)
    requests = sketch.analyze().summary.requests
    assert (requests.count, requests.ranks.groups) == (8 * groups, groups)


def launches(names):
    """One operation after another: `in` and `out` are copies, and a `big` kernel is long."""
    sketch, at = Sketch(), 0
    for name in names:
        end = at + (5000 if name.startswith("big") else 10)
        sketch.copy({"in": IN, "out": OUT}[name], at, at + 1, end) if name in ("in", "out") else sketch.kernel(
            at, at + 1, end, name
        )
        at = end
    requests = sketch.analyze().summary.requests
    return requests.count, requests.period.operations


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["in", *["norm", "gemm"] * 40, "head", "out"] * 12, (12, 83)),
        (["in", *["jacobi"] * 90, "out"], (90, 1)),
        (["in", "cast"] * 40 + ["in", "a", "b", "c", "out"] * 200, (200, 5)),
        (["in", "cast"] * 400 + ["in", "a", "big", "c", "out"] * 12, (12, 5)),
    ],
    ids=["layers inside tokens", "a plain loop", "after set-up", "after long set-up"],
)
def test_the_period_is_the_main_loop(names, expected):
    assert launches(names) == expected
