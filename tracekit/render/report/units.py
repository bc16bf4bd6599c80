"""What the units of work are, what they leave out, and the phases of the run."""

import re
from collections.abc import Iterator

from tracekit.core.units import counted, duration, percent, plural
from tracekit.render.document import Cell, Listing, Section, Statement, name_cell
from tracekit.schema.capture import Capture, Coverage, RunPhase
from tracekit.schema.requests import Requests
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_name

# Other phases reach the first screen once they hold this share of the kernel time, or of the elapsed time.
_NOTABLE_KERNEL_SHARE = 0.05
_NOTABLE_ELAPSED_SHARE = 0.2
# Less time than this is not worth a line, however short the run.
_NOTABLE_NS = 10_000_000
# Ranges that fill less than this share of their cycle are one stage of something longer.
_STAGE_SHARE = 0.8
_NAME_IN_A_SENTENCE = 40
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
    sentences = [source_sentence(requests, summary.capture), *(_set_apart(requests, coverage) if coverage else ())]
    latency, cycle = requests.latency_ns.p50, requests.cycle_ns.p50
    # With GPU work, the step time already covers what lies between the ranges.
    if (
        not summary.devices
        and requests.chosen_by == "family"
        and requests.source == "nvtx"
        and latency
        and cycle
        and latency < _STAGE_SHARE * cycle
    ):
        sentences.append(f"One starts every {duration(cycle)}, so they may be one stage of a longer step.")
    return [" ".join(sentences)]


def source_sentence(requests: Requests, capture: Capture) -> str:
    """How many units there are, and how they were found."""
    if requests.source == "capture":
        counts = capture.counts
        no_kernel = counts.copies + counts.memsets and not counts.kernels + counts.graphs
        reason = "No kernel ran" if no_kernel else "No repeating steps were found"
        return f"{reason}, so the whole capture counts as one run."
    unit = requests.unit
    sentences = [f"{counted(requests.count, unit)}{_origin(requests)}{_batches(requests)}."]
    if requests.scope == "widen":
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


def _set_apart(requests: Requests, coverage: Coverage) -> Iterator[str]:
    unit = requests.unit
    if coverage.period_range:
        yield (
            f"Each {unit} is one layer or block of a model, not a whole pass: it coincides with the ranges "
            f"'{coverage.period_range}'."
        )
    if cold := coverage.left_out.get("warm_up"):
        subject = f"The first {unit} is" if cold == 1 else f"The first {counted(cold, unit)} are"
        yield f"{subject} left out as a warm-up of {duration(coverage.warm_up_ns)}."
    if empty := coverage.left_out.get("no_work"):
        yield f"Left out {counted(empty, 'range')} of that name that launched no GPU work."


def statements(summary: Summary) -> Iterator[Statement]:
    """Says which phase the report is about, where the others hold enough time to matter."""
    phases, coverage = summary.run_phases, summary.coverage
    if len(phases) < 2 or coverage is None:
        return
    number, chosen = next((number, phase) for number, phase in enumerate(phases, 1) if phase.chosen)
    kernel_ns, elapsed_ns = _totals(phases)
    other_kernel_ns, other_ns = kernel_ns - chosen.kernel_ns, elapsed_ns - (chosen.end_ns - chosen.start_ns)
    # Ranges that a flag names are counted in every phase.
    if "--phase" not in summary.selection:
        other_kernel_ns, other_ns = min(other_kernel_ns, coverage.outside_kernel_ns), min(other_ns, coverage.outside_ns)
    others = {index: phase for index, phase in enumerate(phases, 1) if not phase.chosen}
    if other_kernel_ns > _NOTABLE_KERNEL_SHARE * kernel_ns:
        largest = max(others, key=lambda index: others[index].kernel_ns)
        left_out = f"{percent(other_kernel_ns, kernel_ns)} of the kernel time, in {duration(other_ns)}"
    elif other_ns > max(_NOTABLE_ELAPSED_SHARE * elapsed_ns, _NOTABLE_NS):
        largest = max(others, key=lambda index: others[index].end_ns - others[index].start_ns)
        left_out = f"{duration(other_ns)} with little kernel time"
    else:
        return
    which = "That is" if len(others) == 1 else "The largest other phase is"
    evidence = f"It leaves out {left_out}. {which} {_description(phases, largest)} (--phase {largest})."
    yield Statement("Phases", f"This is phase {number} of {len(phases)}", evidence)


def _totals(phases: list[RunPhase]) -> tuple[int, int]:
    """The run's kernel time, and its elapsed time on the device."""
    return sum(phase.kernel_ns for phase in phases), phases[-1].end_ns - phases[0].start_ns


def _description(phases: list[RunPhase], number: int) -> str:
    phase = phases[number - 1]
    if phase.repeats and phase.name:
        return f"{short_name(phase.name, _NAME_IN_A_SENTENCE)}, with {counted(phase.repeats, 'repeat')}"
    if not any(earlier.repeats for earlier in phases[:number]):
        return "the start-up"
    return "the end of the run" if number == len(phases) else "work that does not repeat"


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
