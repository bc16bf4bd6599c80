"""Describes where host threads were during given stretches of time: their ranges, calls and functions."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracekit.align.events.activity import HostEvents
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.host.view import EventIndex
from tracekit.core.arrays import Ints, Mask, factorize, largest, max_by, sum_by
from tracekit.core.columns import dictionary, numbers
from tracekit.core.intervals import Intervals, Pieces, RunningTotal, innermost, meeting, overlaps, union
from tracekit.core.ratios import MOST
from tracekit.trace.roles import Category

# Names with their nanoseconds, longest first.
Times = list[tuple[str, int]]

_MOST_NAMES = 3
# Fewer samples than this say more about chance than about the program.
_FEWEST_SAMPLES = 5
# Frames of these packages, and functions with these names, only pass calls on, so the blame goes to their caller.
_PLUMBING = ("python", "torch", "numpy")
_WRAPPERS = r"__torch_(function|dispatch)__|_?wrap(per|ped)\w*|decorate_\w+"


@dataclass(frozen=True)
class Whereabouts:
    """Each description is worked out on first use."""

    analysis: Analysis
    # The time in question, as a cover of the threads' axis.
    cover: Intervals

    @staticmethod
    def during(analysis: Analysis, idle: Pieces) -> "Whereabouts":
        """Of the threads that launch the operations which end these idle pieces."""
        activity = analysis.activity
        idle = idle.where(activity.ops.thread[idle.row] >= 0)
        return Whereabouts(analysis, union(activity.threads.axis.place(activity.ops.thread[idle.row], idle.spans)))

    @cached_property
    def time_ns(self) -> int:
        return self.cover.total

    def is_most(self, nanoseconds: Ints | int) -> Mask:
        return np.greater(nanoseconds, MOST * self.time_ns)

    @cached_property
    def longest(self) -> tuple[int, int]:
        """The longest stretch, in real time."""
        spans = self.analysis.activity.threads.axis.restore(self.cover[[self.cover.lengths.argmax()]]).spans
        return int(spans.start[0]), int(spans.end[0])

    @cached_property
    def _running(self) -> RunningTotal:
        return RunningTotal(self.cover)

    @cached_property
    def around(self) -> Pieces:
        """The ranges that meet the cover, whole and on the threads' axis."""
        return self.analysis.host.ranges.during(self.cover)

    @cached_property
    def enclosing(self) -> list[int]:
        """The families of the ranges that hold most of the time, from the outermost to the innermost."""
        family = self.analysis.alignment.families.of_range[self.around.row]
        return holding_most(self.cover, family, self.around.spans)

    @property
    def ranges(self) -> list[str]:
        """The names of `enclosing`, without a framework's operators."""
        families = self.analysis.alignment.families
        return [families.label(family) for family in self.enclosing if not families.is_operator[family]]

    @property
    def operators(self) -> Times:
        """Time in the outermost operators, which are the ones that the program called."""
        families, times = self.analysis.alignment.families, self._by_operator
        return [(families.label(family), int(times[family])) for family in largest(times, _MOST_NAMES)]

    @property
    def operator_ns(self) -> int:
        return int(self._by_operator.sum())

    @cached_property
    def _by_operator(self) -> Ints:
        families = self.analysis.alignment.families
        spans, rows = self.around.where(self.analysis.activity.range_category[self.around.row] == Category.OPERATOR)
        outermost = np.diff(np.maximum.accumulate(spans.end), prepend=-1) > 0
        return sum_by(families.of_range[rows[outermost]], self._running.within(spans[outermost]), len(families))

    @cached_property
    def calls(self) -> Times:
        return self._innermost(self.analysis.host.calls, self.analysis.activity.calls)

    @cached_property
    def os_calls(self) -> Times:
        return self._innermost(self.analysis.host.os_calls, self.analysis.activity.os_calls)

    @cached_property
    def mpi_calls(self) -> Times:
        return self._innermost(self.analysis.host.mpi_calls, self.analysis.activity.mpi_calls)

    @cached_property
    def python_waits(self) -> Times:
        return self._innermost(self.analysis.host.python_waits, self.analysis.activity.python_frames)

    def _innermost(self, index: EventIndex, events: HostEvents) -> Times:
        spans, rows = index.innermost_during(self.cover)
        times = sum_by(events.name[rows], self._running.within(spans), len(events.names))
        return [(events.names[name], int(times[name])) for name in largest(times, _MOST_NAMES)]

    @cached_property
    def sampled_functions(self) -> Times:
        samples = self.analysis.host.samples
        rows = meeting(samples.spans, self.cover)
        if len(rows) < _FEWEST_SAMPLES:
            return []
        shared = overlaps(samples.spans[rows], self.cover)
        times = sum_by(samples.running(rows)[shared.left], shared.spans.lengths, len(samples.names) + 1)[:-1]
        return [(samples.names[name], int(times[name])) for name in largest(times, _MOST_NAMES)]

    @cached_property
    def python_function(self) -> str | None:
        """The innermost of the program's own Python functions that holds most of the time."""
        frames, function, labelled_by = self._own_frames
        holding = holding_most(self.cover, function, frames.spans)
        return self._frame_label(labelled_by[holding[-1]]) if holding else None

    @cached_property
    def python_functions(self) -> Times:
        """Time by the innermost of the program's own Python functions."""
        frames, function, labelled_by = self._own_frames
        spans, frame = innermost(frames.spans)
        times = sum_by(function[frame], self._running.within(spans), len(labelled_by))
        return [(self._frame_label(labelled_by[code]), int(times[code])) for code in largest(times, _MOST_NAMES)]

    @cached_property
    def _own_frames(self) -> tuple[Pieces, Ints, Ints]:
        """The frames, a code for the function of each, and for each code one row of the frames' table."""
        events = self.analysis.activity.python_frames
        frames = self.analysis.host.python_frames.during(self.cover)
        table = events.table
        plumbing = [code for code, name in enumerate(dictionary(table, "package").to_pylist()) if name in _PLUMBING]
        file = numbers(table, "file")
        frames = frames.where((file[frames.row] >= 0) & ~np.isin(numbers(table, "package")[frames.row], plumbing))
        wrapper = np.array([bool(re.fullmatch(_WRAPPERS, name)) for name in events.names], bool)
        frames = frames.where(~wrapper[events.name[frames.row]])
        line = numbers(table, "line", missing=0)[frames.row].astype(np.int64)
        distinct, function = factorize(line * len(dictionary(table, "file")) + file[frames.row])
        return frames, function, max_by(function, frames.row, len(distinct))

    def _frame_label(self, row: int) -> str:
        (frame,) = self.analysis.activity.python_frames.table.slice(row, 1).to_pylist()
        return f"{frame['name']} ({frame['file']}:{frame['line']})"

    @cached_property
    def descheduled_ns(self) -> int | None:
        off_cpu = self.analysis.host.off_cpu
        return None if off_cpu is None else int(RunningTotal(off_cpu).within(self.cover).sum())

    @property
    def is_waiting(self) -> bool:
        """Whether the threads were mostly in calls that block, or off the CPU."""
        blocked_ns = sum(time for _, time in self.os_calls or self.python_waits)
        return bool(self.is_most(max(blocked_ns, self.descheduled_ns or 0)))


def holding_most(cover: Intervals, group: Ints, spans: Intervals) -> list[int]:
    """The groups of nested events that hold most of a cover, by their longest event, longest first."""
    running = RunningTotal(cover)
    held = running.within(spans)
    half_ns = cover.total / 2
    groups = np.flatnonzero(sum_by(group, held, int(group.max(initial=-1)) + 1) > half_ns).tolist()
    # A recursive function or a nested range holds the same instant twice, so the sum only narrows the search.
    groups = [code for code in groups if running.within(union(spans[group == code])).sum() > half_ns]
    return sorted(groups, key=lambda code: -spans[(group == code) & (held > 0)].lengths.max())
