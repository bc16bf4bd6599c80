"""A check as a document."""

from collections.abc import Iterator
from dataclasses import replace

from tracekit.compare.figures import UNITS
from tracekit.core.units import counted, signed
from tracekit.render import diff
from tracekit.render.document import Document, Listing, Section, Statement
from tracekit.schema.check import Check, Line
from tracekit.schema.diff import Diff

# Worst first.
STATUS_COLOURS = {"broken": "bad", "undecided": "unsure", "met": "good"}
_NAMED_TIMES = {"range": "time of range", "kernel": "time of kernel", "kernel_class": "time of kernel class"}
_LINES_IN_VERDICT = 3
_BRIEF_ROWS = 40


def name_of(line: Line) -> str:
    if line.name in _NAMED_TIMES:
        return f"{_NAMED_TIMES[line.name]} '{line.group}'"
    return f"{line.name} of {line.group}" if line.group else line.name


def _shown(line: Line, value: float | None) -> str:
    if line.unit is None:
        return ""
    return "n/a" if value is None else UNITS[line.unit].show(value)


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


def _verdict(check: Check) -> Statement:
    deciding = [line for line in check.budgets if line.status == check.verdict]
    # The baseline has a statement of its own, unless it could not be compared.
    is_told = check.diff is not None and not check.diff.reasons
    untold = [line for line in deciding if line.status != "met" and not (is_told and line.name == "baseline")]
    evidence = " ".join(map(sentence, untold[:_LINES_IN_VERDICT]))
    headline = f"{len(deciding)} of {counted(len(check.budgets), 'budget')} {check.verdict}"
    return Statement("Verdict", headline, evidence, STATUS_COLOURS[check.verdict])


def _against_baseline(check: Check, found: Diff) -> Iterator[Statement]:
    statement = diff.verdict(found)._replace(label="Baseline")
    if found.verdict == "regression" and not any(line.name == "baseline" for line in check.budgets):
        statement = Statement(
            statement.label,
            f"Regression, not gated because relative budgets replace the gate: {diff.leading_change(found)}",
            f"{statement.evidence} Add --threshold to fail on it too.",
            "unsure",
        )
    yield statement
    yield from diff.causes(found)


def _budgets(check: Check) -> Section:
    order = sorted(check.budgets, key=lambda line: list(STATUS_COLOURS).index(line.status))
    rows = [[name_of(line), line.status, _shown(line, line.value), limit_of(line), line.note] for line in order]
    listing = Listing(["budget", "status", ">value", ">limit", "note"], rows)
    return Section("Budgets", listings=[listing], brief_rows=_BRIEF_ROWS)


def check_document(check: Check) -> Document:
    if check.diff and [line.name for line in check.budgets] == ["baseline"]:
        # With no budget to count, the comparison is the verdict.
        statements = [diff.verdict(check.diff), *diff.causes(check.diff)]
        sections = []
    else:
        statements = [_verdict(check)]
        sections = [_budgets(check)]
        if check.diff and not check.diff.reasons:
            statements += _against_baseline(check, check.diff)
    if check.diff and not check.diff.reasons:
        sections += [replace(section, brief_rows=0) for section in diff.sections(check.diff)]
    basis = "simulated" if check.simulated else None
    cautions = [warning for warning in check.warnings if warning.code in diff.CAUTIONS]
    warnings = [warning for warning in check.warnings if warning not in cautions]
    return Document(check.file, check.command, statements, sections, warnings, basis, cautions=cautions)
