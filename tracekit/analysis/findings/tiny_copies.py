"""Many copies so small that each one's fixed cost outweighs its bytes."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import median
from tracekit.core.units import bandwidth, counted, size
from tracekit.schema.vocabulary import TRANSFERS, IdleCause

_TINY_BYTES, _MANY_PER_OWNER, _MANY = 64_000, 4, 16


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load = evidence.ops, evidence.load
    copies = evidence.operations(ops.crosses_link[load.rows] & ~ops.migration[load.rows])
    copies = copies[ops.sizes(copies) <= _TINY_BYTES]
    # Each batch still needs one copy each way.
    needed = evidence.owner_count * len(np.unique(ops.kind[copies]))
    if len(copies) < max(_MANY, _MANY_PER_OWNER * needed):
        return
    tiny = np.zeros(len(ops), bool)
    tiny[copies] = True
    parts = (load.exclusive(*TRANSFERS), load.idle(IdleCause.LAUNCH), load.idle(IdleCause.STAGING))
    cost = sum(part.spans[tiny[part.row]].total for part in parts)
    sizes = ops.sizes(copies)
    yield Advice(
        "Many tiny copies each pay a fixed cost",
        [
            f"{counted(len(copies), 'copy')} have a median size of {size(median(sizes))}, "
            f"and reach {bandwidth(int(sizes.sum()), ops.spans[copies].total)}.",
            f"They and the gaps before them take {evidence.share(cost)}.",
        ],
        "Pack the values into one pinned buffer and copy it once, or keep them on the GPU.",
        Gain(cost * (len(copies) - needed) // len(copies), cost * (len(copies) - needed) // len(copies), ""),
        longest(ops.spans[copies]),
    )
