"""The pipeline model: the cycle that full overlap would allow, beside the one observed."""

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.analysis.formulas import model_cycle
from tracekit.analysis.headline import runs_in_closed_loop
from tracekit.core.arrays import Ints, Mask, median, sum_by
from tracekit.core.intervals import Intervals, intersect, union
from tracekit.core.ratios import per_second
from tracekit.schema.devices import Pipeline
from tracekit.schema.vocabulary import IdleCause, Kind, Term

# Fewer batches than this have no steady state to model.
_LEAST_BATCHES = 3
# Requests that take part in more batches than this, on average, do not complete one per batch.
_MANY_BATCHES = 1.1


def summarize_pipeline(analysis: Analysis) -> Pipeline | None:
    load = analysis.busiest
    alignment = analysis.alignment
    ops = analysis.activity.ops
    if load is None:
        return None
    owners = alignment.owners
    here = owners.has_work if len(ops.on_device) == 1 else owners.having(ops.device == load.timeline.device)
    batches = alignment.counted_owners & here
    if np.count_nonzero(batches) < _LEAST_BATCHES:
        return None
    stages = {
        kind.label: median(_busy(analysis, load, kind)[batches])
        for kind in (Kind.TRANSFER_IN, Kind.KERNEL, Kind.TRANSFER_OUT)
    }
    stages["launch"] = median(analysis.owner_terms[batches, Term.LAUNCH])
    if runs_in_closed_loop(analysis):
        # The scored time is that of these batches alone, as in the headline.
        count = float(np.count_nonzero(batches))
        observed = round(load.span_ns / count)
    else:
        count = _batches_in_span(analysis, load, batches)
        observed = round((load.span_ns - _queued_ahead(analysis, load)) / count)
    if max(stages["transfer_in"], stages["kernel"], stages["transfer_out"]) + stages["launch"] > observed:
        # In a deep queue, a batch's launch term also holds the launch gaps of every batch ahead of it.
        stages["launch"] = min(stages["launch"], round(load.idle_ns[IdleCause.LAUNCH] / count))
    cycle = model_cycle(
        stages["transfer_in"], stages["kernel"], stages["transfer_out"], stages["launch"], load.timeline.copy_engines
    )
    if not cycle:
        return None
    excess = _excess(load, stages, count)
    excess["variation"] = observed - cycle - sum(excess.values())
    size = median(alignment.batch_sizes[batches])
    excess = {name: time for name, time in excess.items() if time}
    completions = _completions(analysis, size)
    return Pipeline(
        basis="modelled",
        stages_ns=stages,
        batch_size=size,
        cycle_ns=cycle,
        ceiling_per_s=per_second(completions, cycle),
        observed_cycle_ns=observed,
        observed_per_s=per_second(completions, max(observed, 1)),
        excess_ns=excess,
    )


def _completions(analysis: Analysis, batch_size: int) -> float:
    """Requests completed per batch: fewer than its size where a request takes part in many batches."""
    alignment, membership, traffic = analysis.alignment, analysis.requests.membership, analysis.traffic
    if not membership or membership.batch_counts()[analysis.groups.everyone].mean() < _MANY_BATCHES:
        return batch_size
    starts = alignment.owners.spans.start
    during = (starts >= traffic.start) & (starts < traffic.end) & (alignment.batch_sizes > 0)
    during &= np.isin(alignment.owners.lane, alignment.owners.lane[alignment.counted_owners])
    return traffic.amount(traffic.met.completed) / max(int(np.count_nonzero(during)), 1)


def _queued_ahead(analysis: Analysis, load: DeviceLoad) -> int:
    """Work of no batch that runs before the first batch's does, such as a warm-up that is still queued."""
    owned = analysis.alignment.owners.of_op[load.rows] >= 0
    first = int(analysis.activity.ops.spans.start[load.rows.start + owned.argmax()]) if owned.any() else load.start
    return intersect(Intervals.of((load.start, first)).nonempty(), load.timeline.background).total


def _busy(analysis: Analysis, load: DeviceLoad, kind: Kind) -> Ints:
    """How long each owner keeps one stage of the device busy."""
    ops, owners, axis = analysis.activity.ops, analysis.alignment.owners, analysis.axis
    if kind == Kind.KERNEL and len(ops.on_device) == 1:
        return analysis.owner_terms[:, Term.KERNEL]
    on_device = load.timeline.rows
    rows = np.flatnonzero((ops.kind[on_device] == kind) & (owners.of_op[on_device] >= 0)) + on_device.start
    owner = owners.of_op[rows]
    cover = union(axis.place(owner, ops.spans[rows].clip(owners.spans.start[owner], owners.spans.end[owner])))
    return sum_by(axis.lane_of(cover.start), cover.lengths, len(owners))


def _batches_in_span(analysis: Analysis, load: DeviceLoad, batches: Mask) -> float:
    """With a deep queue the span also holds the work of earlier batches, which count by their device time."""
    ops, of_op = analysis.activity.ops, analysis.alignment.owners.of_op[load.rows]
    lengths = ops.spans[load.rows].lengths * load.scores(ops.spans.start[load.rows])
    counted = np.append(batches, False)[of_op]
    own = int(lengths.sum(where=counted))
    return np.count_nonzero(batches) * (int(lengths.sum(where=of_op >= 0)) / own if own else 1)


def _excess(load: DeviceLoad, stages: dict[str, int], count: float) -> dict[str, int]:
    """Per batch: work that the slowest stage does not hide, and idle time by cause."""
    engines = load.stages_ns
    modelled = {
        name: stages.get(name, stages["transfer_in"] + stages["transfer_out"])
        for name in engines
        if name in stages or name == "transfer"
    }
    slowest = max(modelled, key=modelled.__getitem__)
    excess = {"not_overlapped": round((load.busy_ns - engines[slowest]) / count)}
    excess |= {cause.label: round(time / count) for cause, time in load.idle_ns.items()}
    excess[IdleCause.LAUNCH.label] = max(excess[IdleCause.LAUNCH.label] - stages["launch"], 0)
    return excess
