"""Whether two sets of runs can be compared at all, what differs between them, and which figures may gate."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from statistics import median

from tracekit.core.ratios import ratio
from tracekit.core.units import counted, percent, significant
from tracekit.schema.notices import Notice
from tracekit.schema.summary import Summary
from tracekit.trace.presets import PRESETS

LEAST_REQUESTS = 10
_LEAST_FOR_P95 = 100
_SAME_PERIOD = (0.75, 1 / 0.75)
_PAUSED_SHARE, _DEEP_QUEUE_SHARE, _OTHER_WORK = 0.1, 0.2, 0.1
_WAITS_FOR_WORK = r"(?i)wait|idle|sleep|poll|recv|accept|dequeue"

Runs = Sequence[Summary]


def why_failed(run: Summary) -> str | None:
    """Ranges alone still time a program that used no GPU. Any other capture without device work has failed."""
    diagnosis = run.capture.diagnosis
    if diagnosis and (diagnosis.code != "cuda_not_traced" or run.requests.source == "capture"):
        return f"{run.capture.file} is a failed capture. {diagnosis.found} {diagnosis.cause}"
    return None


def _why_too_short(run: Summary) -> str | None:
    if run.requests.count >= LEAST_REQUESTS:
        return None
    return (
        f"{run.capture.file} has {counted(run.requests.count, run.requests.unit)} in its statistics, and a "
        f"verdict needs "
        f"{LEAST_REQUESTS}. Record a longer run, or choose other ranges with --request."
    )


def obstacles(runs: Runs) -> Iterator[str]:
    yield from dict.fromkeys(reason for run in runs if (reason := why_failed(run) or _why_too_short(run)))
    for other in runs[1:]:
        if bool(other.devices) != bool(runs[0].devices):
            yield "Only some of the captures have device work, so the others may have failed. Record them alike."
            return
        if not _same_unit(runs[0], other):
            yield (
                f"The units of work differ: {unit_of(runs[0])} in {runs[0].capture.file}, and {unit_of(other)} in "
                f"{other.capture.file}. Name the same ranges in both with --request, or record both with them."
            )
            return


def unit_of(run: Summary) -> str:
    requests = run.requests
    if requests.source == "nvtx":
        return f"the ranges '{requests.pattern}'"
    if requests.source == "period" and requests.period:
        return f"a period of {counted(requests.period.operations, 'operation')}"
    return "logged requests" if requests.source == "log" else "the whole capture"


def _per_request(run: Summary, column: str) -> dict[str, float]:
    work = run.series.work
    return {one.name: sum(getattr(one, column) or ()) / sum(work.requests) for one in work.operations}


def _same_unit(one: Summary, other: Summary) -> bool:
    ours, theirs = one.requests, other.requests
    if ours.source != theirs.source:
        return False
    if ours.source == "nvtx":
        return ours.pattern == theirs.pattern or (ours.family, ours.unit) == (theirs.family, theirs.unit)
    if ours.source == "period" and ours.count and theirs.count:
        # A period has no name. If one side's were a layer and the other's a step, shared kernels would show it.
        before, after = _per_request(one, "calls"), _per_request(other, "calls")
        kernels = {each.name for each in one.series.work.operations if each.bytes is None} or set(before)
        ratios = [after[name] / before[name] for name in kernels & after.keys()]
        return bool(ratios) and _SAME_PERIOD[0] <= median(ratios) <= _SAME_PERIOD[1]
    return True


_FACTS: dict[str, tuple[str, Callable[[Summary], Hashable]]] = {
    "gpu_differs": ("GPU", lambda run: " + ".join(sorted(one.name or "unnamed" for one in run.devices)) or None),
    "driver_differs": ("driver", lambda run: run.capture.driver_version),
    "profiler_differs": ("version of nsys", lambda run: run.capture.exporter_version),
    "selection_differs": ("selection", lambda run: run.selection or "everything"),
    "simulated_differs": ("origin", lambda run: "simulated" if run.capture.simulated else "recorded"),
    "boundary_differs": ("energy boundary", lambda run: run.energy and run.energy.boundary),
}


def _batch_size(run: Summary) -> float:
    batches, phases = run.requests.batches, run.requests.phases
    named = ratio(sum(one.members for one in phases), sum(one.count for one in phases))
    return (batches.size.mean if batches else named) or 0


def differences(base: Runs, new: Runs) -> Iterator[Notice]:
    for code, (what, fact) in _FACTS.items():
        before, after = (sorted({str(value) for run in side if (value := fact(run))}) for side in (base, new))
        if before and after and len({*before, *after}) > 1:
            yield Notice(code, f"The {what} differs: {' or '.join(before)}, then {' or '.join(after)}.")
    amounts: dict[str, Callable[[Summary], float]] = {
        "operations per request": lambda run: sum(_per_request(run, "calls").values()),
        "megabytes moved per request": lambda run: sum(_per_request(run, "bytes").values()) / 1e6,
        "requests per batch": _batch_size,
        "ranks": lambda run: len(run.requests.ranks.each) if run.requests.ranks else 1,
    }
    moved = []
    for what, amount in amounts.items():
        old, now = (median(map(amount, side)) for side in (base, new))
        if abs(now - old) > _OTHER_WORK * old:
            moved.append(f"{what} go from {significant(old)} to {significant(now)}")
    if moved:
        yield Notice("work_differs", f"The work differs: {'; '.join(moved)}.")
    for run in (*base, *new):
        for warning in run.warnings:
            if warning.code in ("low_ownership", "ranges_do_not_launch", "stuck_sensor", "failures_after_capture"):
                yield Notice(warning.code, f"{run.capture.file}: {warning.message}")


def why_cycle_cannot_gate(runs: Runs) -> str | None:
    if any(run.requests.batches or run.requests.source == "log" for run in runs):
        return "arrivals set it"
    paused = max(map(_share_waiting_for_work, runs))
    return f"arrivals may set it: no request is open for {percent(paused)} of the run" if paused else None


def _share_waiting_for_work(run: Summary) -> float:
    """Outside a server, a step follows the last at once. A pause in a range such as data loading is self-made."""
    requests, site = run.requests, next(iter(run.host_sites), None)
    paused = 1 - run.series.open_ns / max(requests.elapsed_ns or 0, 1)
    serves = any(preset.continuous and preset.stack == requests.stack for preset in PRESETS)
    if (requests.unit == "step" and not serves) or paused < _PAUSED_SHARE:
        return 0
    if site and site.name:
        return paused * bool(re.search(_WAITS_FOR_WORK, site.name))
    asleep = site and 2 * sum(call.time_ns for call in site.os_calls if call.category == "os_call") > site.time_ns
    return paused * bool(requests.unit == "request" or asleep)


def runs_ahead(run: Summary) -> bool:
    requests = run.requests
    return requests.unit == "step" and requests.terms_ns["queue"] >= _DEEP_QUEUE_SHARE * max(
        requests.groups.all.latency_ns, 1
    )


def why_latency_cannot_gate(runs: Runs, percentile: int, cycle_gates: bool) -> str | None:
    if len({run.requests.scope for run in runs if run.requests.source == "nvtx" and not run.requests.batches}) > 1:
        return "only some runs' ranges were widened; set --scope"
    if cycle_gates and any(map(runs_ahead, runs)):
        return "it mostly shows how far the host runs ahead"
    if percentile > 50 and min(run.requests.count for run in runs) < _LEAST_FOR_P95:
        return f"it needs {_LEAST_FOR_P95} requests"
    return None
