"""Requests from a log, tied to the ranges or periods that own the device's work."""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.requests.admission import admission_times, step_members
from tracekit.align.requests.by_time import by_time
from tracekit.align.requests.requests import Requests, served_by, tie_by_ids
from tracekit.align.units.choice import RangeSet
from tracekit.align.units.families import Families
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import Mask
from tracekit.core.intervals import Intervals
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.logs import RequestLog


def from_log(
    activity: Activity,
    families: Families,
    log: RequestLog,
    ranges: RangeSet | None,
    owners: Owners,
    kept: Mask,
    every: bool,
) -> tuple[Requests, bool]:
    """The logged requests that the capture meets, and whether ids tied them."""
    info = activity.trace.info
    logged = Intervals(log.frame["start_ns"].to_numpy(), log.frame["end_ns"].to_numpy())
    completed = log.frame["completed"].to_numpy()
    # A server that hangs leaves no more events, so failures count for as long as the profiler ran.
    last = np.where(completed, info.end_ns, info.stop_ns)
    rows = np.flatnonzero((logged.end >= info.start_ns) & (logged.start <= last))
    spans, ids, count = logged[rows], log.frame["id"].gather(rows), len(rows)
    unknown = np.full(count, -1)
    membership = (
        tie_by_ids(activity, families, ranges, owners, kept, spans, ids, unknown)
        if ranges and log.has_ids and count
        else None
    )
    tied = membership is not None
    if membership is None:
        served = spans
        if every and (members := step_members(activity, families, owners)):
            first_token = (log.frame["start_ns"] + log.frame["time_to_first_token_ns"]).fill_null(-1).to_numpy()[rows]
            served = Intervals(admission_times(spans, first_token, owners, members.prefill > 0, kept), spans.end)
        membership = by_time(served, unknown, owners, kept, every, pooled=True)
    # Under continuous batching, a request that reaches past the capture has batches that were not recorded.
    slack = int(np.median(owners.spans.lengths)) if len(owners) else 0
    cut = (spans.start < info.start_ns - slack) | (spans.end > last[rows] + slack)
    truncation = np.where(cut & (every | (membership.batch_counts() == 0)), Truncation.CAPTURE_EDGE, Truncation.NONE)
    spans, truncation, owner = served_by(membership, owners, spans, truncation)
    # Rejections take no time, and would pull every percentile down.
    unserved = ~completed[rows] & (owner < 0) & ~cut
    truncation[unserved] = Truncation.UNSERVED
    lane = np.where(unserved, -1, 0).astype(np.int32)
    return Requests(ids, spans, unknown, unknown, unknown, truncation, owner, lane, spans.start, membership, rows), tied
