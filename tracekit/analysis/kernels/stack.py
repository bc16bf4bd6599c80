"""Which software stack made a capture, so that advice can be given in its words."""

import re
from enum import StrEnum

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import sum_by
from tracekit.trace.kernel_classes import is_gradient


class Stack(StrEnum):
    """Each value is the name that people know it by."""

    SGLANG = "SGLang"
    VLLM = "vLLM"
    TENSORRT_LLM = "TensorRT-LLM"
    ONNX_RUNTIME = "ONNX Runtime"
    TENSORRT = "TensorRT"
    PYTORCH = "PyTorch"
    JAX = "JAX"
    TENSORFLOW = "TensorFlow"
    CUPY = "CuPy"
    # OpenMP target regions, or OpenACC.
    DIRECTIVES = "OpenMP or OpenACC"
    # CUDA or HIP, with no framework.
    NATIVE = "CUDA"


# Token servers borrow each other's kernels: SGLang runs some of vLLM's, and both run some of TensorRT-LLM's.
TOKEN_SERVERS = (Stack.SGLANG, Stack.VLLM, Stack.TENSORRT_LLM)
_FRAMEWORK_OF_LIBRARY = {
    "ONNX Runtime": Stack.ONNX_RUNTIME,
    "TensorRT": Stack.TENSORRT,
    "PyTorch": Stack.PYTORCH,
    "TorchInductor": Stack.PYTORCH,
    "nvFuser": Stack.PYTORCH,
    "XLA": Stack.JAX,
    "TensorFlow": Stack.TENSORFLOW,
    "CuPy": Stack.CUPY,
}
_DIRECTIVE_KERNEL = re.compile(r"nvkernel_|__omp_offloading_|\w+_\d+_gpu(__red)?$")


def stack_of(analysis: Analysis) -> Stack:
    """A token server if any of its ranges or kernels appear; else the framework whose own kernels run longest."""
    classes, ops, preset = analysis.classes, analysis.activity.ops, analysis.alignment.source.preset
    if preset and preset.stack in TOKEN_SERVERS:
        return Stack(preset.stack)
    time = sum_by(classes.variant, ops.spans.lengths, len(classes))
    by_library: dict[str, int] = {}
    for facts, spent in zip(classes.facts, time.tolist(), strict=True):
        if facts and facts.library:
            by_library[facts.library] = by_library.get(facts.library, 0) + spent
    if server := next((server for server in TOKEN_SERVERS if server in by_library), None):
        return server
    if frameworks := [library for library in by_library if library in _FRAMEWORK_OF_LIBRARY]:
        return _FRAMEWORK_OF_LIBRARY[max(frameworks, key=by_library.__getitem__)]
    if np.any(analysis.alignment.families.is_operator):
        return Stack.PYTORCH
    return Stack.DIRECTIVES if any(map(_DIRECTIVE_KERNEL.match, ops.names)) else Stack.NATIVE


def trains(analysis: Analysis) -> bool:
    """Whether the capture holds a backward pass."""
    return any(map(is_gradient, analysis.activity.ops.names))
