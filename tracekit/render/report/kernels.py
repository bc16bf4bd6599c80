"""The report's sections on kernels: where their time goes, what limits them, and what might become one."""

from collections.abc import Iterator

from tracekit.core.units import duration, percent, size
from tracekit.render import roofline
from tracekit.render.document import Listing, Section, Statement, name_cell
from tracekit.render.report import classes, ranges, wording
from tracekit.schema.findings import OffloadCandidate
from tracekit.schema.kernels import GpuActivity
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import Kind
from tracekit.trace.kernel_names import short_name
from tracekit.trace.recorder import Topic

_COMPUTING = (Kind.KERNEL, Kind.COMMUNICATION)
# Where kernels take less of the time than this, their kinds do not belong on the first screen.
_LEAST_SHARE_FOR_CLASSES = 0.05
# How a step divides over its ranges is asked even of a run that waits for its input.
_LEAST_SHARE_FOR_RANGES = 0.02
_CALLER_LENGTH = 26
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
            name_cell(activity.name) if activity.category == "kernel" else f"term {activity.name}",
            f"{duration(activity.time_ns)} (blurred)" if activity.blurred else duration(activity.time_ns),
            *(percent(activity.shares[metric]) if metric in activity.shares else "n/a" for metric in _METRICS),
        ]
        for activity in found.during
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
            name_cell(candidate.function),
            short_name(candidate.caller, _CALLER_LENGTH) if candidate.caller else "n/a",
            candidate.thread,
            f"{candidate.samples:,}",
            f"{percent(candidate.share)} of {'latency' if candidate.improves == 'latency' else 'the run'}",
            *(
                "n/a" if bound is None else f"{bound:.2f}\N{MULTIPLICATION SIGN}"
                for bound in (candidate.speedup_bound, candidate.offload_bound)
            ),
            size(candidate.break_even_bytes),
        ]
        for candidate in candidates
    ]
    note = (
        "Functions that CPU samples caught while the GPU or a request waited. Each speed-up is Amdahl's bound, "
        "with the function taking no time."
    )
    if (cost := candidates[0].offload_cost_ns) is not None:
        note += (
            f" Moving one adds a launch and, it is assumed, as much copying as a {unit} has now: "
            f"{duration(cost)} at this capture's rates. "
            f"Beyond the break-even size per {unit}, copying eats the whole gain."
        )
    if any(candidate.thread == "other" for candidate in candidates):
        note += " Work on another thread ran while the launching one waited; that it waited for that work is inferred."
    if any(candidate.function.lstrip("_").startswith("Py") for candidate in candidates):
        note += (
            " Functions that begin with Py are the Python interpreter: the work to move is the Python code that "
            "it runs."
        )
    headers = ["host function", "called by", "thread", ">samples", ">share", ">if free", ">if moved", ">break-even"]
    caveat = "Offload", "A trace cannot show whether a function can be parallelised: read its code before you move it."
    return Section("Offload candidates", note, [caveat], listings=[Listing(headers, rows)], brief_rows=3)


def sections(summary: Summary) -> Iterator[Section]:
    unit = wording.unit_of_kernels(summary)
    yield from ranges.sections(summary, unit)
    yield from classes.sections(summary, unit)
    if summary.roofline:
        yield roofline.section(summary.roofline, wording.unit_noun(summary))
    elif summary.kernels.top:
        how = summary.capture.how_to_record.get(Topic.SHAPES, "")
        yield Section(
            "Roofline",
            absent=f"No operation counts. Pass a profile with --ncu, or declare them with --counts. {how}".strip(),
        )
    if summary.gpu_activity:
        yield _activity(summary.gpu_activity)
    else:
        yield from _absent(summary, "GPU activity", "No samples of the GPU's units.", Topic.GPU_METRICS)
    if summary.offload_candidates:
        yield _offload(summary.offload_candidates, wording.unit_noun(summary))
    else:
        yield from _absent(summary, "Offload candidates", "No sampled function holds up the work.", Topic.CPU_SAMPLES)


def _absent(summary: Summary, title: str, missing: str, topic: Topic) -> Iterator[Section]:
    """A section that says how to record its data, if there is GPU work and the format can hold it."""
    how = summary.capture.how_to_record.get(topic)
    if how and summary.devices:
        yield Section(title, absent=f"{missing} {how}")


def statements(summary: Summary) -> Iterator[Statement]:
    unit, headline = wording.unit_of_kernels(summary), summary.headline
    share = 1.0
    if headline and headline.time_ns and summary.devices:
        share = sum(headline.parts_ns.get(kind.label, 0) for kind in _COMPUTING) / headline.time_ns
    if share >= _LEAST_SHARE_FOR_CLASSES:
        yield from classes.statements(summary, unit)
    if share >= _LEAST_SHARE_FOR_RANGES:
        yield from ranges.statements(summary, unit)
    yield from roofline.statements(summary.roofline, wording.unit_noun(summary))
