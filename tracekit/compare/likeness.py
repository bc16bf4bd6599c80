"""Whether two sets of runs can be compared at all, and what differs between them besides their speed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from statistics import median

from tracekit.compare.operations import identity
from tracekit.compare.trust import left_out, why_failed, why_too_short, why_untrusted
from tracekit.core.ratios import ratio
from tracekit.core.units import counted, significant
from tracekit.schema.energy import BOUNDARY_NAMES
from tracekit.schema.notices import Notice
from tracekit.schema.summary import AnyRun, Summary

# Two periods are one unit of work if the kernels that they share run about as often in each.
_LEAST_CALL_RATIO = 0.75
# A larger change in the amount of work is worth a warning.
_OTHER_WORK_SHARE = 0.1
# Medians hardly feel this share of units coming or going, such as a short warm-up.
_MOST_SET_ASIDE_SHARE = 0.1
# A run's own warnings that also qualify a comparison.
_PASSED_ON = ("low_ownership", "ranges_do_not_launch", "stuck_sensor", "failures_after_capture", "damaged_records")

Runs = Sequence[Summary]


def obstacles(runs: Runs) -> Iterator[str]:
    """The reasons why there can be no verdict."""
    reasons = (why_failed(run) or why_untrusted(run) or why_too_short(run) for run in runs)
    yield from dict.fromkeys(filter(None, reasons))
    for other in runs[1:]:
        if reason := _why_unlike(runs[0], other):
            yield reason
            return


def _why_unlike(first: Summary, other: Summary) -> str | None:
    if bool(other.devices) != bool(first.devices):
        return "Only some of the captures have GPU work, so the others may have failed. Record them alike."
    if same_unit(first, other):
        return _why_counted_differently(first, other) or _why_counted_differently(other, first)
    remedy = "Name the same ranges in both with --request, or record both with them."
    if first.method != other.method:
        remedy = "Different versions of tracekit chose them. Give the newer run's capture in place of its summary."
    return (
        f"The units of work differ: {unit_of(first)} in {first.capture.file}, and {unit_of(other)} in "
        f"{other.capture.file}. {remedy}"
    )


def _why_counted_differently(old: Summary, other: Summary) -> str | None:
    """The first method counted every unit. Later ones set some aside, unless they are told to follow a baseline."""
    if old.method != 1:
        return None
    set_aside = left_out(other, "no_work", "warm_up", "other_phase")
    if other.requests.source == "period":
        # Periods are only found in the chosen phase, so those of other phases are in no count of what was left out.
        elsewhere = sum(phase.repeats for phase in other.run_phases if not phase.chosen)
        set_aside += min(elsewhere, max(old.requests.count - other.requests.count - set_aside, 0))
    if set_aside <= _MOST_SET_ASIDE_SHARE * other.requests.count:
        return None
    return (
        f"The summary of {other.capture.file} leaves out {counted(set_aside, other.requests.unit)} that the older "
        f"tracekit behind {old.capture.file} may have counted. Give the capture in place of that summary."
    )


def unit_of(run: Summary) -> str:
    requests = run.requests
    if requests.source == "nvtx":
        return f"the ranges '{requests.pattern}'"
    if requests.source == "period" and requests.period:
        return f"a period of {counted(requests.period.operations, 'operation')}"
    return "logged requests" if requests.source == "log" else "the whole capture"


def _per_unit(run: Summary, column: str) -> dict[str, float]:
    """A column of the run's work, such as `calls`, by operation."""
    work = run.series.work
    units = sum(work.requests)
    return {operation.name: sum(getattr(operation, column) or ()) / units for operation in work.operations}


def same_unit(first: Summary, other: Summary) -> bool:
    ours, theirs = first.requests, other.requests
    if ours.source != theirs.source:
        return False
    if ours.source == "nvtx":
        return ours.pattern == theirs.pattern or (ours.family, ours.unit) == (theirs.family, theirs.unit)
    if ours.source == "period" and ours.count and theirs.count:
        return _same_period(first, other)
    return True


def _same_period(first: Summary, other: Summary) -> bool:
    """A period has no name. If one run's were a layer and the other's a step, the kernels in both would show it."""
    before, after = _calls_by_identity(first), _calls_by_identity(other)
    ratios = [after[name] / before[name] for name in before.keys() & after.keys()]
    return bool(ratios) and _LEAST_CALL_RATIO <= median(ratios) <= 1 / _LEAST_CALL_RATIO


def _calls_by_identity(run: Summary) -> dict[str, float]:
    """Calls per unit of each kernel or, in a run that has none, of each copy."""
    work = run.series.work
    kernels = [operation for operation in work.operations if operation.bytes is None]
    calls: dict[str, float] = defaultdict(float)
    for operation in kernels or work.operations:
        calls[identity(operation.name)] += sum(operation.calls) / sum(work.requests)
    return calls


def gpus_of(run: Summary) -> str | None:
    return " + ".join(sorted(device.name or "unnamed" for device in run.devices)) or None


def energy_boundaries(runs: Sequence[AnyRun]) -> set[str]:
    """The distinct boundaries. The first release said `gpu` where a log does not tell, so `unknown` goes with that."""
    boundaries: set[str] = {run.energy.boundary for run in runs if run.energy}
    return boundaries - {"unknown"} if "gpu" in boundaries else boundaries


def parts_split_differently(runs: Runs) -> set[str]:
    """The terms, and parts of the cycle, whose meaning differs between the runs. Their changes are tracekit's own."""
    names = [run.requests.terms_ns.keys() for run in runs]
    if any(own != names[0] for own in names):
        # A term that only some runs have was cut out of the others, and nothing says which.
        return set().union(*names)
    kinds: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        for operation in run.series.work.operations:
            kinds[operation.name].add(operation.kind)
    return {kind for own in kinds.values() if len(own) > 1 for kind in own}


_FACTS: dict[str, tuple[str, Callable[[Summary], Hashable]]] = {
    "gpu_differs": ("GPU", gpus_of),
    "driver_differs": ("driver", lambda run: run.capture.driver_version),
    "profiler_differs": ("profiler's version", lambda run: run.capture.exporter_version),
    "selection_differs": ("selection", lambda run: run.selection or "everything"),
    "simulated_differs": ("origin", lambda run: "simulated" if run.capture.simulated else "recorded"),
}


def _batch_size(run: Summary) -> float:
    batches, phases = run.requests.batches, run.requests.phases
    stated = ratio(sum(phase.members for phase in phases), sum(phase.count for phase in phases))
    return (batches.size.mean if batches else stated) or 0


_AMOUNTS: dict[str, Callable[[Summary], float]] = {
    "operations per {unit}": lambda run: sum(_per_unit(run, "calls").values()),
    "megabytes moved per {unit}": lambda run: sum(_per_unit(run, "bytes").values()) / 1e6,
    "requests per batch": _batch_size,
    "ranks": lambda run: len(run.requests.ranks.each) if run.requests.ranks else 1,
}


def method_notices(runs: Sequence[AnyRun]) -> Iterator[Notice]:
    methods = sorted({run.method for run in runs})
    if len(methods) > 1:
        yield Notice(
            "method_differs",
            f"Different versions of tracekit worked out these runs (methods {' and '.join(map(str, methods))}). Their "
            "times compare, but less can be said about what moved. Save the older run's summary again.",
        )


def differences(base: Runs, new: Runs) -> Iterator[Notice]:
    runs = [*base, *new]
    yield from method_notices(runs)
    for code, (what, fact) in _FACTS.items():
        before, after = (sorted({str(value) for run in side if (value := fact(run))}) for side in (base, new))
        if before and after and len({*before, *after}) > 1:
            yield Notice(code, f"The {what} differs: {' or '.join(before)}, then {' or '.join(after)}.")
    if len(boundaries := energy_boundaries(runs)) > 1:
        listed = "; ".join(BOUNDARY_NAMES[boundary] for boundary in sorted(boundaries))
        yield Notice("boundary_differs", f"Energy is not compared, since the runs meter different things: {listed}.")
    if changes := list(_changed_amounts(base, new)):
        yield Notice("work_differs", f"The work differs: {'; '.join(changes)}.")
    for run in runs:
        for warning in run.warnings:
            if warning.code in _PASSED_ON:
                yield Notice(warning.code, f"{run.capture.file}: {warning.message}")


def _changed_amounts(base: Runs, new: Runs) -> Iterator[str]:
    for what, amount in _AMOUNTS.items():
        before, after = (median(map(amount, side)) for side in (base, new))
        if abs(after - before) > _OTHER_WORK_SHARE * before:
            yield f"{what.format(unit=base[0].requests.unit)} go from {significant(before)} to {significant(after)}"
