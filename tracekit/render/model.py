"""The results of `tracekit model` as documents."""

from tracekit.core.units import bandwidth, duration, figure, operations, percent, size
from tracekit.render.document import Document, Listing, Section, Statement
from tracekit.render.roof_chart import BOUND_COLOURS, Dot, roof_chart
from tracekit.schema.paper import PipelineModel, Point, RooflineModel, TokenModel
from tracekit.schema.vocabulary import word

# A point on paper has no share of any run, so each is drawn at the size of this one.
_DOT_SHARE = 0.02


def pipeline_document(found: PipelineModel) -> Document:
    ceiling = (
        f"With full overlap, a batch of {found.batch_size:,} takes a cycle of {found.cycle_ns / 1e6:g} ms, set by "
        f"the {word(found.bound_by)}. A ceiling is not capacity: measure the goodput."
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
    rows = [[word(term), duration(time), percent(time, found.latency_ns)] for term, time in found.terms_ns.items()]
    terms = Section(
        "Terms", bars=[("oldest request", found.terms_ns)], listings=[Listing(["term", ">time", ">share"], rows)]
    )
    return Document("A pipeline", found.command, statements, [terms], basis=found.basis)


def _point_statement(point: Point, ridge: float | None) -> Statement:
    sentences = [
        f"Its arithmetic intensity is {figure(point.intensity)} FLOP/byte, and the ridge is at {figure(ridge)}.",
        f"The roofs allow {operations(point.roof_per_s, '/s')}, or {duration(point.least_ns)}.",
    ]
    if fraction := point.fraction_of_roof:
        sentences.append(f"It reaches {operations(point.operations_per_s, '/s')}, {percent(fraction)} of that.")
        if fraction > 1:
            sentences.append("That is above the roof, so an input is wrong.")
    headline = f"{point.bound.capitalize()}-bound"
    return Statement(point.name.capitalize(), headline, " ".join(sentences), BOUND_COLOURS[point.bound])


def _dot(point: Point) -> Dot:
    label = point.name if point.operations_per_s else f"{point.name}, at best"
    height = point.operations_per_s or point.roof_per_s
    return Dot(label, point.intensity or 0, height, BOUND_COLOURS[point.bound], _DOT_SHARE, label)


def roofline_model_document(found: RooflineModel) -> Document:
    statements = [_point_statement(point, found.ridge) for point in found.points]
    rows = [
        [point.name, operations(point.operations), size(point.bytes), figure(point.intensity), duration(point.least_ns)]
        for point in found.points
    ]
    roof = "", found.peak_operations_per_s, found.peak_bytes_per_s
    chart = roof_chart(list(map(_dot, found.points)), [roof])._replace(caption="")
    listing = Listing(["point", ">operations", ">bytes", ">FLOP/byte", ">least time"], rows)
    points = Section("Roofline", charts=[chart], listings=[listing])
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
