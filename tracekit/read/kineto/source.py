"""What the table readers share: the events, their clock, and their threads."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints
from tracekit.core.columns import coded, null_of
from tracekit.read.kineto.events import NULL, Events
from tracekit.trace.tables import Columns

_HOST_KINDS = ("recording", "calls", "annotations", "operators", "python")
_DEVICE_KINDS = ("kernels", "copies", "memsets")
_MOST_I32 = int(np.iinfo(np.int32).max)
# A trace whose first stamp is below this was written with a clock that starts at zero.
_NEAR_ZERO_NS = 60 * 10**9


class Source:
    """`origin_ns` is the file's stamp for the trace's start, and `pid` the process that made most host events."""

    def __init__(self, by_kind: dict[str, Events]) -> None:
        self._by_kind = by_kind
        self._stand_ins: dict[object, int] = {}
        self._zero_is_missing = self._starts_far_from_zero()
        self.origin_ns = self._first_stamp(_HOST_KINDS) or 0
        if not any(len(by_kind[kind]) for kind in _HOST_KINDS):
            self.origin_ns = self._first_stamp(_DEVICE_KINDS) or 0
        processes: Counter[int] = Counter()
        for kind in ("calls", "annotations", "operators"):
            counts = np.bincount(by_kind[kind]["thread"]).tolist()
            for (pid, _), count in zip(by_kind[kind].values("thread"), counts, strict=True):
                processes[self._id(pid)] += count
        self.pid = processes.most_common(1)[0][0] if processes else 0

    def __getitem__(self, kind: str) -> Events:
        return self._by_kind[kind]

    def _starts_far_from_zero(self) -> bool:
        """The profiler writes 0 for a stamp that it lacks. It is a true time only in a trace that begins near it."""
        stamps = [self[kind]["start"] for kind in _HOST_KINDS + _DEVICE_KINDS]
        last = max(int(column.max(initial=0)) for column in stamps)
        first = min(int(column.min(initial=last, where=column > 0)) for column in stamps)
        return first > max(last - first, _NEAR_ZERO_NS)

    def _known(self, start: Ints) -> Ints:
        return start > (0 if self._zero_is_missing else NULL)

    def _first_stamp(self, kinds: tuple[str, ...]) -> int | None:
        known = [start[self._known(start)] for start in (self[kind]["start"] for kind in kinds)]
        return min((int(start.min()) for start in known if len(start)), default=None)

    def spans(self, events: Events) -> Columns:
        """The events' times, counted from the trace's start."""
        start, end = events["start"], events["end"]
        known = self._known(start)
        return {
            "start_ns": np.where(known, start - self.origin_ns, NULL),
            "end_ns": np.where(known & (end != NULL), end - self.origin_ns, NULL),
        }

    def threads(self, events: Events) -> Columns:
        ids = np.array([(self._id(pid), self._id(tid)) for pid, tid in events.values("thread")], np.int32).reshape(
            -1, 2
        )
        return {"pid": ids[:, 0][events["thread"]], "tid": ids[:, 1][events["thread"]]}

    def _id(self, given: int | str | None) -> int:
        """Ids may be text, or a pthread's address. Those that do not fit 32 bits get a stand-in, from the top down."""
        if isinstance(given, str) and re.fullmatch(r"-?[0-9]{1,10}", given):
            given = int(given)
        if isinstance(given, int) and abs(given) <= _MOST_I32:
            return given
        return self._stand_ins.setdefault(given, _MOST_I32 - len(self._stand_ins))


def texts(events: Events, column: str, rewrite: Callable[[Any], str | None] = lambda text: text) -> pa.DictionaryArray:
    return coded(events[column], [rewrite(value) for value in events.values(column)])


def parsed(text: bytes) -> Any:
    """The value of a column of JSON, or None."""
    try:
        return msgspec.json.decode(text.decode(errors="replace"))
    except (msgspec.DecodeError, RecursionError):
        return None


def counts(values: Ints) -> Ints:
    """Numbers that must fit 32 bits and cannot be negative. Any other is null."""
    return np.where((values >= 0) & (values <= _MOST_I32), values, null_of(np.int32)).astype(np.int32)


def ids(values: Ints) -> Ints:
    """Ids in which -1 means none, whether it was written as signed or as unsigned."""
    return np.where((values < 0) | (values == 2**32 - 1), NULL, values)
