import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tracekit.core.arrays import factorize, latest_by_key, sort_order
from tracekit.core.sequences import occurrences, repeats_near


@given(st.lists(st.integers(0, 2), min_size=1, max_size=12), st.integers(3, 6), st.data())
def test_a_position_inside_three_repeats_finds_their_period(template, repeats, data):
    symbols = np.array([7, *template * repeats, 8])
    shortest = next(size for size in range(1, len(template) + 1) if template == template[size:] + template[:size])
    position = data.draw(st.integers(1, len(symbols) - 2))
    assert max(map(len, repeats_near(symbols, position))) == shortest


def test_nested_repeats_are_all_found():
    symbols = np.array([9, 1, 2, 1, 2, 8] * 3)
    assert [pattern.tolist() for pattern in repeats_near(symbols, 1)] == [[1, 2], [1, 2, 1, 2, 8, 9]]
    assert repeats_near(np.arange(9), 4) == []


@given(st.lists(st.integers(0, 1), max_size=200), st.lists(st.integers(0, 1), min_size=1, max_size=11))
def test_occurrences_agree_with_brute_force(around, template):
    symbols = around + template + around
    places = [at for at in range(len(symbols)) if symbols[at : at + len(template)] == template]
    apart = [at for before, at in zip([-len(template), *places], places, strict=False) if at - before >= len(template)]
    assert occurrences(np.array(symbols), np.array(template)).tolist() == apart


def test_occurrences():
    assert occurrences(np.array([5, 1, 2, 3, 1, 2, 9, 1, 2, 3]), np.array([1, 2, 3])).tolist() == [1, 7]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(-(2**50), 2**50))))
def test_ordering_and_factorizing(rows):
    columns = np.array(rows, np.int64).reshape(-1, 3).T
    assert [rows[row] for row in sort_order(*columns)] == sorted(rows)
    for column in columns:
        distinct, codes = factorize(column)
        assert distinct.tolist() == sorted(set(column.tolist()))
        assert distinct[codes].tolist() == column.tolist()


PAIRS = st.lists(st.tuples(st.integers(0, 9), st.integers(-9, 9) | st.sampled_from([-(2**60), 2**60])))


@given(PAIRS, PAIRS)
def test_latest_by_key(rows, wanted):
    found = latest_by_key(*np.array(rows, np.int64).reshape(-1, 2).T, *np.array(wanted, np.int64).reshape(-1, 2).T)
    expected = [max((row for row in rows if row[0] == key and row[1] <= time), default=None) for key, time in wanted]
    assert [rows[row] if row >= 0 else None for row in found] == expected
