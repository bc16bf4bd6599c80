"""Decides whether a loader that runs beside the steps sets their pace. The headline and a rule both say so."""

import numpy as np

from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.intervals import Pieces
from tracekit.schema.summary import LoaderLimit
from tracekit.schema.vocabulary import TRANSFERS

# A loader sets the pace if it has less than this share of its time to spare,
_MOST_SLACK_SHARE = 0.15
# and the GPU idles for at least this share of its own while the host waits for a batch.
_LEAST_WAIT_SHARE = 0.05


def loader_sets_the_pace(evidence: Evidence) -> bool:
    span_ns = evidence.load.span_ns
    is_saturated = evidence.pace.loader_slack_ns < _MOST_SLACK_SHARE * span_ns
    return is_saturated and evidence.loader_wait_ns >= _LEAST_WAIT_SHARE * span_ns


def late_loader_copies(evidence: Evidence) -> Pieces:
    """The time in which only a loader's copy runs."""
    exposed = evidence.load.exclusive(*TRANSFERS)
    return exposed.where(np.append(evidence.pace.loader_threads, False)[evidence.ops.thread[exposed.row]])


def summarize_loader_limit(evidence: Evidence, steps: int) -> LoaderLimit | None:
    if not loader_sets_the_pace(evidence):
        return None
    return LoaderLimit(
        busy_share=round(1 - evidence.pace.loader_slack_ns / evidence.load.span_ns, 4),
        idle_ns=evidence.loader_wait_ns // steps,
        copies_ns=late_loader_copies(evidence).spans.total // steps,
    )
