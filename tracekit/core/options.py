"""The one set of options that flags, TOML and the Python API all fill."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tracekit.core.errors import UsageError
from tracekit.core.fields import parse_fields, parse_pattern, parse_text, write_flags
from tracekit.core.units import exact_duration, parse_duration

SCOPES = ("auto", "range", "widen")
ATTRIBUTIONS = ("process", "thread")
MEMBERSHIPS = ("last", "all")

Window = tuple[int | None, int | None]


@dataclass(frozen=True)
class Options:
    """Checked values, with times in nanoseconds. `Options.parse` takes them as users write them."""

    request: str | None = None
    batch: str | None = None
    scope: str = "auto"
    attribution: str = "process"
    membership: str = "last"
    window: Window | None = None
    skip: int = 0
    device: int | None = None
    deadline: int | None = None
    communication: tuple[str, ...] = ()

    @staticmethod
    def parse(values: Mapping[str, object]) -> "Options":
        return Options(**parse_fields(values, _PARSERS))

    def flags(self) -> str:
        """The command-line flags that give these options."""
        return write_flags(self, _WRITERS)


def _one_of(choices: tuple[str, ...]) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if value not in choices:
            raise UsageError(f"{value!r} is not one of {', '.join(choices)}.")
        return str(value)

    return parse


def _whole_number(value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not 0 <= value < 2**31:
        raise UsageError(f"expected a whole number, 0 or more, not {value!r}.")
    return value


def _positive_duration(value: object) -> int:
    nanoseconds = parse_duration(str(value))
    if nanoseconds <= 0:
        raise UsageError(f"{value!r} must be more than zero.")
    return nanoseconds


def _window(value: object) -> Window:
    edges = parse_text(value).split(":")
    if len(edges) != 2:
        raise UsageError(f"{value!r} is not START:END. Write 2s:5s, or leave one side open, as in 2s:.")
    low, high = (parse_duration(edge) if edge.strip() else None for edge in edges)
    if low is not None and high is not None and low >= high:
        raise UsageError(f"{value!r} is empty. Put the earlier time first.")
    return low, high


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(parse_text, value)) if isinstance(value, list | tuple) else (parse_text(value),)


_PARSERS: dict[str, Callable[[object], Any]] = {
    "request": parse_pattern,
    "batch": parse_pattern,
    "scope": _one_of(SCOPES),
    "attribution": _one_of(ATTRIBUTIONS),
    "membership": _one_of(MEMBERSHIPS),
    "window": _window,
    "skip": _whole_number,
    "device": _whole_number,
    "deadline": _positive_duration,
    "communication": _texts,
}
_WRITERS: dict[str, Callable[[Any], list[str]]] = {
    "window": lambda edges: [":".join("" if edge is None else exact_duration(edge) for edge in edges)],
    "deadline": lambda nanoseconds: [exact_duration(nanoseconds)],
    "communication": list,
}
