"""A prediction as a document."""

from collections.abc import Iterator

from tracekit.core.units import change, counted, duration, plural, significant
from tracekit.render import glossary
from tracekit.render.document import Document, Listing, Section, Statement
from tracekit.render.report.critical_path import path_sentence
from tracekit.schema.whatif import WhatIf

_PERCENTILES = ("p50", "p95", "p99")


def whatif_document(result: WhatIf) -> Document:
    statements = [_answer(result)]
    if result.changes and result.critical_path and result.critical_path.parts_ns:
        statements.append(Statement("Then", *path_sentence(result.critical_path)))
    lines = [("Unknown", line) for line in result.unknowns] + [("Assumes", line) for line in result.assumptions]
    sections = [_steps(result) if result.after.step_ns else _requests(result), Section("Assumptions", lines=lines)]
    return Document(result.file, result.command, statements, sections, basis="modelled")


def _answer(result: WhatIf) -> Statement:
    """Steps lead with the step time, requests that arrive with their latency, and one run with its length."""
    before, after = result.before, result.after
    scope = " ".join(_scope(result))
    if result.count == 1 or not before.step_ns:
        subject = f"{counted(result.count, result.unit)}" if result.count > 1 else "It"
        old, new = result.observed_ns, result.predicted_ns
    else:
        subject = f"A {result.unit}"
        old, new = before.step_ns, after.step_ns or 0
    headline = f"{subject} would take {duration(new)} instead of {duration(old)} ({change(old, new)})"
    # The ends of the range differ from the likely value by the same time for each unit.
    units = result.count if old != result.observed_ns else 1
    low, high = (duration(max(new + (end - result.predicted_ns) / units, 0)) for end in result.predicted_range_ns)
    if low != high:
        scope = f"That is the likely value, in a range of {low} to {high}. {scope}"
    if not before.step_ns and result.count > 1:
        latencies = before.latency_ns.p50 or 0, after.latency_ns.p50 or 0
        headline += f", and p50 latency would be {duration(latencies[1])} ({change(*latencies)})"
    return Statement("What if", headline, scope, after.latency_bound_by if not before.step_ns else None)


def _scope(result: WhatIf) -> Iterator[str]:
    capture = ", on a simulated capture" if result.simulated else ""
    yield f"Modelled, with {result.changes or 'no change'}{capture}."
    if result.critical_path and not result.critical_path.whole_units:
        yield "The run is too large to replay whole, so evenly spaced parts of it stand for the rest."
    elif result.replayed < result.count:
        yield f"A sample of {result.replayed:,} was replayed, and stands for the rest."


def _row(name: str, old: int | None, new: int | None) -> list[str]:
    return [name, duration(old or 0), duration(new or 0), change(old, new or 0) if old else ""]


def _steps(result: WhatIf) -> Section:
    before, after = result.before, result.after
    noun = result.unit if result.count > 1 else "run"
    rows = [_row(f"{noun} time", before.step_ns, after.step_ns)]
    for part, old in before.step_parts_ns.items():
        if old or after.step_parts_ns[part]:
            rows.append(_row(f"GPU: {glossary.word(part)}", old, after.step_parts_ns[part]))
    if result.count > 1:
        rows.append(_row(f"all {counted(result.count, result.unit)}", result.observed_ns, result.predicted_ns))

    return Section(
        "Before and after",
        f"The bars show the GPU's time in a {noun}.",
        bars=[("observed", before.step_parts_ns), ("modelled", after.step_parts_ns)],
        listings=[Listing(["", ">observed", ">modelled", ">change"], rows)],
    )


def _requests(result: WhatIf) -> Section:
    before, after = result.before, result.after
    rows = [_row("elapsed", result.observed_ns, result.predicted_ns)]
    if result.replayed > 1:
        for name in _PERCENTILES:
            rows.append(_row(f"latency {name}", getattr(before.latency_ns, name), getattr(after.latency_ns, name)))
        rates = before.rate_per_s, after.rate_per_s
        rows.append([f"{plural(result.unit)}/s", *map(significant, rates), change(*rates)])
    rows.append(["latency bound by", *(glossary.word(side.latency_bound_by) for side in (before, after)), ""])
    verdicts = (glossary.word(side.throughput_bound_by or "n/a") for side in (before, after))
    rows.append(["throughput bound by", *verdicts, ""])

    old, new = ({term: time // result.replayed for term, time in side.terms_ns.items()} for side in (before, after))
    terms = [_row(glossary.word(term), old[term], new[term]) for term in old if old[term] or new[term]]
    return Section(
        "Before and after",
        f"The bars show the latency of the mean {result.unit}.",
        bars=[("observed", old), ("modelled", new)],
        listings=[
            Listing(["", ">observed", ">modelled", ">change"], rows),
            Listing([f"latency per {result.unit}", ">observed", ">modelled", ">change"], terms),
        ],
    )
