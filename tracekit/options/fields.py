"""Declares options as the fields of a frozen dataclass. Flags, TOML keys and keywords are all made from those."""

import difflib
import re
import shlex
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, Self

from tracekit.core.errors import UsageError


@dataclass(frozen=True)
class Option:
    """All that there is to know about one option."""

    # From a value as users write it to the field's value. It raises `UsageError`.
    parse: Callable[[Any], Any]
    help: str
    metavar: str | None
    # From the field's value back to the flag's values: one for each time that the flag is given.
    write: Callable[[Any], list[str]]
    # Commands take options by the group.
    group: str
    choices: tuple[str, ...]
    repeatable: bool
    # What the command line turns the flag's text into, as TOML would.
    written_as: type


def _as_text(value: object) -> list[str]:
    return [str(value)]


def option(
    parse: Callable[[Any], Any],
    metavar: str | None,
    help: str,
    *,
    default: Any = None,
    group: str = "",
    write: Callable[[Any], list[str]] = _as_text,
    choices: tuple[str, ...] = (),
    repeatable: bool = False,
    written_as: type = str,
) -> Any:
    """A field of a `Declarations` dataclass. A repeatable one is a tuple, and empty by default."""
    declared = Option(parse, help, metavar, write, group, choices, repeatable, written_as)
    return field(default=() if repeatable else default, metadata={"option": declared})


def choice(choices: tuple[str, ...], help: str, *, default: str | None = None, group: str = "") -> Any:
    return option(one_of(choices), None, help, default=default, group=group, choices=choices)


def switch(help: str, *, group: str = "") -> Any:
    return option(parse_switch, None, help, default=False, group=group, written_as=bool)


@dataclass(frozen=True)
class Declarations:
    """The base of a dataclass whose every field is made by `option`, `choice` or `switch`."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {entry.name: entry.metadata["option"] for entry in fields(cls)}

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """From values as users write them, in flags, TOML or keywords. None stands for the default."""
        return cls(**parse_fields(values, {name: declared.parse for name, declared in cls.declared().items()}))

    def flags(self) -> str:
        """The command-line flags for the values that differ from their defaults."""
        words = []
        for entry in fields(self):
            flag, value = flag_of(entry.name), getattr(self, entry.name)
            if value is True:
                words.append(flag)
            elif value != entry.default:
                for text in entry.metadata["option"].write(value):
                    words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
        return shlex.join(words)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def unknown(what: str, name: str, known: Collection[str]) -> UsageError:
    def words(text: str) -> str:
        return " ".join(sorted(re.split(r"[-_. ]", text.lower())))

    # People also swap words, as in p95_latency.
    swapped = [other for other in known if words(other) == words(name)]
    if close := swapped or difflib.get_close_matches(name.replace("-", "_"), known, 1):
        hint = f"Did you mean {close[0]!r}?"
    else:
        hint = f"Choose from {', '.join(known)}." if known else "There are none."
    return UsageError(f"there is no {what} {name!r}. {hint}")


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Puts a file or a key in front of the message of any usage error."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {str(error).removeprefix('--')}") from None


def parse_fields(values: Mapping[str, object], parsers: Mapping[str, Callable[[object], Any]]) -> dict[str, Any]:
    parsed = {}
    for key, value in values.items():
        name = key.replace("-", "_")
        if name not in parsers:
            raise unknown("option", key, parsers)
        try:
            if value is not None:
                parsed[name] = parsers[name](value)
        except UsageError as error:
            raise UsageError(f"{flag_of(name)}: {error}") from None
    return parsed


def parse_text(value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(f"expected text in quotes, not {value!r}.")
    return value


def parse_texts(value: object) -> tuple[str, ...]:
    return tuple(map(parse_text, value)) if isinstance(value, list | tuple) else (parse_text(value),)


def parse_switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"expected true or false, not {value!r}.")
    return value


def parse_table(value: object) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise UsageError(f"expected a table of `key = value` lines, not {value!r}.")
    return value


def one_of(choices: tuple[str, ...]) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if value not in choices:
            raise UsageError(f"{value!r} is not one of {', '.join(choices)}.")
        return str(value)

    return parse


def parse_pattern(value: object) -> str:
    if isinstance(value, re.Pattern):
        letters = "".join(letter for letter, flag in zip("isx", (re.I, re.S, re.X), strict=True) if value.flags & flag)
        value = f"(?{letters}){value.pattern}" if letters else value.pattern
    try:
        # Python warns that it may one day read [[ differently, which does not concern this run.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return re.compile(parse_text(value)).pattern
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"'{value}' is not a regular expression ({error}). Put \\ before ( [ + * and ?.") from None
