"""Asynchronous copies that are issued too late for any kernel to run beside them."""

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
from tracekit.trace.recorder import Topic


def find(evidence: Evidence) -> Iterator[Advice]:
    exposed = exposed_copies(evidence, CopyCause.EVENT_WAIT, CopyCause.COPY_ENGINE, CopyCause.HOST_LATE)
    if not exposed.hideable_ns or already_overlaps(evidence):
        return
    lines = exposure_lines(evidence, exposed)
    if evidence.load.exposure.inferred_ns:
        lines.append(evidence.recorder.advise("The event waits are inferred from timing.", Topic.EVENT_RECORDS))
    yield Advice(
        "Copies run while no kernel is ready, so nothing hides them",
        lines,
        "Stay one step ahead: start the next input's copy before the current kernels end, "
        "and launch the next kernels before copying results back.",
        overlap_gain(evidence, exposed),
        longest(exposed.pieces.spans),
        whatif=replay_overlap(evidence),
    )
