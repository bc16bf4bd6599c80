"""Copying takes longer than everything else, so there is too little to hide it behind."""

import re
from collections.abc import Iterator

import numpy as np

from tracekit.analysis.device.exposure import LARGE_COPY_BYTES
from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.claims import Claim
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.overlap import already_overlaps
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.core.arrays import Ints
from tracekit.core.intervals import merge, union
from tracekit.core.units import bandwidth, counted, percent, size
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import TRANSFERS, IdleCause, Kind

_DIRECTIONS = {"transfer_in": "H2D copies", "transfer_out": "D2H copies", "transfer": "H2D and D2H copies"}
_STAGES = {
    "kernel": "Kernels take",
    "communication": "Communication takes",
    "transfer_in": "H2D copies take",
    "transfer_out": "D2H copies take",
    "device_memory": "Copies within the GPU take",
}
# With less than this share of the bytes in other memory, the copies count as pinned.
_STRAY_SHARE = 0.01
# Data makes a round trip if what comes back is within this share of what went in, in a loop of this many units.
_ROUND_TRIP_TOLERANCE = 0.1
_FEWEST_ROUND_TRIPS = 3
# How many times less is copied once the data stays on the GPU, and with a narrower type.
_RESIDENT_FACTOR = 10
_NARROWER_FACTOR = 2
# Copies and memsets within the GPU are worth a finding from this share of the time, even where they do not bind.
_NOTABLE_SHARE = 0.15
# A model's input is a few copies. This many large ones in each unit of work, or ranges like these, are its own state.
_FEWEST_OFFLOADED_COPIES = 16
_OFFLOADING_RANGE = r"(?i)FSDP|offload|fetch_sub_module|swap_in"


def find(evidence: Evidence) -> Iterator[Advice]:
    load, ops = evidence.load, evidence.ops
    (stage, stage_ns), (runner_up, runner_up_ns), *_ = sorted(load.stages_ns.items(), key=lambda item: -item[1])
    is_notable = load.exclusive_ns[Kind.DEVICE_MEMORY] >= _NOTABLE_SHARE * load.span_ns
    if is_notable or load.verdict == Kind.DEVICE_MEMORY.label:
        yield _within_gpu(evidence)
    if stage not in _DIRECTIONS or load.verdict not in _DIRECTIONS:
        return
    kinds = TRANSFERS if stage == "transfer" else (Kind[stage.upper()],)
    copies = evidence.operations(np.isin(ops.kind[load.rows], kinds))
    moved = int(ops.sizes(copies).sum())
    lines = [
        f"{_DIRECTIONS[stage]} take {evidence.share(stage_ns)}: {size(moved)} at "
        f"{bandwidth(moved, stage_ns)}. {_STAGES[runner_up]} {evidence.share(runner_up_ns)}.",
        *_memory_lines(evidence, copies),
        f"Overlap can save at most {evidence.share(load.overlap_bound_ns)}.",
    ]
    if stage == "transfer":
        lines.insert(1, "This GPU has one copy engine, so the two directions take turns.")

    if _makes_round_trips(evidence):
        title = f"Copies are the bottleneck: every {evidence.unit} brings back as much data as it sent"
        factor, assumes = _RESIDENT_FACTOR, "it is the same data, and nine tenths of it can stay on the GPU"
        fix = evidence.words.choose(
            "Keep the data on the GPU: copy it in once before the loop, and back once after it.",
            directives="Keep the arrays on the GPU, with a data region around the loop (acc data, omp target data).",
        )
    else:
        outlook = "even with perfect overlap" if load.overlap_can_help else "and overlap cannot help"
        if not load.overlap_can_help and already_overlaps(evidence):
            outlook = "and more overlap cannot help"
        title = f"{_DIRECTIONS[stage]} are the bottleneck, {outlook}"
        factor, assumes = _NARROWER_FACTOR, "half as many bytes are copied"
        fix = (
            "Move fewer bytes: keep data on the GPU between uses, send a narrower type or a compressed form, "
            "or do more work on each byte that crosses."
        )
        if offloading := _offloading_line(evidence, copies):
            lines.insert(1, offloading)
            fix = (
                "Keep more of the model on the GPU: offload less, shard it over more GPUs, or store its weights "
                "in 16 bits or fewer. A larger batch does more work for each byte that crosses."
            )
    copying_ns = sum(load.exclusive_ns[kind] for kind in TRANSFERS)
    gaps = merge(evidence.claims.late(Claim.TRANSFER_BOUND), evidence.claims.launching(Claim.TRANSFER_BOUND))
    bound_ns = copying_ns + load.idle_ns[IdleCause.STAGING] + gaps.spans.total
    yield Advice(
        title,
        lines,
        fix,
        evidence.kernel_gain(bound_ns, copying_ns - copying_ns // factor, assumes),
        longest(ops.spans[copies]),
        whatif=Changes(speedup=(("memcpy", factor),)),
    )


def _within_gpu(evidence: Evidence) -> Advice:
    load, ops = evidence.load, evidence.ops
    rows = evidence.operations(ops.kind[load.rows] == Kind.DEVICE_MEMORY)
    moved = int(ops.sizes(rows).sum())
    running_ns, alone_ns = load.running_ns[Kind.DEVICE_MEMORY], load.exclusive_ns[Kind.DEVICE_MEMORY]
    return Advice(
        f"Copies and memsets within the GPU take {percent(alone_ns, load.span_ns)} of the time",
        [
            f"They run for {evidence.share(running_ns)}, in {counted(len(rows), 'operation')}: {size(moved)} at "
            f"{bandwidth(moved, running_ns)}. Kernels take {evidence.share(load.running_ns[Kind.KERNEL])}."
        ],
        "Swap pointers instead of copying, work in place, and let the kernel that first writes a buffer clear it.",
        evidence.kernel_gain(alone_ns, alone_ns // 2, "half of them go"),
        longest(ops.spans[rows]),
    )


def _offloading_line(evidence: Evidence, copies: Ints) -> str | None:
    """Why a framework's copies look like a model's own state, and not its input, if they do."""
    if not evidence.words.has_loaders and not evidence.words.serves:
        return None
    ops, families = evidence.ops, evidence.alignment.families
    large = copies[(ops.sizes(copies) >= LARGE_COPY_BYTES) & (ops.call[copies] >= 0)]
    where = Whereabouts(evidence.analysis, union(evidence.activity.calls.placed(ops.call[large])))
    for name in map(families.label, where.enclosing if len(large) else ()):
        if re.search(_OFFLOADING_RANGE, name):
            return f"They are issued in {name}, so weights or a cache are streamed from the host for every layer."
    each = len(large) // evidence.owner_count
    if evidence.unit != "run" and each >= _FEWEST_OFFLOADED_COPIES and not evidence.pace.loader_threads.any():
        return (
            f"Each {evidence.unit} makes {each:,} large copies, as when weights or a cache are offloaded to the host."
        )
    return None


def _memory_lines(evidence: Evidence, copies: Ints) -> Iterator[str]:
    ops = evidence.ops
    sizes = ops.sizes(copies)
    if sizes[~ops.pinned[copies]].sum() < _STRAY_SHARE * sizes.sum():
        yield "The memory is pinned already."
    elif pageable := int(sizes[ops.pageable[copies]].sum()):
        yield f"{percent(pageable, int(sizes.sum()))} of the bytes are pageable."


def _makes_round_trips(evidence: Evidence) -> bool:
    """Requests, and copies that already overlap kernels, bring new data each time."""
    ops, load = evidence.ops, evidence.load
    sent, returned = (int(ops.sizes(evidence.operations(ops.kind[load.rows] == kind)).sum()) for kind in TRANSFERS)
    is_balanced = abs(sent - returned) <= _ROUND_TRIP_TOLERANCE * sent
    return (
        is_balanced
        and evidence.unit != "request"
        and evidence.count >= _FEWEST_ROUND_TRIPS
        and not already_overlaps(evidence)
    )
