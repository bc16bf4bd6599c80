"""Decides which sensors are charged, and for which of the capture's devices."""

import re
from typing import NamedTuple

import numpy as np

from tracekit.align.logs.logs import Track
from tracekit.analysis.device.device_time import DeviceTimeline
from tracekit.analysis.energy.meter import Meter
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, RunningTotal
from tracekit.schema.notices import Notice

# On the Jetson AGX Orin this rail is part of VIN_SYS_5V0.
_CONTAINED_RAILS = ("VDDQ_VDD2_1V8AO",)
_FOLLOWS, _CLEARLY_BETTER = 0.4, 0.25


class Circuit(NamedTuple):
    """Meters whose sum feeds some devices."""

    meters: list[Meter]
    devices: list[int]


def outermost(meters: list[Meter]) -> tuple[str, list[Meter]]:
    """The widest boundary that the logs measure, and the meters that add up to it without containing each other."""
    system, rails, gpus = ([one for one in meters if one.sensor.boundary == kind] for kind in ("system", "rail", "gpu"))
    if system:
        return "system", system
    if rails:
        supplies = [one for one in rails if one.sensor.id.endswith("_IN") or one.sensor.id == "VIN"]
        return "module", supplies or [one for one in rails if one.sensor.id not in _CONTAINED_RAILS]
    return "gpu", gpus


def _uuid(text: str | None) -> str | None:
    return text and text.lower().removeprefix("gpu-")


def _bus(text: str | None) -> tuple[int, ...] | None:
    """nsys writes a four-digit PCI domain, and nvidia-smi an eight-digit one."""
    parts = re.fullmatch(r"(?:([\da-f]+):)?([\da-f]+):([\da-f]+)\.(\d)", (text or "").lower())
    return tuple(int(part or "0", 16) for part in parts.groups()) if parts else None


def match_sensors(
    tracks: tuple[Track, ...], devices: dict[int, DeviceTimeline], overrides: dict[int, str], notices: list[Notice]
) -> tuple[str, list[Meter], list[Circuit]]:
    """The boundary, every meter, and the circuits that are charged."""
    models = {device.facts.get("name") for device in devices.values()}
    meters = [Meter(track, next(iter(models)) if len(models) == 1 else None) for track in tracks]
    by_id = {meter.sensor.id: meter for meter in meters}
    for sensor in overrides.values():
        if sensor not in by_id:
            raise UsageError(f"--sensor: no log has a sensor {sensor!r}. Choose from {', '.join(by_id)}.")
    boundary, charged = outermost(
        [by_id[sensor] for sensor in dict.fromkeys(overrides.values())]
        if devices and devices.keys() <= overrides.keys()
        else meters
    )
    if not devices or boundary != "gpu":
        return boundary, meters, [Circuit(charged, list(devices))]
    gpus = [meter for meter in meters if meter.sensor.boundary == "gpu"]
    fed: dict[str, list[int]] = {}
    for number, device in devices.items():
        meter = by_id[overrides[number]] if number in overrides else _match(device, gpus, len(devices) == 1, notices)
        if meter:
            fed.setdefault(meter.sensor.id, []).append(number)
        else:
            notices.append(
                Notice(
                    "device_without_sensor",
                    f"No sensor matches GPU {number}, so its energy is left out. Name one with --sensor {number}=ID.",
                )
            )
    if not fed:
        raise UsageError(
            f"{tracks[0].file}: none of its sensors ({', '.join(by_id)}) is a GPU that the capture used. Pair "
            "them with --sensor DEVICE=SENSOR."
        )
    return boundary, meters, [Circuit([by_id[sensor]], numbers) for sensor, numbers in fed.items()]


def _match(device: DeviceTimeline, gpus: list[Meter], alone: bool, notices: list[Notice]) -> Meter | None:
    facts, number = device.facts, device.device
    keys: list[tuple[object, list[object]]] = [
        (_uuid(facts.get("uuid")), [_uuid(one.sensor.uuid) for one in gpus]),
        (_bus(facts.get("bus_id")), [_bus(one.sensor.bus_id) for one in gpus]),
    ]
    comparable = [(own, theirs) for own, theirs in keys if own and any(theirs)]
    if comparable:
        own, theirs = comparable[0]
        found = next((meter for meter, key in zip(gpus, theirs, strict=True) if key == own), None)
        if not facts.get("ambiguous"):
            return found
    elif len(gpus) == 1 and alone:
        return gpus[0]
    else:
        found = next((meter for meter in gpus if meter.sensor.id == str(number)), None)
    how = "by an id that CUDA and the profiler read differently" if comparable else "by index alone"
    scores = [_follows(device, meter) for meter in gpus]
    best, own_score = int(np.argmax(scores)), scores[gpus.index(found)] if found else 0.0
    if alone and scores[best] > max(_FOLLOWS, own_score + _CLEARLY_BETTER):
        found, how = gpus[best], "because that is the sensor whose power follows its work"
    elif own_score > _FOLLOWS:
        how += ", and its power follows the work"
    if found:
        notices.append(
            Notice(
                "sensor_guessed",
                f"GPU {number} is paired with sensor {found.sensor.id} {how}. Override with --sensor {number}=ID.",
            )
        )
    return found


def _follows(device: DeviceTimeline, meter: Meter) -> float:
    """The correlation between the device's load and the sensor's power, a little beyond the work on both sides."""
    margin = max((device.end - device.start) // 4, 2 * meter.resolution_ns)
    edges = np.unique(meter.times[(meter.times >= device.start - margin) & (meter.times <= device.end + margin)])
    steps = Intervals(edges[:-1], edges[1:])
    load, watts = RunningTotal(device.busy).within(steps) / steps.lengths, meter.joules(steps) / steps.lengths
    varies = len(steps) > 3 and np.ptp(load) > 0.05 and np.ptp(watts) > 0.05 * watts.mean()
    return float(np.corrcoef(load, watts)[0, 1]) if varies else 0.0
