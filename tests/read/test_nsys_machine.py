"""What an nsys capture says of its GPUs, its bad rows, MPI and host callbacks."""

import pytest

import tracekit
from tests import needs
from tests.sketch import IN, Sketch, steady_steps
from tracekit.align.events.activity import Activity
from tracekit.schema.vocabulary import Kind
from tracekit.trace.roles import Role

KERNELS, CALLS, MEMSETS = (f"CUPTI_ACTIVITY_KIND_{name}" for name in ("KERNEL", "RUNTIME", "MEMSET"))
ORDINALS = "CREATE TABLE TARGET_INFO_CUDA_DEVICE (pid, cudaId, gpuId, uuid, numMultiprocessors)"


def case(name):
    return tracekit.load(needs.ROOT / "tests" / "cases" / f"{name}.sqlite.gz")


def rows(table, *columns):
    return [tuple(row.values()) for row in table.select(columns).to_pylist()]


@pytest.mark.parametrize(
    "change",
    [
        "end = 0",
        "start = 0",
        "start = 0, end = 0",
        "start = -5000000000, end = -5000000000",
        "end = NULL",
        "start = 'soon'",
        "end = 1 << 62",
        "start = 1 << 60, end = (1 << 60) + 40",
        "deviceId = -1",
        "deviceId = 1 << 40",
    ],
)
def test_one_impossible_kernel_becomes_an_instant_at_its_launch(change):
    trace = steady_steps(3).load(f"UPDATE {KERNELS} SET {change} WHERE rowid = 2")
    assert rows(trace.operations, "start_ns", "end_ns", "device", "damaged") == [
        (15, 55, 0, False),
        (110, 110, 0, True),
        (215, 255, 0, False),
    ]
    assert (trace.info.start_ns, trace.info.end_ns) == (0, 260)


def test_a_call_with_no_start_is_left_out_with_a_warning():
    trace = steady_steps(3).load(f"UPDATE {CALLS} SET start = NULL WHERE rowid = 2")
    assert trace.calls["start_ns"].to_pylist() == [10, 210]
    assert [notice.code for notice in trace.info.notices] == ["damaged_records"]


def test_a_capture_of_one_call_lasts_as_long_as_its_recording():
    capture = tracekit.analyze(case("one-call")).summary.capture
    assert capture.end_ns - capture.start_ns == 60 * 10**9


def two_ranks(*ordinals):
    """Two processes whose events both say device 0, on a machine with the GPUs 0 and 1."""
    sketch = steady_steps(2, pid=2, sketch=steady_steps(1, pid=1))
    sketch.stream(9, 2, pid=3, device=1)
    return sketch.load(ORDINALS, *(f"INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES {row}" for row in ordinals))


def test_ranks_that_each_see_one_gpu_are_on_different_ones():
    trace = two_ranks((1, 0, 1, "", 80), (2, 0, 0, "", 80))
    assert rows(trace.operations, "pid", "device") == [(2, 0), (2, 0), (1, 1)]
    assert rows(trace.devices, "device", "bus_id") == [(0, "0000:01:00.0"), (1, "0000:02:00.0")]


def test_an_ordinal_on_which_all_processes_agree_is_kept_with_its_true_gpu():
    trace = two_ranks((1, 0, 1, "", 80), (2, 0, 1, "", 80))
    assert set(trace.operations["device"].to_pylist()) == {0}
    assert rows(trace.devices, "device", "bus_id") == [(0, "0000:02:00.0"), (1, "0000:01:00.0")]


def test_a_real_program_on_its_device_0_ran_on_the_gpu_that_nsys_lists_last():
    device = tracekit.load(needs.real_capture("nccl-ddp-dali")).devices.to_pylist()[0]
    assert (device["device"], device["bus_id"]) == (0, "0000:03:00.0")


def test_mig_slices_are_gpus_of_their_own_size():
    trace = two_ranks((1, 0, 0, "MIG-a", 14), (2, 0, 0, "MIG-b", 28))
    assert rows(trace.operations, "pid", "device", "sm_count") == [(1, 0, 14), (2, 2, 28), (2, 2, 28)]


def test_a_green_context_has_its_own_multiprocessors():
    assert set(case("green-context").operations["sm_count"].to_pylist()) == {16}


@pytest.mark.parametrize(
    ("model", "discrete", "link"),
    [
        ("NVIDIA GH200 480GB", 1, "nvlink_c2c"),
        ("NVIDIA GB200", 1, "nvlink_c2c"),
        ("NVIDIA H200", 1, "pcie"),
        ("A future module", 0, "integrated"),
    ],
)
def test_the_link_to_the_host(model, discrete, link):
    trace = steady_steps().load(
        f"UPDATE TARGET_INFO_GPU SET name = '{model}', computeMajor = 9",
        f"ALTER TABLE TARGET_INFO_GPU ADD COLUMN isDiscrete DEFAULT {discrete}",
    )
    assert rows(trace.devices, "link", "pcie_generation") == [(link, 5 if link == "pcie" else None)]


def test_a_host_callback_has_its_stream_and_its_name():
    callbacks = rows(case("host-function").host_callbacks, "start_ns", "end_ns", "name", "stream")
    assert (len(callbacks), callbacks[0]) == (30, (2_005_000, 4_995_000, "my_callback", 7))


def test_a_call_that_waits_for_many_mpi_requests_counts_once():
    trace = steady_steps().load(
        "INSERT INTO StringIds VALUES (90, 'MPI_Send'), (91, 'MPI_Waitall')",
        "CREATE TABLE MPI_P2P_EVENTS (start, end, globalTid, textId, remoteRank, size)",
        "INSERT INTO MPI_P2P_EVENTS VALUES (60, 70, (1 << 24) + 1, 90, 3, 4096)",
        "CREATE TABLE MPI_START_WAIT_EVENTS (start, end, globalTid, textId, requestHandle)",
        "INSERT INTO MPI_START_WAIT_EVENTS VALUES (70, 90, (1 << 24) + 1, 91, 1), (70, 90, (1 << 24) + 1, 91, 2)",
    )
    assert rows(trace.mpi_calls, "start_ns", "name", "tid", "bytes", "peer") == [
        (60, "MPI_Send", 1, 4096, 3),
        (70, "MPI_Waitall", 1, None, None),
    ]


def test_only_some_synchronous_copies_and_memsets_block():
    sketch = Sketch()
    for at, (record, kind) in enumerate(
        [("copy", IN), ("copy", Kind.DEVICE_MEMORY), ("memset", Kind.DEVICE_MEMORY), ("memset", Kind.DEVICE_MEMORY)]
    ):
        call = sketch.call("cudaMemcpy" if record == "copy" else "cudaMemset", 10 * at, 10 * at + 1)
        sketch.operation(record, kind, None, 10 * at + 1, 10 * at + 5).correlation = call.correlation
    activity = Activity(sketch.load(f"UPDATE {MEMSETS} SET memKind = 1 WHERE rowid = 2"))
    assert activity.call_role.tolist() == [
        Role.BLOCKING_COPY,
        Role.ASYNC_MEMORY,
        Role.ASYNC_MEMORY,
        Role.BLOCKING_MEMSET,
    ]


def test_a_kernel_that_starts_early_owns_only_the_time_after_the_one_before():
    sketch = Sketch()
    for submit, start, end, stream in [
        (0, 10, 90, 7),
        (1, 20, 100, 7),
        (2, 30, 50, 8),
        (3, 40, 60, 7),
        (4, 110, 120, 7),
    ]:
        sketch.kernel(submit, start, end, stream=stream)
    ops = Activity(sketch.load()).ops
    assert ops.own_spans.lengths.tolist() == [80, 10, 20, 0, 10]
    assert ops.spans.lengths.tolist() == [80, 80, 20, 20, 10]


def test_the_newer_power_plugin_names_its_gpus_by_uuid():
    trace = case("plugin-2026")
    sensor = next(sensor for sensor in trace.power_log.sensors if sensor.uuid == trace.devices["uuid"][0].as_py())
    assert sensor.reading == "instant"
    assert {watts for name, watts in rows(trace.power_log.table, "sensor", "watts") if name == sensor.id} == {400}


def test_turing_names_its_tensor_metric_differently():
    trace = steady_steps().load(
        "CREATE TABLE TARGET_INFO_GPU_METRICS (typeId, metricId, metricName)",
        "INSERT INTO TARGET_INFO_GPU_METRICS VALUES (256, 4, 'Tensor Active / FP16 Active [Throughput %]')",
        "CREATE TABLE GPU_METRICS (timestamp, typeId, metricId, value)",
        "INSERT INTO GPU_METRICS VALUES (5, 256, 4, 37)",
    )
    assert rows(trace.gpu_metrics, "device", "metric", "percent") == [(0, "tensor", 37)]
