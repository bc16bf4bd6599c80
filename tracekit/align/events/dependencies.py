"""What waits for what: the edges that both the causes and the replay rely on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.events.streams import Streams
from tracekit.core.arrays import (
    AFTER_ALL,
    BEFORE_ALL,
    Ints,
    LatestByKey,
    Mask,
    distinct,
    find,
    latest_by_key,
    search,
    take,
)
from tracekit.core.columns import numbers
from tracekit.core.lookup import PairLookup
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS
from tracekit.trace.roles import Role
from tracekit.trace.trace import stored

# An event is followed back through this many streams that only pass it on.
_MOST_HOPS = 4
# How many of the most recently ended operations are tried when an edge is inferred from timing.
_MOST_TRIES = 4


class EventEdges(NamedTuple):
    """Operation `target`, and all after it on its stream, waits for operation `source`, since the call at `time`."""

    source: Ints
    target: Ints
    time: Ints
    # True where the capture does not say which event was meant, so that the edge rests on timing.
    inferred: Mask


class _Syncs(NamedTuple):
    """The synchronisation rows that have a call, in order of call. Every array has an entry for each."""

    # The call's row, and when it began.
    call: Ints
    time: Ints
    # The stream that waits or is waited for, as a position in `Streams`; -1 if it ran nothing.
    stream: Ints
    # The same for the stream on which the awaited event was recorded, and when that was.
    recorded_on: Ints
    recorded_at: Ints
    # Keys for those two streams that also tell apart streams that ran nothing. The second is -1 without event rows.
    stream_key: Ints
    recorded_key: Ints


class Dependencies:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._ops = activity.ops
        self.streams = Streams(activity)

    @cached_property
    def _syncs(self) -> _Syncs:
        activity, call_start = self._activity, self._activity.calls.spans.start
        syncs, events = stored(activity.trace, "synchronizations"), stored(activity.trace, "events")
        call = activity.call_index.find(syncs)
        rows = np.flatnonzero(call >= 0)
        rows = rows[np.argsort(call[rows], kind="stable")]
        call, time = call[rows], call_start[call[rows]]
        pid, stream, event = (numbers(syncs, name)[rows] for name in ("pid", "stream", "event"))

        recording_call = activity.call_index.find(events)
        known = np.flatnonzero(recording_call >= 0)
        event_pid, event_stream, event_id = (numbers(events, name)[known] for name in ("pid", "stream", "event"))
        recorded_at = call_start[recording_call[known]]
        # An event stands for its latest recording before the call that waits for it.
        by_event = PairLookup(event_pid, event_id)
        recording = latest_by_key(by_event.keys(event_pid, event_id), recorded_at, by_event.keys(pid, event), time)
        recorded_stream = take(event_stream, recording, -1)

        by_stream = PairLookup(np.concatenate([pid, pid]), np.concatenate([stream, recorded_stream]))
        return _Syncs(
            call=call,
            time=time,
            stream=self.streams.find(pid, stream),
            recorded_on=self.streams.find(pid, recorded_stream),
            recorded_at=take(recorded_at, recording, BEFORE_ALL),
            stream_key=by_stream.keys(pid, stream),
            recorded_key=np.where(recording < 0, -1, by_stream.keys(pid, recorded_stream)),
        )

    @cached_property
    def _waits(self) -> Ints:
        """The rows of `_syncs` in which a stream waits for an event."""
        return np.flatnonzero(self._activity.call_role[self._syncs.call] == Role.STREAM_WAIT)

    def _fired_by(self, rows: Ints) -> Ints:
        """For rows of `_syncs`: the operation whose end fires the awaited event, or -1.

        Algorithm: an event fires when all that was submitted to its stream before it has ended. That is the stream's
        last operation, unless the stream has since been told to wait for another event. Then that event is followed
        in turn, and the operation that ends later wins.
        """
        syncs, waits, ops = self._syncs, self._waits, self._ops
        source = self.streams.last_before(syncs.recorded_on[rows], syncs.recorded_at[rows])
        # The positions in `rows` that are still being followed, and the row of `_syncs` that each has reached.
        active, reached = np.arange(len(rows)), rows
        for _ in range(_MOST_HOPS):
            last_wait = latest_by_key(
                syncs.stream_key[waits], syncs.time[waits], syncs.recorded_key[reached], syncs.recorded_at[reached]
            )
            wait_time = take(syncs.time[waits], last_wait, BEFORE_ALL)
            passes_on = wait_time > take(ops.submit, source[active], BEFORE_ALL)
            active, reached = active[passes_on], waits[last_wait[passes_on]]
            if not len(active):
                break
            further = self.streams.last_before(syncs.recorded_on[reached], syncs.recorded_at[reached])
            later = take(ops.spans.end, further, BEFORE_ALL) > take(ops.spans.end, source[active], BEFORE_ALL)
            source[active[later]] = further[later]
        return source

    @cached_property
    def event_edges(self) -> EventEdges:
        syncs, waits, ops = self._syncs, self._waits, self._ops
        # PyTorch's profiler records the call that makes a stream wait, but by default not which stream that is.
        is_bare = self._activity.call_role == Role.STREAM_WAIT
        is_bare[syncs.call] = False
        bare = np.flatnonzero(is_bare)
        time = np.concatenate([syncs.time[waits], self._activity.calls.spans.start[bare]])
        source = np.concatenate([self._fired_by(waits), np.full(len(bare), -1)])
        first_held = self.streams.first_after(syncs.stream[waits], syncs.time[waits])
        target = np.concatenate([first_held, self._next_launched(bare)])
        inferred = np.concatenate([syncs.recorded_key[waits] < 0, np.ones(len(bare), bool)]) & (target >= 0)
        source[inferred] = self._infer_sources(target[inferred], time[inferred])

        kept = np.flatnonzero((source >= 0) & (target >= 0))
        # An edge that the timing contradicts came from a stale recording, such as one captured into a graph.
        kept = kept[ops.spans.end[source[kept]] <= ops.spans.start[target[kept]]]
        return EventEdges(source[kept], target[kept], time[kept], inferred[kept])

    def _next_launched(self, calls: Ints) -> Ints:
        """The first operation that each call's thread launches after it, or -1."""
        if not len(calls):
            return calls
        by_call = np.argsort(self._ops.call, kind="stable")
        place = search(self._ops.call[by_call], calls)
        op = take(by_call, np.where(place < len(by_call), place, -1), -1)
        return np.where(take(self._ops.thread, op, -1) == self._activity.calls.thread[calls], op, -1)

    def _infer_sources(self, target: Ints, time: Ints) -> Ints:
        """What each target waited for, where no event rows say.

        It is an operation of another stream that ended just before the target began, if nothing else held the target
        back by then. Otherwise the wait cost nothing, and is taken to be for the last launch on another stream.
        """
        if not len(target):
            return target
        ops, stream = self._ops, self.streams.of_op
        start = ops.spans.start[target]
        just_ended = self.last_ended(ops.pid[target], start, time, stream[target])
        ended = take(ops.spans.end, just_ended, BEFORE_ALL)
        stream_free = take(ops.spans.end, self.streams.previous(target), BEFORE_ALL)
        held_back = (ended > start - LAUNCH_LIMIT_NS) & (ended > stream_free) & (ended > ops.submit[target])

        submit = np.where(ops.call < 0, ops.spans.start.min(), ops.submit)
        last_launched = latest_by_key(ops.pid, submit, ops.pid[target], time)
        last_launched[stream[last_launched] == stream[target]] = -1
        return np.where(held_back, just_ended, last_launched)

    def last_ended(self, pid: Ints, by: Ints, submitted_before: Ints, not_on: Ints | int = -1) -> Ints:
        """The process's operation that ended last `by` each time, or -1.

        It must have been `submitted_before` the second time, and must not be on the stream `not_on`.
        """
        ops, found = self._ops, np.full(len(pid), -1)
        if not len(pid):
            return found
        rows = np.flatnonzero((ops.spans.start <= by.max()) & np.isin(ops.pid, distinct(pid)) & ~ops.migration)
        latest = LatestByKey(ops.pid[rows], ops.spans.end[rows])
        not_on = np.broadcast_to(not_on, len(pid))
        active = np.arange(len(pid))
        for _ in range(_MOST_TRIES):
            op = take(rows, latest.find(pid[active], by), -1)
            early_enough = take(ops.submit, op, AFTER_ALL) < submitted_before[active]
            fits = early_enough & (take(self.streams.of_op, op, -1) != not_on[active])
            found[active[fits]] = op[fits]
            retry = ~fits & (op >= 0)
            active, by = active[retry], ops.spans.end[op[retry]] - 1
        return found

    def awaited(self, calls: Ints) -> tuple[Ints, Mask]:
        """For stream and event synchronisations: the operation that each waits for, and whether the rows say so."""
        syncs, role = self._syncs, self._activity.call_role[calls]
        row = find(syncs.call, calls)
        on_stream = (role == Role.STREAM_SYNC) & (row >= 0)
        on_event = (role == Role.EVENT_SYNC) & (take(syncs.recorded_key, row, -1) >= 0)
        op = np.full(len(calls), -1)
        op[on_stream] = self.streams.last_before(syncs.stream[row[on_stream]], syncs.time[row[on_stream]])
        op[on_event] = self._fired_by(row[on_event])
        return op, on_stream | on_event
