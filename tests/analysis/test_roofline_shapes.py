"""Operations and bytes from operators' shapes. Expected values are worked out by hand, or from the trace's own JSON."""

import gzip
import json
from math import prod

import pytest

import tracekit
from tests import needs
from tests.pytorch_trace import GPU, event, text_of
from tests.sketch import Sketch

MS = 10**6
H100 = GPU | {"name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "numSms": 132}
BF16_GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64"


@pytest.fixture
def traced(tmp_path):
    """The roofline of one operator whose kernel takes 1 ms."""

    def roofline(operator, shapes, arguments=(), gpu=H100, kind="c10::BFloat16", **options):
        inputs = {"Input_Dims": shapes, "Input_type": [kind] * len(shapes), "Concrete_Inputs": list(arguments)}
        events = [
            event("cpu_op", operator, 0, 100, **inputs),
            event("cuda_runtime", "cudaLaunchKernel", 10, 20, correlation=1),
            event("kernel", "k", 30, 30 + MS, pid=0, tid=7, device=0, stream=7, correlation=1),
        ]
        (path := tmp_path / "made.pt.trace.json").write_text(text_of(events, deviceProperties=[gpu]))
        return tracekit.roofline(capture=path, **options).summary.kernels[0]

    return roofline


def convolution(stride, padding, transposed=False, groups=1):
    return ["", "", "", f"[{stride}]", f"[{padding}, {padding}]", "[1, 1]", str(transposed), "[0, 0]", str(groups)]


QKV = [[2, 8, 4, 16], [2, 2, 4, 16], [2, 2, 4, 16]]
FLASH = "aten::_scaled_dot_product_flash_attention"


@pytest.mark.parametrize(
    ("operator", "shapes", "arguments", "operations", "elements"),
    [
        ("aten::mm", [[3, 5], [5, 7]], [], 2 * 3 * 5 * 7, 15 + 35 + 21),
        ("aten::addmm", [[7], [3, 5], [5, 7], [], []], [], 2 * 3 * 5 * 7, 7 + 15 + 35 + 21),
        ("aten::bmm", [[2, 3, 5], [2, 5, 7]], [], 4 * 3 * 5 * 7, 2 * (15 + 35 + 21)),
        ("aten::mv", [[3, 5], [5]], [], 30, 15 + 5 + 3),
        # 8 x 8 becomes 4 x 4.
        ("aten::convolution", [[2, 4, 8, 8], [6, 4, 3, 3]], convolution(2, 1), 2 * 192 * 36, 512 + 216 + 192),
        ("aten::convolution", [[2, 4, 8, 8], [4, 1, 3, 3]], convolution(1, 1, groups=4), 2 * 512 * 9, 512 + 36 + 512),
        # 4 x 4 becomes 8 x 8.
        ("aten::convolution", [[2, 6, 4, 4], [6, 4, 2, 2]], convolution(2, 0, True), 2 * 192 * 16, 192 + 96 + 512),
        (
            "aten::convolution_backward",
            [[2, 6, 4, 4], [2, 4, 8, 8], [6, 4, 3, 3]],
            [*[""] * 7, "False", "", "1", "[False, True, False]"],
            2 * 192 * 36,
            192 + 512 + 216,
        ),
        # 16 heads see 16 pairs of positions, or 10 under a causal mask. Keys and values are shared by four heads.
        (FLASH, QKV, [*[""] * 4, "False"], 16 * 16 * 4 * 16, 2 * 1024 + 2 * 256),
        (FLASH, QKV, [*[""] * 4, "True"], 16 * 10 * 4 * 16, 2 * 1024 + 2 * 256),
        (f"{FLASH}_backward", [QKV[0], *QKV], [*[""] * 11, "True"], 16 * 10 * 10 * 16, 4 * 1024 + 4 * 256),
    ],
)
def test_each_operators_work(traced, operator, shapes, arguments, operations, elements):
    kernel = traced(operator, shapes, arguments)
    assert (kernel.operations, kernel.bytes, kernel.counts, kernel.notes) == (operations, 2 * elements, "shapes", [])


def test_a_known_gpu_has_its_data_sheets_roof_and_others_have_none(traced):
    shapes = [[8192, 4096], [4096, 8192]]
    kernel = traced("aten::mm", shapes)
    assert (kernel.precision, kernel.bound, kernel.peak_operations_source) == ("tensor_bf16", "compute", "data sheet")
    assert kernel.fraction_of_roof == pytest.approx(2 * 8192 * 8192 * 4096 / 989e9)
    for gpu in (GPU, H100 | {"numSms": 16}, H100 | {"name": "NVIDIA H100 80GB HBM3 MIG 7g.80gb"}):
        kernel = traced("aten::mm", shapes, gpu=gpu)
        assert (kernel.peak_operations_per_s, kernel.peak_bytes_per_s, kernel.bound) == (None, None, None)
        assert kernel.operations_per_s == pytest.approx(549.8e12, rel=1e-3)


def test_shapes_that_do_not_fit_give_no_figure(traced):
    with pytest.raises(tracekit.UsageError, match="record_shapes"):
        traced("aten::mm", [[3, 5], [6, 7]])


def test_emit_nvtx_ranges_count_each_call_once_with_all_its_kernels():
    made = Sketch()
    for step in range(3):
        at = step * 10 * MS
        made.range(f"step {step}", at, at + 9 * MS)
        made.range(f"aten::linear, op_id = {step}, sizes = [[64, 32], [16, 32]]", at + 10, at + 500)
        made.range(f"aten::mm, op_id = {step}, sizes = [[64, 32], [32, 16]]", at + 20, at + 400)
        made.kernel(at + 30, at + MS, at + 4 * MS, BF16_GEMM)
        made.kernel(at + 60, at + 4 * MS, at + 5 * MS, "splitKreduce_kernel")
    found = tracekit.roofline(capture=made.save()).summary
    (kernel,) = found.kernels
    assert (kernel.name, kernel.operator, kernel.launches) == (BF16_GEMM, "aten::mm M=64 N=16 K=32", 3)
    assert (kernel.operations, kernel.bytes, kernel.duration_ns) == (2 * 64 * 32 * 16, 2 * (2048 + 512 + 1024), 4 * MS)
    assert found.from_shapes.kernel_share == 1


def operators_of(name, *wanted):
    path = needs.real_file(f"kineto/{name}.pt.trace.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    return path, [
        next(value for key, value in found["args"].items() if key.lower() == "input dims")
        for found in events
        if found.get("name") in wanted
    ]


def test_qwens_matmuls_do_2mnk_operations():
    path, shapes = operators_of("qwen-h100", "aten::mm", "aten::addmm", "aten::bmm")
    matrices = [[size for size in sizes if len(size) > 1] for sizes in shapes]
    matmuls = [kernel for kernel in tracekit.roofline(capture=path).summary.kernels if "mm " in kernel.operator]
    assert sum(kernel.launches for kernel in matmuls) == len(matrices) == 169
    assert sum(kernel.operations * kernel.launches for kernel in matmuls) == sum(
        2 * prod(left) * right[-1] for left, right in matrices
    )


def test_a_convolution_with_no_recorded_stride_has_the_output_that_its_backward_pass_shows():
    path, shapes = operators_of("resnet-2021", "aten::cudnn_convolution_backward")
    expected = {2 * prod(gradient) * prod(weight[1:]) for _, gradient, weight, *_ in shapes}
    kernels = tracekit.roofline(capture=path).summary.kernels
    assert {kernel.operations for kernel in kernels if kernel.operator.startswith("aten::convolution ")} == expected
