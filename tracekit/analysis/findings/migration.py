"""Unified memory that moves between the host and the device."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.finding import Evidence, Finding, longest
from tracekit.core.arrays import median
from tracekit.core.intervals import union
from tracekit.core.units import counted, size
from tracekit.core.vocabulary import LAUNCH_LIMIT_NS, IdleCause


def find(evidence: Evidence) -> Iterator[Finding]:
    ops, load = evidence.ops, evidence.load
    migrations = evidence.operations(ops.migration[load.rows])
    if not len(migrations):
        return
    # A kernel that runs beside a migration is usually stalled on it, so that time counts too.
    moving = union(ops.spans[migrations].clip(load.start, load.end))
    before = load.idle(IdleCause.UNKNOWN)
    faults = int(np.minimum(before.spans[ops.migration[before.row]].lengths, LAUNCH_LIMIT_NS).sum())
    sizes = ops.sizes(migrations)
    yield Finding(
        "Unified memory migrates in small pieces"
        if median(sizes) < 1_000_000
        else "Unified memory migrates back and forth",
        [
            f"{counted(len(migrations), 'migration')} with a median size of {size(median(sizes))} move "
            f"{size(int(sizes.sum()))}.",
            f"They take {evidence.share(moving.total)}, and the short gaps before them {evidence.share(faults)}.",
        ],
        "Prefetch whole arrays with cudaMemPrefetchAsync, keep the host off data that the GPU is "
        "using, or copy explicitly.",
        moving.total + faults,
        longest(moving),
    )
