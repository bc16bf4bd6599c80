"""Unified memory that moves between the host and the GPU."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.device.exposure import LARGE_COPY_BYTES
from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.overlap import ASSUMES_HIDDEN, LIKELY_HIDDEN_SHARE
from tracekit.analysis.host.sites import before_migrations
from tracekit.core.arrays import median
from tracekit.core.intervals import Intervals, intersect, subtract, touches, union
from tracekit.core.units import counted, size
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, TRANSFERS, IdleCause

# Prefetched arrays move at the link's rate, about this many times as fast as pages that are faulted in.
_PREFETCH_SPEEDUP = 2


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load = evidence.ops, evidence.load
    migrations = evidence.operations(ops.migration[load.rows])
    if not len(migrations):
        return
    sizes = ops.sizes(migrations)
    moved = (
        f"The driver moves {size(int(sizes.sum()))} in {counted(len(migrations), 'migration')}, with a median size of "
        f"{size(median(sizes))}."
    )
    small = median(sizes) < LARGE_COPY_BYTES
    prefetches = evidence.activity.calls.named(r"\w+MemPrefetch.*").any()
    if prefetches and not small:
        yield from _exposed_prefetches(evidence, moved)
        return
    # A kernel that runs beside a migration is usually stalled on it, and may be for all of its time.
    moving = intersect(union(ops.spans[migrations]), load.cover)
    kernels = ops.spans[evidence.operations(ops.computes[load.rows])]
    stalled_ns = load.time_in(union(moving, kernels[touches(kernels, moving)]))
    faults_ns = _fault_gaps(evidence).total
    both_ways = all(kind in ops.kind[migrations] for kind in TRANSFERS)
    manner = "back and forth" if both_ways else "on demand"
    yield Advice(
        f"Unified memory migrates {'in small pieces' if small else manner}",
        [
            moved,
            f"They take {evidence.share(moving.total)}, or {evidence.share(stalled_ns)} with the kernels that wait for "
            f"them. The short gaps before them take {evidence.share(faults_ns)}.",
        ],
        evidence.words.choose(
            "The program prefetches some arrays, but many pages still move on demand. Find the arrays that the host "
            "touches between kernels, and prefetch those too or keep the host off them."
            if prefetches
            else "Prefetch whole arrays with cudaMemPrefetchAsync, keep the host off data that the GPU is using, "
            "or copy explicitly."
        ),
        evidence.host_gain(
            stalled_ns + faults_ns,
            stalled_ns - stalled_ns // _PREFETCH_SPEEDUP + faults_ns,
            "prefetching removes the gaps, and halves the migrations and the kernels that wait for them",
        ),
        longest(moving),
        whatif=Changes(speedup=(("unified", _PREFETCH_SPEEDUP),)),
    )


def _fault_gaps(evidence: Evidence) -> Intervals:
    """The last moments before each migration, in which a fault is served. A late host's time is not among them."""
    before = evidence.load.idle(IdleCause.UNKNOWN)
    spans = before.spans[evidence.ops.migration[before.row]]
    serving = Intervals(np.maximum(spans.start, spans.end - LAUNCH_LIMIT_NS), spans.end)
    return subtract(serving, before_migrations(evidence.analysis, evidence.load).spans)


def _exposed_prefetches(evidence: Evidence, moved: str) -> Iterator[Advice]:
    """No kernel stalls on a prefetch, so only the time with none beside it is lost."""
    exposed = evidence.load.exclusive(*TRANSFERS)
    spans = exposed.spans[evidence.ops.migration[exposed.row]]
    if len(spans):
        yield Advice(
            "The GPU waits for prefetches of unified memory",
            [moved, f"They run with no kernel beside them for {evidence.share(spans.total)}."],
            "Prefetch one step ahead on a second stream, or keep the data on the GPU between uses.",
            evidence.kernel_gain(spans.total, round(LIKELY_HIDDEN_SHARE * spans.total), ASSUMES_HIDDEN),
            longest(spans),
        )
