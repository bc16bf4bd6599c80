"""Says what a host thread was doing during given stretches of time."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.align.events.activity import HostEvents
from tracekit.analysis.host.occupation import Occupation, of_built_in, of_range
from tracekit.analysis.host.samples import Samples
from tracekit.analysis.latency.details import Details
from tracekit.core.arrays import Ints, Mask, expand, min_by
from tracekit.core.blocks import block_slices, in_blocks, in_parallel
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, Pieces, concat, innermost, meeting, outside, overlaps, touches, union
from tracekit.trace.roles import Role, has_role

# The index holds one entry for this many events.
_STRIDE = 8


class Described(NamedTuple):
    """Pieces of the stretches that were asked about."""

    # On the threads' axis.
    spans: Intervals
    # The position of each piece's stretch among those asked about.
    row: Ints
    # What the thread was doing, as a code of `Details`.
    detail: Ints


class EventIndex:
    """Finds the events of one table that meet a cover, without touching the rest."""

    def __init__(self, events: HostEvents, keep: Mask | None = None) -> None:
        self._events = events
        self._keep = keep

        def summarize(block: slice) -> Intervals:
            placed = events.placed(block)
            ends = placed.end if keep is None else np.where(keep[block], placed.end, placed.start)
            return Intervals(
                placed.start[::_STRIDE].copy(), np.maximum.reduceat(ends, np.arange(0, len(ends), _STRIDE))
            )

        blocks = block_slices(len(events))
        self._first = np.concatenate(
            [*(np.arange(block.start, block.stop, _STRIDE) for block in blocks), [len(events)]]
        )
        runs = concat(in_parallel(summarize, blocks))
        self._reach = Intervals(runs.start, np.maximum.accumulate(runs.end))

    def during(self, cover: Intervals) -> Pieces:
        """The whole events that meet the cover, in order of start."""
        runs = meeting(self._reach, cover)

        def check(block: slice) -> Ints:
            rows = expand(self._first[runs[block]], self._first[runs[block] + 1])[1]
            rows = rows if self._keep is None else rows[self._keep[rows]]
            return rows[touches(self._events.placed(rows), cover)]

        rows = np.concatenate(in_blocks(check, len(runs)))
        return Pieces(self._events.placed(rows), rows)

    def innermost_during(self, cover: Intervals) -> Pieces:
        events = self.during(cover)
        spans, row = innermost(events.spans)
        return Pieces(spans, events.row[row])


class HostView:
    """An index of each table of host events, built on first use."""

    def __init__(self, alignment: Alignment, details: Details) -> None:
        self._activity = alignment.activity
        self._families = alignment.families
        self.details = details
        self.range_base = details.base("range", len(self._families), self._families.label)

    @cached_property
    def samples(self) -> Samples:
        return Samples(self._activity)

    @cached_property
    def calls(self) -> EventIndex:
        return EventIndex(self._activity.calls)

    @cached_property
    def os_calls(self) -> EventIndex:
        return EventIndex(self._activity.os_calls)

    @cached_property
    def ranges(self) -> EventIndex:
        # An unclosed range would claim the rest of its thread.
        closed = self._activity.range_closed
        return EventIndex(self._activity.ranges, None if closed.all() else closed)

    @cached_property
    def mpi_calls(self) -> EventIndex:
        return EventIndex(self._activity.mpi_calls)

    @cached_property
    def python_frames(self) -> EventIndex:
        return EventIndex(self._activity.python_frames)

    @cached_property
    def python_waits(self) -> EventIndex:
        """The frames of Python's built-in functions that block."""
        frames = self._activity.python_frames
        blocks = np.array([of_built_in(name) is not None for name in frames.names], bool)
        return EventIndex(frames, blocks[frames.name] & (numbers(frames.table, "file") < 0))

    @cached_property
    def off_cpu(self) -> Intervals | None:
        """When threads were descheduled, as a cover of the threads' axis. None if the capture does not say."""
        table, threads = self._activity.trace.scheduling, self._activity.threads
        if not len(table):
            return None
        thread = threads.of(table)
        time = np.clip(numbers(table, "time_ns"), threads.first_ns, threads.last_ns)
        off = np.flatnonzero(~numbers(table, "running")[:-1] & (thread[:-1] == thread[1:]) & (thread[:-1] >= 0))
        return threads.axis.place(thread[off], Intervals(time[off], time[off + 1])).nonempty()

    def occupation_of(self, family: int) -> Occupation | None:
        """What the name of a family of ranges says that its thread is doing."""
        return of_range(self._names_of_families[family])

    @cached_property
    def _names_of_families(self) -> list[str]:
        """One name from each family, which is far cheaper to get than its label."""
        families = self._families
        return families.names.gather(min_by(families.of_name, np.arange(len(families.names)), len(families))).to_list()

    def calls_in_role(self, during: Intervals, *roles: Role) -> Intervals:
        """When, within a cover of the threads' axis, a thread is inside such a call."""
        calls = self.calls.during(during)
        return union(calls.spans[has_role(self._activity.call_role[calls.row], *roles)])

    def describe(self, spans: Intervals, vague: Mask) -> Described:
        """The CUDA call, else OS call, else innermost range, else sampled function, for spans on the threads' axis.

        Families marked `vague` say nothing new, so samples may see through them. Where the spans overlap, an instant
        is described once, which keeps the cost linear however many requests a thread has open.
        """
        left, row = innermost(spans)
        found: list[Described] = []
        layers: list[Callable[[Intervals], tuple[Intervals, Ints]]] = [
            lambda cover: self._named(self.calls, self._activity.calls, "call", cover),
            lambda cover: self._named(self.os_calls, self._activity.os_calls, "os_call", cover),
            lambda cover: self._in_ranges(cover, vague),
            self._sampled,
        ]
        for layer in layers:
            if len(left):
                events, detail = layer(union(left))
                shared = overlaps(left, events)
                found.append(Described(shared.spans, row[shared.left], detail[shared.right]))
                left, kept = outside(left, events)
                row = row[kept]
        none = [np.zeros(0, np.int64)]
        return Described(
            concat(part.spans for part in found),
            np.concatenate([part.row for part in found] or none),
            np.concatenate([part.detail for part in found] or none),
        )

    def _named(self, index: EventIndex, events: HostEvents, category: str, cover: Intervals) -> tuple[Intervals, Ints]:
        spans, rows = index.innermost_during(cover)
        return spans, events.name[rows] + self.details.base(category, len(events.names), events.names.__getitem__)

    def _in_ranges(self, cover: Intervals, vague: Mask) -> tuple[Intervals, Ints]:
        spans, rows = self.ranges.innermost_during(cover)
        family = self._families.of_range[rows]
        return spans[~vague[family]], family[~vague[family]] + self.range_base

    def _sampled(self, cover: Intervals) -> tuple[Intervals, Ints]:
        rows = np.flatnonzero(touches(self.samples.spans, cover))
        if not len(rows):
            return Intervals.of(), rows
        name, names = self.samples.running(rows), self.samples.names
        base = self.details.base("function", len(names), names.__getitem__)
        return self.samples.spans[rows[name >= 0]], name[name >= 0] + base
