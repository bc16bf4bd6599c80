"""What ran on the GPUs, and what the trace says about them."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints, distinct, take
from tracekit.core.columns import coded, concatenate, null_of
from tracekit.core.lookup import PairLookup
from tracekit.read.kineto.document import Document
from tracekit.read.kineto.events import NULL, Events
from tracekit.read.kineto.source import Source, counts, ids, parsed, texts
from tracekit.schema.vocabulary import Kind, Memory, Record
from tracekit.trace.copies import UNKNOWN_DIRECTION, copy_kinds, copy_name
from tracekit.trace.tables import Columns

# "Memcpy HtoD (Pageable -> Device)", or "CopyHostToDevice" from older ROCm.
_DIRECTION = re.compile(r"\b([HDAP])to([HDAP])\b|\bCopy([HD])[a-z]+To([HD])[a-z]+")
_PLACES = {"H": "host", "D": "device", "A": "array", "P": "peer"}
_MEMORY = re.compile(r"\((?:([\w ]+) -> )?([\w ]+)\)")
# These two count a kernel's grid in threads, where all others count it in blocks.
_GRID_IN_THREADS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")
# By the start of PyTorch's name for a type, in lower case.
_ELEMENT_BYTES = {
    "complexdouble": 16,
    "complexfloat": 8,
    "double": 8,
    "long": 8,
    "float8": 1,
    "float4": 1,
    "float": 4,
    "int": 4,
    "half": 2,
    "bfloat16": 2,
    "short": 2,
    "byte": 1,
    "char": 1,
    "bool": 1,
}
_FACTS = {"sm_count": "numSms", "memory_bytes": "totalGlobalMem"}
# ROCm fills these in too, but their meaning there is not NVIDIA's.
_NVIDIA_FACTS = {
    "compute_major": "computeMajor",
    "compute_minor": "computeMinor",
    "registers_per_sm": "regsPerMultiprocessor",
    "shared_bytes_per_sm": "sharedMemPerMultiprocessor",
    "warps_per_sm": "maxThreadsPerMultiprocessor",
}
_THREADS_PER_WARP = 32
_THREADS_PER_WAVEFRONT = 64
# Larger facts are garbage, and would overflow later.
_MOST_FACT = 2**50
_GPU_MEMORY = 1


class Launches:
    """Finds the call that has a correlation id. A device event says no more than that about its process."""

    def __init__(self, source: Source) -> None:
        self._source, self._calls = source, source["calls"]
        self._correlation = self._calls["correlation"]
        self._lookup = PairLookup(np.zeros(len(self._calls), np.int8), self._correlation)
        self._pid = source.threads(self._calls)["pid"]

    def rows(self, correlation: Ints) -> Ints:
        return np.where(correlation == NULL, -1, self._lookup.find(np.zeros(len(correlation), np.int8), correlation))

    def pids(self, correlation: Ints) -> Ints:
        return take(self._pid, self.rows(correlation), self._source.pid)

    def are_ambiguous(self) -> bool:
        """True if two processes use one id, as in a file that was merged from several ranks' traces."""
        return bool(np.any((self.pids(self._correlation) != self._pid) & (self._correlation != NULL)))

    def named(self, correlation: Ints, names: tuple[str, ...]) -> Ints:
        """Which of these were launched by a call with one of the names."""
        listed = np.array([name in names for name in self._calls.values("name")], bool)
        return take(listed[self._calls["name"]], self.rows(correlation), False)


def read_operations(source: Source, launches: Launches) -> Columns:
    parts = []
    names: list[str | None] = []
    for kind, record, describe in (
        ("kernels", Record.KERNEL, _kernels),
        ("copies", Record.COPY, _copies),
        ("memsets", Record.MEMSET, _memsets),
    ):
        events = source[kind]
        columns, own_names = describe(events, launches)
        common = {"name": events["name"] + len(names), "record": np.full(len(events), record, np.int8)}
        parts.append(source.spans(events) | _on_stream(events, launches) | common | columns)
        names += own_names
    table = concatenate(parts)
    choices = {"record": Record, "kind": Kind, "source": Memory, "destination": Memory}
    table |= {name: coded(table[name], labelled.labels()) for name, labelled in choices.items()}
    return table | {"name": coded(table["name"], names)}


def _on_stream(events: Events, launches: Launches) -> Columns:
    return {
        "pid": launches.pids(events["correlation"]),
        "device": counts(events["device"]),
        "stream": ids(events["stream"]),
        "correlation": events["correlation"],
    }


def _kernels(events: Events, launches: Launches) -> tuple[Columns, list[str | None]]:
    columns = {
        "kind": np.full(len(events), Kind.KERNEL, np.int8),
        "registers": counts(events["registers"]),
        "shared_bytes": counts(events["shared_bytes"]),
    }
    in_threads = launches.named(events["correlation"], _GRID_IN_THREADS)
    for axis, grid, block in zip("xyz", _dimensions(events, "grid"), _dimensions(events, "block"), strict=True):
        rows = np.flatnonzero(in_threads & (grid > 0) & (block > 0))
        grid[rows] = -(-grid[rows] // block[rows])
        columns |= {f"grid_{axis}": grid, f"block_{axis}": block}
    return columns, events.values("name")


def _dimensions(events: Events, column: str) -> list[Ints]:
    """The x, y and z of each kernel's grid or block."""

    def sizes(given: Any) -> list[int]:
        sound = isinstance(given, list) and len(given) == 3
        sound = sound and all(isinstance(size, int | float) and 1 <= size < 2**31 for size in given)
        return given if sound else [null_of(np.int32)] * 3

    known = np.array([sizes(parsed(text)) for text in events.values(column)], np.int32).reshape(-1, 3)
    return [axis[events[column]] for axis in known.T]


def _copies(events: Events, launches: Launches) -> tuple[Columns, list[str | None]]:
    directions = [_direction(name or "") for name in events.values("name")]
    source, destination = _memories(events)
    columns = {
        "kind": copy_kinds(directions, events["name"], source, destination),
        "source": source,
        "destination": destination,
        "bytes": ids(events["bytes"]),
    }
    return columns, [copy_name(direction) for direction in directions]


def _memsets(events: Events, launches: Launches) -> tuple[Columns, list[str | None]]:
    columns = {
        "kind": np.full(len(events), Kind.DEVICE_MEMORY, np.int8),
        "destination": _memories(events)[1],
        "bytes": ids(events["bytes"]),
    }
    return columns, ["memset" for _ in events.values("name")]


def _direction(name: str) -> str:
    match = _DIRECTION.search(name)
    return " to ".join(_PLACES[letter] for letter in match.groups() if letter) if match else UNKNOWN_DIRECTION


def _memories(events: Events) -> tuple[Ints, Ints]:
    """The `Memory` that each event reads and writes. ROCm says only "Host", which may be pinned or pageable."""

    def ends(name: str) -> list[Memory]:
        match = _MEMORY.search(name)
        words = match.groups("") if match else ("", "")
        return [Memory.__members__.get(word.upper().replace(" ", "_"), Memory.UNKNOWN) for word in words]

    known = np.array([ends(name or "") for name in events.values("name")], np.int8).reshape(-1, 2)
    return known[:, 0][events["name"]], known[:, 1][events["name"]]


def read_synchronizations(source: Source, launches: Launches) -> Columns:
    events = source["syncs"]
    return source.spans(events) | _on_stream(events, launches) | {"event": ids(events["event"])}


def read_event_records(source: Source, launches: Launches) -> Columns:
    """A trace has no rows for these, but each wait names the call that recorded its event, and that call's stream."""
    waits = source["syncs"]
    rows = np.flatnonzero((ids(waits["recorded_by"]) != NULL) & (ids(waits["recorded_on"]) != NULL))
    correlation, first = np.unique(waits["recorded_by"][rows], return_index=True)
    rows = rows[first]
    return {
        "pid": launches.pids(correlation),
        "device": counts(waits["device"][rows]),
        "stream": waits["recorded_on"][rows],
        "correlation": correlation,
        "event": ids(waits["event"][rows]),
    }


def read_collectives(source: Source, launches: Launches) -> Columns:
    events = source["collectives"]
    sizes = [_element_bytes(str(parsed(text)).lower()) for text in events.values("element_type")]
    element_bytes = np.array(sizes, np.int64)[events["element_type"]]
    elements = np.maximum(events["elements_in"], events["elements_out"])
    return {
        "pid": launches.pids(events["correlation"]),
        "correlation": events["correlation"],
        "name": texts(events, "collective", _json_text),
        "group": texts(events, "group", _json_text),
        "group_size": counts(events["group_size"]),
        "bytes": np.where((elements >= 0) & (element_bytes > 0), elements * element_bytes, NULL),
    }


def _element_bytes(type_name: str) -> int:
    return next((size for start, size in _ELEMENT_BYTES.items() if type_name.startswith(start)), 0)


def _json_text(text: bytes) -> str | None:
    value = parsed(text)
    return str(value) if isinstance(value, str | int) else None


def read_memory_events(source: Source) -> Columns:
    """The tensors that PyTorch's allocator hands out and takes back on a GPU."""
    events = source["memory"]
    rows = np.flatnonzero((events["device_type"] == _GPU_MEMORY) & (events["allocated_bytes"] != NULL))
    return {
        "time_ns": source.spans(events)["start_ns"][rows],
        "pid": source.threads(events)["pid"][rows],
        "device": counts(events["device_id"][rows]),
        "bytes": events["allocated_bytes"][rows],
        "memory": pa.repeat(Memory.DEVICE.label, len(rows)),
    }


def read_devices(document: Document, source: Source, in_use: Ints) -> Columns:
    """`in_use` is the device of each operation."""
    listed = (
        [entry for entry in document.devices if isinstance(entry, dict)] if isinstance(document.devices, list) else []
    )
    calls_hip = any((name or "").startswith("hip") for name in source["calls"].values("name"))
    on_amd = calls_hip or any(entry.get("warpSize") == _THREADS_PER_WAVEFRONT for entry in listed)
    on_amd = on_amd or document.hip_driver_version is not None
    described = {entry["id"]: _facts(entry, on_amd) for entry in listed if entry.get("id") in range(2**16)}
    # ROCm's events count the CPUs among the devices, unlike this list. It then helps only if all GPUs are alike.
    alike = described and all(facts == next(iter(described.values())) for facts in described.values())
    unlisted = next(iter(described.values())) if alike else _facts({}, on_amd)
    used = [device for device in distinct(in_use).tolist() if device >= 0]
    devices = dict.fromkeys(used, unlisted) | ({} if on_amd and used else described)
    return {"device": list(devices)} | {name: [facts[name] for facts in devices.values()] for name in unlisted}


def _facts(entry: dict[str, Any], on_amd: bool) -> dict[str, Any]:
    facts: dict[str, Any] = dict.fromkeys(_NVIDIA_FACTS)
    for ours, theirs in (_FACTS if on_amd else _FACTS | _NVIDIA_FACTS).items():
        value = entry.get(theirs)
        least = 0 if ours == "compute_minor" else 1
        facts[ours] = value if type(value) is int and least <= value < _MOST_FACT else None
    if facts["warps_per_sm"]:
        facts["warps_per_sm"] = facts["warps_per_sm"] // _THREADS_PER_WARP or None
    name = entry.get("name")
    vendor = "amd" if on_amd else "nvidia" if facts["compute_major"] else None
    return facts | {"name": name if name and isinstance(name, str) else None, "vendor": vendor}
