"""What a simulated run leaves behind: the events that a profiler would see, and who really owned them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tracekit.schema.vocabulary import Kind


class Call(NamedTuple):
    start: int
    end: int
    pid: int
    tid: int
    name: str
    correlation: int
    result: int = 0


@dataclass
class Operation:
    """`record` is kernel, graph, copy, migration or memset. `owner` is the truth that tracekit must find."""

    record: str
    kind: Kind
    name: str
    pid: int
    device: int
    stream: int
    correlation: int
    owner: str | None
    submit: int
    call_end: int = 0
    start: int = 0
    end: int = 0
    size: int = 0
    pageable: bool = False
    blocks: int = 1024
    threads: int = 256


@dataclass
class Range:
    name: str
    start: int
    pid: int
    tid: int
    pushed: bool
    payload: int | None = None
    end: int | None = None
    end_tid: int | None = None


class Wait(NamedTuple):
    """A synchronisation row. `type` is CUPTI's: 1 event, 2 stream waits for event, 3 stream, 4 device."""

    call: Call
    type: int
    device: int
    stream: int | None
    event: int | None


class EventRecord(NamedTuple):
    call: Call
    device: int
    stream: int
    event: int


class Sample(NamedTuple):
    time: int
    pid: int
    tid: int
    function: str


class Allocation(NamedTuple):
    call: Call
    size: int


@dataclass
class Unit:
    """A request as it really was: its range, the owners whose operations served it, and their ranges if batches."""

    id: str
    range: Range
    owners: list[str] = field(default_factory=list)
    batches: list[Range] = field(default_factory=list)


@dataclass
class Recording:
    copy_engines: int = 2
    calls: list[Call] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    events: list[EventRecord] = field(default_factory=list)
    os_calls: list[Call] = field(default_factory=list)
    overhead: list[Call] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)
    # (pid, device, stream, CUPTI's flag): 1 blocking, 2 non-blocking, 3 the legacy default stream.
    streams: list[tuple[int, int, int, int]] = field(default_factory=list)
    units: list[Unit] = field(default_factory=list)
