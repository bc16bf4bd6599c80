"""A device's peaks: declared, else measured by the profiler, else from its data sheet."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from tracekit.options.options import Options
from tracekit.trace.counters import Counted

# Fused multiply-adds per cycle and multiprocessor, by compute capability. docs/roofline.md gives the sources.
_FP32_LANES = dict.fromkeys((60, 70, 72, 75, 80), 64) | dict.fromkeys(
    (61, 62, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121), 128
)
_FP64_LANES = {60: 32, 61: 4, 70: 32, 80: 32, 86: 2, 90: 64}


class Peak(NamedTuple):
    per_s: float
    source: Literal["declared", "measured", "data sheet"]


def peak_compute(kernel: Counted, precision: str, facts: Mapping[str, Any], options: Options) -> Peak | None:
    declared = dict(options.peak_compute)
    if rate := declared.get(precision) or declared.get(""):
        return Peak(rate, "declared")
    if precision in kernel.peaks:
        return Peak(kernel.peaks[precision], "measured")
    # The profiler's clock comes first, since its timing goes with it.
    known = {**facts, **kernel.facts}
    capability = 10 * (known.get("compute_major") or 0) + (known.get("compute_minor") or 0)
    lanes = {"fp32": _FP32_LANES, "fp64": _FP64_LANES}.get(precision, {}).get(capability, 0)
    rated = 2 * lanes * (known.get("sm_count") or 0) * (known.get("clock_hz") or 0)
    return Peak(rated, "data sheet") if rated else None


def peak_bandwidth(kernel: Counted, facts: Mapping[str, Any], options: Options) -> Peak | None:
    if options.peak_bandwidth:
        return Peak(options.peak_bandwidth, "declared")
    if kernel.peak_bytes_per_s:
        return Peak(kernel.peak_bytes_per_s, "measured")
    return Peak(facts["memory_bytes_per_s"], "data sheet") if facts.get("memory_bytes_per_s") else None
