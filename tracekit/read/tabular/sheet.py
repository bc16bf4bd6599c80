"""A log as a table of text cells under their titles, whichever format it came in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.units import size
from tracekit.read.tabular.cells import Writing
from tracekit.read.tabular.records import Record, flattened, is_json, unwrapped
from tracekit.read.tabular.text import read_utf8

MOST_LINE_BYTES = 50_000
MOST_COLUMNS = 5000
_LONGEST_NAME = 200
# A sheet's sample reaches past a long preamble, such as a profiler's list of its counters.
SAMPLE_LINES = 1000
_SHOWN_COLUMNS = 12


@dataclass(frozen=True)
class Sheet:
    """`header` is None if the file has none. `read` gives the chosen columns by position, with blank rows left out."""

    header: list[str] | None
    width: int
    sample: list[list[str]]
    read: Callable[[Sequence[int]], tuple[dict[int, pl.Series], int]]
    format: str
    writing: Writing = Writing.PLAIN

    @property
    def titles(self) -> list[str]:
        return self.header or [""] * self.width

    @property
    def description(self) -> str:
        """The columns in words, for a message that says which are missing."""
        if self.header:
            return f"its columns are {', '.join(self.header[:_SHOWN_COLUMNS])}"
        return f"it has no header, and begins {', '.join(self.sample[0][:_SHOWN_COLUMNS])}"


def read_log(path: Path) -> bytes:
    """A log's text. JSON may be all on one line, but in any other log a very long line means the wrong file."""
    text = read_utf8(path)
    start = 0
    while not is_json(text) and start + MOST_LINE_BYTES < len(text):
        start = text.rfind(b"\n", start, start + MOST_LINE_BYTES + 1) + 1
        if not start:
            raise InputError(f"{path}: a line is longer than {size(MOST_LINE_BYTES)}. Check that this is the log.")
    return text


def check_width(path: Path, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{path}: it has over {MOST_COLUMNS:,} columns. Keep only those that are needed.")


def records_sheet(path: Path, records: list[Record], skipped: int) -> Sheet:
    flat = [dict(flattened(path, record)) for record in unwrapped(records)]
    header = list({name: None for record in flat for name in record})
    check_width(path, len(header))
    if not header:
        raise InputError(f"{path}: its JSON holds no values. Check that the logger ran.")

    def read(columns: Sequence[int]) -> tuple[dict[int, pl.Series], int]:
        return {
            column: pl.Series([record.get(header[column]) for record in flat], dtype=pl.String) for column in columns
        }, skipped

    sample = [[record.get(name) or "" for name in header] for record in flat[:SAMPLE_LINES]]
    return Sheet(header, len(header), sample, read, "json")


def table_sheet(table: pl.DataFrame, format: str, writing: Writing = Writing.PLAIN) -> Sheet:
    """The sheet of a table of text that a reader has made itself."""

    def read(columns: Sequence[int]) -> tuple[dict[int, pl.Series], int]:
        return {column: table.to_series(column) for column in columns}, 0

    sample = [list(row) for row in table.head(SAMPLE_LINES).fill_null("").rows()]
    return Sheet(table.columns, table.width, sample, read, format, writing)


def words_of(name: str) -> str:
    """A column's name in lower-case words: `TimeStampUs` gives `time stamp us`."""
    spaced = re.sub(
        r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)",
        " ",
        name[:_LONGEST_NAME].replace("µ", "u").replace("%", " percent"),
    )
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
