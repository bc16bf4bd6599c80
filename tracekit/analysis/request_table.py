"""The table with one row per request."""

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Ints, take
from tracekit.core.vocabulary import Term, Truncation


def _optional(values: Ints) -> pl.Series:
    return pl.Series(values.astype(np.int64)).replace(-1, None)


def request_table(analysis: Analysis) -> pl.DataFrame:
    alignment, requests = analysis.alignment, analysis.requests
    activity, membership, deadline = alignment.activity, requests.membership, alignment.options.deadline
    unknown = np.full(len(requests), -1)
    reasons = [None, *Truncation.labels()[1:]]
    columns = {
        "id": requests.id,
        "start_ns": requests.spans.start,
        "latency_ns": analysis.latency,
        **{f"{term.label}_ns": analysis.terms[:, term] for term in Term},
        "truncated": ~requests.counted,
        "truncated_by": pl.Series(reasons, dtype=pl.String).gather(requests.truncation),
        "late": analysis.latency > deadline
        if deadline
        else pl.repeat(None, len(requests), dtype=pl.Boolean, eager=True),
        "cycle_ns": _optional(analysis.cycle),
        "name": alignment.families.names.gather(_optional(take(activity.ranges.name, requests.range_row, -1))),
        "pid": requests.pid.astype(np.int64),
        "tid": _optional(take(activity.threads.tid, requests.thread, -1)),
        "owner": _optional(requests.owner),
        "batches": _optional(membership.batch_counts() if membership else unknown),
        "batch_size": _optional(take(alignment.batch_sizes, requests.owner, -1) if membership else unknown),
    }
    return pl.DataFrame(columns)
