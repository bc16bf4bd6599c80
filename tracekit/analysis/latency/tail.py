"""What separates the slowest requests from the median."""

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.latency.traits import tail_traits
from tracekit.core.arrays import largest, median
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.requests import Tail, TailDetail
from tracekit.schema.vocabulary import Term

_LEAST_REQUESTS = 10
_MOST_DETAILS = 5
# A tail this close to the median has nothing to explain.
_NOTABLE_EXCESS = 0.1
# Where more requests than this tie at p95, they are the usual case and no tail.
_MOST_TAIL_SHARE = 0.25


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
    is_a_tail = slow <= _MOST_TAIL_SHARE * np.count_nonzero(groups.everyone)
    patterns = list(tail_traits(analysis)) if notable and is_a_tail else []
    return Tail(int(terms.sum()), dict(zip(Term.labels(), terms.tolist(), strict=True)), details, patterns)
