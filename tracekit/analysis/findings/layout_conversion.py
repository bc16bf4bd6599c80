"""Kernels that compute nothing, and only move tensors from one arrangement in memory to another."""

import re
from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.removed_kernels import removal_gain
from tracekit.analysis.kernels.stack import Stack
from tracekit.analysis.kernels.work import KernelWork
from tracekit.core.arrays import Mask
from tracekit.core.units import counted
from tracekit.schema.vocabulary import KernelClass

# What a convolution library does to a tensor that is not in the format that its kernels want.
_FORMAT_CHANGE = re.compile(
    r"nc\w{0,2}hw|n\w?hwc|tensorTransform|genericReformat|batched_transpose|SwapDimension", re.IGNORECASE
)
# One switch removes format changes, so a small share is worth it. Other rearranging takes new code.
_LEAST_SHARE_OF_FORMAT_CHANGES = 0.03
_LEAST_SHARE_OF_REARRANGING = 0.10
# The input, and a layer or two with no kernel for the other format, still need converting.
_FORMAT_CHANGES_REMOVED = 0.9
_REARRANGING_REMOVED = 0.5

_FORMAT_FIXES = {
    Stack.PYTORCH: (
        "Convert the model and its inputs with .to(memory_format=torch.channels_last), or channels_last_3d for "
        "volumes. An operator without that format converts back, and .view() may need to become .reshape()."
    ),
    Stack.TENSORRT: (
        "Build the whole engine in one precision, and give it its inputs in the format that it uses inside, as with "
        "trtexec --inputIOFormats=fp16:hwc8. The caller must then supply that format; check the accuracy."
    ),
    Stack.ONNX_RUNTIME: "Set the execution provider's option prefer_nhwc. Operators without that format convert back.",
}
_FORMAT_FIX = (
    "Keep the activations and filters in NHWC (channels last) from the input on. "
    "Any code that indexes them must change with that."
)
_REARRANGING_FIXES = {
    Stack.PYTORCH: (
        "Write results into slices of one preallocated tensor in place of torch.cat or torch.stack, and store weights "
        "in the shape in which they are used. torch.compile can fuse the rest away. Writes in place need care "
        "under autograd."
    ),
}
_REARRANGING_FIX = (
    "Have each producer write its result where and how its consumer reads it, or pass strides in place of a "
    "transposed copy. Strided reads can slow the consumer, so measure both."
)


def find(evidence: Evidence) -> Iterator[Advice]:
    work = evidence.kernel_work
    layout = work.classes.of_variant == KernelClass.LAYOUT
    if not layout.any():
        return
    converts = layout & work.named(_FORMAT_CHANGE)
    if _share_of(work, converts) >= _LEAST_SHARE_OF_FORMAT_CHANGES:
        title = "Tensors are converted between memory formats, such as NCHW and NHWC"
        yield _advice(evidence, converts, title, _FORMAT_FIXES.get(work.stack, _FORMAT_FIX), _FORMAT_CHANGES_REMOVED)
    # A user's own transpose may be the very point of the program.
    rearranges = layout & ~converts & work.classes.where(lambda facts: facts.library is not None)
    if _share_of(work, rearranges) >= _LEAST_SHARE_OF_REARRANGING:
        title = "Tensors are copied only to join, pad or transpose them"
        fix = _REARRANGING_FIXES.get(work.stack, _REARRANGING_FIX)
        yield _advice(evidence, rearranges, title, fix, _REARRANGING_REMOVED)


def _share_of(work: KernelWork, variants: Mask) -> float:
    return int(work.time_by_variant[variants].sum()) / max(work.total_ns, 1)


def _advice(evidence: Evidence, variants: Mask, title: str, fix: str, removed: float) -> Advice:
    work = evidence.kernel_work
    kernels = variants[work.variant]
    saving = kernels * removed
    return Advice(
        title,
        [
            f"These copies take {work.share(int(work.time[kernels].sum()))}, "
            f"in {counted(int(kernels.sum()), 'kernel')}.",
            *work.launched_in(kernels),
            f"The largest: {work.largest_names(kernels)}.",
        ],
        fix,
        removal_gain(evidence, kernels, saving, f"{removed:.0%} of these copies go"),
        work.place(kernels),
        whatif=work.as_speedups(work.by_variant(work.time * saving)),
    )
