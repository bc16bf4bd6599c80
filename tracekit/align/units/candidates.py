"""Scores families of ranges as the unit of work."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.families import Families
from tracekit.align.units.names import names_a_step
from tracekit.core.arrays import (
    Ints,
    Mask,
    factorize,
    gather,
    is_sorted,
    largest,
    prefix_sums,
    rows_where,
    run_heads,
    run_tails,
    search,
    sum_by,
)
from tracekit.core.blocks import in_blocks, in_parallel
from tracekit.core.intervals import Intervals, union

MIN_REPEATS = 3
# Ranges are whole units, and not a part such as `forward`, if they launch this share from the first to the last.
WHOLE_UNIT_SHARE = 0.8
# Many ranges that are called steps need less, since validation may run between their epochs.
_NAMED_STEP_SHARE = 0.5
_MANY_STEPS = 10
_SHARE_OF_CAPTURE = 0.25
_MOST_SCORED = 32
_MOST_LISTED = 8


@dataclass(frozen=True)
class Candidate:
    """A family of ranges. `kernel_ns` is what their processes launch while one is open."""

    family: int
    count: int
    host_ns: int
    kernel_ns: int
    qualifies: bool


class Enclosed(NamedTuple):
    """Kernel time that is launched inside some ranges, and from the first to the last of them in each process."""

    inside_ns: int
    first_to_last_ns: int

    @property
    def share(self) -> float:
        return self.inside_ns / max(self.first_to_last_ns, 1)


class KernelTime:
    """Kernel time by when and in which process it was launched."""

    def __init__(self, activity: Activity) -> None:
        ops, threads = activity.ops, activity.threads
        self._activity = activity
        self._shift = threads.process_axis.shift[threads.process]
        lengths = ops.spans.lengths
        self.total = int(lengths.sum(where=ops.computes))
        launched = rows_where(ops.computes & (ops.call >= 0) & bool(len(activity.ranges)))
        process = gather(threads.process, gather(ops.thread, launched))
        submits = threads.process_axis.place_times(process, gather(ops.submit, launched))
        order = slice(None) if is_sorted(submits) else np.argsort(submits, kind="stable")
        self._submits = submits[order]
        self._running = prefix_sums(gather(lengths, launched[order]))

    def placed(self, rows: Ints) -> Intervals:
        """Ranges on the processes' axis."""
        ranges = self._activity.ranges
        return ranges.spans[rows].shift(self._shift[ranges.thread[rows]])

    def each(self, placed: Intervals) -> Ints:
        return self._running[search(self._submits, placed.end)] - self._running[search(self._submits, placed.start)]

    def enclosed(self, rows: Ints) -> Enclosed:
        cover = union(self.placed(rows))
        process = self._activity.threads.process_axis.lane_of(cover.start)
        hull = Intervals(cover.start[run_heads(process)], cover.end[run_tails(process)])
        return Enclosed(int(self.each(cover).sum()), int(self.each(hull).sum()))


def score_families(activity: Activity, families: Families, kernel_time: KernelTime, among: Mask) -> list[Candidate]:
    """The best repeated families of some ranges: those that qualify first, then by kernel time, then by host time."""
    usable = np.flatnonzero(among & activity.range_closed)
    family_of = families.of_range[usable]

    def score(block: slice) -> tuple[Ints, Ints]:
        placed = kernel_time.placed(usable[block])
        present, family = factorize(family_of[block])
        columns = (np.ones(len(placed), np.int64), placed.lengths, kernel_time.each(placed))
        return present, np.array([sum_by(family, column, len(present)) for column in columns])

    sums = np.zeros((3, len(families)), np.int64)
    for present, block_sums in in_blocks(score, len(usable)):
        sums[:, present] += block_sums
    # Overlapping ranges count a kernel twice in `at_most`, so it only picks the families worth exact scores.
    counts, host, at_most = sums * (sums[0] >= MIN_REPEATS)

    def candidate(family: int) -> Candidate:
        count = int(counts[family])
        if not at_most[family]:
            return Candidate(family, count, int(host[family]), 0, qualifies=not kernel_time.total)
        enclosed = kernel_time.enclosed(usable[family_of == family])
        named_steps = count >= _MANY_STEPS and names_a_step(families.example(family))
        whole_units = enclosed.share >= (_NAMED_STEP_SHARE if named_steps else WHOLE_UNIT_SHARE)
        qualifies = whole_units and enclosed.inside_ns >= _SHARE_OF_CAPTURE * kernel_time.total
        return Candidate(family, count, int(host[family]), enclosed.inside_ns, qualifies)

    candidates = in_parallel(candidate, {*largest(at_most, _MOST_SCORED), *largest(host, _MOST_LISTED)})
    candidates.sort(key=lambda found: (not found.qualifies, -found.kernel_ns, -found.host_ns, found.family))
    return candidates[:_MOST_LISTED]
