"""Numbers from cells of text, with their units and decimal commas."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.core.errors import InputError

_NUMBER = re.compile(r"([-+]?(?:\d[\d.,' \u00a0\u202f]*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*([A-Za-zµ°%]*)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


def by_distinct(cells: pl.Series, parse: Callable[[str], Any], dtype: Any) -> pl.Series:
    """Logs repeat their values, so each distinct one is parsed once."""
    distinct = cells.drop_nulls().unique()
    parsed = pl.Series([parse(text.strip()) for text in distinct.to_list()], dtype=dtype)
    return (
        cells.replace_strict(distinct, parsed, default=None, return_dtype=dtype) if len(distinct) else cells.cast(dtype)
    )


def _decimal_mark(path: Path, numbers: list[str], what: str) -> str:
    with_comma = [text for text in numbers if "," in text]
    for text in with_comma:
        if "." in text:
            return "," if text.rindex(",") > text.rindex(".") else "."
        if text.count(",") > 1:
            return "."
    if not with_comma or not all(_GROUPED.fullmatch(text) for text in with_comma):
        return "," if with_comma and not any("." in text for text in numbers) else "." if not with_comma else ","
    if any("." in text for text in numbers):
        return "."
    raise InputError(
        f"{path}: the {what} {with_comma[0]} could have a decimal comma or a thousands comma. Say which with --decimal."
    )


def read_numbers(
    path: Path, cells: pl.Series, what: str, decimal: str | None, units: Mapping[str, float]
) -> tuple[pl.Series, bool]:
    """Floats, null where a cell holds none, and whether the cells carry one of the units."""
    matches = {text: _NUMBER.fullmatch(text) for text in map(str.strip, cells.drop_nulls().unique().to_list())}
    found = {text: (re.sub(r"[' \u00a0\u202f]", "", match[1]), match[2]) for text, match in matches.items() if match}
    mark = decimal or _decimal_mark(path, sorted(number for number, _ in found.values()), what)

    def parse(text: str) -> float | None:
        number, unit = found.get(text, ("", ""))
        try:
            value = float(
                number.replace(".", "").replace(",", ".") if mark == "," and "," in number else number.replace(",", "")
            )
        except ValueError:
            return None
        scale = units.get(unit.lower(), None) if unit and units else 1
        return value * scale if scale and abs(value) < 1e30 else None

    return by_distinct(cells, parse, pl.Float64), any(unit.lower() in units for _, unit in found.values())
