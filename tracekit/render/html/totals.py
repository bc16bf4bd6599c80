"""Tables that are too long for a terminal: kernels, copies and calls by name, and what each term holds."""

from collections.abc import Iterator

from tracekit.core.units import bandwidth, counted, duration, percent, size
from tracekit.render import glossary
from tracekit.render.document import Cell, Listing, Section, name_cell
from tracekit.render.report import wording
from tracekit.schema.kernels import Timing
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_names

# The document's sections that these tables hold in full.
REPLACED = {"Largest kernels"}
_TIMING_HEADERS = [">share", ">total", ">count", ">p50", ">max"]
_LONGEST_SHORT_NAME = 60
_SCOPE = "Totals include start-up and warm-up. A name leads to its events on the timeline."
# A detail is listed from this share of the latency.
_LEAST_DETAIL_SHARE = 0.001


def sections(summary: Summary, kernel_names: list[str]) -> Iterator[Section]:
    """`kernel_names` are those of the top kernels, in full."""
    if summary.kernels.top:
        yield _kernels(summary, kernel_names)
    if summary.copies:
        yield _copies(summary)
    if summary.calls:
        whole = sum(call.total_ns for call in summary.calls)
        rows = [[name_cell(call.name), *_timing_cells(call, whole, "range")] for call in summary.calls]
        yield Section("GPU API calls", _SCOPE, listings=[Listing(["call", *_TIMING_HEADERS], rows)])


def _share(part: float, whole: float, colour: str) -> Cell:
    return Cell(percent(part, whole), colour=colour, share=part / whole if whole else 0)


def _timing_cells(timing: Timing, whole: int, colour: str) -> list[str]:
    share = _share(timing.total_ns, whole, colour)
    return [share, duration(timing.total_ns), f"{timing.count:,}", duration(timing.p50_ns), duration(timing.max_ns)]


def _kernels(summary: Summary, names: list[str]) -> Section:
    kernels = summary.kernels
    shorts = short_names(names, _LONGEST_SHORT_NAME)
    rows: list[list[str]] = [
        [
            Cell(short, full=name),
            Cell(kernel.kernel_class or "", colour=kernel.kernel_class),
            (kernel.precision or "").upper(),
            *_timing_cells(kernel, kernels.total_ns, kernel.kernel_class or kernel.kind),
        ]
        for kernel, name, short in zip(kernels.top, names, shorts, strict=True)
    ]
    listed = f", of which the {len(rows)} longest are listed" if len(rows) < kernels.names else ""
    note = f"{duration(kernels.total_ns)} under {counted(kernels.names, 'name')}{listed}. {_SCOPE}"
    return Section("Kernels", note, listings=[Listing(["kernel", "class", "precision", *_TIMING_HEADERS], rows)])


def _copies(summary: Summary) -> Section:
    whole = sum(copy.total_ns for copy in summary.copies)
    rows = [
        [
            name_cell(copy.name),
            *_timing_cells(copy, whole, copy.kind),
            size(copy.bytes),
            bandwidth(copy.bytes, copy.total_ns),
            percent(copy.pageable_bytes, copy.bytes),
        ]
        for copy in summary.copies
    ]
    return Section(
        "Copies", _SCOPE, listings=[Listing(["copy", *_TIMING_HEADERS, ">size", ">rate", ">pageable"], rows)]
    )


def term_details(summary: Summary) -> Section:
    """The kernels, ranges and calls inside each term of the latency."""
    requests = summary.requests
    words = glossary.term_words(has_gpu_work=bool(summary.devices))
    everyone = requests.groups.all
    held = [(term, share, "") for term, shares in everyone.details.items() if term != "queue" for share in shares]
    held += [("queue", share, "ran ahead of it") for share in everyone.queued_behind]
    rows: list[list[str]] = [
        [
            name_cell(share.name),
            role or glossary.CATEGORIES.get(share.category, ""),
            Cell(words[term], colour=term),
            _share(share.time_ns, everyone.latency_ns, term),
            duration(share.time_ns / everyone.count),
        ]
        for term, share, role in sorted(held, key=lambda entry: -entry[1].time_ns)
        if share.time_ns >= _LEAST_DETAIL_SHARE * everyone.latency_ns
    ]
    headers = ["name", "what it is", "term", ">share", f">per {wording.unit_noun(summary)}"]
    groups = {"around p50": requests.groups.median, "p95 and up": requests.groups.tail} if requests.count > 1 else {}
    bars = [
        (label, {term: time // group.count for term, time in group.terms_ns.items()}) for label, group in groups.items()
    ]
    return Section("Inside the latency", bars=bars, listings=[Listing(headers, rows)])
