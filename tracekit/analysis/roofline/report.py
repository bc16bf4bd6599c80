"""The roofline of a report, and of `tracekit roofline`."""

import dataclasses
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.roofline.joining import join_kernels
from tracekit.analysis.roofline.launches import Entry, Launched
from tracekit.analysis.roofline.placing import MOST_FRACTION, OTHER_WORK_FACTOR, place
from tracekit.analysis.roofline.shapes import entries_from_shapes
from tracekit.core.ratios import per_second, ratio
from tracekit.core.text import shareable
from tracekit.core.units import duration
from tracekit.core.version import VERSION
from tracekit.options.options import Options
from tracekit.schema.notices import Notice
from tracekit.schema.records import LONGEST_NAME, SCHEMA
from tracekit.schema.roofline import FromShapes, InCapture, KernelRoof, Link, Roofline, RooflineSummary
from tracekit.schema.vocabulary import TRANSFERS, Record
from tracekit.trace.counters import Counted

_MOST_IN_A_REPORT = 50


def report_roofline(analysis: Analysis, profiled: Sequence[Counted]) -> tuple[Roofline | None, list[Notice]]:
    """The kernels that matter most to requests, so that the summary stays small. None if nothing gives counts."""
    options = analysis.alignment.options
    found, warnings = _roofline(profiled, options, analysis)
    if not (found.kernels or profiled or options.counts):
        return None, []
    # What the user profiled or declared comes first.
    ranked = sorted(
        found.kernels,
        key=lambda kernel: (bool(kernel.operator), -kernel.capture.request_share if kernel.capture else 1),
    )
    kept = [msgspec.structs.replace(kernel, name=kernel.name[:LONGEST_NAME]) for kernel in ranked[:_MOST_IN_A_REPORT]]
    return Roofline(kept, found.link, found.from_shapes), warnings


def roofline_summary(profiled: Sequence[Counted], options: Options, analysis: Analysis | None) -> RooflineSummary:
    found, warnings = _roofline(profiled, options, analysis)
    info = analysis.activity.trace.info if analysis else None
    capture = ["--capture", info.path] if info else []
    flags = dataclasses.replace(options, ncu=()).flags()
    return RooflineSummary(
        kernels=found.kernels,
        link=found.link,
        from_shapes=found.from_shapes,
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=f"tracekit roofline {shlex.join(map(shareable, [*options.ncu, *capture]))} {flags}".strip(),
        file=", ".join(Path(path).name for path in options.ncu or capture[1:]),
        simulated=bool(info and info.simulated),
        warnings=warnings,
    )


def _roofline(
    profiled: Sequence[Counted], options: Options, analysis: Analysis | None
) -> tuple[Roofline, list[Notice]]:
    joined = join_kernels(profiled, options.counts, analysis)
    warnings = list(_warnings(joined, options, analysis))
    if analysis is None:
        return Roofline([place(entry, options) for entry in joined], _link([], options, None)), warnings
    everyone = analysis.groups.everyone
    requests = int(everyone.sum())
    latency_ns = int(analysis.latency[everyone].sum())

    def placed(entry: Entry) -> KernelRoof:
        kernel = place(entry, options)
        if entry.launched:
            _add_capture(kernel, entry.launched, requests, latency_ns)
        return kernel

    counted = list(map(placed, joined))
    shaped = list(map(placed, entries_from_shapes(analysis)))
    # An operator's kernels may be among the counted ones too, so the link takes only one of the two.
    link = _link(counted, options, analysis) if counted or options.peak_link else None
    return Roofline([*counted, *shaped], link, _sums(shaped, analysis)), warnings


def _add_capture(kernel: KernelRoof, launched: Launched, requests: int, latency_ns: int) -> None:
    """`latency_ns` is the sum over the counted `requests`."""
    each = launched.request_ns / max(requests, 1)
    captured_ns = launched.total_ns / launched.calls
    fraction = kernel.fraction_of_roof
    kernel.capture = InCapture(
        calls=launched.calls,
        mean_ns=round(captured_ns),
        device_share=launched.total_ns / max(launched.device_ns, 1),
        request_share=launched.request_ns / max(latency_ns, 1),
        per_request_ns=round(each),
        saving_ns=None if fraction is None or fraction > MOST_FRACTION else round(each * max(1 - fraction, 0)),
    )
    profiled_ns = kernel.duration_ns or captured_ns
    if max(captured_ns, profiled_ns) > OTHER_WORK_FACTOR * min(captured_ns, profiled_ns):
        kernel.capture.saving_ns = None
        kernel.notes.append(
            f"It takes {duration(captured_ns)} in the capture and {duration(profiled_ns)} under ncu, so no saving is "
            "given. Profile the same sizes."
        )


def _sums(shaped: list[KernelRoof], analysis: Analysis) -> FromShapes | None:
    if not shaped:
        return None
    ops = analysis.activity.ops
    times = [(kernel.duration_ns or 0) * kernel.launches for kernel in shaped]
    kernel_ns = ops.own_spans.lengths.sum(where=analysis.counted_operations & (ops.record <= Record.GRAPH))
    least_ns = sum(time * min(kernel.fraction_of_roof or 0, 1) for time, kernel in zip(times, shaped, strict=True))
    return FromShapes(
        calls=sum(kernel.launches for kernel in shaped),
        operations=sum((kernel.operations or 0) * kernel.launches for kernel in shaped),
        time_ns=round(sum(times)),
        kernel_share=float(sum(times) / kernel_ns),
        fraction_of_roof=least_ns / sum(times) if all(kernel.fraction_of_roof for kernel in shaped) else None,
    )


def _link(kernels: list[KernelRoof], options: Options, analysis: Analysis | None) -> Link | None:
    directions = [kind.label for kind in TRANSFERS]
    copies = [row for row in analysis.copies.to_dicts() if row["kind"] in directions] if analysis else []
    crossing, time = (sum(row[key] for row in copies) for key in ("bytes", "total_ns"))
    work = sum((kernel.operations or 0) * kernel.capture.calls for kernel in kernels if kernel.capture)
    intensity = ratio(work or None, crossing)
    if options.peak_link:
        return Link(options.peak_link, "declared", intensity)
    return Link(per_second(crossing, time), "measured", intensity) if crossing and time else None


def _warnings(joined: list[Entry], options: Options, analysis: Analysis | None) -> Iterator[Notice]:
    for counts in options.counts:
        if not any(re.search(counts.pattern, entry.counted.name) for entry in joined):
            yield Notice("counts_unmatched", f"--counts '{counts.pattern}' matches no kernel. Check the pattern.")
    if analysis and options.ncu and not any(entry.launched for entry in joined):
        yield Notice(
            "ncu_not_joined", "No kernel of the ncu export is in the capture. Profile the same program and sizes."
        )
    for entry in joined:
        theirs = entry.launched.facts.get("name") if entry.launched else None
        if entry.counted.device and theirs and entry.counted.device != theirs:
            yield Notice("gpu_differs", f"ncu ran on {entry.counted.device}, and the capture on {theirs}.")
            break
