"""Sets up the C library's allocator for large arrays on several threads. Only glibc needs it."""

import ctypes
import sys

# glibc's numbers for its settings.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8
# A whole column is mapped apart, so that it leaves no hole when it is freed. A block's temporaries reuse the heap.
_LEAST_MAPPED_BYTES = 10 << 20
_MOST_SPARE_BYTES = 256 << 20


def _call_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux" and (call := getattr(ctypes.CDLL(None), function, None)):
        call(*arguments)


def share_one_heap() -> None:
    """Lets each thread reuse what the others have freed. It affects the whole process, so only commands call it."""
    _call_glibc("mallopt", _ARENA_MAX, 1)
    _call_glibc("mallopt", _MMAP_THRESHOLD, _LEAST_MAPPED_BYTES)
    _call_glibc("mallopt", _TRIM_THRESHOLD, _MOST_SPARE_BYTES)


def release_memory() -> None:
    """Hands the heap's holes back to the system, since they are too small for the next stage's columns."""
    _call_glibc("malloc_trim", 0)
