"""Kernels so short that launching them takes longer than running them."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.blocking_calls import wait_fix, waits_line
from tracekit.analysis.findings.claims import Claim
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.phrases import listed
from tracekit.analysis.host.sites import host_sites, in_long_gaps
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.core.arrays import Ints, median, sum_by
from tracekit.core.blocks import block_slices
from tracekit.core.intervals import Pieces, touches, union
from tracekit.core.ratios import is_most
from tracekit.core.units import counted, duration
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, IdleCause

_SHORT_KERNEL_NS = 50_000
_FEWEST_GAPS = 20
# Every run has some gaps. Below this share of it they are not even a minor finding.
_LEAST_SHARE = 0.005
# Requests arrive one by one, so the gap before the first launch of each cannot be closed. A loop's can.
_FEWEST_GAPS_PER_REQUEST = 2
# Even a graph leaves about this much between two kernels.
_GRAPH_GAP_NS = 1_500
# Longer gaps with less of the idle time than this are not worth describing.
_NOTABLE_SHARE = 0.25


def find(evidence: Evidence) -> Iterator[Advice]:
    if evidence.graphs_hide_kernels:
        return
    ops, load, claims = evidence.ops, evidence.load, evidence.claims
    late = _outside_graphs(evidence, claims.late(Claim.LAUNCH_BOUND))
    first = load.timeline.rows.start
    gap_ns = _gap_before_each(evidence, late)
    kernels = np.flatnonzero((gap_ns > _GRAPH_GAP_NS) & ops.computes[load.timeline.rows])
    per_request = 0 if evidence.unit == "step" else _FEWEST_GAPS_PER_REQUEST * evidence.owner_count
    if len(kernels) < max(_FEWEST_GAPS, per_request):
        return
    usual_kernel_ns = median(ops.spans[kernels + first].lengths)
    idle_ns = int(gap_ns.sum())
    if idle_ns < _LEAST_SHARE * load.span_ns:
        return

    saved_ns = int((gap_ns[gap_ns > _GRAPH_GAP_NS] - _GRAPH_GAP_NS).sum())
    lines = [
        f"The GPU waits for the launch of {counted(len(kernels), 'kernel')}, whose median length is "
        f"{duration(usual_kernel_ns)}.",
        f"The mean gap is {duration(gap_ns[kernels].mean())}, and all gaps come to {evidence.share(idle_ns)}.",
        *_host_lines(evidence, late, idle_ns),
    ]
    # A kernel that was submitted long before it started was not held back by the host.
    queued = ops.spans.start[kernels + first] - ops.submit[kernels + first] > gap_ns[kernels] + _SHORT_KERNEL_NS
    fix = _fix(evidence)
    subject = "Small kernels" if usual_kernel_ns <= _SHORT_KERNEL_NS else "Kernels"
    if is_most(gap_ns[kernels[queued]].sum(), idle_ns):
        title = f"{subject} each leave a gap on the GPU, although the host is ahead"
    else:
        title = f"{subject} finish faster than the host launches them"
        if _waits_hold_host_back(evidence, idle_ns):
            lines.insert(1, f"{waits_line(evidence)} So it starts with an empty queue each time.")
            fix = f"{wait_fix(evidence)} If gaps remain: {fix[0].lower()}{fix[1:]}"
    worst = int(gap_ns.argmax())
    yield Advice(
        title,
        lines,
        fix,
        evidence.host_gain(idle_ns, saved_ns, f"a graph shrinks each gap to {duration(_GRAPH_GAP_NS)}"),
        (int(ops.spans.start[worst + first] - gap_ns[worst]), int(ops.spans.end[worst + first])),
        whatif=Changes(graph=True),
    )


def _gap_before_each(evidence: Evidence, late: Pieces) -> Ints:
    """For each operation of the device, the idle time before it that is the cost of launching it."""
    timeline, launches = evidence.load.timeline, evidence.load.idle(IdleCause.LAUNCH)
    gap_ns = sum_by(late.row - timeline.rows.start, late.spans.lengths, len(timeline.spans))
    for block in block_slices(len(launches.row)):
        launching = _outside_graphs(evidence, evidence.claims.within(launches.where(block), Claim.LAUNCH_BOUND))
        # A launch that takes all of its allowance goes on to wait for something else.
        lengths = launching.spans.lengths
        np.add.at(gap_ns, launching.row - timeline.rows.start, lengths * (lengths < LAUNCH_LIMIT_NS))
    return gap_ns


def _waits_hold_host_back(evidence: Evidence, idle_ns: int) -> bool:
    """Whether a loop's host spends longer waiting for the GPU than the gaps last, so it could have launched ahead."""
    waits = evidence.waits.spans
    waits = waits[touches(waits, evidence.load.cover)]
    is_habit = evidence.unit == "step" and len(waits) >= evidence.owner_count > 1
    return is_habit and evidence.load.time_in(union(waits)) >= idle_ns


def _outside_graphs(evidence: Evidence, idle: Pieces) -> Pieces:
    """The idle time, less the gaps before operations that a graph launches already."""
    calls = evidence.activity.calls
    graph_launches = [code for code, name in enumerate(calls.names) if name.endswith("GraphLaunch")]
    return idle.where(~np.isin(calls.name[evidence.ops.call[idle.row]], graph_launches)) if graph_launches else idle


def _host_lines(evidence: Evidence, late: Pieces, idle_ns: int) -> Iterator[str]:
    """Where the host spends the longer gaps, if those matter."""
    longer = in_long_gaps(evidence.load, late)
    if longer.spans.total > _NOTABLE_SHARE * idle_ns:
        where = Whereabouts.during(evidence.analysis, longer)
        busiest = where.python_functions or [
            (site.name, site.where.time_ns)
            for site in host_sites(evidence.analysis, evidence.load, longer)
            if site.name
        ]
        if names := listed(busiest or where.operators, where.time_ns):
            yield f"In the gaps of over {duration(LAUNCH_LIMIT_NS)}, the host is in {names}."
    if len(evidence.activity.trace.python_frames):
        yield "Recording Python frames slows the host, so the gaps are shorter without the profiler."


def _fix(evidence: Evidence) -> str:
    return evidence.words.choose(
        "Capture the sequence in a CUDA graph, fuse the kernels, or give each launch more work.",
        pytorch="Use torch.compile(mode='reduce-overhead'), which fuses kernels and replays them as a graph, or "
        "torch.cuda.graph; both need fixed shapes. A larger batch also helps.",
        server="Run these steps as graphs: turn eager mode off, and let the captured sizes cover this batch.",
        jax="Put more of the step into one jax.jit, and loops into jax.lax.scan.",
        tensorrt="Capture the enqueue call in a CUDA graph (trtexec --useCudaGraph), or use a larger batch.",
        directives="Merge adjacent loops into one construct, and launch them asynchronously (async or nowait).",
    )
