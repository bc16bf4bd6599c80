"""A prediction as a document."""

from collections.abc import Iterator

from tracekit.core.units import change, counted, duration, plural, significant
from tracekit.render.document import Document, Listing, Section, Statement
from tracekit.render.report.critical_path import arrivals_set_the_time, path_sentence
from tracekit.schema.vocabulary import word
from tracekit.schema.whatif import WhatIf

_PERCENTILES = ("p50", "p95", "p99")
# Smaller parts of a step are left out of its table.
_LEAST_LISTED_SHARE = 0.001


def whatif_document(result: WhatIf) -> Document:
    statements = [_answer(result)]
    if result.changes and result.critical_path and result.critical_path.parts_ns:
        statements.append(Statement("Then", *path_sentence(result.critical_path)))
    lines = [("Unknown", line) for line in result.unknowns] + [("Assumes", line) for line in result.assumptions]
    sections = [_steps(result) if result.after.step_ns else _requests(result), Section("Assumptions", lines=lines)]
    return Document(result.file, result.command, statements, sections, basis="modelled")


def _answer(result: WhatIf) -> Statement:
    """Steps lead with the step time. Requests lead with the elapsed time, or with latency where arrivals set that."""
    before, after = result.before, result.after
    scope = " ".join(_scope(result))
    if result.count == 1:
        return Statement("What if", _takes("It", result.observed_ns, result.predicted_ns), _range(result) + scope)
    if before.step_ns and after.step_ns is not None:
        headline = _takes(f"A {result.unit}", before.step_ns, after.step_ns)
        return Statement("What if", headline, _range(result, after.step_ns) + scope)
    elapsed = _takes(counted(result.count, result.unit), result.observed_ns, result.predicted_ns)
    if result.critical_path and arrivals_set_the_time(result.critical_path):
        latency = _takes(f"The median {result.unit}", before.latency_ns.p50 or 0, after.latency_ns.p50 or 0)
        return Statement("What if", latency, f"{elapsed}. {_range(result)}{scope}", after.latency_bound_by)
    return Statement("What if", elapsed, _range(result) + scope, after.latency_bound_by)


def _takes(subject: str, old: int, new: int) -> str:
    return f"{subject} would take {duration(new)} instead of {duration(old)} ({change(old, new)})"


def _range(result: WhatIf, step_ns: int | None = None) -> str:
    """A sentence on the range of the elapsed time or, given the likely step time, of that. Empty for one value."""
    ends: list[float] = list(result.predicted_range_ns)
    if step_ns is not None:
        ends = [max(step_ns + (end - result.predicted_ns) / result.count, 0) for end in ends]
    low, high = map(duration, ends)
    return f"That is the likely value, in a range of {low} to {high}. " if low != high else ""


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
        new = after.step_parts_ns[part]
        if max(old, new) > _LEAST_LISTED_SHARE * (before.step_ns or 0):
            # A copy shows only while no kernel hides it, so it can grow when kernels shrink.
            exposed = "" if part in ("kernel", "idle") else "exposed "
            rows.append([f"GPU: {exposed}{word(part)}", duration(old), duration(new), ""])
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
    rows.append(["latency bound by", *(word(side.latency_bound_by) for side in (before, after)), ""])
    verdicts = (word(side.throughput_bound_by or "n/a") for side in (before, after))
    rows.append(["throughput bound by", *verdicts, ""])

    old, new = ({term: time // result.replayed for term, time in side.terms_ns.items()} for side in (before, after))
    terms = [_row(word(term), old[term], new[term]) for term in old if old[term] or new[term]]
    return Section(
        "Before and after",
        f"The bars show the latency of the mean {result.unit}.",
        bars=[("observed", old), ("modelled", new)],
        listings=[
            Listing(["", ">observed", ">modelled", ">change"], rows),
            Listing([f"latency per {result.unit}", ">observed", ">modelled", ">change"], terms),
        ],
    )
