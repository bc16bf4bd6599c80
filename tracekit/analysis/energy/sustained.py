"""Whether a run reached a steady state, and how long the GPU was held back."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.analysis.energy.account import Account, meters_of
from tracekit.analysis.energy.meter import Meter
from tracekit.analysis.serving.outcomes import Population
from tracekit.core.arrays import Floats, Ints
from tracekit.core.intervals import Intervals, touches
from tracekit.core.units import SECOND_NS
from tracekit.schema.outcomes import Outage
from tracekit.trace.logs import POWER_CAP, THROTTLE_REASONS

# Signals are judged by their medians over blocks this long, of which a run needs this many.
BLOCK_NS = 30 * SECOND_NS
LEAST_BLOCKS = 4
# A settled signal stays this close to its value in the run's last stretch, which is this share of the run.
_TOLERANCE = 0.02
_DEGREES = 1.0
_FINAL_SHARE = 0.25
# A board that draws this share of its cap is held by it.
_AT_CAP = 0.97
# Fewer successes than this in a block make its rate too coarse to hold to 2%.
_LEAST_SUCCESSES = 100


class Settling(NamedTuple):
    """`at` is None if the run ended first. `last` names what was still moving before it."""

    at: int | None
    last: list[str]


def block_medians(times: Ints, values: Floats, blocks: Intervals) -> Floats:
    known = ~np.isnan(values)
    times, values = times[known], values[known]
    edges = zip(np.searchsorted(times, blocks.start).tolist(), np.searchsorted(times, blocks.end).tolist(), strict=True)
    # On blocks this small, np.median's own overhead would be most of the cost.
    ranked = (np.sort(values[first:stop]) for first, stop in edges)
    return np.array(
        [(block[(len(block) - 1) // 2] + block[len(block) // 2]) / 2 if len(block) else np.nan for block in ranked]
    )


def _signals(account: Account, population: Population | None, blocks: Intervals) -> Iterator[tuple[str, Floats, float]]:
    """Each signal's name, its value in each block, and in the last quarter."""
    quarter = Intervals.of((account.end - int(_FINAL_SHARE * (account.end - account.start)), account.end))
    # Beside a GPU, the host's power follows other programs too, and need never settle.
    for meter in meters_of(next(iter(account.parts.values()))):
        for name, column in (("power", "watts"), ("clock", "clock_mhz"), ("temperature", "temperature_c")):
            if (values := meter.column(column)) is not None:
                yield name, block_medians(meter.times, values, blocks), block_medians(meter.times, values, quarter)[0]
    if population:
        successes = population.successes_within(blocks)
        final = float(np.median(successes[blocks.end > quarter.start[0] + BLOCK_NS // 2]))
        if final >= _LEAST_SUCCESSES:
            yield "rate", successes, final


def find_settling(account: Account, population: Population | None, outages: list[Outage]) -> Settling | None:
    """When the run's signals stopped moving, or None if it is too short to tell."""
    starts = np.arange(account.start, account.end - BLOCK_NS + 1, BLOCK_NS)
    if len(starts) < LEAST_BLOCKS:
        return None
    blocks = Intervals(starts, starts + BLOCK_NS)
    # An outage is reported apart, and the recovery after it gets one block.
    usable = ~touches(blocks, Intervals.of(*((outage.start_ns, outage.end_ns) for outage in outages)))
    usable[1:] &= usable[:-1].copy()
    moving: dict[str, int] = {}
    for name, values, final in _signals(account, population, blocks):
        astray = usable & (np.abs(values - final) > (_DEGREES if name == "temperature" else _TOLERANCE * final))
        moving[name] = max(moving.get(name, 0), int(np.flatnonzero(astray).max(initial=-1)) + 1)
    first = max(moving.values())
    at = account.start + first * BLOCK_NS
    return Settling(
        at if first <= (1 - _FINAL_SHARE) * len(blocks) else None,
        [name for name, stop in moving.items() if stop == first > 0],
    )


def _held(meter: Meter, start: int, end: int) -> Ints:
    """How long each reading stands, within the interval."""
    return np.diff(np.clip(meter.times, start, end), append=min(max(meter.end, start), end))


def throttle_times(meter: Meter, start: int, end: int) -> dict[str, int] | None:
    bits = meter.track.frame["throttle"]
    if not bits.count():
        return None
    flags = bits.fill_null(0).to_numpy()
    held = _held(meter, start, end)
    seen = int(np.bitwise_or.reduce(flags))
    present = (1 << shift for shift in range(63) if seen >> shift & 1)
    return {THROTTLE_REASONS.get(bit, hex(bit)): int(held[flags & bit > 0].sum()) for bit in present}


def capped_time(meter: Meter, start: int, end: int) -> int | None:
    """The time at the power cap: by the driver's own flag, else by the draw being at the limit."""
    if (throttled := throttle_times(meter, start, end)) is not None:
        return throttled.get(THROTTLE_REASONS[POWER_CAP], 0)
    limit = meter.column("limit_w")
    return None if limit is None else int(_held(meter, start, end)[meter.watts >= _AT_CAP * limit].sum())
