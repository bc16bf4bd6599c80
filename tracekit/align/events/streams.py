"""CUDA streams: the order of their operations, and how they relate to the legacy default stream."""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import Ints, factorize, find, search, take
from tracekit.core.columns import holds, numbers
from tracekit.core.intervals import Lanes

_STREAM_BITS = 33


def _keys(pid: Ints, stream: Ints) -> Ints:
    return (pid.astype(np.int64) << _STREAM_BITS) + stream


class Streams:
    """Numbers the streams that ran something. `of_op` is each operation's stream."""

    def __init__(self, activity: Activity) -> None:
        ops, threads, listed = activity.ops, activity.threads, activity.trace.streams
        self._keys, self.of_op = factorize(_keys(ops.pid, ops.stream))
        self.pid = (self._keys + 1) >> _STREAM_BITS
        self.device = np.zeros(len(self), np.int32)
        self.device[self.of_op] = ops.device
        row = find(_keys(numbers(listed, "pid"), numbers(listed, "stream")), self._keys)
        self.legacy = take(holds(listed, "type", "legacy_default"), row, False)
        # Old captures do not give the type, and a stream is blocking unless the program asked otherwise.
        self.blocking = ~self.legacy & ~take(holds(listed, "type", "non_blocking"), row, False)
        defaults = {(self.pid[one], self.device[one]): one for one in np.flatnonzero(self.legacy)}
        self.default = np.array([defaults.get(key, -1) for key in zip(self.pid, self.device, strict=True)], np.int32)

        self._low, self._high = threads.first_ns - 1, threads.last_ns + 1
        self._axis = Lanes.alike(len(self), self._low, self._high)
        self._order = np.argsort(self.of_op.astype(np.min_scalar_type(len(self))), kind="stable").astype(np.int32)
        # Work runs in the order of submission, whatever a race between two threads' stamps suggests.
        submits = np.maximum(ops.submit, self._low) + self._axis.shift[self.of_op]
        self._submits = np.maximum.accumulate(submits[self._order])

    def __len__(self) -> int:
        return len(self._keys)

    def find(self, pid: Ints, stream: Ints) -> Ints:
        return find(self._keys, _keys(pid, stream))

    def last_before(self, stream: Ints, time: Ints) -> Ints:
        """The last operation submitted to each stream before each time, or -1."""
        return self._at(self._position(stream, time) - 1, stream)

    def first_after(self, stream: Ints, time: Ints) -> Ints:
        return self._at(self._position(stream, time), stream)

    def previous(self, rows: Ints) -> Ints:
        """The operation before each one on its stream, or -1."""
        position = np.empty(len(self._order), np.int32)
        position[self._order] = np.arange(len(position), dtype=np.int32)
        return self._at(position[rows] - 1, self.of_op[rows])

    def _position(self, stream: Ints, time: Ints) -> Ints:
        return search(self._submits, np.clip(time, self._low, self._high) + take(self._axis.shift, stream, 0))

    def _at(self, position: Ints, stream: Ints) -> Ints:
        rows = take(self._order, np.where(position < len(self._order), position, -1), -1)
        return np.where((take(self.of_op, rows, -1) == stream) & (stream >= 0), rows, -1)
