"""Gives each device operation to the range in which it was launched."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.events.edges import lost_launches
from tracekit.align.units.owners import Owners, kernel_times, work_bounds
from tracekit.align.units.widening import widen
from tracekit.core.arrays import (
    Ints,
    Mask,
    factorize,
    gather,
    mask_of,
    max_by,
    min_by,
    run_heads,
    run_tails,
    search,
    sort_order,
    take,
)
from tracekit.core.blocks import together
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, enclosing
from tracekit.schema.vocabulary import Truncation


class Attributed(NamedTuple):
    owners: Owners
    widened: bool
    overlapping: int


def range_spans(activity: Activity, rows: Ints) -> tuple[Intervals, Ints]:
    """The spans of chosen ranges, and why any is truncated."""
    ranges = activity.ranges
    spans, unclosed = ranges.spans[rows], ~activity.range_closed[rows]
    # A push that was never popped must not swallow the requests that follow it on its thread.
    abandoned = np.flatnonzero(unclosed & numbers(ranges.table, "pushed")[rows] & ~run_tails(ranges.thread[rows]))
    spans.end[abandoned] = spans.start[abandoned + 1]
    reasons = np.select([unclosed, spans.start < 0], [Truncation.UNCLOSED, Truncation.CAPTURE_EDGE], Truncation.NONE)
    return spans, reasons.astype(np.int8)


def attribute(activity: Activity, rows: Ints, scope: str, attribution: str) -> Attributed:
    """Makes owners of these ranges. `scope` and `attribution` are as the flags of those names."""
    ops, threads = activity.ops, activity.threads
    host, truncation = range_spans(activity, rows)
    thread = activity.ranges.thread[rows]
    placed = threads.axis.place(thread, host)
    launched_at = ops.submit + take(threads.axis.shift, ops.thread, 0)
    of_op = enclosing(placed, launched_at).astype(np.int32)
    widened = scope != "range" and widen(ops, of_op, launched_at, placed, thread, scope == "widen")
    del launched_at
    if attribution == "process":
        _adopt_helpers(activity, of_op, host, thread)
    (first_submit, _, work_end), kernel_ns, lost = together(
        lambda: work_bounds(activity, of_op, len(rows)),
        lambda: kernel_times(activity, of_op, len(rows)),
        lambda: _have_lost_launches(activity, host, thread, of_op),
        rows=len(ops),
    )
    spans = Intervals(np.minimum(host.start, first_submit), np.maximum(host.end, work_end))
    truncation[lost & (truncation == Truncation.NONE)] = Truncation.CAPTURE_EDGE
    overlapping = int(np.count_nonzero(placed.start[1:] < np.maximum.accumulate(placed.end)[:-1]))

    order = sort_order(spans.start, spans.end)
    renumbered = np.full(len(rows) + 1, -1, np.int32)
    renumbered[order] = np.arange(len(rows))
    thread = thread[order]
    owners = Owners(
        spans=spans[order],
        host=host[order],
        first_submit=first_submit[order],
        work_end=work_end[order],
        kernel_ns=kernel_ns[order],
        pid=threads.pid[thread],
        thread=thread,
        lane=threads.process[thread],
        range_row=rows[order],
        truncation=truncation[order],
        of_op=gather(renumbered, of_op),
    )
    return Attributed(owners, widened, overlapping)


def by_gpu(activity: Activity, owners: Owners) -> Owners:
    """Gives each GPU a lane of its own where a process has a thread for each, so that their steps can be paired."""
    ops, thread_count = activity.ops, len(activity.threads)
    if len(ops.on_device) < 2 or len(np.unique(owners.thread)) == len(np.unique(owners.pid)):
        return owners
    owned = (owners.of_op >= 0) & ops.computes
    thread, device = owners.thread[owners.of_op[owned]], ops.device[owned]
    lowest = min_by(thread, device, thread_count)[owners.thread]
    if np.any(lowest != max_by(thread, device, thread_count)[owners.thread]):
        return owners
    return replace(owners, lane=factorize(owners.lane * (int(lowest.max()) + 1) + lowest)[1])


def _only_open(activity: Activity, host: Intervals, thread: Ints, asker: Ints, times: Ints) -> Ints:
    """The one range that is open in the asking thread's process at each time, or -1 for none or several."""
    threads = activity.threads
    placed = threads.process_axis.place(threads.process[thread], host)
    order = np.argsort(placed.start, kind="stable")
    placed, points = placed[order], times + threads.process_axis.shift[threads.process[asker]]
    open_count = search(placed.start, points, "right") - search(np.sort(placed.end), points, "right")
    return np.where(open_count == 1, take(order, enclosing(placed, points), -1), -1)


def _adopt_helpers(activity: Activity, of_op: Ints, host: Intervals, thread: Ints) -> None:
    """Updates `of_op` with what other threads launch for a range, as autograd does for a step."""
    ops, thread_count = activity.ops, len(activity.threads)
    strays = np.flatnonzero((of_op < 0) & (ops.call >= 0))
    owner = _only_open(activity, host, thread, ops.thread[strays], ops.submit[strays])
    strays, owner = strays[owner >= 0], owner[owner >= 0]
    if not len(strays):
        return
    streams = _streams_by_thread(activity)
    # Loading a model before its first request does not make a thread a launcher.
    first, last = min_by(thread, host.start, thread_count + 1), max_by(thread, host.end, thread_count + 1)
    launches = np.zeros(thread_count + 1, bool)
    launches[ops.thread[(ops.submit >= first[ops.thread]) & (ops.submit < last[ops.thread])]] = True
    # Whether a thread helps another is decided once for each such pair.
    pairs, pair = factorize(ops.thread[strays].astype(np.int64) * thread_count + thread[owner])
    helps = [
        not launches[main] or not streams[main].isdisjoint(streams[helper])
        for helper, main in (divmod(key, thread_count) for key in pairs.tolist())
    ]
    adopted = np.array(helps)[pair]
    of_op[strays[adopted]] = owner[adopted]


def _streams_by_thread(activity: Activity) -> dict[int, set[int]]:
    """The streams into which each thread launches."""
    ops = activity.ops
    changes = run_heads(ops.thread, ops.stream)
    ids, stream = factorize(ops.stream[changes])
    streams: dict[int, set[int]] = {}
    for key in factorize(ops.thread[changes].astype(np.int64) * len(ids) + stream)[0].tolist():
        streams.setdefault(key // len(ids), set()).add(key % len(ids))
    return streams


def _have_lost_launches(activity: Activity, host: Intervals, thread: Ints, of_op: Ints) -> Mask:
    """The ranges with launches whose work the recording's end cut off."""
    calls, axis = activity.calls, activity.threads.axis
    lost = lost_launches(activity)
    owner = enclosing(axis.place(thread, host), calls.placed(lost).start)
    # A helper's lost launch counts against the open request if the helper had been working for requests.
    works_for_requests = mask_of(activity.ops.thread[of_op >= 0], len(activity.threads))
    helped = (owner < 0) & works_for_requests[calls.thread[lost]]
    owner[helped] = _only_open(activity, host, thread, calls.thread[lost[helped]], calls.spans.start[lost[helped]])
    return np.isin(np.arange(len(host)), owner)
