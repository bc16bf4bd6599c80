"""Keeps text from a capture harmless."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out the characters that could steer a terminal or reorder a line."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def utf8(text: str) -> bytes:
    """A file's name need not be valid in any encoding, and then its odd bytes become question marks."""
    return text.encode(errors="replace")
