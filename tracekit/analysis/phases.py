"""The phases of a run, and what the counted units of work leave out."""

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.intervals import RunningTotal, union
from tracekit.schema.capture import Coverage, RunPhase
from tracekit.schema.vocabulary import Truncation


def summarize_phases(analysis: Analysis) -> list[RunPhase]:
    ops = analysis.activity.ops
    if not len(ops):
        return []
    repeats = 0 if analysis.alignment.source.name == "capture" else len(analysis.requests)
    return [
        RunPhase(int(ops.spans.start.min()), int(ops.spans.end.max()), ops.spans[ops.computes].total, repeats, True)
    ]


def summarize_coverage(analysis: Analysis) -> Coverage:
    alignment, requests = analysis.alignment, analysis.requests
    reasons = np.bincount(requests.truncation, minlength=len(Truncation))
    stretches = RunningTotal(alignment.stretches)
    ops, chosen = analysis.activity.ops, analysis.chosen_operations
    devices = analysis.devices.selected.values()
    first = min((device.start for device in devices), default=0)
    last = max((device.end for device in devices), default=0)
    unowned = ops.spans[chosen & ops.computes & ~alignment.owners.ops_of(alignment.counted_owners)]
    warm_up = requests.spans[[Truncation(reason).label == "warm_up" for reason in requests.truncation.tolist()]]
    return Coverage(
        left_out={reason.label: int(reasons[reason]) for reason in Truncation if reason and reasons[reason]},
        outside_ns=last - first - alignment.stretches.clip(first, last).total,
        outside_kernel_ns=unowned.total - int(stretches.within(unowned).sum()),
        warm_up_ns=union(warm_up).total,
        period_range=None,
    )
