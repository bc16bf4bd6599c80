"""Copies from or to pageable memory, which the driver stages while it holds the calling thread."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.device.exposure import pinned_rate
from tracekit.analysis.device.link import usual_link
from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.claims import Claim
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.overlap import LIKELY_HIDDEN_SHARE, exposed_copies, replay_overlap
from tracekit.core.arrays import Ints
from tracekit.core.intervals import Pieces, merge, subtract
from tracekit.core.units import bandwidth, counted, size
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import TRANSFERS, CopyCause, IdleCause

# Even a pinned copy of a few bytes takes this long.
_FIXED_COST_NS = 2_000
# With no rate to go by, pinned copies are taken to be this many times as fast.
_UNKNOWN_LINK_SPEEDUP = 2


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load = evidence.ops, evidence.load
    copies = np.flatnonzero(ops.pageable & evidence.analysis.chosen_operations)
    if not len(copies):
        return
    scored = evidence.operations(ops.pageable[load.rows])
    copies = scored if len(scored) else copies
    claimed = (evidence.claims.staging_of_small_copies(claim) for claim in (Claim.BLOCKING_CALLS, Claim.TINY_COPIES))
    staging = subtract(load.idle(IdleCause.STAGING).spans, merge(*claimed).spans)
    alone = load.exclusive(*TRANSFERS)
    alone = alone.where(ops.pageable[alone.row])
    faster_ns, rate_words = _saved_by_pinning(evidence, alone)
    exposed = exposed_copies(evidence, CopyCause.PAGEABLE)
    # Overlap can hide only what is left of the copies once they are faster.
    left_share = 1 - faster_ns / max(alone.spans.total, 1)
    hidden_ns = round(LIKELY_HIDDEN_SHARE * left_share * exposed.hideable_ns)

    # A host that is no longer held can overlap its pinned copies too.
    freed_ns = sum(load.exclusive_ns[kind] for kind in TRANSFERS) if exposed.hideable_ns else alone.spans.total
    bound_ns = min(freed_ns, load.busy_ns - _least_copying_ns(evidence, scored)) + staging.total

    moved = int(ops.sizes(copies).sum())
    lines = [
        f"Pageable memory carries {size(moved)} in {counted(len(copies), 'copy')}, "
        f"at {bandwidth(moved, ops.spans[copies].total)}."
    ]
    if len(alone.row):
        lines.append(f"They run with no kernel beside them for {evidence.share(alone.spans.total)}.")
    if len(staging):
        lines.append(f"The GPU idles for {evidence.share(staging.total)} while the driver stages them.")
    titles = {
        "Pageable copies are slower than pinned ones": faster_ns,
        "The GPU waits while pageable memory is staged": staging.total,
        "Pageable copies hold the host, so no kernel can overlap them": hidden_ns,
    }
    yield Advice(
        max(titles, key=titles.__getitem__),
        lines,
        _fix(evidence, overlap=exposed.hideable_ns > 0),
        evidence.kernel_gain(
            bound_ns,
            faster_ns + hidden_ns + staging.total,
            f"pinned copies {rate_words}" + (", and overlap kernels" if hidden_ns else ""),
        ),
        longest(alone.spans, staging, ops.spans[copies]),
        whatif=replay_overlap(evidence, pin_memory=True) if exposed.hideable_ns else Changes(pin_memory=True),
    )


def _least_copying_ns(evidence: Evidence, copies: Ints) -> int:
    """Pinned or not, the bytes of the busier direction cannot cross faster than the link's nominal rate."""
    ops = evidence.ops
    link = usual_link(evidence.load.timeline.facts)
    if link is None:
        return 0
    most_bytes = max(int(ops.sizes(copies[ops.kind[copies] == kind]).sum()) for kind in TRANSFERS)
    least_ns = round(most_bytes * 1e9 / link.nominal_bytes_per_s)
    # Copies that were faster than that show that the link is not the one that we took it for.
    fastest = max(pinned_rate(ops, kind) or 0 for kind in TRANSFERS)
    return least_ns if least_ns < evidence.load.copying_ns and fastest < link.nominal_bytes_per_s else 0


def _saved_by_pinning(evidence: Evidence, alone: Pieces) -> tuple[int, str]:
    """How much shorter these pieces of pageable copies would be if pinned, and the rate that this assumes."""
    ops = evidence.ops
    link = usual_link(evidence.load.timeline.facts)
    saved_ns, rate_words = 0, "need no staging"
    for kind in TRANSFERS:
        pieces = alone.where(ops.kind[alone.row] == kind)
        lengths = np.maximum(ops.spans[pieces.row].lengths, 1)
        if rate := pinned_rate(ops, kind):
            words = f"reach {bandwidth(rate, 1e9)}, as this capture's do"
        elif link:
            rate = round(link.bytes_per_s)
            words = f"reach {bandwidth(link.bytes_per_s, 1e9)}, as is usual on {link.name}"
        else:
            words = "are twice as fast"
        pinned_ns = ops.sizes(pieces.row) * 1e9 / rate if rate else lengths / _UNKNOWN_LINK_SPEEDUP
        saved_share = np.maximum(1 - np.maximum(pinned_ns, _FIXED_COST_NS) / lengths, 0)
        saved_here_ns = round(float(pieces.spans.lengths @ saved_share))
        if saved_here_ns > saved_ns:
            rate_words = words
        saved_ns += saved_here_ns
    return saved_ns, rate_words


def _fix(evidence: Evidence, overlap: bool) -> str:
    fix = evidence.words.choose(
        "Allocate the host buffers as pinned memory (cudaMallocHost). Pinning is slow, so do it once and reuse them.",
        pytorch="Use pinned memory: pin_memory=True in the DataLoader, or Tensor.pin_memory() on a buffer that is "
        "reused, and copy with non_blocking=True.",
        directives="Have the runtime pin the host arrays (-gpu=mem:separate:pinnedalloc with NVIDIA's compilers).",
    )
    return f"{fix} Then copy asynchronously, on a second stream." if overlap else fix
