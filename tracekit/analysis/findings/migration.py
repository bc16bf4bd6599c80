"""Unified memory that moves between the host and the device."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.device.exposure import LARGE_COPY_BYTES
from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import median
from tracekit.core.intervals import union
from tracekit.core.units import counted, size
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, TRANSFERS, IdleCause


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load = evidence.ops, evidence.load
    migrations = evidence.operations(ops.migration[load.rows])
    if not len(migrations):
        return
    sizes = ops.sizes(migrations)
    moved = (
        f"{counted(len(migrations), 'migration')} with a median size of {size(median(sizes))} move "
        f"{size(int(sizes.sum()))}."
    )
    small = median(sizes) < LARGE_COPY_BYTES
    if not small and evidence.activity.calls.named("(cuda|cu)MemPrefetch.*").any():
        yield from _exposed_prefetches(evidence, moved)
        return
    # A kernel that runs beside a migration is usually stalled on it, so that time counts too.
    moving = union(ops.spans[migrations].clip(load.start, load.end))
    before = load.idle(IdleCause.UNKNOWN)
    faults = int(np.minimum(before.spans[ops.migration[before.row]].lengths, LAUNCH_LIMIT_NS).sum())
    both_ways = all(kind in ops.kind[migrations] for kind in TRANSFERS)
    yield Advice(
        f"Unified memory migrates {'in small pieces' if small else 'back and forth' if both_ways else 'on demand'}",
        [moved, f"They take {evidence.share(moving.total)}, and the short gaps before them {evidence.share(faults)}."],
        "Prefetch whole arrays with cudaMemPrefetchAsync, keep the host off data that the GPU is "
        "using, or copy explicitly.",
        Gain(moving.total + faults, moving.total + faults, ""),
        longest(moving),
    )


def _exposed_prefetches(evidence: Evidence, moved: str) -> Iterator[Advice]:
    """No kernel stalls on a prefetch, so only the time with none beside it is lost."""
    exposed = evidence.load.exclusive(*TRANSFERS)
    spans = exposed.spans[evidence.ops.migration[exposed.row]]
    if len(spans):
        yield Advice(
            "The device waits for prefetches of unified memory",
            [moved, f"They run with no kernel beside them for {evidence.share(spans.total)}."],
            "Prefetch one step ahead on a second stream, or keep the data on the GPU between uses.",
            Gain(spans.total, spans.total, ""),
            longest(spans),
        )
