"""Real captures, against figures that separate scripts worked out."""

import json

import polars as pl
import pytest

import tracekit
from tests import needs
from tests.sketch import warnings
from tracekit.core import arrays, blocks


def expected(name):
    needs.real_capture(name)
    return json.loads(needs.real_file("captures/expected.json").read_text())[name]


@pytest.mark.parametrize("name", needs.CAPTURE_NAMES)
def test_device_time_and_request_terms(real, name):
    wanted = expected(name)
    assert not warnings(real(name)) & {"damaged_records", "clock_offset"}
    assert {str(device.id): device.time_ns for device in real(name).summary.devices} == wanted["device_time_ns"]
    if requests := wanted.get("requests"):
        table = real(name, request=requests["pattern"], scope="range", attribution="thread").requests
        first, sums = table.row(0, named=True), requests["terms_ns"]
        assert (len(table), {term: table[f"{term}_ns"].sum() for term in sums}) == (requests["count"], sums)
        assert (first["start_ns"], first["latency_ns"]) == (
            requests["first"]["start_ns"],
            requests["first"]["latency_ns"],
        )
        assert {term: first[f"{term}_ns"] for term in sums} == requests["first"]["terms_ns"]


@pytest.mark.parametrize("name", needs.CAPTURE_NAMES)
def test_every_capture_reports_and_keeps_its_secret(cli, tmp_path, name):
    path = needs.real_capture(name)
    report = cli("report", path, "--json", "s.json", "--markdown", "s.md", "--requests-out", "r.csv")
    inspection = cli("inspect", path)
    assert (report.exit_code, inspection.exit_code) == (0, 0)
    outputs = [report.output, inspection.output, *(file.read_text() for file in tmp_path.iterdir())]
    assert len(outputs) == 6 and not any(needs.SECRET in text for text in outputs)
    assert ("nsys profile" in " ".join(report.stdout.split())) == (not expected(name)["device_time_ns"])


def owned_names(result):
    return set(result.segments.filter(pl.col("term").is_in(["kernel", "communication"]))["detail"])


def test_tensorrt_requests_own_their_copies(real):
    result = real("trtexec-vgg16")
    assert result.summary.requests.count == 1381
    assert (result.requests["transfer_in_ns"] > 0).all() and (result.requests["transfer_out_ns"] > 0).all()


def test_training_batches_own_their_backward_pass(real):
    result = real("mnist-1-baseline")
    assert result.summary.requests.count == 59
    assert any(
        "wgrad" in name for name in owned_names(result) - owned_names(real("mnist-1-baseline", attribution="thread"))
    )


def test_data_parallel_steps_own_backward_and_nccl_but_not_the_prefetcher(real):
    result = real("nccl-ddp-dali")
    names = " ".join(owned_names(result))
    assert result.summary.requests.count == 59
    assert "wgrad" in names and "ncclKernel" in names and "dali" not in names
    assert result.summary.requests.terms_ns["transfer_in"] == 0
    assert all("DALI" in share.name for share in result.summary.background)


def test_inferred_periods(real):
    windows, ranks = (real(name).summary.requests for name in ("windows-cuda", "mfu-2proc-before"))
    assert (windows.source, windows.basis, windows.count) == ("period", "inferred", 40)
    assert (len(ranks.ranks.each), ranks.period.kernels) == (2, 119)
    assert ranks.cycle_ns.p50 == pytest.approx(16.7e6, rel=0.01)


def test_steps_launched_before_the_capture_do_not_distort_the_cycle(real):
    requests = real("h100-2proc-slice").summary.requests
    assert requests.truncated and requests.cycle_ns.p50 == pytest.approx(29.3e6, rel=0.02)


def test_whole_graph_launches_are_called_out(real):
    assert "opaque_graphs" in warnings(real("jetson-trt-vlm"))


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("fail-unterminated-range", "device_rows_lost", "stopped before"),
        ("fail-wsl-api-only", "device_rows_lost", "WSL2"),
        ("fail-wsl-no-cuda", "cuda_tracing_failed", "newer than nsys"),
        ("trt-centerformer-nvtxonly", "cuda_not_traced", "--trace"),
    ],
)
def test_failed_captures_are_diagnosed(real, name, code, cause):
    summary = real(name).summary
    assert summary.capture.diagnosis.code == code and cause in summary.capture.diagnosis.cause
    assert summary.verdict.latency is None


@pytest.mark.parametrize("name", ["nccl-ddp-dali", "moe-offload-2gpu"])
def test_the_size_of_a_block_changes_nothing(real, monkeypatch, name):
    whole = real(name).to_json()
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 701)
    monkeypatch.setattr(arrays, "_SEARCH_BLOCK", 53)
    assert tracekit.analyze(needs.real_capture(name)).to_json() == whole
