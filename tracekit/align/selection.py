"""Applies `--window`, `--phase`, `--skip` and `--device`."""

from dataclasses import dataclass, replace

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.requests.requests import Requests
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals
from tracekit.core.units import counted, exact_duration
from tracekit.options.options import Options
from tracekit.schema.vocabulary import Truncation


@dataclass(frozen=True)
class Selection:
    """The stretch of time and the devices that every figure covers. Host figures start at `host_low`."""

    low: int
    high: int
    devices: tuple[int, ...]
    host_low: int

    def touches(self, spans: Intervals) -> Mask:
        return (spans.start < self.high) & ((spans.end > self.low) | (spans.start >= self.low))

    def operations(self, activity: Activity) -> Mask:
        chosen = self.touches(activity.ops.spans)
        for device, rows in activity.ops.on_device.items():
            if device not in self.devices:
                chosen[rows] = False
        return chosen

    def truncate(self, spans: Intervals, truncation: Ints) -> Ints:
        cut = (spans.start < self.low) | (spans.end > self.high)
        whole = (truncation == Truncation.NONE) | (truncation == Truncation.UNSERVED)
        return np.where(cut & whole, np.int8(Truncation.WINDOW), truncation)


def select(activity: Activity, options: Options) -> Selection:
    info, devices = activity.trace.info, tuple(activity.ops.on_device)
    if options.device is not None:
        if options.device not in devices:
            used = f"Choose from {', '.join(map(str, devices))}." if devices else "No device did; leave the flag out."
            raise UsageError(f"{info.path}: device {options.device} did no work in this capture. {used}")
        devices = (options.device,)
    low, high = options.window or (None, None)
    low, high = BEFORE_ALL if low is None else low, AFTER_ALL if high is None else high
    selection = Selection(low, high, devices, low)
    events = activity.ops.spans if len(activity.ops) else activity.ranges.spans
    chosen = selection.operations(activity) if len(activity.ops) else selection.touches(events)
    if len(events) and not chosen.any():
        raise UsageError(
            f"{info.path}: --window holds no work. The capture's work runs from "
            f"{exact_duration(int(events.start.min()))} "
            f"to {exact_duration(int(events.end.max()))}; choose a window inside that."
        )
    return selection


def on_devices(activity: Activity, owners: Owners, selection: Selection) -> Mask:
    """The owners that concern the selected devices. One that spans several keeps all its work."""
    ops = activity.ops
    if len(selection.devices) == len(ops.on_device):
        return np.ones(len(owners), bool)
    here = np.isin(ops.device, selection.devices)
    return owners.having(here) | (~owners.has_work & np.isin(owners.pid, np.unique(ops.pid[here])))


def within_phase(requests: Requests, selection: Selection, start: int, end: int) -> tuple[Requests, Selection]:
    """Confines every figure to a phase of the device's time, and to the host's work toward it."""
    requests = requests.where((requests.spans.end > start) & (requests.spans.start < end))
    requests = requests.where(requests.truncation != Truncation.OTHER_PHASE)
    host_low = int(requests.spans.start[requests.counted].min(initial=start))
    low, high = max(selection.low, start), min(selection.high, end)
    return requests, Selection(low, max(low, high), selection.devices, max(selection.host_low, min(host_low, start)))


def skip_first(
    activity: Activity, owners: Owners, requests: Requests, selection: Selection, skip: int, unit: str
) -> tuple[Requests, Selection]:
    """Drops the first whole requests, and starts every other figure where the next one starts."""
    if not skip:
        return requests, selection
    whole = np.flatnonzero(requests.counted)
    if skip >= len(whole):
        path = activity.trace.info.path
        raise UsageError(f"{path}: --skip {skip} leaves nothing of {counted(len(whole), unit)}. Skip fewer.")
    requests = requests.select(np.arange(whole[skip], len(requests)))
    own = owners.ops_of(requests.owners_of(np.ones(len(requests), bool), len(owners)))
    first = int(requests.spans.start[0])
    low = int(activity.ops.spans.start[own].min()) if own.any() else first
    return requests, replace(selection, low=max(selection.low, low), host_low=max(selection.low, first))
