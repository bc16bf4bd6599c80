"""The rules that read kernels' names and launch shapes. Each gain is worked out by hand from the sketch."""

import subprocess

import pyarrow as pa
import pytest

import tracekit
from tests import needs
from tests.sketch import Sketch
from tracekit.trace.trace import with_table

US = 1000
STEPS = 4
SGEMM = "ampere_sgemm_128x64_nn"
TF32_CONVOLUTION = "sm80_xmma_fprop_implicit_gemm_tf32f32_tf32f32_f32_nhwckrsc_nhwc_tensor16x8x8_execute_kernel_cudnn"
HALF_GEMM = "ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_nn"
GEMV = "void gemv2T_kernel_val<int, int, float, float, float, 128>(cublasGemvParams<float>)"
TO_NHWC = "void cudnn::ops::nchwToNhwcKernel<__half, __half, float>(Params)"
CAT = "void at::native::CatArrayBatchedCopy<float, unsigned int, 2>(float *)"
SOFTMAX = "void softmax_warp_forward<c10::Half, c10::Half, float, 7, false>(T2 *)"
ROCM_SGEMM = "Cijk_Ailk_Bljk_SB_MT128x64x16_MI16x16x4x1_SN"


def elementwise(work):
    return f"void at::native::vectorized_elementwise_kernel<4, at::native::{work}<c10::Half>>(int)"


def loop(*kernels, gap=0, gpu=("NVIDIA A100", 8, 0)):
    """A GPU-bound loop, whose host launches every step's kernels at once and then waits.

    A kernel is its name, its microseconds, and perhaps its launch shape. `gap` microseconds pass before each one.
    """
    sketch, host, device = Sketch(), 0, 1000
    for step in range(STEPS):
        sketch.range(f"step {step}", host, host + 2 * len(kernels) + 2)
        for name, length, *shape in kernels:
            host += 2
            device += gap * US
            sketch.kernel(host, device, device + length * US, name, **dict(*shape))
            device += length * US
        host += 4
    sketch.call("cudaDeviceSynchronize", host, device + 1)
    name, major, minor = gpu
    described = (
        f"ALTER TABLE TARGET_INFO_GPU ADD COLUMN computeMinor INTEGER DEFAULT {minor};"
        f"UPDATE TARGET_INFO_GPU SET name = '{name}', computeMajor = {major}, smCount = 80"
    )
    trace = sketch.load(described)
    if name.startswith("AMD"):
        devices = pa.Table.from_pylist([{"device": 0, "name": name, "vendor": "amd"}], trace.devices.schema)
        trace = with_table(trace, "devices", devices)
    return tracekit.analyze(trace, request=r"step \d+")


def found(result, rule):
    summary = result.summary
    return [finding for finding in summary.findings + summary.minor_findings if finding.rule == rule]


def gains(finding):
    """The bound and the likely gain, in microseconds a step."""
    return pytest.approx((finding.gain_ns / STEPS / US, finding.likely_gain_ns / STEPS / US), abs=0.5)


def test_full_precision_speeds_each_kind_of_product_by_its_own_factor():
    kernels = (SGEMM, 900), (TF32_CONVOLUTION, 1700), (GEMV, 200), (elementwise("MulFunctor"), 100), ("mine", 50)
    [finding] = found(loop(*kernels), "full_precision")
    # All but the kernel known to be in FP16; and 900 to 300, 1700 to 1000, 200 to 100.
    assert gains(finding) == (2850, 600 + 700 + 100)
    assert finding.whatif == "--class-speedup matmul=2.75 --class-speedup convolution=1.7"
    assert finding.title == "Convolutions run in TF32, not in 16 bits"


@pytest.mark.parametrize(
    ("witness", "gpu", "words"),
    [
        (elementwise("MulFunctor"), ("NVIDIA A100", 8, 0), ["autocast", "bfloat16", "matmul_precision", "accuracy"]),
        (elementwise("relu_backward_kernel"), ("Tesla V100", 7, 0), ["torch.float16", "GradScaler", "converges"]),
        ("__myl_AddMul_0x12", ("NVIDIA A100", 8, 0), ["trtexec --fp16", "accuracy"]),
        ("loop_add_fusion", ("NVIDIA A100", 8, 0), ["jnp.bfloat16"]),
        ("mine", ("NVIDIA A100", 8, 0), ["cublasGemmEx"]),
    ],
)
def test_full_precision_speaks_the_stacks_language(witness, gpu, words):
    [finding] = found(loop((SGEMM, 900), (witness, 10), gpu=gpu), "full_precision")
    assert [word for word in words if word not in finding.fix] == []


@pytest.mark.parametrize(
    ("kernels", "gpu"),
    [
        ([(HALF_GEMM, 900), (SGEMM, 100)], ("NVIDIA A100", 8, 0)),
        ([("ampere_dgemm_64x64_nn", 900)], ("NVIDIA A100", 8, 0)),
        ([(SGEMM, 500), ("solve(double *)", 500)], ("NVIDIA A100", 8, 0)),
        ([("matmul_naive(float *, float *)", 900)], ("NVIDIA A100", 8, 0)),
        ([(SGEMM, 900)], ("GeForce GTX 1080", 6, 1)),
        ([(SGEMM, 900)], ("GeForce GTX 1660", 7, 5)),
    ],
)
def test_low_precision_is_not_advised_where_it_is_used_unwanted_or_absent(kernels, gpu):
    assert found(loop(*kernels, gpu=gpu), "full_precision") == []


def test_layout_conversion_is_bounded_by_the_copies_and_their_launches():
    [finding] = found(
        loop((HALF_GEMM, 700), (TO_NHWC, 200), (elementwise("MulFunctor"), 10), gap=5), "layout_conversion"
    )
    assert gains(finding) == (205, 0.9 * 205)
    assert "channels_last" in finding.fix and finding.whatif == "--class-speedup layout=10"


def test_concatenation_needs_a_larger_share_and_has_its_own_fix():
    [finding] = found(loop((HALF_GEMM, 700), (CAT, 300)), "layout_conversion")
    assert gains(finding) == (300, 150) and "torch.cat" in finding.fix
    assert found(loop((HALF_GEMM, 950), (CAT, 50)), "layout_conversion") == []
    assert found(loop(("transposeNaive(float *)", 900)), "layout_conversion") == []


def test_unfused_elementwise_halves_the_chains_and_bounds_every_pass():
    add, update = elementwise("CUDAFunctor_add"), elementwise("addcdiv_cuda_kernel")
    kernels = (HALF_GEMM, 500), (add, 60), (HALF_GEMM, 500), (add, 100), (update, 200), (HALF_GEMM, 100)
    [finding] = found(loop(*kernels, gap=2), "unfused_elementwise")
    assert gains(finding) == (360 + 3 * 2, 150 + 2)
    assert "torch.compile" in finding.fix and "fused=True" in finding.fix


@pytest.mark.parametrize(
    "kernels",
    [
        [(HALF_GEMM, 500), ("triton_poi_fused_add_0", 300), ("triton_poi_fused_mul_1", 300)],
        [(elementwise("MulFunctor"), 300), (HALF_GEMM, 500), (elementwise("MulFunctor"), 300)],
    ],
)
def test_compiled_or_lone_passes_are_not_unfused(kernels):
    assert found(loop(*kernels), "unfused_elementwise") == []


@pytest.mark.parametrize(
    "softmax",
    [
        [(SOFTMAX, 120)],
        [(elementwise("exp_kernel_cuda"), 70), ("void at::native::reduce_kernel<512, sum_functor<float>>(T3)", 50)],
    ],
)
def test_unfused_attention_loses_the_passes_between_its_two_matmuls(softmax):
    layer = [(HALF_GEMM, 100), (elementwise("MulFunctor"), 30), *softmax, (HALF_GEMM, 80), (HALF_GEMM, 400)]
    [finding] = found(loop(*layer, *layer), "unfused_attention")
    assert gains(finding) == (2 * 330, 2 * 150) and "scaled_dot_product_attention" in finding.fix


@pytest.mark.parametrize(
    "after",
    [
        "void at::native::nll_loss_forward_reduce_cuda_kernel_2d<float>(T1 *)",
        "void at::native::sbtopk::gatherTopK<float>(T1)",
    ],
)
def test_a_loss_or_a_router_is_not_attention(after):
    layer = [(HALF_GEMM, 100), (SOFTMAX, 120), (after, 10), (HALF_GEMM, 80)]
    assert found(loop(*layer, *layer), "unfused_attention") == []


def test_a_classifiers_one_softmax_is_not_attention():
    assert found(loop((HALF_GEMM, 100), (SOFTMAX, 120), (HALF_GEMM, 80)), "unfused_attention") == []


def test_a_dominant_kernel_is_one_whatever_its_template_arguments():
    result = loop(("void sim::stencil<1>(float *)", 300), ("halo", 400), ("void sim::stencil<2>(float *)", 300))
    [finding] = found(result, "dominant_kernel")
    assert gains(finding) == (600, 600 - 600 / 1.25)
    assert finding.fix.endswith("ncu --set full -k regex:stencil -c 3 -o kernel PROGRAM")
    assert finding.whatif == "--speedup stencil=1.25"


def test_the_real_ncu_takes_the_command():
    [finding] = found(loop((elementwise("MulFunctor"), 900)), "dominant_kernel")
    flags = finding.fix.partition(": ncu ")[2].split()[:-1]
    said = subprocess.run([needs.ncu(), *flags, "no-such-program"], capture_output=True, text=True).stdout
    assert "demangled" in flags and "no-such-program" in said and "option" not in said


def test_a_kernel_bound_run_with_no_fault_still_says_where_to_look():
    kernels = [(f"nvjet_tst_{tile}x64_TNN", 210 if tile == 3 else 200) for tile in range(1, 7)]
    [finding] = loop(*kernels, gpu=("NVIDIA H100", 9, 0)).summary.findings
    assert gains(finding) == (210, 210 - 210 / 1.05)
    assert "spread" in finding.title and "matmul 100%" in " ".join(finding.evidence) and "FP8" in finding.fix


def test_a_librarys_dominant_kernel_gives_way_to_its_precision():
    assert [finding.rule for finding in loop((SGEMM, 900)).summary.findings] == ["full_precision"]


@pytest.mark.parametrize("kernel", [ROCM_SGEMM, ROCM_SGEMM.replace("_SB_", "_BBS_"), "my_gemm"])
def test_an_amd_gpu_gets_no_nvidia_advice(kernel):
    result = loop((kernel, 900), gpu=("AMD Instinct MI300X", 9, 4))
    said = " ".join(finding.fix for finding in result.summary.findings)
    assert said and [word for word in ("ncu ", "cuBLAS", "cublas", "TF32", "FP8") if word in said] == []


def test_a_small_grid_is_taken_to_reach_half_of_the_gpu():
    [finding] = found(loop(("serial", 800, {"blocks": 10}), ("wide", 200, {"blocks": 40})), "small_grid")
    # From 10 multiprocessors to 40 of the 80.
    assert gains(finding) == (800, 600) and finding.whatif == "--speedup serial=4"


def test_blocks_that_fill_a_quarter_of_a_warp_waste_the_rest():
    [finding] = found(loop(("thin", 800, {"threads": 8}), ("full", 200, {"threads": 32})), "small_grid")
    assert gains(finding) == (800, 600) and "blocks of 8 threads" in finding.title


def test_advice_on_one_range_ignores_the_kernels_between_its_calls():
    sketch = Sketch()
    for at in range(0, 4000 * US, 1000 * US):
        sketch.range("forward", at, at + 10)
        sketch.kernel(at + 1, at + 5, at + 300 * US, HALF_GEMM)
        sketch.kernel(at + 20, at + 300 * US, at + 1000 * US, TO_NHWC)
    assert found(sketch.analyze(request="forward", scope="range"), "layout_conversion") == []
    assert found(sketch.analyze(request="forward", scope="widen"), "layout_conversion")


def test_a_kernel_that_fills_its_green_context_is_not_too_small():
    assert found(tracekit.analyze(needs.ROOT / "tests" / "cases" / "green-context.sqlite.gz"), "small_grid") == []


def ranking(result):
    return [finding.rule for finding in result.summary.findings]


def pair(name):
    return tracekit.analyze(needs.real_file(f"pairs/{name}.sqlite.gz"))


def test_real_runs_lead_with_what_their_names_show(real):
    assert ranking(real("trtexec-vgg16"))[0] == "full_precision"
    assert "layout_conversion" in ranking(real("nccl-ddp-dali"))[:3]
    assert ranking(real("mnist-1-baseline"))[:2] == ["late_host", "full_precision"]


# The share of the run that each author's real fix took off, from the first kernel to the last.
@pytest.mark.parametrize(
    ("before", "after", "rule", "real_gain", "cured"),
    [
        ("vit-fp32", "vit-bf16", "full_precision", 0.692, True),
        ("cosmo-3-dali", "cosmo-4-amp", "full_precision", 0.100, True),
        ("cosmo-4-amp", "cosmo-5-fused", "unfused_elementwise", 0.041, False),
        ("gauss-small-blocks", "gauss-large-blocks", "small_grid", 0.706, True),
    ],
)
def test_no_real_fix_beats_its_bound(before, after, rule, real_gain, cured):
    result = pair(before)
    [finding] = found(result, rule)
    assert finding.gain_share >= real_gain and finding.likely_gain_share > 0
    if cured:
        assert rule in ranking(result)[:3] and rule not in ranking(pair(after))
