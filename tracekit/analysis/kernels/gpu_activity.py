"""What the GPU's units were doing during each main kernel and term, from its sampled metrics."""

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import largest, median, sum_by
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, RunningTotal, union
from tracekit.core.ratios import is_most
from tracekit.schema.kernels import Activity, GpuActivity
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.vocabulary import Kind, Metric, Term

_MOST_KERNELS = 8
# A term with less than this share of the run has too few samples to describe.
_LEAST_SHARE_OF_A_TERM = 0.005


def summarize_gpu_activity(analysis: Analysis) -> GpuActivity | None:
    table = analysis.activity.trace.gpu_metrics
    if not len(table) or (load := analysis.busiest) is None:
        return None
    time, percent, metric = (numbers(table, column) for column in ("time_ns", "percent", "metric"))
    here = numbers(table, "device") == load.timeline.device
    series = {code.label: rows for code in Metric if len(rows := np.flatnonzero(here & (metric == code))) > 1}
    if not series:
        return None
    period = median(np.diff(time[next(iter(series.values()))]))

    def during(name: str, category: str, spans: Intervals) -> Activity:
        cover = union(spans.clip(load.start, load.end).nonempty())
        shares = {}
        running = RunningTotal(cover)
        for label, rows in series.items():
            # A sample describes the time until the next one.
            weights = np.diff(running.before(time[rows]))
            if weights.any():
                shares[label] = round(float(np.average(percent[rows[:-1]], weights=weights)) / 100, 4)
        blurred = is_most(int(cover.lengths[cover.lengths < period].sum()), cover.total)
        return Activity(name[:LONGEST_NAME], category, cover.total, blurred, shares)

    ops, segments, counted = analysis.activity.ops, analysis.segments, analysis.alignment.counted_owners
    kernels = np.flatnonzero(ops.kind[load.rows] <= Kind.COMMUNICATION) + load.rows.start
    longest = largest(sum_by(ops.name[kernels], ops.own_spans[kernels].lengths, len(ops.names)), _MOST_KERNELS)
    found = [during(ops.names[name], "kernel", ops.own_spans[kernels[ops.name[kernels] == name]]) for name in longest]
    for term, block in zip(Term, segments.blocks, strict=True):
        real = during(term.label, "term", block.spans.shift(-segments.axis.shift[block.owner])[counted[block.owner]])
        if real.time_ns >= _LEAST_SHARE_OF_A_TERM * load.span_ns:
            found.append(real)
    return GpuActivity(period, [activity for activity in found if activity.shares])
