"""The one way to a file's bytes, whether it is plain or compressed with gzip or zstd."""

import gzip
import mmap
import zlib
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from tracekit.core.errors import InputError
from tracekit.core.units import size

_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
CHUNK_BYTES = 1 << 20


def unpacked_chunks(path: Path, most_bytes: int | None = None) -> Generator[bytes, None, None]:
    """The content, a megabyte at a time. The file may be a pipe. Every failure is an `InputError` that names it.

    `most_bytes` stops a small archive from filling the memory or the disk.
    """
    try:
        with path.open("rb") as file:
            stream = _unpacking(file)
            length = path.stat().st_size if stream is file else 0
            _check_length(path, length, most_bytes)
            length = 0
            while chunk := stream.read(CHUNK_BYTES):
                length += len(chunk)
                _check_length(path, length, most_bytes)
                yield chunk
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder. Name a file inside it.") from None
    except (EOFError, zlib.error, OSError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"{path}: cannot read it: {reason}. Check the path and its permissions.") from None
        raise InputError(f"{path}: the compressed data is cut short or damaged. Copy or compress it again.") from None


def first_chunk(path: Path) -> bytes:
    """Enough of the content to tell its format."""
    with closing(unpacked_chunks(path)) as chunks:
        return next(chunks, b"")


def whole_content(path: Path, most_bytes: int) -> memoryview:
    """All the content of a regular file that is not empty. A plain one is mapped, which saves copying it."""
    if not is_compressed(path):
        _check_length(path, path.stat().st_size, most_bytes)
        with path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    content = bytearray()
    for chunk in unpacked_chunks(path, most_bytes):
        content += chunk
    return memoryview(content)


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_ZSTD)).startswith((_GZIP, _ZSTD))


def _unpacking(file: Any) -> Any:
    head = file.peek(len(_ZSTD))
    if head.startswith(_ZSTD):
        # Commands that read only summaries start faster without Arrow.
        import pyarrow as pa

        return pa.input_stream(file, compression="zstd")
    return gzip.GzipFile(fileobj=file) if head.startswith(_GZIP) else file


def _check_length(path: Path, length: int, most_bytes: int | None) -> None:
    if most_bytes is not None and length > most_bytes:
        raise InputError(f"{path}: it holds more than {size(most_bytes)}, the limit for this kind of file. Split it.")
