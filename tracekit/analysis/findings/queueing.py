"""Requests that wait behind other work on the device."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.latency.details import Reason
from tracekit.core.arrays import largest
from tracekit.core.units import duration, percent, plural
from tracekit.schema.vocabulary import Term
from tracekit.trace.kernel_names import short_name


def find(evidence: Evidence) -> Iterator[Advice]:
    analysis, unit = evidence.analysis, evidence.unit
    details = analysis.details_of("everyone")[Term.QUEUE]
    background = int(details[Reason.BACKGROUND_WORK])
    # For steps, a host that runs ahead of the device is healthy, and nobody waits for a single step.
    peers = int(details[Reason.OTHER_REQUESTS]) if unit != "step" else 0
    # Where requests own little, the background is more of the same work, and not an intruder.
    if 2 * sum(analysis.background.values()) > sum(load.timeline.busy.total for load in analysis.loads):
        background = 0
    if background and unit == "step" and _is_own_background(evidence):
        background = 0
    if not background + peers:
        return
    behind = analysis.queued_behind("everyone")
    ahead = ", ".join(short_name(evidence.ops.names[one], 50) for one in largest(behind, 2))
    if peers >= background:
        title = f"{plural(unit).capitalize()} wait behind earlier {plural(unit)}"
        fix = f"Keep fewer {plural(unit)} in flight, or add capacity. That cuts latency and does not raise throughput."
    else:
        title = f"{plural(unit).capitalize()} wait behind background work"
        fix = f"Give the {plural(unit)} a high-priority stream, or move the background work to another time or GPU."
    waited = background + peers
    yield Advice(
        title,
        [
            f"The mean {unit} waits {duration(waited / evidence.count)}, "
            f"{percent(waited, evidence.terms.sum())} of its latency.",
            # The names are of all that the queue stood behind, counted here or not.
            *[f"The GPU is then mostly running {ahead}."] * (2 * waited > int(details.sum())),
        ],
        fix,
        Gain(evidence.latency_gain(waited), evidence.latency_gain(waited), ""),
        evidence.worst_request(Term.QUEUE),
        improves="latency",
    )


def _is_own_background(evidence: Evidence) -> bool:
    """Whether the steps' threads launch most of it between their ranges, as part of the same loop."""
    ops, owners = evidence.ops, evidence.alignment.owners
    rows = evidence.operations(owners.of_op[evidence.load.rows] < 0)
    return 2 * ops.spans[rows[np.isin(ops.thread[rows], np.unique(owners.thread))]].total > ops.spans[rows].total
