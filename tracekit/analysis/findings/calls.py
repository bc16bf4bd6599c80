"""Describes the CUDA calls behind a finding."""

import numpy as np

from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import Ints, largest, sum_by
from tracekit.core.intervals import Pieces, union
from tracekit.core.units import duration
from tracekit.trace.roles import Role, has_role


def calls_during(evidence: Evidence, idle: Pieces, *roles: Role) -> Ints:
    """The calls in these roles that the next operation's thread was in, during idle pieces."""
    cover = union(evidence.activity.threads.axis.place(evidence.ops.thread[idle.row], idle.spans))
    rows = evidence.analysis.host.calls.during(cover).row
    return rows[has_role(evidence.activity.call_role[rows], *roles)]


def by_name(evidence: Evidence, rows: Ints) -> str:
    """Such as `cudaMalloc x 12 (3.1 ms)`, longest first."""
    calls = evidence.activity.calls
    counts = np.bincount(calls.name[rows], minlength=len(calls.names))
    times = sum_by(calls.name[rows], calls.spans[rows].lengths, len(calls.names))
    leading = largest(times + counts, 3)
    return ", ".join(
        f"{calls.names[one]} \N{MULTIPLICATION SIGN} {counts[one]:,} ({duration(times[one])})" for one in leading
    )
