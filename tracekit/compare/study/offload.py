"""CPU against GPU at each input size, over the whole path."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tracekit.compare.study.frontier import energy_compares
from tracekit.core.errors import UsageError
from tracekit.core.ratios import ratio
from tracekit.core.units import duration, significant
from tracekit.options.study import Plan
from tracekit.schema.study import Crossover, Offload, Size, StudyRun
from tracekit.schema.summary import AnyRun, Summary
from tracekit.schema.vocabulary import HOST_LABELS, word

# A GPU that is no more than this much faster is not worth the trouble.
_WORTHWHILE = 1.05
# A smaller share of what the GPU path adds is not worth naming.
_LEAST_OVERHEAD_SHARE = 0.05


def compare_paths(candidates: list[StudyRun], runs: Mapping[str, AnyRun], plan: Plan) -> Offload | None:
    sizes = []
    for cpu in (run for run in candidates if run.path == "cpu"):
        size = cpu.parameters.get(plan.vary or "")
        rivals = [run for run in candidates if run.path == "gpu" and run.parameters.get(plan.vary or "") == size]
        if rivals:
            gpu = min(rivals, key=lambda run: (not run.passes, run.latency_mean_ns or math.inf))
            sizes.append(_size(size, cpu, gpu, _compute_ns(cpu, runs[cpu.name], plan)))
    if not sizes:
        return None
    return Offload(sizes, *(list(_crossovers(sizes, key)) for key in ("end_to_end_speedup", "energy_ratio")))


def _compute_ns(cpu: StudyRun, run: AnyRun, plan: Plan) -> float | None:
    """The part of the CPU's request that the kernels replace: the ranges named by `compute`, or else all of it."""
    if not plan.compute or not isinstance(run, Summary) or not cpu.latency_mean_ns:
        return cpu.latency_mean_ns
    shares = [share for listed in run.requests.groups.all.details.values() for share in listed]
    time = sum(share.time_ns for share in shares if re.fullmatch(plan.compute, share.name))
    if not time:
        names = ", ".join(dict.fromkeys(share.name for share in shares))
        raise UsageError(f"{plan.file}: compute matches no part of the run {cpu.name!r}. Choose from {names}.")
    return time / run.requests.count


def _size(size: Any, cpu: StudyRun, gpu: StudyRun, compute_ns: float | None) -> Size:
    terms = gpu.terms_ns or {}
    overheads = {}
    if terms and compute_ns and cpu.latency_mean_ns:
        overheads = {term: time for term, time in terms.items() if term not in ("kernel", *HOST_LABELS)}
        overheads["host"] = round(sum(terms.get(term, 0) for term in HOST_LABELS) - (cpu.latency_mean_ns - compute_ns))
    largest_first = sorted(overheads.items(), key=lambda item: -item[1])
    found = Size(
        size=size,
        cpu=cpu.name,
        gpu=gpu.name,
        cpu_ns=cpu.latency_mean_ns,
        gpu_ns=gpu.latency_mean_ns,
        cpu_compute_ns=compute_ns,
        kernel_ns=terms.get("kernel"),
        kernel_speedup=ratio(compute_ns, terms.get("kernel")),
        end_to_end_speedup=ratio(cpu.latency_mean_ns, gpu.latency_mean_ns),
        energy_ratio=ratio(cpu.joules_per_success, gpu.joules_per_success) if energy_compares([cpu, gpu]) else None,
        overheads_ns={term: time for term, time in largest_first if time},
        verdict="undecided",
        reason="",
    )
    lacking = [
        f"{run.name}: {claim.evidence}"
        for run in (cpu, gpu)
        for claim in run.claims
        if claim.status == "missing_evidence"
    ]
    if lacking or found.end_to_end_speedup is None:
        found.reason = " ".join(lacking) or "A run has no completed request."
        return found
    offload = gpu.passes if gpu.passes != cpu.passes else found.end_to_end_speedup >= _WORTHWHILE
    found.verdict = "offload" if offload else "stay_on_cpu"
    found.reason = _reason(found)
    if not (gpu.passes and cpu.passes):
        who = "Only the GPU" if gpu.passes else "Only the CPU" if cpu.passes else "Neither"
        found.reason += f" {who} meets the objective."
    return found


def _reason(size: Size) -> str:
    assert size.end_to_end_speedup
    times = f"{duration(size.gpu_ns)} against {duration(size.cpu_ns)}"
    speedup = size.end_to_end_speedup
    whole = "gets slower" if speedup < 1 else f"gets {significant(speedup)} times as fast"
    if size.kernel_speedup is None:
        return f"On the GPU the request {whole}: {times}."
    link = "yet" if size.kernel_speedup > _WORTHWHILE > size.end_to_end_speedup else "and"
    sentence = (
        f"{duration(size.cpu_compute_ns)} of CPU computation becomes a {duration(size.kernel_ns)} kernel, {link} "
        f"the request {whole}: {times}."
    )
    total = sum(time for time in size.overheads_ns.values() if time > 0)
    large = {term: time for term, time in size.overheads_ns.items() if time >= _LEAST_OVERHEAD_SHARE * total}
    listed = ", ".join(f"{word(term)} {duration(time)}" for term, time in large.items())
    lead = "The gain goes to" if link == "yet" else "The GPU path adds"
    return f"{sentence} {lead} {listed}." if listed else sentence


def _crossovers(sizes: list[Size], key: str) -> Iterator[Crossover]:
    """Costs grow as powers of the size, so both axes are interpolated in logarithms."""
    known = sorted(
        (size.size, math.log(value))
        for size in sizes
        if isinstance(size.size, int | float) and size.size > 0 and (value := getattr(size, key))
    )
    for (small, before), (large, after) in itertools.pairwise(known):
        if (before > 0) != (after > 0):
            yield Crossover(small * (large / small) ** (before / (before - after)), [small, large], after > 0)
