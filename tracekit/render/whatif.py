"""A replay as a document."""

from tracekit.core.units import change, counted, duration, plural, significant
from tracekit.render.document import Document, Section
from tracekit.render.report.tables import Listing
from tracekit.render.report.wording import Statement
from tracekit.schema.whatif import WhatIf


def _headline(result: WhatIf) -> str:
    before, after = duration(result.observed_ns), duration(result.predicted_ns)
    return (
        f"{counted(result.count, result.unit)} would take {after} instead of {before} "
        f"({change(result.observed_ns, result.predicted_ns)})"
    )


def _scope(result: WhatIf) -> str:
    sentence = f"Modelled, with {result.changes or 'no change'}{', on a simulated capture' * result.simulated}."
    if result.replayed < result.count:
        sentence += (
            f" A sample of {result.replayed:,} from the middle of the run was replayed, and the "
            "table is of that sample."
        )
    return sentence


def _figures(result: WhatIf) -> Listing:
    before, after = result.before, result.after
    times = {"elapsed": (before.elapsed_ns, after.elapsed_ns)}
    if result.replayed > 1:
        times |= {
            f"latency {name}": (getattr(before.latency_ns, name), getattr(after.latency_ns, name))
            for name in ("p50", "p95", "p99")
        }
    rows = [[name, duration(old), duration(new), change(old, new)] for name, (old, new) in times.items()]
    if result.replayed > 1:
        rates = before.rate_per_s, after.rate_per_s
        rows.append([f"{plural(result.unit)}/s", *map(significant, rates), change(*rates)])
    rows.append(["latency bound by", before.latency_bound_by, after.latency_bound_by, ""])
    rows.append(["throughput bound by", before.throughput_bound_by or "n/a", after.throughput_bound_by or "n/a", ""])
    return Listing(["", ">observed", ">modelled", ">change"], rows)


def _terms(result: WhatIf) -> Listing:
    pairs = ((term, old, result.after.terms_ns[term]) for term, old in result.before.terms_ns.items())
    rows = [
        [term, duration(old / result.replayed), duration(new / result.replayed)]
        for term, old, new in pairs
        if old or new
    ]
    return Listing([f"term, per {result.unit}", ">observed", ">modelled"], rows)


def whatif_document(result: WhatIf) -> Document:
    bars = [
        (label, {term: time // result.replayed for term, time in outcome.terms_ns.items()})
        for label, outcome in (("observed", result.before), ("modelled", result.after))
    ]
    sections = [
        Section(
            "Before and after",
            f"The bars show the latency of the mean {result.unit}.",
            bars=bars,
            listings=[_figures(result), _terms(result)],
        ),
        Section("Assumes", lines=[("Assumes", line) for line in result.assumptions]),
    ]
    answer = Statement("What if", _headline(result), _scope(result), result.after.latency_bound_by)
    return Document(result.file, result.command, [answer], sections, basis="modelled")
