"""Infers steps from repetition in the sequence of operations, for captures without usable NVTX."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity, Operations
from tracekit.align.units.candidates import MIN_REPEATS
from tracekit.align.units.owners import Owners, kernel_times, work_bounds
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, expand, factorize, median, run_heads, sort_order, sum_by, take
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, enclosing
from tracekit.core.sequences import occurrences, smallest_period
from tracekit.schema.vocabulary import TRANSFERS, Kind, Truncation

_MATCHING_SHARE = 0.9
# How much of an irregular stretch must follow the template: between two regular periods, and beyond them.
_INNER_LIKENESS, _OUTER_LIKENESS = 0.5, 0.8
_PERIODS_FOR_PHASE = 32
_AFTER_SET_UP = 0.8


class Periods(NamedTuple):
    """The sizes are those of the lane with most periodic operations."""

    owners: Owners
    operations: int
    kernels: int


def find_periods(activity: Activity, chosen: Mask) -> Periods | None:
    ops = activity.ops
    of_op = np.full(len(ops), -1, np.int32)
    lanes: list[Ints] = []
    partials: list[Mask] = []
    sizes = []
    templates: list[Ints] = []
    for sequence in _sequences(ops, chosen):
        if (loop := _main_loop(ops, sequence)) is None:
            continue
        rows, period = loop
        symbols = _symbols(ops, rows)
        # Ranks must cut their steps at the same operation, wherever the capture happens to start in each.
        shared = (known for known in templates if len(known) == period)
        template = next((known for known in shared if len(occurrences(symbols, known)) >= MIN_REPEATS), None)
        if template is None:
            templates.append(template := _template(ops, rows, symbols, period))
        kernels = int(np.count_nonzero(np.isin(template, symbols[ops.computes[rows]])))
        # Loading weights repeats too, but is no step.
        if not kernels and ops.computes[rows].any():
            continue
        number, partial = _cut(symbols, template)
        of_op[rows] = np.where(number < 0, -1, number + sum(map(len, partials)))
        lanes.append(np.full(len(partial), len(lanes), np.int32))
        partials.append(partial)
        sizes.append((len(rows), period, kernels))
    if not lanes:
        return None
    _, period, kernels = max(sizes)
    return Periods(
        _as_owners(activity, chosen, of_op, np.concatenate(lanes), np.concatenate(partials)), period, kernels
    )


def _sequences(ops: Operations, chosen: Mask) -> Iterator[Ints]:
    """Each process's operations on each device, in launch order. Streams reorder what the host issues regularly."""
    correlation = numbers(ops.table, "correlation")
    for on_device in ops.on_device.values():
        rows = np.flatnonzero(chosen[on_device] & ~ops.migration[on_device]) + on_device.start
        for pid in factorize(ops.pid[rows])[0]:
            own = rows[ops.pid[rows] == pid]
            # Correlation ids rise with every call, so they also order operations whose call was not recorded.
            key = ops.submit if ops.call[own].min() >= 0 else correlation
            yield own[sort_order(key[own])]


def _symbols(ops: Operations, rows: Ints) -> Ints:
    return ops.name[rows] * len(Kind) + ops.kind[rows]


def _main_loop(ops: Operations, rows: Ints) -> tuple[Ints, int] | None:
    """The operations to cut into steps, and their period. Set-up may repeat most often, yet take little time."""
    symbols = _symbols(ops, rows)
    period = smallest_period(symbols, _MATCHING_SHARE, MIN_REPEATS)
    if period is None:
        return None
    template = _template(ops, rows, symbols, period)
    rest = rows[int(occurrences(symbols, template).max(initial=0)) + 1 :]
    if len(rest) and ops.spans[rest].total > _AFTER_SET_UP * ops.spans[rows].total and (later := _main_loop(ops, rest)):
        return later
    return rows, _refined(symbols, template)


def _refined(symbols: Ints, template: Ints) -> int:
    """The step's length, where the first period to pass is several steps, or only a loop inside one."""
    period = len(template)
    divisors = (size for size in range(1, period + 1) if period % size == 0)
    period = next(size for size in divisors if np.array_equal(template[size:], template[: period - size]))
    anchors = occurrences(symbols, template)
    if np.isin(template % len(Kind), TRANSFERS).any() or not len(anchors):
        return period
    # Layers and solver iterations exchange nothing with the host. If copies recur around them, those mark the steps.
    copies = np.flatnonzero(np.isin(symbols[anchors[0] : anchors[-1]] % len(Kind), TRANSFERS))
    distances = np.diff(copies)
    count = smallest_period(distances, _MATCHING_SHARE, MIN_REPEATS - 1) if len(distances) else None
    outer = median(copies[count:] - copies[:-count]) if count else 0
    fits = period < outer <= len(symbols) // MIN_REPEATS and len(copies) // (count or 1) * outer > len(symbols) / 2
    return outer if fits and np.mean(symbols[outer:] == symbols[:-outer]) >= _MATCHING_SHARE else period


def _template(ops: Operations, rows: Ints, symbols: Ints, period: int) -> Ints:
    """One period from the longest regular stretch, starting where a step most plausibly starts."""
    breaks = np.flatnonzero(np.concatenate([[True], symbols[period:] != symbols[:-period], [True]]))
    longest = int(np.diff(breaks).argmax())
    first, length = int(breaks[longest]), int(breaks[longest + 1] - breaks[longest]) - 1 + period
    template = symbols[first : first + period]
    if length % period == 0 or length <= 2 * period:
        return template
    sample = rows[first + period - 1 :][: min(length // period - 1, _PERIODS_FOR_PHASE) * period + 1]
    idle = ops.spans.start[sample[1:]] - np.maximum.accumulate(ops.spans.end[sample[:-1]])
    pause = np.median(idle.reshape(-1, period), axis=0)
    kind = template % len(Kind)
    turns_around = (kind == Kind.TRANSFER_IN) & (np.roll(kind, 1) == Kind.TRANSFER_OUT)
    return np.roll(template, -int(np.lexsort((pause, turns_around))[-1]))


def _cut(symbols: Ints, template: Ints) -> tuple[Ints, Mask]:
    """Each operation's period, or -1, and which periods an edge of the capture cut short.

    Exact occurrences anchor the cuts, so that an extra or missing operation does not shift every later period.
    """
    period, count = len(template), len(symbols)
    anchors = occurrences(symbols, template)
    anchors = anchors if len(anchors) else np.zeros(1, np.int64)
    distances = np.diff(anchors)
    parts = np.maximum(np.rint(distances / period).astype(np.int64), 1)
    stretch, part = expand(np.zeros_like(parts), parts)
    extra = (distances[stretch] - period) * (part - 1) // np.maximum(parts[stretch] - 1, 1)
    inner = anchors[stretch] + np.where(part > 0, period + extra, 0)
    before = np.maximum(np.arange(anchors[0] - period, -period, -period)[::-1], 0)
    starts = np.concatenate([before, inner, np.arange(anchors[-1], count, period)])
    lengths = np.diff(starts, append=count)

    leading, trailing = starts < anchors[0], starts > anchors[-1]
    kept = np.isin(starts, anchors)
    chunk, position = expand(starts[~kept], (starts + lengths)[~kept])
    chunk = np.flatnonzero(~kept)[chunk]
    from_start, from_end = position - starts[chunk], position - (starts + lengths)[chunk]
    agrees = (symbols[position] == template[from_start % period]) & ~leading[chunk]
    agrees |= (symbols[position] == template[from_end % period]) & ~trailing[chunk]
    kept |= (
        sum_by(chunk, agrees, len(starts)) >= np.where(leading | trailing, _OUTER_LIKENESS, _INNER_LIKENESS) * lengths
    )
    number = np.where(kept, np.cumsum(kept) - 1, -1)
    return np.repeat(number, lengths), ((leading | trailing) & (lengths < period))[kept]


def _as_owners(activity: Activity, chosen: Mask, of_op: Ints, lane: Ints, partial: Mask) -> Owners:
    ops, count = activity.ops, len(lane)
    _, start, end = work_bounds(activity, of_op, count)
    member = np.zeros(count + 1, np.int64)
    member[of_op] = np.arange(len(ops))
    pid, device = ops.pid[member[:-1]], ops.device[member[:-1]]
    # Migrations have no place in the sequence, so they go to the period during which they happen.
    migrations = np.flatnonzero(chosen & ops.migration)
    for head in np.flatnonzero(run_heads(lane)) if len(migrations) else ():
        own = migrations[(ops.pid[migrations] == pid[head]) & (ops.device[migrations] == device[head])]
        periods = np.flatnonzero(lane == lane[head])
        periods = periods[np.argsort(start[periods], kind="stable")]
        of_op[own] = take(periods, enclosing(Intervals(start, end)[periods], ops.spans.start[own]), -1)
    ordinary = np.where(ops.migration, -1, of_op) if len(migrations) else of_op
    first_submit, _, end = work_bounds(activity, ordinary, count)
    thread = np.full(count + 1, -1)
    first_launches = np.flatnonzero(ops.submit == np.append(start, start[0] - 1)[of_op])
    thread[of_op[ops.call >= 0]] = ops.thread[ops.call >= 0]
    thread[of_op[first_launches]] = ops.thread[first_launches]

    # A period launched before the capture began has lost its wait, so it cannot be compared with those seen whole.
    seen = ~partial & (first_submit > BEFORE_ALL)
    partial = partial | (~seen & (np.bincount(lane, seen)[lane] >= MIN_REPEATS))

    order = sort_order(start, end, lane)
    renumbered = np.full(count + 1, -1, np.int32)
    renumbered[order] = np.arange(count)
    spans = Intervals(start, end)[order]
    return Owners(
        spans=spans,
        host=spans,
        first_submit=first_submit[order],
        work_end=spans.end,
        kernel_ns=kernel_times(activity, of_op, count)[order],
        pid=pid[order],
        thread=thread[order],
        lane=lane[order],
        range_row=np.full(count, -1),
        truncation=np.where(partial[order], Truncation.CAPTURE_EDGE, Truncation.NONE).astype(np.int8),
        of_op=renumbered[of_op],
    )
