"""Runs array work a block at a time, on a few threads.

Small temporaries stay in the cache and are reused by the allocator, where whole-table ones would be paged in afresh.
"""

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

BLOCK_ROWS = 1 << 17
# Array work is limited by memory's speed, so more threads than this gain nothing.
_MOST_THREADS = 4
_THREADS = min(os.cpu_count() or 1, _MOST_THREADS)
# Enough results in hand that no thread waits for the consumer.
_AHEAD_PER_THREAD = 2


def in_parallel(work: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Results in the order of the items. numpy releases the interpreter's lock, so threads suffice."""
    listed = list(items)
    if len(listed) < 2 or _THREADS < 2:
        return [work(item) for item in listed]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, listed))


def as_they_come(work: Callable[[Item], Output], items: Sequence[Item]) -> Iterator[Output]:
    """As `in_parallel`, but only a few results are held at a time, so that their memory is used again."""
    if len(items) < 2 or _THREADS < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[Output]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > _AHEAD_PER_THREAD * _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """Runs unlike tasks at once, each on a thread of its own."""
    with ThreadPoolExecutor(len(tasks) if _THREADS > 1 else 1) as pool:
        return list(pool.map(lambda task: task(), tasks))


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


def block_slices(count: int) -> list[slice]:
    """At least one, even for no rows."""
    return [slice(first, min(first + BLOCK_ROWS, count)) for first in range(0, count or 1, BLOCK_ROWS)]


def in_blocks(work: Callable[[slice], Output], count: int) -> list[Output]:
    return in_parallel(work, block_slices(count))
