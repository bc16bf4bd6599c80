"""The time from one request to the next, and what the device did meanwhile."""

import numpy as np

from tracekit.analysis.device.throughput import DeviceLoad
from tracekit.core.arrays import Ints, Mask
from tracekit.core.intervals import Intervals, RunningTotal
from tracekit.schema.vocabulary import IdleCause, Kind

# Any other idle time is the host's.
_IDLE_PARTS = {
    "staging": IdleCause.STAGING,
    "launch": IdleCause.LAUNCH,
    "dependency": IdleCause.DEPENDENCY,
    "profiler": IdleCause.PROFILER,
    "arrivals": IdleCause.NO_REQUEST,
}


def cycles(lane: Ints, beat: Ints, counted: Mask) -> Ints:
    """For each row, the time until the next row of its lane starts; -1 unless both are in the statistics."""
    order = np.lexsort((beat, lane))
    earlier, later = order[:-1], order[1:]
    valid = (lane[earlier] == lane[later]) & counted[earlier] & counted[later]
    cycle = np.full(len(beat), -1)
    cycle[earlier[valid]] = (beat[later] - beat[earlier])[valid]
    return cycle


def cycle_parts(load: DeviceLoad | None, spans: Intervals) -> dict[str, Ints]:
    """Splits each cycle by what one device was doing. The parts sum to the cycle."""
    covers = {}
    if load:
        covers = {kind.label: load.timeline.exclusive[kind].spans for kind in Kind}
        covers |= {name: load.idle_causes[cause].spans for name, cause in _IDLE_PARTS.items()}
    parts = {name: RunningTotal(cover).within(spans) for name, cover in covers.items() if len(cover)}
    return parts | {"host": spans.lengths - sum(parts.values())}
