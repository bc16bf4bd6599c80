"""A check as a document."""

from dataclasses import replace

from tracekit.compare.figures import UNITS
from tracekit.core.units import counted, signed
from tracekit.render import diff
from tracekit.render.document import Document, Section
from tracekit.render.report.tables import Listing
from tracekit.render.report.wording import Statement
from tracekit.schema.check import Check, Line

STATUS_COLOURS = {"met": "good", "broken": "bad", "undecided": "unsure"}


def name_of(line: Line) -> str:
    return f"{line.name} of {line.group}" if line.group else line.name


def _shown(line: Line, value: float | None) -> str:
    return "" if line.unit is None else "n/a" if value is None else UNITS[line.unit].show(value)


def limit_of(line: Line) -> str:
    if line.side is None:
        return ""
    limit = _shown(line, line.limit)
    if line.allowed_change is not None:
        change = signed(line.allowed_change)
        limit = change if line.base is None else f"{limit} ({change} on {_shown(line, line.base)})"
    return f"{'at most' if line.side == 'max' else 'at least'} {limit}"


def sentence(line: Line) -> str:
    if line.value is None:
        return f"{name_of(line)}: {line.note.removesuffix('.') or line.status}."
    return f"{name_of(line)} is {_shown(line, line.value)}, and must be {limit_of(line)}. {line.note}".strip()


def check_document(check: Check) -> Document:
    deciding, budgets = (
        [line for line in check.budgets if line.status == check.verdict],
        counted(len(check.budgets), "budget"),
    )
    statements = [
        Statement(
            "Verdict",
            f"{len(deciding)} of {budgets} {check.verdict}",
            "" if check.verdict == "met" else " ".join(map(sentence, deciding[:3])),
            STATUS_COLOURS[check.verdict],
        )
    ]
    order = sorted(check.budgets, key=lambda line: ("broken", "undecided", "met").index(line.status))
    rows = [[name_of(line), line.status, _shown(line, line.value), limit_of(line), line.note] for line in order]
    sections = [
        Section("Budgets", listings=[Listing(["budget", "status", ">value", ">limit", "note"], rows)], brief_rows=40)
    ]
    if check.diff and not check.diff.reasons:
        against = diff.verdict(check.diff)._replace(label="Against the baseline")
        if not any(line.name == "baseline" for line in check.budgets):
            aside = (
                "This does not gate, because relative budgets say what may change. Add --threshold to gate on it too."
            )
            against = against._replace(evidence=f"{against.evidence} {aside}")
        statements += [against, *diff.causes(check.diff)]
        sections += [replace(section, brief_rows=0) for section in diff.sections(check.diff)]
    return Document(
        check.file, check.command, statements, sections, check.warnings, "simulated" if check.simulated else None
    )
