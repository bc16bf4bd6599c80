"""What separates the slowest requests from the median, and what they have in common."""

import math
from collections.abc import Iterator

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Ints, Mask, factorize, largest, median, sum_by, take
from tracekit.core.units import duration, size
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.requests import Tail, TailDetail, TailPattern
from tracekit.schema.vocabulary import Term

_LEAST_REQUESTS, _MOST_DETAILS = 10, 5
# A tail this close to the median has nothing to explain.
_NOTABLE_EXCESS = 0.1
_MOSTLY, _RARELY, _CHANCE = 0.7, 0.3, 0.01
_STRETCH_SHARE = 0.15


def summarize_tail(analysis: Analysis) -> Tail | None:
    groups = analysis.groups
    if np.count_nonzero(groups.everyone) < _LEAST_REQUESTS:
        return None
    slow, usual = (int(np.count_nonzero(group)) for group in (groups.tail, groups.median))
    terms = analysis.terms[groups.tail].sum(axis=0) // slow - analysis.terms[groups.median].sum(axis=0) // usual
    by_detail = np.array(analysis.details_of("tail")) // slow - np.array(analysis.details_of("median")) // usual
    details = []
    for cell in largest(by_detail.ravel(), _MOST_DETAILS):
        term, column = divmod(cell, by_detail.shape[1])
        detail, excess = analysis.details[column], int(by_detail[term, column])
        details.append(TailDetail(Term(term).label, detail.name[:LONGEST_NAME], detail.category, excess))
    notable = terms.sum() >= _NOTABLE_EXCESS * median(analysis.latency[groups.median])
    # Where many requests tie at p95, they are the usual case and no tail.
    patterns = list(_patterns(analysis)) if notable and 4 * slow <= np.count_nonzero(groups.everyone) else []
    return Tail(int(terms.sum()), dict(zip(Term.labels(), terms.tolist(), strict=True)), details, patterns)


def _patterns(analysis: Analysis) -> Iterator[TailPattern]:
    alignment, ops = analysis.alignment, analysis.activity.ops
    rows = np.flatnonzero(analysis.groups.everyone)
    tail, owner = analysis.groups.tail[rows], analysis.requests.owner[rows]
    # Members of one batch are slow together, so they are one piece of evidence.
    witnesses = len(np.unique(owner[tail]))

    def marks_tail(trait: Mask, guesses: int = 1) -> bool:
        share, base = float(trait[tail].mean()), float(trait.mean())
        hits = round(share * witnesses)
        ways = math.lgamma(witnesses + 1) - math.lgamma(hits + 1) - math.lgamma(witnesses - hits + 1)
        unlikely = base > 0 and ways + hits * math.log(base) + math.log(guesses) < math.log(_CHANCE)
        return share >= _MOSTLY and trait[~tail].mean() <= _RARELY and unlikely

    position, slow = np.arange(len(rows)), np.flatnonzero(tail)
    leading = int(np.count_nonzero(slow < 2 * len(slow)))
    width = max(math.ceil(_STRETCH_SHARE * len(rows)), len(slow))
    densest = int(np.argmax(np.searchsorted(slow, slow + width) - np.arange(len(slow))))
    stretch = slow[(slow >= slow[densest]) & (slow < slow[densest] + width)]
    if slow[0] == 0 and leading >= _MOSTLY * len(slow):
        yield TailPattern("warm_up", "they come first in the run, as in a warm-up")
    elif marks_tail((position >= stretch[0]) & (position < stretch[0] + width), guesses=len(rows) // width + 1):
        starts = analysis.requests.spans.start[rows[stretch]]
        yield TailPattern(
            "stretch", f"they start within {duration(starts[-1] - starts[0])} of each other, at {duration(starts[0])}"
        )

    copies = np.flatnonzero(ops.crosses_link)
    moved = sum_by(alignment.owners.of_op[copies], ops.sizes(copies), len(alignment.owners) + 1)[:-1]
    for kind, by_owner in (("bytes", moved), ("batch_size", alignment.batch_sizes)):
        values = take(by_owner, owner, 0)
        threshold = int(np.quantile(values[tail], 1 - _MOSTLY, method="lower"))
        if marks_tail(values >= threshold):
            trait = f"they copy {size(threshold)}" if kind == "bytes" else f"their batches hold {threshold:,}"
            yield TailPattern(kind, f"{trait} or more")

    threads, code = factorize(_serving_thread(analysis, rows))
    commonest = int(np.bincount(code[tail]).argmax())
    if threads[commonest] >= 0 and marks_tail(code == commonest, guesses=len(threads)):
        yield TailPattern("thread", f"they run on thread {analysis.activity.threads.tid[threads[commonest]]}")


def _serving_thread(analysis: Analysis, rows: Ints) -> Ints:
    return take(analysis.alignment.owners.thread, analysis.requests.owner[rows], -1)
