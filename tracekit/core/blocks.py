"""Runs array work a block at a time, on a few threads.

Small temporaries stay in the cache and are reused by the allocator, where whole-table ones would be paged in afresh.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np

Item = TypeVar("Item")
Output = TypeVar("Output")
Array: TypeAlias = np.ndarray[Any, Any]

BLOCK_ROWS = 1 << 17
# Work on fewer blocks than this is done at once. That includes all work inside a block.
_FEWEST_BLOCKS = 4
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


def together(*tasks: Callable[[], Any], rows: int) -> list[Any]:
    """Runs unlike tasks, side by side if they work on enough rows to repay threads."""
    return in_parallel(lambda task: task(), tasks) if is_large(rows) else [task() for task in tasks]


def block_slices(stop: int, start: int = 0) -> list[slice]:
    """At least one, even for no rows."""
    return [slice(first, min(first + BLOCK_ROWS, stop)) for first in range(start, max(stop, start + 1), BLOCK_ROWS)]


def in_blocks(work: Callable[[slice], Output], count: int) -> list[Output]:
    return in_parallel(work, block_slices(count))


def is_large(count: int) -> bool:
    """Whether so many rows repay the cost of blocks and threads."""
    return count > _FEWEST_BLOCKS * BLOCK_ROWS


def by_blocks(work: Callable[[slice], Array], count: int) -> Array:
    """`work(slice(0, count))`, for work that gives one value for each row and looks at no other row."""
    if not is_large(count):
        return work(slice(0, count))
    first, *others = block_slices(count)
    head = work(first)
    whole = np.empty(count, head.dtype)
    whole[first] = head

    def fill(block: slice) -> None:
        whole[block] = work(block)

    in_parallel(fill, others)
    return whole
