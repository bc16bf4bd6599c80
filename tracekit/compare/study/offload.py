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
from tracekit.schema.vocabulary import HOST_LABELS

# A GPU that is no more than this much faster is not worth the trouble.
_WORTHWHILE = 1.05


def compare_paths(candidates: list[StudyRun], runs: Mapping[str, AnyRun], plan: Plan) -> Offload | None:
    sizes = []
    for cpu in (one for one in candidates if one.path == "cpu"):
        size = cpu.parameters.get(plan.vary or "")
        rivals = [one for one in candidates if one.path == "gpu" and one.parameters.get(plan.vary or "") == size]
        if rivals:
            gpu = min(rivals, key=lambda one: (not one.passes, one.latency_mean_ns or math.inf))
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
    terms, overheads = gpu.terms_ns or {}, {}
    if terms and compute_ns and cpu.latency_mean_ns:
        overheads = {term: time for term, time in terms.items() if term not in ("kernel", *HOST_LABELS)}
        overheads["host"] = round(sum(terms[term] for term in HOST_LABELS) - (cpu.latency_mean_ns - compute_ns))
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
        overheads_ns=dict(
            sorted(((term, time) for term, time in overheads.items() if time), key=lambda item: -item[1])
        ),
        verdict="undecided",
        reason="",
    )
    lacking = [
        f"{one.name}: {claim.evidence}"
        for one in (cpu, gpu)
        for claim in one.claims
        if claim.status == "missing_evidence"
    ]
    if lacking or found.end_to_end_speedup is None:
        found.reason = " ".join(lacking) or "A run has no completed request."
        return found
    offload = gpu.passes if gpu.passes != cpu.passes else found.end_to_end_speedup >= _WORTHWHILE
    found.verdict, found.reason = "offload" if offload else "stay_on_cpu", _reason(found)
    if not (gpu.passes and cpu.passes):
        found.reason += (
            f" {'Only the GPU' if gpu.passes else 'Only the CPU' if cpu.passes else 'Neither'} meets the objective."
        )
    return found


def _reason(one: Size) -> str:
    assert one.end_to_end_speedup
    times = f"{duration(one.gpu_ns)} against {duration(one.cpu_ns)}"
    whole = "gets slower" if one.end_to_end_speedup < 1 else f"gets {significant(one.end_to_end_speedup)} times as fast"
    if one.kernel_speedup is None:
        return f"On the GPU the request {whole}: {times}."
    link = "yet" if one.kernel_speedup > _WORTHWHILE > one.end_to_end_speedup else "and"
    sentence = (
        f"{duration(one.cpu_compute_ns)} of CPU computation becomes a {duration(one.kernel_ns)} kernel, {link} "
        f"the request {whole}: {times}."
    )
    total = sum(time for time in one.overheads_ns.values() if time > 0)
    listed = ", ".join(f"{term} {duration(time)}" for term, time in one.overheads_ns.items() if 20 * time >= total)
    return (
        f"{sentence} {'The gain goes to' if link == 'yet' else 'The GPU path adds'} {listed}." if listed else sentence
    )


def _crossovers(sizes: list[Size], key: str) -> Iterator[Crossover]:
    """Costs grow as powers of the size, so both axes are interpolated in logarithms."""
    known = sorted(
        (one.size, math.log(value))
        for one in sizes
        if isinstance(one.size, int | float) and one.size > 0 and (value := getattr(one, key))
    )
    for (small, before), (large, after) in itertools.pairwise(known):
        if (before > 0) != (after > 0):
            yield Crossover(small * (large / small) ** (before / (before - after)), [small, large], after > 0)
