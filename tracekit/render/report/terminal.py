"""The report and the inspection, for a terminal."""

from collections.abc import Iterator
from typing import TextIO

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.text import Text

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
