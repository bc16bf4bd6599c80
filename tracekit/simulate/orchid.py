"""Orchid, the simulated embedding service of the worked example: batches of 8, with a 35 ms deadline.

Most batches follow the example exactly. Now and then the pool of pinned buffers runs dry, and a batch's input goes
through pageable memory, which delays that batch and the next.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import simpy

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.machine import US, Machine, Steps, Timing
from tracekit.simulate.recording import Recording, Unit
from tracekit.simulate.thread import Thread

BATCH_SIZE = 8
DEADLINE = "35ms"
_DWELL_NS = 6_500 * US
_HOST_PRE_NS = 2_400 * US
_HOST_POST_NS = 1_500 * US
_COPY_IN_NS = 1_950 * US
_COPY_OUT_NS = 350 * US
_BYTES_IN = 24_000_000
_BYTES_OUT = 4_200_000
# Seven kernels that each start 50 us late make the example's 10.8 ms of kernel and 0.35 ms of launch.
_TIMING = Timing(call_ns=4 * US, launch_ns=0, kernel_gap_ns=50 * US, copy_gap_ns=0)
# The longest comes last, so that no launch gap falls while the next batch copies in and reads as queueing.
_KERNELS = {
    "embed_tokens": 400 * US,
    "layer_norm": 900 * US,
    "attention_qkv": 1_500 * US,
    "rotary_positions": 400 * US,
    "attention_scores": 1_700 * US,
    "attention_output": 1_100 * US,
    "feed_forward": 4_800 * US,
}
COUNTS = "feed_forward=36Gop,3.6GB"
PEAK_COMPUTE = "15Top/s"
# Kernels take this long for no request at all, and the rest of their time grows with the batch.
_KERNEL_FLOOR_NS = 4_000 * US
_KERNEL_NS = sum(_KERNELS.values())
_OFFERED_PER_S = 610
# Batches come no closer than their kernels' time and this, plus a random slack of at least this mean.
_SPARE_NS = 700 * US
_LEAST_MEAN_SLACK_NS = 300 * US
# One batch in this many goes through pageable memory.
_FAULT_EVERY = 60
_STAGING_NS = 9_000 * US
_PAGEABLE_COPY_NS = 5_600 * US


class _Batching(NamedTuple):
    size: int
    faults: bool

    def scaled(self, usual: int) -> int:
        return usual * self.size // BATCH_SIZE

    def kernel(self, usual: int) -> int:
        return usual * (_KERNEL_FLOOR_NS + self.scaled(_KERNEL_NS - _KERNEL_FLOOR_NS)) // _KERNEL_NS


def orchid(batches: int = 240, seed: int = 1, batch_size: int = BATCH_SIZE, faults: bool = True) -> Recording:
    machine = Machine(seed, timing=_TIMING)
    batching = _Batching(batch_size, faults)
    ready = simpy.Store(machine.env)
    front_end = _front_end(Thread(machine), ready, batches, batching)
    return machine.run(front_end, *(_worker(Thread(machine), ready, batching) for _ in range(3)))


def _arrivals(machine: Machine, size: int, dwell: int) -> Iterator[int]:
    """The waits between one burst's requests, and from the last one until its batch closes."""
    offsets = sorted(machine.random.randrange(dwell) for _ in range(size - 1))
    return (later - earlier for earlier, later in zip([0, *offsets], [*offsets, dwell], strict=True))


def _front_end(thread: Thread, ready: simpy.Store, batches: int, batching: _Batching) -> Steps:
    """Where the GPU cannot keep up with the offered rate, clients wait their turn."""
    machine = thread.machine
    dwell = batching.scaled(_DWELL_NS)
    least_spacing = batching.kernel(_KERNEL_NS) + _SPARE_NS
    mean_slack = max(round(batching.size * 1e9 / _OFFERED_PER_S) - least_spacing, _LEAST_MEAN_SLACK_NS)
    for batch in range(batches):
        members = []
        for place, wait in enumerate(_arrivals(machine, batching.size, dwell)):
            number = batch * batching.size + place
            members.append(Unit(str(number), thread.begin(f"request {number}")))
            yield from thread.work(wait)
        machine.recording.units += members
        ready.put((batch, members))
        yield from thread.block(least_spacing - dwell + round(machine.random.expovariate(1 / mean_slack)), "epoll_wait")


def _worker(thread: Thread, ready: simpy.Store, batching: _Batching) -> Steps:
    stream = thread.machine.stream()
    scaled = batching.scaled
    while True:
        taken: Any = ready.get()
        yield from thread.block(taken)
        batch, members = taken.value
        thread.owner = str(batch)
        with thread.range(f"batch {batch} ids={','.join(member.id for member in members)}") as opened:
            with thread.range("tokenize"):
                yield from thread.work(scaled(_HOST_PRE_NS))
            if batching.faults and batch % _FAULT_EVERY == _FAULT_EVERY // 2:
                staging = thread.machine.jitter(_STAGING_NS, 0.15)
                yield from thread.copy(
                    stream, Kind.TRANSFER_IN, scaled(_BYTES_IN), _PAGEABLE_COPY_NS, staging_ns=staging
                )
            else:
                yield from thread.copy(stream, Kind.TRANSFER_IN, scaled(_BYTES_IN), scaled(_COPY_IN_NS))
            for name, nanoseconds in _KERNELS.items():
                yield from thread.kernel(stream, name, batching.kernel(nanoseconds))
            yield from thread.copy(stream, Kind.TRANSFER_OUT, scaled(_BYTES_OUT), scaled(_COPY_OUT_NS))
            yield from thread.synchronize(stream)
            with thread.range("serialize"):
                yield from thread.work(scaled(_HOST_POST_NS) - _TIMING.call_ns)
            for member in members:
                member.owners, member.batches = [str(batch)], [opened]
                thread.finish(member.range)
