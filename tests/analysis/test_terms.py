"""Each rule of the method, on a handful of integers."""

from tests.sketch import IN, OUT, Sketch, details, terms
from tracekit.simulate.recording import Call, Sample


def one_request(start, end):
    sketch = Sketch()
    sketch.range("r", start, end)
    return sketch


def test_the_segment_table():
    sketch = one_request(0, 100)
    sketch.range("prepare", 2, 8)
    sketch.copy(IN, 10, 14, 30, pageable=True, returns=32)
    sketch.kernel(40, 55, 70, "work")
    sketch.kernel(None, 35, 50, "foreign", pid=2)
    sketch.copy(OUT, 41, 65, 80, stream=8)
    sketch.call("cudaStreamSynchronize", 42, 83)
    assert sketch.analyze(request="r").segments.drop("owner").rows() == [
        ("host_pre", "r", 0, 2),
        ("host_pre", "prepare", 2, 8),
        ("host_pre", "r", 8, 10),
        ("transfer_in", "staging", 10, 14),
        ("transfer_in", "memcpy host to device", 14, 30),
        ("transfer_in", "staging", 30, 32),
        ("host_gap", "r", 32, 40),
        ("queue", "background work", 40, 50),
        ("launch", "launch latency", 50, 55),
        ("kernel", "work", 55, 70),
        ("transfer_out", "memcpy device to host", 70, 80),
        ("host_post", "cudaStreamSynchronize", 80, 83),
        ("host_post", "r", 83, 100),
    ]


def test_queue_beats_staging():
    sketch = one_request(0, 1)
    sketch.copy(OUT, 0, 30, 40, pageable=True, returns=40)
    sketch.kernel(None, 0, 25, pid=2)
    assert terms(sketch.analyze(request="r")) == [{"queue": 25, "transfer_out": 15}]


def test_only_the_awaited_device_can_cause_queueing():
    sketch = one_request(0, 1)
    sketch.kernel(0, 30, 40)
    sketch.kernel(None, 0, 25, pid=2, device=1)
    assert terms(sketch.analyze(request="r")) == [{"launch": 30, "kernel": 10}]


def test_a_long_idle_wait_is_a_dependency_but_many_short_ones_are_not():
    sketch = one_request(0, 10)
    sketch.kernel(0, 1_000_000, 1_000_010)
    for at in range(0, 600_000, 100_000):
        sketch.kernel(None, at + 90_000, at + 100_000, pid=2)
    assert details(sketch.analyze(request="r"), "launch") == {
        "launch latency": 6 * 90_000 + 100_000,
        "dependency": 300_000,
    }


def test_a_slow_first_launch_is_module_loading():
    sketch = one_request(0, 10)
    sketch.kernel(0, 900_000, 900_010, returns=900_000)
    assert details(sketch.analyze(request="r"), "launch") == {"module load": 800_000, "launch latency": 100_000}


def test_a_gap_is_described_by_the_thread_that_submits_next():
    sketch = one_request(0, 100)
    sketch.kernel(0, 0, 10)
    sketch.kernel(90, 90, 100, tid=2)
    sketch.recording.os_calls += [Call(20, 50, 1, 2, "read", 0), Call(5, 70, 1, 1, "futex", 0)]
    assert details(sketch.analyze(request="r"), "host_gap") == {"read": 30, "futex": 30, "r": 20}


def test_samples_describe_host_time_that_nothing_else_does():
    sketch = one_request(0, 100)
    sketch.kernel(60, 60, 100)
    sketch.recording.samples += [Sample(at, 1, 1, "tokenize" if at < 40 else "pad") for at in range(0, 60, 10)]
    assert details(sketch.analyze(request="r"), "host_pre") == {"tokenize": 40, "pad": 20}


def test_queueing_is_put_down_to_the_operations_ahead():
    sketch = Sketch()
    for at, start, end, name in [(0, 0, 50, "a"), (10, 50, 80, "b"), (20, 80, 90, "c")]:
        sketch.range("r", at, at + 5)
        sketch.kernel(at, start, end, name)
    behind = sketch.analyze(request="r").summary.requests.groups.all.queued_behind
    assert [(share.name, share.time_ns) for share in behind] == [("a", 40 + 30), ("b", 30)]


def test_percentiles_are_real_requests_and_the_tail_is_a_mean_of_them():
    sketch = Sketch()
    for number in range(1, 101):
        sketch.range("r", 1000 * number, 1000 * number + 1)
        sketch.kernel(1000 * number, 1000 * number, 1001 * number)
    summary = sketch.analyze(deadline="90ns").summary
    requests = summary.requests
    assert (requests.latency_ns.p50, requests.latency_ns.p95, requests.latency_ns.p99, requests.deadline.late) == (
        50,
        95,
        99,
        10,
    )
    assert (requests.groups.tail.count, requests.groups.tail.terms_ns["kernel"]) == (6, sum(range(95, 101)))
    assert summary.series.latency_percentiles_ns == [1, *range(1, 101)]


def test_users_can_name_more_communication_kernels():
    sketch = one_request(0, 1)
    sketch.kernel(0, 0, 9, "void my::all_gather<8>(int)")
    assert terms(sketch.analyze(request="r", communication=["all_gather*"])) == [{"communication": 9}]
