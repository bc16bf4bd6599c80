"""Terminal building blocks that never read a name as markup."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from tracekit.core.text import printable
from tracekit.render.document import Document, Section
from tracekit.render.report.wording import Statement, other_warnings
from tracekit.schema.notices import Notice

_WIDTH_WHEN_PIPED, _WIDEST_LABEL = 120, 30


def open_console(stream: TextIO) -> Console:
    return Console(
        file=stream, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else _WIDTH_WHEN_PIPED
    )


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A header that starts with > aligns its column to the right."""
    built = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for header in headers:
        numeric = header.startswith(">")
        built.add_column(
            text(header.lstrip(">")), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in rows:
        built.add_row(*map(text, row))
    return built


def labelled(rows: Iterable[tuple[Text, RenderableType]]) -> Table:
    """Text with a hanging label."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(max_width=_WIDEST_LABEL, overflow="fold")
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid


def print_blocks(console: Console, blocks: Iterable[RenderableType]) -> None:
    """Prints the blocks that have content, a blank line apart, without padding lines to the full width."""
    filled = [block for block in blocks if not isinstance(block, Table) or block.row_count]
    with console.capture() as captured:
        for block in filled:
            console.print(block)
            console.print()
    lines = [line.rstrip() for line in captured.get().rstrip().splitlines()]
    console.file.write("\n".join(lines) + "\n")


def statement_block(statements: Iterable[Statement]) -> Table:
    return labelled(
        (text(one.label, "bold"), text(f"{one.headline}. ", "bold cyan") + text(one.evidence, "not bold default"))
        for one in statements
    )


def explanation_block(explanations: Iterable[tuple[str, str]]) -> Table:
    return labelled((text(label, "bold"), text(sentence)) for label, sentence in explanations)


def warning_block(warnings: Iterable[Notice]) -> Table:
    return labelled((text("warning", "yellow"), text(warning.message)) for warning in other_warnings(warnings))


def section_blocks(section: Section) -> Iterator[RenderableType]:
    yield explanation_block(section.lines)
    yield from (table(*listing) for listing in section.brief_listings())


def print_document(document: Document, stream: TextIO) -> None:
    blocks = [
        Group(text(document.heading, "bold"), *map(text, document.about)),
        statement_block(document.statements),
        *(block for section in document.brief_sections for block in section_blocks(section)),
        warning_block(document.warnings),
    ]
    print_blocks(open_console(stream), blocks)
