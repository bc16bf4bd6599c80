"""First requests that are much slower than the rest."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import median
from tracekit.core.intervals import union
from tracekit.core.units import counted, duration
from tracekit.schema.findings import LEAST_REQUESTS_OF_RULE
from tracekit.schema.vocabulary import Term

_SLOWER = 1.5


def find(evidence: Evidence) -> Iterator[Advice]:
    analysis, rows = evidence.analysis, np.flatnonzero(evidence.whole)
    # A token server's first steps are slow because they prefill, which every new request needs.
    if len(rows) < LEAST_REQUESTS_OF_RULE["warm_up"] or (
        evidence.alignment.source.continuous and evidence.unit == "step"
    ):
        return
    # Queueing is left out: it makes followers slow, but it is not their own start-up cost.
    own = analysis.latency[rows] - analysis.terms[rows, Term.QUEUE] - analysis.terms[rows, Term.DWELL]
    usual = median(own)
    cold = int(np.argmin(own > _SLOWER * usual))
    if not cold or 4 * cold > len(rows) or 5 * np.count_nonzero(own[cold:] >= own[:cold].max()) > len(rows) // 4:
        return
    spans = analysis.requests.spans[rows[:cold]]
    excess = min(int(own[:cold].sum()) - cold * usual, union(spans).total)
    extra = analysis.terms[rows[:cold]].mean(axis=0) - np.median(analysis.terms[rows[cold:][:1000]], axis=0)
    extra[[Term.QUEUE, Term.DWELL]] = 0
    subject = f"The first {evidence.unit} is" if cold == 1 else f"The first {counted(cold, evidence.unit)} are"
    yield Advice(
        f"{subject} slow, as in a warm-up",
        [
            f"Apart from queueing, that is {duration(own[:cold].mean())} against a median of {duration(usual)}.",
            f"Most of the difference is {Term(int(extra.argmax())).label}.",
        ],
        "Warm up before real work arrives. To study the steady state, pass --skip "
        f"{evidence.alignment.options.skip + cold}.",
        Gain(min(excess, evidence.load.span_ns), min(excess, evidence.load.span_ns), ""),
        longest(spans),
    )
