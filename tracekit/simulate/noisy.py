"""A simulated loop on a noisy machine, for measuring how often the gate is wrong."""

import math
from collections.abc import Iterator

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.machine import US, Machine, Steps
from tracekit.simulate.recording import Recording
from tracekit.simulate.thread import Thread

PHASES_NS = {"host_pre": 1500 * US, "transfer_in": 2000 * US, "kernel": 5000 * US, "host_post": 1500 * US}
# Each is a spread and a correlation between neighbouring steps: the machine's slow drift, then each phase's own noise.
_DRIFT = (0.02, 0.98)
_OWN_NOISE = (0.08, 0.7)
_PAUSE_CHANCE = 0.02
_PAUSE_NS = 15_000 * US


def noisy_loop(seed: int, slower: str | None = None, by: float = 0.1, steps: int = 200) -> Recording:
    """Steps of 10 ms, named `step <n>`. The phase `slower` grows until the whole step takes `by` longer."""
    machine = Machine(seed)
    extra = round(by * sum(PHASES_NS.values()))
    phases = {name: time + extra if name == slower else time for name, time in PHASES_NS.items()}
    return machine.run(_loop(machine, phases, steps))


def _wandering(machine: Machine, spread: float, correlation: float) -> Iterator[float]:
    level = machine.random.gauss(0, spread)
    while True:
        yield math.exp(level)
        level = correlation * level + machine.random.gauss(0, spread * math.sqrt(1 - correlation**2))


def _loop(machine: Machine, phases: dict[str, int], steps: int) -> Steps:
    thread = Thread(machine)
    stream = machine.stream()
    drift = _wandering(machine, *_DRIFT)
    own = {name: _wandering(machine, *_OWN_NOISE) for name in phases}
    for step in range(steps):
        pace = next(drift)
        times = {name: round(time * pace * next(own[name])) for name, time in phases.items()}
        with thread.request(step, "step"):
            pause = _PAUSE_NS if machine.random.random() < _PAUSE_CHANCE else 0
            yield from thread.work(times["host_pre"] + pause)
            yield from thread.copy(stream, Kind.TRANSFER_IN, 24_000_000, times["transfer_in"])
            yield from thread.kernel(stream, "attention", times["kernel"] - 1000 * US)
            yield from thread.kernel(stream, "normalize", 1000 * US)
            yield from thread.synchronize(stream)
            yield from thread.work(times["host_post"])
