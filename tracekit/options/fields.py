"""Turns values as users write them into the fields of a frozen dataclass, and back into flags."""

import difflib
import re
import shlex
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from tracekit.core.errors import UsageError


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def unknown(what: str, name: str, known: Collection[str]) -> UsageError:
    def words(text: str) -> str:
        return " ".join(sorted(re.split(r"[-_. ]", text.lower())))

    # People also swap words, as in p95_latency.
    close = [one for one in known if words(one) == words(name)] or difflib.get_close_matches(
        name.replace("-", "_"), known, 1
    )
    hint = (
        f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}." if known else "There are none."
    )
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


def write_flags(record: Any, writers: Mapping[str, Callable[[Any], list[str]]]) -> str:
    """The flags for the fields that differ from their defaults."""
    words = []
    for field in fields(record):
        value = getattr(record, field.name)
        if value is True:
            words.append(flag_of(field.name))
        elif value != field.default:
            for text in writers.get(field.name, lambda value: [str(value)])(value):
                words += [f"{flag_of(field.name)}={text}"] if text.startswith("-") else [flag_of(field.name), text]
    return shlex.join(words)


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
