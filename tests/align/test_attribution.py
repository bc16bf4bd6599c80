from tests.sketch import IN, OUT, Sketch, details, steady_steps, terms, warnings


def kernel_times(result):
    return result.requests["kernel_ns"].to_list()


def test_a_request_owns_what_it_launched_wherever_that_runs():
    sketch = Sketch()
    sketch.range("r", 0, 10)
    sketch.kernel(5, 50, 60)
    sketch.kernel(10, 60, 90)
    assert terms(sketch.analyze(request="r")) == [{"host_pre": 5, "launch": 45, "kernel": 10}]


def test_a_helper_on_the_same_stream_is_adopted_and_a_prefetcher_is_not():
    sketch = Sketch()
    sketch.range("r", 0, 100)
    sketch.kernel(0, 10, 11)
    sketch.kernel(20, 20, 22, tid=2)
    sketch.kernel(30, 30, 34, tid=2, stream=8)
    sketch.kernel(40, 40, 48, tid=3, stream=9)
    assert kernel_times(sketch.analyze(request="r")) == [1 + 2 + 4]
    assert kernel_times(sketch.analyze(request="r", attribution="thread")) == [1]


def test_helpers_are_adopted_only_while_exactly_one_request_is_open():
    sketch = Sketch()
    sketch.range("r", 0, 50, tid=1)
    sketch.range("r", 30, 100, tid=2, pushed=False, end_tid=3)
    for at, length in [(10, 1), (40, 2), (70, 4)]:
        sketch.kernel(at, at, at + length, tid=3)
    assert kernel_times(sketch.analyze(request="r")) == [1, 4]


def test_launches_of_another_process_with_the_same_ids_are_not_owned():
    sketch = Sketch()
    sketch.range("r", 0, 100)
    sketch.kernel(1, 30, 35)
    sketch.kernel(2, 2, 30, pid=2)
    result = sketch.analyze(request="r")
    assert terms(result) == [{"host_pre": 1, "launch": 1, "queue": 28, "kernel": 5, "host_post": 65}]
    assert details(result, "queue") == {"background work": 28}
    assert "low_ownership" in warnings(result)


def enqueues_between_copies(count):
    sketch = Sketch()
    sketch.copy(IN, 0, 1, 50)
    for at in range(100, 100 * (count + 1), 100):
        sketch.copy(IN, at, at, at + 7)
        sketch.range("enqueue", at + 10, at + 20)
        sketch.kernel(at + 10, at + 10, at + 30)
        sketch.copy(OUT, at + 25, at + 30, at + 33)
    sketch.copy(OUT, 9000, 9001, 9050)
    return sketch


def test_widening_adopts_the_usual_copies_but_not_setup_or_teardown():
    result = enqueues_between_copies(4).analyze()
    assert terms(result) == [{"transfer_in": 7, "host_gap": 3, "kernel": 20, "transfer_out": 3}] * 4
    assert (result.summary.requests.scope, result.requests["start_ns"][0]) == ("widen", 100)
    assert terms(enqueues_between_copies(4).analyze(scope="range")) == [{"kernel": 20}] * 4


def test_auto_does_not_widen_for_an_occasional_launch_but_widen_does():
    sketch = steady_steps(5)
    sketch.kernel(170, 170, 173)
    sketch.kernel(370, 370, 373)
    assert kernel_times(sketch.analyze()) == [40] * 5
    assert kernel_times(sketch.analyze(scope="widen")) == [40, 43, 40, 43, 40]


def test_an_unclosed_range_is_flagged_and_does_not_swallow_the_rest():
    sketch = steady_steps(5)
    sketch.recording.ranges[1].end = None
    result = sketch.analyze()
    assert result.requests["truncated_by"].to_list() == [None, "unclosed", None, None, None]
    assert (kernel_times(result), result.summary.requests.count) == ([40] * 5, 4)


def test_work_lost_at_the_end_truncates_but_a_captured_launch_does_not():
    sketch = steady_steps(5)
    sketch.call("cudaLaunchKernel", 120, 121)
    sketch.call("cudaLaunchKernel", 420, 421)
    result = sketch.analyze()
    assert result.requests["truncated"].to_list() == [False] * 4 + [True]
    assert terms(result)[4] == {"host_pre": 10, "launch": 5, "kernel": 40, "host_post": 5}


def test_background_is_named_after_its_own_range():
    sketch = steady_steps(5)
    sketch.range("prefetch", 160, 180, tid=2)
    sketch.range("aten::copy_, op_id = 4", 161, 170, tid=2)
    sketch.copy(IN, 165, 170, 220, tid=2, stream=9)
    assert [(share.name, share.time_ns) for share in sketch.analyze().summary.background] == [("prefetch", 45)]
