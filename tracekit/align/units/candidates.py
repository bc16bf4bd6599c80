"""Scores families of NVTX ranges as the unit of work."""

from dataclasses import dataclass

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.families import Families
from tracekit.core.arrays import Ints, factorize, is_sorted, largest, prefix_sums, run_heads, run_tails, search, sum_by
from tracekit.core.blocks import in_blocks, in_parallel
from tracekit.core.intervals import Intervals, union

MIN_REPEATS = 3
_SHARE_BETWEEN, _SHARE_OF_CAPTURE = 0.8, 0.25
_MOST_SCORED, _MOST_LISTED = 32, 8


@dataclass(frozen=True)
class Candidate:
    family: int
    count: int
    host_ns: int
    kernel_ns: int
    qualifies: bool


class KernelTime:
    """Kernel time by when and in which process it was launched."""

    def __init__(self, activity: Activity) -> None:
        ops, self._activity = activity.ops, activity
        threads = activity.threads
        self._shift = threads.process_axis.shift[threads.process]
        lengths = ops.spans.lengths
        self.total = int(lengths[ops.computes].sum())
        launched = np.flatnonzero(ops.computes & (ops.call >= 0))
        submits = ops.submit[launched] + self._shift[ops.thread[launched]]
        order = slice(None) if is_sorted(submits) else np.argsort(submits, kind="stable")
        self._submits, self._running = submits[order], prefix_sums(lengths[launched[order]])

    def placed(self, rows: Ints) -> Intervals:
        ranges = self._activity.ranges
        return ranges.spans[rows].shift(self._shift[ranges.thread[rows]])

    def each(self, placed: Intervals) -> Ints:
        before_end, before_start = (search(self._submits, edge) for edge in (placed.end, placed.start))
        return self._running[before_end] - self._running[before_start]

    def inside_and_between(self, rows: Ints) -> tuple[int, int]:
        """Launched inside the ranges, and from the first to the last of them in each process."""
        cover = union(self.placed(rows))
        process = self._activity.threads.process_axis.lane_of(cover.start)
        hull = Intervals(cover.start[run_heads(process)], cover.end[run_tails(process)])
        return int(self.each(cover).sum()), int(self.each(hull).sum())


def score_families(activity: Activity, families: Families, kernel_time: KernelTime) -> list[Candidate]:
    """The best repeated families: those that qualify first, then by kernel time, then by host time."""
    usable = activity.range_closed & ~families.is_operator[families.of_range]
    size = len(families)

    def score(block: slice) -> tuple[Ints, Ints]:
        rows = np.flatnonzero(usable[block]) + block.start
        placed, (present, family) = kernel_time.placed(rows), factorize(families.of_range[rows])
        columns = (np.ones(len(rows), np.int64), placed.lengths, kernel_time.each(placed))
        return present, np.array([sum_by(family, column, len(present)) for column in columns])

    sums = np.zeros((3, size), np.int64)
    for present, block_sums in in_blocks(score, len(usable)):
        sums[:, present] += block_sums
    # Overlapping ranges count a kernel twice in `most`, so it only picks the families worth exact scores.
    counts, host, most = sums * (sums[0] >= MIN_REPEATS)

    def candidate(chosen: int) -> Candidate:
        inside, qualifies = int(most[chosen]), not kernel_time.total
        if inside:
            inside, between = kernel_time.inside_and_between(np.flatnonzero(usable & (families.of_range == chosen)))
            qualifies = inside >= _SHARE_BETWEEN * between and inside >= _SHARE_OF_CAPTURE * kernel_time.total
        return Candidate(chosen, int(counts[chosen]), int(host[chosen]), inside, qualifies)

    candidates = in_parallel(candidate, {*largest(most, _MOST_SCORED), *largest(host, _MOST_LISTED)})
    candidates.sort(key=lambda one: (not one.qualifies, -one.kernel_ns, -one.host_ns, one.family))
    return candidates[:_MOST_LISTED]
