"""Hands out stretches of a device's time to causes, so that each instant gets exactly one."""

from typing import Generic, TypeVar

import numpy as np

from tracekit.core.arrays import Ints, Mask
from tracekit.core.intervals import Intervals, Pieces, merge, outside, overlaps
from tracekit.schema.vocabulary import Labelled

Cause = TypeVar("Cause", bound=Labelled)


class Blame(Generic[Cause]):
    """Pieces by cause. Each piece's row names the operation that it concerns."""

    def __init__(self, causes: type[Cause]) -> None:
        self._parts: dict[Cause, list[Pieces]] = {cause: [] for cause in causes}

    def __getitem__(self, cause: Cause) -> Pieces:
        parts = self._parts[cause]
        if len(parts) > 1:
            parts[:] = [merge(*parts)]
        return parts[0] if parts else Pieces(Intervals.of(), np.zeros(0, np.int32))

    def totals(self) -> dict[str, int]:
        return {cause.label: self[cause].spans.total for cause in self._parts}

    def give(self, cause: Cause, pieces: Pieces) -> None:
        if len(pieces.row):
            filled = pieces.spans.end > pieces.spans.start
            self._parts[cause].append(pieces if filled.all() else pieces.where(filled))

    def give_where(self, cause: Cause, pieces: Pieces, chosen: Mask) -> Pieces:
        """Gives the chosen pieces whole, and returns the others."""
        if not chosen.any():
            return pieces
        self.give(cause, pieces.where(chosen))
        return pieces.where(~chosen)

    def give_during(self, cause: Cause, pieces: Pieces, cover: Intervals, shift: Ints | None = None) -> Pieces:
        """Gives the instants that a cover holds, and returns the rest. `shift` puts pieces on the cover's axis."""
        if not len(cover) or not len(pieces.row):
            return pieces
        shift = np.zeros(len(pieces.row), np.int64) if shift is None else shift
        placed = pieces.spans.shift(shift)
        inside, rest = overlaps(placed, cover), outside(placed, cover)
        self.give(cause, Pieces(inside.spans.shift(-shift[inside.left]), pieces.row[inside.left]))
        return Pieces(rest.spans.shift(-shift[rest.row]), pieces.row[rest.row])


def split_at(pieces: Pieces, times: Ints) -> tuple[Pieces, Pieces]:
    """What each piece has before its own time, and from then on."""
    spans = pieces.spans
    early = np.flatnonzero(times > spans.start)
    late = times < spans.end
    before = Pieces(Intervals(spans.start[early], np.minimum(spans.end[early], times[early])), pieces.row[early])
    after = Pieces(Intervals(np.maximum(spans.start, times), spans.end), pieces.row)
    return before, after if late.all() else after.where(late)
