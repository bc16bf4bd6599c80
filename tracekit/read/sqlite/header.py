"""The fields that we need of the 100 bytes with which an SQLite file begins."""

from pathlib import Path

MAGIC = b"SQLite format 3\0"
LEAST_PAGE_BYTES = 512

_BYTES = 100
_PAGE_SIZE = slice(16, 18)
_RESERVED_PER_PAGE = slice(20, 21)
_CHANGE_COUNTER = slice(24, 28)
_PAGE_COUNT = slice(28, 32)
_TEXT_ENCODING = slice(56, 60)
_PAGE_COUNT_VALID_FOR = slice(92, 96)
_UTF8 = 1


def read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_BYTES)


def page_size(header: bytes) -> int:
    stored = int.from_bytes(header[_PAGE_SIZE])
    # The largest size does not fit the field, and is written as 1.
    return 65536 if stored == 1 else max(stored, LEAST_PAGE_BYTES)


def usable_bytes(header: bytes) -> int:
    """Of each page, less what extensions reserve at its end."""
    return page_size(header) - int.from_bytes(header[_RESERVED_PER_PAGE])


def is_utf8(header: bytes) -> bool:
    return int.from_bytes(header[_TEXT_ENCODING]) == _UTF8


def stated_length(header: bytes) -> int:
    """The size of the file, or 0 where the header's count is out of date."""
    if header[_CHANGE_COUNTER] != header[_PAGE_COUNT_VALID_FOR]:
        return 0
    return int.from_bytes(header[_PAGE_COUNT]) * page_size(header)
