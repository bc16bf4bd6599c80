"""Finds the table in a log of delimited text: its delimiter, its header under any title, and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.ratios import is_most
from tracekit.read.tabular.cells import Writing
from tracekit.read.tabular.sheet import SAMPLE_LINES, Sheet, check_width

# The lines of the sample are looked for in this much of the text.
_SAMPLE_BYTES = 1 << 18
# The sample's last rows show the delimiter and the width of the table itself.
_TYPICAL_ROWS = 50
_TAIL_BYTES = 8192
# This many rows from the middle of the sample show how many cells a row fills.
_MIDDLE_ROWS = 5
# A title may have as many cells as a row, but it fills less than this share of what a row does.
_LEAST_FILLED_SHARE = 0.5
# From this many rows on, a last number that is shorter than all of them was cut.
_ROWS_THAT_SHOW_A_LENGTH = 5
_VALUE = re.compile(r"[-+]?\.?\d[\d\s.,:/'T+-]*([eE][-+]?\d+)?\s*[A-Za-z%µ°]{0,3}|0x[\da-fA-F]+")
# A line, or several where a quoted cell holds line ends.
_RECORD = re.compile(r'((?:"[^"]{0,4000}"|[^\n])*+)(?:\n|$)')
_DECIMAL_POINT = re.compile(r"(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+) ?[A-Za-z%]*")
_UNIT = re.compile(r"[\[(]?(|-|[mk]?[WJ]|°?C|%|MHz|[mun]?s|Mi?B)[\])]?")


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


def _filled_cells(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _delimiter(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()][-_TYPICAL_ROWS:]
    for delimiter in "\t;|,":
        if is_most(sum(delimiter in line for line in filled), len(filled)):
            # One column of decimal commas is not two columns.
            lone = delimiter == "," and "," not in next(line for line in lines if line.strip())
            return ";" if lone and all(re.fullmatch(r"\d+,\d+ [a-zA-Z]+", line) for line in filled[1:]) else delimiter
    spaced = sum(len(cells := line.split()) > 1 and all(cell[-1].isdigit() for cell in cells) for line in filled)
    return " " if is_most(spaced, len(filled)) else ","


def _delimited(path: Path, text: bytes) -> Sheet:
    lines = _RECORD.findall(text[:_SAMPLE_BYTES].decode(errors="ignore"))[:SAMPLE_LINES]
    delimiter = _delimiter(lines)
    rows = [_split(line, delimiter) for line in lines]
    with_values = [row for row in rows if _has_values(row)]
    if not with_values:
        raise InputError(f"{path}: no row of numbers was found. Check that this is the log, and that the logger ran.")
    width = Counter(map(len, with_values[-_TYPICAL_ROWS:])).most_common(1)[0][0]
    check_width(path, width)
    with_values = [row for row in with_values if len(row) == width]
    filled = min(map(_filled_cells, with_values[len(with_values) // 2 :][:_MIDDLE_ROWS]))
    first = next(
        number
        for number, row in enumerate(rows)
        if _has_values(row) and len(row) == width and _filled_cells(row) >= _LEAST_FILLED_SHARE * filled
    )
    first = _past_legend(rows, first, width)
    header = _header(path, [row for row in rows[:first] if any(row)], width, filled)
    sample = [row for row in rows[first:] if _has_values(row) and len(row) == width]
    preamble_bytes = sum(len(line.encode()) + 1 for line in lines[:first])
    # A view, since copies of a long log cost more than parsing it.
    body, cut = _without_half_line(memoryview(text)[preamble_bytes:], delimiter)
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
        return is_most(sum(bool(_VALUE.fullmatch(cell)) for cell in row), len(row))

    numeric = next((number for number in range(first, len(rows)) if is_numeric(rows[number])), first)
    header = rows[numeric - 1]
    has_own_header = len(header) == width and not _has_values(header) and header not in rows[:first]
    return numeric if numeric > first and has_own_header else first


def _header(path: Path, above: list[list[str]], width: int, filled: int) -> list[str] | None:
    units = [""] * width
    if len(above) > 1 and len(above[-1]) == width and all(_UNIT.fullmatch(cell) for cell in above[-1]):
        units = above.pop()
    if not above or _has_values(above[-1]):
        return None
    if width > 1 and _filled_cells(above[-1]) <= _LEAST_FILLED_SHARE * filled:
        return None
    names = [above[-1][0].lstrip("# "), *above[-1][1:]]
    if len(names) < filled:
        raise InputError(
            f"{path}: the header has {len(names)} columns and the rows have {width}. If the numbers have decimal "
            "commas, save the file with semicolons; else remove the header and name the columns with --columns or "
            "--request-columns."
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

    if looks_whole(last[-1], [row[-1] for row in earlier if len(row) == len(last)]):
        return body, 0
    return body[: len(body) - len(tail) + tail.rfind(b"\n") + 1], 1


def looks_whole(cell: str, above: list[str]) -> bool:
    """Whether a file's last cell is like those above it in its column."""
    if cell.isdigit() and len(above) >= _ROWS_THAT_SHOW_A_LENGTH:
        lengths = set(map(len, above))
        # Where the lengths vary, the next number may well have one digit less.
        shortest_likely = min(lengths) - 1 if len(lengths) > 1 else min(lengths)
        if len(cell) < shortest_likely:
            return False
    if above and cell and not cell[0].isdigit():
        return True
    # Digits may differ from row to row, but a decimal point or a unit does not come and go.
    return re.sub(r"[\d-]", "", cell) in {re.sub(r"[\d-]", "", other) for other in above}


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
