"""What the units of work are, what they leave out, and the phases of the run."""

import re
from collections.abc import Iterator

from tracekit.core.units import counted, duration, percent, plural
from tracekit.render.document import Cell, Listing, Section, Statement, name_cell
from tracekit.render.report.wording import NAME_IN_A_SENTENCE, occupants, unit_noun
from tracekit.schema.capture import Capture, Coverage, RunPhase
from tracekit.schema.requests import Requests
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_name

# What is left out reaches the first screen once it holds this share of the kernel time, or of the recorded time.
_NOTABLE_KERNEL_SHARE = 0.05
_NOTABLE_ELAPSED_SHARE = 1 / 3
# Less time than this is not worth a line, however short the run.
_NOTABLE_NS = 10_000_000
_LEAST_VARIANTS = 3
_BRIEF_PHASES = 8


def about(summary: Summary) -> list[str]:
    """The lines under the title."""
    requests, coverage = summary.requests, summary.coverage
    if not requests.count and not requests.truncated:
        return []
    one_of_several = len(summary.run_phases) > 1 and (
        "--phase" in summary.selection or (coverage and coverage.outside_ns)
    )
    if requests.source == "capture" and one_of_several:
        return ["This phase does not repeat, so all of it counts as one run."]
    unit = unit_noun(summary)
    sentences = [source_sentence(requests, summary.capture, unit)]
    if coverage:
        sentences += _set_apart(unit, coverage)
    headline = summary.headline
    if headline and headline.kind == "step" and headline.count < requests.count:
        sentences.append(f"The GPUs work apart, so the figures are for the {headline.count:,} on the busiest one.")
    return [" ".join(sentences)]


def source_sentence(requests: Requests, capture: Capture, unit: str | None = None) -> str:
    """How many units there are, and how they were found."""
    if requests.source == "capture":
        counts = capture.counts
        no_kernel = counts.copies + counts.memsets and not counts.kernels + counts.graphs
        reason = "No kernel ran" if no_kernel else "No repeating steps were found"
        return f"{reason}, so the whole capture counts as one run."
    unit = unit or requests.unit
    sentences = [f"{counted(requests.count, unit)}{_origin(requests)}{_batches(requests)}."]
    if requests.scope == "widen" and capture.diagnosis:
        sentences.append("Each lasts until the next starts, and so includes the stages between them.")
    elif requests.scope == "widen":
        owner = "batch" if requests.batches else unit
        sentences.append(f"Work launched between two {plural(owner)} is counted with its neighbour.")
    if ranks := requests.ranks:
        groups = f" in {ranks.groups} groups" if ranks.groups > 1 else ""
        sentences.append(f"{len(ranks.each)} ranks run in lock-step{groups}, and the slowest stands for each {unit}.")
    return " ".join(sentences)


def _origin(requests: Requests) -> str:
    if requests.source == "log":
        shown = requests.pattern and not requests.batches
        return f" from the log, with the ranges '{_range_name(requests)}'" if shown else " from the log"
    if period := requests.period:
        size = f"{counted(period.operations, 'operation')} ({counted(period.kernels, 'kernel')})"
        return f", inferred from a repeating sequence of {size}"
    reasons = {"family": ", chosen automatically", "preset": f" ({requests.stack} preset)"}
    return f" from the ranges '{_range_name(requests)}'{reasons.get(requests.chosen_by or '', '')}"


def _range_name(requests: Requests) -> str | None:
    """The name with # for its numbers, unless the pattern is the user's own, or is plain text already."""
    plain = not re.search(r"[\\.*(]", requests.pattern or "")
    if requests.batches and requests.chosen_by == "preset":
        return "request ID"
    return requests.pattern if plain or requests.chosen_by == "flag" or requests.batches else requests.family


def _batches(requests: Requests) -> str:
    if not requests.batches:
        return ""
    tie = "by id" if requests.batches.membership == "ids" else "by time (inferred)"
    return f", tied {tie} to {counted(requests.batches.count, 'batch')}"


def _set_apart(unit: str, coverage: Coverage) -> Iterator[str]:
    if coverage.period_range:
        yield (
            f"Each {unit} is one layer or block of a model, not a whole pass: it coincides with the ranges "
            f"'{coverage.period_range}'."
        )
    if cold := coverage.left_out.get("warm_up"):
        subject = f"The first {unit} is" if cold == 1 else f"The first {counted(cold, unit)} are"
        yield f"{subject} left out as a warm-up of {duration(coverage.warm_up_ns)}."
    if empty := coverage.left_out.get("no_work"):
        lasting = duration(coverage.no_work_ns)
        yield f"Left out {counted(empty, 'range')} of that name that launched no GPU work ({lasting})."


def statements(summary: Summary) -> Iterator[Statement]:
    """Says what the figures leave out, where that is enough to matter."""
    phases, coverage = summary.run_phases, summary.coverage
    if not phases or coverage is None:
        return
    number, chosen = next((number, phase) for number, phase in enumerate(phases, 1) if phase.chosen)
    kernel_ns = sum(phase.kernel_ns for phase in phases)
    other_kernel_ns = kernel_ns - chosen.kernel_ns
    # Ranges that a flag names are counted in every phase.
    if "--phase" not in summary.selection:
        other_kernel_ns = min(other_kernel_ns, coverage.outside_kernel_ns)
    much_kernel_time = other_kernel_ns > _NOTABLE_KERNEL_SHARE * kernel_ns
    recorded_ns = summary.capture.end_ns - summary.capture.start_ns
    much_time = coverage.unaccounted_ns > max(_NOTABLE_ELAPSED_SHARE * recorded_ns, _NOTABLE_NS)
    # With one phase and nothing to name, the line would only say that programs take time to start.
    if not much_kernel_time and not (much_time and (len(phases) > 1 or coverage.unaccounted_in)):
        return

    variants = list(_variants(phases, chosen))
    sentences = [*variants]
    left_out = [_unaccounted(coverage, recorded_ns)] if much_time else []
    if much_kernel_time:
        left_out.insert(0, f"{percent(other_kernel_ns, kernel_ns)} of the kernel time")
    sentences.append(f"The figures leave out {' and '.join(left_out)}.")
    if len(phases) == 1:
        yield Statement("Scope", "Part of the recording", sentences[0])
        return
    others = {index: phase for index, phase in enumerate(phases, 1) if not phase.chosen}
    largest = max(others, key=lambda index: others[index].kernel_ns)
    if not variants and (much_kernel_time or others[largest].repeats):
        sentences.append(f"For {_description(phases, largest, chosen)}, pass --phase {largest}.")
    yield Statement("Phases", f"This is phase {number} of {len(phases)}", " ".join(sentences))


def _unaccounted(coverage: Coverage, recorded_ns: int) -> str:
    return f"{duration(coverage.unaccounted_ns)} of the {duration(recorded_ns)} recorded{occupants(coverage)}"


def _variants(phases: list[RunPhase], chosen: RunPhase) -> Iterator[str]:
    """Several phases with the same number of repeats are a benchmark's variants."""
    variants = {number: phase for number, phase in enumerate(phases, 1) if phase.repeats == chosen.repeats > 0}
    if len(variants) < _LEAST_VARIANTS:
        return
    by_time = sorted(variants, key=lambda number: variants[number].kernel_ns)
    fastest, slowest = variants[by_time[0]], variants[by_time[-1]]
    rank = ", and this is the slowest" if chosen is slowest else ""
    least, most = (duration(phase.kernel_ns / phase.repeats) for phase in (fastest, slowest))
    yield f"The run is a benchmark of {len(variants)} variants, whose kernels take {least} to {most} a step{rank}."
    if fastest is not chosen and fastest.name:
        yield f"The fastest is '{short_name(fastest.name, NAME_IN_A_SENTENCE)}' (--phase {by_time[0]})."


def _totals(phases: list[RunPhase]) -> tuple[int, int]:
    """The run's kernel time, and its elapsed time on the device."""
    return sum(phase.kernel_ns for phase in phases), phases[-1].end_ns - phases[0].start_ns


def _description(phases: list[RunPhase], number: int, chosen: RunPhase) -> str:
    phase = phases[number - 1]
    if phase.name and phase.name != phase.kernel:
        return f"'{short_name(phase.name, NAME_IN_A_SENTENCE)}'"
    if phase.repeats:
        earlier = phase.start_ns < chosen.start_ns
        if earlier and phase.kernel == chosen.kernel and phase.repeats <= chosen.repeats:
            return f"what looks like a warm-up of {counted(phase.repeats, 'repeat')}"
        return f"{'an earlier' if earlier else 'a later'} loop of {counted(phase.repeats, 'repeat')}"
    if not any(before.repeats for before in phases[:number]):
        return "the start-up"
    return "the end of the run" if number == len(phases) else "the largest other phase"


def sections(summary: Summary) -> Iterator[Section]:
    phases = summary.run_phases
    if len(phases) < 2:
        return
    kernel_ns, elapsed_ns = _totals(phases)
    rows = [
        [
            Cell(f"{number} (this report)" if phase.chosen else str(number), place=(phase.start_ns, phase.end_ns)),
            duration(phase.start_ns),
            duration(phase.end_ns - phase.start_ns),
            percent(phase.end_ns - phase.start_ns, elapsed_ns),
            percent(phase.kernel_ns, kernel_ns),
            f"{phase.repeats:,}" if phase.repeats else "none",
            name_cell(phase.name) if phase.name else "no kernel",
        ]
        for number, phase in enumerate(phases, 1)
    ]
    headers = ["phase", ">starts at", ">lasts", ">of elapsed", ">of kernel time", ">repeats", "range or main kernel"]
    note = "A phase repeats one pattern of GPU work, or does not repeat. Report on another with --phase N."
    yield Section("Phases", note, listings=[Listing(headers, rows)], brief_rows=_BRIEF_PHASES)
