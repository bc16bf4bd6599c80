"""A run's time per unit of work, by name: what a diff and a trend compare to say what moved."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tracekit.compare.operations import identity
from tracekit.schema.kernels import NO_RANGE, OTHER_RANGES
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import HOST_LABELS, Kind

# A range is named by its path from the outermost one. Any other name is a path of one.
NamePath = tuple[str, ...]
# A range with this share of the kernel time is around all of it, but for stray launches.
_NEARLY_ALL = 0.95
_COMPUTING_KINDS = (Kind.KERNEL.label, Kind.COMMUNICATION.label)


class Ledger(NamedTuple):
    """Nanoseconds per unit of work. A summary lists only the largest, so any other name may have `unlisted_ns`."""

    times: dict[NamePath, float]
    unlisted_ns: float = 0


class Ledgers(NamedTuple):
    """The ledgers of one run. A ledger is None where the summary does not hold it."""

    method: int
    # The mean time from one unit to the next, or a unit's latency if that is less.
    unit_ns: float
    kernels: Ledger | None
    classes: Ledger | None
    ranges: Ledger | None
    # The wide ranges in which the host left the GPU idle, inside the units or between them.
    host_sites: Ledger | None
    # The innermost calls, ranges and functions behind the units' host terms.
    host_details: Ledger | None


def ledgers_of(run: Summary) -> Ledgers:
    requests = run.requests
    return Ledgers(
        method=run.method,
        unit_ns=min(filter(None, [requests.cycle_ns.mean, requests.latency_ns.mean]), default=0),
        kernels=_kernels(run),
        classes=_classes(run),
        ranges=_ranges(run),
        host_sites=_host_sites(run),
        host_details=_host_details(run),
    )


def unit_count(run: Summary) -> float | None:
    """What to divide the times by range and class by. None in a summary that is too old to hold them."""
    if run.kernels.units is None:
        return None
    # As for kernels and terms, a batch's time is shared among its requests.
    return sum(run.series.work.requests) or run.kernels.units


def kernel_times(run: Summary) -> dict[str, float]:
    """Each kernel's time per unit of work, by full name. A step counts once for each of its ranks."""
    units = sum(run.series.work.requests)
    kernels = (operation for operation in run.series.work.operations if operation.kind in _COMPUTING_KINDS)
    return {kernel.name: sum(kernel.time_ns) / units for kernel in kernels}


def _kernels(run: Summary) -> Ledger | None:
    by_name = kernel_times(run)
    if not by_name:
        return None
    times: dict[NamePath, float] = defaultdict(float)
    for name, time in by_name.items():
        times[identity(name),] += time
    return Ledger(dict(times), min(by_name.values()) if run.series.work.unlisted else 0)


def _classes(run: Summary) -> Ledger | None:
    if not (units := unit_count(run)):
        return None
    return Ledger({(timing.name,): timing.counted_ns / units for timing in run.kernels.classes})


def _ranges(run: Summary) -> Ledger | None:
    if not (units := unit_count(run)):
        return None
    times: dict[NamePath, float] = defaultdict(float)
    unlisted_ns = 0.0
    folded_paths: dict[NamePath, NamePath] = {}
    for node in run.range_tree:
        label = node.path[-1]
        # A range that does not repeat, such as "Epoch 2", may have another number in the next run.
        name = re.sub(r"\d+", "#", label) if node.count == 1 and node.count < units else label
        path = folded_paths[tuple(node.path)] = (*folded_paths.get(tuple(node.path[:-1]), ()), name)
        if label == OTHER_RANGES:
            unlisted_ns = max(unlisted_ns, node.kernel_ns / units)
        elif label != NO_RANGE and node.kernel_ns:
            times[path] += node.kernel_ns / units
    return Ledger(dict(times), unlisted_ns) if times else None


def wrappers(times: Mapping[NamePath, float]) -> set[NamePath]:
    """The ranges that hold all the kernel time of those around them, and others inside: the epoch and the step, say."""
    most = max(times.values(), default=0)
    parents = {path[:-1] for path in times}
    return {path for path, time in times.items() if time >= _NEARLY_ALL * most and path in parents}


def _host_sites(run: Summary) -> Ledger:
    count = run.requests.count
    times: dict[NamePath, float] = {(site.name,): site.time_ns / count for site in run.host_sites if site.name}
    return Ledger(times, sum(site.time_ns for site in run.host_sites if not site.name) / count)


def _host_details(run: Summary) -> Ledger:
    count = run.requests.count
    times: dict[NamePath, float] = defaultdict(float)
    unlisted = 0.0
    for term in HOST_LABELS:
        shares = run.requests.groups.all.details.get(term, [])
        if any(share.category == "other" for share in shares):
            unlisted += min(share.time_ns for share in shares) / count
        for share in shares:
            if share.category not in ("other", "reason"):
                times[share.name,] += share.time_ns / count
    return Ledger(dict(times), unlisted)
