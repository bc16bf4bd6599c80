"""Work on other streams that the legacy default stream's barrier holds back."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.schema.vocabulary import CopyCause


def find(evidence: Evidence) -> Iterator[Advice]:
    exposed, gain = evidence.overlap_gain(CopyCause.DEFAULT_STREAM)
    if gain:
        yield Advice(
            "The legacy default stream makes copies and kernels on other streams take turns",
            evidence.exposure_lines(exposed),
            "Keep work off the default stream, create streams with cudaStreamNonBlocking, "
            "or compile with --default-stream per-thread.",
            Gain(gain, gain, ""),
            longest(exposed.spans),
            whatif=evidence.replay_overlap(),
        )
