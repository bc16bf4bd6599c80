"""Reads quantities as people type them, and writes them with three significant figures."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import TypeVar

from tracekit.core.errors import UsageError

# Nanoseconds in each unit that logs and tools write, longest first. Every other table of times derives from this one.
TIME_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
SECOND_NS = TIME_UNITS["s"]
DAY_NS = 86_400 * SECOND_NS
_NANOSECONDS = dict(reversed(TIME_UNITS.items())) | {"min": 60 * SECOND_NS, "h": 3600 * SECOND_NS}
_TIME_PREFIXES = {"": "s", "m": "ms", "milli": "ms", "u": "us", "micro": "us", "n": "ns", "nano": "ns"}
_SPELLED_TIME_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"} | {
    prefix + stem: unit for prefix, unit in _TIME_PREFIXES.items() for stem in ("s", "sec", "secs", "second", "seconds")
}
_ROUNDS_TO_A_THOUSAND = 999.5
_ROUNDS_TO_NO_PERCENT = 0.05
_PREFIXES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
_BYTES = {f"{prefix}B": scale for prefix, scale in _PREFIXES.items()} | {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_BYTES_PER_S = {f"{unit}/s": scale for unit, scale in _BYTES.items()}
_OPERATIONS = {f"{prefix}op": scale for prefix, scale in _PREFIXES.items()}
_OPERATIONS_PER_S = {f"{unit}/s": scale for unit, scale in _OPERATIONS.items()}
_MILLIJOULES = {"mJ": 1, "J": 10**3, "kJ": 10**6, "Wh": 3600 * 10**3}
_QUANTITY = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*(\S*)\s*", re.ASCII)
# Sums of a few such durations still fit 64 bits.
_LONGEST_NS = 2**60
_LARGEST = 2**63
Number = TypeVar("Number", int, float)


def _plain_micro(text: str) -> str:
    return text.replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u")


def time_unit(word: str) -> str | None:
    """The key of TIME_UNITS that a word such as `msecond` or `seconds` spells."""
    return _SPELLED_TIME_UNITS.get(_plain_micro(word).lower())


def fitting_time_unit(nanoseconds: float) -> tuple[int, str]:
    """The longest unit that a time fills: its nanoseconds, and its symbol."""
    unit = next((unit for unit, scale in TIME_UNITS.items() if abs(nanoseconds) >= scale), "ns")
    return TIME_UNITS[unit], unit.replace("u", "\N{MICRO SIGN}")


def _parse(text: str, units: Mapping[str, int], what: str, example: str) -> Decimal:
    match = _QUANTITY.fullmatch(_plain_micro(text))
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


def parse_size(text: str) -> int:
    return round(_parse(text, _BYTES, "a size", "3.6GB"))


def _as_op(text: str) -> str:
    """Data sheets write TFLOPS, TOPS and GFLOP/s."""
    return re.sub(r"(?i)(?:fl)?ops?(/s)?\s*$", "op", text)


def parse_operations(text: str) -> int:
    return round(_parse(_as_op(text), _OPERATIONS, "a count of operations", "36Gop"))


def parse_compute_rate(text: str) -> int:
    """Operations per second from text such as `15Top/s`."""
    spelled = _as_op(text)
    rate = f"{spelled}/s" if spelled.endswith("op") else spelled
    return round(_parse(rate, _OPERATIONS_PER_S, "a compute rate", "15Top/s"))


def parse_energy(text: str) -> float:
    return float(_parse(text, _MILLIJOULES, "an energy", "0.8J") / 1000)


def parse_share(text: str) -> float:
    """A fraction from text such as `5%`. A bare 0.5 could mean either, so the sign is required."""
    return float(_parse(text, {"%": 1}, "a percentage", "5%") / 100)


def parse_number(text: str, unit: str = "") -> float:
    """A number whose one possible unit may be left out."""
    try:
        return float(_parse(text, {"": 1, unit: 1}, "a number", ""))
    except UsageError:
        raise UsageError(
            f"{text!r} is not a number{f' in {unit}' if unit else ''}. Write it as in 1.5{unit}."
        ) from None


def parse_count(text: str) -> int:
    """A whole number, perhaps as in `70B` or `500e9`."""
    scales = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "G": 10**9, "T": 10**12}
    match = _QUANTITY.fullmatch(text)
    count = Decimal(match[1]) * scales[match[2]] if match and match[2] in scales else None
    if count is None or count != round(count):
        raise UsageError(f"{text!r} is not a whole number. Write it as in 8, 70B or 500e9.")
    return round(count)


def positive(parse: Callable[[str], Number]) -> Callable[[object], Number]:
    def parse_positive(value: object) -> Number:
        number = parse(str(value))
        if not 0 < number < _LARGEST:
            raise UsageError(
                f"{value!r} {'must be more than zero' if number <= 0 else 'is too large. Check the unit'}."
            )
        return number

    return parse_positive


def exact_duration(nanoseconds: int) -> str:
    """Text that `parse_duration` reads back to the same value."""
    scale, symbol = fitting_time_unit(nanoseconds)
    return f"{(Decimal(nanoseconds) / scale).normalize():f}{_plain_micro(symbol)}"


def significant(value: float) -> str:
    rounded = abs(float(f"{value:.3g}"))
    if rounded and rounded < 1:
        return f"{value:#.3g}"
    if rounded >= 100 or not rounded:
        return f"{value:,.0f}"
    return f"{value:,.1f}" if rounded >= 10 else f"{value:,.2f}"


def _scaled(value: float, units: Sequence[str]) -> str:
    step = 0
    while abs(value) >= _ROUNDS_TO_A_THOUSAND and step < len(units) - 1:
        value, step = value / 1000, step + 1
    return f"{significant(value) if step else round(value)} {units[step]}"


def duration(nanoseconds: float | None) -> str:
    return "n/a" if nanoseconds is None else _scaled(nanoseconds, ("ns", "\N{MICRO SIGN}s", "ms", "s"))


def size(byte_count: float | None) -> str:
    return "n/a" if byte_count is None else _scaled(byte_count, ("B", "kB", "MB", "GB", "TB", "PB"))


def operations(count: float | None, per: str = "") -> str:
    return "n/a" if count is None else _scaled(count, [f"{prefix}FLOP" for prefix in _PREFIXES]) + per


def figure(value: float | None, unit: str = "") -> str:
    return "n/a" if value is None else f"{significant(value)}{unit}"


def energy(joules: float | None) -> str:
    if joules is None:
        return "n/a"
    return (
        f"{significant(joules)} J" if abs(joules) < _ROUNDS_TO_A_THOUSAND else _scaled(joules, ("J", "kJ", "MJ", "GJ"))
    )


def bandwidth(byte_count: float, nanoseconds: float) -> str:
    return f"{size(byte_count * 1e9 / nanoseconds)}/s" if nanoseconds else "n/a"


def percent(part: float, whole: float = 1) -> str:
    if not whole:
        return "n/a"
    share = 100 * float(part) / whole
    if 0 < share < _ROUNDS_TO_NO_PERCENT:
        return "<0.1%"
    return f"{share:.0f}%" if share in (0, 100) else f"{share:.1f}%"


def plural(noun: str) -> str:
    if noun.endswith("y"):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("ch", "s")) else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def signed(fraction: float | None) -> str:
    return "n/a" if fraction is None else f"{fraction:+,.1%}".replace("-0.0%", "+0.0%")


def signed_duration(nanoseconds: float | None) -> str:
    return f"+{duration(nanoseconds)}" if round(nanoseconds or 0) > 0 else duration(nanoseconds)


def change(before: float, after: float) -> str:
    return signed(after / before - 1 if before else None)
