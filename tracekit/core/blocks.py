"""Runs array work a block at a time, on a few threads.

Small temporaries stay in the cache and are reused by the allocator, where whole-table ones would be paged in afresh.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

BLOCK_ROWS = 1 << 17
_THREADS = min(os.cpu_count() or 1, 4)


def in_parallel(work: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Results in the order of the items. numpy releases the interpreter's lock, so threads suffice."""
    listed = list(items)
    if len(listed) < 2 or _THREADS < 2:
        return [work(item) for item in listed]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, listed))


def release_memory() -> None:
    """glibc keeps what threads have freed, where the next stage's large arrays cannot reuse it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def block_slices(count: int) -> list[slice]:
    """At least one, even for no rows."""
    return [slice(first, min(first + BLOCK_ROWS, count)) for first in range(0, count or 1, BLOCK_ROWS)]


def in_blocks(work: Callable[[slice], Output], count: int) -> list[Output]:
    return in_parallel(work, block_slices(count))
