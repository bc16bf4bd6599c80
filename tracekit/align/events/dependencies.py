"""What waits for what: the edges that both the causes and the replay rely on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.events.streams import Streams
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask, factorize, find, latest_by_key, take
from tracekit.core.columns import numbers
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS
from tracekit.trace.roles import Role

_MOST_HOPS = 4
# How many of the most recently ended operations are tried when an edge is inferred from timing.
_MOST_TRIES = 4


class EventEdges(NamedTuple):
    """Operation `target`, and all after it on its stream, waits for operation `source`, since the call at `time`."""

    source: Ints
    target: Ints
    time: Ints
    inferred: Mask


class _Syncs(NamedTuple):
    """The synchronisation rows that have a call, in order of call. `recorded_on` is -1 without event rows."""

    call: Ints
    pid: Ints
    stream: Ints
    stream_key: Ints
    recorded_on: Ints
    recorded_key: Ints
    recorded_at: Ints


class Dependencies:
    def __init__(self, activity: Activity) -> None:
        self._activity, self._ops = activity, activity.ops
        self.streams = Streams(activity)

    @cached_property
    def _syncs(self) -> _Syncs:
        activity = self._activity
        syncs, events, starts = activity.trace.synchronizations, activity.trace.events, activity.calls.spans.start
        call = activity.call_index.find(syncs)
        rows = np.flatnonzero(call >= 0)
        rows = rows[np.argsort(call[rows], kind="stable")]
        pid, stream, event = (numbers(syncs, name)[rows].astype(np.int64) for name in ("pid", "stream", "event"))
        recording_call = activity.call_index.find(events)
        known = np.flatnonzero(recording_call >= 0)
        event_pid, on, event_id = (numbers(events, name)[known].astype(np.int64) for name in ("pid", "stream", "event"))
        recorded_at = starts[recording_call[known]]
        # An event stands for its latest recording before the call that waits for it.
        found = latest_by_key((event_pid << 33) + event_id, recorded_at, (pid << 33) + event, starts[call[rows]])
        recorded_stream = take(on, found, -1)
        return _Syncs(
            call=call[rows],
            pid=pid,
            stream=self.streams.find(pid, stream),
            stream_key=(pid << 33) + stream,
            recorded_on=self.streams.find(pid, recorded_stream),
            recorded_key=np.where(found < 0, -1, (pid << 33) + recorded_stream),
            recorded_at=take(recorded_at, found, BEFORE_ALL),
        )

    @cached_property
    def _waits(self) -> Ints:
        return np.flatnonzero(self._activity.call_role[self._syncs.call] == Role.STREAM_WAIT)

    def _recorded_after(self, rows: Ints) -> Ints:
        """The operation whose end fires each row's event, through streams that only pass an event on."""
        syncs, waits, ends = self._syncs, self._waits, self._ops.spans.end
        wait_time = self._activity.calls.spans.start[syncs.call[waits]]
        source = self.streams.last_before(syncs.recorded_on[rows], syncs.recorded_at[rows])
        active, current = np.arange(len(rows)), rows
        for _ in range(_MOST_HOPS):
            keys, times = syncs.recorded_key[current], syncs.recorded_at[current]
            passed = latest_by_key(syncs.stream_key[waits], wait_time, keys, times)
            pending = (passed >= 0) & (take(wait_time, passed, 0) > take(self._ops.submit, source[active], BEFORE_ALL))
            active, current = active[pending], waits[passed[pending]]
            if not len(active):
                break
            further = self.streams.last_before(syncs.recorded_on[current], syncs.recorded_at[current])
            later = take(ends, further, BEFORE_ALL) > take(ends, source[active], BEFORE_ALL)
            source[active[later]] = further[later]
        return source

    @cached_property
    def event_edges(self) -> EventEdges:
        syncs, waits, ops = self._syncs, self._waits, self._ops
        time = self._activity.calls.spans.start[syncs.call[waits]]
        source, target = self._recorded_after(waits), self.streams.first_after(syncs.stream[waits], time)
        inferred = (syncs.recorded_key[waits] < 0) & (target >= 0)
        source[inferred] = self._infer_sources(target[inferred], time[inferred])
        kept = np.flatnonzero((source >= 0) & (target >= 0))
        # An edge that the timing contradicts came from a stale recording, such as one captured into a graph.
        kept = kept[ops.spans.end[source[kept]] <= ops.spans.start[target[kept]]]
        return EventEdges(source[kept], target[kept], time[kept], inferred[kept])

    def _infer_sources(self, target: Ints, time: Ints) -> Ints:
        """Without event rows: what ended just before the target began, else what was last launched elsewhere."""
        ops, stream = self._ops, self.streams.of_op
        if not len(target):
            return target
        start = ops.spans.start[target]
        tight = self.last_ended(ops.pid[target], start, time, stream[target])
        previous_end = take(ops.spans.end, self.streams.previous(target), BEFORE_ALL)
        ended = take(ops.spans.end, tight, BEFORE_ALL)
        binding = (ended > start - LAUNCH_LIMIT_NS) & (ended > previous_end) & (ended > ops.submit[target])
        launched = latest_by_key(
            ops.pid, np.where(ops.call < 0, ops.spans.start.min(), ops.submit), ops.pid[target], time
        )
        return np.where(binding, tight, np.where(stream[launched] != stream[target], launched, -1))

    def last_ended(self, pid: Ints, by: Ints, submitted_before: Ints, not_on: Ints | int = -1) -> Ints:
        """The process's operation that ended last by each time, of those submitted early enough. Else -1."""
        ops, found = self._ops, np.full(len(pid), -1)
        if not len(pid):
            return found
        rows = np.flatnonzero((ops.spans.start <= by.max()) & np.isin(ops.pid, factorize(pid)[0]) & ~ops.migration)
        by, not_on, active = by.copy(), np.broadcast_to(not_on, len(pid)), np.arange(len(pid))
        for _ in range(_MOST_TRIES):
            op = take(rows, latest_by_key(ops.pid[rows], ops.spans.end[rows], pid[active], by[active]), -1)
            fits = (take(ops.submit, op, AFTER_ALL) < submitted_before[active]) & (
                self.streams.of_op[op] != not_on[active]
            )
            found[active[fits]] = op[fits]
            retry = ~fits & (op >= 0)
            active = active[retry]
            if not len(active):
                break
            by[active] = ops.spans.end[op[retry]] - 1
        return found

    def awaited(self, calls: Ints) -> tuple[Ints, Mask]:
        """For stream and event synchronisations: the operation that each waits for, and whether the rows say so."""
        syncs = self._syncs
        row, op = find(syncs.call, calls), np.full(len(calls), -1)
        on_stream = (row >= 0) & (self._activity.call_role[calls] == Role.STREAM_SYNC)
        op[on_stream] = self.streams.last_before(
            syncs.stream[row[on_stream]], self._activity.calls.spans.start[calls[on_stream]]
        )
        on_event = (self._activity.call_role[calls] == Role.EVENT_SYNC) & (take(syncs.recorded_key, row, -1) >= 0)
        op[on_event] = self._recorded_after(row[on_event])
        return op, on_stream | on_event
