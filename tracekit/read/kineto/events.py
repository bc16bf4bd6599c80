"""Decodes a trace's events, a batch at a time, into columns for each kind of event."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from tracekit.core.arrays import Floats, Ints
from tracekit.core.columns import null_of

NULL = null_of(np.int64)

# Small enough that a batch's objects stay in the processor's cache.
_BATCH_EVENTS = 4096
# From here on, a float cannot tell one nanosecond from the next.
_EXACT_BELOW_US = 2.0**43
# From here on, nanoseconds overflow.
_POSSIBLE_BELOW_US = 4e15
_NO_JSON = Raw(b"")


def _key(name: str, default: Any = NULL) -> Any:
    return msgspec.field(default=default, name=name)


class _Args(msgspec.Struct, gc=False, frozen=True):
    """Any event may use these keys for something else, so their types are checked only where they are wanted."""

    correlation: Any = NULL
    device: Any = NULL
    stream: Any = NULL
    bytes: Any = NULL
    grid: Raw = _NO_JSON
    block: Raw = _NO_JSON
    registers: Any = _key("registers per thread")
    shared_bytes: Any = _key("shared memory")
    collective: Raw = _key("Collective name", _NO_JSON)
    group: Raw = _key("Process Group Name", _NO_JSON)
    group_size: Any = _key("Group size")
    element_type: Raw = _key("dtype", _NO_JSON)
    elements_in: Any = _key("In msg nelems")
    elements_out: Any = _key("Out msg nelems")
    shapes: Raw = _key("Input Dims", _NO_JSON)
    input_types: Raw = _key("Input type", _NO_JSON)
    arguments: Raw = _key("Concrete Inputs", _NO_JSON)
    sequence: Any = _key("Sequence number")
    call_stack: Raw = _key("Call stack", _NO_JSON)
    finished: Any = True
    event: Any = _key("wait_on_cuda_event_id")
    recorded_on: Any = _key("wait_on_stream")
    recorded_by: Any = _key("wait_on_cuda_event_record_corr_id")
    allocated_bytes: Any = _key("Bytes")
    device_type: Any = _key("Device Type")
    device_id: Any = _key("Device Id")


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str | None = None
    pid: int | str | None = None
    tid: int | str | None = None
    # Both in microseconds.
    ts: float = np.nan
    dur: float = np.nan
    args: _Args = _Args()


class _Stamp(msgspec.Struct, gc=False):
    ts: Any = None


class _Group(NamedTuple):
    """A kind of event: its categories, today's and those of 2021, and the `_Args` that it keeps."""

    categories: tuple[str, ...]
    numbers: tuple[str, ...] = ()
    json: tuple[str, ...] = ()


_ON_STREAM = ("device", "stream", "correlation")
INPUTS = ("shapes", "input_types", "arguments")
_GROUPS = {
    "kernels": _Group(("kernel", "Kernel"), (*_ON_STREAM, "registers", "shared_bytes"), ("grid", "block")),
    "copies": _Group(("gpu_memcpy", "Memcpy"), (*_ON_STREAM, "bytes")),
    "memsets": _Group(("gpu_memset", "Memset"), (*_ON_STREAM, "bytes")),
    "calls": _Group(("cuda_runtime", "cuda_driver", "Runtime"), ("correlation",)),
    "annotations": _Group(("user_annotation",), ("finished", "sequence"), INPUTS),
    "operators": _Group(("cpu_op", "Operator"), ("finished", "sequence"), (*INPUTS, "call_stack")),
    "python": _Group(("python_function",)),
    "syncs": _Group(("cuda_sync",), (*_ON_STREAM, "event", "recorded_on", "recorded_by")),
    "overhead": _Group(("overhead",)),
    # The profiler's own span, from its start to its stop.
    "recording": _Group(("Trace",)),
    # These two have no category of their own.
    "memory": _Group((), ("allocated_bytes", "device_type", "device_id")),
    "collectives": _Group(
        (), ("correlation", "group_size", "elements_in", "elements_out"), ("collective", "group", "element_type")
    ),
}
_GROUP_OF_CATEGORY = {category: name for name, group in _GROUPS.items() for category in group.categories}
_DECODER = msgspec.json.Decoder(list[_Event])
_EXACT_DECODER = msgspec.json.Decoder(list[_Stamp], float_hook=Decimal)


class Events:
    """One kind of event as columns, in the file's order.

    All kinds have `start` and `end` in nanoseconds on the file's clock, `name` and `thread`. NULL is a missing number.
    `name`, `thread` and each column of JSON hold positions in `values(column)`.
    """

    def __init__(self, group: _Group) -> None:
        self._group = group
        self._chunks: dict[str, list[Ints]] = defaultdict(list)
        self._codes: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(itertools.count().__next__))
        self.add([], np.zeros(0, np.int64))

    def __len__(self) -> int:
        return sum(map(len, self._chunks["start"]))

    def __getitem__(self, column: str) -> Ints:
        chunks = self._chunks[column]
        if len(chunks) > 1:
            chunks[:] = [np.concatenate(chunks)]
        return chunks[0]

    def values(self, column: str) -> list[Any]:
        """The distinct names, (pid, tid) pairs or JSON texts. An absent key has an empty text."""
        return list(self._codes[column])

    def add(self, events: list[_Event], start: Ints) -> None:
        length = _nanoseconds(_floats(map(attrgetter("dur"), events)))
        self._chunks["start"].append(start)
        self._chunks["end"].append(np.where((start == NULL) | (length == NULL), NULL, start + length))
        self._add_coded("name", map(attrgetter("name"), events))
        self._add_coded("thread", map(attrgetter("pid", "tid"), events))
        args = list(map(attrgetter("args"), events)) if self._group.numbers else []
        for column in self._group.numbers:
            self._chunks[column].append(_integers(list(map(attrgetter(column), args))))
        for column in self._group.json:
            given = list(map(attrgetter(column), args))
            if given and given.count(_NO_JSON) == len(given):
                self._chunks[column].append(np.full(len(given), self._codes[column][b""], np.int32))
            else:
                self._add_coded(column, map(bytes, given))

    def _add_coded(self, column: str, values: Iterable[Any]) -> None:
        self._chunks[column].append(np.fromiter(map(self._codes[column].__getitem__, values), np.int32))


class Decoded(NamedTuple):
    by_kind: dict[str, Events]
    # How many events were not as the profiler writes them.
    unreadable: int


def decode_events(texts: list[Raw]) -> Decoded:
    """`texts` is emptied on the way, to save memory."""
    by_kind = {name: Events(group) for name, group in _GROUPS.items()}
    unreadable = 0
    for batch in _batches(texts):
        joined, events = _decode_batch(batch)
        unreadable += len(batch) - len(events)
        start = _starts(events, joined)
        for kind, rows in _rows_by_kind(events).items():
            by_kind[kind].add([events[row] for row in rows], start[rows])
    return Decoded(by_kind, unreadable)


def _batches(texts: list[Raw]) -> Iterator[list[Raw]]:
    texts.reverse()
    while texts:
        yield texts[: -_BATCH_EVENTS - 1 : -1]
        del texts[-_BATCH_EVENTS:]


def _decode_batch(batch: list[Any]) -> tuple[bytes, list[_Event]]:
    """The readable events, as one JSON list and decoded."""
    joined = b"[%b]" % b",".join(batch)
    try:
        return joined, _DECODER.decode(joined)
    except (msgspec.DecodeError, UnicodeDecodeError):
        texts = (bytes(text).decode(errors="replace").encode() for text in batch)
        joined = b"[%b]" % b",".join(text for text in texts if _is_readable(text))
        return joined, _DECODER.decode(joined)


def _is_readable(text: bytes) -> bool:
    try:
        _DECODER.decode(b"[%b]" % text)
    except msgspec.DecodeError:
        return False
    return True


def _rows_by_kind(events: list[_Event]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = defaultdict(list)
    for row, event in enumerate(events):
        if event.ph == "X":
            rows[event.cat or ""].append(row)
        elif event.name == "[memory]":
            rows["[memory]"].append(row)
    by_kind: dict[str, list[int]] = defaultdict(list)
    for category, members in rows.items():
        if kind := "memory" if category == "[memory]" else _GROUP_OF_CATEGORY.get(category):
            by_kind[kind] += members
    if collectives := [row for row in by_kind.get("kernels", ()) if events[row].args.collective is not _NO_JSON]:
        by_kind["collectives"] = collectives
    return by_kind


def _starts(events: list[_Event], joined: bytes) -> Ints:
    """Each event's start in nanoseconds. Stamps that a float would round are decoded once more, as decimals."""
    microseconds = _floats(map(attrgetter("ts"), events))
    start = _nanoseconds(microseconds)
    inexact = np.flatnonzero((start != NULL) & (np.abs(microseconds) >= _EXACT_BELOW_US))
    if len(inexact):
        stamps = _EXACT_DECODER.decode(joined)
        start[inexact] = [round(stamps[row].ts * 1000) for row in inexact.tolist()]
    return start


def _nanoseconds(microseconds: Floats) -> Ints:
    possible = np.abs(microseconds) < _POSSIBLE_BELOW_US
    # Apart, neither part loses a digit when it is scaled.
    fraction, whole = np.modf(np.where(possible, microseconds, 0))
    return np.where(possible, whole.astype(np.int64) * 1000 + np.rint(fraction * 1000).astype(np.int64), NULL)


def _floats(values: Iterable[float]) -> Floats:
    return np.fromiter(values, np.float64)


def _integers(values: list[Any]) -> Ints:
    try:
        return np.fromiter(values, np.int64, len(values))
    except (TypeError, ValueError, OverflowError):
        return np.array(
            [value if isinstance(value, int) and abs(value) < -NULL else NULL for value in values], np.int64
        )
