import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tracekit.core.arrays import factorize, latest_by_key, sort_order
from tracekit.core.sequences import occurrences, smallest_period


def brute_force_period(symbols):
    fits = (p for p in range(1, len(symbols) // 3 + 1) if np.mean(symbols[p:] == symbols[:-p]) >= 0.9)
    return next(fits, None)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(1, 200), st.floats(0, 0.1), st.integers(0, 99))
def test_period_agrees_with_brute_force(template, repeats, noise, seed):
    symbols = np.array(template * repeats)
    symbols[np.random.default_rng(seed).random(len(symbols)) < noise] = 9
    assert smallest_period(symbols, 0.9, 3) == brute_force_period(symbols)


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
