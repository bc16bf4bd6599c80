"""Copies that share a stream with the kernels that could hide them."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.overlap import (
    already_overlaps,
    exposed_copies,
    exposure_lines,
    overlap_gain,
    replay_overlap,
)
from tracekit.schema.vocabulary import CopyCause


def find(evidence: Evidence) -> Iterator[Advice]:
    exposed = exposed_copies(evidence, CopyCause.SAME_STREAM)
    if exposed.hideable_ns and not already_overlaps(evidence):
        yield Advice(
            "Copies share a stream with the kernels, so they take turns",
            exposure_lines(evidence, exposed),
            evidence.words.choose(
                "Copy the next input on a second stream, into a second buffer, while the kernels use the current one.",
                pytorch="Copy the next input on a second stream (torch.cuda.Stream, non_blocking=True) while the "
                "kernels use the current one, and join the two with wait_stream.",
            ),
            overlap_gain(evidence, exposed),
            longest(exposed.pieces.spans),
            whatif=replay_overlap(evidence),
        )
