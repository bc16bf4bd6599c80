"""Splits the time in which an owner has work submitted and none running into queueing and launching."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, factorize, max_by, min_by
from tracekit.core.intervals import Intervals, Pieces, RunningTotal, enclosing, intersect, split, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS


class WaitTimes(NamedTuple):
    """Nanoseconds of each wait. `background` is part of `queued`, and `loading` is part of `stalled`."""

    queued: Ints
    background: Ints
    stalled: Ints
    loading: Ints


def by_device(
    waits: Intervals, wait_owner: Ints, pending: Intervals, owner: Ints, device: Ints
) -> tuple[Pieces, Iterator[tuple[list[int], Ints]]]:
    """Cuts waits wherever the set of awaited devices changes, and groups the pieces by that set."""
    first = int(owner[0]) if len(owner) else 0
    owner, wait_owner = owner - first, wait_owner - first
    owner_count = int(owner.max(initial=0)) + 1
    lowest = min_by(owner, device, owner_count)
    spread = lowest < max_by(owner, device, owner_count)
    awaited = {int(gpu): union(pending[spread[owner] & (device == gpu)]) for gpu in factorize(device[spread[owner]])[0]}
    pieces = Pieces(waits, np.arange(len(waits)))
    if awaited:
        pieces = split(waits, np.concatenate([edge for cover in awaited.values() for edge in (cover.start, cover.end)]))

    def groups() -> Iterator[tuple[list[int], Ints]]:
        piece_owner = wait_owner[pieces.row]
        only = np.where(spread, -1, lowest)[piece_owner]
        for gpu in np.unique(lowest[~spread]).tolist():
            if len(rows := np.flatnonzero(only == gpu)):
                yield [gpu], rows
        rows = np.flatnonzero(only < 0)
        if len(rows):
            flags = np.column_stack([enclosing(cover, pieces.spans.start[rows]) >= 0 for cover in awaited.values()])
            sets, group = np.unique(flags, axis=0, return_inverse=True)
            for number, members in enumerate(sets):
                yield np.array(list(awaited))[members].tolist(), rows[group == number]

    return pieces, groups()


class WaitClock:
    """Looks waits up in a device's running totals. Joining them to its intervals would be quadratic."""

    def __init__(self, busy: Intervals, background: Intervals, loads: Intervals) -> None:
        self._covers = busy, background, loads
        long = np.flatnonzero(busy.start[1:] - busy.end[:-1] > LAUNCH_LIMIT_NS)
        starts, ends = (
            np.concatenate([[BEFORE_ALL], busy.end[long], busy.end[-1:]]),
            np.concatenate([busy.start[:1], busy.start[long + 1], [AFTER_ALL]]),
        )
        stalls = Intervals(starts + LAUNCH_LIMIT_NS, ends)
        self._busy, self._background, self._stalls, self._loads = map(
            RunningTotal, (busy, background, stalls, intersect(stalls, loads))
        )

    @staticmethod
    def over(clocks: "list[WaitClock]", waits: Intervals) -> "WaitClock":
        """One clock for waits on several devices at once, which are queued while any of them is busy."""
        if len(clocks) == 1:
            return clocks[0]
        window = union(waits)
        busy, background = (union(*(intersect(window, clock._covers[part]) for clock in clocks)) for part in (0, 1))
        return WaitClock(busy, background, clocks[0]._covers[2])

    def time(self, waits: Intervals) -> WaitTimes:
        times = WaitTimes(self._busy.within(waits), *np.zeros((3, len(waits)), np.int64))
        rows = np.flatnonzero(times.queued)
        times.background[rows] = self._background.within(waits[rows])
        rows = np.flatnonzero(waits.lengths - times.queued > LAUNCH_LIMIT_NS)
        overdue = Intervals(waits.start[rows] + LAUNCH_LIMIT_NS, waits.end[rows])
        times.stalled[rows], times.loading[rows] = self._stalls.within(overdue), self._loads.within(overdue)
        return times
