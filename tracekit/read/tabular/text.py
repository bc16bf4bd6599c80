"""Opens text as people really save it: compressed, in any common encoding, with any line ends."""

import codecs
import gzip
import io
import re
import zlib
from pathlib import Path
from typing import Any

from tracekit.core.errors import InputError
from tracekit.core.units import size

_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_SNIFF_BYTES, _CHUNK_BYTES = 4096, 1 << 24
MOST_TEXT_BYTES = 4 * 10**9


def read_utf8(path: Path, most_bytes: int = MOST_TEXT_BYTES) -> bytes:
    """The file as UTF-8, with no byte-order mark and with \\n for line ends."""
    try:
        raw = _read_unpacked(path, most_bytes + 1)
    except (EOFError, zlib.error, OSError) as error:
        reason = getattr(error, "strerror", None)
        problem = (
            f"cannot read it: {reason}. Check the path"
            if reason
            else "the compressed data is cut short or damaged. Copy it again"
        )
        raise InputError(f"{path}: {problem}.") from None
    if len(raw) > most_bytes:
        raise InputError(f"{path}: it holds more than {size(most_bytes)}, the limit for this kind of file. Split it.")
    if raw.startswith(b"SQLite format 3"):
        raise InputError(f"{path}: this is a capture, where a text file is needed. Pass it to: tracekit report")
    raw = _recode(raw)
    # A logger that lost power can leave a run of zero bytes at the end.
    if b"\0" in raw[:_SNIFF_BYTES].rstrip(b"\0"):
        raise InputError(f"{path}: this is not a text file. If it is a spreadsheet, save it as CSV.")
    raw = raw.rstrip(b"\0\x1a")
    if b"\x1b" in raw:
        # Output saved from a terminal keeps its colours.
        raw = re.sub(rb"\x1b\[[\d;]*[A-Za-z]", b"", raw)
    return raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in raw else raw


def _read_unpacked(path: Path, most_bytes: int) -> bytes:
    """Stops early where the content is too long, or is no text, so that a small archive cannot fill the memory."""
    with path.open("rb") as file:
        head = file.peek(4)
        stream: Any = gzip.GzipFile(fileobj=file) if head.startswith(_GZIP) else file
        if head.startswith(_ZSTD):
            import pyarrow as pa

            stream = pa.input_stream(file, compression="zstd")
        content = io.BytesIO()
        while content.tell() < most_bytes and (chunk := stream.read(min(_CHUNK_BYTES, most_bytes))):
            content.write(chunk)
            if content.tell() == len(chunk) and b"\0" * 8 in chunk[:_SNIFF_BYTES].rstrip(b"\0"):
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
        return (
            raw[: error.start]
            if error.end == len(raw) and error.start > len(raw) - 4 and not raw.endswith(b"\n")
            else raw.decode("cp1252", errors="replace").encode()
        )
