"""Copies from or to pageable memory, which the driver stages while it holds the calling thread."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.finding import Evidence, Finding, longest
from tracekit.core.changes import Changes
from tracekit.core.units import counted, size
from tracekit.core.vocabulary import CopyCause


def find(evidence: Evidence) -> Iterator[Finding]:
    ops, load = evidence.ops, evidence.load
    copies = np.flatnonzero(ops.pageable & evidence.analysis.chosen_operations)
    if not len(copies):
        return
    exposed, hideable = evidence.overlap_gain(CopyCause.PAGEABLE)
    staging = load.staged_copies()
    lines = [f"Pageable memory carries {size(int(ops.sizes(copies).sum()))} in {counted(len(copies), 'copy')}."]
    if len(staging.row):
        lines.append(f"The GPU idles for {evidence.share(staging.spans.total)} while the driver stages them.")
    if hideable:
        lines += evidence.exposure_lines(exposed)
    overlaps = hideable > staging.spans.total
    yield Finding(
        "Pageable copies hold the host, so no kernel can overlap them"
        if overlaps
        else "The GPU waits while pageable memory is staged",
        lines,
        "Allocate the host buffers once as pinned memory (cudaMallocHost, or pin_memory=True)"
        + (", and copy asynchronously on a stream of their own." if hideable else "."),
        hideable + staging.spans.total,
        longest(exposed.spans if overlaps else staging.spans, ops.spans[copies]),
        whatif=evidence.replay_overlap(pin_memory=True) if hideable else Changes(pin_memory=True),
    )
