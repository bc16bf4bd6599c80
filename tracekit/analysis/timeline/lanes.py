"""What the timeline is made of."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from tracekit.core.arrays import Floats, Ints, Mask, factorize, sort_order
from tracekit.core.intervals import Intervals, pack


class Look(NamedTuple):
    """What a bar stands for.

    `key` is a term, an operation's kind, a cause or a type of host event, and `category` says which of these.
    `name` is the event's name in full, or a term's detail.
    """

    category: str
    key: str
    name: str = ""
    kernel_class: str = ""


class Group(NamedTuple):
    """Lanes under one heading. `kind` is run, units, gpu or thread. A `folded` group opens on a click."""

    title: str
    kind: str
    folded: bool = False
    pid: int | None = None
    tid: int | None = None
    device: int | None = None


class Track(NamedTuple):
    """Bars of one type, which take as many lanes as overlap. `role` tells the page's scripts what they are."""

    group: Group
    title: str
    role: str


@dataclass(frozen=True)
class Lane:
    """One row of bars, in order and not overlapping."""

    track: Track
    spans: Intervals  # By bar, on the capture's clock.
    look: Ints  # By bar: a position in `looks`.
    looks: list[Look]
    # By bar: what it is tied to, such as its `call`, `request` or `owner`, as a row of that table or -1.
    ties: dict[str, Ints]

    def where(self, kept: Mask) -> "Lane":
        ties = {name: rows[kept] for name, rows in self.ties.items()}
        return replace(self, spans=self.spans[kept], look=self.look[kept], ties=ties)


class Strip(NamedTuple):
    """An overview of the whole run: for each look, its share of every bin."""

    title: str
    shares: dict[Look, Floats]


@dataclass
class Sheet:
    """Gathers lanes, and counts by noun what does not fit."""

    lanes: list[Lane] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def rows(self, spans: Intervals, most: int, noun: str) -> Ints:
        """For each interval, a row in which it overlaps no other, or -1. Outer ones lie above inner ones."""
        order = sort_order(spans.start, -spans.end)
        row = np.zeros(len(spans), np.int64)
        row[order] = pack(spans[order])
        self.left_out[noun] += int(np.count_nonzero(row >= most))
        return np.where(row < most, row, -1)

    def add(
        self, track: Track, spans: Intervals, row: Ints, code: Ints, look_of: Callable[[int], Look], **ties: Ints
    ) -> None:
        """Adds a lane for each row. `look_of` is called once for each distinct `code` in it."""
        for bars in _by_row(spans, row):
            distinct, look = factorize(code[bars])
            looks = [look_of(value) for value in distinct.tolist()]
            self.lanes.append(Lane(track, spans[bars], look, looks, {name: rows[bars] for name, rows in ties.items()}))

    def tied(self, name: str) -> Ints:
        """The distinct rows to which any bar is tied under that name."""
        rows = np.concatenate([[-1], *(lane.ties[name] for lane in self.lanes if name in lane.ties)])
        return np.unique(rows)[1:]


def distinct_rows(table: pa.Table, rows: Ints) -> tuple[pl.DataFrame, Ints]:
    """The distinct values that these rows of a table have, and each row's position among them."""
    taken = pl.DataFrame(table.take(rows))
    first = taken.with_row_index().select(pl.col("index").min().over(taken.columns)).to_series().to_numpy()
    distinct, position = np.unique(first, return_inverse=True)
    return taken[distinct], position


def _by_row(spans: Intervals, row: Ints) -> Iterator[Ints]:
    for number in factorize(row[row >= 0])[0].tolist():
        bars = np.flatnonzero(row == number)
        yield bars[sort_order(spans.start[bars], spans.end[bars])]
