"""A device's peaks: declared, else measured by the profiler, else from its data sheet."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from tracekit.analysis.roofline.data_sheets import DataSheet, data_sheet
from tracekit.options.options import Options
from tracekit.trace.counters import Counted

# Fused multiply-adds per cycle and multiprocessor, by compute capability. docs/roofline.md gives the sources.
_LANES = {
    "fp32": dict.fromkeys((60, 70, 72, 75, 80), 64)
    | dict.fromkeys((61, 62, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121), 128),
    "fp64": {60: 32, 61: 4, 70: 32, 80: 32, 86: 2, 90: 64},
}
_OPERATIONS_PER_LANE = 2


class Peak(NamedTuple):
    per_s: float
    source: Literal["declared", "measured", "data sheet"]


def _sheet(kernel: Counted, facts: Mapping[str, Any]) -> DataSheet | None:
    return data_sheet(kernel.device or facts.get("name"), kernel.facts.get("sm_count") or facts.get("sm_count"))


def peak_compute(kernel: Counted, precision: str, facts: Mapping[str, Any], options: Options) -> Peak | None:
    """`facts` are those of the capture's device."""
    declared = dict(options.peak_compute)
    if rate := declared.get(precision) or declared.get(""):
        return Peak(rate, "declared")
    if precision in kernel.peaks:
        return Peak(kernel.peaks[precision], "measured")
    # The profiler's clock comes first, since its timing goes with it.
    known = {**facts, **kernel.facts}
    capability = 10 * (known.get("compute_major") or 0) + (known.get("compute_minor") or 0)
    lanes = _LANES.get(precision, {}).get(capability, 0)
    rated: float = _OPERATIONS_PER_LANE * lanes * (known.get("sm_count") or 0) * (known.get("clock_hz") or 0)
    if not rated and (sheet := _sheet(kernel, facts)):
        rated = sheet.operations_per_s.get(precision, 0)
    return Peak(rated, "data sheet") if rated else None


def peak_bandwidth(kernel: Counted, facts: Mapping[str, Any], options: Options) -> Peak | None:
    if options.peak_bandwidth:
        return Peak(options.peak_bandwidth, "declared")
    if kernel.peak_bytes_per_s:
        return Peak(kernel.peak_bytes_per_s, "measured")
    # What a capture says of an integrated GPU's memory is well under what its kernels reach.
    if facts.get("memory_bytes_per_s") and facts.get("link") != "integrated":
        return Peak(facts["memory_bytes_per_s"], "data sheet")
    sheet = _sheet(kernel, facts)
    return Peak(sheet.bytes_per_s, "data sheet") if sheet else None
