"""Time stamps from cells of text: dates in any order, and counts in any unit."""

import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tracekit.core.errors import InputError
from tracekit.options.options import Options
from tracekit.trace.logs import Clock

TIME_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_UNIT_WORDS = {
    "sec": "s",
    "secs": "s",
    "seconds": "s",
    "millis": "ms",
    "milliseconds": "ms",
    "microseconds": "us",
    "nanoseconds": "ns",
}
# The years 2005 to 2100.
_EPOCH_SECONDS = (1.1e9, 4.1e9)
_DAY_NS = 86_400 * 10**9
_COUNT = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})")
_TIME = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?( ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?))?")
_NAMED_MONTHS = ("%a %b %e %H:%M:%S %Y", "%d-%b-%Y %H:%M:%S%.f", "%d %b %Y %H:%M:%S%.f", "%b %d, %Y %H:%M:%S%.f")


class Stamps(NamedTuple):
    """Null where a cell holds no time."""

    nanoseconds: pl.Series
    clock: Clock


def unit_in(words: str) -> str | None:
    """The time unit that a column's name gives."""
    return next((unit for word in words.split() if (unit := _UNIT_WORDS.get(word, word)) in TIME_UNITS), None)


def read_stamps(path: Path, cells: pl.Series, options: Options, unit: str | None = None) -> Stamps:
    cells = cells.str.strip_chars()
    sample = [
        text for text in cells.gather_every(len(cells) // 200 + 1).drop_nulls().to_list() if re.search(r"\d", text)
    ]
    if not sample:
        raise InputError(
            f"{path}: the time column holds no times. Name the columns with --columns or --request-columns."
        )
    if 2 * sum(bool(_COUNT.fullmatch(text)) for text in sample) > len(sample):
        return _counts(path, cells, unit if _is_epoch_seconds(sample) else options.time_unit or unit)
    stamps = _dates(path, cells, sample[len(sample) // 2], options)
    if stamps is None or 2 * stamps.nanoseconds.count() < cells.count():
        raise InputError(
            f"{path}: cannot read times like {sample[0]!r}. Write ISO 8601 or seconds since 1970, or for a "
            "power log skip the column and give --interval."
        )
    return stamps


def _is_epoch_seconds(sample: list[str]) -> bool:
    """`--time-unit` holds for every log, but cannot be meant for these."""
    values = [float(text.replace(",", ".")) for text in sample if _COUNT.fullmatch(text)]
    return _EPOCH_SECONDS[0] < min(values) and max(values) < min(_EPOCH_SECONDS[1], 1.001 * min(values))


def scaled_counts(cells: pl.Series, scale: int) -> pl.Series:
    """Decimal text as nanoseconds. A float would lose the last digits of a time since 1970."""
    parts = cells.str.strip_chars().str.replace(",", ".", literal=True).str.split_exact(".", 1).struct.unnest()
    whole, fraction = parts.to_series(0), parts.to_series(1).fill_null("")
    billionths = fraction.str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False)
    exact = whole.cast(pl.Int64, strict=False) * scale + billionths * scale // 10**9
    rough = cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False) * scale
    plain = ~cells.str.contains("[eE-]")
    return pl.select(
        pl.when(rough.abs() < 2**62).then(
            pl.when(plain).then(exact).otherwise(rough.round().cast(pl.Int64, strict=False))
        )
    ).to_series()


def _counts(path: Path, cells: pl.Series, unit: str | None) -> Stamps:
    values = cells.head(2000).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    middle = float(sorted(values)[len(values) // 2]) if len(values) else 0.0
    for name, scale in TIME_UNITS.items():
        if unit in (None, name) and _EPOCH_SECONDS[0] < middle * scale / 1e9 < _EPOCH_SECONDS[1]:
            if cells.head(2000).str.contains(r"^\d[.,]\d{0,8}[eE]").any():
                raise InputError(
                    f"{path}: the times were rounded to a few digits, as a spreadsheet does. Use the original log."
                )
            return Stamps(scaled_counts(cells, scale), Clock.UTC)
    steps = sorted(step for step in values[1:] - values[:-1] if step > 0)
    step = steps[len(steps) // 2] if steps else 1
    # A spreadsheet counts days since 1900.
    if unit is None and (step >= 10 or (36_000 < middle < 75_000 and step < 2e-4)):
        raise InputError(
            f"{path}: times like {cells.drop_nulls()[-1]} have no clear unit. Give it with "
            "--time-unit (s, ms, us or ns)."
        )
    return Stamps(scaled_counts(cells, TIME_UNITS[unit or "s"]), Clock.ARBITRARY)


def _dates(path: Path, cells: pl.Series, example: str, options: Options) -> Stamps | None:
    date, time = _DATE.match(example) or re.match(r"\d{8}(?=[ T])", example), _TIME.search(example)
    if not time or not time[1]:
        return None
    if "," in time[0]:
        cells = cells.str.replace(r",(\d+)", ".$1")
    clock_format = "%I:%M:%S%.f" + (" %p" if " " in time[3] else "%p") if time[3] else "%H:%M:%S%.f"
    if time.start() == 0:
        of_day = cells.str.to_time(clock_format, strict=False).cast(pl.Int64)
        return Stamps(
            of_day + (of_day.diff() < -_DAY_NS // 2).fill_null(False).cum_sum().cast(pl.Int64) * _DAY_NS,
            Clock.TIME_OF_DAY,
        )
    formats: tuple[str, ...] = _NAMED_MONTHS
    if date:
        cells = cells.str.replace(r" ?(Z|UTC|GMT)$", "+00:00") if time[5] and time[5].isalpha() else cells
        zone = "" if not time[4] else " %#z" if time[4].startswith(" ") and not time[5].isalpha() else "%#z"
        formats = (_date_format(path, cells, date, options) + example[date.end() : time.start()] + clock_format + zone,)
    for pattern in formats:
        dated = pl.first().str.to_datetime(
            pattern, time_unit="ns", strict=False, cache=False, time_zone="UTC" if "z" in pattern else None
        )
        # Only the streaming engine parses on every core.
        parsed = cells.to_frame().lazy().select(dated).collect(engine="streaming").to_series()
        if parsed.count():
            if "z" not in pattern and options.timezone:
                parsed = _in_zone(parsed, options.timezone)
            return Stamps(parsed.cast(pl.Int64), Clock.UTC if "z" in pattern or options.timezone else Clock.LOCAL)
    return None


def _in_zone(local: pl.Series, zone: str) -> pl.Series:
    if offset := re.fullmatch(r"(?:UTC)?([-+])(\d\d?):?(\d\d)?", zone):
        return local.cast(pl.Int64) - int(f"{offset[1]}1") * (int(offset[2]) * 60 + int(offset[3] or 0)) * 60 * 10**9
    # When clocks go back, an hour repeats. The stamps that follow the jump are its second pass.
    repeated = (local.cast(pl.Int64).diff() < -1800 * 10**9).fill_null(False).cum_sum() > 0
    return local.dt.replace_time_zone(
        zone, ambiguous=repeated.replace_strict({True: "latest", False: "earliest"}), non_existent="null"
    )


def _date_format(path: Path, cells: pl.Series, date: re.Match[str], options: Options) -> str:
    if not date.groups():
        return "%Y%m%d"
    first, mark, _, last = date.groups()
    if len(first) == 4:
        return mark.join(("%Y", "%m", "%d"))
    order = options.date_order or ("dmy" if mark == "." else None)
    if order is None:
        leading = [
            match
            for text in cells.str.head(6).unique().drop_nulls().to_list()
            if (match := re.match(r"(\d\d?)\D(\d\d?)\D", text))
        ]
        days = [(int(match[1]), int(match[2])) for match in leading]
        if not any(max(pair) > 12 for pair in days) and any(one != other for one, other in days):
            raise InputError(
                f"{path}: the date {date[0]} could put the day or the month first. Say which with "
                "--date-order dmy or mdy."
            )
        order = "dmy" if any(one > 12 for one, _ in days) else "mdy"
    return mark.join(f"%{letter}" for letter in order).replace("%y", "%Y" if len(last) == 4 else "%y")
