"""The phases of the run, and how much of the recording the figures leave out."""

from collections.abc import Iterator

from tracekit.core.units import counted, duration, percent
from tracekit.render.document import Cell, Listing, Section, Statement, name_cell
from tracekit.render.report.wording import NAME_IN_A_SENTENCE, occupants
from tracekit.schema.capture import Coverage, RunPhase
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_name

# What is left out reaches the first screen once it holds this share of the kernel time, or of the recorded time.
_NOTABLE_KERNEL_SHARE = 0.05
_NOTABLE_ELAPSED_SHARE = 1 / 3
# Less time than this is not worth a line, however short the run.
_NOTABLE_NS = 10_000_000
_LEAST_VARIANTS = 3
_FAR_FASTER = 2
_BRIEF_PHASES = 8


def statements(summary: Summary) -> Iterator[Statement]:
    """Says what the figures leave out, where that is enough to matter."""
    phases, coverage = summary.run_phases, summary.coverage
    if not phases or coverage is None:
        return
    number, chosen = next((number, phase) for number, phase in enumerate(phases, 1) if phase.chosen)
    kernel_ns = sum(phase.kernel_ns for phase in phases)
    other_kernel_ns = kernel_ns - chosen.kernel_ns
    # Ranges that a flag names are counted in every phase, and the chosen phase may have units that are not counted.
    left_out_ns = other_kernel_ns if "--phase" in summary.selection else min(coverage.outside_kernel_ns, kernel_ns)
    much_kernel_time = min(other_kernel_ns, left_out_ns) > _NOTABLE_KERNEL_SHARE * kernel_ns
    recorded_ns = summary.capture.end_ns - summary.capture.start_ns
    much_time = coverage.unaccounted_ns > max(_NOTABLE_ELAPSED_SHARE * recorded_ns, _NOTABLE_NS)
    # With one phase and nothing to name, the line would only say that programs take time to start.
    if not much_kernel_time and not (much_time and (len(phases) > 1 or coverage.unaccounted_in)):
        return

    variants = list(_variants(phases, chosen))
    sentences = [*variants]
    left_out = [_unaccounted(coverage, recorded_ns)] if much_time else []
    if much_kernel_time:
        left_out.insert(0, f"{percent(left_out_ns, kernel_ns)} of the kernel time")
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


def _variants_by_time(phases: list[RunPhase]) -> dict[int, RunPhase]:
    """Several phases with as many repeats as the chosen one are a benchmark's variants. The fastest comes first."""
    repeats = next((phase.repeats for phase in phases if phase.chosen), 0)
    variants = [(number, phase) for number, phase in enumerate(phases, 1) if phase.repeats == repeats > 0]
    return dict(sorted(variants, key=lambda variant: variant[1].kernel_ns)) if len(variants) >= _LEAST_VARIANTS else {}


def far_faster_variant(summary: Summary) -> int | None:
    """The number of a benchmark's fastest phase, if it beats the chosen one by more than tuning would."""
    variants = _variants_by_time(summary.run_phases)
    if not variants:
        return None
    fastest = next(iter(variants))
    chosen = next(phase for phase in variants.values() if phase.chosen)
    return fastest if _FAR_FASTER * variants[fastest].kernel_ns < chosen.kernel_ns else None


def _variants(phases: list[RunPhase], chosen: RunPhase) -> Iterator[str]:
    variants = _variants_by_time(phases)
    if not variants:
        return
    fastest, *_, slowest = variants.values()
    rank = ", and this is the slowest" if chosen is slowest else ""
    least, most = (duration(phase.kernel_ns / phase.repeats) for phase in (fastest, slowest))
    yield f"The run is a benchmark of {len(variants)} variants, whose kernels take {least} to {most} a step{rank}."
    if fastest is not chosen and fastest.name:
        yield f"The fastest is '{short_name(fastest.name, NAME_IN_A_SENTENCE)}' (--phase {next(iter(variants))})."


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
    kernel_ns = sum(phase.kernel_ns for phase in phases)
    elapsed_ns = phases[-1].end_ns - phases[0].start_ns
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
