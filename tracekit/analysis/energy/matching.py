"""Decides which sensors are charged, and for which of the capture's devices."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.align.logs.logs import Track
from tracekit.analysis.device.device_time import DeviceTimeline
from tracekit.analysis.energy.meter import Meter
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, RunningTotal
from tracekit.schema.energy import Boundary
from tracekit.schema.notices import Notice

# On the Jetson AGX Orin this rail is part of VIN_SYS_5V0.
_CONTAINED_RAILS = ("VDDQ_VDD2_1V8AO",)
# A sensor follows a GPU's work from this correlation on, and beats the GPU's own index by this much more.
_FOLLOWS = 0.4
_CLEARLY_BETTER = 0.25
# A correlation needs this many steps, and a load and a power that vary by this share.
_LEAST_STEPS = 4
_LEAST_VARIATION = 0.05
# It also looks at this share of the work's length before and after it, where the power should be low.
_MARGIN_SHARE = 0.25


class Circuit(NamedTuple):
    """Meters whose sum feeds some devices."""

    meters: list[Meter]
    devices: list[int]

    @property
    def part(self) -> str:
        """`host` for the CPU and its memory. Whatever holds a GPU is `gpu`."""
        return "host" if self.meters[0].sensor.boundary == "host" else "gpu"


def _within(meters: list[Meter], boundary: str) -> list[Meter]:
    return [meter for meter in meters if meter.sensor.boundary == boundary]


def _credible(meters: list[Meter]) -> list[Meter]:
    """The meters less the dead ones, unless there is no other."""
    return [meter for meter in meters if meter.track.credible] or meters


def match_sensors(
    tracks: tuple[Track, ...],
    devices: dict[int, DeviceTimeline],
    overrides: dict[int, str],
    only_gpu: int | None,
    notices: list[Notice],
) -> tuple[Boundary, list[Meter], list[Circuit]]:
    """The boundary, every meter, and the circuits that are charged.

    A system contains its modules, and a module its GPU and CPU. GPUs and the host add.
    """
    models = {device.facts.get("name") for device in devices.values()}
    meters = [Meter(track, next(iter(models)) if len(models) == 1 else None) for track in tracks]
    offered = _offered(meters, devices, overrides, only_gpu)
    live = _credible(offered)
    if system := _within(live, "system"):
        return "system", meters, [Circuit(system, list(devices))]
    if module := _within(live, "module") or _outermost_rails(_within(live, "rail")):
        return "module", meters, [Circuit(module, list(devices))]

    gpus = _within(offered, "gpu") or _within(offered, "unknown")
    circuits = _paired(meters, gpus, devices, overrides, notices) if gpus and devices else [Circuit(gpus, [])]
    circuits.append(Circuit(_within(offered, "host"), list(devices)))
    charged = _credible([meter for circuit in circuits for meter in circuit.meters])
    circuits = [
        Circuit(kept, circuit.devices)
        for circuit in circuits
        if (kept := [meter for meter in circuit.meters if meter in charged])
    ]
    notices += _doubts(offered, charged)
    return _boundary_of(charged), meters, circuits


def _offered(
    meters: list[Meter], devices: dict[int, DeviceTimeline], overrides: dict[int, str], only_gpu: int | None
) -> list[Meter]:
    """The meters that `--sensor` and `--device` leave to choose from. The host's always stay."""
    ids = [meter.sensor.id for meter in meters]
    for sensor in overrides.values():
        if sensor not in ids:
            raise UsageError(f"--sensor: no log has a sensor {sensor!r}. Choose from {', '.join(ids)}.")
    if only_gpu is not None and str(only_gpu) not in ids:
        raise UsageError(f"--device: no log has a GPU {only_gpu}. Choose from {', '.join(ids)}.")
    if only_gpu is not None:
        named = {str(only_gpu)}
    elif devices and devices.keys() <= overrides.keys():
        named = set(overrides.values())
    else:
        return meters
    return [meter for meter in meters if meter.sensor.id in named or meter.sensor.boundary == "host"]


def _outermost_rails(rails: list[Meter]) -> list[Meter]:
    """The rails that add up to a module without containing each other."""
    supplies = [rail for rail in rails if rail.sensor.id.endswith("_IN") or rail.sensor.id == "VIN"]
    return supplies or [rail for rail in rails if rail.sensor.id not in _CONTAINED_RAILS]


def _boundary_of(charged: list[Meter]) -> Boundary:
    kinds = {meter.sensor.boundary for meter in charged}
    if "host" in kinds:
        return "host" if kinds == {"host"} else "gpu_and_host"
    return "gpu" if "gpu" in kinds else "unknown"


def _doubts(offered: list[Meter], charged: list[Meter]) -> Iterator[Notice]:
    """What was assumed of logs that do not say what they measure, beside others that do."""
    for file in dict.fromkeys(meter.track.file for meter in _within(offered, "unknown")):
        if _within(offered, "gpu") and not _within(charged, "unknown"):
            choice = "it may contain the GPUs, and is left out"
        elif _within(charged, "host"):
            choice = "it is taken as a GPU's, and added to the host's"
        else:
            continue
        yield Notice(
            "sensor_guessed",
            f"{file} does not say what it measures, so {choice}. State it with --boundary {file}=gpu, host or system.",
        )


def _paired(
    meters: list[Meter],
    gpus: list[Meter],
    devices: dict[int, DeviceTimeline],
    overrides: dict[int, str],
    notices: list[Notice],
) -> list[Circuit]:
    """A circuit for each sensor that feeds one of the capture's GPUs."""
    by_id = {meter.sensor.id: meter for meter in meters}
    fed: dict[Meter, list[int]] = {}
    for number, device in devices.items():
        meter = by_id[overrides[number]] if number in overrides else _match(device, gpus, len(devices) == 1, notices)
        if meter:
            fed.setdefault(meter, []).append(number)
        else:
            message = f"No sensor matches GPU {number}, so its energy is left out. Name one with --sensor {number}=ID."
            notices.append(Notice("device_without_sensor", message))
    if not fed:
        raise UsageError(
            f"{gpus[0].track.file}: none of its sensors ({', '.join(by_id)}) is a GPU that the capture used. Pair "
            "them with --sensor DEVICE=SENSOR."
        )
    # A sensor that the user paired with a GPU may be one of the host's, and must not count twice.
    return [Circuit([meter], numbers) for meter, numbers in fed.items() if meter.sensor.boundary != "host"]


def _uuid(text: str | None) -> str | None:
    return text and text.lower().removeprefix("gpu-")


def _bus(text: str | None) -> tuple[int, ...] | None:
    """nsys writes a four-digit PCI domain, and nvidia-smi an eight-digit one."""
    parts = re.fullmatch(r"(?:([\da-f]+):)?([\da-f]+):([\da-f]+)\.(\d)", (text or "").lower())
    return tuple(int(part or "0", 16) for part in parts.groups()) if parts else None


def _match(device: DeviceTimeline, gpus: list[Meter], alone: bool, notices: list[Notice]) -> Meter | None:
    facts, number = device.facts, device.device
    keys: list[tuple[object, list[object]]] = [
        (_uuid(facts.get("uuid")), [_uuid(meter.sensor.uuid) for meter in gpus]),
        (_bus(facts.get("bus_id")), [_bus(meter.sensor.bus_id) for meter in gpus]),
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
    best = int(np.argmax(scores))
    own_score = scores[gpus.index(found)] if found else 0.0
    if alone and scores[best] > max(_FOLLOWS, own_score + _CLEARLY_BETTER):
        found = gpus[best]
        how = "because that is the sensor whose power follows its work"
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
    margin = max(int(_MARGIN_SHARE * (device.end - device.start)), 2 * meter.resolution_ns)
    edges = np.unique(meter.times[(meter.times >= device.start - margin) & (meter.times <= device.end + margin)])
    steps = Intervals(edges[:-1], edges[1:])
    if len(steps) < _LEAST_STEPS:
        return 0.0
    load = RunningTotal(device.busy).within(steps) / steps.lengths
    watts = meter.joules(steps) / steps.lengths
    varies = np.ptp(load) > _LEAST_VARIATION and np.ptp(watts) > _LEAST_VARIATION * watts.mean()
    return float(np.corrcoef(load, watts)[0, 1]) if varies else 0.0
