"""The report in Markdown, short enough for a pull-request comment."""

import re

from tracekit.core.text import printable
from tracekit.render import tables, wording
from tracekit.summary import model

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


def report_markdown(summary: model.Summary) -> str:
    requests = summary.requests
    blocks = [
        f"## {escape(summary.capture.file)}{' (simulated)' if summary.capture.simulated else ''}",
        escape(wording.source_sentence(requests)) if requests.count else "",
        *(f"**{one.label}: {escape(one.headline)}.** {escape(one.evidence)}" for one in wording.statements(summary)),
        "\n".join(
            f"{number}. **{escape(one.title)}** ({wording.gain(one)}). {escape(one.fix)}"
            for number, one in enumerate(summary.findings[:3], 1)
        ),
        " \N{MIDDLE DOT} ".join(f"{name} **{value}**" for name, value in wording.key_figures(requests)),
        *map(table, (tables.terms(requests), tables.ranks(requests), tables.devices(summary.devices))),
        *(f"**{label}.** {escape(sentence)}" for label, sentence in wording.explanations(summary)),
        "\n".join(f"- Warning: {escape(warning.message)}" for warning in wording.other_warnings(summary.warnings)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
