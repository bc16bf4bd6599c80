"""Work on other streams that the legacy default stream's barrier holds back."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.overlap import exposed_copies, exposure_lines, overlap_gain, replay_overlap
from tracekit.schema.vocabulary import CopyCause


def find(evidence: Evidence) -> Iterator[Advice]:
    exposed = exposed_copies(evidence, CopyCause.DEFAULT_STREAM)
    if exposed.hideable_ns:
        yield Advice(
            "The legacy default stream makes copies and kernels on other streams take turns",
            exposure_lines(evidence, exposed),
            evidence.words.choose(
                "Keep work off the default stream, or create the other streams with cudaStreamNonBlocking."
            ),
            overlap_gain(evidence, exposed),
            longest(exposed.pieces.spans),
            whatif=replay_overlap(evidence),
        )
