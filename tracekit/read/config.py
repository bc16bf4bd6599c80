"""Reads `tracekit.toml`, or `[tool.tracekit]` in `pyproject.toml`."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tracekit.core.errors import InputError, UsageError
from tracekit.options.fields import blaming, unknown
from tracekit.options.gate import Gate
from tracekit.options.options import OPTION_NAMES, Options
from tracekit.read.tabular.text import read_utf8

_GATE = tuple(Gate.declared())
CONFIG_KEYS = (*OPTION_NAMES, *_GATE, "budget")
DEFAULT_FILES = Path("tracekit.toml"), Path("pyproject.toml")
_MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class Config:
    """Values as they were written. All but the budgets have been checked."""

    path: Path | None = None
    options: dict[str, Any] = field(default_factory=dict)
    gate: dict[str, Any] = field(default_factory=dict)
    budget: dict[str, Any] = field(default_factory=dict)

    def options_with(self, given: Mapping[str, object], **defaults: str) -> Options:
        """What is given overrides the file, which overrides the defaults."""
        stated = {key: value for key, value in given.items() if value not in (None, ())}
        return Options.parse(defaults | self.options | stated)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_utf8(path, _MOST_BYTES).decode())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. Write one `key = value` a line, with units in quotes, "
            "and patterns and Windows paths in single quotes."
        ) from None


def read_config(path: Path | None) -> Config:
    """The config in the given file, else in the working folder's default one."""
    path = path or _default_file()
    if path is None:
        return Config()
    document = read_toml(path)
    tools = document.get("tool")
    if isinstance(tools, dict) and "tracekit" in tools:
        _refuse_keys_outside(path, document)
        document = tools["tracekit"]
    elif path.name == "pyproject.toml":
        return Config()
    if not isinstance(document, dict) or not isinstance(document.get("budget", {}), dict):
        raise InputError(
            f"{path}: expected a table. Put budgets under [budget], or [tool.tracekit.budget] in pyproject.toml."
        )
    values = {key.replace("-", "_"): value for key, value in document.items()}
    options, gate = ({key: value for key, value in values.items() if key in known} for known in (OPTION_NAMES, _GATE))
    with blaming(path):
        for key in values:
            if key not in CONFIG_KEYS:
                raise unknown("option", key, CONFIG_KEYS)
        Options.parse(options)
        Gate.parse(gate)
    return Config(path, options, gate, values.get("budget", {}))


def _refuse_keys_outside(path: Path, document: Mapping[str, object]) -> None:
    """A [budget] beside [tool.tracekit] would otherwise go unread, and the gate would pass without it."""
    for key, value in document.items():
        if key.replace("-", "_") in CONFIG_KEYS:
            place = f"[tool.tracekit.{key}]" if isinstance(value, dict) else "[tool.tracekit]"
            raise UsageError(
                f"{path}: {key} stands outside [tool.tracekit], and would be ignored. Put it under {place}."
            )


def read_budgets(path: Path) -> dict[str, Any]:
    """The budgets in a file of budgets alone, or in a config file that holds nothing else."""
    document = read_toml(path)
    if {"budget", "budgets", "tool"}.isdisjoint(document):
        return document
    config = read_config(path)
    if config.options or config.gate:
        raise UsageError(f"{path}: this holds options as well as budgets. Pass it with --config.")
    return config.budget


def _default_file() -> Path | None:
    own, shared = DEFAULT_FILES
    if own.is_file():
        return own
    # Another project's broken pyproject.toml is none of our business.
    return shared if shared.is_file() and b"tracekit" in read_utf8(shared) else None
