"""Matrix work in FP32 or TF32, on a GPU whose tensor cores would run it faster in 16 bits."""

import re
from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.kernels.stack import TOKEN_SERVERS, Stack, trains
from tracekit.analysis.kernels.work import KernelWork
from tracekit.core.arrays import Mask, sum_by
from tracekit.core.ratios import is_most
from tracekit.core.units import percent
from tracekit.schema.vocabulary import KernelClass
from tracekit.trace.kernel_classes import MATRIX_CLASSES, KernelFacts

_FULL = ("fp32", "tf32")
# Below this share of the kernel time, what is left in FP32 was probably left there on purpose.
_LEAST_SHARE = 0.15
# Tensor cores have twice the peak in 16 bits that they have in TF32, and real kernels get most of that.
_SPEEDUP_OF_TF32 = 1.7
# Their peak is eight or more times that of plain FP32, but memory soon sets the limit.
_SPEEDUP_OF_FP32 = 3.0
# A matrix-vector product only reads its matrix, which becomes half the size.
_SPEEDUP_OF_GEMV = 2.0
_GEMV = re.compile("gemv", re.IGNORECASE)

_FIRST_WITH_TENSOR_CORES = 7
_FIRST_WITH_BF16 = 8
# These models have Turing's compute capability without its tensor cores.
_NO_TENSOR_CORES = re.compile(r"GTX|\bMX\d|\bT(400|500|550|600|1000|1200|2000)\b")
# Where the capture does not describe its GPU, cuBLAS's and cuDNN's kernels name its generation.
_OLD_GENERATION = re.compile(r"(kepler|maxwell|pascal)_")
_NEW_GENERATION = re.compile(r"ampere_|sm(8\d|9\d|1\d\d)_")


def find(evidence: Evidence) -> Iterator[Advice]:
    work = evidence.kernel_work
    full = work.classes.where(_is_full_precision_matrix_work)
    full_ns = int(work.time_by_variant[full].sum())
    # Beside so much FP64, the program needs its digits.
    needs_precision = work.time_of(lambda facts: facts.precision == "fp64") >= _LEAST_SHARE * work.total_ns
    if full_ns < _LEAST_SHARE * work.total_ns or needs_precision or not _has_tensor_cores(work):
        return

    tf32 = full & work.classes.where(lambda facts: facts.precision == "tf32")
    tf32_ns = int(work.time_by_variant[tf32].sum())
    speedup = np.select([~full, tf32, work.named(_GEMV)], [1, _SPEEDUP_OF_TF32, _SPEEDUP_OF_GEMV], _SPEEDUP_OF_FP32)
    saving = 1 - 1 / speedup
    saved = work.time_by_variant * saving
    kernels = work.kernels_of(full)
    # In 16 bits the kernels between the matrix products move fewer bytes too, so the bound takes in all of them.
    could_gain = work.kernels_of(work.classes.where(lambda facts: facts.precision in (*_FULL, None)))
    overall = full_ns / (full_ns - float(saved.sum()))
    uses_tf32 = is_most(tf32_ns, full_ns)
    classes = work.largest_classes(full)
    by_class = f": {classes}" if "," in classes else ""
    lines = [f"Matrix work in FP32 or TF32 takes {work.share(full_ns)}{by_class}."]
    plain_matmul_ns = int(work.time_by_variant[full & ~tf32 & (work.classes.of_variant == KernelClass.MATMUL)].sum())
    if tf32_ns:
        lines.append(f"{percent(tf32_ns, full_ns)} of that work is in TF32, on tensor cores.")
    yield Advice(
        f"{_what_runs(work, full)} in {'TF32' if uses_tf32 else 'FP32'}, not in 16 bits",
        [*lines, f"The largest: {work.largest_names(kernels)}."],
        _fix(work, training=trains(evidence.analysis), uses_tf32=tf32_ns > plain_matmul_ns),
        evidence.kernel_gain(
            work.bound_ns(could_gain),
            round(sum_by(work.variant, work.pace, len(saving)) @ saving),
            f"these kernels run {overall:.1f} times as fast in 16 bits",
        ),
        work.place(kernels),
        whatif=work.as_speedups(saved),
    )


def _is_full_precision_matrix_work(facts: KernelFacts) -> bool:
    """Only a library's kernel has a 16-bit twin that a switch selects."""
    return facts.kernel_class in MATRIX_CLASSES and facts.precision in _FULL and facts.library is not None


def _has_tensor_cores(work: KernelWork) -> bool:
    if work.on_amd:
        return True
    if major := work.gpu.get("compute_major"):
        return major >= _FIRST_WITH_TENSOR_CORES and not _NO_TENSOR_CORES.search(work.gpu.get("name") or "")
    return not work.named(_OLD_GENERATION).any()


def _what_runs(work: KernelWork, full: Mask) -> str:
    """The class with most of that time, and its verb."""
    kernel_class = max(
        MATRIX_CLASSES, key=lambda code: work.time_by_variant[full & (work.classes.of_variant == code)].sum()
    )
    return {
        KernelClass.MATMUL: "Matrix products run",
        KernelClass.CONVOLUTION: "Convolutions run",
        KernelClass.ATTENTION: "Attention runs",
    }[kernel_class]


def _fix(work: KernelWork, *, training: bool, uses_tf32: bool) -> str:
    major = work.gpu.get("compute_major")
    modern = uses_tf32 or (major >= _FIRST_WITH_BF16 if major else work.named(_NEW_GENERATION).any())
    dtype = "bfloat16" if modern or work.on_amd else "float16"
    offers_tf32 = modern and not uses_tf32 and not work.on_amd
    risk = "Check that the loss still converges." if training else "Check the accuracy of the outputs."
    if work.stack == Stack.PYTORCH:
        fix = f'Run the forward pass under torch.autocast("cuda", dtype=torch.{dtype})'
        fix += ", with a GradScaler." if training and dtype == "float16" else "."
        if offers_tf32:
            fix += ' A smaller step is TF32: torch.set_float32_matmul_precision("high").'
    elif work.stack == Stack.TENSORRT:
        fix = (
            "Build the engine in FP16: trtexec --fp16, or BuilderFlag.FP16. "
            "For a strongly typed network, export the model in FP16."
        )
    elif work.stack == Stack.ONNX_RUNTIME:
        fix = "Convert the model to FP16, as onnxconverter_common.float16.convert_float_to_float16 does."
    elif work.stack == Stack.JAX:
        fix = f"Compute in jnp.{dtype}, and keep the parameters in float32."
    elif work.stack == Stack.TENSORFLOW:
        fix = f'Call keras.mixed_precision.set_global_policy("mixed_{dtype}").'
    elif work.stack in TOKEN_SERVERS:
        fix = f"Load the model in 16 bits: set its dtype to {dtype}."
    elif work.stack == Stack.CUPY:
        fix = "Give the matrices dtype float16" + (", or set CUPY_TF32=1." if offers_tf32 else ".")
    else:
        fix = f"Pass 16-bit inputs to {'hipblasGemmEx' if work.on_amd else 'cublasGemmEx'}, and accumulate in FP32."
        if offers_tf32:
            fix += " A smaller step is TF32: cublasSetMathMode with CUBLAS_TF32_TENSOR_OP_MATH."
    return f"{fix} {risk}"
