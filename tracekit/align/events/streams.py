"""CUDA streams: the order of their operations, and how they relate to the legacy default stream."""

from functools import cached_property

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import Ints, Mask, factorize, run_heads, search, take
from tracekit.core.blocks import by_blocks
from tracekit.core.columns import holds, numbers
from tracekit.core.intervals import Lanes
from tracekit.core.lookup import PairLookup


class Streams:
    """Numbers the streams that ran something, in order of process and stream id."""

    # By operation: its stream.
    of_op: Ints
    # By stream: its process and device ids.
    pid: Ints
    device: Ints
    # By stream: whether it is the legacy default stream, or else synchronises with that one.
    legacy: Mask
    blocking: Mask
    # By stream: the legacy default stream of its process and device, or -1 if that ran nothing.
    default: Ints

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        ops, listed = activity.ops, activity.trace.streams
        heads = np.flatnonzero(run_heads(ops.pid, ops.stream))
        pid, stream_id = ops.pid[heads], ops.stream[heads]
        keys, stream_of_run = factorize(PairLookup(pid, stream_id).keys(pid, stream_id))
        self.of_op = np.repeat(stream_of_run, np.diff(heads, append=len(ops)))
        example = np.zeros(len(keys), np.int64)
        example[stream_of_run] = heads
        self.pid, self.device, ids = ops.pid[example], ops.device[example], ops.stream[example]
        self._lookup = PairLookup(self.pid, ids)

        row = PairLookup(numbers(listed, "pid"), numbers(listed, "stream")).find(self.pid, ids)
        self.legacy = take(holds(listed, "type", "legacy_default"), row, False)
        # Old captures do not give the type, and a stream is blocking unless the program asked otherwise.
        self.blocking = ~self.legacy & ~take(holds(listed, "type", "non_blocking"), row, False)
        defaults = np.flatnonzero(self.legacy).astype(np.int32)
        found = PairLookup(self.pid[defaults], self.device[defaults]).find(self.pid, self.device)
        self.default = take(defaults, found, -1)

        self._low, self._high = activity.threads.first_ns - 1, activity.threads.last_ns + 1
        self._axis = Lanes.alike(len(self), self._low, self._high)

    def __len__(self) -> int:
        return len(self.pid)

    def find(self, pid: Ints, stream_id: Ints) -> Ints:
        """The stream that has each pair of the trace's ids, or -1 if it ran nothing."""
        return self._lookup.find(pid, stream_id)

    def last_before(self, stream: Ints, time: Ints) -> Ints:
        """The last operation submitted to each stream before each time, or -1."""
        return self._at(self._place_of_time(stream, time) - 1, stream)

    def first_after(self, stream: Ints, time: Ints) -> Ints:
        """The first operation submitted to each stream at or after each time, or -1."""
        return self._at(self._place_of_time(stream, time), stream)

    def previous(self, rows: Ints) -> Ints:
        """The operation before each one on its stream, or -1."""
        place = np.empty(len(self._queue), np.int32)
        place[self._queue] = np.arange(len(place), dtype=np.int32)
        return self._at(place[rows] - 1, self.of_op[rows])

    @cached_property
    def _queue(self) -> Ints:
        """All operations, by stream and then start. A *place* is a position in this."""
        return np.argsort(self.of_op.astype(np.min_scalar_type(len(self))), kind="stable").astype(np.int32)

    @cached_property
    def _submits(self) -> Ints:
        """By place: when the operation was submitted, on an axis that lays the streams end to end."""
        submit = self._activity.ops.submit

        def place(block: slice) -> Ints:
            rows = self._queue[block]
            return np.maximum(submit[rows], self._low) + self._axis.shift[self.of_op[rows]]

        placed = by_blocks(place, len(submit))
        # Work runs in the order of submission, whatever a race between two threads' stamps suggests.
        return np.maximum.accumulate(placed, out=placed)

    def _place_of_time(self, stream: Ints, time: Ints) -> Ints:
        return search(self._submits, np.clip(time, self._low, self._high) + take(self._axis.shift, stream, 0))

    def _at(self, place: Ints, stream: Ints) -> Ints:
        """The operation at each place, or -1 if that place belongs to another stream."""
        rows = take(self._queue, np.where(place < len(self._queue), place, -1), -1)
        return np.where((take(self.of_op, rows, -1) == stream) & (stream >= 0), rows, -1)
