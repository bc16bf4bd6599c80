"""The table of kernel classes, and short names."""

import functools
import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests import needs
from tracekit.schema.vocabulary import KernelClass
from tracekit.trace.kernel_classes import class_of, facts_of
from tracekit.trace.kernel_names import identity, search_pattern, short_name, short_names

LABELLED = [
    line.split(" ", 2)
    for line in Path(__file__).with_name("kernel_names.txt").read_text(encoding="utf-8").splitlines()
    if line and not line.startswith("#")
]
ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4, at::native::{}, std::array<char*, 3ul> >(int)"


def test_each_labelled_name_has_its_class_and_precision():
    wrong = [
        (name, facts.kernel_class.label, facts.precision)
        for label, precision, name in LABELLED
        if (facts := facts_of(name)).kernel_class.label != label or precision not in ("-", facts.precision)
    ]
    assert wrong == []


def test_only_a_users_own_kernels_have_no_library():
    own = [name for label, _, name in LABELLED if label == "other"]
    assert [name for name in own if facts_of(name).library] == []
    assert [facts_of(name).library for name in ("nvjet_hsh_128x8", "triton_poi_fused_0", "fusion_3")] == [
        "cuBLAS",
        "TorchInductor",
        "XLA",
    ]


@pytest.mark.parametrize(
    ("name", "used"),
    [
        ("ampere_sgemm_128x64_nn", False),
        ("ampere_fp16_sgemm_fp16_128x128_nn", False),
        ("ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_nn", True),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize32x32x8_stage3_warpsize1x2x1_ffma_aligna4", False),
        ("sm80_xmma_fprop_implicit_gemm_tf32f32_tf32f32_f32_nhwckrsc_nchw_tensor16x8x8", True),
        ("Cijk_Ailk_Bljk_HHS_BH_MT128x128x32_MI32x32x8x1_SN", True),
        ("fused_moe_kernel", None),
    ],
)
def test_tensor_cores_are_known_only_where_the_name_tells(name, used):
    assert facts_of(name).tensor_cores is used


def test_a_pointer_to_bytes_hides_the_precision():
    assert facts_of("my_gemm(const void *, const void *, float *)").precision is None


def test_a_users_rules_come_first():
    rules = [("attention", "my_fused.*"), ("other", "sgemm")]
    names = ["void lib::my_fused_op<8>(int)", "ampere_sgemm_128x64_nn", "ampere_dgemm_64x64_nn"]
    assert [class_of(name, rules).label for name in names] == ["attention", "other", "matmul"]


def test_a_generic_launcher_is_named_by_its_work():
    names = [
        ELEMENTWISE.format("CUDAFunctor_add<float>"),
        ELEMENTWISE.format("BinaryFunctor<float, float, float, at::native::MulFunctor<float> >"),
        ELEMENTWISE.format("launch_clamp_scalar(at::TensorIteratorBase&)::{lambda(float)#1}"),
        "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::MeanOps<float> > >(T3)",
        "_ZN5aiter24add_rmsnorm_quant_kernelIDF16bLi256EEEvPT0_",
        "_Z5solve6Params",
    ]
    assert [short_name(name) for name in names] == [
        "vectorized_elementwise_kernel<CUDAFunctor_add>",
        "vectorized_elementwise_kernel<MulFunctor>",
        "vectorized_elementwise_kernel<launch_clamp_scalar>",
        "reduce_kernel<MeanOps>",
        "add_rmsnorm_quant_kernel",
        "solve",
    ]


def test_look_alikes_in_one_list_are_marked_apart():
    names = ["void k<float>(T1)", "void k<__half>(T1)", "void t<(int)64, (int)8>(T1)", "void t<(int)8, (int)64>(T1)"]
    assert short_names(names) == ["k [float]", "k [half]", "t [64,8,T1]", "t [8,64,T1]"]


def test_every_real_name_of_a_capture_reads_differently_and_fits(real):
    names = real("nccl-ddp-dali").kernels["name"].to_list()
    shorts = short_names(names, 50)
    assert len(set(shorts)) == len(names) and max(map(len, shorts)) <= 50


def test_a_kernel_keeps_its_identity_when_its_signature_changes():
    assert identity("Fan2(float *, int)") == identity("void Fan2<16>(float *, int, int)") != identity("Fan1(float *)")


def test_a_search_pattern_finds_its_own_kernel():
    names = [name for _, _, name in LABELLED] + ["__omp_offloading_31__Z_3...", "a (b) [c"]
    assert [name for name in names if not re.search(search_pattern(name), name)] == []


# What these operators do is plain from their names, whatever kernels they launch.
OPERATORS = {
    "matmul": r"aten::(mm|addmm|bmm)",
    "convolution": r"aten::\w*convolution\w*",
    "attention": r".*attention.*",
    "normalization": r".*(batch_norm|rms_norm|layer_norm|softmax).*",
    "elementwise": r"aten::(add|mul|div|neg|pow|rsqrt|sin|cos|silu|fill|copy|clamp_min|threshold|threshold_backward)_?",
    "reduction": r"aten::(sum|mean|cumsum|argmax|\w*pool\w*|nll_loss\w*)",
    "layout": r"aten::cat",
    "indexing": r"aten::(index|index_select|gather|_index_put_impl_)",
    "optimizer": r"aten::_foreach_(add|mul)_?",
    "communication": r"record_param_comms",
}


@functools.cache
def time_by_kernel_and_operator(path):
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    by_id, time = {}, Counter()
    for wanted in (("cpu_op", "Operator"), ("kernel", "Kernel")):
        for event in (event for event in events if event.get("cat") in wanted):
            link = event["args"].get("External id", event["args"].get("external id"))
            if "kernel" in wanted:
                time[event["name"], by_id.get(link, "")] += event["dur"]
            else:
                by_id[link] = event["name"]
    return time


def kineto_traces():
    return sorted(needs.real_file("kineto").glob("*.json.gz"))


def test_the_class_by_name_agrees_with_the_launching_operator():
    """cuDNN's transposes and plain GEMMs serve the convolution that launches them, so either class is right."""
    for path in kineto_traces():
        agreeing = compared = 0
        for (name, operator), time in time_by_kernel_and_operator(path).items():
            expected = next((label for label, pattern in OPERATORS.items() if re.fullmatch(pattern, operator)), None)
            found = class_of(name).label
            if expected and found != "other":
                compared += time
                serves_convolution = expected == "convolution" and found in ("layout", "matmul")
                agreeing += time if found == expected or serves_convolution else 0
        assert agreeing >= 0.95 * compared, path.name


def test_little_of_a_pytorch_trace_is_other_by_name_alone():
    for path in kineto_traces():
        time = time_by_kernel_and_operator(path)
        other = sum(spent for (name, _), spent in time.items() if class_of(name) == KernelClass.OTHER)
        assert other < 0.1 * time.total(), path.name
