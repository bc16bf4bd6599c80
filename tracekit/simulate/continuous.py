"""A simulated token server that batches continuously: every open request takes part in every step."""

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.machine import US, Machine, Steps
from tracekit.simulate.recording import Recording, Unit
from tracekit.simulate.thread import Thread


def continuous_batcher(
    steps: int, open_requests: int, kernels: int = 12, list_ids: bool = False, seed: int = 1
) -> Recording:
    """Requests are `request <n>`. Steps are `step <n>`, followed by `ids=...` with `list_ids`."""
    machine = Machine(seed)
    return machine.run(_serve(Thread(machine), Thread(machine), steps, open_requests, kernels, list_ids))


def _serve(front_end: Thread, engine: Thread, steps: int, open_requests: int, kernels: int, list_ids: bool) -> Steps:
    machine = engine.machine
    stream, units = machine.stream(), machine.recording.units
    active: list[tuple[Unit, int]] = []
    for step in range(steps):
        while len(active) < open_requests:
            units.append(Unit(str(len(units)), front_end.begin(f"request {len(units)}")))
            active.append((units[-1], min(step + machine.random.randrange(open_requests), steps - 1)))
            yield from front_end.work(1 * US)
        engine.owner = f"step {step}"
        ids = f" ids={','.join(unit.id for unit, _ in active)}" if list_ids else ""
        with engine.range(engine.owner + ids) as opened:
            yield from engine.work(machine.jitter(60 * US, 0.2))
            yield from engine.copy(stream, Kind.TRANSFER_IN, 4096, 3 * US)
            for layer in range(kernels):
                yield from engine.kernel(stream, f"decode_layer_{layer % 6}", machine.jitter(80 * US, 0.05))
            yield from engine.copy(stream, Kind.TRANSFER_OUT, 1024, 2 * US)
            yield from engine.synchronize(stream)
            yield from engine.work(machine.jitter(40 * US, 0.2))
        yield from engine.work(5 * US)
        for unit, last_step in active:
            unit.owners.append(engine.owner)
            unit.batches.append(opened)
            if last_step == step:
                front_end.finish(unit.range)
        active = [member for member in active if member[1] > step]
