"""A study as a document."""

from collections.abc import Callable, Iterator
from typing import Any

from tracekit.core.units import counted, duration, energy, figure, significant
from tracekit.render import charts
from tracekit.render.document import Chart, Document, Section
from tracekit.render.report.tables import Listing
from tracekit.render.report.wording import Statement
from tracekit.schema.study import Adoption, Crossover, Offload, Size, Study, StudyRun

_CRITERIA = {
    "joules_per_success": "the least energy per success",
    "cost_per_million": "the lowest cost per success",
    "goodput": "the most goodput",
    "latency_p95": "the lowest p95",
    "smallest": "the smallest {}",
}
_COLOURS = {"approved": "good", "rejected": "bad", "missing_evidence": "unsure"}


def _words(key: str) -> str:
    return key.replace("_", " ").replace("cpu", "CPU")


def _times(ratio: float | None) -> str:
    return figure(ratio, "\N{MULTIPLICATION SIGN}")


def _outcome(one: StudyRun) -> str:
    failed = [claim for claim in one.claims if claim.status != "supported"]
    return " ".join(
        f"{'Fails on' if claim.status == 'violated' else 'No evidence on'} {claim.name}: {claim.evidence}"
        for claim in failed
    )


def _standing(one: StudyRun, choice: str | None) -> str:
    if not one.passes:
        return "fails" if any(claim.status == "violated" for claim in one.claims) else "lacks evidence"
    return ("chosen" if one.name == choice else "passes") + ", on the frontier" * one.on_frontier


def _choice(study: Study) -> Statement:
    passing, criterion = (
        sum(one.passes for one in study.runs),
        _CRITERIA.get(study.chosen_by or "", "").format(study.vary),
    )
    chosen = next((one for one in study.runs if one.name == study.choice), None)
    if chosen is None:
        reason = (
            f"Not every run that passes shows {criterion}." if passing else "No run is shown to meet the objective."
        )
        return Statement("Choice", "None", reason, "unsure" if passing else "bad")
    rank = f"Of the {passing} runs that pass, it has {criterion}." if passing > 1 else "It is the only run that passes."
    return Statement(
        "Choice",
        chosen.name,
        f"{rank} It gives {figure(chosen.goodput_per_s, '/s')} at a p95 of {duration(chosen.latency_p95_ns)}.",
        "good",
    )


def _adoption(record: Adoption) -> Statement:
    open_claims = {
        status: [one.name for one in record.claims if one.status == status]
        for status in ("violated", "missing_evidence")
    }
    evidence = " ".join(
        f"{_words(status).capitalize()}: {', '.join(names)}." for status, names in open_claims.items() if names
    )
    headline = {"approved": "Approved", "rejected": "Rejected"}.get(record.verdict, "Not approved")
    return Statement(
        "Adoption",
        headline,
        evidence or f"Every line of the record of {record.run} is supported.",
        _COLOURS[record.verdict],
    )


def _crossing(what: str, found: list[Crossover], ratios: list[float | None], vary: str | None) -> str:
    known = [ratio for ratio in ratios if ratio]
    if not found:
        return f"In {what}, the {'GPU' if known[0] > 1 else 'CPU'} wins wherever it was measured." if known else ""
    return " ".join(
        f"In {what}, the {'GPU' if one.gpu_wins_above else 'CPU'} wins above {vary} "
        f"{significant(float(f'{one.size:.3g}'))} (modelled, "
        f"between {one.between[0]:,g} and {one.between[1]:,g})."
        for one in found
    )


def _offload_statements(offload: Offload, vary: str | None) -> Iterator[Statement]:
    sizes, worth = offload.sizes, [one for one in offload.sizes if one.verdict == "offload"]
    time = _crossing("time", offload.time_crossovers, [one.end_to_end_speedup for one in sizes], vary)
    joules = _crossing("energy", offload.energy_crossovers, [one.energy_ratio for one in sizes], vary)
    if len(sizes) == 1:
        yield Statement(
            "CPU or GPU",
            _words(sizes[0].verdict).capitalize().replace("cpu", "CPU"),
            f"{sizes[0].reason} {joules}".strip(),
            "kernel",
        )
        return
    yield Statement(
        "CPU or GPU", f"Offload at {len(worth)} of {counted(len(sizes), 'size')}", f"{time} {joules}".strip(), "kernel"
    )
    eaten = [one for one in sizes if (one.kernel_speedup or 0) > 1 > (one.end_to_end_speedup or 1)]
    if worst := max(eaten, key=lambda one: (one.cpu_compute_ns or 0) - (one.kernel_ns or 0), default=None):
        yield Statement("A fast kernel, a slow request", f"At {vary} {worst.size}", worst.reason, "bad")


def _frontier_charts(study: Study) -> Iterator[Chart]:
    values = [one.parameters.get(study.vary or "") for one in study.runs]
    by_value = None not in values and len(set(values)) == len(values)
    labels = list(map(str, values)) if by_value else [one.name for one in study.runs]
    scale, time = charts.time_axis(max(one.latency_p95_ns or 0 for one in study.runs))
    deadline = study.deadline_ns and study.deadline_ns / scale
    drawn: list[tuple[str, Callable[[StudyRun], Any], dict[str, Any], float | None]] = [
        ("Goodput", lambda one: one.goodput_per_s, {"ticksuffix": "/s"}, study.goodput_per_s),
        ("Latency p95", lambda one: one.latency_p95_ns and one.latency_p95_ns / scale, time, deadline),
        ("Energy per success", lambda one: one.joules_per_success, {"ticksuffix": " J"}, None),
        ("Cost per million successes", lambda one: one.cost_per_million, {}, None),
    ]
    colours = ["--good" if one.name == study.choice else "--range" if one.passes else "--bad" for one in study.runs]
    for caption, read, axis, limit in drawn:
        if any(heights := list(map(read, study.runs))):
            trace = {"type": "bar", "x": labels, "y": heights, "marker": {"color": colours}, "width": 0.6}
            layout = {
                "xaxis": charts.titled(study.vary or "" if by_value else "", type="category"),
                "yaxis": axis | {"range": [0, 1.15 * max(filter(None, [*heights, limit]))]},
            }
            shapes = [charts.rule("y", limit, "objective")] if limit else []
            yield Chart(caption, [trace], layout | {"shapes": shapes}, 230)


def _runs(study: Study, with_charts: bool) -> Section:
    rows = [
        [
            one.name,
            *(figure(rate, "/s") for rate in (one.goodput_per_s, one.ceiling_per_s)),
            duration(one.latency_p95_ns),
            energy(one.joules_per_success),
            figure(one.cost_per_million),
            _standing(one, study.choice),
        ]
        for one in study.runs
    ]
    note = (
        "Green is the choice, grey passes, and orange does not. On the frontier, no other run is better in "
        "every figure. " * with_charts
    )
    return Section(
        "Runs",
        f"{note}A ceiling is modelled, and is not capacity.",
        lines=[(one.name, _outcome(one)) for one in study.runs if not one.passes],
        charts=list(_frontier_charts(study)) if with_charts else [],
        listings=[
            Listing(["run", ">goodput", ">ceiling", ">p95", ">per success", ">cost per million", "outcome"], rows)
        ],
    )


def _size_charts(sizes: list[Size], vary: str | None) -> Iterator[Chart]:
    numeric = [one.size for one in sizes if isinstance(one.size, int | float) and one.size > 0]
    if len(numeric) < max(len(sizes), 2):
        return
    scale, time = charts.time_axis(sizes[len(sizes) // 2].cpu_ns or 0)
    plain = {"type": "log", "exponentformat": "none", "dtick": 1}
    layout = {"xaxis": charts.titled(vary or "", type="log", tickvals=numeric, exponentformat="none"), **charts.LEGEND}

    def lines(divisor: float, *series: tuple[str, str, str]) -> list[dict[str, Any]]:
        return [
            charts.line(name, numeric, [value and value / divisor for value in values], colour)
            | {"mode": "lines+markers"}
            for name, key, colour in series
            if any(values := [getattr(one, key) for one in sizes])
        ]

    paths = (
        ("CPU", "cpu_ns", "host_gap"),
        ("GPU, whole path", "gpu_ns", "transfer_in"),
        ("GPU, kernels only", "kernel_ns", "kernel"),
    )
    yield Chart("Mean latency", lines(scale, *paths), layout | {"yaxis": time | plain}, 320)
    ratios = (
        ("kernels only", "kernel_speedup", "kernel"),
        ("end to end", "end_to_end_speedup", "transfer_in"),
        ("energy", "energy_ratio", "queue"),
    )
    axis = plain | {"dtick": "D2", "minorloglabels": "complete", "ticksuffix": "\N{MULTIPLICATION SIGN}"}
    yield Chart(
        "The GPU's advantage", lines(1, *ratios), layout | {"yaxis": axis, "shapes": [charts.rule("y", 1, "even")]}, 320
    )


def _sizes(offload: Offload, vary: str | None) -> Section:
    rows = [
        [
            str(one.size or ""),
            duration(one.cpu_ns),
            duration(one.gpu_ns),
            *map(_times, (one.kernel_speedup, one.end_to_end_speedup, one.energy_ratio)),
            _words(one.verdict),
        ]
        for one in offload.sizes
    ]
    return Section(
        "CPU against GPU",
        lines=[(f"{vary} {one.size}", one.reason) for one in offload.sizes if len(offload.sizes) > 1],
        charts=list(_size_charts(offload.sizes, vary)),
        listings=[Listing([vary or "", ">CPU", ">GPU", ">kernel only", ">end to end", ">energy", "verdict"], rows)],
    )


def study_document(study: Study) -> Document:
    over_sizes = study.offload is not None and len(study.offload.sizes) > 1
    statements, sections = [] if over_sizes else [_choice(study)], []
    if study.offload:
        statements += _offload_statements(study.offload, study.vary)
        sections.append(_sizes(study.offload, study.vary))
    sections.append(_runs(study, not over_sizes))
    sections.append(
        Section("The mean request of each run", bars=[(one.name, one.terms_ns) for one in study.runs if one.terms_ns])
    )
    if record := study.adoption:
        statements.append(_adoption(record))
        rows = [[one.name, _words(one.status), one.evidence] for one in record.claims]
        sections.append(
            Section("Adoption record", listings=[Listing([f"adopting {record.run}", "status", "evidence"], rows)])
        )
    return Document(
        study.name, study.command, statements, sections, study.warnings, "simulated" if study.simulated else None
    )
