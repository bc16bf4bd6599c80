"""A discrete-event model of GPUs: streams that order work, and engines that run one operation at a time."""

import itertools
import random
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import simpy

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.recording import Operation, Recording

US = 1_000
MS = 1_000_000
# CUPTI's flags for the types of stream.
BLOCKING = 1
NON_BLOCKING = 2
LEGACY_DEFAULT = 3

Steps = Generator[simpy.Event, Any, None]


@dataclass(frozen=True)
class Timing:
    """A call takes `call_ns`. Work starts `launch_ns` after its call, and a gap after what it waited for."""

    call_ns: int = 4 * US
    launch_ns: int = 6 * US
    kernel_gap_ns: int = 1 * US
    copy_gap_ns: int = 1 * US


@dataclass
class Stream:
    pid: int
    device: int
    id: int
    flag: int
    # What the stream's next operation must wait for.
    tail: list[simpy.Event] = field(default_factory=list)


class Machine:
    def __init__(self, seed: int = 0, copy_engines: int = 2, timing: Timing | None = None) -> None:
        self.env = simpy.Environment(initial_time=1 * MS)
        self.random = random.Random(seed)
        self.timing = timing or Timing()
        self.recording = Recording(copy_engines)
        self.streams: list[Stream] = []
        self._engines: dict[tuple[int, str], simpy.Resource] = defaultdict(lambda: simpy.Resource(self.env))
        self._counters: dict[tuple[str, int], itertools.count[int]] = defaultdict(lambda: itertools.count(1))

    @property
    def now(self) -> int:
        return int(self.env.now)

    def next_id(self, what: str, pid: int) -> int:
        """Ids count from 1 in every process, so they collide between processes as real ones do."""
        return next(self._counters[what, pid])

    def jitter(self, nanoseconds: int, spread: float) -> int:
        return round(nanoseconds * self.random.lognormvariate(0, spread))

    def stream(self, pid: int = 1000, device: int = 0, flag: int = NON_BLOCKING) -> Stream:
        stream = Stream(pid, device, 6 + self.next_id("stream", pid), flag)
        self.streams.append(stream)
        self.recording.streams.append((pid, device, stream.id, flag))
        return stream

    def run(self, *programs: Steps) -> Recording:
        for program in programs:
            self.env.process(program)
        self.env.run()
        return self.recording

    def prerequisites(self, stream: Stream) -> list[simpy.Event]:
        """The stream's earlier work, and what the legacy default stream's barrier adds."""
        barred = {LEGACY_DEFAULT: BLOCKING, BLOCKING: LEGACY_DEFAULT}.get(stream.flag)
        peers = [
            peer for peer in self.streams if (peer.pid, peer.device, peer.flag) == (stream.pid, stream.device, barred)
        ]
        return [event for queue in (stream, *peers) for event in queue.tail if not event.processed]

    def submit(self, stream: Stream, operation: Operation, duration_ns: int) -> simpy.Event:
        self.recording.operations.append(operation)
        done = self.env.process(self._execute(operation, duration_ns, self.prerequisites(stream)))
        stream.tail = [done]
        return done

    def _execute(self, operation: Operation, duration_ns: int, prerequisites: list[simpy.Event]) -> Steps:
        earliest = self.now + self.timing.launch_ns
        if prerequisites:
            yield self.env.all_of(prerequisites)
        is_copy = operation.kind in (Kind.TRANSFER_IN, Kind.TRANSFER_OUT)
        engine = operation.kind.label if is_copy or operation.kind == Kind.COMMUNICATION else "compute"
        if is_copy and self.recording.copy_engines == 1:
            engine = "copy"
        with self._engines[operation.device, engine].request() as turn:
            yield turn
            gap = self.timing.copy_gap_ns if is_copy else self.timing.kernel_gap_ns
            yield self.env.timeout(max(earliest - self.now, gap))
            operation.start, operation.end = self.now, self.now + duration_ns
            yield self.env.timeout(duration_ns)
