"""Splits the time in which an owner has work submitted and none running into queueing and launching."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.analysis.device_time import DeviceTimeline
from tracekit.core.arrays import Ints, factorize, max_by, min_by
from tracekit.core.intervals import Intervals, Pieces, RunningTotal, enclosing, gaps, intersect, split, union
from tracekit.core.vocabulary import LAUNCH_LIMIT_NS


class WaitTimes(NamedTuple):
    """Nanoseconds of each wait. `background` is part of `queued`, and `loading` is part of `stalled`."""

    queued: Ints
    background: Ints
    stalled: Ints
    loading: Ints


def by_device(
    waits: Intervals, wait_owner: Ints, pending: Intervals, owner: Ints, device: Ints, owner_count: int
) -> tuple[Pieces, Iterator[tuple[list[int], Ints]]]:
    """Cuts waits wherever the set of awaited devices changes, and groups the pieces by that set."""
    lowest = min_by(owner, device, owner_count)
    spread = lowest < max_by(owner, device, owner_count)
    awaited = {int(one): union(pending[spread[owner] & (device == one)]) for one in factorize(device[spread[owner]])[0]}
    pieces = Pieces(waits, np.arange(len(waits)))
    if awaited:
        pieces = split(waits, np.concatenate([edge for cover in awaited.values() for edge in (cover.start, cover.end)]))

    def groups() -> Iterator[tuple[list[int], Ints]]:
        piece_owner = wait_owner[pieces.row]
        only = np.where(spread, -1, lowest)[piece_owner]
        for one in np.unique(lowest[~spread]).tolist():
            if len(rows := np.flatnonzero(only == one)):
                yield [one], rows
        rows = np.flatnonzero(only < 0)
        if len(rows):
            flags = np.column_stack([enclosing(cover, pieces.spans.start[rows]) >= 0 for cover in awaited.values()])
            sets, group = np.unique(flags, axis=0, return_inverse=True)
            for number, members in enumerate(sets):
                yield np.array(list(awaited))[members].tolist(), rows[group == number]

    return pieces, groups()


def time_waits(waits: Intervals, devices: list[DeviceTimeline], loads: Intervals) -> WaitTimes:
    """Looks waits up in the devices' running totals. Joining them to the devices' intervals would be quadratic."""
    busy, background = devices[0].busy, devices[0].background
    if len(devices) > 1:
        window = union(waits)
        busy = union(*(intersect(window, device.busy) for device in devices))
        background = union(*(intersect(window, device.background) for device in devices))
    times = WaitTimes(RunningTotal(busy).within(waits), *np.zeros((3, len(waits)), np.int64))
    rows = np.flatnonzero(times.queued)
    times.background[rows] = RunningTotal(background).within(waits[rows])

    rows = np.flatnonzero(waits.lengths - times.queued > LAUNCH_LIMIT_NS)
    if len(rows):
        idle = gaps(busy)
        stalls = Intervals(idle.start + LAUNCH_LIMIT_NS, idle.end).nonempty()
        overdue = Intervals(waits.start[rows] + LAUNCH_LIMIT_NS, waits.end[rows])
        times.stalled[rows] = RunningTotal(stalls).within(overdue)
        times.loading[rows] = RunningTotal(intersect(stalls, loads)).within(overdue)
    return times
