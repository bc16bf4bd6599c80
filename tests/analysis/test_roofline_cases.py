"""Made-up ncu exports, each of a kind that was once misread, and the size at which joining once took minutes."""

import subprocess
from pathlib import Path

import pytest

import tracekit
from tests import needs
from tests.sketch import Sketch
from tracekit.analysis.roofline import joining

CASES = needs.ROOT / "tests" / "cases"
HEADER = (
    '"ID","Kernel Name","Block Size","Grid Size","CC","Body Item Label","Metric Name","Metric Unit","Metric Value"\n'
)


def placed(name, **options):
    (kernel,) = tracekit.roofline(CASES / name, **options).summary.kernels
    return kernel


@pytest.fixture
def edited(tmp_path):
    def write(name, old, new):
        (path := tmp_path / name).write_text((CASES / name).read_text().replace(old, new))
        return path

    return write


def test_one_counter_at_zero_does_not_mean_no_work():
    kernel = placed("tensor-counter-only.csv")
    assert (kernel.operations, kernel.intensity, kernel.bound) == (None, None, None)
    assert "sass_thread_inst_executed" in kernel.missing[0]


@pytest.mark.parametrize(("tensor_percent", "operations"), [("0.7", 4e8), ("40", None)])
def test_near_the_memorys_peak_a_kernel_is_memory_bound_whatever_its_tensor_pipe_does(
    edited, tensor_percent, operations
):
    path = edited("idle-tensor-pipe.csv", '"0.7"', f'"{tensor_percent}"')
    kernel = placed(path, peak_compute="60Top/s", peak_bandwidth="2000GB/s")
    assert (kernel.bound, kernel.fraction_of_roof, kernel.operations) == ("memory", pytest.approx(0.9), operations)


def test_a_charts_labels_give_a_roofline_with_no_duration():
    kernel = placed("chart-labels.csv")
    assert (kernel.intensity, kernel.fraction_of_roof, kernel.peak_operations_per_s) == pytest.approx((1, 0.8, 60e12))
    assert (kernel.bound, kernel.missing, kernel.duration_ns, kernel.operations) == ("memory", [], None, None)


def test_the_tensor_charts_labels(edited):
    chart = '"0","gemm","(128, 1, 1)","(512, 1, 1)","9.0","DRAM {} (Op:hgmma Src:bf16 Dst:fp32 Sparsity:off)",{}\n'
    rows = chart.format("Achieved Value", '"Tensor Operations Per Cycle","","300000"')
    rows += chart.format("Roofline", '"Theoretical Tensor Operations","","400000"')
    path = edited("chart-labels.csv", "Section Name", "Body Item Label")
    path.write_text(path.read_text().replace("gemv(float*)", "gemm") + rows)
    kernel = placed(path)
    assert (kernel.precision, kernel.operations_per_s, kernel.peak_operations_per_s) == ("tensor_bf16", 6e14, 8e14)


def test_real_labels_give_what_the_metrics_names_give(tmp_path):
    report = next(Path(needs.ncu()).resolve().parent.glob("extras/samples/*/sobelFloat.ncu-rep"))
    command = [needs.ncu(), "--import", report, "--csv", "--print-details", "all"]
    (path := tmp_path / "labels.csv").write_bytes(
        subprocess.check_output(command, env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"})
    )
    by_label, by_name = placed(path), placed(report)
    assert (by_label.precision, by_label.bound) == (by_name.precision, by_name.bound)
    assert (by_label.operations, by_label.bytes, by_label.fraction_of_roof) == pytest.approx(
        (by_name.operations, by_name.bytes, by_name.fraction_of_roof), rel=0.01
    )


def test_one_counter_covers_fp4_fp6_and_fp8():
    kernel = placed("fp8-b200.csv")
    assert (kernel.precision, kernel.operations) == ("tensor_fp8", pytest.approx(1.8e6 * 1.8e6))
    assert kernel.peak_operations_per_s == pytest.approx(2_424_832 * 1.8e9) and "FP4, FP6, FP8" in kernel.notes[0]
    assert placed("fp8-b200.csv", peak_compute="tensor_fp8=4500Top/s").peak_operations_source == "declared"


def test_counters_for_different_accumulators_add():
    assert placed("mixed-accumulators.csv").operations_per_s == pytest.approx(360e12)


def test_ncu_2026s_counters_give_the_caches_intensities():
    kernel = placed("mixed-accumulators.csv")
    assert (kernel.intensity_l2, kernel.intensity_l1) == pytest.approx((360 / 2, 360 / 4))


def test_an_orin_is_not_told_to_record_a_counter_that_it_lacks():
    text = tracekit.roofline(CASES / "orin.csv").to_markdown()
    assert "--counts" in text and "dram__bytes" not in text.replace("\\", "") and "ncu --set" not in text


def test_a_jetsons_stated_bandwidth_is_no_peak(real):
    kernels = real("jetson-trt-vlm", counts=".=1Gop,1MB").summary.roofline.kernels
    assert {kernel.peak_bytes_per_s for kernel in kernels} == {None}


def test_an_unreadable_metric_is_named(edited):
    assert "'1B0' for dram__bytes.sum" in placed(edited("idle-tensor-pipe.csv", '"180"', '"1B0"')).notes[0]


def test_joining_looks_at_each_name_once(tmp_path, monkeypatch):
    """All are templates of one function, so no index by function alone would do."""
    count = 300
    made = Sketch()
    for number in range(count):
        made.kernel(10 * number, 10 * number + 5, 10 * number + 9, f"void k<{number}, float>(float *)", blocks=8)
    row = '"{0}","void k<{0}, float>","(256, 1, 1)","(8, 1, 1)","7.0","","gpu__time_duration.sum","ns","4"\n'
    (path := tmp_path / "ncu.csv").write_text(HEADER + "".join(map(row.format, range(count))))
    calls = []
    monkeypatch.setattr(joining, "signature", lambda name, real=joining.signature: calls.append(name) or real(name))
    passes = []
    monkeypatch.setattr(
        joining, "kernel_costs", lambda *given, real=joining.kernel_costs: passes.append(1) or real(*given)
    )
    kernels = tracekit.roofline(path, capture=made.save()).summary.kernels
    assert all(kernel.capture.calls == 1 for kernel in kernels) and (len(calls), len(passes)) == (3 * count, 1)
