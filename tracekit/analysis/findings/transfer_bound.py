"""Copying takes longer than everything else, so there is too little to hide it behind."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.units import bandwidth, percent, size
from tracekit.schema.vocabulary import TRANSFERS, Kind

_WORDS = {"transfer_in": "to the GPU", "transfer_out": "from the GPU", "transfer": "to and from the GPU"}


def find(evidence: Evidence) -> Iterator[Advice]:
    load, ops = evidence.load, evidence.ops
    (stage, time), (runner_up, next_time), *_ = sorted(load.stages_ns.items(), key=lambda item: -item[1])
    if stage not in _WORDS or load.verdict not in _WORDS:
        return
    kinds = TRANSFERS if stage == "transfer" else (Kind[stage.upper()],)
    copies = evidence.operations(np.isin(ops.kind[load.rows], kinds))
    sizes = ops.sizes(copies)
    moved, pageable = int(sizes.sum()), int(sizes[ops.pageable[copies]].sum())
    pinned = 100 * int(sizes[~ops.pinned[copies]].sum()) < moved
    lines = [
        f"Copying {_WORDS[stage]} takes {evidence.share(time)}: {size(moved)} at {bandwidth(moved, time)}. "
        f"The next busiest stage, {runner_up}, takes {evidence.share(next_time)}.",
        "The memory is pinned already." if pinned else f"{percent(pageable, moved)} of the bytes are pageable.",
        f"Overlap can save at most {evidence.share(load.overlap_bound_ns)}.",
    ]
    if stage == "transfer":
        lines.append("This GPU has one copy engine, so the two directions take turns.")
    outlook = "even perfect overlap leaves it the bottleneck" if load.overlap_can_help else "overlap cannot help"
    yield Advice(
        f"Copying {_WORDS[stage]} binds, and {outlook}",
        lines,
        "Pin the host memory, which copies faster. "
        * (2 * pageable > moved)
        + "Move fewer bytes: keep data on the GPU between uses, send a narrower type or a compressed form, "
        "or do more work on each byte that crosses.",
        Gain(time - next_time, time - next_time, ""),
        longest(ops.spans[copies]),
    )
