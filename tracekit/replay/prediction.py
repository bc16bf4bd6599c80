"""The result of a replay, which is the JSON of `tracekit whatif`."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.figures import by_term, distribution
from tracekit.core.arrays import Ints
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals
from tracekit.core.ratios import per_second
from tracekit.core.units import duration
from tracekit.options.changes import Changes
from tracekit.replay.host_graph import GRAPHED_PAUSE_NS
from tracekit.replay.replay import Replay
from tracekit.replay.workload import Workload, choose_sample
from tracekit.schema.records import SCHEMA
from tracekit.schema.vocabulary import Kind, Term
from tracekit.schema.whatif import Outcome, WhatIf

_MOST_OPERATIONS = 100_000


def elapsed_ns(spans: Intervals) -> int:
    return max(int(spans.end.max() - spans.start.min()), 1)


def what_if(analysis: Analysis, changes: Changes) -> WhatIf:
    alignment, info, whole = analysis.alignment, analysis.activity.trace.info, analysis.groups.everyone
    if not np.any(alignment.owners.has_work & alignment.counted_owners):
        raise UsageError(
            f"{info.path}: there is no whole request with device work to replay. `tracekit inspect` says why."
        )
    workload = Workload(analysis, choose_sample(analysis, _MOST_OPERATIONS).requests)
    replay, rows = Replay(workload, changes), workload.requests
    before = _outcome(analysis, analysis.requests.spans[rows], analysis.terms[rows])
    after = _outcome(replay.analysis, replay.requests, replay.analysis.terms)
    observed = elapsed_ns(analysis.requests.spans[whole])
    words = (f"tracekit whatif {shlex.quote(info.path)}", alignment.options.flags(), changes.flags())
    return WhatIf(
        schema=SCHEMA,
        basis="modelled",
        command=" ".join(filter(None, words)),
        file=Path(info.path).name,
        simulated=info.simulated,
        changes=changes.flags(),
        unit=alignment.source.unit,
        count=int(np.count_nonzero(whole)),
        replayed=len(rows),
        observed_ns=observed,
        predicted_ns=observed * after.elapsed_ns // before.elapsed_ns,
        before=before,
        after=after,
        assumptions=[*_assumptions(workload, changes), *replay.notes],
    )


def _rate(spans: Intervals) -> float:
    """Between the first end and the last, since filling a deep queue would dominate a short run."""
    between_ends = int(np.ptp(spans.end))
    deep = len(spans) > 2 and spans.total > 2 * elapsed_ns(spans) and between_ends
    return per_second(len(spans) - 1, between_ends) if deep else per_second(len(spans), elapsed_ns(spans))


def _outcome(analysis: Analysis, spans: Intervals, terms: Ints) -> Outcome:
    sums = terms.sum(axis=0)
    return Outcome(
        elapsed_ns=elapsed_ns(spans),
        rate_per_s=_rate(spans),
        latency_ns=distribution(spans.lengths),
        terms_ns=by_term(sums),
        latency_bound_by=Term(int(sums.argmax())).label,
        throughput_bound_by=analysis.busiest.verdict if analysis.busiest else None,
    )


def _assumptions(workload: Workload, changes: Changes) -> Iterator[str]:
    analysis, ops = workload.analysis, workload.analysis.activity.ops
    yield (
        "Operations and host work keep their measured lengths unless changed. Waits for the GPU are recomputed, "
        "except polling loops."
    )
    if analysis.requests.membership:
        yield (
            "Requests arrive when they did and keep their batches, so a gain shows in latency more "
            "than in elapsed time."
        )
    else:
        yield "Each thread starts its next request as soon as it can. Sleeps and waits for input keep their lengths."
    if changes.overlap and len(workload.requests) < 2:
        yield (
            "There is one request, so --overlap has nothing to pipeline. Split the work into chunks with a range each."
        )
    elif changes.overlap:
        yield (
            "Consecutive requests are independent and have two buffers each way. Overlap does not "
            "slow a copy or a kernel."
        )
        if not changes.pin_memory and ops.pageable[workload.rows].any():
            yield "Pageable copies still hold their thread, which limits overlap. Add --pin-memory."
        if any(device.copy_engines is None for device in analysis.devices.selected.values()):
            yield "The capture does not give the number of copy engines, so there is one for each direction."
    if changes.pin_memory:
        yield (
            "Pinning costs nothing per request."
            if ops.pageable[workload.rows].any()
            else "The memory is pinned already."
        )
    if changes.graph:
        yield (
            "A request's launches become one graph up to each wait. Host pauses of up to "
            f"{duration(GRAPHED_PAUSE_NS)} between them vanish."
        )
    if np.any(ops.kind[workload.rows] == Kind.COMMUNICATION):
        yield (
            "Collectives wait for their last rank, and then take as long as they did."
            if workload.collectives
            else "Communication keeps its measured length, including any wait for a peer."
        )
    if not {event.thread for event in workload.events if event.launched} <= {
        event.thread for event in workload.events if event.slot >= 0
    }:
        yield (
            "A background thread, such as a prefetcher, keeps its pace. If requests wait for it, they gain "
            "less and queue more."
        )
    if ops.migration.any():
        yield "Migrations are not replayed. Their cost stays in the kernels and gaps around them."
    if analysis.dependencies.event_edges.inferred.any():
        yield "Event waits are inferred from timing. Record with --cuda-event-trace=true to confirm them."
