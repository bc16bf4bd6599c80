"""Kernels, copies and CUDA calls by name, and the device time that no request owns."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from tracekit.align.alignment import Alignment
from tracekit.analysis.device_time import Devices
from tracekit.analysis.host_view import EventIndex
from tracekit.core.arrays import Ints, Mask, sum_by, take
from tracekit.core.intervals import Intervals, enclosing, innermost, overlaps, union
from tracekit.core.vocabulary import Kind, Record

_KIND = pl.col("kind").min().replace_strict({one.value: one.label for one in Kind}, return_dtype=pl.String)


def _by_name(names: Sequence[str], rows: Mask, columns: dict[str, Ints], *extra: pl.Expr) -> pl.DataFrame:
    time = pl.col("time")
    grouped = (
        pl.DataFrame(columns)
        .lazy()
        .filter(pl.Series(rows))
        .group_by("name")
        .agg(
            *extra,
            count=pl.len().cast(pl.Int64),
            total_ns=time.sum(),
            min_ns=time.min(),
            p50_ns=time.quantile(0.5, "equiprobable").cast(pl.Int64),
            max_ns=time.max(),
            std_ns=time.std().round().cast(pl.Int64),
        )
        .collect()
    )
    named = grouped.with_columns(name=pl.Series(names, dtype=pl.String).gather(grouped["name"]))
    return named.sort("total_ns", "name", descending=[True, False])


def chosen_operations(alignment: Alignment) -> Mask:
    """Those that start in the selection, so that adjacent windows count each one once."""
    selection = alignment.selection
    return selection.operations(alignment.activity) & (alignment.activity.ops.spans.start >= selection.low)


def kernel_totals(alignment: Alignment, chosen: Mask) -> pl.DataFrame:
    ops = alignment.activity.ops
    columns = {"name": ops.name, "time": ops.spans.lengths, "kind": ops.kind, "record": ops.record}
    return _by_name(
        ops.names,
        chosen & ops.computes,
        columns,
        _KIND,
        (pl.col("record").first() == Record.GRAPH.value).alias("graph"),
    )


def copy_totals(alignment: Alignment, chosen: Mask) -> pl.DataFrame:
    ops = alignment.activity.ops
    rows = np.flatnonzero(chosen & ~ops.computes)
    size = ops.sizes(rows)
    columns = {
        "name": ops.name[rows],
        "time": ops.spans[rows].lengths,
        "bytes": size,
        "pageable_bytes": size * ops.pageable[rows],
        "kind": ops.kind[rows],
    }
    return _by_name(ops.names, np.ones(len(rows), bool), columns, _KIND, pl.col("bytes", "pageable_bytes").sum())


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
    return _by_name(calls.names, chosen, {"name": calls.name, "time": calls.spans.lengths})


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
        for one in np.flatnonzero(by_family[:-1]).tolist():
            totals[families.label(one)] += int(by_family[one])
    return +totals
