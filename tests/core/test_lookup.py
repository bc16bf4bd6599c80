"""The vectorised searches against plain Python."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tracekit.core.arrays import last_above
from tracekit.core.lookup import PairLookup

IDS = st.one_of(st.integers(-2, 3), st.sampled_from([-(2**63), -(2**40), 2**33, 2**63 - 1]))
PAIRS = st.lists(st.tuples(st.sampled_from([-7, 0, 1, 2**31 - 1]), IDS))


def columns(pairs):
    return np.array(pairs, np.int64).reshape(-1, 2).T


@given(PAIRS, PAIRS)
def test_a_pair_finds_its_first_row(known, others):
    wanted = known + others
    expected = [known.index(pair) if pair in known else -1 for pair in wanted]
    assert PairLookup(*columns(known)).find(*columns(wanted)).tolist() == expected


@given(st.lists(st.integers(0, 40), max_size=70), st.integers(0, 40))
def test_the_last_value_above_a_limit(values, limit):
    upto = range(-1, len(values))
    expected = [max((row for row in range(last + 1) if values[row] > limit), default=-1) for last in upto]
    assert last_above(np.array(values, np.int64), np.array(upto), np.full(len(upto), limit)).tolist() == expected
