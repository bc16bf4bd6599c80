"""Launches that leave much of the GPU without work: too few blocks, or blocks that fill only part of a warp."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.kernels.occupancy import WARP, theoretical_occupancy
from tracekit.core.arrays import Floats, Ints, largest, sum_by
from tracekit.core.blocks import in_blocks
from tracekit.core.intervals import RunningTotal, depth, touches, union
from tracekit.core.units import counted, percent
from tracekit.options.changes import Changes
from tracekit.trace.kernel_names import search_pattern

# No discrete GPU in use has fewer, so this is safe where the capture does not say.
_FEWEST_SMS = 14
# A kernel this short is all fixed cost, and another shape would not shorten it.
_FIXED_COST_NS = 10_000
# AMD's wavefronts have 32 or 64 threads, so this is safe there too.
# A grid is small if it has blocks for less than this share of the multiprocessors.
_LEAST_SHARE_OF_SMS = 0.5
# A block wastes its warps if it fills no more than this share of them, as 16 or 33 threads do.
_LEAST_SHARE_OF_LANES = 0.55
# A library's grid grows only with its tensors, which seldom can grow that far.
_SHARE_REACHED_BY_A_LIBRARY = 0.25
_MOST_REPLAYED_KERNELS = 3


def find(evidence: Evidence) -> Iterator[Advice]:
    work, ops = evidence.kernel_work, evidence.ops
    if evidence.graphs_hide_kernels:
        return
    most_sms = work.gpu.get("sm_count") or _FEWEST_SMS

    def suspects(block: slice) -> Ints:
        long = np.flatnonzero(work.time[block] > _FIXED_COST_NS) + block.start
        # The first axis alone clears most launches.
        across, width = (ops.column(axis, work.rows[long]) for axis in ("grid_x", "block_x"))
        long = long[(across < most_sms) | (width % WARP > 0)]
        blocks, threads = (ops.shape_size(what, work.rows[long], missing=0) for what in ("grid", "block"))
        return long[(blocks > 0) & (threads > 0) & ((blocks < most_sms) | (threads % WARP > 0))]

    long = np.concatenate(in_blocks(suspects, len(work.rows)))
    blocks, threads = (ops.shape_size(what, work.rows[long]) for what in ("grid", "block"))
    # A green context or a MIG slice has only some of the GPU's multiprocessors.
    sm_count = ops.column("sm_count", work.rows[long], missing=most_sms)
    idle_lanes = -threads % WARP
    lanes_used = threads / (threads + idle_lanes)
    few_blocks = blocks < _LEAST_SHARE_OF_SMS * sm_count
    thin_blocks = ~few_blocks & (lanes_used <= _LEAST_SHARE_OF_LANES)
    if few_blocks.any():
        yield from _few_blocks(evidence, long[few_blocks], (blocks / sm_count)[few_blocks])
    if thin_blocks.any():
        yield _thin_blocks(evidence, long[thin_blocks], lanes_used[thin_blocks])


class _Worst:
    """Of some kernels, the name that would gain most, and its launch that would."""

    def __init__(self, evidence: Evidence, kernels: Ints, saved: Floats) -> None:
        work, ops = evidence.kernel_work, evidence.ops
        name = ops.name[work.rows[kernels]]
        by_name = sum_by(name, saved, len(ops.names))
        is_worst = name == by_name.argmax()
        launch = int(kernels[np.argmax(saved * is_worst)])
        self.row = work.rows[[launch]]
        self.name = evidence.name_of(int(self.row[0]))
        self.place = int(work.spans.start[launch]), int(work.spans.end[launch])
        self.blocks, self.threads = (int(ops.shape_size(what, self.row)[0]) for what in ("grid", "block"))
        self.others = int(np.count_nonzero(by_name)) - 1
        facts = work.classes.facts[work.variant[launch]]
        self.library = facts.library if facts else None
        time = int(work.time[kernels[is_worst]].sum())
        self.cost = f"for {evidence.share(time)} over {counted(int(is_worst.sum()), 'call')}"
        time_by_name = sum_by(name, work.time[kernels], len(ops.names))
        speedups = time_by_name / np.maximum(time_by_name - by_name, 1)
        self.whatif = Changes(
            speedup=tuple(
                (search_pattern(ops.names[code]), round(float(speedups[code]), 2))
                for code in largest(by_name, _MOST_REPLAYED_KERNELS)
            )
        )


def _few_blocks(evidence: Evidence, kernels: Ints, filled: Floats) -> Iterator[Advice]:
    work, ops, on_device = evidence.kernel_work, evidence.ops, evidence.load.timeline.rows
    # Where another kernel fills the rest of the GPU, a small grid wastes nothing.
    spans = work.spans[kernels]
    others = ops.own_spans[on_device][ops.computes[on_device]]
    cover, open_count = depth(others[touches(others, union(spans))])
    alone = RunningTotal(cover[open_count == 1]).within(spans.clip(evidence.load.start, evidence.load.end))
    # Work seldom divides perfectly, so a grid is taken to grow only until it no longer counts as small.
    saved = np.minimum(alone * (1 - filled / _LEAST_SHARE_OF_SMS), np.maximum(alone - _FIXED_COST_NS, 0))
    from_library = work.classes.where(lambda facts: facts.library is not None)[work.variant[kernels]]
    saved[from_library] *= _SHARE_REACHED_BY_A_LIBRARY
    if saved.sum() < 1:
        return
    worst = _Worst(evidence, kernels, saved)
    lines = [
        f"{worst.name} runs as <<<{worst.blocks}, {worst.threads}>>> on {_room(evidence, worst.row)}, {worst.cost}."
    ]
    if worst.library is None:
        assumes = "the work can be spread over half of the GPU, which a trace cannot show"
        is_serial = worst.blocks == worst.threads == 1
        fix = evidence.words.choose(
            "It runs on one thread. Give each element a thread of its own, in blocks of 128 to 256."
            if is_serial
            else "Split the work over more blocks, use larger batches, or run independent kernels on separate streams.",
            directives="The compiler did not spread this loop over the GPU; -Minfo=accel or mp says why. Mark it "
            "parallel (acc parallel loop, omp teams distribute parallel for), with collapse and reduction clauses.",
        )
        resources = (int(ops.column(column, worst.row)[0]) for column in ("registers", "shared_bytes"))
        occupancy = theoretical_occupancy(work.gpu, worst.threads, *resources)
        if occupancy and worst.threads >= WARP:
            lines.append(
                f"With enough blocks its theoretical occupancy would be {percent(occupancy.share)}, limited by "
                f"{occupancy.limiter}."
            )
    else:
        assumes = "larger tensors give a quarter of the gain of filling half of the GPU"
        fix = (
            f"{worst.library} sizes the grid from the tensors, so only larger ones widen it: try a larger batch, or "
            "join small calls into one. That takes more memory."
        )
    if worst.others:
        also_small = np.zeros(len(work.rows), bool)
        also_small[kernels] = ops.name[work.rows[kernels]] != ops.name[worst.row[0]]
        lines.insert(1, f"The gain also counts other kernels with small grids: {work.largest_names(also_small)}.")
    yield Advice(
        f"The grid of {worst.name} is too small to fill the GPU",
        lines,
        fix,
        evidence.kernel_gain(int(alone.sum()), round(saved.sum()), assumes),
        worst.place,
        whatif=worst.whatif,
    )


def _room(evidence: Evidence, row: Ints) -> str:
    work = evidence.kernel_work
    noun = "compute units" if work.on_amd else "multiprocessors"
    if (own := int(evidence.ops.column("sm_count", row)[0])) > 0:
        return f"the {own} {noun} of its partition"
    return f"{work.gpu['sm_count']} {noun}" if work.gpu.get("sm_count") else f"at least {_FEWEST_SMS} {noun}"


def _thin_blocks(evidence: Evidence, kernels: Ints, lanes_used: Floats) -> Advice:
    work = evidence.kernel_work
    saved = work.pace[kernels] * (1 - lanes_used)
    worst = _Worst(evidence, kernels, saved)
    idle_lanes = -worst.threads % WARP
    warp = "wavefront" if work.on_amd else "warp"
    x, y, z = (evidence.ops.column(f"block_{axis}", worst.row)[0] for axis in "xyz")
    shape = "\N{MULTIPLICATION SIGN}".join(map(str, [x, *(size for size in (y, z) if size > 1)]))
    lines = [
        f"It runs {counted(worst.blocks, 'block')} of {shape} threads, {worst.cost}.",
        f"The GPU runs whole {warp}s, so at least {percent(idle_lanes, worst.threads + idle_lanes)} "
        "of their lanes do nothing.",
    ]
    if worst.others:
        lines.append(f"Blocks also leave much of a {warp} empty in {counted(worst.others, 'other kernel')}.")
    fix = (
        f"Launch blocks of 128 to 256 threads, in whole {warp}s, with neighbouring threads reading neighbouring "
        "addresses. Check any shared memory or indexing that depends on the block's size."
        if worst.library is None
        else f"{worst.library} shapes the block from the tensors, so make their innermost dimension larger."
    )
    chosen = np.zeros(len(work.rows), bool)
    chosen[kernels] = True
    return Advice(
        f"{worst.name} runs in blocks of {counted(worst.threads, 'thread')}, which waste much of each {warp}",
        lines,
        fix,
        # Larger blocks also raise occupancy and join memory accesses, so the idle lanes are no bound.
        evidence.kernel_gain(work.bound_ns(chosen), round(saved.sum()), f"full {warp}s take no longer than these do"),
        worst.place,
        whatif=worst.whatif,
    )
