"""What each device was doing at each instant. This is the only definition of busy and idle."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.core.arrays import rows_where
from tracekit.core.blocks import block_slices
from tracekit.core.intervals import (
    Intervals,
    Pieces,
    by_priority,
    confine,
    innermost,
    is_cover,
    meeting,
    subtract,
    union,
)
from tracekit.schema.vocabulary import Kind


class DeviceTimeline:
    """One device, within a window. Rows are those of the operations table."""

    def __init__(self, alignment: Alignment, device: int, window: tuple[int, int] | None = None) -> None:
        ops = alignment.activity.ops
        listed = (row for row in alignment.activity.trace.devices.to_pylist() if row["device"] == device)
        self.device = device
        self.facts: dict[str, Any] = next(listed, {})
        self.copy_engines: int | None = self.facts.get("copy_engines")
        self.rows = ops.on_device[device]
        self.kind = ops.kind[self.rows]
        self._owner = alignment.owners.of_op[self.rows]
        self.spans = ops.spans[self.rows]
        self._own_spans = ops.own_spans[self.rows]
        if window:
            self.spans = self.spans.clip(*window)
            self._own_spans = self._own_spans.clip(*window)
        self.busy = union(self.spans)
        edges = self.busy if window else self.spans
        self.start, self.end = (int(edges.start[0]), int(edges.end.max())) if len(edges) else (0, 0)

    def idle(self) -> list[Callable[[], Pieces]]:
        """The gaps, each with the operation that ends it, as blocks in order of time that are made on demand."""
        free = np.maximum.accumulate(self.spans.end)

        def gaps(block: slice) -> Pieces:
            following = self.spans.start[block.start + 1 : block.stop + 1]
            waited = np.flatnonzero(following > free[block])
            rows = waited.astype(np.int32) + (self.rows.start + block.start + 1)
            return confine(Pieces(Intervals(free[block], following)[waited], rows), self.start, self.end)

        return [partial(gaps, block) for block in block_slices(len(free) - 1)]

    @cached_property
    def running(self) -> list[Pieces]:
        """For each kind, when it runs, whatever else does, with the operation that started last.

        A kernel that starts early, and waits for the one before it on its stream, starts here when that one ends.
        """
        return [self._running(kind) for kind in Kind]

    def _running(self, kind: Kind) -> Pieces:
        rows = rows_where(self.kind == kind)
        spans = self._own_spans[rows]
        rows += self.rows.start
        if is_cover(spans):
            return Pieces(spans, rows)
        cover, row = innermost(spans)
        return Pieces(cover, rows[row])

    @cached_property
    def exclusive(self) -> list[Pieces]:
        """For each kind, the instants that it takes from the kinds after it."""
        return by_priority(self.running)

    @cached_property
    def background(self) -> Intervals:
        """When only operations that no request owns are running."""
        unowned = union(self.spans[self._owner < 0])
        if not len(unowned):
            return unowned
        near = meeting(Intervals(self.spans.start, np.maximum.accumulate(self.spans.end)), unowned)
        return subtract(unowned, union(self.spans[near[self._owner[near] >= 0]]))

    def time_ns(self) -> dict[str, int]:
        taken = {kind.label: pieces.spans.total for kind, pieces in zip(Kind, self.exclusive, strict=True)}
        return taken | {"idle": self.end - self.start - self.busy.total}


class Devices:
    """`whole` covers the capture, since a request may queue behind anything. `selected` obeys the flags."""

    def __init__(self, alignment: Alignment) -> None:
        selection = alignment.selection
        self.whole = {device: DeviceTimeline(alignment, device) for device in alignment.activity.ops.on_device}
        self.selected = {}
        for device in selection.devices:
            timeline = self.whole[device]
            if timeline.start < selection.low or timeline.end > selection.high:
                timeline = DeviceTimeline(alignment, device, (selection.low, selection.high))
            if timeline is self.whole[device] or len(timeline.busy):
                self.selected[device] = timeline
