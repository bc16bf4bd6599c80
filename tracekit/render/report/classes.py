"""Kernel time by class and by name in the report, for the counted units."""

from collections import Counter
from collections.abc import Iterator

from tracekit.core.units import duration, percent, significant
from tracekit.render.document import Cell, Listing, Section, Statement
from tracekit.schema.kernels import ClassTiming, Kernels
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import KernelClass, Kind
from tracekit.trace.kernel_classes import MATRIX_CLASSES
from tracekit.trace.kernel_names import short_names

_NAME_LENGTH = 56
_CLASSES_IN_A_SENTENCE = 5
_LEAST_SHARE_NAMED = 0.02
# From this share on, one precision stands for the whole.
_NEARLY_ALL = 0.9
# Kernel time that exceeds the GPU's busy time by this factor needs an explanation.
_NOTABLE_OVERLAP = 1.02
_MOST_KERNELS = 30
_KERNELS_ON_THE_TERMINAL = 10
_MATRIX_LABELS = [kernel_class.label for kernel_class in MATRIX_CLASSES]


def _counted_classes(kernels: Kernels) -> list[ClassTiming]:
    return sorted((timing for timing in kernels.classes if timing.counted_ns), key=lambda timing: -timing.counted_ns)


def _precisions(by_precision: dict[str, int]) -> str:
    """Such as `BF16`, or `TF32 70.0%, FP32 30.0%`. Empty where no name tells."""
    whole = sum(by_precision.values())
    known = [(name.upper(), time) for name, time in Counter(by_precision).most_common() if name != "unknown"]
    if known and known[0][1] >= _NEARLY_ALL * whole:
        return known[0][0]
    return ", ".join(f"{name} {percent(time, whole)}" for name, time in known if time >= _LEAST_SHARE_NAMED * whole)


def statements(summary: Summary, unit: str) -> Iterator[Statement]:
    kernels = summary.kernels
    classes, whole_ns = _counted_classes(kernels), kernels.counted_ns
    if not whole_ns or not kernels.units:
        return
    named = [timing for timing in classes if timing.counted_ns >= _LEAST_SHARE_NAMED * whole_ns]
    if classes[0].name == KernelClass.OTHER.label:
        # A largest class that is no class says nothing, and the kernels' names do.
        ranked = sorted(kernels.top, key=lambda timing: -(timing.counted_ns or 0))[:_CLASSES_IN_A_SENTENCE]
        names = short_names([timing.name for timing in ranked], _NAME_LENGTH)
        parts = [(name, timing.counted_ns or 0) for name, timing in zip(names, ranked, strict=True)]
    else:
        parts = [(timing.name, timing.counted_ns) for timing in named[:_CLASSES_IN_A_SENTENCE]]
    large = [f"{name} {percent(time, whole_ns)}" for name, time in parts if time >= _LEAST_SHARE_NAMED * whole_ns]
    evidence = f"Of that: {', '.join(large)}." if large else ""
    matrix = sum((Counter(timing.precision_ns) for timing in named if timing.name in _MATRIX_LABELS), Counter[str]())
    if precisions := _precisions(matrix):
        evidence += f" Matrix work is in {precisions}."
    time_ns = whole_ns / kernels.units
    yield Statement("Kernels", f"{duration(time_ns)} per {unit}{_summed_over(summary, time_ns)}", evidence, "kernel")


def _summed_over(summary: Summary, time_ns: float) -> str:
    """Why the kernels of a step can take longer than its GPU runs kernels."""
    headline = summary.headline
    if headline is None or headline.kind != "step":
        return ""
    running_ns = sum(headline.parts_ns.get(kind.label, 0) for kind in (Kind.KERNEL, Kind.COMMUNICATION))
    if time_ns <= _NOTABLE_OVERLAP * running_ns:
        return ""
    several = len(summary.devices) > 1 and not summary.requests.ranks
    return ", summed over GPUs and streams" if several else ", summed over streams that overlap"


def sections(summary: Summary, unit: str) -> Iterator[Section]:
    kernels = summary.kernels
    whole_ns, units = kernels.counted_ns, kernels.units
    if not whole_ns or not units:
        return

    def figures(time_ns: int, calls: int) -> list[str]:
        share = Cell(percent(time_ns, whole_ns), share=time_ns / whole_ns)
        return [duration(time_ns / units), share, significant(calls / units)]

    headers = [f">per {unit}", ">share", ">launches"]
    rows = [
        [
            Cell(timing.name, colour=timing.name),
            *figures(timing.counted_ns, timing.counted_calls),
            _precisions(timing.precision_ns),
            "" if timing.tensor_core_ns is None else percent(timing.tensor_core_ns, timing.counted_ns),
        ]
        for timing in _counted_classes(kernels)
    ]
    yield Section(
        "Kernel classes",
        "Read from each kernel's name, or from the operator that launched it. A blank is what neither tells.",
        listings=[Listing(["class", *headers, "precision", ">on tensor cores"], rows)],
    )

    counted = sorted(
        (timing for timing in kernels.top if timing.counted_ns), key=lambda timing: -(timing.counted_ns or 0)
    )
    largest = counted[:_MOST_KERNELS]
    rows = [
        [
            Cell(name, full=timing.name),
            *figures(timing.counted_ns or 0, timing.counted_calls or 0),
            Cell(timing.kernel_class or "", colour=timing.kernel_class),
            (timing.precision or "").upper(),
        ]
        for name, timing in zip(short_names([timing.name for timing in largest], _NAME_LENGTH), largest, strict=True)
    ]
    yield Section(
        "Largest kernels",
        "Where two kernels of one stream overlap, the earlier one has that time.",
        listings=[Listing(["kernel", *headers, "class", "precision"], rows)],
        brief_rows=_KERNELS_ON_THE_TERMINAL,
    )
