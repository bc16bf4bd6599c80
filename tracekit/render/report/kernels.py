"""The report's sections on what limits kernels, and on what might become one."""

from collections.abc import Iterator

from tracekit.core.units import duration, percent, size
from tracekit.render import roofline
from tracekit.render.document import Section
from tracekit.render.report import wording
from tracekit.render.report.tables import Listing, Shortened
from tracekit.schema.findings import OffloadCandidate
from tracekit.schema.kernels import GpuActivity
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_name

_METRICS = {
    "sm": "SMs",
    "tensor": "tensor",
    "dram_read": "DRAM read",
    "dram_write": "DRAM write",
    "pcie_in": "PCIe in",
    "pcie_out": "PCIe out",
}


def _activity(found: GpuActivity) -> Section:
    rows = [
        [
            Shortened(one.name) if one.category == "kernel" else f"term {one.name}",
            duration(one.time_ns) + " (blurred)" * one.blurred,
            *(percent(one.shares[metric]) if metric in one.shares else "n/a" for metric in _METRICS),
        ]
        for one in found.during
    ]
    note = (
        f"Shares of each unit's peak, sampled every {duration(found.period_ns)}. Anything shorter is blurred with "
        f"its surroundings."
    )
    return Section(
        "GPU activity",
        note,
        listings=[Listing(["activity during", ">time", *(f">{name}" for name in _METRICS.values())], rows)],
        brief_rows=8,
    )


def _offload(candidates: list[OffloadCandidate], unit: str) -> Section:
    rows = [
        [
            Shortened(one.function),
            short_name(one.caller, 26) if one.caller else "n/a",
            one.thread,
            f"{one.samples:,}",
            f"{percent(one.share)} of {'latency' if one.improves == 'latency' else 'the run'}",
            *(
                "n/a" if bound is None else f"{bound:.2f}\N{MULTIPLICATION SIGN}"
                for bound in (one.speedup_bound, one.offload_bound)
            ),
            size(one.break_even_bytes),
        ]
        for one in candidates
    ]
    note = (
        "Functions that CPU samples caught while the GPU or a request waited. Each speed-up is Amdahl's bound, "
        "with the function taking no time."
    )
    if (cost := candidates[0].offload_cost_ns) is not None:
        note += (
            f" Moving one adds a launch and, it is assumed, as much copying as a {unit} has now: "
            f"{duration(cost)} at this "
            f"capture's rates. Beyond the break-even size per {unit}, copying eats the whole gain."
        )
    if any(one.thread == "other" for one in candidates):
        note += " Work on another thread ran while the launching one waited; that it waited for that work is inferred."
    if any(one.function.lstrip("_").startswith("Py") for one in candidates):
        note += (
            " Functions that begin with Py are the Python interpreter: the work to move is the Python code that "
            "it runs."
        )
    headers = ["host function", "called by", "thread", ">samples", ">share", ">if free", ">if moved", ">break-even"]
    caveat = "Offload", "A trace cannot show whether a function can be parallelised: read its code before you move it."
    return Section("Offload candidates", note, [caveat], listings=[Listing(headers, rows)], brief_rows=3)


def sections(summary: Summary) -> Iterator[Section]:
    unit = wording.unit_noun(summary.requests)
    if summary.roofline:
        yield roofline.section(summary.roofline, unit)
    if summary.gpu_activity:
        yield _activity(summary.gpu_activity)
    if summary.offload_candidates:
        yield _offload(summary.offload_candidates, unit)


def statements(summary: Summary) -> list[wording.Statement]:
    return [roofline.statement(summary.roofline, wording.unit_noun(summary.requests))] if summary.roofline else []
