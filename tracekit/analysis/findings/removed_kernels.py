"""The gain of a fix that removes kernels, and so their launches too."""

from tracekit.analysis.findings.advice import Gain
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import Floats, Mask


def removal_gain(evidence: Evidence, could_go: Mask, share_gone: Floats, assumes: str) -> Gain:
    """Both arrays have one entry for each kernel of `evidence.kernel_work`.

    A slow host limits what the kernels' own time gains, but not what their launches do, since those are its work.
    """
    work = evidence.kernel_work
    bound_ns = work.bound_ns(could_go) + int(work.launch_gap @ could_go)
    on_gpu = evidence.kernel_gain(bound_ns, work.saved_ns(share_gone), assumes)
    on_host = evidence.host_gain(bound_ns, round(float(work.launch_gap @ share_gone)), assumes)
    return Gain(bound_ns, min(on_gpu.likely_ns + on_host.likely_ns, bound_ns), on_gpu.assumes)
