"""What the rules on exposed copies share: how much of that copying kernels could hide."""

from typing import NamedTuple

import numpy as np

from tracekit.analysis.findings.advice import Gain
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import BEFORE_ALL, max_by
from tracekit.core.intervals import Intervals, Pieces, depth, overlaps
from tracekit.core.ratios import is_most
from tracekit.core.units import counted
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import TRANSFERS, CopyCause, Kind

# A pipeline fills, drains and shares the memory's bandwidth, so it hides only this much of what it could.
LIKELY_HIDDEN_SHARE = 0.75
ASSUMES_HIDDEN = "the fix achieves three quarters of the possible overlap"
# Overlap is replayed between units of work, so it needs this many.
_FEWEST_UNITS_TO_REPLAY = 3


class Exposed(NamedTuple):
    """Copying with no kernel beside it. Each piece's row is the copy."""

    pieces: Pieces
    hideable_ns: int


def exposed_copies(evidence: Evidence, *causes: CopyCause) -> Exposed:
    load = evidence.load
    pieces = load.exposed(*causes)
    if not len(pieces.row) or not load.overlap_can_help:
        return Exposed(pieces, 0)
    # A loader copies a batch as soon as it has one, so a copy of its own is late only because the batch was.
    pieces = pieces.where(~np.append(evidence.pace.loader_threads, False)[evidence.ops.thread[pieces.row]])
    # The program does not issue migrations, so it cannot move them to another stream.
    pieces = pieces.where(~evidence.ops.migration[pieces.row])
    if (backlog := _backlog(evidence)) is not None:
        shared = overlaps(pieces.spans, backlog)
        pieces = Pieces(shared.spans, pieces.row[shared.left])
    return Exposed(pieces, min(pieces.spans.total, load.overlap_bound_ns, evidence.pace.host_slack_ns))


def _backlog(evidence: Evidence) -> Intervals | None:
    """Where arrivals are known: when two batches were ready or running, without which nothing can overlap."""
    requests, owners = evidence.analysis.requests, evidence.alignment.owners
    if not requests.membership or requests.membership.batch_counts().max(initial=0) > 1:
        return None
    ready = max_by(requests.membership.batch, requests.spans.start[requests.membership.request], len(owners))
    cover, count = depth(Intervals(ready, owners.work_end)[ready > BEFORE_ALL].nonempty())
    return cover[count > 1]


def overlap_gain(evidence: Evidence, exposed: Exposed) -> Gain:
    return evidence.kernel_gain(exposed.hideable_ns, round(LIKELY_HIDDEN_SHARE * exposed.hideable_ns), ASSUMES_HIDDEN)


def already_overlaps(evidence: Evidence) -> bool:
    """Whether most of what could run beside a copy does. Advice to add streams would then be wrong."""
    load = evidence.load
    hidden_ns = load.copying_ns - sum(load.exclusive_ns[kind] for kind in TRANSFERS)
    return is_most(hidden_ns, min(load.copying_ns, load.running_ns[Kind.KERNEL]))


def replay_overlap(evidence: Evidence, pin_memory: bool = False) -> Changes | None:
    overlap = evidence.count >= _FEWEST_UNITS_TO_REPLAY
    return Changes(overlap=overlap, pin_memory=pin_memory) if overlap or pin_memory else None


def exposure_lines(evidence: Evidence, exposed: Exposed) -> list[str]:
    copies = counted(len(np.unique(exposed.pieces.row)), "copy")
    return [
        f"No kernel runs during {evidence.share(exposed.pieces.spans.total)} of copying, in {copies}.",
        f"Perfect overlap would save at most {evidence.share(evidence.load.overlap_bound_ns)}.",
    ]
