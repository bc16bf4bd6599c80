"""Details stay integers until shown. This turns them back into words."""

from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from tracekit.schema.vocabulary import Labelled


class Reason(Labelled):
    """Details that name no event of the capture. Their ids are their values."""

    OTHER_REQUESTS = 0
    BACKGROUND_WORK = 1
    LAUNCH_LATENCY = 2
    DEPENDENCY = 3
    MODULE_LOAD = 4
    STAGING = 5
    HOST_CODE = 6
    WAITING_FOR_A_BATCH = 7
    AFTER_THE_BATCH = 8
    BETWEEN_BATCHES = 9


class Detail(NamedTuple):
    category: str
    name: str


class Details:
    def __init__(self) -> None:
        self.count = 0
        self._bases: dict[str, int] = {}
        self._namers: list[tuple[str, Callable[[int], str]]] = []
        self.base("reason", len(Reason), lambda code: Reason(code).label.replace("_", " "))

    def base(self, category: str, count: int, name: Callable[[int], str]) -> int:
        """The id of a category's first name. The first call for a category reserves its ids."""
        if category not in self._bases:
            self._bases[category] = self.count
            self._namers.append((category, name))
            self.count += count
        return self._bases[category]

    def __getitem__(self, detail: int) -> Detail:
        category, name = self._namers[bisect_right(list(self._bases.values()), detail) - 1]
        return Detail(category, name(detail - self._bases[category]))
