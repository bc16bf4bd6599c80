"""Kernels so short that the host cannot launch them as fast as the device runs them."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import median
from tracekit.core.units import counted, duration
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause

_SHORT_KERNEL_NS, _MANY = 50_000, 20
# Even a graph leaves about this much between two kernels.
_LEAST_GAP_NS = 1_500


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load = evidence.ops, evidence.load
    if evidence.graphs_hide_kernels:
        return
    first, count = load.timeline.rows.start, len(load.timeline.spans)
    gap = np.zeros(count, np.int64)
    for cause in (IdleCause.LAUNCH, IdleCause.HOST_WORK):
        idle = load.idle(cause)
        np.add.at(gap, idle.row - first, idle.spans.lengths)
    # The host was the limit only if the device was already free, or nearly, when the kernel was submitted.
    rows = np.flatnonzero((gap > _LEAST_GAP_NS) & (gap <= LAUNCH_LIMIT_NS))
    op = rows + first
    starved = ops.computes[op] & (ops.spans.start[op] - ops.submit[op] <= gap[rows] + _SHORT_KERNEL_NS)
    kernels, lost = op[starved], gap[rows[starved]] - _LEAST_GAP_NS
    # Requests arrive one by one, so their first launches cannot be joined. A loop's can.
    if len(kernels) < max(_MANY, 2 * evidence.owner_count * (evidence.unit != "step")):
        return
    usual = median(ops.spans[kernels].lengths)
    if usual <= _SHORT_KERNEL_NS:
        worst = kernels[lost.argmax()]
        yield Advice(
            "Small kernels finish faster than the host launches them",
            [
                f"The GPU waits for the launch of {counted(len(kernels), 'kernel')}, whose median length "
                f"is {duration(usual)}.",
                f"The median wait is {duration(median(lost) + _LEAST_GAP_NS)}, and all come to "
                f"{evidence.share(int(lost.sum()))}.",
            ],
            "Capture the sequence in a CUDA graph, fuse the kernels, or use larger batches.",
            Gain(int(lost.sum()), int(lost.sum()), ""),
            (int(ops.spans.start[worst] - gap[worst - first]), int(ops.spans.end[worst])),
            whatif=Changes(graph=True),
        )
