"""Places counted kernels under their roofs."""

import dataclasses
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.formulas import roof_of
from tracekit.analysis.roofline.joining import Joined, Launched, join_kernels
from tracekit.analysis.roofline.peaks import peak_bandwidth, peak_compute
from tracekit.core.ratios import per_second, ratio
from tracekit.core.units import duration, percent
from tracekit.core.version import VERSION
from tracekit.options.options import Options
from tracekit.schema.notices import Notice
from tracekit.schema.records import SCHEMA
from tracekit.schema.roofline import InCapture, KernelRoof, Link, Roofline, RooflineSummary
from tracekit.schema.vocabulary import TRANSFERS
from tracekit.trace.counters import Counted

# Counters and clocks are a little rough. Further above the roof than this, an input is wrong.
_MOST_FRACTION, _BUSY_SM = 1.05, 0.6
# Fixed clocks and cold caches seldom explain times that differ by more than this factor.
_OTHER_WORK = 3


def summarize_roofline(
    profiled: Sequence[Counted], options: Options, analysis: Analysis | None
) -> tuple[Roofline, list[Notice]]:
    joined = join_kernels(profiled, options.counts, analysis)
    kernels = [_place(one, options) for one in joined]
    for one, kernel in zip(joined, kernels, strict=True):
        if analysis and one.launched:
            kernel.capture = _in_capture(one.launched, kernel.fraction_of_roof, analysis)
            times = kernel.capture.mean_ns, kernel.duration_ns or kernel.capture.mean_ns
            if max(times) > _OTHER_WORK * min(times):
                kernel.capture.saving_ns = None
                kernel.notes.append(
                    f"It takes {duration(times[0])} in the capture and {duration(times[1])} under ncu, so no saving "
                    "is given. Profile the same sizes."
                )
    return Roofline(kernels, _link(kernels, options, analysis)), list(_warnings(joined, options, analysis))


def roofline_summary(profiled: Sequence[Counted], options: Options, analysis: Analysis | None) -> RooflineSummary:
    found, warnings = summarize_roofline(profiled, options, analysis)
    info = analysis.activity.trace.info if analysis else None
    capture = ["--capture", info.path] if info else []
    flags = dataclasses.replace(options, ncu=()).flags()
    return RooflineSummary(
        kernels=found.kernels,
        link=found.link,
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=f"tracekit roofline {shlex.join([*options.ncu, *capture])} {flags}".strip(),
        file=", ".join(Path(path).name for path in options.ncu or capture[1:]),
        simulated=bool(info and info.simulated),
        warnings=warnings,
    )


def _work(one: Joined, options: Options) -> tuple[str | None, float | None]:
    """The precision that needs most time at its peak, with its operations."""
    counted, declared, facts = one.counted.operations or {}, one.declared, one.launched.facts if one.launched else {}
    peaks = {name: peak_compute(one.counted, name, facts, options) for name, count in counted.items() if count}
    weights = {
        name: counted[name] / (peak.per_s if peak and all(peaks.values()) else 1) for name, peak in peaks.items()
    }
    precision = max(weights, key=weights.__getitem__, default=None)
    if declared and declared.operations is not None:
        usual = None if one.counted.precision_unclear else "fp32"
        return declared.precision or precision or usual, declared.operations
    return precision, counted[precision] if precision else 0 if counted else None


def _place(one: Joined, options: Options) -> KernelRoof:
    counted, declared, facts = one.counted, one.declared, one.launched.facts if one.launched else {}
    (precision, operations), time = _work(one, options), counted.duration_ns
    moved = counted.dram_bytes if declared is None or declared.bytes is None else declared.bytes
    unclear = operations is not None and precision is None and counted.precision_unclear
    compute = peak_compute(counted, "" if unclear else precision or "fp32", facts, options)
    memory = peak_bandwidth(counted, facts, options)
    wanted_peak = "a precision (--counts)" if unclear else f"a peak for {precision or 'fp32'} (--peak-compute)"
    needs = [
        (time, "gpu__time", "a duration"),
        (operations, "sm", "operations (--counts)"),
        (moved, "dram", "bytes (--counts)"),
        (compute, "-", wanted_peak),
        (memory, "-", "a peak bandwidth (--peak-bandwidth)"),
    ]
    kernel = KernelRoof(
        name=counted.name,
        grid=list(counted.shape[:3]) if counted.shape else None,
        block=list(counted.shape[3:]) if counted.shape else None,
        launches=counted.launches,
        counts="declared" if declared else "measured",
        precision=precision,
        duration_ns=time,
        operations=operations,
        bytes=moved,
        operations_per_s=ratio(operations, time and time / 1e9),
        bytes_per_s=ratio(moved, time and time / 1e9),
        intensity=ratio(operations, moved),
        intensity_l2=ratio(operations, counted.cache_bytes.get("l2")),
        intensity_l1=ratio(operations, counted.cache_bytes.get("l1")),
        peak_operations_per_s=compute.per_s if compute else None,
        peak_operations_source=compute.source if compute else None,
        peak_bytes_per_s=memory.per_s if memory else None,
        peak_bytes_source=memory.source if memory else None,
        occupancy=counted.busy.get("occupancy"),
        missing=[
            lacking
            for value, prefix, wanted in needs
            if value is None
            for lacking in [name for name in counted.missing if name.startswith(prefix)] or [wanted]
        ],
        notes=[one.note] if one.note else [],
    )
    if time and compute and memory and operations is not None and moved is not None:
        roof = roof_of(operations, moved, compute.per_s, memory.per_s)
        kernel.ridge, kernel.bound, kernel.fraction_of_roof = roof.ridge, roof.bound_at(time), roof.least_ns / time
        if roof.least_ns > _MOST_FRACTION * time:
            kernel.bound = None
            kernel.notes.append("It runs above its roof, so a count, the precision or a peak is wrong.")
    if counted.spread > _OTHER_WORK:
        kernel.notes.append(
            f"Its launches differ {counted.spread:.0f}-fold in time, so their mean may describe none of them. Profile "
            "one with --launch-skip and --launch-count."
        )
    if kernel.bound == "latency" and counted.busy.get("sm", 0) >= _BUSY_SM:
        kernel.notes.append(
            f"Its multiprocessors are {percent(counted.busy['sm'])} busy, with work that is not counted here, "
            f"such as integer or load instructions."
        )
    return kernel


def _in_capture(launched: Launched, fraction: float | None, analysis: Analysis) -> InCapture:
    everyone = analysis.groups.everyone
    each = launched.request_ns / max(int(everyone.sum()), 1)
    device_ns = sum(device.end - device.start for device in analysis.devices.selected.values())
    return InCapture(
        calls=launched.calls,
        mean_ns=round(launched.total_ns / launched.calls),
        device_share=launched.total_ns / max(device_ns, 1),
        request_share=launched.request_ns / max(int(analysis.latency[everyone].sum()), 1),
        per_request_ns=round(each),
        saving_ns=None if fraction is None or fraction > _MOST_FRACTION else round(each * max(1 - fraction, 0)),
    )


def _link(kernels: list[KernelRoof], options: Options, analysis: Analysis | None) -> Link | None:
    copies = (
        [row for row in analysis.copies.to_dicts() if row["kind"] in [kind.label for kind in TRANSFERS]]
        if analysis
        else []
    )
    crossing, time = (sum(row[key] for row in copies) for key in ("bytes", "total_ns"))
    work = sum((one.operations or 0) * one.capture.calls for one in kernels if one.capture)
    intensity = ratio(work or None, crossing)
    if options.peak_link:
        return Link(options.peak_link, "declared", intensity)
    return Link(per_second(crossing, time), "measured", intensity) if crossing and time else None


def _warnings(joined: list[Joined], options: Options, analysis: Analysis | None) -> Iterator[Notice]:
    for counts in options.counts:
        if not any(re.search(counts.pattern, one.counted.name) for one in joined):
            yield Notice("counts_unmatched", f"--counts '{counts.pattern}' matches no kernel. Check the pattern.")
    if analysis and options.ncu and not any(one.launched for one in joined):
        yield Notice(
            "ncu_not_joined", "No kernel of the ncu export is in the capture. Profile the same program and sizes."
        )
    for one in joined:
        theirs = one.launched.facts.get("name") if one.launched else None
        if one.counted.device and theirs and one.counted.device != theirs:
            yield Notice("gpu_differs", f"ncu ran on {one.counted.device}, and the capture on {theirs}.")
            break
