"""Asynchronous copies that are issued too late for any kernel to run beside them."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.loader_limit import late_loader_copies, loader_sets_the_pace
from tracekit.analysis.findings.overlap import (
    already_overlaps,
    exposed_copies,
    exposure_lines,
    overlap_gain,
    replay_overlap,
)
from tracekit.core.intervals import Pieces
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import CopyCause
from tracekit.trace.recorder import Topic

# The copies hide only once the wait for input is gone, so they gain less than that wait does.
_LIKELY_AHEAD_SHARE = 1 / 3
_ASSUMED_SPEEDUP = 2


def find(evidence: Evidence) -> Iterator[Advice]:
    if loader_sets_the_pace(evidence) and len((late := late_loader_copies(evidence)).row):
        yield _late_batches(evidence, late)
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


def _late_batches(evidence: Evidence, late: Pieces) -> Advice:
    time_ns = late.spans.total
    return Advice(
        "The loader is behind, so no kernel hides its copies to the GPU",
        [f"They run alone for {evidence.share(time_ns)}, on top of the idle time in which the host waits for a batch."],
        "Speed up the loader first. Once it is a batch ahead, these copies run beside the step before. Sending fewer "
        "bytes, as in a narrower type, shortens them too.",
        Gain(time_ns, round(_LIKELY_AHEAD_SHARE * time_ns), "a faster loader is a batch ahead in a third of the steps"),
        longest(late.spans),
        whatif=Changes(loader_speedup=_ASSUMED_SPEEDUP),
    )
