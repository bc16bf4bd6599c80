"""Requests that wait for their batch to form or to start."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import median, take
from tracekit.core.units import counted, duration, percent
from tracekit.schema.vocabulary import Term


def find(evidence: Evidence) -> Iterator[Advice]:
    requests = evidence.analysis.requests
    dwell = int(evidence.terms[Term.DWELL])
    if not dwell or evidence.alignment.source.membership == "all":
        return
    sizes = take(evidence.alignment.batch_sizes, requests.owner[evidence.is_counted], 0)
    worst = int(evidence.analysis.terms[evidence.is_counted, Term.DWELL].max())
    yield Advice(
        "Requests wait for their batch to start",
        [
            f"The mean request waits {duration(dwell / evidence.count)}, {percent(dwell, evidence.terms.sum())} of its "
            f"latency, and the longest wait is {duration(worst)}.",
            f"The median batch holds {counted(median(sizes), 'request')}, and the GPU is busy "
            f"{percent(evidence.load.busy_ns, evidence.load.span_ns)} of the time.",
        ],
        "Shorten the batching delay or the batch. Smaller batches cost throughput, so check the headroom first.",
        evidence.latency_gain(dwell, dwell // 2, "the wait is halved"),
        evidence.worst_request(Term.DWELL),
        improves="latency",
    )
