import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import tracekit
from tests import needs
from tests.sketch import Sketch, warnings
from tracekit.trace.kernel_names import signature

FILES = [
    "long-preamble-fp64",
    "long-bom-sm120",
    "long-details-rules",
    "raw-gemm-a6000",
    "raw-gemm-a6000-base",
    "long-gemm-a6000-all",
    "raw-rmsnorm-h100",
]
KEYS = {
    "flop": "operations",
    "flop_per_s": "operations_per_s",
    "dram_bytes": "bytes",
    "dram_bytes_per_s": "bytes_per_s",
    "peak_flop_per_s": "peak_operations_per_s",
    "side": "bound",
}
FMA = "smsp__sass_thread_inst_executed_op_{}fma_pred_on.sum"
PEAKS = {"peak_compute": "10Top/s", "peak_bandwidth": "1TB/s"}


def real_export(name):
    return needs.real_file(f"ncu/{name}.csv")


@pytest.fixture
def export(tmp_path):
    """Writes a long-form file. Each launch is a name, a grid, and metrics as (name, unit, value)."""

    def write(*launches):
        lines = ['"ID","Kernel Name","Block Size","Grid Size","CC","Metric Name","Metric Unit","Metric Value"']
        for number, (name, grid, metrics) in enumerate(launches):
            lines += [
                ",".join(f'"{cell}"' for cell in (number, name, "(256, 1, 1)", f"({grid}, 1, 1)", "7.0", *one))
                for one in metrics
            ]
        (path := tmp_path / "ncu.csv").write_text("\n".join(lines) + "\n")
        return path

    return write


def counters(milliseconds=1, fused=10**9, moved=10**9):
    return [
        ("gpu__time_duration.sum", "msecond", milliseconds),
        (FMA.format("f"), "inst", fused),
        ("dram__bytes.sum", "byte", moved),
    ]


@pytest.mark.parametrize("name", FILES)
def test_every_real_export_gives_the_expected_values_or_names_what_is_missing(cli, name):
    expected = json.loads(needs.real_file("ncu/expected.json").read_text())[f"{name}.csv"]
    (kernel,) = json.loads(cli("roofline", real_export(name), "--json", "-").stdout)["kernels"]
    assert kernel["name"].startswith(expected.pop("kernel"))
    assert kernel["duration_ns"] == pytest.approx(1e9 * expected.pop("duration_s"), rel=0.01)
    lacks = {"expect": "sass_thread_inst_executed", "peaks": "--peak-compute"}
    for key, value in expected.items():
        if key in lacks:
            assert kernel["bound"] is None and lacks[key] in " ".join(kernel["missing"])
        elif key != "kernel_id":
            assert kernel[KEYS.get(key, key)] == (
                value if isinstance(value, str) else pytest.approx(value, rel=0.01)
            ), key


def test_the_gemm_joins_its_capture_where_tuning_it_is_pointless(real):
    result = real("gemm-a6000", ncu=real_export("raw-gemm-a6000"))
    (kernel,) = result.summary.roofline.kernels
    assert kernel.capture.device_share == pytest.approx(0.0117, abs=0.001)
    assert kernel.capture.saving_ns == pytest.approx(0.0233 * 5.72e6, rel=0.02)
    assert result.summary.roofline.link.intensity == pytest.approx(2.147e9 / (3 * 2**32), rel=0.01)
    assert all(
        "1.2% of device time" in text and "almost nothing" in text for text in (result.to_html(), result.to_markdown())
    )


def test_the_data_sheet_of_the_capture_agrees_with_the_makers(real):
    (kernel,) = real("gemm-a6000", counts="matmul=2.147Gop,4.3GB").summary.roofline.kernels
    assert (kernel.peak_operations_per_s, kernel.peak_bytes_per_s) == pytest.approx((38.7e12, 768e9), rel=0.01)
    assert (kernel.counts, kernel.peak_operations_source, kernel.bound) == ("declared", "data sheet", "memory")


def test_declared_operations_and_peaks_complete_an_export():
    declared = {
        "counts": {"gemm": {"operations": "17.2Gop"}},
        "peak_compute": "32.26 TFLOPS",
        "peak_bandwidth": "672GB/s",
    }
    (kernel,) = tracekit.roofline(real_export("long-bom-sm120"), **declared).summary.kernels
    assert (kernel.intensity, kernel.bound) == (pytest.approx(17.2e9 / 44_429_312), "latency")


def test_a_report_opens_through_ncu(tmp_path):
    report = next(Path(needs.ncu()).resolve().parent.glob("extras/samples/*/sobelDouble.ncu-rep"))
    (kernel,) = tracekit.roofline(report).summary.kernels
    assert (kernel.precision, kernel.bound) == ("fp64", "compute")
    (damaged := tmp_path / "cut.ncu-rep").write_bytes(b"not a report")
    with pytest.raises(tracekit.InputError, match="ncu could not open"):
        tracekit.roofline(damaged)


@pytest.mark.parametrize(
    ("metrics", "bound", "fraction"),
    [
        (counters(2), "memory", 0.5),
        (counters(4), "latency", 0.25),
        (counters(1, 4 * 10**9, 10**8), "compute", 0.8),
        (counters(1, 0), "memory", 1),
        (counters(1, 4 * 10**9, 0), "compute", 0.8),
        (counters(0.5), None, 2),
    ],
)
def test_each_bound(export, metrics, bound, fraction):
    (kernel,) = tracekit.roofline(export(("k", 1, metrics)), **PEAKS).summary.kernels
    assert (kernel.bound, kernel.fraction_of_roof) == (bound, pytest.approx(fraction))


def test_tensor_work_has_its_own_roof_and_is_never_taken_for_none(export):
    stem = "sm__ops_path_tensor_{}.sum"
    tensor = [("sm__cycles_elapsed.avg.per_second", "Ghz", 1)]
    for counter, peak in (("src_fp16", 800_000), ("op_hgmma_src_fp16_sparsity_off", 400_000)):
        tensor += [(stem.format(counter), "", 3 * 10**11), (stem.format(counter) + ".peak_sustained", "", peak)]
    busy = [("sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active", "%", 70)]
    path = export(("a", 1, counters(moved=10**8) + tensor + busy), ("b", 1, counters(moved=10**8) + busy))
    counted, uncounted = tracekit.roofline(path, peak_bandwidth="1TB/s", peak_compute="fp32=10Top/s").summary.kernels
    assert (counted.precision, counted.operations, counted.fraction_of_roof) == (
        "tensor_fp16",
        3e11,
        pytest.approx(0.75),
    )
    assert (uncounted.bound, uncounted.missing) == (None, ["sm__ops_path_tensor_*.sum"])


def test_kernels_join_by_template_and_shape(export):
    made = Sketch()
    for step in range(4):
        at = step * 10**7
        made.range(f"step {step}", at, at + 8 * 10**6)
        made.kernel(at + 1, at + 10**6, at + 3 * 10**6, "void ns::k<float, (int)4>(T1 *)", blocks=8)
        made.kernel(at + 2, at + 3 * 10**6, at + 7 * 10**6, "void ns::k<float, (int)4>(T1 *)", blocks=16)
    launches = [("void k<float, 4>(float *)", 16), ("void k<double, 4>(double *)", 8), ("k", 8), ("k", 32)]
    path = export(*((name, grid, counters(2)) for name, grid in launches))
    kernels = tracekit.roofline(path, capture=made.save(), **PEAKS).summary.kernels
    assert [one.capture and (one.capture.request_share, one.capture.saving_ns) for one in kernels] == [
        (0.5, 2e6),
        None,
        (0.25, 1e6),
        None,
    ]
    assert "other shapes" in kernels[3].notes[0]
    assert {"ncu_not_joined", "counts_unmatched"} <= warnings(
        made.analyze(ncu=export(("z", 1, counters())), counts="y=1op")
    )


def test_nsys_and_ncu_spell_one_signature():
    ours = "void at::native::<unnamed>::cat<at::native::Add<float>, (unsigned int)4, (bool)1>(T1 *, int)"
    assert (
        signature(ours)
        == signature("void unnamed>::cat<Add<float>, 4U, true>(float *, int)")
        == ("cat", "<Add<float>,4,1>")
    )


def test_a_locale_with_decimal_commas_gives_the_same_figures(tmp_path):
    text = real_export("long-preamble-fp64").read_text()
    swapped = re.sub(r'"[\d,.]+"$', lambda cell: cell[0].translate({44: 46, 46: 44}), text, flags=re.M)
    (path := tmp_path / "de.csv").write_text(swapped)
    assert (
        swapped != text
        and tracekit.roofline(path).summary.kernels
        == tracekit.roofline(real_export("long-preamble-fp64")).summary.kernels
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-3], "cut short"),
        (lambda text: text.replace("msecond", "fortnight"), "unknown unit"),
        (lambda text: text.replace('"1"\n', '"1,234"\n'), "--decimal"),
        (lambda text: "==ERROR== ERR_NVGPUCTRPERM - no permission\n", "ERR_NVGPUCTRPERM"),
        (lambda text: text.replace('"ID"', '"Invocations"'), "--print-summary"),
        (lambda text: text.partition("\n")[0], "lists no kernel"),
    ],
)
def test_a_damaged_export_is_refused(export, damage, message):
    path = export(("k", 1, counters()))
    path.write_text(damage(path.read_text()))
    with pytest.raises(tracekit.InputError, match=message):
        tracekit.roofline(path)


@pytest.mark.parametrize("name", ["vecadd-serial", "vecadd-streamed"])
def test_gpu_activity_agrees_with_plain_sql(real, unpacked, name):
    during = {one.name: one.shares for one in real(name).summary.gpu_activity.during}
    with closing(sqlite3.connect(unpacked(name))) as database:
        database.execute(
            "CREATE TABLE rx AS SELECT timestamp, value FROM GPU_METRICS JOIN TARGET_INFO_GPU_METRICS USING "
            "(typeId, metricId) "
            "WHERE metricName = 'PCIe RX Throughput'"
        )
        database.execute("CREATE INDEX by_time ON rx (timestamp)")
        query = (
            "SELECT avg(value) FROM CUPTI_ACTIVITY_KIND_MEMCPY JOIN rx ON timestamp BETWEEN start AND end WHERE "
            "copyKind = 1"
        )
        assert during["transfer_in"]["pcie_in"] == pytest.approx(database.execute(query).fetchone()[0] / 100, abs=0.03)
    kernel = real(name).summary.gpu_activity.during[0]
    assert kernel.blurred if name == "vecadd-streamed" else kernel.shares["sm"] > 0.8


@pytest.mark.parametrize("pipe", ["sm__pipe_tensor_cycles_active", "sm__inst_executed_pipe_fma_type_fp16"])
def test_a_busy_pipe_without_counters_is_neither_idle_nor_fp32(export, pipe):
    path = export(("k", 1, [*counters(fused=0), (f"{pipe}.avg.pct_of_peak_sustained_active", "%", 70)]))

    def placed(**options):
        peaks = {"peak_bandwidth": "2TB/s", "peak_compute": ["fp32=10Top/s", "fp16=20Top/s"]}
        return tracekit.roofline(path, **peaks, **options).summary.kernels[0]

    assert (placed().operations, placed().bound) == (None, None)
    assert placed(counts="k=15Gop").missing == ["a precision (--counts)"]
    assert placed(counts="k=15Gop,fp16").fraction_of_roof == pytest.approx(0.75)


def test_unlike_launches_are_noted_and_promise_no_saving(export):
    made = Sketch()
    made.kernel(1, 10, 10**5, blocks=8)
    path = export(("k", 8, counters(2)), ("k", 8, counters(20)))
    (kernel,) = tracekit.roofline(path, capture=made.save(), **PEAKS).summary.kernels
    assert kernel.capture.saving_ns is None and "10-fold" in kernel.notes[0] and "under ncu" in kernel.notes[-1]


@pytest.mark.parametrize("written", ["1\u2019000\u2019000\u2019000", "1,00,00,00,000", "1 000 000 000"])
def test_digits_grouped_in_other_ways(export, written):
    assert tracekit.roofline(export(("k", 1, counters(moved=written)))).summary.kernels[0].bytes == 10**9
