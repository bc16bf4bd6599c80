"""Finds the table in a CSV or JSON log: its delimiter, its header under any title, and its cells as text."""

import csv
import re
from collections import Counter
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
# The sample reaches past a long preamble, such as a profiler's list of its counters.
_SAMPLE_BYTES = 1 << 18
_SAMPLE_LINES = 1000
# The sample's last rows show the delimiter and the width of the table itself.
_TYPICAL_ROWS = 50
_TAIL_BYTES = 8192
# From this many rows on, a last number that is shorter than all of them was cut.
_ROWS_THAT_SHOW_A_LENGTH = 5
_SHOWN_COLUMNS = 12
_VALUE = re.compile(r"[-+]?\.?\d[\d\s.,:/'T+-]*([eE][-+]?\d+)?\s*[A-Za-z%µ°]{0,3}|0x[\da-fA-F]+")
# A line, or several where a quoted cell holds line ends.
_RECORD = re.compile(r'((?:"[^"]{0,4000}"|[^\n])*+)(?:\n|$)')
_DECIMAL_POINT = re.compile(r"(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+) ?[A-Za-z%]*")
_UNIT = re.compile(r"[\[(]?(|-|[mk]?[WJ]|°?C|%|MHz|[mun]?s|Mi?B)[\])]?")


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
        """For a message that says which columns are missing."""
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


def _check_width(path: Path, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{path}: it has over {MOST_COLUMNS:,} columns. Keep only those that are needed.")


def open_sheet(path: Path, text: bytes) -> Sheet:
    """The table in a log that is not JSON."""
    if not text.strip():
        raise InputError(f"{path}: the file is empty. Check that the logger ran.")
    return _delimited(path, text)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return [line]


def _has_values(cells: list[str]) -> bool:
    return any(_VALUE.fullmatch(cell) for cell in cells)


def _delimiter(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()][-_TYPICAL_ROWS:]
    for delimiter in "\t;|,":
        if sum(delimiter in line for line in filled) > len(filled) / 2:
            # One column of decimal commas is not two columns.
            lone = delimiter == "," and "," not in next(line for line in lines if line.strip())
            return ";" if lone and all(re.fullmatch(r"\d+,\d+ [a-zA-Z]+", line) for line in filled[1:]) else delimiter
    spaced = sum(len(cells := line.split()) > 1 and all(cell[-1].isdigit() for cell in cells) for line in filled)
    return " " if spaced > len(filled) / 2 else ","


def _delimited(path: Path, text: bytes) -> Sheet:
    lines = _RECORD.findall(text[:_SAMPLE_BYTES].decode(errors="ignore"))[:_SAMPLE_LINES]
    delimiter = _delimiter(lines)
    rows = [_split(line, delimiter) for line in lines]
    with_values = [row for row in rows if _has_values(row)]
    if not with_values:
        raise InputError(f"{path}: no row of numbers was found. Check that this is the log, and that the logger ran.")
    width = Counter(map(len, with_values[-_TYPICAL_ROWS:])).most_common(1)[0][0]
    _check_width(path, width)
    with_values = [row for row in with_values if len(row) == width]
    # A title may have as many cells as a row, but most of them are empty.
    filled = min(sum(map(bool, row)) for row in with_values[len(with_values) // 2 :][:5])
    first = next(
        number
        for number, row in enumerate(rows)
        if _has_values(row) and len(row) == width and sum(map(bool, row)) >= filled / 2
    )
    first = _past_legend(rows, first, width)
    header = _header(path, [row for row in rows[:first] if any(row)], width, filled)
    sample = [row for row in rows[first:] if _has_values(row) and len(row) == width]
    # A view, since copies of a long log cost more than parsing it.
    body, cut = _without_half_line(memoryview(text)[sum(len(line.encode()) + 1 for line in lines[:first]) :], delimiter)
    if delimiter == " ":
        body = memoryview(re.sub(rb"(?m)^ +| +$", b"", re.sub(rb"[ \t]+", b" ", body)))

    def read(columns: Sequence[int]) -> tuple[dict[int, pl.Series], int]:
        frame = _parse(path, body, delimiter, width, columns)
        if (frame[str(columns[0])].str.strip_chars().fill_null("") == "").any():
            frame = frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False))
        unwanted = frame[str(width)].str.strip_chars().str.len_bytes().fill_null(0) > 0
        ragged = int(unwanted.sum())
        if header:
            unwanted |= (frame[str(columns[0])].str.strip_chars(' "#') == header[columns[0]]).fill_null(False)
        frame = frame.filter(~unwanted) if unwanted.any() else frame
        return {column: frame[str(column)] for column in columns}, ragged + cut

    # A spreadsheet writes semicolons where its locale has decimal commas, and a point may then group thousands.
    localised = delimiter == ";" and not any(_DECIMAL_POINT.fullmatch(cell) for row in sample for cell in row)
    return Sheet(header, width, sample, read, "csv", Writing.LOCALE if localised else Writing.PLAIN)


def _past_legend(rows: list[list[str]], first: int, width: int) -> int:
    """The first row of numbers, where a table of words as wide stands before them, such as a list of counters."""

    def is_numeric(row: list[str]) -> bool:
        return sum(bool(_VALUE.fullmatch(cell)) for cell in row) > len(row) / 2

    numeric = next((number for number in range(first, len(rows)) if is_numeric(rows[number])), first)
    header = rows[numeric - 1]
    has_own_header = len(header) == width and not _has_values(header) and header not in rows[:first]
    return numeric if numeric > first and has_own_header else first


def _header(path: Path, above: list[list[str]], width: int, filled: int) -> list[str] | None:
    units = [""] * width
    if len(above) > 1 and len(above[-1]) == width and all(_UNIT.fullmatch(cell) for cell in above[-1]):
        units = above.pop()
    if not above or _has_values(above[-1]) or (width > 1 and sum(map(bool, above[-1])) <= filled / 2):
        return None
    names = [above[-1][0].lstrip("# "), *above[-1][1:]]
    if len(names) < filled:
        raise InputError(
            f"{path}: the header has {len(names)} columns and the rows have {width}. If the numbers "
            "have decimal commas, "
            "save the file with semicolons; else remove the header and name the columns with --columns "
            "or --request-columns."
        )
    return [
        f"{name} [{unit.strip('[]()')}]" if unit else name
        for name, unit in zip([*names, *[""] * width], units, strict=False)
    ]


def _without_half_line(body: memoryview, delimiter: str) -> tuple[memoryview, int]:
    """A last line with no line end is kept only if it is shaped like those before it."""
    tail = bytes(body[-_TAIL_BYTES:])
    *earlier, last = (_split(line, delimiter) for line in tail.decode(errors="ignore").split("\n"))
    earlier = [row for row in earlier[1:] if _has_values(row)]
    if not any(last) or not earlier:
        return body, 0

    cell = last[-1]
    cells = [row[-1] for row in earlier if len(row) == len(last)]
    # Digits may differ from row to row, but a decimal point or a unit does not come and go.
    whole = re.sub(r"[\d-]", "", cell) in {re.sub(r"[\d-]", "", other) for other in cells} or (
        bool(cells) and not cell[:1].isdigit() and bool(cell)
    )
    if (
        cell.isdigit()
        and len(cells) >= _ROWS_THAT_SHOW_A_LENGTH
        and len(cell) < min(map(len, cells)) - (len({len(other) for other in cells}) > 1)
    ):
        whole = False
    return (body, 0) if whole else (body[: len(body) - len(tail) + tail.rfind(b"\n") + 1], 1)


def _parse(path: Path, body: memoryview, delimiter: str, width: int, columns: Sequence[int]) -> pl.DataFrame:
    # One spare column shows which rows have too many cells.
    text = delimiter.join(map(str, range(width + 1))).encode() + b"\n" + body
    if b'"' in text:
        text = re.sub(re.escape(delimiter.encode()) + rb' +"', delimiter.encode() + b'"', text)
    wanted = [str(column) for column in sorted({*columns, width})]
    try:
        return pl.read_csv(text, separator=delimiter, infer_schema=False, columns=wanted, truncate_ragged_lines=True)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{path}: the rows are not valid CSV. Look for a quotation mark that is never closed."
        ) from None


def records_sheet(path: Path, records: list[Record], skipped: int) -> Sheet:
    flat = [dict(flattened(path, record)) for record in unwrapped(records)]
    header = list({name: None for record in flat for name in record})
    _check_width(path, len(header))
    if not header:
        raise InputError(f"{path}: its JSON holds no values. Check that the logger ran.")

    def read(columns: Sequence[int]) -> tuple[dict[int, pl.Series], int]:
        return {
            column: pl.Series([record.get(header[column]) for record in flat], dtype=pl.String) for column in columns
        }, skipped

    sample = [[record.get(name) or "" for name in header] for record in flat[:_SAMPLE_LINES]]
    return Sheet(header, len(header), sample, read, "json")


def table_sheet(table: pl.DataFrame, format: str, writing: Writing = Writing.PLAIN) -> Sheet:
    """For a reader that has made its own table of text."""

    def read(columns: Sequence[int]) -> tuple[dict[int, pl.Series], int]:
        return {column: table.to_series(column) for column in columns}, 0

    sample = [list(row) for row in table.head(_SAMPLE_LINES).fill_null("").rows()]
    return Sheet(table.columns, table.width, sample, read, format, writing)


def words_of(name: str) -> str:
    """A column's name in lower-case words: `TimeStampUs` gives `time stamp us`."""
    spaced = re.sub(
        r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)",
        " ",
        name[:_LONGEST_NAME].replace("µ", "u").replace("%", " percent"),
    )
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
