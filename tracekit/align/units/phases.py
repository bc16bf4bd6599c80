"""Cuts a run into phases.

A phase is a stretch of the device's time that repeats one pattern, or does not repeat. Ranges that mark the units of
work give the first phases. Loops are looked for in the time that those leave, and what remains does not repeat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.cuts import Loop
from tracekit.align.units.launches import Scale, sequences
from tracekit.align.units.loops import LEAST_WORK_SHARE, LoopFinder
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask
from tracekit.core.blocks import block_slices
from tracekit.core.intervals import Intervals, gaps, union
from tracekit.core.ratios import MOST, is_most

# Work between two loops is a phase of its own if it takes this share of the elapsed time, even with few kernels.
_LEAST_ELAPSED_SHARE = 0.05
# A run is one shot if its loops hold less than this share of its kernel time.
_INCIDENTAL_SHARE = 0.1
# A loop with this many operations, or this many different ones, is no accident. Others must hold most of the run.
_CONVINCING_OPERATIONS = 100
_CONVINCING_VARIETY = 10
# A benchmark's loop keeps the GPU busy for at least this share of its time.
_BUSY_SHARE = 0.1
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Phase:
    """`start` and `end` are on the device's clock. A phase has `loops` or `owners`, or else does not repeat."""

    start: int
    end: int
    # One loop for each process or GPU that takes part, the one with most work first.
    loops: tuple[Loop, ...] = ()
    # The rows of the owners, where ranges mark the repeats.
    owners: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @property
    def repeats(self) -> bool:
        return bool(self.loops) or len(self.owners) > 0

    def holds(self, owners: Owners) -> Mask:
        """The owners whose work ends in this phase."""
        return (owners.work_end > self.start) & (owners.work_end <= self.end)


class DeviceWork:
    """The operations of the selected devices, by when they start."""

    def __init__(self, activity: Activity, devices: Sequence[int]) -> None:
        self.activity = activity
        self.scale = Scale(activity.ops)
        self._rows = [activity.ops.on_device[device] for device in devices]

    def between(self, low: int, high: int) -> list[slice]:
        """The rows that start in [low, high), for each device that has any."""
        starts = self.activity.ops.spans.start
        edges = (rows.start + np.searchsorted(starts[rows], [low, high]) for rows in self._rows)
        return [slice(int(first), int(stop)) for first, stop in edges if stop > first]

    def mask(self, low: int, high: int) -> Mask:
        chosen = np.zeros(len(self.activity.ops), bool)
        for rows in self.between(low, high):
            chosen[rows] = True
        return chosen

    def extent(self, low: int, high: int) -> tuple[int, int] | None:
        """From the first start in [low, high) to the last end, but no further than `high`."""
        spans = [self.activity.ops.spans[rows] for rows in self.between(low, high)]
        if not spans:
            return None
        last_end = max(int(np.maximum(part.end, part.start[-1] + 1).max()) for part in spans)
        return min(int(part.start[0]) for part in spans), min(last_end, high)

    def kernel_ns(self, low: int, high: int) -> int:
        ops = self.activity.ops
        return sum(int(ops.spans[rows].lengths.sum(where=ops.computes[rows])) for rows in self.between(low, high))

    def work_ns(self, low: int, high: int) -> int:
        """Kernel time, with waits in collectives left out."""
        return sum(int(self.scale.work(rows).sum()) for rows in self.between(low, high))

    @cached_property
    def total_work_ns(self) -> int:
        return self.work_ns(BEFORE_ALL, AFTER_ALL)

    def profile(self, low: int, high: int) -> Ints:
        """The same work, for each name of an operation."""
        ops = self.activity.ops
        profile = np.zeros(len(ops.names), np.int64)
        for rows in self.between(low, high):
            for block in block_slices(rows.stop, rows.start):
                np.add.at(profile, ops.name[block], self.scale.work(block))
        return profile


def marked_phases(work: DeviceWork, owners: Owners, groups: Sequence[Ints]) -> list[Phase]:
    """A phase for each group of owners that launched something."""
    working = (rows[owners.has_work[rows]] for rows in groups)
    starts = owners.work_starts(work.activity)
    return [
        Phase(int(starts[rows].min()), int(owners.work_end[rows].max()), owners=rows) for rows in working if len(rows)
    ]


def find_phases(work: DeviceWork, marked: list[Phase], finder: LoopFinder, plain: bool, always: bool) -> list[Phase]:
    """All phases in order, around those that ranges mark. `always` keeps loops however slight they are."""
    least_work = LEAST_WORK_SHARE * work.total_work_ns
    rest = gaps(union(Intervals.of(*((phase.start, phase.end) for phase in marked))))
    looping: list[Phase] = []
    for low, high in zip(rest.start.tolist(), rest.end.tolist(), strict=True):
        if work.between(low, high) and work.work_ns(low, high) >= least_work:
            loops = [
                loop
                for found in sequences(work.activity, work.scale, work.mask(low, high), plain)
                for loop in finder.loops(found)
            ]
            looping += [phase for phase in _side_by_side(loops) if always or _work(phase) >= least_work]
    if not marked and not always and _is_one_shot(work, looping):
        looping = []
    return _with_the_rest(work, sorted(marked + looping, key=lambda phase: phase.start))


def _work(phase: Phase) -> int:
    return sum(loop.work for loop in phase.loops)


def _side_by_side(loops: list[Loop]) -> list[Phase]:
    """Loops of different processes or GPUs that run at the same time are one phase."""
    phases: list[Phase] = []
    for loop in sorted(loops, key=lambda loop: -loop.work):
        spans = loop.launches.activity.ops.spans[loop.launches.rows_of(loop.first, loop.stop)]
        start, end = int(spans.start.min()), int(spans.end.max())
        for index, phase in enumerate(phases):
            if is_most(min(end, phase.end) - max(start, phase.start), min(end - start, phase.end - phase.start)):
                if all(known.launches is not loop.launches for known in phase.loops):
                    phases[index] = Phase(min(start, phase.start), max(end, phase.end), (*phase.loops, loop))
                break
        else:
            phases.append(Phase(start, end, (loop,)))
    return phases


def _is_one_shot(work: DeviceWork, looping: list[Phase]) -> bool:
    """Whether the loops are incidental, like three small kernels between a program's large copies."""
    extent = work.extent(BEFORE_ALL, AFTER_ALL)
    if not extent or not looping or sum(map(_work, looping)) < _INCIDENTAL_SHARE * work.total_work_ns:
        return True
    main = max(looping, key=_work).loops[0]
    operations = len(main.launches.rows_of(main.first, main.stop))
    if operations >= min(_CONVINCING_OPERATIONS, _NEARLY_ALL * len(main.launches.rows)):
        return False
    if len(np.unique(main.template)) >= _CONVINCING_VARIETY:
        return False
    spans = work.activity.ops.spans
    busy = sum(spans[rows].total for phase in looping for rows in work.between(phase.start, phase.end))
    all_busy = sum(spans[rows].total for rows in work.between(*extent))
    elapsed = sum(phase.end - phase.start for phase in looping)
    # A benchmark's loop is the run, however long the host prepares or checks around it.
    is_benchmark = busy >= MOST * all_busy and busy >= _BUSY_SHARE * elapsed
    return not is_benchmark and elapsed < MOST * (extent[1] - extent[0])


def _with_the_rest(work: DeviceWork, repeating: list[Phase]) -> list[Phase]:
    """Makes the phases disjoint, and gives every operation one. Slight work between two joins the next."""
    whole = work.extent(BEFORE_ALL, AFTER_ALL)
    if not whole:
        return []
    least_work = LEAST_WORK_SHARE * work.total_work_ns
    least_elapsed = _LEAST_ELAPSED_SHARE * (whole[1] - whole[0])

    def is_notable(low: int, high: int) -> bool:
        return high - low >= least_elapsed or work.kernel_ns(low, high) >= max(least_work, 1)

    phases: list[Phase] = []
    reached = BEFORE_ALL
    for phase in repeating:
        start = max(phase.start, reached)
        if before := work.extent(reached, start):
            if is_notable(before[0], start):
                phases.append(Phase(*before))
            else:
                start = before[0]
        reached = max(phase.end, start)
        phases.append(replace(phase, start=start, end=reached))
    if after := work.extent(reached, AFTER_ALL):
        if not phases or is_notable(reached, after[1]):
            phases.append(Phase(*after))
        else:
            phases[-1] = replace(phases[-1], end=after[1])
    return phases
