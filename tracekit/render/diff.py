"""A diff as a document."""

from collections.abc import Callable, Iterator
from typing import Any

from tracekit.compare.diff import HEADLINES, figure_name
from tracekit.core.units import counted, duration, energy, figure, percent, signed, signed_duration, size
from tracekit.render import charts, moved
from tracekit.render.diff_charts import distributions, waterfall
from tracekit.render.document import Cell, Document, Listing, Section, Statement, name_cell
from tracekit.render.glossary import PART_MEANINGS, TERM_MEANINGS
from tracekit.render.phrases import capitalized
from tracekit.schema.diff import Cause, Change, Diff, Headline, OperationChange, Run
from tracekit.schema.vocabulary import Kind, word
from tracekit.trace.copies import copy_name
from tracekit.trace.kernel_names import short_name

_COLOURS = {"regression": "bad", "improvement": "good", "inconclusive": "unsure"}
# The warnings that change how a verdict should be read.
CAUTIONS = ("damaged_records", "clock_offset", "gpu_differs", "selection_differs", "options_not_applied", "too_noisy")
_MOST_OPERATIONS = 100
_BRIEF_ROWS = 4
# People suspect kernels first, so it is worth saying when they hold less than this share of a change.
_KERNELS_CLEARED_SHARE = 0.2
_PLAIN_COPIES = (copy_name("host to device"), copy_name("device to host"))
_ARROW = "\N{RIGHTWARDS ARROW}"


def _interval(change: Change) -> str:
    return "n/a" if change.low is None else f"{signed(change.low)} to {signed(change.high)}"


def _formatter(name: str) -> Callable[[Any], str]:
    return percent if name == "correct_share" else duration


def headline_sentence(diff: Diff, name: str) -> str:
    headline: Headline = getattr(diff, name)
    show = _formatter(name)
    subject = f"The typical {figure_name(diff, name)}" if name == "cycle" else figure_name(diff, name).capitalize()
    return (
        f"{subject} goes from {show(headline.base)} to {show(headline.new)} "
        f"({signed(headline.change)}; {diff.confidence:.0%} interval {_interval(headline)})."
    )


def leading_change(diff: Diff) -> str:
    """The figure that decided, as in "step time +8.0%". Empty if none did."""
    deciding = _deciding(diff)
    return f"{figure_name(diff, deciding[0])} {signed(getattr(diff, deciding[0]).change)}" if deciding else ""


def _deciding(diff: Diff) -> list[str]:
    """The headlines that count, with those on the verdict's side first."""
    counting = [name for name in HEADLINES if getattr(diff, name).gates and getattr(diff, name).counts]
    return [] if diff.reasons else sorted(counting, key=lambda name: HEADLINES[name] * getattr(diff, name).change < 0)


def verdict(diff: Diff) -> Statement:
    title = diff.verdict.capitalize()
    if diff.reasons:
        evidence = " ".join(diff.reasons)
    elif deciding := _deciding(diff):
        title += f": {leading_change(diff)}"
        # Beside a step time, any other time would read as a second one. The table has them all.
        told = deciding[:1] if diff.in_steps else deciding
        evidence = " ".join(headline_sentence(diff, name) for name in told)
    else:
        gating = [name for name in HEADLINES if getattr(diff, name).gates]
        listed = ", ".join(f"{figure_name(diff, name)} {signed(getattr(diff, name).change)}" for name in gating)
        evidence = f"No change both reaches {100 * diff.threshold:g}% and stands out from the noise: {listed}."
    return Statement("Verdict", title, evidence, _COLOURS.get(diff.verdict))


def causes(diff: Diff) -> Iterator[Statement]:
    if diff.cause:
        yield _cause(diff, diff.cause)
    if diff.verdict in ("regression", "improvement"):
        deciding = getattr(diff, _deciding(diff)[0])
        on_host = diff.cause is not None and diff.cause.term not in Kind.labels()
        yield from moved.statements(diff.moved, deciding.difference, diff.unit, "host" if on_host else "range")


def _cause(diff: Diff, cause: Cause) -> Statement:
    whole = sum(cause.parts_ns.values())
    meaning = (PART_MEANINGS | TERM_MEANINGS).get(cause.term, word(cause.term))
    amount = f"{duration(abs(cause.difference_ns))} {'more' if cause.difference_ns > 0 else 'less'}"
    evidence = f"Each {diff.unit} spends {amount} on {meaning}"
    # A plain copy is named after its direction, which the sentence has just given.
    tells_more = cause.detail not in _PLAIN_COPIES
    evidence += f", mostly in {short_name(cause.detail)}." if cause.detail and tells_more else "."
    parts = {"cycle": diff.cycle_parts_ns, "cycle_mean": {}}.get(cause.figure, diff.terms_ns)
    if (part := parts.get(cause.term) or parts.get("host")) and part.could_be_noise:
        evidence += " That part moved most, but on its own it could be noise."
    kernel = cause.parts_ns.get("kernel", 0)
    if cause.term != "kernel" and kernel / (whole or 1) < _KERNELS_CLEARED_SHARE:
        evidence += f" Kernels are not the cause: they move by {signed_duration(kernel)}."
    name = word(cause.term)
    headline = name if name.startswith(cause.term) else f"{name} ({cause.term})"
    return Statement("Cause", capitalized(headline), evidence, charts.colour_of(cause.term))


def _row(name: str, change: Change, show: Callable[[Any], str]) -> list[str]:
    sides = ("n/a" if value is None else show(value) for value in (change.base, change.new))
    return [name, *sides, signed(change.change), _interval(change)]


def _status(name: str, headline: Headline) -> str:
    if not headline.gates:
        return f"does not gate: {headline.why_not}"
    if not headline.counts:
        return "no clear change"
    return "worse" if HEADLINES[name] * (headline.change or 0) > 0 else "better"


def _headlines(diff: Diff) -> Listing:
    rows = []
    for name in ("cycle", "cycle_mean", "latency_p50", "latency_p95", "latency_mean", "correct_share"):
        headline: Headline = getattr(diff, name)
        # A mean only matters for recurring stalls, and a step's latency only where it can decide.
        is_secondary = name.endswith("_mean") or (diff.in_steps and name.startswith("latency"))
        if (headline.base is None and headline.new is None) or (is_secondary and not headline.gates):
            continue
        rows.append([*_row(figure_name(diff, name), headline, _formatter(name)), _status(name, headline)])
    others: list[tuple[str, Change, Callable[[Any], str]]] = [
        ("energy per success", diff.energy_per_success_j, energy),
        *((f"{word(kind)} bytes", change, size) for kind, change in diff.bytes_per_request.items() if change.counts),
    ]
    rows += [[*_row(name, change, show), ""] for name, change, show in others if change.base or change.new]
    return Listing([f"per {diff.unit}", ">base", ">new", ">change", f">{diff.confidence:.0%} interval", "gate"], rows)


def _parts(title: str, parts: dict[str, Change]) -> Listing:
    rows: list[list[str]] = [
        [
            Cell(word(name), colour=charts.colour_of(name)),
            duration(part.base),
            duration(part.new),
            signed_duration(part.difference),
            f"{signed_duration(part.difference_low)} to {signed_duration(part.difference_high)}",
        ]
        for name, part in sorted(parts.items(), key=lambda item: -abs(item[1].difference or 0))
        if part.difference is not None and (part.base or part.new)
    ]
    return Listing([title, ">base", ">new", ">difference", ">interval"], rows)


def _operation_row(operation: OperationChange) -> list[str]:
    def pair(change: Change, show: Callable[[Any], str]) -> str:
        before, after = show(change.base), show(change.new)
        return before if before == after else f"{before} {_ARROW} {after}"

    status = _interval(operation.time_per_call_ns) if operation.status == "both" else operation.status
    return [
        name_cell(operation.name),
        signed_duration(operation.time_per_request_ns.difference),
        pair(operation.time_per_call_ns, duration),
        f"{status} (new signature)" if operation.former_name else status,
        pair(operation.calls_per_request, figure),
    ]


def _operations(diff: Diff) -> Listing:
    changed = [operation for operation in diff.operations if operation.time_per_request_ns.difference]
    headers = ["operation", f">per {diff.unit}", ">time per call", ">its interval", f">calls per {diff.unit}"]
    return Listing(headers, list(map(_operation_row, changed[:_MOST_OPERATIONS])))


def sections(diff: Diff) -> list[Section]:
    cycle = figure_name(diff, "cycle")
    by_cycle = diff.cause.figure == "cycle" if diff.cause else diff.in_steps
    brief_rows = 0 if diff.reasons else _BRIEF_ROWS
    return [
        Section(
            "Headline figures",
            f"{_side(diff.base, diff.unit)} against {_side(diff.new, diff.unit)}. A change is clear when it reaches "
            f"{100 * diff.threshold:g}% and its interval excludes zero. The {cycle} here is the typical one, which a "
            "single pause cannot sway; a report gives the mean.",
            listings=[_headlines(diff)],
        ),
        Section(
            f"Parts of the {cycle}",
            f"What the busiest GPU did from the end of one {diff.unit} to the next, as means over typical ones.",
            charts=list(waterfall(f"From the base's {cycle} to the new one", diff.cycle_parts_ns)),
            listings=[_parts(f"part of the {cycle}", diff.cycle_parts_ns)],
            brief_rows=brief_rows if by_cycle else 0,
        ),
        Section(
            "What moved",
            f"Means per {diff.unit}. A range holds kernels, and so does a class: do not add the rows.",
            listings=[moved.listing(diff.moved, diff.unit)],
            brief_rows=0,
        ),
        Section(
            "Latency",
            f"The terms are means per {diff.unit}, which add up to the mean latency.",
            charts=[*waterfall("From the base's mean latency to the new one", diff.terms_ns), *distributions(diff)],
            listings=[_parts("term", diff.terms_ns)],
            brief_rows=0 if by_cycle else brief_rows,
        ),
        Section(
            "Kernels and copies",
            "Those that moved most come first.",
            listings=[_operations(diff)],
            brief_rows=brief_rows,
        ),
    ]


def _side(runs: list[Run], unit: str) -> str:
    units = counted(sum(run.count for run in runs), unit)
    return f"{units} in {len(runs)} runs" if len(runs) > 1 else units


def _files(runs: list[Run]) -> str:
    return f"{runs[0].file} and {len(runs) - 1} more" if len(runs) > 1 else runs[0].file


def diff_document(diff: Diff) -> Document:
    outside = [warning for warning in diff.warnings if warning.code == "outside_units_moved"]
    statements = [
        verdict(diff),
        *(Statement("But", "The rest of the run moved the other way", note.message, "unsure") for note in outside),
        *causes(diff),
    ]
    return Document(
        f"{_files(diff.base)} {_ARROW} {_files(diff.new)}",
        diff.command,
        statements,
        sections(diff),
        [warning for warning in diff.warnings if warning not in outside and warning.code not in CAUTIONS],
        "simulated" if any(run.simulated for run in (*diff.base, *diff.new)) else None,
        cautions=[warning for warning in diff.warnings if warning.code in CAUTIONS],
    )
