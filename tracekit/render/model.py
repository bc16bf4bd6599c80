"""The results of `tracekit model` as documents."""

from tracekit.core.units import bandwidth, duration, figure, operations, percent, size
from tracekit.render.document import Document, Listing, Section, Statement
from tracekit.render.roof_chart import BOUND_COLOURS, Dot, roof_chart
from tracekit.schema.paper import PipelineModel, RooflineModel, TokenModel


def pipeline_document(found: PipelineModel) -> Document:
    ceiling = (
        f"With full overlap, a batch of {found.batch_size:,} takes a cycle of {found.cycle_ns / 1e6:g} ms, set by "
        f"{found.bound_by}. A ceiling is not capacity: measure the goodput."
    )
    path = " + ".join(f"{time / 1e6:g}" for time in found.terms_ns.values())
    statements = [
        Statement("Ceiling", f"{found.ceiling_per_s:,.2f} requests/s", ceiling, found.bound_by),
        Statement(
            "Latency",
            f"{found.latency_ns / 1e6:g} ms",
            f"The oldest request of a batch takes {path} ms, with no queueing.",
        ),
    ]
    rows = [[term, duration(time), percent(time, found.latency_ns)] for term, time in found.terms_ns.items()]
    terms = Section(
        "Terms", bars=[("oldest request", found.terms_ns)], listings=[Listing(["term", ">time", ">share"], rows)]
    )
    return Document("A pipeline", found.command, statements, [terms], basis=found.basis)


def roofline_model_document(found: RooflineModel) -> Document:
    statements, dots, rows = [], [], []
    for point in found.points:
        evidence = (
            f"Its arithmetic intensity is {figure(point.intensity)} FLOP/byte, "
            f"and the ridge is at {figure(found.ridge)}. "
            f"The roofs allow {operations(point.roof_per_s, '/s')}, or {duration(point.least_ns)}."
        )
        if point.fraction_of_roof:
            evidence += (
                f" It reaches {operations(point.operations_per_s, '/s')}, {percent(point.fraction_of_roof)} of that."
            )
            if point.fraction_of_roof > 1:
                evidence += " That is above the roof, so an input is wrong."
        statements.append(
            Statement(
                point.name.capitalize(), f"{point.bound.capitalize()}-bound", evidence, BOUND_COLOURS[point.bound]
            )
        )
        label = point.name if point.operations_per_s else f"{point.name}, at best"
        dots.append(
            Dot(
                label,
                point.intensity or 0,
                point.operations_per_s or point.roof_per_s,
                BOUND_COLOURS[point.bound],
                0.02,
                label,
            )
        )
        rows.append(
            [
                point.name,
                operations(point.operations),
                size(point.bytes),
                figure(point.intensity),
                duration(point.least_ns),
            ]
        )
    chart = roof_chart(dots, [("", found.peak_operations_per_s, found.peak_bytes_per_s)])._replace(caption="")
    points = Section(
        "Roofline",
        charts=[chart],
        listings=[Listing(["point", ">operations", ">bytes", ">op/byte", ">least time"], rows)],
    )
    return Document("A kernel under its roofs", found.command, statements, [points], basis=found.basis)


def tokens_document(found: TokenModel) -> Document:
    floor = max(found.compute_floor_ns, found.memory_floor_ns or 0)
    evidence = f"At batch size {found.batch_size:,}, computing takes {duration(found.compute_floor_ns)}"
    evidence += f", and reading memory {duration(found.memory_floor_ns)}: {found.bound}-bound." if found.bound else "."
    evidence += f" That is a ceiling of {figure(found.ceiling_tokens_per_s)} tokens/s."
    needed = (
        f"Batch size {found.batch_size:,} would be compute-bound above "
        f"{bandwidth(found.compute_bound_above_bytes_per_s, 1e9)}."
    )
    crossing = "Never" if found.bound else "Needs --peak-bandwidth"
    if found.crossover_batch_size:
        crossing = f"At batch size {figure(found.crossover_batch_size)}"
    statements = [
        Statement("Between tokens", f"At least {duration(floor)}", evidence, BOUND_COLOURS[found.bound]),
        Statement("The floors cross", crossing, needed),
    ]
    return Document("Token latency", found.command, statements, [], basis=found.basis)
