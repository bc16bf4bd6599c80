import pytest

from tests.sketch import Sketch, analyze, assert_matches_truth, details, terms, warnings
from tracekit.simulate.continuous import continuous_batcher
from tracekit.simulate.truth import true_answers

BATCH = {"host_pre": 10, "launch": 5, "kernel": 40, "host_post": 5}


def served(names, requests, payloads=(None,) * 3):
    """Three batches at 100, 200 and 300 in one process, and requests in another."""
    sketch = Sketch()
    for at, name, payload in zip((100, 200, 300), names, payloads, strict=True):
        sketch.range(name, at, at + 60, payload=payload)
        sketch.kernel(at + 10, at + 15, at + 55)
    for name, start, end, *payload in requests:
        sketch.range(name, start, end, pid=2, pushed=False, payload=payload[0] if payload else None)
    return sketch


def test_ids_tie_requests_to_batches_across_processes():
    sketch = served(["b [7, 9]", "b [8]", "b []"], [("r 7", 50, 400), ("r 8", 60, 262), ("r 9", 90, 95)])
    result = sketch.analyze(request=r"r (?P<id>\d+)", batch="b (?P<ids>.*)")
    assert terms(result) == [
        BATCH | {"dwell": 50, "host_post": 245},
        BATCH | {"dwell": 140, "host_post": 7},
        {"dwell": 10, "host_pre": 10, "launch": 5, "kernel": 40},
    ]
    assert (result.summary.requests.batches.membership, result.requests["batch_size"].to_list()) == ("ids", [2, 1, 2])


@pytest.mark.parametrize("name", ["b 9,7", "b 7 9 7", "b ('7'; '9')", "b ,5,7,,9,10,", "b {9|7}"])
def test_a_list_of_ids_may_have_any_separator_and_unknown_or_repeated_ids(name):
    sketch = served([name, "b 8", "b "], [("r 7", 50, 400), ("r 8", 60, 400), ("r 9", 90, 400)])
    result = sketch.analyze(request=r"r (?P<id>\d+)", batch="b ?(?P<ids>.*)")
    assert result.requests["dwell_ns"].to_list() == [50, 140, 10]


def test_replicas_that_number_their_requests_alike_stay_apart():
    sketch = Sketch()
    for pid, cycle in ((1, 100), (2, 130)):
        for number in range(5):
            sketch.range(f"request {number}", number * cycle, number * cycle + 60, tid=2, pid=pid)
            sketch.range(f"batch {number} ids={number}", number * cycle + 10, number * cycle + 60, pid=pid)
            sketch.kernel(number * cycle + 10, number * cycle + 10, number * cycle + 60, pid=pid, device=pid)
    assert terms(sketch.analyze()) == [{"dwell": 10, "kernel": 50}] * 10


def test_a_reused_id_goes_to_the_request_that_held_it_then():
    sketch = served(["b 1", "b 1", "b 2"], [("r", 90, 160, 1), ("r", 180, 260, 1), ("r", 185, 360, 2)])
    assert sketch.analyze(request="r", batch="b (?P<ids>.*)").requests["dwell_ns"].to_list() == [10, 20, 115]


def test_payloads_tie_when_they_are_ids_and_not_when_they_are_sizes():
    requests = [("r", 50, 400, 5), ("r", 60, 400, 6), ("r", 70, 400, 7)]
    for payloads, membership, dwell in [((5, 6, 7), "ids", [50, 140, 230]), ((5, 5, 5), "last", [250, 240, 230])]:
        result = served(["b"] * 3, requests, payloads).analyze(request="r", batch="b")
        assert (result.summary.requests.batches.membership, result.requests["dwell_ns"].to_list()) == (
            membership,
            dwell,
        )


def test_by_time_takes_the_last_batch_that_finished_or_all_of_them():
    sketch = served(["b"] * 3, [("r", 50, 320), ("r", 210, 358)])
    last = sketch.analyze(request="r", batch="b")
    assert terms(last) == [BATCH | {"dwell": 150, "host_post": 65}, BATCH | {"dwell": 90, "host_post": 3}]
    every = sketch.analyze(request="r", batch="b", membership="all")
    assert terms(every)[0] == {"dwell": 50, "host_pre": 10, "launch": 10, "kernel": 80, "host_gap": 55, "host_post": 65}
    assert "dwell_unknown" in warnings(every) - warnings(last)


def test_overlapping_batches_are_not_counted_twice():
    sketch = Sketch()
    for step in range(4):
        sketch.range("b", 10 + step, 11 + step)
        sketch.kernel(10 + step, 10 + 100 * step, 110 + 100 * step)
    sketch.range("r", 0, 420, tid=2)
    assert terms(sketch.analyze(request="r", batch="b", membership="all")) == [
        {"dwell": 10, "kernel": 400, "host_post": 10}
    ]


def test_a_request_without_a_batch_is_reported():
    result = served(["b"] * 3, [("r", 90, 170), ("r", 170, 190), ("r", 400, 420)]).analyze(request="r", batch="b")
    assert result.requests["truncated"].to_list() == [False, False, True]
    assert terms(result)[1] == {"host_pre": 20} and "requests_without_batch" in warnings(result)


@pytest.mark.parametrize("list_ids", [False, True])
def test_continuous_batching_equals_the_simulators_truth(list_ids):
    recording = continuous_batcher(steps=30, open_requests=8, kernels=3, list_ids=list_ids)
    batch = r"step \d+ ids=(?P<ids>.*)" if list_ids else r"step \d+"
    result = analyze(recording, request=r"request (?P<id>\d+)", batch=batch, membership="all")
    assert_matches_truth(result, true_answers(recording))
    assert result.summary.requests.batches.size.p50 == 8
    for term, total in result.summary.requests.groups.tail.terms_ns.items():
        assert not total or "other" not in details(result, term, "tail")
