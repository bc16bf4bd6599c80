"""Kernels whose grid leaves most of the device's multiprocessors without work."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.kernels.occupancy import theoretical_occupancy
from tracekit.core.arrays import sum_by
from tracekit.core.columns import numbers
from tracekit.core.intervals import RunningTotal, depth, touches, union
from tracekit.core.units import counted, percent
from tracekit.schema.vocabulary import Kind

# No discrete GPU in use has fewer, so this is safe where the capture does not say.
_FEWEST_SMS = 14
# A kernel this short is all fixed cost, and a wider grid would not shorten it.
_FIXED_COST_NS = 10_000


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load, facts = evidence.ops, evidence.load, evidence.load.timeline.facts
    if evidence.graphs_hide_kernels:
        return
    sm_count = facts.get("sm_count") or _FEWEST_SMS
    grid_x = numbers(ops.table.slice(load.rows.start, load.rows.stop - load.rows.start), "grid_x", missing=sm_count)
    rows = evidence.operations((2 * grid_x < sm_count) & (ops.kind[load.rows] == Kind.KERNEL))
    rows = rows[ops.spans[rows].lengths > _FIXED_COST_NS]
    blocks = ops.shape_size("grid", rows)
    rows, blocks = rows[2 * blocks < sm_count], blocks[2 * blocks < sm_count]
    if not len(rows):
        return
    # Where another kernel fills the rest of the device, a small grid wastes nothing.
    spans = ops.spans[rows]
    others = ops.spans[load.timeline.rows][ops.computes[load.timeline.rows]]
    cover, open_count = depth(others[touches(others, union(spans))])
    alone = RunningTotal(cover[open_count == 1]).within(spans)
    wasted = np.minimum(alone * (1 - blocks / sm_count), np.maximum(alone - _FIXED_COST_NS, 0)).astype(np.int64)
    by_kernel = sum_by(ops.name[rows], wasted, len(ops.names))
    if not by_kernel.any():
        return
    worst = np.flatnonzero(ops.name[rows] == by_kernel.argmax())
    shown = worst[[wasted[worst].argmax()]]
    op, threads = rows[shown], int(ops.shape_size("block", rows[shown])[0])
    device = f"{sm_count} multiprocessors" if facts.get("sm_count") else f"at least {sm_count} multiprocessors"
    lines = [
        f"{evidence.name_of(op[0])} runs as <<<{blocks[shown][0]}, {threads}>>> on {device}, "
        f"for {evidence.share(spans[worst].total)} over {counted(len(worst), 'call')}."
    ]
    if occupancy := theoretical_occupancy(
        facts, threads, *(int(ops.column(name, op)[0]) for name in ("registers", "shared_bytes"))
    ):
        lines.append(
            f"With enough blocks its theoretical occupancy would be {percent(occupancy.share)}, limited by "
            f"{occupancy.limiter}."
        )
    if (more := int(np.count_nonzero(by_kernel)) - 1) > 0:
        lines.append(f"{counted(more, 'other kernel')} also leave over half of the GPU empty.")
    yield Advice(
        f"The grid of {evidence.name_of(op[0])} is too small to fill the GPU",
        lines,
        "Split the work over more blocks, use larger batches, or run independent kernels on separate streams. "
        "The gain assumes that the work can be divided; a trace cannot show that.",
        Gain(int(wasted.sum()), int(wasted.sum()), ""),
        longest(ops.spans[op]),
    )
