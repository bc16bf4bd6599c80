"""Gives every instant of every owner one term and one detail. All request figures derive from these segments.

All owners are laid end to end on one axis and swept at once. Within one unbroken wait the queue and launch segments
have exact lengths but are packed, queue first: their true interleaving would cost requests times operations.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.analysis.latency.details import Details
from tracekit.core.arrays import Ints, factorize, sum_by
from tracekit.core.intervals import (
    Intervals,
    Lanes,
    concat,
)
from tracekit.schema.vocabulary import Term


class Block(NamedTuple):
    """The segments of one term, on the owners' axis."""

    spans: Intervals
    owner: Ints
    detail: Ints


class Queueing(NamedTuple):
    """The waits that met a busy device, unpacked, on the owners' axis."""

    spans: Intervals
    owner: Ints
    device: Ints


@dataclass(frozen=True)
class Segments:
    axis: Lanes
    blocks: list[Block]
    queueing: Queueing
    details: Details

    @cached_property
    def totals(self) -> Ints:
        """Nanoseconds by owner and term."""
        count = len(self.axis.extents)
        return np.column_stack([sum_by(block.owner, block.spans.lengths, count) for block in self.blocks])

    def frame(self) -> pl.DataFrame:
        owner = np.concatenate([block.owner for block in self.blocks])
        spans = concat(block.spans for block in self.blocks)
        order = np.argsort(spans.start, kind="stable")
        spans = spans.shift(-self.axis.shift[owner])
        distinct, detail = factorize(np.concatenate([block.detail for block in self.blocks]))
        names = pl.Series([self.details[code].name for code in distinct.tolist()], dtype=pl.String)
        term = np.repeat(np.arange(len(Term)), [len(block.owner) for block in self.blocks])
        columns = {
            "owner": owner[order],
            "term": pl.Series(Term.labels(), dtype=pl.Enum(Term.labels())).gather(term[order]),
            "detail": names.gather(detail[order]),
            "start_ns": spans.start[order],
            "end_ns": spans.end[order],
        }
        return pl.DataFrame(columns)


class Collector:
    """Gathers segments by term."""

    def __init__(self, axis: Lanes) -> None:
        self._axis = axis
        self.parts: list[list[Block]] = [[] for _ in Term]

    def take(self, term: Term) -> list[Block]:
        """Hands a term's segments over, so that they can be freed once joined."""
        parts, self.parts[term] = self.parts[term], []
        return parts

    def add(self, term: Term, spans: Intervals, owner: Ints | None, detail: Ints | int) -> None:
        owner = self._axis.lane_of(spans.start) if owner is None else owner
        details = np.broadcast_to(np.asarray(detail, np.int32), len(spans))
        keep = spans.end > spans.start
        rows = slice(None) if keep.all() else np.flatnonzero(keep)
        self.parts[term].append(Block(spans[rows], owner[rows].astype(np.int32, copy=False), details[rows]))


def joined(parts: list[Block]) -> Block:
    filled = [part for part in parts if len(part.owner)] or [Block(Intervals.of(), *np.zeros((2, 0), np.int32))]
    if len(filled) == 1:
        return filled[0]
    owner, detail = (np.concatenate([part[column] for part in filled]) for column in (1, 2))
    return Block(concat(part.spans for part in filled), owner, detail)
