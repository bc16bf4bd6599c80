"""Opens text as people really save it: compressed, in any common encoding, with any line ends."""

import codecs
import io
import re
from pathlib import Path

from tracekit.core.errors import InputError
from tracekit.read.unpack import unpacked_chunks

MOST_TEXT_BYTES = 4 * 10**9
# The start of a file that is looked at to tell what it holds.
SNIFF_BYTES = 4096
_LONGEST_CHARACTER_BYTES = 4
# No text has this many zero bytes in a row, even in UTF-16.
_BINARY_RUN = b"\0" * 8


def read_utf8(path: Path, most_bytes: int = MOST_TEXT_BYTES) -> bytes:
    """The file as UTF-8, with no byte-order mark and with \\n for line ends."""
    raw = _read_unpacked(path, most_bytes)
    if raw.startswith(b"SQLite format 3"):
        raise InputError(f"{path}: this is a capture, where a text file is needed. Pass it to: tracekit report")
    raw = _recode(raw)
    # A logger that lost power can leave a run of zero bytes at the end.
    if b"\0" in raw[:SNIFF_BYTES].rstrip(b"\0"):
        raise InputError(f"{path}: this is not a text file. If it is a spreadsheet, save it as CSV.")
    raw = raw.rstrip(b"\0\x1a")
    if b"\x1b" in raw:
        # Output saved from a terminal keeps its colours.
        raw = re.sub(rb"\x1b\[[\d;]*[A-Za-z]", b"", raw)
    return raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in raw else raw


def _read_unpacked(path: Path, most_bytes: int) -> bytes:
    """Stops at the first chunk of what is no text, so that a small archive cannot fill the memory."""
    content = io.BytesIO()
    for chunk in unpacked_chunks(path, most_bytes):
        is_first = content.tell() == 0
        content.write(chunk)
        if is_first and _BINARY_RUN in chunk[:SNIFF_BYTES].rstrip(b"\0"):
            break
    return content.getvalue()


def _recode(raw: bytes) -> bytes:
    head = raw[:64]
    for encoding, mark, zeros in (
        ("utf-16-le", codecs.BOM_UTF16_LE, head[1::2]),
        ("utf-16-be", codecs.BOM_UTF16_BE, head[::2]),
    ):
        if raw.startswith(mark) or (zeros and not any(zeros) and any(head)):
            raw = raw[: len(raw) // 2 * 2].decode(encoding, errors="replace").encode()
    if raw.isascii():
        return raw
    try:
        return raw.decode().replace("\ufeff", "").replace("\xa0", " ").encode()
    except UnicodeDecodeError as error:
        # A line that was cut inside a character does not make the file Latin-1.
        in_last_character = error.end == len(raw) and len(raw) - error.start < _LONGEST_CHARACTER_BYTES
        if in_last_character and not raw.endswith(b"\n"):
            return raw[: error.start]
        return raw.decode("cp1252", errors="replace").encode()
