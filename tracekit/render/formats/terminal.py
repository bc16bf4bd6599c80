"""Lays a document out for a terminal. No name is read as markup, and no name or number is cut."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from rich import box
from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tracekit.core.text import printable
from tracekit.render.document import LEADING_ADVICE, Advice, Document, Listing, Statement
from tracekit.schema.notices import Notice

_WIDTH_WHEN_PIPED = 120
_WIDEST_LABEL = 30
_ADVICE_BY_TITLE = 2
# Most healthy captures have this warning, and real losses have one of their own.
_ROUTINE_WARNING = "lost_events"
_BETWEEN_COLUMNS = 3
# rich breaks a line at any kind of space. So while it wraps, this blank, which is none, ties a number to its unit.
_TIE = "\N{BRAILLE PATTERN BLANK}"
_SPACE_BEFORE_UNIT = re.compile(r"(?<=\d) (?=([n\N{MICRO SIGN}m]?s|[kMGTP]?(B|J|W|FLOP))\b)")


def print_document(document: Document, stream: TextIO, full: bool = True) -> None:
    """Prints a document. Without `full`, that is only its first screen and the warnings."""
    console = Console(
        file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else _WIDTH_WHEN_PIPED
    )
    blocks = [block for block in _blocks(document, console.width, full) if not _is_empty(block)]
    with console.capture() as captured:
        for block in blocks:
            console.print(block)
            console.print()
        if document.next_step:
            sentence, command = document.next_step
            console.print(_text("Next: ", "bold") + _text(sentence, "not bold"))
            # Left to the terminal to wrap, so that it can be copied whole.
            console.print(_text(f"  {command}"), soft_wrap=True)
    lines = [line.rstrip() for line in captured.get().replace(_TIE, " ").rstrip().splitlines()]
    stream.write("\n".join(lines) + "\n")


def _blocks(document: Document, width: int, full: bool) -> Iterator[RenderableType]:
    yield Group(_text(document.heading, "bold"), *(_text(line, "dim") for line in document.about))
    yield _notices("Caution", document.cautions)
    yield _statements(document.statements, document.parts_line())
    if document.advice:
        yield _advice([*document.advice, *document.minor_advice] if full else document.advice, full)
    elif document.no_advice:
        yield _text(document.no_advice)
    for section in document.brief_sections if full else ():
        yield _labelled((_text(label, "bold"), _text(sentence)) for label, sentence in section.lines)
        yield from (_table(listing, width) for listing in section.brief_listings())
    brief = (_first_sentence(warning) for warning in document.warnings if warning.code != _ROUTINE_WARNING)
    yield _notices("Warning", document.warnings if full else brief)


def _gist(evidence: Sequence[str]) -> list[str]:
    """The first two sentences, and the last, which states what the likely gain assumes."""
    return [*evidence[:2], *evidence[2:][-1:]]


def _first_sentence(notice: Notice) -> Notice:
    return Notice(notice.code, re.split(r"(?<=\.) (?=[A-Z])", notice.message)[0])


def _is_empty(block: RenderableType) -> bool:
    return isinstance(block, Table) and not block.row_count


def _text(content: str, style: str = "") -> Text:
    return Text(_tied(content), style)


def _tied(content: str) -> str:
    return _SPACE_BEFORE_UNIT.sub(_TIE, printable(content))


def _labelled(rows: Iterable[tuple[Text, RenderableType]]) -> Table:
    """Text with a hanging label."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(max_width=_WIDEST_LABEL, overflow="fold")
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def _notices(label: str, notices: Iterable[Notice]) -> Table:
    return _labelled((_text(label, "yellow"), _text(notice.message)) for notice in notices)


def _statements(statements: Sequence[Statement], parts: str) -> Table:
    """`parts` says what the first statement's time is made of."""

    def row(statement: Statement) -> tuple[Text, RenderableType]:
        answer = _text(f"{statement.headline}. ", "bold cyan") + _text(statement.evidence, "not bold default")
        return _text(statement.label, "bold"), answer

    rows = list(map(row, statements))
    if parts:
        rows.insert(1, (_text("Made of", "bold"), _text(parts)))
    return _labelled(rows)


def _advice(advice: Sequence[Advice], full: bool) -> Table:
    shown = advice if full else advice[:LEADING_ADVICE]
    rows: list[tuple[Text, RenderableType]] = []
    for number, finding in enumerate(shown, 1):
        lines = [
            _text(finding.title, "bold") + _text(f" ({finding.gain})", "not bold green"),
            _text(" ".join(finding.evidence if full else _gist(finding.evidence)), "dim"),
            _text(f"Fix: {finding.fix}"),
        ]
        if full and finding.whatif:
            lines.append(_text(f"Model it: {finding.whatif}", "dim"))
        rows.append((_text(f"{number}."), Group(*lines)))
    others = advice[len(shown) :]
    rows += [(_text("+"), _text(f"{finding.title} ({finding.gain})")) for finding in others[:_ADVICE_BY_TITLE]]
    if unlisted := len(others[_ADVICE_BY_TITLE:]):
        rows.append((_text("+"), _text(f"{unlisted} more")))
    return _labelled(rows)


def _table(listing: Listing, width: int) -> Table:
    widths = _column_widths(listing, width)
    if widths is None:
        return _stacked(listing)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for header, column_width in zip(listing.headers, widths, strict=True):
        justify_right = header.startswith(">")
        table.add_column(_text(header.lstrip(">")), justify="right" if justify_right else "left", width=column_width)
    for row in listing.rows:
        table.add_row(*map(_text, row))
    return table


def _column_widths(listing: Listing, width: int) -> list[int] | None:
    """Columns of words wrap between them, widest first, until the table fits. None if it cannot."""
    natural, least = [], []
    for place, header in enumerate(listing.headers):
        title = _tied(header.lstrip(">"))
        cells = [_tied(row[place]) for row in listing.rows]
        unbreakable = cells if header.startswith(">") else [word for cell in cells for word in cell.split()]
        natural.append(max(map(cell_len, [title, *cells, " "])))
        least.append(max(map(cell_len, [*title.split(), *unbreakable, " "])))
    room = width - _BETWEEN_COLUMNS * (len(natural) - 1)
    if sum(least) > room:
        return None
    for _ in range(sum(natural) - room):
        can_shrink = [place for place in range(len(natural)) if natural[place] > least[place]]
        natural[max(can_shrink, key=natural.__getitem__)] -= 1
    return natural


def _stacked(listing: Listing) -> Table:
    """A table that is too wide, as one paragraph for each row."""
    grid = Table.grid()
    grid.add_column(overflow="fold")
    for first, *cells in listing.rows:
        grid.add_row(_text(f"{listing.headers[0].lstrip('>')} ", "dim") + _text(first, "not dim bold"))
        facts = [
            _text(f"{header.lstrip('>')} ", "dim") + _text(cell, "not dim")
            for header, cell in zip(listing.headers[1:], cells, strict=True)
            if cell
        ]
        grid.add_row(Padding(Columns(facts, padding=(0, 3)), (0, 0, 0, 2)))
    return grid
