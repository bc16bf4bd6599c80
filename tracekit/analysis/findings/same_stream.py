"""Copies that share a stream with the kernels that could hide them."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.schema.vocabulary import CopyCause


def find(evidence: Evidence) -> Iterator[Advice]:
    exposed, gain = evidence.overlap_gain(CopyCause.SAME_STREAM)
    if gain and not evidence.already_overlaps:
        yield Advice(
            "Copies share a stream with the kernels, so they take turns",
            evidence.exposure_lines(exposed),
            "Copy the next input on a second stream, into a second buffer, while the kernels use the current one.",
            Gain(gain, gain, ""),
            longest(exposed.spans),
            whatif=evidence.replay_overlap(),
        )
