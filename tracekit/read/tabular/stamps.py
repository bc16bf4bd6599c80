"""Timestamps from cells of text: dates in any order, and counts in any unit."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.core.arrays import AFTER_ALL
from tracekit.core.errors import InputError
from tracekit.core.ratios import MOST, is_most
from tracekit.core.units import DAY_NS, SECOND_NS, TIME_UNITS, time_unit
from tracekit.options.options import Options
from tracekit.trace.logs import Clock

# Seconds since 1970, of the years 2005 and 2100.
_EARLIEST_EPOCH_S = 1.1e9
_LATEST_EPOCH_S = 4.1e9
# Seconds since 1970 change by less than this factor in three weeks. A stopwatch's count does not.
_EPOCH_SPREAD = 1.001
# A spreadsheet counts days since 1900: these are the years 1998 and 2105, and a step of 17 s.
_SPREADSHEET_DAYS = (36_000, 75_000)
_LONGEST_STEP_IN_DAYS = 2e-4
# Bare counts that advance by less are seconds. Larger steps could as well be milliseconds.
_LONGEST_STEP_IN_SECONDS = 10
# Local time that goes back further than this went back for the end of summer time.
_CLOCK_CHANGE_NS = 1800 * SECOND_NS
_SAMPLED_CELLS = 200
_SAMPLED_COUNTS = 2000
_COUNT = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})")
_TIME = re.compile(
    r"\d{1,2}:\d\d?(?P<seconds>:\d\d?([.,]\d+)?)?(?P<half> ?[AaPp][Mm])?"
    r"(?P<zone> ?((?P<utc>Z|UTC|GMT)|[-+]\d\d(:?\d\d)?))?"
)
_NAMED_MONTHS = ("%a %b %e {} %Y", "%a %d %b %Y {}", "%d-%b-%Y {}", "%d %b %Y {}", "%b %d, %Y {}")
_FILE_NAME_STAMP = r"^(\d{4})-?(\d\d)-?(\d\d)[-_T ](\d\d)[-_]?(\d\d)[-_]?(\d\d)"
# The zone's abbreviation in what `date` prints.
_ZONE_NAME = r"(:\d\d(?: [AP]M)?) ([A-Z]{3,5})\b"


class Stamps(NamedTuple):
    """`nanoseconds` is null where a cell holds no time."""

    nanoseconds: pl.Series
    clock: Clock


def unit_in(words: str) -> str | None:
    """The time unit that a column's name gives."""
    return next(filter(None, map(time_unit, words.split())), None)


def read_stamps(path: Path, cells: pl.Series, options: Options, unit: str | None = None) -> Stamps:
    cells = cells.str.strip_chars()
    spread = cells.gather_every(len(cells) // _SAMPLED_CELLS + 1).drop_nulls()
    sample = [text for text in spread.to_list() if re.search(r"\d", text)]
    if not sample:
        raise InputError(
            f"{path}: the time column holds no times. Name the columns with --columns or --request-columns."
        )
    if is_most(sum(bool(_COUNT.fullmatch(text)) for text in sample), len(sample)):
        return _counts(path, cells, unit if _is_epoch_seconds(sample) else options.time_unit or unit)
    stamps = _dates(path, cells, sample[len(sample) // 2], options)
    if stamps is None or stamps.nanoseconds.count() < MOST * cells.count():
        raise InputError(
            f"{path}: cannot read times like {sample[0]!r}. Write ISO 8601 or seconds since 1970, or for a "
            "power log skip the column and give --interval."
        )
    return stamps


def _is_epoch_seconds(sample: list[str]) -> bool:
    """`--time-unit` holds for every log, but cannot be meant for seconds since 1970."""
    values = [float(text.replace(",", ".")) for text in sample if _COUNT.fullmatch(text)]
    return min(values) > _EARLIEST_EPOCH_S and max(values) < min(_LATEST_EPOCH_S, _EPOCH_SPREAD * min(values))


def as_floats(cells: pl.Series) -> pl.Series:
    """Counts of time, which are never written with thousands marks."""
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _scaled_counts(cells: pl.Series, scale: int) -> pl.Series:
    """Decimal text as nanoseconds. A float would lose the last digits of a time since 1970."""
    parts = cells.str.replace(",", ".", literal=True).str.split_exact(".", 1).struct.unnest()
    whole = parts.to_series(0).cast(pl.Int64, strict=False)
    billionths = parts.to_series(1).fill_null("").str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False)
    exact = whole * scale + billionths * scale // 10**9
    rough = as_floats(cells) * scale
    value = pl.when(cells.str.contains("[eE-]")).then(rough.round().cast(pl.Int64, strict=False)).otherwise(exact)
    return pl.select(pl.when(rough.abs() < AFTER_ALL).then(value)).to_series()


def _counts(path: Path, cells: pl.Series, unit: str | None) -> Stamps:
    head = cells.drop_nulls().head(_SAMPLED_COUNTS)
    values = as_floats(head).drop_nulls().to_numpy()
    middle = float(np.sort(values)[len(values) // 2]) if len(values) else 0.0
    for name, scale in TIME_UNITS.items():
        if unit in (None, name) and _EARLIEST_EPOCH_S < middle * scale / SECOND_NS < _LATEST_EPOCH_S:
            if head.str.contains(r"^\d[.,]\d{0,8}[eE]").any():
                raise InputError(
                    f"{path}: the times were rounded to a few digits, as a spreadsheet does. Use the original log."
                )
            return Stamps(_scaled_counts(cells, scale), Clock.UTC)
    steps = sorted(step for step in values[1:] - values[:-1] if step > 0)
    step = steps[len(steps) // 2] if steps else 1
    may_be_days = _SPREADSHEET_DAYS[0] < middle < _SPREADSHEET_DAYS[1] and step < _LONGEST_STEP_IN_DAYS
    if unit is None and (step >= _LONGEST_STEP_IN_SECONDS or may_be_days):
        raise InputError(
            f"{path}: times like {cells.drop_nulls()[-1]} have no clear unit. Give it with "
            "--time-unit (s, ms, us or ns)."
        )
    return Stamps(_scaled_counts(cells, TIME_UNITS[unit or "s"]), Clock.ARBITRARY)


def _respelled(cells: pl.Series, example: str) -> pl.Series:
    """Spellings that are not those of strptime, rewritten."""
    # AMD uProf and Intel Power Gadget put a colon before a number of milliseconds, which may lack leading zeros.
    if re.search(r"\d:\d\d?:\d\d?:\d{1,3}$", example):
        return cells.str.replace(r":(\d{1,3})$", ".00${1}").str.replace(r"\.0*(\d{3})$", ".${1}")
    if re.match(_FILE_NAME_STAMP, example):
        return cells.str.replace(_FILE_NAME_STAMP, "${1}-${2}-${3} ${4}:${5}:${6}")
    return cells.str.replace(r"(:\d\d),(\d+)", "${1}.${2}") if "," in example else cells


def _dates(path: Path, cells: pl.Series, example: str, options: Options) -> Stamps | None:
    cells = _respelled(cells, example)
    example = _respelled(pl.Series([example]), example)[0]
    time = _TIME.search(example)
    if not time or not time["seconds"]:
        return None
    clock_format = "%H:%M:%S%.f"
    if time["half"]:
        clock_format = "%I:%M:%S%.f %p" if " " in time["half"] else "%I:%M:%S%.f%p"
    if time.start() == 0:
        of_day = cells.str.to_time(clock_format, strict=False).cast(pl.Int64)
        passes_midnight = of_day.fill_null(strategy="forward").diff() < -DAY_NS // 2
        midnights = passes_midnight.fill_null(False).cum_sum().cast(pl.Int64)
        return Stamps(of_day + midnights * DAY_NS, Clock.TIME_OF_DAY)

    date = _DATE.match(example) or re.match(r"\d{8}(?=[ T])", example)
    if not date:
        # An abbreviation such as CST names several zones, so only UTC is believed.
        cells = cells.str.replace(_ZONE_NAME, "${1}")
        attempts = (_parsed(cells, pattern.format(clock_format)) for pattern in _NAMED_MONTHS)
        local = next((attempt for attempt in attempts if attempt.count()), None)
        return None if local is None else _placed(local, "+00:00" if time["utc"] else options.timezone)
    pattern = _date_format(path, cells, date, options) + example[date.end() : time.start()] + clock_format
    if not time["zone"]:
        return _placed(_parsed(cells, pattern), options.timezone)
    if time["utc"]:
        cells = cells.str.replace(r" ?(Z|UTC|GMT)$", "+00:00")
    spaced = time["zone"].startswith(" ") and not time["utc"]
    return Stamps(_parsed(cells, pattern + (" %#z" if spaced else "%#z")).cast(pl.Int64), Clock.UTC)


def _parsed(cells: pl.Series, pattern: str) -> pl.Series:
    zone = "UTC" if "z" in pattern else None
    dated = pl.first().str.to_datetime(pattern, time_unit="ns", strict=False, cache=False, time_zone=zone)
    # Only the streaming engine parses on every core.
    return cells.to_frame().lazy().select(dated).collect(engine="streaming").to_series()


def _placed(local: pl.Series, zone: str | None) -> Stamps:
    if zone is None:
        return Stamps(local.cast(pl.Int64), Clock.LOCAL)
    if offset := re.fullmatch(r"(?:UTC)?([-+])(\d\d?):?(\d\d)?", zone):
        minutes = int(f"{offset[1]}1") * (int(offset[2]) * 60 + int(offset[3] or 0))
        return Stamps(local.cast(pl.Int64) - minutes * 60 * SECOND_NS, Clock.UTC)
    # When clocks go back, an hour repeats. The stamps that follow the jump are its second pass.
    repeated = (local.cast(pl.Int64).diff() < -_CLOCK_CHANGE_NS).fill_null(False).cum_sum() > 0
    which_pass = repeated.replace_strict({True: "latest", False: "earliest"})
    return Stamps(local.dt.replace_time_zone(zone, ambiguous=which_pass, non_existent="null").cast(pl.Int64), Clock.UTC)


def _date_format(path: Path, cells: pl.Series, date: re.Match[str], options: Options) -> str:
    if not date.groups():
        return "%Y%m%d"
    first, mark, _, last = date.groups()
    if len(first) == 4:
        return mark.join(("%Y", "%m", "%d"))
    order = options.date_order or ("dmy" if mark == "." else _date_order(path, cells, date[0]))
    return mark.join(f"%{letter}" for letter in order).replace("%y", "%Y" if len(last) == 4 else "%y")


def _date_order(path: Path, cells: pl.Series, example: str) -> str:
    beginnings = cells.str.head(6).unique().drop_nulls().to_list()
    pairs = [(int(match[1]), int(match[2])) for text in beginnings if (match := re.match(r"(\d\d?)\D(\d\d?)\D", text))]
    if all(max(pair) <= 12 for pair in pairs) and any(first != second for first, second in pairs):
        raise InputError(
            f"{path}: the date {example} could put the day or the month first. Say which with --date-order dmy or mdy."
        )
    return "dmy" if any(first > 12 for first, _ in pairs) else "mdy"
