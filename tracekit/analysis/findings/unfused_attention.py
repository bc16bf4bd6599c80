"""Attention written out operator by operator, so that the whole matrix of scores goes through memory several times."""

import re
from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.removed_kernels import removal_gain
from tracekit.analysis.kernels.stack import TOKEN_SERVERS, Stack
from tracekit.analysis.kernels.work import KernelWork
from tracekit.core.arrays import Mask, expand, prefix_sums
from tracekit.core.intervals import Intervals
from tracekit.core.units import counted, percent
from tracekit.schema.vocabulary import KernelClass

# A log-softmax belongs to a loss.
_SOFTMAX = re.compile(r"(?<!log)(?<!log_)soft_?max(?!.*LogSoftMax)|__myl_[a-z]*Exp[a-z]*Sum", re.IGNORECASE)
_EXPONENTIAL = re.compile(r"\bexp_kernel|cupy_exp_|Exp_GPU")
_SUM = re.compile(r"sum_functor|cupy_(cub_)?sum")
_LOSS = re.compile(r"nll_loss|NLLCriterion|cross_?entropy|\blog_kernel", re.IGNORECASE)
# Scale, mask, bias, a softmax in five parts, casts and dropout come to fewer than this.
_MOST_KERNELS_BETWEEN = 16
# One softmax in a unit of work is a classifier's.
_LEAST_PER_UNIT = 2
_LEAST_SHARE = 0.03

_FIXES = {
    Stack.PYTORCH: (
        "Call torch.nn.functional.scaled_dot_product_attention, or load a Transformers model with "
        'attn_implementation="sdpa". Its fastest kernels need 16-bit inputs'
    ),
    Stack.JAX: "Call jax.nn.dot_product_attention with a fused implementation, which needs 16-bit inputs",
    Stack.TENSORRT: "Build the engine in FP16 and export attention in its standard form, which TensorRT then fuses",
    Stack.ONNX_RUNTIME: "Run onnxruntime.transformers.optimizer on the model, which fuses attention",
    **dict.fromkeys(TOKEN_SERVERS, "Choose a fused attention backend for every part of the model, its encoders too"),
}
_FIX = "Call a fused attention kernel, such as FlashAttention's"
_RISK = "A fused kernel does not return the attention weights, and may not take an unusual mask or bias."


def find(evidence: Evidence) -> Iterator[Advice]:
    work = evidence.kernel_work
    blocks = _attention_blocks(work)
    if len(blocks) < _LEAST_PER_UNIT * evidence.owner_count:
        return
    order, _ = work.sequence
    between, members = np.zeros(len(order), bool), np.zeros(len(order), bool)
    between[order[expand(blocks.start + 1, blocks.end - 1)[1]]] = True
    members[order[expand(blocks.start, blocks.end)[1]]] = True
    members_ns, between_ns = int(work.time[members].sum()), int(work.time[between].sum())
    if members_ns < _LEAST_SHARE * work.total_ns:
        return
    saving = between.astype(float)
    yield Advice(
        "Attention runs as separate matmul, softmax and matmul kernels",
        [
            f"That sequence runs {counted(round(len(blocks) / evidence.owner_count), 'time')} per {evidence.unit}, "
            f"and takes {work.share(members_ns)}. It is inferred from the kernels' names and order.",
            f"The passes over the scores take {percent(between_ns, members_ns)} of that: "
            f"{work.largest_names(between)}.",
        ],
        f"{_FIXES.get(work.stack, _FIX)}. {_RISK}",
        removal_gain(evidence, members, saving, "a fused kernel takes as long as the two matmuls alone"),
        work.place(members),
        whatif=work.as_speedups(work.by_variant(work.time * saving)),
    )


def _attention_blocks(work: KernelWork) -> Intervals:
    """Stretches of `work.sequence` from one matmul to the next, with a softmax and only simple passes between them."""
    softmax, exponential = work.named(_SOFTMAX), work.named(_EXPONENTIAL)
    if not work.time_by_variant[softmax | exponential].any():
        return Intervals.of()
    order, follows = work.sequence
    variant, kernel_class = work.variant[order], work.classes.of_variant
    matmuls = np.flatnonzero((kernel_class == KernelClass.MATMUL)[variant])
    blocks = Intervals(matmuls[:-1], matmuls[1:] + 1)

    def holds(chosen: Mask) -> Mask:
        """For each block, whether any kernel after its first is chosen."""
        before = prefix_sums(chosen)
        return before[blocks.end] > before[blocks.start + 1]

    simple = (KernelClass.MATMUL, KernelClass.ELEMENTWISE, KernelClass.REDUCTION)
    is_fused_softmax = softmax & (kernel_class == KernelClass.NORMALIZATION)
    belongs = (np.isin(kernel_class, simple) | is_fused_softmax) & ~work.named(_LOSS)
    has_softmax = holds(softmax[variant]) | (holds(exponential[variant]) & holds(work.named(_SUM)[variant]))
    is_short = blocks.lengths - 2 <= _MOST_KERNELS_BETWEEN
    is_interrupted = holds(~belongs[variant] | ~follows)
    return blocks[has_softmax & is_short & ~is_interrupted]
