"""Chains of elementwise kernels, each of which reads and writes whole tensors that one fused kernel would keep."""

import re
from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.removed_kernels import removal_gain
from tracekit.analysis.kernels.stack import TOKEN_SERVERS, Stack
from tracekit.analysis.kernels.work import KernelWork
from tracekit.core.arrays import Mask
from tracekit.core.units import counted, percent
from tracekit.schema.vocabulary import KernelClass

# These run one kernel for each operator. A compiler's kernels are fused already.
_EAGER_LIBRARIES = ("PyTorch", "CuPy", "TensorFlow", "ONNX Runtime")
_FUSED_OPTIMIZER = re.compile(r"Adam|LAMB|Lamb[A-Z]|SGD|Sgd|Adagrad|Apply[A-Z]|_amp_|amp_update")
# The passes that only an optimizer's update makes.
_OPTIMIZER_PASS = re.compile(r"addcdiv|addcmul|lerp|PointwiseOpScalar|TernaryOp")
_LEAST_SHARE = 0.10
# Fusing two passes saves one write and one read of four, and longer chains save more.
_REMOVED = 0.5

_FIXES = {
    Stack.PYTORCH: "Wrap the model in torch.compile, which fuses these passes.",
    Stack.TENSORFLOW: "Compile the step with tf.function(jit_compile=True), which fuses these passes.",
    Stack.CUPY: "Put each chain in one function under cupy.fuse, or write it as one ElementwiseKernel.",
    Stack.ONNX_RUNTIME: "Set the graph optimisation level to ORT_ENABLE_ALL, or use the TensorRT provider.",
    **dict.fromkeys(TOKEN_SERVERS, "Let the server compile the model with torch.compile, and do not force eager mode."),
}
_FIX = "Fuse each chain into one kernel."
_RISK = "Compiling costs time at the start and for each new shape, and rounding changes a little."


def find(evidence: Evidence) -> Iterator[Advice]:
    work = evidence.kernel_work
    variants = _eager_passes(work)
    passes_ns = int(work.time_by_variant[variants].sum())
    if not passes_ns or passes_ns < _LEAST_SHARE * work.total_ns:
        return
    passes = variants[work.variant]
    chained = _in_chains(work, passes)
    if not chained.any():
        return
    saving = chained * _REMOVED
    fix = _FIXES.get(work.stack, _FIX)
    if work.stack == Stack.PYTORCH and work.time_by_variant[variants & work.named(_OPTIMIZER_PASS)].any():
        fix += " The optimizer runs pass by pass too: give it fused=True, if it takes that."
    each_unit = round(int(passes.sum()) / evidence.owner_count)
    yield Advice(
        "Elementwise operations run one by one, each with its own pass over memory",
        [
            f"They take {work.share(passes_ns)}, in {counted(each_unit, 'kernel')} per {evidence.unit}.",
            *work.launched_in(passes),
            f"Chains of two or more hold {percent(int(work.time[chained].sum()), passes_ns)} of their time.",
            f"The largest: {work.largest_names(passes)}.",
        ],
        f"{fix} {_RISK}",
        # A pass can also vanish into the matrix product before it, so the bound takes in the lone ones.
        removal_gain(evidence, passes, saving, "fusion halves the time and the launches of each chain"),
        work.place(chained),
        whatif=work.as_speedups(work.by_variant(work.time * saving)),
    )


def _eager_passes(work: KernelWork) -> Mask:
    """The variants that make one pass over memory for one operator."""
    kernel_class = work.classes.of_variant
    updates = (kernel_class == KernelClass.OPTIMIZER) & ~work.named(_FUSED_OPTIMIZER)
    eager = work.classes.where(lambda facts: facts.library in _EAGER_LIBRARIES)
    return eager & ((kernel_class == KernelClass.ELEMENTWISE) | updates)


def _in_chains(work: KernelWork, passes: Mask) -> Mask:
    """The passes that come right before or after another one on their stream."""
    order, follows = work.sequence
    is_pass = passes[order]
    linked = is_pass & np.roll(is_pass, 1) & follows
    chained = np.zeros(len(passes), bool)
    chained[order] = linked | np.roll(linked, -1)
    return chained
