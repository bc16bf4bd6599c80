"""Many copies so small that each one's fixed cost outweighs its bytes."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.claims import Claim
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import median
from tracekit.core.intervals import merge
from tracekit.core.ratios import is_most
from tracekit.core.units import bandwidth, counted, size
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import TRANSFERS

# Some of the values are needed before the others are ready, so they cannot be packed.
_LIKELY_SHARE = 0.75
_FEWER = 1 / (1 - _LIKELY_SHARE)
_FEWER_COPIES = Changes(speedup=(("memcpy", _FEWER),), host_speedup=(("Memcpy", _FEWER),))


def find(evidence: Evidence) -> Iterator[Advice]:
    ops, load, claims = evidence.ops, evidence.load, evidence.claims
    copies = claims.tiny_copies
    if not len(copies):
        return
    copying = load.exclusive(*TRANSFERS)
    copying_ns = copying.spans[np.isin(copying.row, copies)].total
    gaps = merge(
        claims.late(Claim.TINY_COPIES),
        claims.launching(Claim.TINY_COPIES),
        claims.staging_of_small_copies(Claim.TINY_COPIES),
        claims.within(claims.returning, Claim.TINY_COPIES),
    )
    cost_ns = copying_ns + gaps.spans.total
    # Each unit of work still needs one copy each way.
    needed = evidence.owner_count * len(np.unique(ops.kind[copies]))
    sizes = ops.sizes(copies)
    yield Advice(
        "Many tiny copies each pay a fixed cost",
        [
            f"{counted(len(copies), 'copy')} have a median size of {size(median(sizes))}, "
            f"and reach {bandwidth(int(sizes.sum()), ops.spans[copies].total)}.",
            f"They and the gaps before them take {evidence.share(cost_ns)}.",
        ],
        evidence.words.choose(
            "Pack the values into one pinned buffer and copy it once, or keep them on the GPU.",
            pytorch="Create small tensors on the GPU, or once outside the loop, and read values back together "
            "(torch.stack, then one .cpu()) instead of one .item() at a time.",
        ),
        evidence.host_gain(
            cost_ns,
            round(_LIKELY_SHARE * cost_ns * (1 - needed / len(copies))),
            f"three quarters of the copies go, beyond one each way in each {evidence.unit}",
        ),
        longest(ops.spans[copies]),
        # A speed-up reaches every copy, so it models this fix only where the tiny ones take most of the time.
        whatif=_FEWER_COPIES if is_most(copying_ns, load.copying_ns) else Changes(pin_memory=True, graph=True),
    )
