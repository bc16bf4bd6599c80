"""Deals with records that cannot be true, so that one bad row neither refuses a file nor stretches its time."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, median, take
from tracekit.core.columns import is_null, null_of, numbers
from tracekit.core.lookup import PairLookup
from tracekit.trace.encoding import Column

# No profiler runs this long, so a stamp this far from the others is garbage.
_LONGEST_CAPTURE_NS = 30 * 24 * 3600 * 10**9


def mend_events(columns: dict[str, Column], may_stay_open: bool) -> Ints | None:
    """Mends impossible ends in place. Returns the rows whose start can be placed, or None if that is all of them.

    An event that was still in progress when the recording stopped often has no true end. It becomes an instant,
    unless it `may_stay_open`.
    """
    time = columns.get("start_ns") or columns.get("time_ns")
    if time is None or not len(time.values):
        return None
    start = time.values
    if "end_ns" in columns:
        end = columns["end_ns"].values
        impossible = end < start
        if int(end.max()) - int(start.min()) > _LONGEST_CAPTURE_NS:
            impossible |= end - _LONGEST_CAPTURE_NS > start
        if impossible.any():
            columns["end_ns"].values = np.where(impossible, null_of(np.int64) if may_stay_open else start, end)
    astray = _astray(start, start)
    return np.flatnonzero(~astray) if astray.any() else None


def mend_operations(columns: dict[str, Column], calls: Callable[[], pa.Table]) -> None:
    """Marks impossible operations as damaged, and makes each an instant.

    They are kept, at the time of their launch, so that the unit of work that they belong to can be left out.
    """
    start, end, device = (columns[name].values for name in ("start_ns", "end_ns", "device"))
    if not len(start):
        return
    # CUPTI writes zeros for the stamps that it could not collect.
    unstamped = (start == end) & (end <= 0)
    damaged = unstamped | (end < start) | (device < 0) | _astray(start, start) | _astray(end, start)
    suspects = np.flatnonzero(damaged | (start == 0))
    if not len(suspects):
        return
    launch = _launch_times(columns, suspects, calls())
    # A start of zero is true only if nothing says that the operation came later.
    confirmed = damaged[suspects] | (launch > 0)
    rows, launch = suspects[confirmed], launch[confirmed]
    damaged[rows] = True

    sound = np.flatnonzero(~damaged)
    # With no launch to go by, any time inside the capture will do.
    somewhere = start[sound].min() if len(sound) else max(launch.max(), 0)
    start, end, device = start.copy(), end.copy(), device.copy()
    start[rows] = end[rows] = np.where(launch > BEFORE_ALL, launch, somewhere)
    device[device < 0] = device[sound[0]] if len(sound) else 0
    mended = {"start_ns": start, "end_ns": end, "device": device, "damaged": damaged | columns["damaged"].values}
    columns |= {name: Column(values) for name, values in mended.items()}


def _launch_times(columns: dict[str, Column], rows: Ints, calls: pa.Table) -> Ints:
    """When the call of each of these operations began, or BEFORE_ALL."""
    lookup = PairLookup(numbers(calls, "pid"), numbers(calls, "correlation"))
    call = lookup.find(columns["pid"].values[rows], columns["correlation"].values[rows])
    return take(numbers(calls, "start_ns"), call, BEFORE_ALL)


def _astray(stamps: Ints, starts: Ints) -> Mask:
    """The stamps that are missing, or that lie impossibly far from most of the starts."""
    low, high = min(int(stamps.min()), int(starts.min())), max(int(stamps.max()), int(starts.max()))
    if low > BEFORE_ALL and high - low <= _LONGEST_CAPTURE_NS:
        return np.zeros(len(stamps), bool)
    plausible = starts[~is_null(starts) & (np.abs(starts) < -BEFORE_ALL)]
    middle = median(plausible) if len(plausible) else 0
    return (stamps < middle - _LONGEST_CAPTURE_NS) | (stamps > middle + _LONGEST_CAPTURE_NS)
