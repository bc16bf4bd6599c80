"""Orchid, the simulated embedding service of the worked example: batches of 8, with a 35 ms deadline.

Most batches follow the example exactly. Now and then the pool of pinned buffers runs dry, and a batch's input goes
through pageable memory, which delays that batch and the next.
"""

from collections.abc import Iterator
from typing import Any

import simpy

from tracekit.core.vocabulary import Kind
from tracekit.simulate.machine import US, Machine, Steps, Timing
from tracekit.simulate.recording import Recording, Unit
from tracekit.simulate.thread import Thread

BATCH_SIZE, DEADLINE = 8, "35ms"
_DWELL_NS, _HOST_PRE_NS, _HOST_POST_NS = 6_500 * US, 2_400 * US, 1_500 * US
_COPY_IN_NS, _COPY_OUT_NS = 1_950 * US, 350 * US
_BYTES_IN, _BYTES_OUT = 24_000_000, 4_200_000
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
_LEAST_SPACING_NS, _MEAN_SPACING_NS = 11_500 * US, round(BATCH_SIZE * 1e9 / 610)
_FAULT_EVERY, _STAGING_NS, _PAGEABLE_COPY_NS = 60, 9_000 * US, 5_600 * US


def orchid(batches: int = 240, seed: int = 1) -> Recording:
    machine = Machine(seed, timing=_TIMING)
    ready = simpy.Store(machine.env)
    front_end = _front_end(Thread(machine), ready, batches)
    return machine.run(front_end, *(_worker(Thread(machine), ready) for _ in range(3)))


def _arrivals(machine: Machine) -> Iterator[int]:
    """The waits between one burst's requests, and from the last one until its batch closes."""
    offsets = sorted(machine.random.randrange(_DWELL_NS) for _ in range(BATCH_SIZE - 1))
    return (later - earlier for earlier, later in zip([0, *offsets], [*offsets, _DWELL_NS], strict=True))


def _front_end(thread: Thread, ready: simpy.Store, batches: int) -> Steps:
    machine = thread.machine
    for batch in range(batches):
        members = []
        for place, wait in enumerate(_arrivals(machine)):
            number = batch * BATCH_SIZE + place
            members.append(Unit(str(number), thread.begin(f"request {number}")))
            yield from thread.work(wait)
        machine.recording.units += members
        ready.put((batch, members))
        slack = round(machine.random.expovariate(1 / (_MEAN_SPACING_NS - _LEAST_SPACING_NS)))
        yield from thread.block(_LEAST_SPACING_NS - _DWELL_NS + slack, "epoll_wait")


def _worker(thread: Thread, ready: simpy.Store) -> Steps:
    stream = thread.machine.stream()
    while True:
        taken: Any = ready.get()
        yield from thread.block(taken)
        batch, members = taken.value
        thread.owner = str(batch)
        with thread.range(f"batch {batch} ids={','.join(member.id for member in members)}") as opened:
            with thread.range("tokenize"):
                yield from thread.work(_HOST_PRE_NS)
            if batch % _FAULT_EVERY == _FAULT_EVERY // 2:
                staging = thread.machine.jitter(_STAGING_NS, 0.15)
                yield from thread.copy(stream, Kind.TRANSFER_IN, _BYTES_IN, _PAGEABLE_COPY_NS, staging_ns=staging)
            else:
                yield from thread.copy(stream, Kind.TRANSFER_IN, _BYTES_IN, _COPY_IN_NS)
            for name, nanoseconds in _KERNELS.items():
                yield from thread.kernel(stream, name, nanoseconds)
            yield from thread.copy(stream, Kind.TRANSFER_OUT, _BYTES_OUT, _COPY_OUT_NS)
            yield from thread.synchronize(stream)
            with thread.range("serialize"):
                yield from thread.work(_HOST_POST_NS - _TIMING.call_ns)
            for member in members:
                member.owners, member.batches = [str(batch)], [opened]
                thread.finish(member.range)
