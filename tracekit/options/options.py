"""The one set of options that flags, TOML and the Python API all fill."""

import os
import re
import zoneinfo
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from tracekit.core.errors import UsageError
from tracekit.core.units import exact_duration, parse_bandwidth, parse_duration, positive
from tracekit.options.choices import (
    ATTRIBUTIONS,
    DATE_ORDERS,
    DECIMAL_MARKS,
    MEMBERSHIPS,
    POWER_UNITS,
    SCOPES,
    TIME_UNITS,
)
from tracekit.options.counts import Declared, parse_counts, parse_peaks
from tracekit.options.fields import one_of, parse_fields, parse_pattern, parse_text, parse_texts, write_flags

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

Window = tuple[int | None, int | None]


@dataclass(frozen=True)
class Options:
    """Checked values, with times in nanoseconds. `Options.parse` takes them as users write them."""

    request: str | None = None
    batch: str | None = None
    scope: str = "auto"
    attribution: str = "process"
    membership: str | None = None
    window: Window | None = None
    skip: int = 0
    device: int | None = None
    deadline: int | None = None
    communication: tuple[str, ...] = ()
    power: tuple[str, ...] = ()
    power_offset: int = 0
    sensor: tuple[tuple[int, str], ...] = ()
    columns: tuple[str, ...] = ()
    interval: int | None = None
    power_unit: str | None = None
    gpus: int | None = None
    request_log: str | None = None
    request_offset: int = 0
    request_columns: tuple[str, ...] = ()
    ok_status: tuple[str, ...] = ()
    timezone: str | None = None
    time_unit: str | None = None
    duration_unit: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    hourly_cost: float | None = None
    ncu: tuple[str, ...] = ()
    counts: tuple[Declared, ...] = ()
    peak_compute: tuple[tuple[str, int], ...] = ()
    peak_bandwidth: int | None = None
    peak_link: int | None = None

    @staticmethod
    def parse(values: Mapping[str, object]) -> "Options":
        return Options(**parse_fields(values, _PARSERS))

    def flags(self) -> str:
        """The command-line flags that give these options."""
        return write_flags(self, _WRITERS)

    def selection(self) -> "Options":
        """Only the options that decide which requests count, and what they own."""
        names = ("scope", "attribution", "membership", "window", "skip", "device", "communication")
        return Options(**{name: getattr(self, name) for name in names})


class Keywords(TypedDict, total=False):
    """The options as the Python API takes them."""

    request: str | re.Pattern[str] | None
    batch: str | re.Pattern[str] | None
    scope: str | None
    attribution: str | None
    membership: str | None
    window: str | None
    skip: int | None
    device: int | None
    deadline: str | None
    communication: Sequence[str] | None
    power: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
    power_offset: str | None
    sensor: Sequence[str] | None
    columns: Sequence[str] | None
    interval: str | None
    power_unit: str | None
    gpus: int | None
    request_log: str | os.PathLike[str] | None
    request_offset: str | None
    request_columns: Sequence[str] | None
    ok_status: Sequence[str] | None
    timezone: str | None
    time_unit: str | None
    duration_unit: str | None
    date_order: str | None
    decimal: str | None
    hourly_cost: float | None
    ncu: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None
    counts: Mapping[str, Any] | Sequence[str] | None
    peak_compute: Mapping[str, str] | Sequence[str] | None
    peak_bandwidth: str | None
    peak_link: str | None


def input_paths(options: Options) -> list[Path]:
    return [Path(path) for path in (*options.power, *options.ncu, options.request_log) if path]


def _whole_number(value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not 0 <= value < 2**31:
        raise UsageError(f"expected a whole number, 0 or more, not {value!r}.")
    return value


def _window(value: object) -> Window:
    edges = parse_text(value).split(":")
    if len(edges) != 2:
        raise UsageError(f"{value!r} is not START:END. Write 2s:5s, or leave one side open, as in 2s:.")
    low, high = (parse_duration(edge) if edge.strip() else None for edge in edges)
    if low is not None and high is not None and low >= high:
        raise UsageError(f"{value!r} is empty. Put the earlier time first.")
    return low, high


def _path(value: object) -> str:
    return parse_text(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _paths(value: object) -> tuple[str, ...]:
    return tuple(map(_path, value)) if isinstance(value, list | tuple) else (_path(value),)


def _column_names(known: tuple[str, ...], *needed: set[str]) -> Callable[[object], tuple[str, ...]]:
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


def _sensors(value: object) -> tuple[tuple[int, str], ...]:
    matches = [re.fullmatch(r"(\d{1,9})=(.+)", text) for text in parse_texts(value)]
    if not all(matches):
        raise UsageError(f"{value!r} is not DEVICE=SENSOR, such as 0=3.")
    return tuple((int(match[1]), match[2]) for match in matches if match)


def _zone(value: object) -> str:
    name = parse_text(value)
    if (
        not re.fullmatch(r"(UTC)?[-+](1[0-4]|0?\d)(:?[0-5]\d)?|UTC", name)
        and name not in zoneinfo.available_timezones()
    ):
        raise UsageError(f"{name!r} is not a zone. Write a name such as Europe/Berlin, or an offset such as -04:00.")
    return name


def _cost(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e12:
        raise UsageError(f"expected a number, 0 or more, not {value!r}.")
    return float(value)


_PARSERS: dict[str, Callable[[object], Any]] = {
    "request": parse_pattern,
    "batch": parse_pattern,
    "scope": one_of(SCOPES),
    "attribution": one_of(ATTRIBUTIONS),
    "membership": one_of(MEMBERSHIPS),
    "window": _window,
    "skip": _whole_number,
    "device": _whole_number,
    "deadline": positive(parse_duration),
    "communication": parse_texts,
    "power": _paths,
    "power_offset": lambda value: parse_duration(str(value)),
    "sensor": _sensors,
    "columns": _column_names(POWER_COLUMNS, {"power"}),
    "interval": positive(parse_duration),
    "power_unit": one_of(POWER_UNITS),
    "gpus": _whole_number,
    "request_log": _path,
    "request_offset": lambda value: parse_duration(str(value)),
    "request_columns": _column_names(REQUEST_COLUMNS, {"start"}, {"end", "latency"}),
    "ok_status": parse_texts,
    "timezone": _zone,
    "time_unit": one_of(TIME_UNITS),
    "duration_unit": one_of(TIME_UNITS),
    "date_order": one_of(DATE_ORDERS),
    "decimal": one_of(DECIMAL_MARKS),
    "hourly_cost": _cost,
    "ncu": _paths,
    "counts": parse_counts,
    "peak_compute": parse_peaks,
    "peak_bandwidth": positive(parse_bandwidth),
    "peak_link": positive(parse_bandwidth),
}
OPTION_NAMES = tuple(_PARSERS)
_WRITERS: dict[str, Callable[[Any], list[str]]] = {
    "window": lambda edges: [":".join("" if edge is None else exact_duration(edge) for edge in edges)],
    "sensor": lambda pairs: [f"{device}={sensor}" for device, sensor in pairs],
    **dict.fromkeys(
        ("deadline", "interval", "power_offset", "request_offset"), lambda nanoseconds: [exact_duration(nanoseconds)]
    ),
    **dict.fromkeys(("columns", "request_columns"), lambda names: [",".join(names)]),
    **dict.fromkeys(("communication", "power", "ok_status", "ncu"), list),
    **dict.fromkeys(("peak_bandwidth", "peak_link"), lambda rate: [f"{rate / 1e9:.12g}GB/s"]),
    "counts": lambda declared: list(map(str, declared)),
    "peak_compute": lambda peaks: [f"{key}={rate / 1e12:.12g}Top/s".removeprefix("=") for key, rate in peaks],
}
