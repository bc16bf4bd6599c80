"""Reads options from `tracekit.toml` or from `[tool.tracekit]` in `pyproject.toml`."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

from tracekit.core.errors import InputError, UsageError
from tracekit.core.options import Options


def read_config(path: Path | None) -> dict[str, Any]:
    """Checked option values from the given file, else from the working folder's default one."""
    if path is None:
        path = _default_file()
        if path is None:
            return {}
    try:
        document = tomllib.loads(_read_text(path))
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
    return shared if shared.is_file() and "tracekit" in _read_text(shared) else None


def _read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        return raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot read the config: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the config is not UTF-8 text. Save it again as UTF-8.") from None
