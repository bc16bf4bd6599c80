"""The interval module against sets of instants."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracekit import InputError
from tracekit.core import intervals as iv

TIMES = range(-6, 56)
pairs = st.lists(st.tuples(st.integers(-5, 35), st.integers(0, 18)).map(lambda p: (p[0], sum(p))), max_size=12)


def listed(spans):
    return list(zip(spans.start.tolist(), spans.end.tolist(), strict=True))


def instants(spans):
    return {time for start, end in (spans if isinstance(spans, list) else listed(spans)) for time in range(start, end)}


def cover(spans):
    return iv.union(iv.Intervals.of(*spans))


def by_instant(spans, values):
    assert iv.is_cover(spans)
    return {
        time: value
        for (start, end), value in zip(listed(spans), values.tolist(), strict=True)
        for time in range(start, end)
    }


@given(pairs, pairs)
def test_set_operations(a, b):
    results = [
        cover(a + b),
        iv.intersect(cover(a), cover(b)),
        iv.subtract(cover(a), cover(b)),
        iv.gaps(cover(a), 3, 30),
    ]
    expected = [instants(a + b), instants(a) & instants(b), instants(a) - instants(b), set(range(3, 30)) - instants(a)]
    assert [instants(result) for result in results] == expected
    assert all(map(iv.is_cover, results))
    assert np.all(results[0].start[1:] > results[0].end[:-1])


@given(pairs, pairs)
def test_operations_that_keep_rows(a, b):
    spans, other = iv.Intervals.of(*a), cover(b)
    shared, left = iv.overlaps(spans, other), iv.outside(spans, other)
    for row, one in enumerate(a):
        assert instants(shared.spans[shared.left == row]) == instants([one]) & instants(b)
        assert instants(left.spans[left.row == row]) == instants([one]) - instants(b)
    assert iv.touches(spans, other).tolist() == [bool(instants([one]) & instants(b)) for one in a]
    assert iv.meeting(other, cover(a)).tolist() == [
        row for row, one in enumerate(listed(other)) if instants([one]) & instants(a)
    ]


@given(pairs, pairs)
def test_running_totals(a, b):
    weights = np.arange(1, len(a) + 1)
    queries = iv.Intervals.of(*b)
    assert iv.RunningTotal(cover(a)).within(queries).tolist() == [len(instants(a) & instants([one])) for one in b]
    weighted = iv.RunningTotal(*iv.depth(iv.Intervals.of(*a), weights)).within(queries)
    assert weighted.tolist() == [sum(w * len(instants([x]) & instants([one])) for w, x in enumerate(a, 1)) for one in b]


@given(pairs)
def test_depth(a):
    assert by_instant(*iv.depth(iv.Intervals.of(*a))) == {
        time: sum(s <= time < e for s, e in a) for time in instants(a)
    }


@given(pairs)
def test_enclosing_finds_the_last_to_start(a):
    a = sorted(a, key=lambda one: one[0])
    expected = [max((row for row, (s, e) in enumerate(a) if s <= time < e), default=-1) for time in TIMES]
    assert iv.enclosing(iv.Intervals.of(*a), np.array(TIMES)).tolist() == expected


@given(pairs)
def test_innermost(a):
    found = {time: a[row] for time, row in by_instant(*iv.innermost(iv.Intervals.of(*a))).items()}
    assert found == {
        t: max((one for one in a if one[0] <= t < one[1]), key=lambda one: (one[0], -one[1])) for t in instants(a)
    }


@given(pairs, pairs, pairs)
def test_priority(a, b, c):
    layers = iv.by_priority(iv.innermost(iv.Intervals.of(*one)) for one in (a, b, c))
    assert [instants(layer.spans) for layer in layers] == [
        instants(a),
        instants(b) - instants(a),
        instants(c) - instants(a + b),
    ]


@given(pairs, st.lists(st.integers(-5, 50)))
def test_split(a, points):
    spans, row = iv.split(iv.Intervals.of(*a), np.array(points, np.int64))
    for number, (start, end) in enumerate(a):
        edges = sorted({start, end, *(point for point in points if start < point < end)})
        assert listed(spans[row == number]) == list(zip(edges, edges[1:], strict=False))  # noqa: RUF007


@given(pairs, pairs, st.integers(-5, 50), st.integers(-5, 50))
def test_merging_and_confining_pieces(a, b, low, high):
    merged = iv.merge(*iv.by_priority(iv.innermost(iv.Intervals.of(*one)) for one in (a, b)))
    assert by_instant(*merged).keys() == instants(a + b)
    assert by_instant(*iv.confine(merged, low, high)) == {
        t: row for t, row in by_instant(*merged).items() if low <= t < high
    }


def test_lanes_keep_neighbours_apart():
    extents = iv.Intervals.of((100, 110), (100, 105), (7, 9))
    lanes = iv.Lanes(extents)
    spans, lane = lanes.restore(iv.union(lanes.place(np.arange(3), extents)))
    assert (listed(spans), lane.tolist()) == (listed(extents), [0, 1, 2])


def test_lanes_refuse_to_overflow():
    with pytest.raises(InputError, match="too far apart"):
        iv.Lanes.alike(100, 0, 2**60)
