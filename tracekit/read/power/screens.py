"""What the parsers of logs that tools print for people to read have in common."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.options.options import Options
from tracekit.read.power.readings import ROW_LEFT_OUT, Readings
from tracekit.read.tabular.cells import read_numbers, unreadable_notices
from tracekit.read.tabular.delimited import looks_whole
from tracekit.read.tabular.stamps import read_stamps

# One reading: `time`, and any of the columns of `Readings.rows`, as text.
Row = dict[str, Any]
_TEXTS = ("sensor", "name", "uuid", "bus_id")
# A line that a loop printed with `date`, with any label or decoration around it.
_DATE_LINE = re.compile(
    r"\W*(?:(?i:time|timestamp|date)\W+)?("
    r"1\d{9}(?:\d{3}|\.\d+)?|\d{4}[-/]\d\d[-/]\d\d[ T][\d:.,]+(?:Z|[-+][\d:]+)?|"
    r"[A-Z][a-z]{2} (?:[A-Z][a-z]{2} +\d+|\d+ [A-Z][a-z]{2} \d{4}) [\d:]{8}[ \w]*\w)\W*"
)
# A last line is compared with this many lines above it.
_LINES_COMPARED = 200


def ends_inside_a_number(lines: list[str]) -> bool:
    """Whether the last line stops in a number unlike those above it, as when the logger was killed."""
    if not re.search(r"\d\.?$", lines[-1]):
        return False
    *earlier, last = (re.split(r"[\s,]+", line.strip()) for line in lines[-_LINES_COMPARED:])
    above = [cells[-1] for cells in earlier if len(cells) == len(last) and cells[-1][:1].isdigit()]
    return bool(above) and not looks_whole(last[-1], above)


def dated_lines(lines: list[str]) -> Iterator[tuple[Row, str]]:
    """Each line with the `time` of the last date printed above it, if the log has dates all the way through."""
    dates = [match and match[1] for match in map(_DATE_LINE.fullmatch, lines)]
    # A single date only says when the logger started.
    repeated = sum(map(bool, dates)) > 1
    time: Row = {}
    for date, line in zip(dates, lines, strict=True):
        if not date:
            yield time, line
        elif repeated:
            time = {"time": date}


def month_first(options: Options) -> Options:
    """The options for a tool that always writes American dates, unless the user says otherwise."""
    return replace(options, date_order=options.date_order or "mdy")


def screen_readings(
    path: Path,
    format: str,
    rows: list[Row],
    options: Options,
    boundary: str = "gpu",
    reading: str = "plain",
    skipped: int = 0,
) -> Readings:
    keys = {"watts": None} | {key: None for row in rows for key in row}
    texts = {
        key: pl.Series([None if row.get(key) is None else str(row[key]) for row in rows], dtype=pl.String)
        for key in keys
    }
    # These tools never group thousands, so any mark is the decimal one.
    columns = {
        key: cells if key in _TEXTS else read_numbers(path, cells.str.replace(",", "."), key, ".").written
        for key, cells in texts.items()
        if key != "time"
    }
    notices = unreadable_notices(path, "power", texts["watts"], columns["watts"], ROW_LEFT_OUT)
    stamps = read_stamps(path, texts["time"], options) if "time" in texts else None
    if stamps:
        columns["time_ns"] = stamps.nanoseconds
        notices += unreadable_notices(path, "time", texts["time"], stamps.nanoseconds, ROW_LEFT_OUT)
    frame = pl.DataFrame(columns).with_columns(boundary=pl.lit(boundary), reading=pl.lit(reading))
    return Readings(format, frame, stamps.clock if stamps else None, skipped, notices)
