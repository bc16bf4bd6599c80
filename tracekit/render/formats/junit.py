"""A gate's result as JUnit XML. What could not be decided is an error, since most servers show a skip as a pass."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from tracekit.compare.diff import HEADLINES
from tracekit.core.text import printable
from tracekit.render import check, diff
from tracekit.schema.check import Check
from tracekit.schema.diff import Diff

# A test's name, the element that marks its outcome unless it passed, and a message.
Case = tuple[str, str | None, str]


def _diff_cases(found: Diff) -> Iterator[Case]:
    if found.reasons:
        yield "verdict", "error", " ".join(found.reasons)
        return
    for name, worse in HEADLINES.items():
        headline = getattr(found, name)
        if headline.change is None:
            continue
        if not headline.gates:
            yield name, "skipped", f"It does not gate: {headline.why_not}."
        elif headline.counts and worse * headline.change > 0:
            yield name, "failure", " ".join([diff.headline_sentence(found, name), *_causes(found)])
        else:
            yield name, None, diff.headline_sentence(found, name)


def _causes(found: Diff) -> Iterator[str]:
    """Scripts read these, so the cause goes by its frozen name."""
    for statement in diff.causes(found):
        headline = found.cause.term if found.cause and statement.label == "Cause" else statement.headline
        yield f"{statement.label}: {headline}. {statement.evidence}".strip()


def _check_cases(found: Check) -> Iterator[Case]:
    for line in found.budgets:
        message = check.sentence(line)
        if line.name == "baseline" and found.diff:
            message = diff.verdict(found.diff).evidence
        relative = None if line.allowed_change is None else "change"
        name = " ".join(filter(None, [check.name_of(line), line.side, relative]))
        yield name, {"broken": "failure", "undecided": "error"}.get(line.status), message


def _xml_text(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))


def junit_xml(found: Diff | Check) -> str:
    suite_name = "tracekit.diff" if isinstance(found, Diff) else "tracekit.check"
    cases = list(_diff_cases(found) if isinstance(found, Diff) else _check_cases(found))
    outcomes = [outcome for _, outcome, _ in cases]
    counts = {key: str(outcomes.count(key.removesuffix("s"))) for key in ("failures", "errors", "skipped")}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {"name": suite_name, "tests": str(len(cases)), **counts})
    for name, outcome, message in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=_xml_text(name))
        attributes = {"message": _xml_text(message)} if outcome else {}
        ElementTree.SubElement(case, outcome or "system-out", attributes).text = _xml_text(message)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
