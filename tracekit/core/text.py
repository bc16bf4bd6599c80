"""Keeps text from a capture harmless."""

import os
import re
from pathlib import Path

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out the characters that could steer a terminal or reorder a line."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def utf8(text: str) -> bytes:
    """A file's name need not be valid in any encoding, and then its odd bytes become question marks."""
    return text.encode(errors="replace")


def shareable(path: str | os.PathLike[str]) -> str:
    """A path as an output may show it. An absolute one names the user's folders, so it is cut to what is needed."""
    given = Path(path)
    if not given.is_absolute():
        return os.fspath(path)
    return str(given.relative_to(Path.cwd())) if Path.cwd() in given.parents[:-1] else given.name
