"""The report in Markdown, short enough for a pull-request comment."""

import re
from collections.abc import Iterable

from tracekit.core.text import printable
from tracekit.render import power as energy
from tracekit.render.document import Document
from tracekit.render.report import explanations, kernels, tables, wording
from tracekit.schema.notices import Notice
from tracekit.schema.summary import Summary

# An underscore inside a word is plain text, and term names are full of them.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&#@$]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)")


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text))


def table(listing: tables.Listing) -> str:
    if not listing.rows:
        return ""
    rule = ["--:" if header.startswith(">") else "---" for header in listing.headers]
    lines = [
        [escape(header.lstrip(">")) for header in listing.headers],
        rule,
        *(map(escape, row) for row in listing.rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def statement(one: wording.Statement) -> str:
    return f"**{escape(one.label)}: {escape(one.headline)}.** {escape(one.evidence)}"


def explanation(labelled: tuple[str, str]) -> str:
    return f"**{escape(labelled[0])}.** {escape(labelled[1])}"


def warning_list(warnings: Iterable[Notice]) -> str:
    return "\n".join(f"- Warning: {escape(warning.message)}" for warning in wording.other_warnings(warnings))


def document_markdown(document: Document) -> str:
    blocks = [f"## {escape(document.heading)}", *map(statement, document.statements)]
    for section in document.brief_sections:
        blocks += [*map(explanation, section.lines), *map(table, section.brief_listings())]
    return "\n\n".join(filter(None, [*blocks, warning_list(document.warnings)])) + "\n"


def report_markdown(summary: Summary) -> str:
    requests = summary.requests
    blocks = [
        f"## {escape(summary.capture.file)}{' (simulated)' if summary.capture.simulated else ''}",
        escape(wording.source_sentence(requests)) if requests.count else "",
        *map(
            statement,
            [
                *wording.statements(summary),
                *energy.statements(summary.energy, summary.outcomes),
                *kernels.statements(summary),
            ],
        ),
        "\n".join(
            f"{number}. **{escape(one.title)}** ({wording.gain(one)}). {escape(one.fix)}"
            for number, one in enumerate(summary.findings[:3], 1)
        ),
        " \N{MIDDLE DOT} ".join(f"{name} **{value}**" for name, value in wording.key_figures(requests)),
        *map(table, (tables.terms(requests), tables.ranks(requests), tables.devices(summary.devices))),
        *map(explanation, explanations.labelled(summary)),
        warning_list(summary.warnings),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
