"""Gives each idle gap to one rule, so that no two findings promise the same idle time.

Allocation, module loading, the profiler and dependencies are idle causes with a rule of their own. What is left is
the time that the host takes to launch, to return from a wait, and to work or wait elsewhere. Several fixes could
win the same stretch of that, so each gap goes whole to the first of these that fits:

1. A long gap in a warm-up that has no like later on.
2. A long gap in which the thread sleeps, or is in a loader, in MPI or the like. No reordering would hide it.
3. A short gap before one of many tiny copies.
4. A gap that opens while the thread waits for the GPU, if the thread could have used its waits to get ahead.
5. A short gap between two requests, where those add up. It goes with the gaps of 2.
6. A short gap before a copy to or from the host.
7. A short gap before any other operation, or a somewhat longer one among many such inside a unit of work.
8. Any other long gap, which also goes with those of 2.
"""

from enum import IntEnum, auto

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.host.cold_start import ColdStart
from tracekit.analysis.host.gpu_waits import GpuWaits, last_drained
from tracekit.analysis.host.sites import range_occupations
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.core.arrays import Ints, Mask, gather, median, sum_by
from tracekit.core.intervals import Intervals, Pieces, RunningTotal, merge, outside, overlaps, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause

TINY_COPY_BYTES = 64_000
# Tiny copies are worth packing if there are this many, and this many for each unit of work and direction.
_FEWEST_TINY_COPIES = 16
_FEWEST_TINY_COPIES_PER_UNIT = 4
# A wait is the cause of the gap after it if the thread spent at least this share of the gap's length in waits.
_LEAST_HIDDEN_SHARE = 2 / 3
# A framework can take this long over one operator. Such gaps are its cost of launching where a unit of work has many,
# and the usual one is far shorter.
_LONGEST_DISPATCH_NS = 1_000_000
_USUAL_DISPATCH_NS = 300_000
_FEWEST_DISPATCHES_PER_UNIT = 10
# Short gaps between requests are worth a finding of their own if they take this share of the run.
_NOTABLE_SHORT_GAPS_SHARE = 0.1
# A gap belongs to the warm-up if it is this many times the longest gap of a usual unit.
_COLD_GAP_FACTOR = 2


class Claim(IntEnum):
    LAUNCH_BOUND = 0
    TRANSFER_BOUND = auto()
    BLOCKING_CALLS = auto()
    TINY_COPIES = auto()
    LATE_HOST = auto()
    WARM_UP = auto()


class IdleClaims:
    """Private arrays have one entry for each operation of the device, which describes the gap before it."""

    def __init__(
        self, analysis: Analysis, load: DeviceLoad, late: Pieces, waits: GpuWaits, units: int, cold: ColdStart | None
    ) -> None:
        self._analysis = analysis
        self._ops = analysis.activity.ops
        self._load = load
        self._waits = waits
        self._units = units
        self._first = load.timeline.rows.start
        self._late, waking = self._split_off_waking(late)
        # The thread is still in a wait, although the GPU has finished.
        self.returning = merge(load.idle(IdleCause.SYNC), waking)
        self.tiny_copies = self._many_tiny_copies()

        self._late_ns = self._per_gap(self._late)
        is_long = self._late_ns > LAUNCH_LIMIT_NS
        held_up = self._held_up(is_long)
        waiting, drained = self._drains()
        kept = ~held_up[drained] & (~is_long[drained] | self._could_get_ahead(waiting, drained))
        # Positions in `waits` of those that the GPU's queue ran empty in, at a cost.
        self.draining_waits = waiting[kept]

        # Later lines win.
        self._claim = np.full(len(is_long), Claim.LAUNCH_BOUND, np.int8)
        self._claim[self._ops.crosses_link[load.timeline.rows]] = Claim.TRANSFER_BOUND
        self._claim[is_long] = Claim.LATE_HOST
        self._claim[self._dispatches(held_up)] = Claim.LAUNCH_BOUND
        self._claim[self._before_requests()] = Claim.LATE_HOST
        self._claim[drained[kept]] = Claim.BLOCKING_CALLS
        tiny = self.tiny_copies - self._first
        self._claim[tiny[~is_long[tiny]]] = Claim.TINY_COPIES
        self._claim[held_up] = Claim.LATE_HOST
        if cold and not cold.is_left_out and analysis.alignment.source.unit != "request":
            self._claim[self._cold_gaps(cold, is_long)] = Claim.WARM_UP

    def late(self, claim: Claim) -> Pieces:
        """The host's work and waits in that rule's gaps."""
        return self.within(self._late, claim)

    def launching(self, claim: Claim) -> Pieces:
        """The time from submission to start in that rule's gaps."""
        return self.within(self._load.idle(IdleCause.LAUNCH), claim)

    def staging_of_small_copies(self, claim: Claim) -> Pieces:
        """Staging that pinning would not shorten, since it is the fixed cost of a copy, in that rule's gaps."""
        staging = self._load.idle(IdleCause.STAGING)
        small = self._ops.sizes(self._load.staged_copies().row) <= TINY_COPY_BYTES
        return self.within(staging.where(small), claim)

    def within(self, pieces: Pieces, *claims: Claim) -> Pieces:
        """The pieces that lie in the gaps of these rules."""
        is_wanted = np.isin(np.arange(len(Claim)), claims)
        return pieces.where(gather(is_wanted, gather(self._claim, pieces.row - self._first)))

    def _per_gap(self, pieces: Pieces, nanoseconds: Ints | None = None) -> Ints:
        lengths = pieces.spans.lengths if nanoseconds is None else nanoseconds
        return sum_by(pieces.row - self._first, lengths, len(self._load.timeline.spans))

    def _placed(self, pieces: Pieces) -> Intervals:
        return self._analysis.activity.threads.axis.place(self._ops.thread[pieces.row], pieces.spans)

    def _split_off_waking(self, late: Pieces) -> tuple[Pieces, Pieces]:
        """Sleeping in the OS is not lateness where the thread sleeps until the GPU is done."""
        if not len(self._waits.os_calls):
            return late, late.where(slice(0))
        axis = self._analysis.activity.threads.axis
        asleep = union(self._analysis.activity.os_calls.placed(self._waits.os_calls))
        placed = self._placed(late)
        awake, waking = outside(placed, asleep), overlaps(placed, asleep)
        return (
            Pieces(axis.restore(awake.spans).spans, late.row[awake.row]),
            Pieces(axis.restore(waking.spans).spans, late.row[waking.left]),
        )

    def _many_tiny_copies(self) -> Ints:
        """The rows of the tiny copies, or none if they are too few to be a fault."""
        ops, load = self._ops, self._load
        copies = np.flatnonzero(ops.crosses_link[load.rows] & ~ops.migration[load.rows]) + load.rows.start
        copies = copies[(ops.sizes(copies) <= TINY_COPY_BYTES) & load.scores(ops.spans.start[copies])]
        fewest = _FEWEST_TINY_COPIES_PER_UNIT * self._units * len(np.unique(ops.kind[copies]))
        return copies if len(copies) >= max(_FEWEST_TINY_COPIES, fewest) else copies[:0]

    def _held_up(self, is_long: Mask) -> Mask:
        """The long gaps that the thread mostly spends asleep, or in a range whose name says what holds it up."""
        host = self._analysis.host
        long = self._late.where(is_long[self._late.row - self._first])
        if not len(long.row):
            return is_long
        where = Whereabouts.during(self._analysis, long)
        family = self._analysis.alignment.families.of_range[where.around.row]
        telling = union(
            where.around.spans[np.isin(family, list(range_occupations(where, self._load.span_ns)))],
            host.os_calls.during(where.cover).spans,
            host.python_waits.during(where.cover).spans,
            host.mpi_calls.during(where.cover).spans,
            host.off_cpu or Intervals.of(),
        )
        # Time that is held up counts for a gap, and other time against it.
        held_ns = RunningTotal(telling).within(self._placed(long))
        return self._per_gap(long, held_ns - (long.spans.lengths - held_ns)) > 0

    def _drains(self) -> tuple[Ints, Ints]:
        """The waits during which the GPU's queue ran empty, and the gap that each opened for its own thread."""
        waits, timeline = self._waits, self._load.timeline
        opened = last_drained(self._load, waits.spans.end)
        gap = np.searchsorted(timeline.spans.start, opened)
        waiting = np.flatnonzero((opened >= waits.spans.start) & (gap < len(timeline.spans)))
        op = gap[waiting] + self._first
        own = (self._ops.thread[op] == waits.thread[waiting]) & (self._ops.submit[op] >= waits.spans.end[waiting])
        waiting = waiting[own & self._load.scores(opened[waiting])]
        return waiting, gap[waiting]

    def _could_get_ahead(self, waiting: Ints, gap: Ints) -> Mask:
        """Whether the thread had waited about as long, in the unit of work before each gap, as it then took."""
        waits, threads = self._waits, self._analysis.activity.threads
        if not len(waiting):
            return np.zeros(0, bool)
        waited = RunningTotal(union(threads.axis.place(waits.thread, waits.spans)))
        end = waits.spans.end[waiting]
        before = Intervals(np.maximum(end - self._load.span_ns // self._units, threads.first_ns), end)
        waited_ns = waited.within(threads.axis.place(waits.thread[waiting], before))
        enough = waited_ns >= _LEAST_HIDDEN_SHARE * self._late_ns[gap]
        # One wait cannot hide several gaps.
        all_waited = union(waits.spans.clip(self._load.start, self._load.end)).total
        return enough & (all_waited >= _LEAST_HIDDEN_SHARE * int(self._late_ns[gap[enough]].sum()))

    def _dispatches(self, held_up: Mask) -> Ints:
        """The gaps inside units of work, where those are so many and so short that they are the cost of launching."""
        gaps = np.flatnonzero((self._late_ns > 0) & (self._late_ns <= _LONGEST_DISPATCH_NS) & ~held_up)
        op = gaps[gaps > 0] + self._first
        of_op = self._analysis.alignment.owners.of_op
        gaps = op[(of_op[op] == of_op[op - 1]) & ~self._ops.crosses_link[op]] - self._first
        many = len(gaps) >= _FEWEST_DISPATCHES_PER_UNIT * self._units
        return gaps if many and median(self._late_ns[gaps]) <= _USUAL_DISPATCH_NS else gaps[:0]

    def _before_requests(self) -> Ints:
        """The gaps before the first operation of each request or batch, which no graph can close, if they matter."""
        alignment = self._analysis.alignment
        if alignment.source.unit == "step":
            return np.zeros(0, np.int64)
        of_op = alignment.owners.of_op[self._load.timeline.rows]
        gaps = np.flatnonzero(of_op[1:] != of_op[:-1]) + 1
        gaps = gaps[self._late_ns[gaps] <= LAUNCH_LIMIT_NS]
        return gaps if self._late_ns[gaps].sum() >= _NOTABLE_SHORT_GAPS_SHARE * self._load.span_ns else gaps[:0]

    def _cold_gaps(self, cold: ColdStart, is_long: Mask) -> Ints:
        """The long gaps of the warm-up that far exceed the longest gap of a usual unit."""
        gaps = np.flatnonzero(is_long)
        is_early = self._load.timeline.spans.start[gaps] < self._analysis.requests.spans.end[cold.cold].max()
        later = np.sort(self._late_ns[gaps[~is_early]])[::-1]
        # If each later unit has one longest gap, the median of those stands at this rank.
        rank = len(cold.warm) // 2
        usual_ns = later[rank] if rank < len(later) else 0
        return gaps[is_early & (self._late_ns[gaps] > _COLD_GAP_FACTOR * usual_ns)]
