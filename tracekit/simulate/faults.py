"""A simulated double-buffered pipeline, healthy or with exactly one fault."""

from collections.abc import Callable

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.machine import BLOCKING, LEGACY_DEFAULT, MS, US, Machine, Steps
from tracekit.simulate.recording import Recording
from tracekit.simulate.thread import CudaEvent, Thread

_BYTES = 24_000_000
_NOISE = 0.03


def pipeline(fault: str | None = None, steps: int = 40, seed: int = 1) -> Recording:
    """Each `step <n>` copies for 2 ms, runs four kernels for 4 ms, and copies 0.5 ms back."""
    machine = Machine(seed)
    return machine.run(_Pipeline(machine, fault).run(steps))


class _Pipeline:
    def __init__(self, machine: Machine, fault: str | None) -> None:
        if fault is not None and fault not in FAULTS:
            raise ValueError(f"unknown fault {fault!r}")
        self.machine = machine
        self.fault = fault
        self.thread: Thread = Thread(machine)
        self.inbound, self.compute, self.outbound = (machine.stream() for _ in range(3))
        if fault in ("same_stream", "pageable", "host_sync"):
            self.inbound = self.outbound = self.compute
        elif fault == "default_stream":
            self.compute = machine.stream(flag=LEGACY_DEFAULT)
            self.inbound = self.outbound = machine.stream(flag=BLOCKING)

    def run(self, steps: int) -> Steps:
        thread = self.thread
        in_flight = 1 if self.fault in _DRAINING or self.fault == "event_wait" else 2
        finished: list[CudaEvent] = []
        for step in range(steps):
            if len(finished) >= in_flight:
                yield from thread.synchronize(finished[-in_flight])
            with thread.request(step, "step"):
                yield from _DRAINING.get(self.fault or "", _prepare)(self)
                yield from self._launch()
                finished.append((yield from thread.record(self.outbound)))
        yield from thread.synchronize()

    def noisy(self, nanoseconds: int) -> int:
        return self.machine.jitter(nanoseconds, _NOISE)

    def _launch(self) -> Steps:
        thread, fault = self.thread, self.fault
        staging = self.noisy(1 * MS) if fault == "pageable" else None
        copy_ns = self.noisy(8 * MS if fault == "slow_link" else 2 * MS)
        yield from thread.copy(self.inbound, Kind.TRANSFER_IN, _BYTES, copy_ns, fault == "host_sync", staging)
        if self.inbound is not self.compute and fault != "default_stream":
            yield from thread.stream_wait(self.compute, (yield from thread.record(self.inbound)))
        if fault in ("small_kernels", "graphed_kernels"):
            for _ in range(200):
                yield from thread.kernel(self.compute, "add_bias", self.noisy(20 * US))
                yield from thread.work(self.noisy(40 * US) if fault == "small_kernels" else 0)
        else:
            for layer in range(4):
                slow = fault == "slow_kernel" and layer == 2
                yield from thread.kernel(self.compute, f"layer_{layer}", self.noisy(3 * MS if slow else 1 * MS))
        if self.outbound is not self.compute and fault != "default_stream":
            yield from thread.stream_wait(self.outbound, (yield from thread.record(self.compute)))
        yield from thread.copy(self.outbound, Kind.TRANSFER_OUT, _BYTES // 4, self.noisy(500 * US))


def _prepare(pipeline: _Pipeline) -> Steps:
    with pipeline.thread.range("prepare"):
        yield from pipeline.thread.work(pipeline.noisy(7 * MS if pipeline.fault == "slow_host" else 70 * US), "collate")


# These stall the host for 3 ms while nothing is in flight.
_DRAINING: dict[str, Callable[[_Pipeline], Steps]] = {
    "allocation": lambda pipeline: pipeline.thread.allocate(_BYTES, 3 * MS),
    "module_load": lambda pipeline: pipeline.thread.suffer("Lazy Function Loading", 3 * MS),
    "profiler": lambda pipeline: pipeline.thread.suffer("CUPTI Buffer flush", 3 * MS),
    "blocked": lambda pipeline: pipeline.thread.block(3 * MS, "read"),
}
FAULTS = (
    *("pageable", "host_sync", "same_stream", "default_stream", "event_wait"),
    *("slow_link", "slow_kernel", "slow_host", "small_kernels"),
    *_DRAINING,
    # No fault, but the healthy twin of small_kernels: the same kernels, with no host work between them.
    "graphed_kernels",
)
