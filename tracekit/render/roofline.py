"""Kernels and operators against their roofs, as a statement, a table and a chart."""

import math
import re
from collections.abc import Iterator

from tracekit.analysis.formulas import LATENCY_BOUND_BELOW
from tracekit.core.ratios import per_second
from tracekit.core.units import SECOND_NS, bandwidth, counted, duration, figure, operations, percent
from tracekit.render.document import Cell, Chart, Document, Listing, Section, Statement, name_cell
from tracekit.render.roof_chart import BOUND_COLOURS, Dot, roof_chart
from tracekit.schema.roofline import FromShapes, KernelRoof, Roofline, RooflineSummary
from tracekit.trace.kernel_names import short_name

_MOST_ROOFS = 4
_MOST_NOTES = 6
_MOST_ROWS = 200
_BRIEF_ROWS = 10
_BRIEF_OPERATORS = 5
# A kernel whose distance from its roof is less of a request is not worth tuning.
_NEGLIGIBLE_SHARE = 0.01
_LEAST_STATED_SHARE = 0.2
RECORDING_HINT = "ncu --set roofline -c 50 --csv --page raw --log-file kernels.csv ./your-program"
_COUNTS = {"measured": "measured by ncu", "declared": "declared", "shapes": "derived from shapes"}


def _label(kernel: KernelRoof, limit: int = 40) -> str:
    if not kernel.operator:
        return short_name(kernel.name, limit)
    operator, _, sizes = kernel.operator.partition(" ")
    kind = _kind(operator)
    return f"{kind} backward {sizes}" if "backward" in operator else f"{kind} {sizes}"


def _kind(operator: str) -> str:
    if "convolution" in operator:
        return "convolution"
    return "attention" if re.search("attention|attn", operator) else "matmul"


def _precision(kernel: KernelRoof) -> str:
    """`FP32`, or `BF16 tensor` on tensor or matrix cores."""
    unit, _, kind = (kernel.precision or "").rpartition("_")
    return f"{kind.upper()} {unit}".strip()


def _total_ns(kernel: KernelRoof) -> float:
    return (kernel.duration_ns or 0) * kernel.launches


def _weight(kernel: KernelRoof) -> tuple[bool, float, float]:
    """What the user profiled or declared comes first, and then what matters most to a request."""
    return not kernel.operator, kernel.capture.request_share if kernel.capture else -1, _total_ns(kernel)


def _standing(kernel: KernelRoof) -> str:
    return f"{kernel.bound}-bound, at {kernel.fraction_of_roof:.0%} of its roof" if kernel.bound else "not placed"


def statements(found: Roofline | None, unit: str) -> list[Statement]:
    """The statement for a report's first screen, unless it is about operators that are a small part of the run."""
    if found is None:
        return []
    only_shapes = found.from_shapes and all(kernel.operator for kernel in found.kernels)
    is_minor = found.from_shapes and found.from_shapes.kernel_share < _LEAST_STATED_SHARE
    return [] if only_shapes and is_minor else [statement(found, unit)]


def statement(found: Roofline, unit: str) -> Statement:
    own = [kernel for kernel in found.kernels if not kernel.operator]
    if found.from_shapes and not own:
        return _shapes_statement(found, found.from_shapes, unit)
    placed = [kernel for kernel in own if kernel.bound]
    if not placed:
        return Statement("Roofline", "No roofline is possible", " ".join(_obstacles(own)))
    main = max(placed, key=_weight)
    sentences = [_intensity(main), *_worth(main, unit)]
    return Statement("Roofline", f"{_label(main)} is {_standing(main)}", " ".join(sentences), BOUND_COLOURS[main.bound])


def _intensity(kernel: KernelRoof) -> str:
    if kernel.ridge is None:
        return (
            f"It moves {bandwidth(kernel.bytes_per_s or 0, SECOND_NS)}, near the memory's peak, whatever it computes."
        )
    if kernel.intensity is None:
        return "Its data stays in the caches."
    kind = f" ({_precision(kernel)})" if kernel.precision else ""
    return (
        f"Its arithmetic intensity is {figure(kernel.intensity)} FLOP/byte{kind}, and the ridge is at "
        f"{figure(kernel.ridge)}."
    )


def _worth(kernel: KernelRoof, unit: str) -> Iterator[str]:
    there = kernel.capture
    if there is None:
        return
    yield f"It is {percent(there.device_share)} of device time and {percent(there.request_share)} of a {unit}."
    if there.saving_ns is not None:
        negligible = there.request_share * (1 - (kernel.fraction_of_roof or 0)) < _NEGLIGIBLE_SHARE
        verdict = ", so tuning it would gain almost nothing" if negligible else ""
        yield f"Reaching its roof would save at most {duration(there.saving_ns)} per {unit}{verdict}."


def _obstacles(kernels: list[KernelRoof]) -> Iterator[str]:
    kernel = max(kernels, key=_weight, default=None)
    if kernel is None:
        yield f"No kernel has counts. Declare them with --counts, or record them with: {RECORDING_HINT}"
        return
    yield f"{short_name(kernel.name)} lacks {', '.join(kernel.missing)}." if kernel.missing else " ".join(kernel.notes)
    if kernel.intensity:
        yield f"Its arithmetic intensity is {figure(kernel.intensity)} FLOP/byte."
    if kernel.bytes_per_s and kernel.peak_bytes_per_s:
        yield f"It uses {percent(kernel.bytes_per_s, kernel.peak_bytes_per_s)} of the memory's bandwidth."
    if any("--counts" not in lacking for lacking in kernel.missing) and "bytes (--counts)" not in kernel.missing:
        yield f"Declare what is missing, or record it with: {RECORDING_HINT}"
    elif kernel.missing:
        yield "Declare what is missing, as in --counts 'NAME=36Gop,3.6GB' --peak-bandwidth 200GB/s."


def _shapes_statement(found: Roofline, sums: FromShapes, unit: str) -> Statement:
    *others, last = dict.fromkeys(_kind(kernel.operator or "") for kernel in found.kernels)
    subject = f"{', '.join(others)} and {last}" if others else last
    headline = f"{operations(per_second(sums.operations, sums.time_ns), '/s')} in {subject}"
    if sums.fraction_of_roof is not None:
        headline += f", {sums.fraction_of_roof:.0%} of the roof"
    sentences = [
        f"That work is {percent(sums.kernel_share)} of the kernel time. Its FLOP are counted from the tensors' shapes."
    ]
    savings = [(kernel.capture.saving_ns or 0, kernel) for kernel in found.kernels if kernel.capture and kernel.bound]
    saving, worst = max(savings, key=lambda pair: pair[0], default=(0, None))
    if saving and worst:
        sentences.append(
            f"The largest gap is in {_label(worst)}: it is {_standing(worst)}. Closing it would save at most "
            f"{duration(saving)} per {unit}."
        )
    elif not any(kernel.peak_operations_per_s for kernel in found.kernels):
        sentences.append("This GPU's peaks are not known: give --peak-compute and --peak-bandwidth for a roof.")
    return Statement("Roofline", headline, " ".join(sentences), "kernel")


def _lines(found: Roofline, ranked: list[KernelRoof]) -> Iterator[tuple[str, str]]:
    main = next((kernel for kernel in ranked if kernel.bound), None)
    if main:
        peaks = [f"{bandwidth(main.peak_bytes_per_s or 0, SECOND_NS)} ({main.peak_bytes_source})"]
        if main.ridge:
            compute = f"{operations(main.peak_operations_per_s, '/s')} {_precision(main)}".strip()
            peaks.insert(0, f"{compute} ({main.peak_operations_source})")
        sources = " or ".join(sorted({_COUNTS[kernel.counts] for kernel in ranked}))
        yield "Peaks", f"{' and '.join(peaks)}. The counts are {sources}."
    if (link := found.link) and link.intensity:
        yield (
            "Host link",
            f"These kernels do {figure(link.intensity)} FLOP per byte that is copied to or from the host. At "
            f"{bandwidth(link.bytes_per_s, SECOND_NS)} ({link.source}), that allows "
            f"{operations(link.intensity * link.bytes_per_s, '/s')}.",
        )
    remarks: dict[str, list[str]] = {}
    for kernel in ranked:
        missing = [f"Missing: {', '.join(kernel.missing)}."] if kernel.missing and main else []
        for remark in [*kernel.notes, *missing]:
            remarks.setdefault(remark, []).append(_label(kernel, 24).partition(" ")[0])
    for remark, (first, *others) in list(remarks.items())[:_MOST_NOTES]:
        yield f"{first} and {len(others)} more" if others else first, remark


def _charts(found: Roofline, ranked: list[KernelRoof]) -> Iterator[Chart]:
    drawn = [kernel for kernel in ranked if kernel.intensity and kernel.operations_per_s]
    # A tiny operator would stretch the axes for nothing.
    longest = max(map(_total_ns, drawn), default=0)
    drawn = [kernel for kernel in drawn if not kernel.operator or _total_ns(kernel) >= _NEGLIGIBLE_SHARE * longest]
    joined = any(kernel.capture for kernel in drawn)
    whole = sum(map(_total_ns, drawn)) or 1

    def share(kernel: KernelRoof) -> float:
        if joined:
            return min(kernel.capture.device_share, 1) if kernel.capture else 0
        # Without a capture, the kernels are taken to be half of the time.
        return _total_ns(kernel) / whole / 2

    dots = [
        Dot(
            _kind(kernel.operator) if kernel.operator else _label(kernel, 30),
            kernel.intensity or 0,
            kernel.operations_per_s or 0,
            BOUND_COLOURS[kernel.bound],
            share(kernel),
            f"{_label(kernel, 60)}\n{_standing(kernel)}\n{operations(kernel.operations_per_s, '/s')}",
        )
        for kernel in drawn[:_MOST_ROWS]
    ]
    roofs: dict[tuple[str | None, int], tuple[str, float, float]] = {}
    for kernel in drawn:
        if kernel.peak_operations_per_s and kernel.peak_bytes_per_s:
            # Clocks vary a little from kernel to kernel, which should not draw a roof for each.
            key = kernel.precision, round(2 * math.log(kernel.peak_bytes_per_s))
            roofs.setdefault(key, (f"{_precision(kernel)}: ", kernel.peak_operations_per_s, kernel.peak_bytes_per_s))
    if dots:
        yield roof_chart(dots, list(roofs.values())[:_MOST_ROOFS], found.link)


def _name_cell(kernel: KernelRoof) -> Cell:
    return Cell(_label(kernel), full=f"{kernel.operator}: {kernel.name}") if kernel.operator else name_cell(kernel.name)


def _listing(kernels: list[KernelRoof], unit: str) -> Listing:
    shaped = any(kernel.operator for kernel in kernels)
    joined = any(kernel.capture for kernel in kernels)
    rows = []
    for kernel in kernels[:_MOST_ROWS]:
        fraction = kernel.fraction_of_roof
        row = [
            _name_cell(kernel),
            _precision(kernel) or "n/a",
            duration(kernel.duration_ns),
            figure(kernel.intensity),
            operations(kernel.operations_per_s, "/s"),
            *([] if shaped else [bandwidth(kernel.bytes_per_s, SECOND_NS) if kernel.bytes_per_s else "n/a"]),
            kernel.bound or "n/a",
            "n/a" if fraction is None else Cell(percent(fraction), share=min(fraction, 1)),
        ]
        if kernel.capture:
            row += [duration(kernel.capture.per_request_ns), duration(kernel.capture.saving_ns)]
        rows.append([*row, "n/a", "n/a"] if joined and not kernel.capture else row)
    headers = ["operator" if shaped else "kernel", "precision", ">per call", ">FLOP/byte", ">FLOP/s"]
    # Shapes give the least traffic, and not the bandwidth that was used.
    headers += [] if shaped else [">bandwidth"]
    headers += ["bound", ">of roof", *([f">per {unit}", ">could save"] if joined else [])]
    return Listing(headers, rows)


def section(found: Roofline, unit: str) -> Section:
    ranked = sorted(found.kernels, key=_weight, reverse=True)
    what = f"{counted(len(ranked), 'kernel')}, by name and launch shape."
    if found.from_shapes:
        what = "Operators by their shapes, with the fewest bytes that each must move."
    note = (
        f"{what} Work is memory-bound where its arithmetic intensity is below the ridge, and compute-bound above it. "
        f"Under {LATENCY_BOUND_BELOW:.0%} of its roof, neither peak holds it, and it is latency-bound."
    )
    return Section(
        "Roofline",
        note,
        list(_lines(found, ranked)),
        charts=list(_charts(found, ranked)),
        listings=[_listing(ranked, unit)],
        brief_rows=_BRIEF_OPERATORS if found.from_shapes else _BRIEF_ROWS,
    )


def roofline_document(found: RooflineSummary) -> Document:
    unit = "step" if found.from_shapes else "request"
    basis = "simulated" if found.simulated else None
    return Document(found.file, found.command, [statement(found, unit)], [section(found, unit)], found.warnings, basis)
