"""The kernel to look inside next: one that dominates, or the largest of a kernel-bound run with no other fault."""

import re
import shlex
from collections.abc import Iterator, Sequence
from types import ModuleType

import numpy as np

from tracekit.analysis.findings import (
    full_precision,
    layout_conversion,
    small_grid,
    unfused_attention,
    unfused_elementwise,
)
from tracekit.analysis.findings.advice import WORTH_SHOWING, Advice, Gain
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.kernels.occupancy import WARP, theoretical_occupancy
from tracekit.analysis.kernels.stack import TOKEN_SERVERS, Stack
from tracekit.analysis.kernels.work import KernelWork
from tracekit.core.arrays import Ints, Mask, sum_by
from tracekit.core.intervals import RunningTotal, union
from tracekit.core.units import counted, duration, percent
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import KernelClass, Kind
from tracekit.trace.kernel_classes import MATRIX_CLASSES, KernelFacts
from tracekit.trace.kernel_names import identity, search_pattern
from tracekit.trace.recorder import Topic

_DOMINANT_SHARE = 0.25
# A trace cannot show what tuning would gain, so these are modest round figures. A library's kernel is tuned already.
_SPEEDUP_OF_OWN = 1.25
_SPEEDUP_OF_LIBRARY = 1.05
# A library's matrix product is usually several times as fast as a hand-written one.
_SPEEDUP_OF_OWN_MATMUL = 2.0
# FlashAttention-2's authors measured about twice the speed of the first version, whose kernels have these names.
_FIRST_FLASH_ATTENTION = re.compile(r"fmha_(fwd|bwd|fprop|dgrad)\w*_loop_\w*kernel")
_SPEEDUP_OF_NEWER_ATTENTION = 1.7
# A kernel with another beside it for this share of its time gains nothing alone.
_MOSTLY_BESIDE = 0.5
# A grid with threads for less than this share of the GPU's slots cannot hide the latency of memory.
_FEW_THREADS = 0.25
# Below this, too few warps are resident to hide the latency of memory.
_LOW_OCCUPANCY = 0.25
# Kernels whose summed time shrinks below this share on the GPU's clock overlap enough to say so.
_NOTABLY_CONCURRENT = 0.9
_LAUNCHES_TO_PROFILE = 3
_SIXTEEN_BITS = ("fp16", "bf16")
_FIRST_WITH_FP8 = (8, 9)
_RULES_BY_NAME = (full_precision, layout_conversion, unfused_elementwise, unfused_attention)


def find(evidence: Evidence) -> Iterator[Advice]:
    work, load = evidence.kernel_work, evidence.load
    if not work.total_ns:
        return
    outdated = work.kernels_of(work.named(_FIRST_FLASH_ATTENTION))
    if work.bound_ns(outdated) >= _DOMINANT_SHARE * load.span_ns:
        yield _attention_advice(evidence, outdated)
        return
    variants, name = _largest_kernel(evidence)
    kernels = work.kernels_of(variants)
    facts = work.classes.facts[int(np.argmax(work.time_by_variant * variants))]
    assert facts
    running_ns = work.bound_ns(kernels)
    dominates = running_ns >= _DOMINANT_SHARE * load.span_ns
    is_own = facts.library is None and facts.kernel_class != KernelClass.GRAPH
    if not (dominates and is_own):
        # A library's kernel is worth a look only where the kernels bound the run and no simpler fix is known.
        simpler = (full_precision,) if dominates else _RULES_BY_NAME
        if load.verdict != Kind.KERNEL.label or _any_advises(simpler, evidence):
            return

    if facts.kernel_class == KernelClass.GRAPH:
        yield _graph_advice(evidence, kernels, running_ns)
    else:
        yield _kernel_advice(evidence, variants, name, facts, running_ns)


def _kernel_advice(evidence: Evidence, variants: Mask, name: str, facts: KernelFacts, running_ns: int) -> Advice:
    work, span_ns = evidence.kernel_work, evidence.load.span_ns
    kernels = work.kernels_of(variants)
    op = int(work.rows[np.argmax(work.time * kernels)])
    shown = evidence.name_of(op)
    is_own = facts.library is None
    beside = _running_beside(evidence, kernels)

    cost = f"{'The first' if len(beside) else 'It'} takes {_cost(work, kernels)}."
    sentences = [cost, *work.launched_in(kernels)]
    change = _what_to_change(work, facts, name)
    if running_ns < _DOMINANT_SHARE * span_ns:
        title = f"The time is spread over many kernels, of which {shown} is the largest"
        sentences.append(f"By class: {work.largest_classes(work.time_by_variant > 0)}.")
    elif is_own and any(shown in advice.title for advice in evidence.advice_of(small_grid.find)):
        title = f"After its launch shape is fixed, {shown} is the kernel to tune"
        change = "Change its grid and blocks first, since they hide any other limit."
    else:
        title = f"One kernel, {shown}, runs for {percent(running_ns, span_ns)} of the time"
        sentences += _occupancy_lines(evidence, op) if is_own else []
    if len(beside):
        partner = evidence.name_of(int(work.rows[beside[work.time[beside].argmax()]]))
        title = f"{shown} and {partner} run side by side for {percent(running_ns, span_ns)} of the time"
        change = "Tune both, since speeding up only one leaves the other running. Check that results stay the same."
        kernels[beside] = True
        running_ns = work.bound_ns(kernels)

    speedup = _assumed_speedup(work, facts)
    faster = "twice as fast" if speedup == _SPEEDUP_OF_OWN_MATMUL else f"{speedup - 1:.0%} faster"
    patterns = [search_pattern(evidence.ops.names[evidence.ops.name[row]]) for row in (op, *work.rows[beside[:1]])]
    return Advice(
        title,
        # One line, so that even a brief report has room for the assumption, which is all that the gain rests on.
        [" ".join(sentences)],
        f"{change} {_how_to_profile(evidence, op, name, variants)}",
        evidence.kernel_gain(
            running_ns,
            work.saved_ns(kernels * (1 - 1 / speedup)),
            f"{'both' if len(beside) else 'it'} can be made {faster}, which a trace cannot show",
        ),
        work.place(kernels),
        whatif=Changes(speedup=tuple((pattern, speedup) for pattern in dict.fromkeys(patterns))),
    )


def _is_own_matmul(work: KernelWork, facts: KernelFacts) -> bool:
    is_hand_written = facts.library is None and work.stack in (Stack.NATIVE, Stack.DIRECTIVES)
    return is_hand_written and facts.kernel_class == KernelClass.MATMUL


def _assumed_speedup(work: KernelWork, facts: KernelFacts) -> float:
    if _is_own_matmul(work, facts):
        return _SPEEDUP_OF_OWN_MATMUL
    return _SPEEDUP_OF_OWN if facts.library is None else _SPEEDUP_OF_LIBRARY


def _running_beside(evidence: Evidence, kernels: Mask) -> Ints:
    """The launches of the one other kernel that runs during most of these kernels' time, if there is one."""
    work = evidence.kernel_work
    nothing = np.zeros(0, np.int64)
    if work.pace.sum() >= _NOTABLY_CONCURRENT * work.total_ns:
        return nothing
    running = union(work.spans[kernels])
    shared_ns = np.where(kernels, 0, RunningTotal(running).within(work.spans))
    partner = sum_by(work.variant, shared_ns, len(work.classes)).argmax()
    beside = np.flatnonzero(work.variant == partner)
    return beside if shared_ns[beside].sum() > _MOSTLY_BESIDE * running.total else nothing


def _attention_advice(evidence: Evidence, kernels: Mask) -> Advice:
    work = evidence.kernel_work
    return Advice(
        "Attention runs in the first version of FlashAttention",
        [f"Its kernels take {work.share(int(work.time @ kernels))}: {work.largest_names(kernels)}."],
        "Move to FlashAttention-2 or later, which scaled_dot_product_attention uses from PyTorch 2.2 on. It needs an "
        "Ampere GPU or a newer one. Check the accuracy of the outputs.",
        evidence.kernel_gain(
            work.bound_ns(kernels),
            work.saved_ns(kernels * (1 - 1 / _SPEEDUP_OF_NEWER_ATTENTION)),
            f"the newer kernels are {_SPEEDUP_OF_NEWER_ATTENTION} times as fast",
        ),
        work.place(kernels),
        whatif=Changes(speedup=(("fmha_.*_loop_", _SPEEDUP_OF_NEWER_ATTENTION),)),
    )


def _cost(work: KernelWork, kernels: Mask) -> str:
    calls, time_ns = int(kernels.sum()), int(work.time @ kernels)
    launches = f"{calls:,} launches of {duration(time_ns / calls)} on average" if calls > 1 else "one launch"
    shared = int(work.pace.sum()) < _NOTABLY_CONCURRENT * work.total_ns
    return f"{work.share(time_ns)}{', summed over streams that overlap' if shared else ''}, in {launches}"


def _graph_advice(evidence: Evidence, graphs: Mask, running_ns: int) -> Advice:
    work = evidence.kernel_work
    calls = counted(int(graphs.sum()), "graph launch")
    return Advice(
        "CUDA graphs hide their kernels",
        [f"The capture records {calls} as wholes, so nothing can be said of the kernels inside them."],
        evidence.activity.trace.info.recorder.advise("Look inside the graphs next.", Topic.GRAPH_NODES),
        Gain(running_ns, 0, ""),
        work.place(graphs),
    )


def _largest_kernel(evidence: Evidence) -> tuple[Mask, str]:
    """The variants of the kernel with most time, whatever its signature, and its name. All graphs are one kernel."""
    work, names = evidence.kernel_work, evidence.ops.names
    is_graph = work.classes.of_variant == KernelClass.GRAPH
    identities = [
        "" if graph else identity(names[code]) for code, graph in zip(work.classes.name, is_graph, strict=True)
    ]
    distinct, group = np.unique(np.array(identities, object), return_inverse=True)
    variants = group == sum_by(group, work.time_by_variant, len(distinct)).argmax()
    return variants, identity(names[work.classes.name[np.argmax(work.time_by_variant * variants)]])


def _any_advises(rules: Sequence[ModuleType], evidence: Evidence) -> bool:
    return any(
        advice.gain.bound_ns >= WORTH_SHOWING * evidence.load.span_ns
        for rule in rules
        for advice in evidence.advice_of(rule.find)
    )


def _occupancy_lines(evidence: Evidence, op: int) -> list[str]:
    ops, row = evidence.ops, np.array([op])
    registers, shared_bytes = (int(ops.column(column, row)[0]) for column in ("registers", "shared_bytes"))
    threads = int(ops.shape_size("block", row)[0])
    gpu = evidence.kernel_work.gpu
    slots = (gpu.get("sm_count") or 0) * (gpu.get("warps_per_sm") or 0) * WARP
    launched = threads * int(ops.shape_size("grid", row)[0])
    if 0 < launched < _FEW_THREADS * slots and ops.column("sm_count", row)[0] < 0:
        return [f"Its {launched:,} threads fill only {percent(launched, slots)} of those that the GPU can hold."]
    occupancy = theoretical_occupancy(evidence.kernel_work.gpu, threads, registers, shared_bytes)
    if occupancy is None or occupancy.share > _LOW_OCCUPANCY:
        return []
    return [f"Its theoretical occupancy is only {percent(occupancy.share)}, limited by {occupancy.limiter}."]


def _what_to_change(work: KernelWork, facts: KernelFacts, name: str) -> str:
    kernel_class = facts.kernel_class
    if facts.library is None:
        if _is_own_matmul(work, facts):
            return f"Compare it with {'hipBLAS' if work.on_amd else 'cuBLAS'}, which few hand-written products beat."
        return "Make this kernel faster, and check that its results stay the same."
    if kernel_class not in MATRIX_CLASSES:
        return f"It comes from {facts.library}, so call it less often or on less data."
    fix = f"It comes from {facts.library}, so change what it is given, not its code."
    if "gemv" in name.lower():
        fix += " A matrix-vector product is bound by reading the matrix: multiply several vectors at once."
    elif kernel_class == KernelClass.ATTENTION:
        fix += (
            " Attention's cost follows the sequence length: drop padding, or try the stack's other attention backends."
        )
    elif work.stack in TOKEN_SERVERS:
        fix += " Larger batches read each weight for more tokens, at some cost in latency."
    else:
        fix += " Try larger batches" + ("." if facts.precision == "fp64" else ", and sizes that are multiples of 64.")
    capability = work.gpu.get("compute_major") or 0, work.gpu.get("compute_minor") or 0
    has_fp8 = capability >= _FIRST_WITH_FP8 and not work.on_amd
    if has_fp8 and kernel_class == KernelClass.MATMUL and facts.precision in _SIXTEEN_BITS:
        fix += " This GPU also has FP8, if the accuracy holds."
    return fix


def _how_to_profile(evidence: Evidence, op: int, name: str, variants: Mask) -> str:
    work = evidence.kernel_work
    if work.on_amd:
        words = ["rocprof-compute", "profile", "-n", "kernel", "-k", name.partition("<")[0], "--", "PROGRAM"]
        return f"To see what limits it: {shlex.join(words)}"
    # Launches before the scored time are likely to be the warm-up.
    earlier = slice(evidence.load.timeline.rows.start, evidence.load.rows.start)
    same_process = evidence.ops.pid[earlier] == evidence.ops.pid[op]
    skipped = int(np.count_nonzero(variants[work.classes.variant[earlier]] & same_process))
    words = ["ncu", "--set", "full"]
    if "<" in name or "::" in name:
        words += ["--kernel-name-base", "demangled"]
    words += ["-k", f"regex:{search_pattern(evidence.ops.names[evidence.ops.name[op]])}"]
    if skipped:
        words += ["-s", str(skipped)]
    words += ["-c", str(_LAUNCHES_TO_PROFILE), "-o", "kernel", "PROGRAM"]
    return f"To see what limits it: {shlex.join(words)}"
