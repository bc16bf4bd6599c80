"""What the timeline is made of."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import Floats, Ints, factorize, sort_order
from tracekit.core.intervals import Intervals, pack


class Look(NamedTuple):
    """`style` is a term, a cause, or one of range, call and os. `category` says which of these it is."""

    label: str
    style: str
    category: str = "term"


@dataclass(frozen=True)
class Lane:
    """Bars in order, which do not overlap. `look` is a position in `looks`.

    `tie` is each bar's request in a lane of requests, and its CUDA call in a lane of calls or operations.
    """

    group: str
    title: str
    role: str
    spans: Intervals
    look: Ints
    looks: list[Look]
    tie: Ints | None = None


class Strip(NamedTuple):
    """An overview: for each look, its share of every bin."""

    group: str
    title: str
    shares: dict[Look, Floats]


@dataclass
class Sheet:
    """Gathers lanes, and counts by noun what does not fit."""

    lanes: list[Lane] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def rows(self, spans: Intervals, most: int, noun: str) -> Ints:
        """For each interval, a row in which it overlaps no other, or -1. Outer ones lie above inner ones."""
        order, row = sort_order(spans.start, -spans.end), np.zeros(len(spans), np.int64)
        row[order] = pack(spans[order])
        self.left_out[noun] += int(np.count_nonzero(row >= most))
        return np.where(row < most, row, -1)

    def add(
        self,
        names: tuple[str, str, str],
        spans: Intervals,
        row: Ints,
        code: Ints,
        look_of: Callable[[int], Look],
        tie: Ints | None = None,
    ) -> None:
        """Adds a lane for each row. `names` are the group, the first lane's title, and the role."""
        group, title, role = names
        for number, bars in enumerate(_by_row(spans, row)):
            distinct, look = factorize(code[bars])
            looks = list(map(look_of, distinct.tolist()))
            self.lanes.append(
                Lane(group, "" if number else title, role, spans[bars], look, looks, None if tie is None else tie[bars])
            )


def _by_row(spans: Intervals, row: Ints) -> Iterator[Ints]:
    for number in factorize(row[row >= 0])[0].tolist():
        bars = np.flatnonzero(row == number)
        yield bars[sort_order(spans.start[bars], spans.end[bars])]
