"""Places one kernel under its roof."""

from collections.abc import Iterator, Mapping
from typing import Any

from tracekit.analysis.formulas import roof_of
from tracekit.analysis.roofline.launches import Entry
from tracekit.analysis.roofline.peaks import Peak, peak_bandwidth, peak_compute
from tracekit.core.ratios import ratio
from tracekit.core.units import SECOND_NS, percent
from tracekit.options.options import Options
from tracekit.schema.roofline import KernelRoof

# Counters and clocks are a little rough. Further above the roof than this, an input is wrong.
MOST_FRACTION = 1.05
# Fixed clocks and cold caches seldom explain times that differ by more than this factor.
OTHER_WORK_FACTOR = 3
# No kernel gets much more of the memory's peak than 90%, so from this share on it is held by the memory.
_NEAR_MEMORY_PEAK = 0.75
# Multiprocessors that are this busy are not waiting, whatever the roofline says.
_BUSY_SM = 0.6


def place(entry: Entry, options: Options) -> KernelRoof:
    counted, declared = entry.counted, entry.declared
    facts = entry.launched.facts if entry.launched else {}
    precision, operations = _work(entry, facts, options)
    moved = counted.dram_bytes if declared is None or declared.bytes is None else declared.bytes
    # The time in which those amounts are done.
    time = SECOND_NS if counted.per_second else counted.duration_ns
    seconds = time and time / SECOND_NS
    unclear = operations is not None and precision is None and counted.precision_unclear
    compute = peak_compute(counted, "" if unclear else precision or "fp32", facts, options)
    memory = peak_bandwidth(counted, facts, options)
    wanted_peak = "a precision (--counts)" if unclear else f"a peak for {precision or 'fp32'} (--peak-compute)"
    has_no_amounts = operations is None and moved is None
    needs = (
        (counted.duration_ns if has_no_amounts else time, counted.missing.get("duration") or ["a duration"]),
        (operations, counted.missing.get("operations") or ["operations (--counts)"]),
        (moved, counted.missing.get("bytes") or ["bytes (--counts)"]),
        (compute, [wanted_peak]),
        (memory, ["a peak bandwidth (--peak-bandwidth)"]),
    )
    kernel = KernelRoof(
        name=counted.name,
        operator=entry.operator,
        grid=list(counted.shape[:3]) if counted.shape else None,
        block=list(counted.shape[3:]) if counted.shape else None,
        launches=counted.launches,
        counts="shapes" if entry.operator else "declared" if declared else "measured",
        precision=precision,
        duration_ns=counted.duration_ns,
        operations=None if counted.per_second else operations,
        bytes=None if counted.per_second else moved,
        operations_per_s=ratio(operations, seconds),
        bytes_per_s=ratio(moved, seconds),
        intensity=ratio(operations, moved),
        intensity_l2=ratio(operations, counted.cache_bytes.get("l2")),
        intensity_l1=ratio(operations, counted.cache_bytes.get("l1")),
        peak_operations_per_s=compute.per_s if compute else None,
        peak_operations_source=compute.source if compute else None,
        peak_bytes_per_s=memory.per_s if memory else None,
        peak_bytes_source=memory.source if memory else None,
        occupancy=counted.busy.get("occupancy"),
        missing=[lacking for value, wanted in needs if value is None for lacking in wanted],
        notes=list(counted.notes),
    )
    _set_bound(kernel, compute, memory)
    kernel.notes += _remarks(entry, kernel)
    return kernel


def _work(entry: Entry, facts: Mapping[str, Any], options: Options) -> tuple[str | None, float | None]:
    """The precision that needs most time at its peak, with its operations."""
    counts, declared = entry.counted.operations or {}, entry.declared
    peaks = {name: peak_compute(entry.counted, name, facts, options) for name, count in counts.items() if count}
    weights = {name: counts[name] / (peak.per_s if peak and all(peaks.values()) else 1) for name, peak in peaks.items()}
    precision = max(weights, key=weights.__getitem__, default=None)
    if declared and declared.operations is not None:
        usual = None if entry.counted.precision_unclear else "fp32"
        return declared.precision or precision or usual, declared.operations
    if precision is None:
        return None, 0 if counts else None
    return precision or None, counts[precision]


def _set_bound(kernel: KernelRoof, compute: Peak | None, memory: Peak | None) -> None:
    if kernel.bytes_per_s is None or memory is None:
        return
    if kernel.operations_per_s is not None and compute:
        # The work of one second, against the time that the roof allows for it.
        roof = roof_of(kernel.operations_per_s, kernel.bytes_per_s, compute.per_s, memory.per_s)
        kernel.ridge = roof.ridge
        kernel.bound = roof.bound_at(SECOND_NS)
        kernel.fraction_of_roof = roof.least_ns / SECOND_NS
    elif kernel.bytes_per_s >= _NEAR_MEMORY_PEAK * memory.per_s:
        kernel.bound = "memory"
        kernel.fraction_of_roof = kernel.bytes_per_s / memory.per_s
    if (kernel.fraction_of_roof or 0) > MOST_FRACTION:
        kernel.bound = None


def _remarks(entry: Entry, kernel: KernelRoof) -> Iterator[str]:
    counted = entry.counted
    if (kernel.fraction_of_roof or 0) > MOST_FRACTION and entry.operator:
        yield "It runs above its roof: its data is in the cache, or its algorithm needs fewer operations than these."
    elif (kernel.fraction_of_roof or 0) > MOST_FRACTION:
        yield "It runs above its roof, so a count, the precision or a peak is wrong."
    if counted.spread > OTHER_WORK_FACTOR:
        yield (
            f"Its launches differ {counted.spread:.0f}-fold in time, so their mean may describe none of them. Profile "
            "one with --launch-skip and --launch-count."
        )
    if kernel.bound == "latency" and counted.busy.get("sm", 0) >= _BUSY_SM:
        yield (
            f"Its multiprocessors are {percent(counted.busy['sm'])} busy, with work that is not counted here, "
            "such as integer or load instructions."
        )
