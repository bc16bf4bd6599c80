"""Reads options from `tracekit.toml` or from `[tool.tracekit]` in `pyproject.toml`."""

import tomllib
from pathlib import Path
from typing import Any

from tracekit.core.errors import InputError, UsageError
from tracekit.core.options import Options
from tracekit.read.text import read_utf8


def read_config(path: Path | None) -> dict[str, Any]:
    """Checked option values from the given file, else from the working folder's default one."""
    if path is None:
        path = _default_file()
        if path is None:
            return {}
    try:
        document = tomllib.loads(read_utf8(path).decode())
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. Write one `key = value` a line, with patterns in single quotes."
        ) from None
    tools = document.get("tool")
    if isinstance(tools, dict) and "tracekit" in tools:
        document = tools["tracekit"]
    elif path.name == "pyproject.toml":
        return {}
    if not isinstance(document, dict):
        raise InputError(f"{path}: tool.tracekit must be a table. Put the options under [tool.tracekit].")
    try:
        Options.parse(document)
    except UsageError as error:
        raise UsageError(f"{path}: {str(error).removeprefix('--')}") from None
    return document


def _default_file() -> Path | None:
    own, shared = Path("tracekit.toml"), Path("pyproject.toml")
    if own.is_file():
        return own
    # Another project's broken pyproject.toml is none of our business.
    return shared if shared.is_file() and b"tracekit" in read_utf8(shared) else None
