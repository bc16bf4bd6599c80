"""Reads the values of options as users write them, and writes them back for a flag."""

import os
import re
import zoneinfo
from collections.abc import Callable, Iterable, Mapping

from tracekit.core.errors import UsageError
from tracekit.core.text import shareable
from tracekit.core.units import exact_duration, parse_duration
from tracekit.options.choices import BOUNDARIES
from tracekit.options.fields import one_of, parse_pattern, parse_text, parse_texts, unknown
from tracekit.schema.vocabulary import KernelClass

POWER_COLUMNS = (
    "time",
    "date",
    "gpu",
    "power",
    "temperature",
    "clock",
    "limit",
    "counter",
    "throttle",
    "uuid",
    "bus_id",
    "name",
)
REQUEST_COLUMNS = (
    "id",
    "start",
    "end",
    "latency",
    "status",
    "correct",
    "class",
    "tokens",
    "deadline",
    "attempt",
    "path",
    "first_token",
)
_ALIASES = {
    "timestamp": "time",
    "index": "gpu",
    "watts": "power",
    "temp": "temperature",
    "clocks": "clock",
    "energy": "counter",
    "tenant": "class",
}

_HIGHEST_COST = 1e12
Window = tuple[int | None, int | None]
Pairs = tuple[tuple[str, str], ...]


def parse_whole_number(value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not 0 <= value < 2**31:
        raise UsageError(f"expected a whole number, 0 or more, not {value!r}.")
    return value


def parse_window(value: object) -> Window:
    edges = parse_text(value).split(":")
    if len(edges) != 2:
        raise UsageError(f"{value!r} is not START:END. Write 2s:5s, or leave one side open, as in 2s:.")
    low, high = (parse_duration(edge) if edge.strip() else None for edge in edges)
    if low is not None and high is not None and low >= high:
        raise UsageError(f"{value!r} is empty. Put the earlier time first.")
    return low, high


def parse_path(value: object) -> str:
    return parse_text(os.fspath(value) if isinstance(value, os.PathLike) else value)


def parse_paths(value: object) -> tuple[str, ...]:
    return tuple(map(parse_path, value)) if isinstance(value, list | tuple) else (parse_path(value),)


def column_names(known: tuple[str, ...], *needed: set[str]) -> Callable[[object], tuple[str, ...]]:
    def parse(value: object) -> tuple[str, ...]:
        names = tuple(
            _ALIASES.get(name, name)
            for text in parse_texts(value)
            for name in re.split(r"\s*,\s*", text.strip().lower())
        )
        for name in names:
            if name != "-" and (name not in known or names.count(name) > 1):
                raise UsageError(
                    f"{name!r} is unknown or named twice. Choose from {', '.join(known)}, with - to skip a column."
                )
        for choices in needed:
            if choices.isdisjoint(names):
                raise UsageError(f"one column must be {' or '.join(sorted(choices))}.")
        return names

    return parse


def parse_sensors(value: object) -> tuple[tuple[int, str], ...]:
    matches = [re.fullmatch(r"(\d{1,9})=(.+)", text) for text in parse_texts(value)]
    if not all(matches):
        raise UsageError(f"{value!r} is not DEVICE=SENSOR, such as 0=3.")
    return tuple((int(match[1]), match[2]) for match in matches if match)


def parse_zone(value: object) -> str:
    name = parse_text(value)
    is_offset = re.fullmatch(r"(UTC)?[-+](1[0-4]|0?\d)(:?[0-5]\d)?|UTC", name)
    if not is_offset and name not in zoneinfo.available_timezones():
        raise UsageError(f"{name!r} is not a zone. Write a name such as Europe/Berlin, or an offset such as -04:00.")
    return name


def parse_cost(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < _HIGHEST_COST:
        raise UsageError(f"expected a number, 0 or more, not {value!r}.")
    return float(value)


def parse_phase(value: object) -> int:
    number = parse_whole_number(value)
    if not number:
        raise UsageError("phases are counted from 1.")
    return number


def parse_offset(value: object) -> int:
    return parse_duration(str(value))


def _pairs(value: object, example: str) -> Pairs:
    """From texts such as `key=value`, or from a table in which a key has one value or a list of them."""
    if isinstance(value, Mapping):
        return tuple((parse_text(key), text) for key, texts in value.items() for text in parse_texts(texts))
    pairs = []
    for text in parse_texts(value):
        key, sign, rest = text.partition("=")
        if not key or not sign:
            raise UsageError(f"{text!r} is not {example}.")
        pairs.append((key, rest))
    return tuple(pairs)


def parse_labels(value: object) -> Pairs:
    return _pairs(value, "KEY=VALUE, such as commit=abc123")


def parse_class_name(name: str) -> str:
    if name not in KernelClass.labels():
        raise unknown("kernel class", name, KernelClass.labels())
    return name


def parse_kernel_classes(value: object) -> Pairs:
    pairs = _pairs(value, "CLASS=REGEX, such as matmul=my_gemm")
    return tuple((parse_class_name(name), parse_pattern(pattern)) for name, pattern in pairs)


def parse_boundaries(value: object) -> Pairs:
    """Each log's name with its boundary. An empty name stands for every log."""
    if isinstance(value, Mapping):
        value = [f"{log}={boundary}" for log, boundary in value.items()]
    split = (text.rpartition("=") for text in parse_texts(value))
    return tuple((log, one_of(BOUNDARIES)(boundary)) for log, _, boundary in split)


def write_duration(nanoseconds: int) -> list[str]:
    return [exact_duration(nanoseconds)]


def write_window(edges: Window) -> list[str]:
    return [":".join("" if edge is None else exact_duration(edge) for edge in edges)]


def write_pairs(pairs: Iterable[tuple[object, str]]) -> list[str]:
    return [f"{key}={value}" for key, value in pairs]


def write_boundaries(pairs: Pairs) -> list[str]:
    return [f"{shareable(log)}={boundary}" if log else boundary for log, boundary in pairs]


def write_names(names: Iterable[str]) -> list[str]:
    return [",".join(names)]


def write_path(path: str) -> list[str]:
    return [shareable(path)]


def write_paths(paths: Iterable[str]) -> list[str]:
    return [shareable(path) for path in paths]


def write_bandwidth(bytes_per_s: int) -> list[str]:
    return [f"{bytes_per_s / 1e9:.12g}GB/s"]


def write_counts(declared: Iterable[object]) -> list[str]:
    return [str(counts) for counts in declared]


def write_peaks(peaks: Iterable[tuple[str, int]]) -> list[str]:
    return [f"{precision}={rate / 1e12:.12g}Top/s".removeprefix("=") for precision, rate in peaks]
