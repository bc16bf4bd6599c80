"""The report and the inspection, for a terminal."""

from collections.abc import Iterator
from typing import TextIO

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.text import Text

from tracekit.core.units import counted, duration, percent
from tracekit.render import power as energy
from tracekit.render.formats.terminal import (
    explanation_block,
    labelled,
    open_console,
    print_blocks,
    section_blocks,
    statement_block,
    table,
    text,
    warning_block,
)
from tracekit.render.report import explanations, kernels, tables, wording
from tracekit.schema.capture import Capture
from tracekit.schema.devices import Device
from tracekit.schema.inspection import Inspection
from tracekit.schema.requests import Requests
from tracekit.schema.summary import Summary


def print_report(summary: Summary, stream: TextIO) -> None:
    print_blocks(open_console(stream), _report_blocks(summary))


def _heading(capture: Capture, devices: list[Device], requests: Requests) -> RenderableType:
    title = text(capture.file, "bold") + text(" (simulated)" if capture.simulated else "", "yellow")
    lines = [title + text(f"  {wording.capture_sentence(capture, devices)}", "dim")]
    if requests.count or requests.truncated:
        lines.append(text(wording.source_sentence(requests)))
    return Group(*lines)


def _report_blocks(summary: Summary) -> Iterator[RenderableType]:
    requests = summary.requests
    yield _heading(summary.capture, summary.devices, requests)
    spent = summary.energy, summary.outcomes
    yield statement_block([*wording.statements(summary), *energy.statements(*spent), *kernels.statements(summary)])
    if summary.devices:
        yield from _findings(summary)
    if requests.count:
        yield Columns(
            [text(f"{name} ", "dim") + text(value, "not dim") for name, value in wording.key_figures(requests)],
            padding=(0, 2),
        )
    yield table(*tables.terms(requests))
    yield explanation_block([*explanations.labelled(summary), *energy.explanations(*spent)])
    for listing in (
        tables.phases(requests),
        tables.ranks(requests),
        tables.devices(summary.devices),
        tables.causes(summary.devices),
        *energy.listings(*spent),
    ):
        yield table(*listing)
    for section in kernels.sections(summary):
        yield from section_blocks(section)
    yield warning_block(summary.warnings)


def _findings(summary: Summary) -> Iterator[RenderableType]:
    rows: list[tuple[Text, RenderableType]] = []
    for number, finding in enumerate(summary.findings[:3], 1):
        lines = [
            text(finding.title, "bold") + text(f" ({wording.gain(finding)})", "not bold green"),
            text(" ".join(finding.evidence), "dim"),
            text(f"Fix: {finding.fix}"),
        ]
        if finding.whatif:
            lines.append(text(f"whatif {finding.whatif} {wording.replayed(finding)}", "dim"))
        rows.append((text(f"{number}."), Group(*lines)))
    if others := summary.findings[3:]:
        rows.append((text("+"), text("; ".join(f"{one.rule} ({wording.gain(one)})" for one in others))))
    yield labelled(rows) if rows else text(wording.NO_FINDINGS)


def print_inspection(inspection: Inspection, stream: TextIO) -> None:
    capture, requests = inspection.capture, inspection.requests
    present = ", ".join(f"{count:,} {name}" for name, count in inspection.rows.items() if count)
    facts = {
        "Holds": present or "nothing",
        "Lacks": ", ".join(name for name, count in inspection.rows.items() if not count),
        "Processes": ", ".join(
            f"{one.pid} ({counted(one.threads, 'thread')}, {counted(one.operations, 'operation')})"
            for one in inspection.processes
        ),
        "Exported by": capture.exporter_version and f"nsys {capture.exporter_version}",
        "Driver": capture.driver_version,
        "Diagnosis": capture.diagnosis
        and f"{capture.diagnosis.found} {capture.diagnosis.cause} {capture.diagnosis.remedy}",
    }
    candidates = (
        (
            wording.request_flag(one.pattern),
            f"{one.count:,}",
            duration(one.host_ns),
            "n/a" if one.kernel_share is None else percent(one.kernel_share),
            "yes" if one.qualifies else "no",
        )
        for one in requests.candidates
    )
    listed = {one.pattern for one in requests.candidates}
    others = (
        (one.pattern, f"{one.count:,}", duration(one.host_ns)) for one in inspection.ranges if one.pattern not in listed
    )
    blocks = [
        _heading(capture, inspection.devices, requests),
        labelled((text(name, "bold"), text(value)) for name, value in facts.items() if value),
        table(*tables.devices(inspection.devices)),
        table(["candidate requests", ">count", ">host time", ">kernel time inside", ">qualifies"], candidates),
        table(["other ranges", ">count", ">host time"], others),
        warning_block(inspection.warnings),
    ]
    print_blocks(open_console(stream), blocks)
