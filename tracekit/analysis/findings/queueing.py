"""Requests that wait behind other work on the GPU."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import NAME_LENGTH, Evidence
from tracekit.analysis.headline import runs_in_closed_loop
from tracekit.analysis.latency.details import Reason
from tracekit.core.arrays import largest
from tracekit.core.ratios import is_most
from tracekit.core.units import duration, percent, plural
from tracekit.schema.vocabulary import Term
from tracekit.trace.kernel_names import short_name

_MOST_NAMES = 2


def find(evidence: Evidence) -> Iterator[Advice]:
    analysis, unit = evidence.analysis, evidence.unit
    details = analysis.details_of("everyone")[Term.QUEUE]
    # In a loop nobody waits for a single step, so a host that runs ahead or a stack that double-buffers is healthy.
    peers_ns = 0 if runs_in_closed_loop(analysis) else int(details[Reason.OTHER_REQUESTS])
    background_ns = int(details[Reason.BACKGROUND_WORK])
    if background_ns and not _background_intrudes(evidence):
        background_ns = 0
    waited_ns = background_ns + peers_ns
    if not waited_ns:
        return
    if peers_ns >= background_ns:
        title = "Requests wait behind earlier requests"
        fix = "Keep fewer requests in flight, or add capacity. That cuts latency and does not raise throughput."
    else:
        title = f"{plural(unit).capitalize()} wait behind background work"
        fix = f"Give the {plural(unit)} a high-priority stream, or move the background work to another time or GPU."
    lines = [
        f"The mean {unit} waits {duration(waited_ns / evidence.count)}, "
        f"{percent(waited_ns, evidence.terms.sum())} of its latency."
    ]
    # The names are of all that the queue stood behind, so they fit only if most of that is counted here.
    if is_most(waited_ns, details.sum()):
        ahead = largest(analysis.queued_behind("everyone"), _MOST_NAMES)
        names = ", ".join(short_name(evidence.ops.names[name], NAME_LENGTH) for name in ahead)
        lines.append(f"The GPU is then mostly running {names}.")
    yield Advice(
        title,
        lines,
        fix,
        evidence.latency_gain(waited_ns, waited_ns // 2, "the wait is halved"),
        evidence.worst_request(Term.QUEUE),
        improves="latency",
    )


def _background_intrudes(evidence: Evidence) -> bool:
    """Whether the work that no unit owns is foreign to them, and not more of the same program."""
    analysis, ops, owners = evidence.analysis, evidence.ops, evidence.alignment.owners
    busy_ns = sum(load.timeline.busy.total for load in analysis.loads)
    if is_most(sum(analysis.background.values()), busy_ns):
        return False
    if not runs_in_closed_loop(analysis):
        return True
    # A loop's own threads and its loader launch work between the ranges too.
    own_threads = np.union1d(owners.thread, np.flatnonzero(evidence.pace.loader_threads))
    rows = evidence.operations(owners.of_op[evidence.load.rows] < 0)
    own = np.isin(ops.thread[rows], own_threads) | (ops.thread[rows] < 0)
    return ops.spans[rows[~own]].total > ops.spans[rows[own]].total
