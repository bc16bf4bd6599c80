"""Copies from or to pageable memory, which the driver stages while it holds the calling thread."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.device.exposure import pinned_rate
from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.units import counted, size
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import TRANSFERS, CopyCause


def find(evidence: Evidence) -> Iterator[Advice]:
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
    alone, faster = _faster_if_pinned(evidence)
    if faster:
        lines.append(f"At the rate of this capture's pinned copies, they would take {evidence.share(faster)} less.")
    overlaps = hideable > staging.spans.total
    titles = {
        "The GPU waits while pageable memory is staged": staging.spans.total,
        "Pageable copies hold the host, so no kernel can overlap them": hideable,
        "Pageable copies are slower than pinned ones": faster,
    }
    yield Advice(
        max(titles, key=titles.__getitem__),
        lines,
        "Allocate the host buffers once as pinned memory (cudaMallocHost, or pin_memory=True)"
        + (", and copy asynchronously on a stream of their own." if hideable else "."),
        Gain(
            max(hideable, min(hideable + faster, alone)) + staging.spans.total,
            max(hideable, min(hideable + faster, alone)) + staging.spans.total,
            "",
        ),
        longest(exposed.spans if overlaps else staging.spans, ops.spans[copies]),
        whatif=evidence.replay_overlap(pin_memory=True) if hideable else Changes(pin_memory=True),
    )


def _faster_if_pinned(evidence: Evidence) -> tuple[int, int]:
    """How long pageable copies have the device to themselves, and how much of that the pinned rate would save."""
    ops, alone, saved = evidence.ops, 0, 0
    for kind in TRANSFERS:
        pieces = evidence.load.exclusive(kind)
        pieces = pieces.where(ops.pageable[pieces.row])
        alone += pieces.spans.total
        if len(pieces.row) and (rate := pinned_rate(ops, kind)):
            rows = np.unique(pieces.row)
            saved += int(pieces.spans.total * max(1 - ops.sizes(rows).sum() * 1e9 / rate / ops.spans[rows].total, 0))
    return alone, saved
