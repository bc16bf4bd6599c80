"""The first units of work, where they are much slower than the rest."""

from typing import NamedTuple

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Ints, median
from tracekit.schema.findings import LEAST_REQUESTS_OF_RULE
from tracekit.schema.vocabulary import Term, Truncation

# A cold unit takes this many times the median.
_SLOWER = 1.5
# Beside a unit that is 170 ms late, one that is 40 us late is no part of the warm-up.
_LEAST_SHARE_OF_WORST = 0.02
# With more cold units than this, they are a phase of their own.
_MOST_COLD_SHARE = 0.25
# With more later units as slow as the cold ones, being first is not what makes them slow.
_MOST_RECURRING_SHARE = 0.05


class ColdStart(NamedTuple):
    """Times leave out queueing, which slows the followers but is not their own start-up cost."""

    # Rows of the requests.
    cold: Ints
    warm: Ints
    cold_ns: int
    usual_ns: int
    # Whether the cold units are out of the statistics already.
    is_left_out: bool

    @property
    def excess_ns(self) -> int:
        return max(self.cold_ns - len(self.cold) * self.usual_ns, 0)


def cold_start(analysis: Analysis) -> ColdStart | None:
    rows = np.flatnonzero(analysis.groups.everyone)
    source = analysis.alignment.source
    left_out = np.flatnonzero(analysis.requests.truncation == Truncation.WARM_UP)
    if len(left_out) and len(rows):
        usual = median(_own_ns(analysis, rows))
        return ColdStart(left_out, rows, int(_own_ns(analysis, left_out).sum()), usual, is_left_out=True)
    # A token server's first steps are slow because they prefill, which every new request needs.
    if len(rows) < LEAST_REQUESTS_OF_RULE["warm_up"] or (source.continuous and source.unit == "step"):
        return None
    own = _own_ns(analysis, rows)
    usual = median(own)
    excess = own[: np.argmin(own > _SLOWER * usual)] - usual
    if not len(excess):
        return None
    count = int(np.flatnonzero(excess >= _LEAST_SHARE_OF_WORST * excess.max())[-1]) + 1
    recurring = np.count_nonzero(own[count:] >= own[:count].max())
    if count > _MOST_COLD_SHARE * len(rows) or recurring > _MOST_RECURRING_SHARE * len(rows):
        return None
    return ColdStart(rows[:count], rows[count:], int(own[:count].sum()), usual, is_left_out=False)


def _own_ns(analysis: Analysis, rows: Ints) -> Ints:
    return analysis.latency[rows] - analysis.terms[rows, Term.QUEUE] - analysis.terms[rows, Term.DWELL]
