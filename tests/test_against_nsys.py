"""The real nsys as a reference, and as a recorder."""

import csv
import io
import re
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

import tracekit
from tests import needs
from tests.sketch import details

REPORTS = ("cuda_gpu_kern_sum", "cuda_gpu_mem_time_sum", "cuda_gpu_mem_size_sum", "cuda_api_sum")
PROGRAM = """
import threading, time, nvtx
for number in range(4):
    request = nvtx.start_range("serve", domain="shop", payload=100 + number)
    with nvtx.annotate("prepare", domain="shop"):
        time.sleep(0.01)
    closer = threading.Thread(target=nvtx.end_range, args=(request,))
    closer.start()
    closer.join()
"""


def nsys(*words):
    return subprocess.run([needs.nsys(), *map(str, words)], check=True, capture_output=True, text=True).stdout


def stats(path, *reports):
    nsys("stats", "-q", "-f", "csv", "-r", ",".join(reports), "-o", path.parent / "stats", path)
    files = [path.parent / f"stats_{report}.csv" for report in reports]
    return [list(csv.DictReader(io.StringIO(file.read_text()))) if file.exists() else [] for file in files]


def timings(rows, name_of, count_column):
    """(count, total, least, greatest) by name."""
    grouped = defaultdict(list)
    for row in rows:
        grouped[name_of(row)].append(
            [int(row[column]) for column in (count_column, "Total Time (ns)", "Min (ns)", "Max (ns)")]
        )
    return {
        name: tuple(
            combine(column) for combine, column in zip((sum, sum, min, max), zip(*parts, strict=True), strict=True)
        )
        for name, parts in grouped.items()
    }


def ours(frame):
    return {
        name: tuple(figures) for name, *figures in frame.select("name", "count", "total_ns", "min_ns", "max_ns").rows()
    }


def copy_name(row):
    return row["Operation"].removeprefix("[CUDA ").removesuffix("]").lower().replace("-", " ")


def assert_summaries_agree(path):
    kernels, copy_times, copy_sizes, calls = stats(path, *REPORTS)
    result = tracekit.analyze(path)
    assert kernels and copy_times and calls
    assert ours(result.kernels.filter(graph=False)) == timings(kernels, lambda row: row["Name"], "Instances")
    assert ours(result.copies) == timings(copy_times, copy_name, "Count")
    assert ours(result.calls) == timings(calls, lambda row: re.sub(r"(_v\d+|_ptsz)+$", "", row["Name"]), "Num Calls")
    megabytes = {copy_name(row): float(row["Total (MB)"]) for row in copy_sizes}
    assert {name: size / 1e6 for name, size in result.copies.select("name", "bytes").rows()} == pytest.approx(
        megabytes, abs=0.00051
    )


@pytest.mark.parametrize(
    "name",
    [
        "trtexec-vgg16",
        "nccl-ddp-dali",
        "jetson-trt-vlm",
        "moe-offload-2gpu",
        "mpi-4proc-p2p",
        "um-migrations",
        "windows-cuda",
    ],
)
def test_summaries_equal_nsys_stats(unpacked, name):
    assert_summaries_agree(unpacked(name))


def test_nsys_stats_reads_the_simulated_sample(tmp_path):
    (path := tmp_path / "orchid.sqlite").write_bytes((needs.ROOT / "sample_traces" / "orchid.sqlite").read_bytes())
    assert_summaries_agree(path)


def test_requests_end_where_nsys_projects_their_ranges(unpacked):
    path = unpacked("mnist-1-baseline")
    rows = [row for row in stats(path, "nvtx_gpu_proj_trace")[0] if re.fullmatch(r":?Batch \d+", row["Name"])]
    ends = [
        max(int(row[f"{side} Start (ns)"]) + int(row[f"{side} Duration (ns)"]) for side in ("Orig", "Projected"))
        for row in rows
    ]
    table = tracekit.analyze(path, scope="range", attribution="thread").requests
    assert (table["start_ns"] + table["latency_ns"]).to_list() == sorted(ends)


@pytest.mark.parametrize(
    ("name", "unit", "ranges"),
    [
        ("nccl-ddp-dali", r"step \d+", r"forward|optimizer|ncclGroupEnd"),
        ("trtexec-vgg16", "ExecutionContext::enqueue", r"/.*"),
    ],
)
def test_kernel_time_by_range_equals_nsys(unpacked, name, unit, ranges):
    """nsys counts only the launches of a range's own thread, and these ranges have no others."""
    path = unpacked(name)
    theirs = Counter()
    for row in stats(path, "nvtx_kern_sum")[0]:
        theirs[row["NVTX Range"].partition(":")[2]] += int(row["Total Time (ns)"])
    tree = Counter()
    for label, kernel_ns in tracekit.analyze(path, request=unit).range_tree.select("name", "kernel_ns").rows():
        tree[label] += kernel_ns
    expected = {label: time for label, time in theirs.items() if re.fullmatch(ranges, label)}
    assert len(expected) >= 3 and {label: tree[label] for label in expected} == expected


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    nsys(
        "profile",
        "--trace=nvtx,osrt",
        "--sample=none",
        "--cpuctxsw=none",
        "-o",
        folder / "run",
        sys.executable,
        "-c",
        PROGRAM,
    )
    return folder / "run.nsys-rep"


def test_reports_on_a_fresh_recording(cli, tmp_path, recorded):
    assert cli("report", recorded, "--requests-out", "requests.csv").exit_code == 0
    rows = list(csv.DictReader(io.StringIO((tmp_path / "requests.csv").read_text())))
    assert [(row["id"], row["name"], row["truncated"]) for row in rows] == [
        (str(100 + n), "serve", "false") for n in range(4)
    ]
    assert all(int(row["latency_ns"]) > 10_000_000 for row in rows)
    assert [path.name for path in recorded.parent.iterdir()] == ["run.nsys-rep"]


def test_a_normalised_export_gives_the_same_answer(tmp_path, recorded):
    nsys("export", "--type=sqlite", "--ts-normalize=true", "-o", tmp_path / "absolute.sqlite", recorded)
    trace = tracekit.load(recorded)
    served = [row for row in trace.ranges.to_pylist() if row["name"] == "serve"]
    assert served and all(row["domain"] == "shop" and row["end_tid"] != row["tid"] for row in served)
    relative, absolute = tracekit.analyze(trace), tracekit.analyze(tmp_path / "absolute.sqlite")
    assert absolute.requests.equals(relative.requests)
    assert details(absolute, "host_pre") == details(relative, "host_pre")


def test_a_damaged_report_file_is_refused(tmp_path, recorded):
    (tmp_path / "cut.nsys-rep").write_bytes(recorded.read_bytes()[:2000])
    with pytest.raises(tracekit.InputError, match="nsys could not open"):
        tracekit.load(tmp_path / "cut.nsys-rep")
