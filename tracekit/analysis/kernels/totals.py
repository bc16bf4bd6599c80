"""Kernels, copies and CUDA calls by name, and the device time that no request owns."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from tracekit.align.alignment import Alignment
from tracekit.align.events.activity import Operations
from tracekit.analysis.device.device_time import Devices
from tracekit.analysis.host.view import EventIndex
from tracekit.core.arrays import Ints, Mask, count_by, median, prefix_sums, sum_by, take
from tracekit.core.blocks import block_slices, in_parallel
from tracekit.core.intervals import Intervals, enclosing, innermost, overlaps, union
from tracekit.schema.vocabulary import Kind, Record

_TIMING = ("count", "total_ns", "min_ns", "p50_ns", "max_ns", "std_ns")


def _by_name(names: Sequence[str], name: Ints, spans: Intervals, chosen: Mask, **extra: Ints) -> pl.DataFrame:
    """Timings of the chosen rows by name, beside `extra` columns that have one value for each name."""
    key = np.where(chosen, name, len(names)).astype(np.min_scalar_type(len(names)))
    times = np.argsort(key, kind="stable")
    for block in block_slices(len(times)):
        # Each row number gives way to its row's length, which spares a second array.
        times[block] = spans[times[block]].lengths
    edges = prefix_sums(count_by(key, len(names) + 1)[:-1])
    present = np.flatnonzero(np.diff(edges))

    def timing(code: int) -> tuple[int | None, ...]:
        own = times[edges[code] : edges[code + 1]]
        spread = round(own.std(ddof=1)) if len(own) > 1 else None
        return len(own), int(own.sum()), int(own.min()), median(own), int(own.max()), spread

    timings = pl.DataFrame(in_parallel(timing, present.tolist()), dict.fromkeys(_TIMING, pl.Int64), orient="row")
    columns = {"name": pl.Series(names, dtype=pl.String).gather(present)} | {
        key: values[present] for key, values in extra.items()
    }
    return pl.DataFrame(columns).hstack(timings).sort("total_ns", "name", descending=[True, False])


def _of_names(ops: Operations, values: Ints, chosen: Mask) -> Ints:
    """The value that each name's chosen operations have."""
    by_name = np.zeros(len(ops.names), values.dtype)
    by_name[ops.name[chosen]] = values[chosen]
    return by_name


def _kinds(ops: Operations, chosen: Mask) -> Ints:
    return np.array(Kind.labels())[_of_names(ops, ops.kind, chosen)]


def chosen_operations(alignment: Alignment) -> Mask:
    """Those that start in the selection, so that adjacent windows count each one once."""
    selection = alignment.selection
    return selection.operations(alignment.activity) & (alignment.activity.ops.spans.start >= selection.low)


def kernel_totals(alignment: Alignment, chosen: Mask) -> pl.DataFrame:
    ops = alignment.activity.ops
    chosen = chosen & ops.computes
    graph = _of_names(ops, ops.record == Record.GRAPH, chosen)
    return _by_name(ops.names, ops.name, ops.spans, chosen, kind=_kinds(ops, chosen), graph=graph)


def copy_totals(alignment: Alignment, chosen: Mask) -> pl.DataFrame:
    ops = alignment.activity.ops
    chosen = chosen & ~ops.computes
    rows = np.flatnonzero(chosen)
    name, size = ops.name[rows], ops.sizes(rows)
    moved, pageable = (sum_by(name, part, len(ops.names)) for part in (size, size * ops.pageable[rows]))
    return _by_name(
        ops.names, name, ops.spans[rows], chosen[rows], kind=_kinds(ops, chosen), bytes=moved, pageable_bytes=pageable
    )


def chosen_calls(alignment: Alignment) -> Mask:
    activity, selection = alignment.activity, alignment.selection
    ops, calls = activity.ops, activity.calls
    chosen = (calls.spans.start >= selection.host_low) & (calls.spans.start < selection.high)
    if len(selection.devices) < len(ops.on_device):
        here = np.isin(ops.device, selection.devices)
        chosen &= np.isin(activity.threads.pid, np.unique(ops.pid[here]))[calls.thread]
        chosen[np.setdiff1d(ops.call[~here & (ops.call >= 0)], ops.call[here])] = False
    return chosen


def call_totals(alignment: Alignment, chosen: Mask) -> pl.DataFrame:
    calls = alignment.activity.calls
    return _by_name(calls.names, calls.name, calls.spans, chosen)


def background_totals(alignment: Alignment, devices: Devices) -> Counter[str]:
    """Background time by the innermost range, other than a framework operator, in which it was launched."""
    activity, families = alignment.activity, alignment.families
    ops = activity.ops
    totals: Counter[str] = Counter()
    index = None
    for device in devices.selected.values():
        if not len(device.background):
            continue
        unowned = np.flatnonzero(alignment.owners.of_op[device.rows] < 0)
        spans, row = innermost(device.spans[unowned])
        shared = overlaps(spans, device.background)
        op, time = unowned[row[shared.left]] + device.rows.start, shared.spans.lengths
        launched = ops.call[op] >= 0
        totals["no launch call"] += int(time[~launched].sum())
        op, time = op[launched], time[launched]
        at = ops.submit[op] + activity.threads.axis.shift[ops.thread[op]]
        index = index or EventIndex(activity.ranges, activity.range_closed & ~families.is_operator[families.of_range])
        around, range_row = index.innermost_during(union(Intervals(at, at + 1)))
        family = take(families.of_range[range_row], enclosing(around, at), -1)
        by_family = sum_by(family, time, len(families) + 1)
        totals["outside any range"] += int(by_family[-1])
        for code in np.flatnonzero(by_family[:-1]).tolist():
            totals[families.label(code)] += int(by_family[code])
    return +totals
