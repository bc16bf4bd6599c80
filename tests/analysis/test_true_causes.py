"""Idle time goes to its true cause and to one finding only, with advice that fits the program."""

import json

import pytest

import tracekit
from tests.analysis.test_gains import gap, loop, wait_then_work
from tests.needs import ROOT
from tests.sketch import IN, Sketch
from tracekit.analysis.host.occupation import of_range
from tracekit.simulate.machine import MS, US
from tracekit.simulate.recording import Call

PYTORCH_KERNEL = "void at::native::vectorized_elementwise_kernel<4, at::native::AddFunctor<float>>(int)"


def case(name):
    return tracekit.analyze(ROOT / "tests" / "cases" / f"{name}.sqlite.gz").summary


def finding(summary, rule):
    return next(found for found in summary.findings + summary.minor_findings if found.rule == rule)


def words(found):
    return " ".join([found.title, *found.evidence, found.fix])


def rules(summary):
    return [found.rule for found in summary.findings]


def asleep(sketch, name, start, end, tid=1):
    sketch.recording.os_calls.append(Call(start, end, 1, tid, name, 0))


def test_a_futex_that_ends_with_the_gpus_work_waits_for_the_gpu():
    summary = case("callback-wait")
    found = finding(summary, "blocking_calls")
    # Each step of 1.8 ms has a kernel of 1.38, and the first has no gap before it.
    assert found.gain_ns == 19 * 420 * US and "futex" in found.evidence[0] and "host callback" in words(found)
    assert "late_host" not in rules(summary) and not any("loader" in words(found) for found in summary.findings)


def test_a_stream_that_waits_for_a_host_function_says_so():
    found = finding(case("host-function"), "unseen_dependency")
    assert "host callback" in found.title and found.gain_ns == 30 * (3 * MS - 100 * US)


def test_a_grace_superchip_is_held_to_its_own_link():
    found = finding(case("gh200-link"), "slow_link")
    assert "40.0 GB/s" in found.title and "NVLink-C2C" in found.evidence[0] and "PCIe" not in words(found)


def test_a_memset_of_device_memory_does_not_block():
    found = finding(case("memset-does-not-block"), "blocking_calls")
    assert "cudaDeviceSynchronize" in words(found) and "cudaMemset" not in words(found)


def test_one_cold_request_is_the_whole_warm_up():
    found = finding(case("one-cold-request"), "warm_up")
    assert found.title.startswith("The first request is slow") and "170 ms" in found.evidence[0]


@pytest.mark.parametrize(
    ("os_call", "doing"),
    [
        ("pthread_mutex_lock", "waits for a lock"),
        ("fread", "reads or writes files"),
        ("nanosleep", "sleeps"),
        ("recvmsg", "waits for another process or the network"),
        ("sem_wait", "waits for another thread"),
        ("ioctl", "is in the driver"),
    ],
)
def test_an_os_call_tells_what_the_thread_waits_for(os_call, doing):
    def step(sketch, at):
        gap(sketch, at)
        asleep(sketch, os_call, at + 3 * MS, at + 7 * MS)

    found = finding(loop(step).analyze().summary, "late_host")
    assert found.title == f"The GPU idles while the host {doing}" and "loader" not in words(found).lower()


@pytest.mark.parametrize(
    ("name", "doing"),
    [
        ("Data loading", "waits for the data loader"),
        ("Waiting for GIL", "waits for Python's GIL"),
        ("cuvidMapVideoFrame", "waits for the video decoder"),
        ("MPI_Waitall", "is in MPI_Waitall"),
        ("decode", "waits for another thread"),
    ],
)
def test_a_range_tells_what_the_thread_waits_for(name, doing):
    def step(sketch, at):
        gap(sketch, at)
        sketch.range(name, at + 3 * MS, at + 7 * MS)
        asleep(sketch, "futex", at + 3 * MS, at + 7 * MS)

    found = finding(loop(step).analyze(request=r"step \d+").summary, "late_host")
    assert found.title.startswith(f"The GPU idles while the host {doing}")
    assert ("workers" in found.fix) == (found.whatif == "--loader-speedup 2") == (name == "Data loading")


def sleeps_before_each_step(os_call, kernel, name="step {}"):
    sketch = Sketch()
    for number, at in enumerate(range(0, 100 * MS, 10 * MS)):
        sketch.range(name.format(number), at, at + 6 * MS)
        sketch.copy(IN, at, at, at + 1 * MS)
        sketch.kernel(at + 1, at + 1 * MS, at + 6 * MS, kernel)
        asleep(sketch, os_call, at + 6 * MS, at + 10 * MS)
    return finding(sketch.analyze().summary, "late_host")


def test_only_a_framework_that_sleeps_before_each_steps_input_waits_for_a_loader():
    assert "num_workers" in sleeps_before_each_step("poll", PYTORCH_KERNEL).fix
    assert "workers" not in sleeps_before_each_step("poll", "stencil").fix
    assert "workers" not in sleeps_before_each_step("nanosleep", PYTORCH_KERNEL).fix


def test_short_timed_waits_in_python_are_for_the_gil():
    assert "GIL" in sleeps_before_each_step("pthread_cond_timedwait", PYTORCH_KERNEL).title
    assert "GIL" not in sleeps_before_each_step("pthread_cond_timedwait", "stencil").title


def test_a_server_that_sleeps_between_requests_has_nothing_to_gain():
    found = sleeps_before_each_step("epoll_wait", PYTORCH_KERNEL, "request {}")
    assert "next request" in found.title and (found.gain_ns, found.likely_gain_ns) == (9 * 4 * MS, 0)


def test_a_kernel_of_the_video_decoder_tells_what_the_gap_before_it_was_for():
    def step(sketch, at):
        sketch.kernel(at, at, at + 3 * MS)
        sketch.kernel(at + 7 * MS, at + 7 * MS, at + 10 * MS, "ConvertNV12BLtoNV12")

    assert "video decoder" in finding(loop(step).analyze().summary, "late_host").title


def test_a_wait_for_a_helper_thread_that_launches_is_no_wait_for_the_gpu():
    def step(sketch, at):
        sketch.kernel(at, at, at + 1 * MS)
        asleep(sketch, "pthread_cond_wait", at + 1, at + 9 * MS + 300 * US)
        sketch.kernel(at + 9 * MS - 20 * US, at + 9 * MS - 10 * US, at + 9 * MS, tid=2)

    assert "blocking_calls" not in rules(loop(step).analyze().summary)


def test_work_after_a_wait_goes_to_the_wait_only_if_the_wait_could_have_hidden_it():
    def short_wait(sketch, at):
        sketch.kernel(at, at, at + 1 * MS)
        sketch.call("cudaStreamSynchronize", at + 1, at + 1 * MS)
        sketch.kernel(at + 9 * MS, at + 9 * MS, at + 10 * MS)

    def idle_gains(step):
        findings = loop(step).analyze().summary.findings
        return {found.rule: found.gain_ns for found in findings if found.rule in ("late_host", "blocking_calls")}

    assert idle_gains(wait_then_work) == {"blocking_calls": 10 * 2 * MS}
    assert idle_gains(short_wait) == {"late_host": 10 * 8 * MS}


def test_batches_of_a_host_that_runs_ahead_do_not_queue():
    sketch = Sketch()
    for number in range(20):
        sketch.range("ExecutionContext::enqueue", number * US, number * US + 900)
        sketch.kernel(number * US + 1, number * MS + 2, (number + 1) * MS + 2)
    summary = sketch.analyze().summary
    assert summary.requests.terms_ns["queue"] > 0 and "queueing" not in rules(summary)


@pytest.mark.parametrize(
    ("kernel", "call", "said", "not_said"),
    [
        ("stencil", "cudaMalloc", "cudaMallocAsync", "torch"),
        (PYTORCH_KERNEL, "cudaMalloc", "expandable_segments", "cudaMallocAsync"),
        ("stencil", "hipMalloc", "hipMallocAsync", "cuda"),
        ("stencil", "cudaMallocAsync", "ReleaseThreshold", "use a pool"),
        ("stencil", "cudaHostRegister", "Pin the buffers once", "pool"),
    ],
)
def test_advice_is_in_the_words_of_the_stack(kernel, call, said, not_said):
    def step(sketch, at):
        sketch.kernel(at, at, at + 3 * MS, kernel)
        sketch.call(call, at + 3 * MS, at + 7 * MS)
        sketch.kernel(at + 7 * MS, at + 7 * MS, at + 10 * MS, kernel)

    fix = finding(loop(step).analyze().summary, "allocation").fix
    assert said in fix and not_said not in fix


def test_the_gap_before_a_backward_pass_goes_to_the_steps_own_thread():
    def step(sketch, at):
        sketch.kernel(at, at, at + 3 * MS)
        sketch.range("log the loss", at + 3 * MS, at + 7 * MS)
        asleep(sketch, "pthread_cond_wait", at, at + 7 * MS, tid=2)
        sketch.kernel(at + 7 * MS, at + 7 * MS, at + 10 * MS, "sm80_xmma_wgrad_implicit_gemm", tid=2)

    found = finding(loop(step).analyze(request=r"step \d+").summary, "late_host")
    assert found.title.endswith("is in log the loss") and found.gain_ns == 10 * 4 * MS


@pytest.mark.parametrize("name", ["upload_data", "omp target data", "thread_data", "metadata_load", "decode"])
def test_a_name_that_only_resembles_a_loaders_or_a_decoders_tells_nothing(name):
    assert of_range(name) is None


@pytest.mark.parametrize(
    ("innermost", "doing"),
    [
        ("<built-in function len>", "runs log_metrics (train.py:12)"),
        ("<built-in function sleep>", "sleeps, in log_metrics (train.py:12)"),
        ("<built-in method acquire of _thread.lock object at 0x7f00>", "waits for another thread, in log_metrics"),
    ],
)
def test_python_frames_name_the_programs_own_function_and_what_it_waits_for(tmp_path, innermost, doing):
    def event(category, name, start_ms, length_ms, **args):
        times = {"ts": 1000 * start_ms, "dur": 1000 * length_ms}
        return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "args": args} | times

    events = []
    for step, at in enumerate(range(10, 60, 10)):
        events.append(event("user_annotation", f"ProfilerStep#{step}", at, 10))
        for start in (at, at + 7):
            events.append(event("cuda_runtime", "cudaLaunchKernel", start, 0.005, correlation=start))
            events.append(event("kernel", "k", start + 0.01, 2.99, correlation=start, device=0, stream=7))
        frames = ("train.py(12): log_metrics", "torch/utils/_contextlib.py(117): decorate_context", innermost)
        events += [
            event("python_function", name, at + 3 + depth / 10, 3.9 - depth / 5) for depth, name in enumerate(frames)
        ]
    path = tmp_path / "run.pt.trace.json"
    path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    found = finding(tracekit.analyze(path).summary, "late_host")
    assert found.title.startswith(f"The GPU idles while the host {doing}") and found.gain_ns == 5 * 4 * MS
