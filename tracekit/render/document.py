"""One description of a result, which the terminal, Markdown and HTML each lay out in their own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tracekit.render.report.tables import Listing
from tracekit.render.report.wording import Statement
from tracekit.schema.notices import Notice


class Chart(NamedTuple):
    """plotly's traces and layout. The page escapes every text, and reads `--name` in a colour as the theme's."""

    caption: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    height: int = 280


@dataclass(frozen=True)
class Section:
    """`lines` are labelled sentences, and `bars` are labelled times by term. Only the page has bars and charts.

    The terminal and Markdown show `brief_rows` of each listing, and with 0 leave the section out.
    """

    title: str
    note: str = ""
    lines: Sequence[tuple[str, str]] = ()
    bars: Sequence[tuple[str, dict[str, int]]] = ()
    charts: Sequence[Chart] = ()
    listings: Sequence[Listing] = ()
    brief_rows: int = 24

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")

    @property
    def has_text(self) -> bool:
        return bool(self.lines) or any(listing.rows for listing in self.listings)

    def brief_listings(self) -> Iterator[Listing]:
        for headers, rows in self.listings:
            hidden = len(rows) - self.brief_rows
            more = [[f"and {hidden:,} more", *[""] * (len(headers) - 1)]] if hidden > 1 else rows[self.brief_rows :]
            yield Listing(headers, rows[: self.brief_rows] + more)


@dataclass(frozen=True)
class Document:
    """`basis` marks a result that is not a measurement, such as `simulated` or `modelled`."""

    title: str
    command: str
    statements: Sequence[Statement]
    sections: Sequence[Section]
    warnings: Sequence[Notice] = ()
    basis: str | None = None
    # Lines under the title, which say what was looked at.
    about: Sequence[str] = ()

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.basis})" if self.basis else self.title

    @property
    def brief_sections(self) -> list[Section]:
        return [section for section in self.sections if section.brief_rows and section.has_text]
