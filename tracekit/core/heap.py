"""Asks the C library's allocator to use less memory. Only glibc needs it."""

import ctypes
import sys


def _call_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux" and (call := getattr(ctypes.CDLL(None), function, None)):
        call(*arguments)


def release_memory() -> None:
    """glibc keeps what threads have freed, where the next stage's large arrays cannot reuse it."""
    _call_glibc("malloc_trim", 0)


def share_one_heap() -> None:
    """Lets each thread reuse what the others have freed. It affects the whole process, so only commands call it."""
    trim_threshold, mmap_threshold, arena_max = -1, -3, -8
    for setting, value in ((arena_max, 1), (mmap_threshold, 1 << 25), (trim_threshold, 1 << 26)):
        _call_glibc("mallopt", setting, value)
