"""The kernels of one GPU in the scored time, sorted as the rules about kernels need them."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.kernels.stack import Stack, stack_of
from tracekit.analysis.ranges.tree import NO_RANGE_NODE
from tracekit.core.arrays import Floats, Ints, Mask, gather, largest, rows_where, run_heads, sum_by, take
from tracekit.core.blocks import block_slices, by_blocks
from tracekit.core.intervals import Intervals, Pieces, union
from tracekit.core.units import percent
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause, KernelClass, Kind
from tracekit.trace.kernel_classes import KernelFacts
from tracekit.trace.kernel_names import short_names

_NAME_LENGTH = 50
_NAMES_IN_A_LINE = 3
# A range is named as the place of some kernels if it launches at least this share of their time.
_LEAST_SHARE_OF_A_PLACE = 0.5
# Enough for a kernel that vanishes, and still a number that a flag can hold.
_MOST_SPEEDUP = 1000.0


class KernelWork:
    """Every array has one entry for each of `rows`: the compute kernels, without the loader's, in order of start.

    `time` is each kernel's own. `pace` is its part of the GPU's time, which is less where streams overlap.
    """

    def __init__(self, analysis: Analysis, load: DeviceLoad) -> None:
        self._analysis = analysis
        self._load = load
        self.classes = analysis.classes
        self.gpu = load.timeline.facts
        ops = analysis.activity.ops
        computes = (ops.kind[load.rows] == Kind.KERNEL) & load.scores(ops.spans.start[load.rows])
        computes &= ~take(analysis.tree.scopes.roles.is_loader, ops.thread[load.rows], False)
        if analysis.alignment.options.request:
            # Whoever asks about one range wants no advice on the kernels between its calls.
            computes &= analysis.counted_operations[load.rows]
        self.rows: Ints = rows_where(computes) + load.rows.start
        self.variant: Ints = gather(self.classes.variant, self.rows)
        self._own_spans = ops.own_spans
        self.time: Ints = by_blocks(lambda block: ops.own_spans[self.rows[block]].lengths, len(self.rows))
        pace = self._by_kernel(load.exclusive(Kind.KERNEL))
        self.pace: Ints = self.time if np.array_equal(pace, self.time) else pace
        self.time_by_variant = sum_by(self.variant, self.time, len(self.classes))
        self.total_ns = int(self.time_by_variant.sum())

    def _by_kernel(self, pieces: Pieces) -> Ints:
        """The time of the pieces that concern each kernel."""
        on_device = self._load.timeline.rows
        # Other operations fall into a spare last entry.
        position = np.full(on_device.stop - on_device.start, -1, np.int32)
        position[self.rows - on_device.start] = np.arange(len(self.rows), dtype=np.int32)
        times = np.zeros(len(self.rows) + 1, np.int64)
        for block in block_slices(len(pieces.row)):
            np.add.at(times, position.take(pieces.row[block] - on_device.start), pieces.spans[block].lengths)
        return times[:-1]

    @cached_property
    def spans(self) -> Intervals:
        return self._own_spans[self.rows]

    @cached_property
    def stack(self) -> Stack:
        return stack_of(self._analysis)

    @property
    def on_amd(self) -> bool:
        return self.gpu.get("vendor") == "amd" or self.time_of(lambda facts: facts.library == "ROCm") > 0

    @cached_property
    def launch_gap(self) -> Ints:
        """The short idle time before each kernel, which goes when its launch does."""
        gap = self._by_kernel(self._load.idle(IdleCause.LAUNCH)) + self._by_kernel(self._load.idle(IdleCause.HOST_WORK))
        return np.where(gap <= LAUNCH_LIMIT_NS, gap, 0)

    @cached_property
    def sequence(self) -> tuple[Ints, Mask]:
        """Positions in `rows`, stream by stream, and whether each follows the one before it within a unit of work."""
        analysis, on_device = self._analysis, self._load.rows
        streams = analysis.dependencies.streams
        stream = streams.of_op[on_device].astype(np.min_scalar_type(len(streams)))
        ordered = np.argsort(stream, kind="stable").astype(np.int32)
        position = np.full(len(stream), -1, np.int32)
        position[self.rows - on_device.start] = np.arange(len(self.rows))
        position, stream = position[ordered], stream[ordered]
        owner = analysis.alignment.owners.of_op[on_device][ordered]
        # A copy to or from the host parts two kernels. The memset that a library slips in before its own does not.
        parts = np.cumsum((position < 0) & (analysis.activity.ops.kind[on_device][ordered] != Kind.DEVICE_MEMORY))
        kept = position >= 0
        return position[kept], ~run_heads(stream[kept], owner[kept], parts[kept])

    def time_of(self, test: Callable[[KernelFacts], bool]) -> int:
        return int(self.time_by_variant[self.classes.where(test)].sum())

    def named(self, pattern: re.Pattern[str]) -> Mask:
        """The variants in whose name a pattern is found."""
        names = self._analysis.activity.ops.names
        return np.array([pattern.search(name) is not None for name in names], bool)[self.classes.name]

    def bound_ns(self, kernels: Mask) -> int:
        """The most that a fix to these kernels could save: all the time in which any of them runs."""
        time = int(self.time.sum(where=kernels))
        overlaps_nothing = self.pace is self.time or time == int(self.pace.sum(where=kernels))
        return time if overlaps_nothing else self._load.time_in(union(self._own_spans[self.rows[kernels]]))

    def share(self, nanoseconds: int) -> str:
        return f"{percent(nanoseconds, self.total_ns)} of the compute kernels' time"

    def saved_ns(self, saving: Floats) -> int:
        """What the GPU's time loses if each kernel loses this share of its own."""
        return round(float(self.pace @ saving))

    def kernels_of(self, variants: Mask) -> Mask:
        return gather(variants, self.variant)

    def by_variant(self, times: Floats) -> Floats:
        """Sums a value of each kernel over each variant."""
        return np.bincount(self.variant, times, len(self.classes))

    def as_speedups(self, saved_by_variant: Floats) -> Changes | None:
        """The speed-ups of whole classes that save as much of each variant's own time."""
        variants = np.flatnonzero(self.time_by_variant)
        kernel_class = self.classes.of_variant[variants]
        time = np.bincount(kernel_class, self.time_by_variant[variants], len(KernelClass))
        left = time - np.bincount(kernel_class, saved_by_variant[variants], len(KernelClass))
        factors = [
            (KernelClass(code).label, round(float(time[code] / max(left[code], time[code] / _MOST_SPEEDUP)), 2))
            for code in np.flatnonzero(time).tolist()
        ]
        speedups = tuple((label, factor) for label, factor in factors if factor > 1)
        return Changes(class_speedup=speedups) if speedups else None

    def largest_names(self, kernels: Mask) -> str:
        """The few names with most time among these kernels, each with its share of all compute kernels' time."""
        names = self._analysis.activity.ops.names
        by_variant = sum_by(np.where(kernels, self.variant, -1), self.time, len(self.classes) + 1)[:-1]
        time = sum_by(self.classes.name, by_variant, len(names))
        codes = largest(time, _NAMES_IN_A_LINE)
        short = short_names([names[code] for code in codes], _NAME_LENGTH)
        return ", ".join(
            f"{name} {percent(time[code], self.total_ns)}" for name, code in zip(short, codes, strict=True)
        )

    def largest_classes(self, variants: Mask) -> str:
        """The few classes with most time among these variants, each with its share of all compute kernels' time."""
        time = sum_by(self.classes.of_variant[variants], self.time_by_variant[variants], len(KernelClass))
        codes = largest(time, _NAMES_IN_A_LINE)
        return ", ".join(f"{KernelClass(code).label} {percent(time[code], self.total_ns)}" for code in codes)

    def launched_in(self, kernels: Mask) -> list[str]:
        """A sentence on the innermost range that launches most of these kernels' time, unless it launches all."""
        tree = self._analysis.tree
        node = tree.of_op[self.rows]
        time = tree.with_children(sum_by(node[kernels], self.time[kernels], len(tree)))
        whole = int(self.time[kernels].sum())
        holding = np.flatnonzero(time > _LEAST_SHARE_OF_A_PLACE * whole)
        if not len(holding) or holding[-1] == NO_RANGE_NODE:
            return []
        innermost = int(holding[-1])
        if tree.with_children(np.bincount(node, minlength=len(tree)))[innermost] == len(node):
            return []
        return [f"The range {tree.short_path(innermost)} launches {percent(time[innermost], whole)} of that time."]

    def place(self, kernels: Mask) -> tuple[int, int]:
        """The start and end of the longest of these kernels."""
        longest = self.rows[np.argmax(self.time * kernels)]
        return int(self._own_spans.start[longest]), int(self._own_spans.end[longest])
