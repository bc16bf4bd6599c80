"""One description of a result, which the terminal, Markdown and HTML each lay out in their own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tracekit.core.units import duration
from tracekit.schema.notices import Notice
from tracekit.trace.kernel_names import short_name

# How many findings a first screen shows.
LEADING_ADVICE = 3
_NAME_IN_A_CELL = 50
# Smaller parts are summed as the rest, where a whole is put on one line.
_LEAST_PART_IN_A_LINE = 0.01


class Statement(NamedTuple):
    """One answer: what it is about, the answer in a few words, and the figures behind it. `term` picks the colour."""

    label: str
    headline: str
    evidence: str
    term: str | None = None


class Cell(str):
    """A table's text, with what a page can add to it."""

    # The long form, which the page opens it to.
    full: str | None
    # The term, cause or class whose colour it has.
    colour: str | None
    # From 0 to 1, drawn as a small bar.
    share: float | None
    # Its start and end on the timeline.
    place: tuple[int, int] | None

    def __new__(
        cls,
        text: str,
        *,
        full: str | None = None,
        colour: str | None = None,
        share: float | None = None,
        place: tuple[int, int] | None = None,
    ) -> "Cell":
        cell = super().__new__(cls, text)
        cell.full, cell.colour, cell.share, cell.place = full, colour, share, place
        return cell


def name_cell(full: str) -> Cell:
    """A kernel's or a function's short name, which the page opens to the full one."""
    return Cell(short_name(full, _NAME_IN_A_CELL), full=full)


class Listing(NamedTuple):
    """A table. A header that starts with > marks a column of figures."""

    headers: list[str]
    rows: list[list[str]]

    def without_blank_columns(self, blanks: Sequence[str] = ("",)) -> "Listing":
        kept = [column for column in range(len(self.headers)) if any(row[column] not in blanks for row in self.rows)]
        rows = [[row[column] for column in kept] for row in self.rows]
        return Listing([self.headers[column] for column in kept], rows)


class Part(NamedTuple):
    """One part of a whole. `key` is the frozen name, which picks the colour, and `label` is what people read."""

    key: str
    label: str
    time_ns: int


class Advice(NamedTuple):
    """A finding in words. `whatif` is the command that models the fix, and `place` its worst stretch of time."""

    rule: str
    title: str
    gain: str
    evidence: Sequence[str]
    fix: str
    whatif: str | None
    place: tuple[int, int] | None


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
    # For a section with no data: one line that says how to record it. Only the page shows it.
    absent: str = ""

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")

    @property
    def has_text(self) -> bool:
        return bool(self.lines) or any(listing.rows for listing in self.listings)

    def brief_listings(self) -> Iterator[Listing]:
        for headers, rows in self.listings:
            hidden = len(rows) - self.brief_rows
            # A line that says "and 1 more" would take the room of that row.
            if hidden > 1:
                blanks = [""] * (len(headers) - 1)
                yield Listing(headers, [*rows[: self.brief_rows], [f"and {hidden:,} more", *blanks]])
            else:
                yield Listing(headers, rows)


@dataclass(frozen=True)
class Document:
    """A result, in the order in which it is read. All but `sections` and `warnings` is its first screen."""

    title: str
    command: str
    statements: Sequence[Statement]
    sections: Sequence[Section]
    warnings: Sequence[Notice] = ()
    # Marks a result that is not a measurement, such as `simulated` or `modelled`.
    basis: str | None = None
    # Lines under the title, which say what was looked at.
    about: Sequence[str] = ()
    # The warnings that change how the answer should be read, and so come before it.
    cautions: Sequence[Notice] = ()
    # Where the time of the first statement goes.
    parts: Sequence[Part] = ()
    # The findings, best first. Those in `minor_advice` are worth too little for the first screen.
    advice: Sequence[Advice] = ()
    minor_advice: Sequence[Advice] = ()
    # What stands in place of the advice where there is none.
    no_advice: str = ""
    # A sentence, and the command that it asks for if there is one.
    next_step: tuple[str, str] | None = None

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.basis})" if self.basis else self.title

    @property
    def brief_sections(self) -> list[Section]:
        return [section for section in self.sections if section.brief_rows and section.has_text]

    def parts_line(self) -> str:
        """The parts on one line, largest first. A single part says nothing."""
        if len(self.parts) < 2:
            return ""
        whole = sum(part.time_ns for part in self.parts)
        ranked = sorted(self.parts, key=lambda part: -part.time_ns)
        named = [(part.label, part.time_ns) for part in ranked if part.time_ns >= _LEAST_PART_IN_A_LINE * whole]
        if rest := whole - sum(time for _, time in named):
            named.append(("the rest", rest))
        return " \N{MIDDLE DOT} ".join(f"{label} {duration(time)}" for label, time in named)
