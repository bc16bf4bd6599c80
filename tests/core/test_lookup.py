"""The vectorised searches against plain Python."""

import bisect
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tracekit.core import arrays, blocks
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


@given(st.lists(st.integers(0, 30)), st.lists(st.integers(-2, 32)), st.sampled_from(["left", "right"]), st.booleans())
def test_every_way_of_searching_agrees_with_bisection(ordered, wanted, side, sort_wanted):
    ordered, wanted = sorted(ordered), sorted(wanted * 9) if sort_wanted else wanted
    expected = [getattr(bisect, f"bisect_{side}")(ordered, value) for value in wanted]
    with mock.patch.object(arrays, "_SEARCH_BLOCK", 3):
        assert arrays.search(np.array(ordered, np.int64), np.array(wanted, np.int64), side).tolist() == expected


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 30))), st.randoms())
def test_groups_combine_alike_in_long_runs_and_in_short(runs, random):
    rows = [(group, random.randrange(-(2**50), 2**50)) for group, length in runs for _ in range(length)]
    members = [[value for group, value in rows if group == wanted] for wanted in range(4)]
    with mock.patch.object(blocks, "BLOCK_ROWS", 20):
        assert arrays.sum_by(*columns(rows), 4).tolist() == list(map(sum, members))
        assert arrays.max_by(*columns(rows), 4).tolist() == [max(own, default=arrays.BEFORE_ALL) for own in members]
        assert arrays.count_by(columns(rows)[0], 4).tolist() == list(map(len, members))
