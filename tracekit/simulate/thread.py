"""A simulated host thread. Programs are generators that `yield from` its methods."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import simpy

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.machine import MS, Machine, Steps, Stream
from tracekit.simulate.recording import Allocation, Call, EventRecord, Operation, Range, Sample, Unit, Wait

_SAMPLING_PERIOD_NS = 1 * MS
# CUPTI's types of synchronisation.
_EVENT_SYNC = 1
_STREAM_WAITS_FOR_EVENT = 2
_STREAM_SYNC = 3
_DEVICE_SYNC = 4


class CudaEvent(NamedTuple):
    id: int
    work: list[simpy.Event]


class Thread:
    def __init__(self, machine: Machine, pid: int = 1000) -> None:
        self.machine = machine
        self.pid = pid
        self.tid = pid + machine.next_id("thread", pid) - 1
        self.owner: str | None = None
        self._env, self._recording = machine.env, machine.recording

    def begin(self, name: str, payload: int | None = None, pushed: bool = False) -> Range:
        self._recording.ranges.append(opened := Range(name, self.machine.now, self.pid, self.tid, pushed, payload))
        return opened

    def finish(self, opened: Range) -> None:
        opened.end, opened.end_tid = self.machine.now, self.tid

    @contextmanager
    def range(self, name: str, payload: int | None = None) -> Iterator[Range]:
        opened = self.begin(name, payload, pushed=True)
        yield opened
        self.finish(opened)

    @contextmanager
    def request(self, number: int | str, name: str = "request") -> Iterator[None]:
        """A range that is a request, and owns what this thread launches inside it."""
        self.owner = f"{self.pid}/{number}"
        with self.range(f"{name} {number}") as opened:
            self._recording.units.append(Unit(str(number), opened, [self.owner]))
            yield
        self.owner = None

    def work(self, nanoseconds: int, function: str | None = None) -> Steps:
        """Runs on the CPU. A named function shows up in CPU samples."""
        if function:
            now = self.machine.now
            times = range(now + -now % _SAMPLING_PERIOD_NS, now + nanoseconds, _SAMPLING_PERIOD_NS)
            self._recording.samples += [Sample(time, self.pid, self.tid, function) for time in times]
        yield self._env.timeout(nanoseconds)

    def block(self, until: int | simpy.Event, name: str = "pthread_cond_wait") -> Steps:
        """Waits in the OS, for a time or for something to happen."""
        start = self.machine.now
        yield self._env.timeout(until) if isinstance(until, int) else until
        self._recording.os_calls.append(Call(start, self.machine.now, self.pid, self.tid, name, 0))

    def suffer(self, overhead: str, nanoseconds: int) -> Steps:
        now = self.machine.now
        self._recording.overhead.append(Call(now, now + nanoseconds, self.pid, self.tid, overhead, 0))
        yield self._env.timeout(nanoseconds)

    def call(
        self, name: str, nanoseconds: int | None = None, until: list[simpy.Event] | None = None, result: int = 0
    ) -> Generator[simpy.Event, Any, Call]:
        start = self.machine.now
        correlation = self.machine.next_id("call", self.pid)
        if until:
            yield self._env.all_of(until)
        yield self._env.timeout(self.machine.timing.call_ns if nanoseconds is None else nanoseconds)
        call = Call(start, self.machine.now, self.pid, self.tid, name, correlation, result)
        self._recording.calls.append(call)
        return call

    def allocate(self, size: int, nanoseconds: int) -> Steps:
        """A negative size is a release."""
        call = yield from self.call("cudaMalloc_v3020" if size > 0 else "cudaFree_v3020", nanoseconds)
        self._recording.allocations.append(Allocation(call, size))

    def kernel(self, stream: Stream, name: str, nanoseconds: int, blocks: int = 1024, threads: int = 256) -> Steps:
        kind = Kind.COMMUNICATION if name.startswith("nccl") else Kind.KERNEL
        operation = self._operation(stream, "kernel", kind, name, blocks=blocks, threads=threads)
        yield from self._launch("cudaLaunchKernel_v7000", stream, operation, nanoseconds)

    def graph(self, stream: Stream, nanoseconds: int) -> Steps:
        yield from self._launch(
            "cudaGraphLaunch_v10000", stream, self._operation(stream, "graph", Kind.KERNEL), nanoseconds
        )

    def copy(
        self,
        stream: Stream,
        kind: Kind,
        size: int,
        nanoseconds: int,
        blocking: bool = False,
        staging_ns: int | None = None,
    ) -> Steps:
        """With `staging_ns` the memory is pageable: the driver stages it, and the call outlasts the copy."""
        operation = self._operation(stream, "copy", kind, size=size, pageable=staging_ns is not None)
        name = "cudaMemcpy_v3020" if blocking else "cudaMemcpyAsync_v3020"
        yield from self._launch(name, stream, operation, nanoseconds, blocking or operation.pageable, staging_ns or 0)

    def migrate(self, stream: Stream, size: int, nanoseconds: int) -> None:
        """Pages move in on a fault, with no call."""
        operation = self._operation(stream, "migration", Kind.TRANSFER_IN, size=size)
        operation.correlation, operation.owner = 0, None
        self.machine.submit(stream, operation, nanoseconds)

    def record(self, stream: Stream) -> Generator[simpy.Event, Any, CudaEvent]:
        event = CudaEvent(self.machine.next_id("event", self.pid), list(stream.tail))
        call = yield from self.call("cudaEventRecord_v3020")
        self._recording.events.append(EventRecord(call, stream.device, stream.id, event.id))
        return event

    def stream_wait(self, stream: Stream, event: CudaEvent) -> Steps:
        stream.tail = [*stream.tail, *event.work]
        call = yield from self.call("cudaStreamWaitEvent_v3020")
        self._recording.waits.append(Wait(call, _STREAM_WAITS_FOR_EVENT, stream.device, stream.id, event.id))

    def synchronize(self, target: Stream | CudaEvent | None = None) -> Steps:
        """Waits for a stream, for an event, or for the whole device."""
        if isinstance(target, Stream):
            call = yield from self.call("cudaStreamSynchronize_v3020", until=target.tail)
            wait = Wait(call, _STREAM_SYNC, target.device, target.id, None)
        elif target is not None:
            call = yield from self.call("cudaEventSynchronize_v3020", until=target.work)
            wait = Wait(call, _EVENT_SYNC, 0, None, target.id)
        else:
            streams = [stream for stream in self.machine.streams if stream.pid == self.pid]
            call = yield from self.call(
                "cudaDeviceSynchronize_v3020", until=[work for queue in streams for work in queue.tail]
            )
            wait = Wait(call, _DEVICE_SYNC, streams[0].device, None, None)
        self._recording.waits.append(wait)

    def _operation(self, stream: Stream, record: str, kind: Kind, name: str = "", **extra: Any) -> Operation:
        correlation = self.machine.next_id("call", self.pid)
        return Operation(
            record, kind, name, self.pid, stream.device, stream.id, correlation, self.owner, self.machine.now, **extra
        )

    def _launch(
        self,
        call: str,
        stream: Stream,
        operation: Operation,
        nanoseconds: int,
        blocks: bool = False,
        staging_ns: int = 0,
    ) -> Steps:
        if staging_ns:
            yield self._env.all_of(self.machine.prerequisites(stream))
            yield self._env.timeout(staging_ns)
        done = self.machine.submit(stream, operation, nanoseconds)
        if blocks:
            yield done
        yield self._env.timeout(self.machine.timing.call_ns)
        operation.call_end = self.machine.now
        self._recording.calls.append(
            Call(operation.submit, operation.call_end, self.pid, self.tid, call, operation.correlation)
        )
