"""A study as a document."""

from collections.abc import Callable, Iterator

from tracekit.core.units import counted, duration, energy, figure, significant
from tracekit.render.document import Document, Listing, Section, Statement
from tracekit.render.study_charts import run_charts, size_charts
from tracekit.schema.study import Adoption, Crossover, Offload, Study, StudyRun

_CRITERIA = {
    "joules_per_success": "the least energy per success",
    "cost_per_million": "the lowest cost per success",
    "goodput": "the most goodput",
    "latency_p95": "the lowest p95",
    "smallest": "the smallest {}",
}
_PART_NAMES = {"gpu": "GPU", "host": "host"}
_COLOURS = {"approved": "good", "rejected": "bad", "missing_evidence": "unsure"}


def _words(key: str) -> str:
    return key.replace("_", " ").replace("cpu", "CPU")


def _times(ratio: float | None) -> str:
    return figure(ratio, "\N{MULTIPLICATION SIGN}")


def _outcome(run: StudyRun) -> str:
    return " ".join(dict.fromkeys(claim.evidence for claim in run.claims if claim.status != "supported"))


def _standing(run: StudyRun, choice: str | None) -> str:
    if not run.passes:
        return "fails" if any(claim.status == "violated" for claim in run.claims) else "lacks evidence"
    standing = "chosen" if run.name == choice else "passes"
    return f"{standing}, on the frontier" if run.on_frontier else standing


def _choice(study: Study) -> Statement:
    passing = sum(run.passes for run in study.runs)
    criterion = _CRITERIA.get(study.chosen_by or "", "").format(study.vary)
    chosen = next((run for run in study.runs if run.name == study.choice), None)
    if chosen is None:
        reason = (
            f"Not every run that passes shows {criterion}." if passing else "No run is shown to meet the objective."
        )
        return Statement("Choice", "None", reason, "unsure" if passing else "bad")
    rank = f"Of the {passing} runs that pass, it has {criterion}." if passing > 1 else "It is the only run that passes."
    at_latency = f" at a latency p95 of {duration(chosen.latency_p95_ns)}" if chosen.latency_p95_ns else ""
    goodput = f" Its goodput is {figure(chosen.goodput_per_s, '/s')}{at_latency}." if chosen.goodput_per_s else ""
    return Statement("Choice", chosen.name, rank + goodput, "good")


def _adoption(record: Adoption) -> Statement:
    open_claims = {
        status: [claim.name for claim in record.claims if claim.status == status]
        for status in ("violated", "missing_evidence")
    }
    evidence = " ".join(
        f"{_words(status).capitalize()}: {', '.join(names)}." for status, names in open_claims.items() if names
    )
    headline = {"approved": "Approved", "rejected": "Rejected"}.get(record.verdict, "Not approved")
    return Statement(
        "Adoption",
        headline,
        evidence or f"The evidence supports every line of the adoption record for {record.run}.",
        _COLOURS[record.verdict],
    )


def _crossing(what: str, found: list[Crossover], ratios: list[float | None], vary: str | None) -> str:
    known = [ratio for ratio in ratios if ratio]
    if not found:
        return f"In {what}, the {'GPU' if known[0] > 1 else 'CPU'} wins wherever it was measured." if known else ""
    return " ".join(
        f"In {what}, the {'GPU' if crossover.gpu_wins_above else 'CPU'} wins above {vary} = "
        f"{significant(float(f'{crossover.size:.3g}'))} (modelled, "
        f"between {crossover.between[0]:,g} and {crossover.between[1]:,g})."
        for crossover in found
    )


def _offload_statements(offload: Offload, vary: str | None) -> Iterator[Statement]:
    sizes = offload.sizes
    worth = [size for size in offload.sizes if size.verdict == "offload"]
    time = _crossing("time", offload.time_crossovers, [size.end_to_end_speedup for size in sizes], vary)
    joules = _crossing("energy", offload.energy_crossovers, [size.energy_ratio for size in sizes], vary)
    if len(sizes) == 1:
        yield Statement(
            "CPU or GPU",
            "Stay on the CPU" if sizes[0].verdict == "stay_on_cpu" else sizes[0].verdict.capitalize(),
            f"{sizes[0].reason} {joules}".strip(),
            "kernel",
        )
        return
    yield Statement(
        "CPU or GPU", f"Offload at {len(worth)} of {counted(len(sizes), 'size')}", f"{time} {joules}".strip(), "kernel"
    )
    eaten = [size for size in sizes if (size.kernel_speedup or 0) > 1 > (size.end_to_end_speedup or 1)]
    if worst := max(eaten, key=lambda size: (size.cpu_compute_ns or 0) - (size.kernel_ns or 0), default=None):
        yield Statement("A fast kernel, a slow request", f"At {vary} {worst.size}", worst.reason, "bad")


def _energy(run: StudyRun) -> str:
    parts = ", ".join(
        f"{_PART_NAMES.get(part, part)} {energy(joules)}" for part, joules in run.joules_per_success_parts.items()
    )
    return f"{energy(run.joules_per_success)} ({parts})" if parts else energy(run.joules_per_success)


def _runs_listing(study: Study) -> Listing:
    columns: dict[str, Callable[[StudyRun], str]] = {
        ">goodput": lambda run: figure(run.goodput_per_s, "/s"),
        ">modelled ceiling": lambda run: figure(run.ceiling_per_s, "/s"),
        ">latency p95": lambda run: duration(run.latency_p95_ns),
        ">TTFT p95": lambda run: duration(run.ttft_p95_ns),
        ">TPOT p95": lambda run: duration(run.tpot_p95_ns),
        ">energy per success": _energy,
        ">cost per million": lambda run: figure(run.cost_per_million),
    }
    known = {header: show for header, show in columns.items() if any(show(run) != "n/a" for run in study.runs)}
    rows = [[run.name, *(show(run) for show in known.values()), _standing(run, study.choice)] for run in study.runs]
    return Listing(["run", *known, "outcome"], rows)


def _runs(study: Study, with_charts: bool) -> Section:
    notes = []
    if with_charts:
        notes.append("Green is the choice, grey passes, and orange does not.")
        notes.append("A run is on the frontier if no other is better in every figure.")
    if any(run.ceiling_per_s for run in study.runs):
        notes.append("A ceiling is what perfect overlap would allow, and is not a measured capacity.")
    return Section(
        "Runs",
        " ".join(notes),
        lines=[(f"{run.name} {_standing(run, study.choice)}", _outcome(run)) for run in study.runs if not run.passes],
        charts=list(run_charts(study)) if with_charts else [],
        listings=[_runs_listing(study)],
    )


def _sizes(offload: Offload, vary: str | None) -> Section:
    rows = [
        [
            str(size.size or ""),
            duration(size.cpu_ns),
            duration(size.gpu_ns),
            *map(_times, (size.kernel_speedup, size.end_to_end_speedup, size.energy_ratio)),
            _words(size.verdict),
        ]
        for size in offload.sizes
    ]
    return Section(
        "CPU against GPU",
        lines=[(f"{vary} {size.size}", size.reason) for size in offload.sizes if len(offload.sizes) > 1],
        charts=list(size_charts(offload.sizes, vary)),
        listings=[Listing([vary or "", ">CPU", ">GPU", ">kernel only", ">end to end", ">energy", "verdict"], rows)],
    )


def study_document(study: Study) -> Document:
    over_sizes = study.offload is not None and len(study.offload.sizes) > 1
    statements = [] if over_sizes else [_choice(study)]
    sections = []
    if study.offload:
        statements += _offload_statements(study.offload, study.vary)
        sections.append(_sizes(study.offload, study.vary))
    sections.append(_runs(study, not over_sizes))
    sections.append(
        Section("The mean request of each run", bars=[(run.name, run.terms_ns) for run in study.runs if run.terms_ns])
    )
    if record := study.adoption:
        statements.append(_adoption(record))
        rows = [[claim.name, _words(claim.status), claim.evidence] for claim in record.claims]
        sections.append(
            Section("Adoption record", listings=[Listing([f"adopting {record.run}", "status", "evidence"], rows)])
        )
    return Document(
        study.name, study.command, statements, sections, study.warnings, "simulated" if study.simulated else None
    )
