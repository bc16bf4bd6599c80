"""PyTorch profiler traces: real ones against plain arithmetic, and the format's traps one at a time."""

import gzip
import json
import re

import pyarrow as pa
import pytest

import tracekit
from tests import needs
from tests.pytorch_trace import event, recording_text, text_of
from tests.sketch import save, terms
from tracekit.read.listing import expand, is_summary_file
from tracekit.simulate.faults import pipeline
from tracekit.trace.schemas import SCHEMAS

REAL = [path.name.split(".")[0] for path in sorted(needs.SHARED.glob("data/kineto/*.json.gz"))] or ["no-real-traces"]
# What the nsys capture of a simulation holds, and a PyTorch trace cannot.
ONLY_IN_NSYS = (
    *(f"DROP TABLE IF EXISTS {table}" for table in ("OSRT_API", "COMPOSITE_EVENTS", "CUDA_GPU_MEMORY_USAGE_EVENTS")),
    "UPDATE TARGET_INFO_GPU SET asyncEngines = NULL, memoryBandwidth = NULL, maxBlocksPerSm = NULL",
)


def launch(at, correlation=1, call="cudaLaunchKernel", category="kernel", name="k", **args):
    return [
        event("cuda_runtime", call, at, at + 5, correlation=correlation),
        event(category, name, at + 10, at + 30, 0, 7, **{"device": 0, "stream": 7, "correlation": correlation} | args),
    ]


def rows(table, *columns):
    return [tuple(row.values()) for row in table.select(columns).to_pylist()]


@pytest.fixture
def load(tmp_path):
    def load(content, **metadata):
        content = text_of(content, **metadata) if isinstance(content, list) else content
        (path := tmp_path / "run.json").write_bytes(content.encode() if isinstance(content, str) else content)
        return tracekit.load(path)

    return load


@pytest.mark.parametrize("name", REAL)
def test_a_real_trace_gives_its_expected_times_and_nothing_personal(name):
    expected = json.loads(needs.real_file("kineto/expected.json").read_text())[name]
    trace = tracekit.load(needs.real_file(f"kineto/{name}.pt.trace.json.gz"))
    result = tracekit.analyze(trace)
    assert {str(device.id): device.time_ns for device in result.summary.devices} == expected["device_time_ns"]
    assert result.summary.capture.counts.kernels == expected["kernels"]
    assert (
        sum(text.startswith("ProfilerStep#") for text in trace.ranges["name"].to_pylist()) == expected["profiler_steps"]
    )

    assert not re.findall(r"nsys|NVTX|--cuda-|--sample|--trace", result.to_json() + result.to_markdown())

    # Every output is made from these tables and this record.
    texts = [repr(trace.info), result.to_json(), result.to_markdown()]
    for table, schema in SCHEMAS.items():
        read = getattr(trace, table)
        read.validate(full=True)
        assert read.schema == schema
        texts += [
            str(column.chunk(0).dictionary.to_pylist())
            for column in read.columns
            if pa.types.is_dictionary(column.type)
        ]
    assert not re.findall(rf"{needs.SECRET}|/home/|/sgl-workspace|torchinductor_root|anaconda3|moca/", "".join(texts))


@pytest.mark.parametrize("fault", ["pageable", "event_wait", "slow_host"])
def test_one_workload_reads_the_same_in_both_formats(load, fault):
    recording = pipeline(fault, steps=12)
    nsys = tracekit.analyze(save(recording, *ONLY_IN_NSYS))
    pytorch = tracekit.analyze(load(recording_text(recording)))

    def findings(result):
        return [(found.rule, found.gain_ns, found.likely_gain_ns) for found in result.summary.findings]

    assert terms(pytorch) == terms(nsys)
    assert pytorch.summary.verdict == nsys.summary.verdict
    assert findings(pytorch) == findings(nsys) != []
    predictions = [result.whatif(pin_memory=True, speedup={"layer_1": 2}) for result in (pytorch, nsys)]
    assert predictions[0].predicted_ns == predictions[1].predicted_ns < predictions[1].observed_ns


@pytest.mark.parametrize("origin", [7_889_237_999_999_001, 2**43 * 1000 + 1, 1_712_867_402_305_721_777])
def test_times_are_exact_to_the_nanosecond(load, origin):
    offsets = [0, 1_001, 2_499, 3_500, 4_999]
    trace = load([made for number, at in enumerate(offsets) for made in launch(origin + at, number)])
    assert rows(trace.operations, "start_ns", "end_ns") == [(at + 10, at + 30) for at in offsets]


def test_the_start_is_an_epoch_time_with_or_without_a_base(load):
    assert load(launch(5_000), baseTimeNanoseconds=17 * 10**17).info.start_epoch_ns == 17 * 10**17 + 5_000
    assert load(launch(17 * 10**17)).info.start_epoch_ns == 17 * 10**17
    assert load(launch(5_000)).info.start_epoch_ns is None


def test_copies_take_their_direction_and_memory_from_their_names(load):
    names = [
        "Memcpy HtoD (Pageable -> Device)",
        "Memcpy DtoH (Device -> Host)",
        "Memcpy PtoP (Device -> Device)",
        "CopyHostToDevice",
    ]
    trace = load(
        [made for at, name in enumerate(names) for made in launch(100 * at, at, category="gpu_memcpy", name=name)]
    )
    assert rows(trace.operations, "name", "kind", "source", "destination") == [
        ("memcpy host to device", "transfer_in", "pageable", "device"),
        ("memcpy device to host", "transfer_out", "device", "unknown"),
        ("memcpy peer to peer", "communication", "device", "device"),
        ("memcpy host to device", "transfer_in", "unknown", "unknown"),
    ]


def test_an_amd_gpu_gets_no_nvidia_facts_and_its_grids_are_in_blocks(load):
    shape = {"grid": [1024, 1, 1], "block": [256, 1, 1], "device": 9}
    trace = load(launch(0, 1, "hipExtModuleLaunchKernel", **shape) + launch(100, 2, "hipLaunchKernel", **shape))
    assert trace.operations["grid_x"].to_pylist() == [4, 1024]
    assert trace.calls["role"].to_pylist() == ["launch", "launch"]
    assert rows(trace.devices, "device", "vendor", "sm_count", "compute_major", "pcie_generation") == [
        (9, "amd", 80, None, None)
    ]


def test_ranges_have_their_category_and_operators_their_inputs(load):
    inputs = {"Input_Dims": [[2, 3], [3, 4]], "Input_type": ["float", "float"], "Sequence_number": 8}
    trace = load(
        [
            event("cpu_op", "aten::mm", 20, 30, **inputs),
            event("python_function", "nn.Module: Linear_0", 10, 40),
            event("user_annotation", "ProfilerStep#3", 0, 50, finished=False),
            event("gpu_user_annotation", "ProfilerStep#3", 0, 50, 0, 7),
        ]
    )
    assert rows(trace.ranges, "name", "category", "end_ns", "shapes", "input_types", "sequence") == [
        ("ProfilerStep#3", "annotation", None, None, None, None),
        ("nn.Module: Linear_0", "module", 40, None, None, None),
        ("aten::mm", "operator", 30, "[[2,3],[3,4]]", '["float","float"]', 8),
    ]
    assert len(trace.operations) == 0


def test_the_first_schema_mixes_annotations_with_operators_and_gives_them_stacks(load):
    stack = "/home/ann/lib/python3.7/site-packages/torch/nn/linear.py(9): forward;/home/ann/train.py(54): <module>"
    trace = load(
        [
            event("Operator", "ProfilerStep#6", 0, 90, tid="25"),
            event("Operator", "aten::linear", 10, 50, tid="25", Call_stack=stack),
            event("Operator", "aten::mm", 20, 40, tid="25", Call_stack=stack),
            event("Operator", "ReluBackward1", 60, 70, tid="25"),
        ]
    )
    assert rows(trace.ranges, "category", "tid") == [("annotation", 25)] + [("operator", 25)] * 3
    assert rows(trace.python_frames, "file", "line", "start_ns", "end_ns") == [
        ("train.py", 54, 10, 50),
        ("linear.py", 9, 10, 50),
    ]


@pytest.mark.parametrize(
    ("label", "frame"),
    [
        ("/home/ann/secret project/train.py(12): main", ("main", "train.py", 12, None)),
        ("C:\\Users\\ann\\train.py(12): main", ("main", "train.py", 12, None)),
        ("torch/utils/data/dataloader.py(701): __next__", ("__next__", "dataloader.py", 701, "torch")),
        ("/opt/lib/python3.12/site-packages/inhouse/io.py(3): get", ("get", "io.py", 3, "site-packages")),
        ("multiprocessing/queues.py(98): get", ("get", "queues.py", 98, "python")),
        ("<built-in method acquire of _thread.lock object at 0x7f3a>", ("lock.acquire", None, None, "python")),
    ],
)
def test_python_frames_lose_their_folders(load, label, frame):
    assert rows(load([event("python_function", label, 0, 9)]).python_frames, "name", "file", "line", "package") == [
        frame
    ]


def test_a_collective_has_its_group_and_size(load):
    facts = {"Collective_name": "allreduce", "Process_Group_Name": "0", "Group_size": 8, "dtype": "BFloat16"}
    trace = load(launch(0, In_msg_nelems=10, Out_msg_nelems=80, **facts), distributedInfo={"rank": 3, "world_size": 8})
    assert rows(trace.collectives, "name", "group", "group_size", "bytes") == [("allreduce", "0", 8, 160)]
    assert (trace.info.rank, trace.info.world_size) == (3, 8)


def test_threads_whose_ids_do_not_fit_stay_apart(load):
    tids = [140_000_000_000_001, 140_000_000_000_001 + 2**32, -549_452_224, "worker"]
    trace = load([event("cpu_op", "aten::mm", 0, 9, tid=tid) for tid in tids])
    assert len(set(trace.ranges["tid"].to_pylist())) == 4


def test_what_the_profiler_prints_wrongly_does_not_refuse_the_file(load):
    events = (
        launch(10**15, name="caf~", memory_bandwidth="INF")
        + launch(10**15 + 100, 2, name="a|b")
        + launch(10**15 + 200, 3)
    )
    events[-1]["ts"] = events[-1]["dur"] = 0
    events.append({"ph": "X", "cat": "kernel", "ts": "never"})
    trace = load(text_of(events).encode().replace(b'"INF"', b"inf").replace(b"~", b"\xe9").replace(b"|", b"\n"))
    assert rows(trace.operations, "name", "start_ns", "damaged") == [
        ("caf\N{REPLACEMENT CHARACTER}", 10, False),
        ("a b", 110, False),
        ("k", 200, True),
    ]
    assert [notice.code for notice in trace.info.notices] == ["damaged_records"]


def test_a_trace_that_is_cut_anywhere_says_so(load):
    text = text_of(launch(0, grid=[1, 1, 1], finished=True, note=None))
    for length in range(text.index("deviceProperties"), len(text), 3):
        with pytest.raises(tracekit.InputError, match="cut short"):
            load(text[:length])
    with pytest.raises(tracekit.InputError, match="cut short"):
        load(gzip.compress(text.encode())[:-20])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            '{"traceEvents": [{"ph": "X", "cat": "v8", "name": "gc", "ts": 1, "dur": 1}]}',
            "no readable events of PyTorch's",
        ),
        ('{"traceEvents": [{"ph": "X"},, {}]}', "not valid JSON"),
        ([*launch(0), event("cuda_runtime", "cudaLaunchKernel", 0, 5, pid=2, correlation=1)], "merged from several"),
    ],
)
def test_other_json_is_refused_with_its_reason(load, content, message):
    with pytest.raises(tracekit.InputError, match=message):
        load(content)


def test_a_trace_is_told_from_a_summary_by_its_content(tmp_path):
    text = recording_text(pipeline(steps=12))
    (trace := tmp_path / "trace.json").write_text(text)
    (packed := tmp_path / "rank1.json.gz").write_bytes(gzip.compress(text.encode()))
    (summary := tmp_path / "summary.json").write_text(tracekit.analyze(trace, label={"traceEvents": "["}).to_json())
    assert [is_summary_file(path) for path in (trace, packed, summary)] == [False, False, True]
    assert expand([str(tmp_path)], summaries=True) == [str(packed), str(trace)]
    assert tracekit.diff(summary, packed).summary.verdict == "unchanged"
