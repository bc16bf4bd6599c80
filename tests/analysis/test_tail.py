import random

import pytest

from tests.sketch import IN, Sketch


def tail_of(is_slow, threads=1, big_when_slow=False):
    """200 requests; the slow ones spend 500 ns longer in `retry`."""
    sketch, noise = Sketch(), random.Random(1)
    for number in range(200):
        at, tid, slow = 1000 * number, 1 + number % threads, is_slow(number)
        late = at + 500 * slow
        sketch.range("r", at, late + 5, tid=tid)
        sketch.range("retry", at, late, tid=tid)
        sketch.copy(IN, late, late, late + 10, size=9000 if slow and big_when_slow else 1000, tid=tid)
        sketch.kernel(late + 1, late + 10, late + 100 + noise.randrange(5), tid=tid)
    return sketch.analyze(request="r").summary.requests.tail


def test_the_terms_and_details_that_separate_the_tail():
    tail = tail_of(lambda number: number % 16 == 7)
    assert (tail.terms_ns["host_pre"], sum(tail.terms_ns.values())) == (500, tail.excess_ns)
    assert (tail.details[0].term, tail.details[0].name, tail.details[0].excess_ns, tail.patterns) == (
        "host_pre",
        "retry",
        500,
        [],
    )


@pytest.mark.parametrize(
    ("settings", "kind", "text"),
    [
        ({"is_slow": lambda number: number < 12}, "warm_up", "come first"),
        ({"is_slow": lambda number: 100 <= number < 112}, "stretch", "within 11.0 µs of each other, at 100 µs"),
        ({"is_slow": lambda number: number % 16 == 7, "threads": 4}, "thread", "thread 4"),
        ({"is_slow": lambda number: number % 16 == 7, "big_when_slow": True}, "bytes", "9.00 kB"),
    ],
)
def test_what_the_slow_requests_share(settings, kind, text):
    (pattern,) = tail_of(**settings).patterns
    assert pattern.kind == kind and text in pattern.text


def test_noise_is_no_pattern():
    assert tail_of(lambda number: False, threads=4).patterns == []


def test_large_batches_make_the_tail():
    sketch = Sketch()
    for number in range(400):
        at, large = 1000 * number, number % 40 == 9
        for _ in range(3 if large else 1):
            sketch.range("r", at, at + 10, tid=2, pushed=False)
        sketch.range("b", at + 1, at + 5)
        sketch.kernel(at + 1, at + 1, at + (400 if large else 100))
    tail = sketch.analyze(request="r", batch="b").summary.requests.tail
    assert [pattern.kind for pattern in tail.patterns] == ["batch_size"]
