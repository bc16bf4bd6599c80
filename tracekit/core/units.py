"""Reads quantities as people type them, and writes them with three significant figures."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from tracekit.core.errors import UsageError

_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
_BYTES_PER_S = {"B/s": 1, "kB/s": 10**3, "MB/s": 10**6, "GB/s": 10**9, "TB/s": 10**12, "MiB/s": 2**20, "GiB/s": 2**30}
_QUANTITY = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*(\S*)\s*")
_LONGEST_NS = 2**60


def _parse(text: str, units: Mapping[str, int], what: str, example: str) -> Decimal:
    match = _QUANTITY.fullmatch(text.replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u"))
    if not match or (match[2] not in units and (match[2] or Decimal(match[1]))):
        raise UsageError(f"{text!r} is not {what}. Write a number and a unit ({', '.join(units)}), such as {example}.")
    return Decimal(match[1]) * units.get(match[2], 0)


def parse_duration(text: str) -> int:
    """Nanoseconds from text such as `35ms`."""
    nanoseconds = round(_parse(text, _NANOSECONDS, "a duration", "35ms"))
    if abs(nanoseconds) > _LONGEST_NS:
        raise UsageError(f"{text!r} is longer than any capture. Check the unit.")
    return nanoseconds


def parse_bandwidth(text: str) -> int:
    """Bytes per second from text such as `19GB/s`."""
    return round(_parse(text, _BYTES_PER_S, "a bandwidth", "19GB/s"))


def exact_duration(nanoseconds: int) -> str:
    """Text that `parse_duration` reads back to the same value."""
    unit = next((unit for unit in ("s", "ms", "us") if abs(nanoseconds) >= _NANOSECONDS[unit]), "ns")
    return f"{(Decimal(nanoseconds) / _NANOSECONDS[unit]).normalize():f}{unit}"


def significant(value: float) -> str:
    rounded = abs(float(f"{value:.3g}"))
    if rounded and rounded < 1:
        return f"{value:#.3g}"
    return f"{value:,.{0 if rounded >= 100 or not rounded else 1 if rounded >= 10 else 2}f}"


def _scaled(value: float, units: Sequence[str]) -> str:
    step = 0
    while abs(value) >= 999.5 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    return f"{significant(value) if step else round(value)} {units[step]}"


def duration(nanoseconds: float | None) -> str:
    return "n/a" if nanoseconds is None else _scaled(nanoseconds, ("ns", "\N{MICRO SIGN}s", "ms", "s"))


def size(byte_count: float | None) -> str:
    return "n/a" if byte_count is None else _scaled(byte_count, ("B", "kB", "MB", "GB", "TB"))


def energy(joules: float | None) -> str:
    if joules is None:
        return "n/a"
    return f"{significant(joules)} J" if abs(joules) < 999.5 else _scaled(joules, ("J", "kJ", "MJ", "GJ"))


def bandwidth(byte_count: float, nanoseconds: float) -> str:
    return f"{size(byte_count * 1e9 / nanoseconds)}/s" if nanoseconds else "n/a"


def percent(part: float, whole: float = 1) -> str:
    if not whole:
        return "n/a"
    share = 100 * part / whole
    if 0 < share < 0.05:
        return "<0.1%"
    return f"{share:.0f}%" if share in (0, 100) else f"{share:.1f}%"


def plural(noun: str) -> str:
    if noun.endswith("y"):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("ch", "s")) else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"
