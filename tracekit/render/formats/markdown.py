"""Lays a document out as Markdown, short enough for a pull-request comment."""

import re
from collections.abc import Iterable, Sequence

from tracekit.core.text import printable
from tracekit.render.document import LEADING_ADVICE, Advice, Document, Listing, Statement
from tracekit.schema.notices import Notice

# An underscore inside a word is plain text, and term names are full of them.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&#@$]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)")


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text))


def table(listing: Listing) -> str:
    if not listing.rows:
        return ""
    rule = ["--:" if header.startswith(">") else "---" for header in listing.headers]
    lines = [
        [escape(header.lstrip(">")) for header in listing.headers],
        rule,
        *(map(escape, row) for row in listing.rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _statement(statement: Statement) -> str:
    return f"**{escape(statement.label)}: {escape(statement.headline)}.** {escape(statement.evidence)}"


def _notices(label: str, notices: Iterable[Notice]) -> str:
    return "\n".join(f"- {label}: {escape(notice.message)}" for notice in notices)


def _advice(advice: Sequence[Advice]) -> str:
    return "\n".join(
        f"{number}. **{escape(finding.title)}** ({escape(finding.gain)}). {escape(finding.fix)}"
        for number, finding in enumerate(advice[:LEADING_ADVICE], 1)
    )


def document_markdown(document: Document) -> str:
    blocks = [
        f"## {escape(document.heading)}",
        *map(escape, document.about),
        _notices("Caution", document.cautions),
        *map(_statement, document.statements),
        _advice(document.advice) or escape(document.no_advice),
    ]
    if document.next_step:
        sentence, command = document.next_step
        # Indented, the command is code whatever it holds.
        blocks += [f"**Next.** {escape(sentence)}", f"    {printable(command)}" if command else ""]
    for section in document.brief_sections:
        blocks += [f"**{escape(label)}.** {escape(sentence)}" for label, sentence in section.lines]
        blocks += map(table, section.brief_listings())
    blocks.append(_notices("Warning", document.warnings))
    return "\n\n".join(filter(None, blocks)) + "\n"
