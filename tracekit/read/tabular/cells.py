"""Numbers from cells of text, with their units, and the one rule for decimal marks.

Most numbers show their own mark: `1,234.5`, `12,5`, `0.125`. Only those like `1.020` and `1,020` do not. They follow
the other numbers of their column, else `--decimal`, else what `Writing` allows.
"""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.units import counted
from tracekit.schema.notices import Notice

_SPACERS = "'\u2019 \u00a0\u202f"
_NUMBER_AND_UNIT = rf"^([-+]?[\d.,](?:[\d.,{_SPACERS}]*\d)?[.,]?(?:[eE][-+]?\d+)?)\s*([A-Za-zµ°%]*)$"
# How tools and scripts say that they have no value.
_NO_VALUE = r"(?i)^(|-+|\[.*\]|<.*>|n/?a\b.*|[-+]?nan|nat|none|null|na)$"
# Sums, products and ratios of numbers between this and its inverse stay finite.
_LARGEST = 1e30
_LONGEST_QUOTE = 40


class Writing(Enum):
    """What is known of how a column was written, for where none of its numbers shows the decimal mark."""

    # Programs write a decimal point, and no grouping.
    PLAIN = auto()
    # A count has no fraction, so a mark in it groups thousands.
    COUNT = auto()
    # The writer groups thousands as its locale does.
    LOCALE = auto()


class Numbers(NamedTuple):
    """By cell: its number as written, and the scale of its own unit. Each is null where the cell has none."""

    written: pl.Series
    scales: pl.Series

    @property
    def has_units(self) -> bool:
        return self.scales.count() > 0

    def scaled(self, bare_scale: float = 1) -> pl.Series:
        return self.written * self.scales.fill_null(bare_scale)


def by_distinct(cells: pl.Series, parse: Callable[[str], Any], dtype: Any) -> pl.Series:
    """Logs repeat their values, so each distinct one is parsed once."""
    distinct = cells.drop_nulls().unique()
    return _spread(cells, distinct, pl.Series([parse(text.strip()) for text in distinct.to_list()], dtype=dtype))


def _spread(cells: pl.Series, distinct: pl.Series, values: pl.Series) -> pl.Series:
    if distinct.is_empty():
        return cells.cast(values.dtype)
    return cells.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def _read_with(numbers: pl.Expr, mark: str) -> pl.Expr:
    """Null where a number cannot have this decimal mark."""
    separator = f"[{_SPACERS}{',' if mark == '.' else '.'}]"
    # India groups in twos above the last three digits.
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{separator}\d{{2,3}})*{separator}\d{{3}}"
    fits = numbers.str.contains(rf"^[-+]?(?:{whole})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$")
    bare = numbers.str.replace_all(separator, "").str.replace(",", ".", literal=True)
    return pl.when(fits).then(bare.cast(pl.Float64, strict=False))


def _decimal_mark(path: Path, readings: pl.DataFrame, what: str, decimal: str | None, writing: Writing) -> str:
    """`readings` has each distinct `number`, and its value with either mark, in the columns `.` and `,`."""
    unclear = readings.filter(pl.col(".") != pl.col(","))["number"].sort()
    if unclear.is_empty():
        return "."
    shown = [mark for mark, other in (".,", ",.") if readings[mark].filter(readings[other].is_null()).count()]
    if len(shown) == 1:
        return shown[0]
    if decimal:
        return decimal
    has_commas = unclear.str.contains(",", literal=True).any()
    if not shown and writing is Writing.COUNT and not readings["number"].str.contains("[.,]000$").all():
        return "." if has_commas else ","
    if not shown and writing is not Writing.LOCALE and not has_commas:
        return "."
    raise InputError(
        f"{path}: the {what} {unclear[0]} could have a decimal mark or a thousands mark. Say which mark is the "
        "decimal one with --decimal."
    )


def read_numbers(
    path: Path,
    cells: pl.Series,
    what: str,
    decimal: str | None,
    units: Mapping[str, float] | None = None,
    writing: Writing = Writing.PLAIN,
) -> Numbers:
    """A cell whose unit is not among `units`, which are in lower case, is unread. Without them, units are ignored."""
    distinct = cells.drop_nulls().unique()
    parts = distinct.str.strip_chars().str.extract_groups(_NUMBER_AND_UNIT).struct.rename_fields(["number", "unit"])
    readings = parts.struct.unnest().with_columns(_read_with(pl.col("number"), mark).alias(mark) for mark in ".,")
    value = pl.coalesce(_decimal_mark(path, readings, what, decimal, writing), ".", ",")
    unit = pl.col("unit").str.to_lowercase().str.replace("µ", "u")
    scale = unit.replace_strict(units, default=None, return_dtype=pl.Float64) if units else pl.lit(None, pl.Float64)
    understood = (unit == "") | scale.is_not_null() if units else pl.lit(True)
    in_range = (value == 0) | value.abs().is_between(1 / _LARGEST, _LARGEST)
    found = readings.with_columns(value=pl.when(understood, in_range).then(value), scale=scale)
    written = _spread(cells, distinct, found["value"])
    scales = found.drop_nulls("value")["scale"]
    # Most columns have one unit or none, which saves a second pass over their cells.
    if scales.n_unique() == 1:
        return Numbers(written, scales.new_from_index(0, len(cells)))
    return Numbers(written, _spread(cells, distinct, found["scale"]))


def unreadable(cells: pl.Series, values: pl.Series) -> pl.Series:
    """True where a cell says something, and no value was read from it."""
    unread = values.is_null() & cells.is_not_null()
    return unread & ~cells.str.strip_chars().str.contains(_NO_VALUE).fill_null(True) if unread.any() else unread


def unreadable_notices(path: Path, title: str, cells: pl.Series, values: pl.Series, outcome: str) -> list[Notice]:
    """A warning that counts and quotes the unreadable cells of a column, if it has any."""
    bad = cells.filter(unreadable(cells, values))
    if bad.is_empty():
        return []
    message = (
        f"{path.name}: cannot read {counted(len(bad), 'cell')} in the column {title[:_LONGEST_QUOTE]}, such as "
        f"{bad[0].strip()[:_LONGEST_QUOTE]!r}. {outcome}"
    )
    return [Notice("unreadable_cells", message)]
