"""What each device was doing at each instant. This is the only definition of busy and idle."""

from functools import cached_property

import numpy as np

from tracekit.align.activity import Operations
from tracekit.align.alignment import Alignment
from tracekit.core.arrays import Ints
from tracekit.core.intervals import Intervals, Pieces, by_priority, gaps, subtract, touches, union
from tracekit.core.vocabulary import Kind


class DeviceTimeline:
    """One device, within a window. Rows are those of the operations table."""

    def __init__(self, ops: Operations, device: int, of_op: Ints, window: tuple[int, int] | None = None) -> None:
        self.device, self._ops = device, ops
        self.rows = ops.on_device[device]
        self.kind, self._owner = ops.kind[self.rows], of_op[self.rows]
        self.spans = ops.spans[self.rows]
        if window:
            self.spans = self.spans.clip(*window)
        self.busy = union(self.spans)
        edges = self.busy if window else self.spans
        self.start, self.end = (int(edges.start[0]), int(edges.end.max())) if len(edges) else (0, 0)

    @cached_property
    def idle(self) -> Intervals:
        return gaps(self.busy, self.start, self.end)

    @cached_property
    def running(self) -> list[Intervals]:
        """For each kind, when it runs, whatever else does."""
        return [union(self.spans[self.kind == kind]) for kind in Kind]

    @cached_property
    def exclusive(self) -> list[Pieces]:
        """For each kind, the instants that it takes, each with its operation."""
        rows = [np.flatnonzero(self.kind == kind).astype(np.int32) for kind in Kind]
        layers = by_priority(self.spans[of_kind] for of_kind in rows)
        return [
            Pieces(spans, of_kind[row] + self.rows.start) for (spans, row), of_kind in zip(layers, rows, strict=True)
        ]

    @cached_property
    def background(self) -> Intervals:
        """When only operations that no request owns are running."""
        unowned = union(self.spans[self._owner < 0])
        if not len(unowned):
            return unowned
        return subtract(unowned, union(self.spans[(self._owner >= 0) & touches(self.spans, unowned)]))

    def time_ns(self) -> dict[str, int]:
        taken = {kind.label: pieces.spans.total for kind, pieces in zip(Kind, self.exclusive, strict=True)}
        return taken | {"idle": self.end - self.start - self.busy.total}


class Devices:
    """`whole` covers the capture, since a request may queue behind anything. `selected` obeys the flags."""

    def __init__(self, alignment: Alignment) -> None:
        ops, of_op, selection = alignment.activity.ops, alignment.owners.of_op, alignment.selection
        self.whole = {device: DeviceTimeline(ops, device, of_op) for device in ops.on_device}
        self.selected = {}
        for device in selection.devices:
            timeline = self.whole[device]
            if timeline.start < selection.low or timeline.end > selection.high:
                timeline = DeviceTimeline(ops, device, of_op, (selection.low, selection.high))
            if timeline is self.whole[device] or len(timeline.busy):
                self.selected[device] = timeline
