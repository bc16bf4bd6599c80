"""The report, as the one document that the terminal, Markdown and the page all show."""

from collections.abc import Iterator, Sequence

from tracekit.core.units import duration
from tracekit.render import outcomes, power
from tracekit.render.document import Advice, Document, Part, Section, Statement
from tracekit.render.report import critical_path, devices, kernels, latency, phases, steps, tables, units, wording
from tracekit.schema.findings import Finding
from tracekit.schema.summary import Summary

_LEAST_LIKELY_SHARE = 0.01
# With any of these warnings, the capture is not called sound.
_DOUBTS = {
    "damaged_records",
    "clock_offset",
    "cupti_error",
    "ranges_off_clock",
    "operations_without_launch",
    "unclosed_ranges",
}


def report_document(summary: Summary, capture: str, extra: Sequence[Section] = ()) -> Document:
    """`capture` is how a command names the capture, with its flags. `extra` sections need more than a summary."""
    capture_facts = summary.capture
    about = [wording.capture_sentence(capture_facts, summary.devices)]
    about += units.about(summary)
    warnings = wording.other_warnings(summary.warnings)
    if summary.devices and _DOUBTS.isdisjoint(warning.code for warning in warnings):
        about[0] += " \N{MIDDLE DOT} no sign of missing or damaged records"
    worthwhile = _first_screen_findings(summary)
    minor = [finding for finding in summary.findings if finding not in worthwhile] + summary.minor_findings
    advice = [_advice(finding, summary, capture) for finding in worthwhile]
    return Document(
        title=capture_facts.file,
        command=summary.command,
        basis="simulated" if capture_facts.simulated else None,
        about=about,
        cautions=[warning for warning in warnings if warning.code in wording.GRAVE_WARNINGS],
        statements=list(_statements(summary)),
        parts=_parts(summary),
        advice=advice,
        minor_advice=[_advice(finding, summary, capture) for finding in minor],
        no_advice=wording.NO_FINDINGS if summary.devices and not steps.is_too_short(summary) else "",
        sections=[*_sections(summary), *extra],
        warnings=[warning for warning in warnings if warning.code not in wording.GRAVE_WARNINGS],
        next_step=_next_step(summary, advice, capture),
    )


def _statements(summary: Summary) -> Iterator[Statement]:
    diagnosis, headline = summary.capture.diagnosis, summary.headline
    is_mostly_host = steps.is_mostly_host(summary)
    if is_mostly_host and headline and summary.coverage:
        yield steps.whole_run(summary, headline, summary.coverage)
    if headline and headline.kind == "step":
        yield steps.statement(summary, headline)
    elif summary.requests.count or not diagnosis:
        yield from latency.statements(summary)
    if not is_mostly_host:
        yield from phases.statements(summary)
    if diagnosis:
        yield Statement("Capture", "No GPU work", f"{diagnosis.found} {diagnosis.cause}")
    yield from power.statements(summary.energy, wording.energy_unit(summary))
    yield from outcomes.statements(summary.outcomes)
    yield from kernels.statements(summary)


def _parts(summary: Summary) -> list[Part]:
    headline = summary.headline
    if headline is None:
        return []
    if steps.is_mostly_host(summary) and summary.coverage:
        return [Part("host_pre", "host set-up and wind-down", summary.coverage.unaccounted_ns), *steps.parts(headline)]
    return steps.parts(headline) if headline.kind == "step" else latency.parts(summary, headline)


def _sections(summary: Summary) -> Iterator[Section]:
    headline = summary.headline
    title = f"Where a {wording.unit_noun(summary)}'s time goes"
    if headline and headline.kind == "step":
        yield Section(title, "The parts add up to the whole.", listings=[steps.listing(summary, headline)])
    elif headline:
        yield Section(title, "The terms add up to the latency.", listings=[latency.listing(summary)])
    yield from phases.sections(summary)
    yield Section("Prefill and decode", listings=[tables.prefill_and_decode(summary)])
    yield Section("Ranks", _skew(summary), listings=[tables.ranks(summary)])
    yield from kernels.sections(summary)
    yield from critical_path.sections(summary.critical_path, wording.unit_noun(summary))
    yield from devices.sections(summary)
    yield from outcomes.sections(summary.outcomes)


def _skew(summary: Summary) -> str:
    ranks = summary.requests.ranks
    return f"The ranks start {duration(ranks.skew_ns.p50)} apart at the median." if ranks else ""


def _first_screen_findings(summary: Summary) -> list[Finding]:
    if steps.is_too_short(summary):
        return [finding for finding in summary.findings if finding.improves == "reliability"]
    return [finding for finding in summary.findings if _is_worthwhile(finding)] or summary.findings[:1]


def _is_worthwhile(finding: Finding) -> bool:
    """A fix that could gain much, but is not likely to while something else binds, stays off the first screen."""
    likely = finding.likely_gain_share
    return likely is None or likely >= _LEAST_LIKELY_SHARE or finding.improves == "reliability"


def _advice(finding: Finding, summary: Summary, capture: str) -> Advice:
    start, end = finding.start_ns, finding.end_ns
    return Advice(
        rule=finding.rule,
        title=finding.title,
        gain=wording.gain(finding, summary),
        evidence=finding.evidence,
        fix=finding.fix,
        whatif=f"tracekit whatif {capture} {finding.whatif}" if finding.whatif else None,
        place=None if start is None or end is None else (start, end),
    )


def _split_off_command(remedy: str) -> tuple[str, str]:
    """A remedy may end in a command after a colon, which needs a line of its own to be copied whole."""
    sentence, colon, command = remedy.rpartition(": ")
    return (f"{sentence}:", command) if colon and command.endswith("YOUR_PROGRAM") else (remedy, "")


def _next_step(summary: Summary, advice: Sequence[Advice], capture: str) -> tuple[str, str]:
    if summary.capture.diagnosis:
        return _split_off_command(summary.capture.diagnosis.remedy)
    if not summary.requests.count:
        return "See what the capture holds:", f"tracekit inspect {capture}"
    if steps.is_too_short(summary):
        return "Record a longer run, in which the work repeats.", ""
    if steps.has_little_work(summary):
        return "Warm up first, and record a problem of a realistic size.", ""
    if "--phase" not in summary.selection and (fastest := phases.far_faster_variant(summary)):
        compare = "Another variant is far faster. See what it does differently before you tune this one:"
        return compare, f"tracekit report {capture} --phase {fastest}"
    if steps.is_mostly_host(summary):
        start = "Start with the host's time outside the GPU span: it is most of the run."
        return f"{start} Put ranges around the set-up, so that the next capture names its parts.", ""
    if advice and not summary.findings[0].likely_gain_ns:
        return "Do as the first finding says, and report on the new capture.", ""
    if advice and advice[0].whatif:
        return "Model the first fix before you make it:", advice[0].whatif
    first = "Make the first fix" if advice else "After your next change"
    return f"{first}, record again, and compare:", f"tracekit diff {capture} NEW_CAPTURE"
