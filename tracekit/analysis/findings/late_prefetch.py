"""Asynchronous copies that are issued too late for any kernel to run beside them."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.schema.vocabulary import CopyCause


def find(evidence: Evidence) -> Iterator[Advice]:
    exposed, gain = evidence.overlap_gain(CopyCause.EVENT_WAIT, CopyCause.COPY_ENGINE, CopyCause.HOST_LATE)
    if gain and not evidence.already_overlaps:
        lines = evidence.exposure_lines(exposed)
        if evidence.load.exposure.inferred_ns:
            lines.append(
                "The event waits are inferred from timing. Record with --cuda-event-trace=true to confirm them."
            )
        yield Advice(
            "Copies run while no kernel is ready, so nothing hides them",
            lines,
            "Stay one step ahead: start the next input's copy before the current kernels end, "
            "and launch the next kernels before copying results back.",
            Gain(gain, gain, ""),
            longest(exposed.spans),
            whatif=evidence.replay_overlap(),
        )
