"""Finds device stamps that cannot be true, and mends them.

Two things must hold: an operation starts after its launch call does, and it ends before a synchronisation that waits
for it returns. Where moving all the device's stamps by one amount restores both, its clock is offset from the host's.
Where only a few operations break them, those records are bad.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, factorize, latest_by_key, search, take
from tracekit.core.blocks import by_blocks, in_blocks
from tracekit.core.columns import numbers
from tracekit.trace.roles import Role
from tracekit.trace.trace import Trace, stored, with_table

# Healthy captures break either rule by up to about 10 µs, since the two clocks are only fitted to each other.
_TOLERANCE_NS = 50_000
# The least time from a launch call to its operation that is usual. An offset is mended so as to leave it.
_USUAL_LEAD_NS = 5_000
# Up to this many operations, or this share of those that can be checked, are bad records and not a bad clock.
_FEW = 2
_FEW_SHARE = 0.05


class Mending(NamedTuple):
    """`shift_ns` is added to every device stamp. `impossible` are the rows of operations whose times are unknown."""

    shift_ns: int
    impossible: Ints


def check_stamps(activity: Activity) -> Mending:
    ops = activity.ops
    checkable = (ops.call >= 0) & ~ops.damaged
    is_early = by_blocks(lambda block: ops.spans.start[block] - ops.submit[block] < -_TOLERANCE_NS, len(ops))
    early = np.flatnonzero(checkable & is_early)
    strays = early[_out_of_turn(activity, early)]
    checkable[strays] = False
    early = np.setdiff1d(early, strays)
    waited_for, overrun = _overruns(activity, checkable, late_only=not len(early))
    late = waited_for[overrun > _TOLERANCE_NS]
    if not len(early) and not len(late):
        return Mending(0, strays)

    # The stamps must move forward by at least `least`, and may move by at most `most`. Either can be negative.
    least = -int((ops.spans.start - ops.submit)[checkable].min())
    most = -int(overrun.max(initial=BEFORE_ALL))
    margin = int(np.clip((most - least) // 2, 0, _USUAL_LEAD_NS))
    fits_one_clock = least <= most + _TOLERANCE_NS
    # A clock that drifts fits no one shift, and still makes many operations early.
    if len(early) and (fits_one_clock or not _are_few(len(early), int(np.count_nonzero(checkable)))):
        return Mending(least + margin, strays)
    if fits_one_clock:
        return Mending(most - margin, strays)
    return Mending(0, np.unique(np.concatenate([strays, early, late])))


def _are_few(count: int, of: int) -> bool:
    return count <= max(_FEW, _FEW_SHARE * of)


def _out_of_turn(activity: Activity, rows: Ints) -> Mask:
    """Which operations start before one that was launched earlier into their stream, which no offset explains."""
    ops = activity.ops
    if not len(rows):
        return np.zeros(0, bool)
    stream = _stream_keys(ops.pid, ops.stream)
    previous = latest_by_key(stream, ops.submit, stream[rows], ops.submit[rows] - 1)
    return (
        (previous >= 0)
        & (ops.call[previous] >= 0)
        & (ops.spans.start[rows] < ops.spans.start[previous] - _TOLERANCE_NS)
    )


def _stream_keys(pid: Ints, stream: Ints) -> Ints:
    streams, code = factorize(stream)
    return factorize(pid)[1].astype(np.int64) * len(streams) + code


def _overruns(activity: Activity, checkable: Mask, late_only: bool) -> tuple[Ints, Ints]:
    """The operations that their thread's next synchronisation waits for, and how long after it returned each ends.

    `late_only` leaves out those that end in time, which usually spares reading what each call waited for.
    """
    ops, calls, role = activity.ops, activity.calls, activity.call_role
    waits = np.flatnonzero((role == Role.DEVICE_SYNC) | (role == Role.STREAM_SYNC))
    waits = waits[numbers(calls.table.select(["result"]).take(waits), "result", missing=0) == 0]
    if not len(waits):
        return waits, waits

    def next_waits(block: slice) -> tuple[Ints, Ints]:
        # Calls are sorted by thread and then time, so the next row that waits is the thread's next wait.
        wait = waits.take(search(waits, ops.call[block], "right"), mode="clip")
        is_late = ops.spans.end[block] - calls.spans.end.take(wait) > _TOLERANCE_NS
        rows = np.flatnonzero(checkable[block] & (is_late | (not late_only)))
        return rows + block.start, wait[rows]

    rows, wait = map(np.concatenate, zip(*in_blocks(next_waits, len(ops)), strict=True))
    follows = (wait > ops.call[rows]) & (calls.thread[wait] == ops.thread[rows])
    rows, wait = rows[follows], wait[follows]
    overrun = ops.spans.end[rows] - calls.spans.end[wait]
    if not len(rows):
        return rows, overrun
    waited = _waits_for(activity, wait, rows, overrun > _TOLERANCE_NS, len(waits))
    return rows[waited], overrun[waited]


def _waits_for(activity: Activity, wait: Ints, rows: Ints, overruns: Mask, wait_count: int) -> Mask:
    """Whether each synchronising call waits for the operation beside it."""
    ops, recorded = activity.ops, stored(activity.trace, "synchronizations")
    record = np.full(len(activity.calls) + 1, -1, np.int32)
    record[activity.call_index.find(recorded)] = np.arange(len(recorded))
    record = record[wait]
    same_stream = take(numbers(recorded, "stream"), record, -1) == ops.stream[rows]
    same_device = take(numbers(recorded, "device"), record, -1) == ops.device[rows]
    whole_device = activity.call_role[wait] == Role.DEVICE_SYNC
    waits_for = (record >= 0) & same_device & (whole_device | same_stream)

    # Without a record, the call can only mean the process's one GPU or one stream. It may still mean an empty
    # stream, and then it regularly returns early.
    unrecorded = record < 0
    for pid in factorize(ops.pid[rows[unrecorded]])[0]:
        own, asked = ops.pid == pid, unrecorded & (ops.pid[rows] == pid)
        regularly_early = not _are_few(len(np.unique(wait[asked & overruns])), wait_count)
        one_stream = np.ptp(ops.stream[own]) == 0 and not regularly_early
        waits_for |= asked & (np.ptp(ops.device[own]) == 0) & (whole_device | one_stream)
    return waits_for


def mended(activity: Activity, mending: Mending) -> Trace:
    """The trace with its device stamps moved, and with each impossible operation left at its launch with no length."""
    ops = activity.ops
    damaged = ops.damaged.copy()
    damaged[mending.impossible] = True
    spans = ops.spans.shift(np.where(damaged, 0, mending.shift_ns))
    spans.start[mending.impossible] = spans.end[mending.impossible] = ops.submit[mending.impossible]
    table = ops.table
    for name, values in (("start_ns", spans.start), ("end_ns", spans.end), ("damaged", damaged)):
        table = table.set_column(table.schema.get_field_index(name), table.schema.field(name), pa.array(values))
    return with_table(activity.trace, "operations", table)
