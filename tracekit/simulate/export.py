"""Writes a simulated recording in the schema of `nsys export --type sqlite`, labelled as simulated."""

import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from tracekit.schema.vocabulary import Kind
from tracekit.simulate.recording import Call, Operation, Range, Recording, Wait

START_EPOCH_NS = 1_767_225_600 * 10**9
_CUPTI = "CUPTI_ACTIVITY_KIND_"
_NO_ID = 0xFFFFFFFF
_ON_DEVICE = "start end deviceId contextId streamId correlationId globalPid"
_TEXT_COLUMNS = {"name", "label", "text", "jsonText", "uuid", "busLocation", "utcTime", "localTime"}
# The numbers that nsys gives to kinds of memory, of copy and of NVTX range.
_PAGEABLE = 0
_PINNED = 1
_DEVICE = 2
_UNKNOWN = 7
_MIGRATION_IN = 11
_PUSH_POP = 59
_START_END = 60
_COPY_KINDS = {Kind.TRANSFER_IN: 1, Kind.TRANSFER_OUT: 2, Kind.DEVICE_MEMORY: 8, Kind.COMMUNICATION: 10}
_COPY_LABELS = {
    1: ("HTOD", "Host-to-Device"),
    2: ("DTOH", "Device-to-Host"),
    8: ("DTOD", "Device-to-Device"),
    10: ("PTOP", "Peer-to-Peer"),
    11: ("UVM_HTOD", "Unified Host-to-Device"),
}


def write_capture(recording: Recording, path: Path) -> None:
    """`path` must not exist yet."""
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous = OFF")
        writer = _Writer(recording, database)
        writer.target()
        writer.device_work()
        writer.host_work()
        writer.table("StringIds", "id value", ((number, text) for text, number in writer.strings.items()), always=True)


def capture_bytes(recording: Recording) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        write_capture(recording, path := Path(scratch, "capture.sqlite"))
        return path.read_bytes()


def _global_id(pid: int, tid: int = 0) -> int:
    return 1 << 48 | pid << 24 | tid


def _on_device(op: Operation) -> tuple[int, ...]:
    return op.start, op.end, op.device, 1, op.stream, op.correlation, _global_id(op.pid)


def _copy_columns(op: Operation) -> tuple[int, int, int]:
    """Copy kind, and the kinds of memory at its source and destination."""
    if op.record == "migration":
        return _MIGRATION_IN, _UNKNOWN, _UNKNOWN
    host = _PAGEABLE if op.pageable else _PINNED
    return (
        _COPY_KINDS[op.kind],
        host if op.kind == Kind.TRANSFER_IN else _DEVICE,
        host if op.kind == Kind.TRANSFER_OUT else _DEVICE,
    )


def _wait_row(wait: Wait) -> tuple[int, ...]:
    call = wait.call
    where = wait.device, 1, wait.stream or _NO_ID
    return call.start, call.end, *where, call.correlation, _global_id(call.pid), wait.type, wait.event or _NO_ID


def _range_row(number: int, made: Range) -> tuple[Any, ...]:
    """A row of NVTX_EVENTS. It has no category, colour, registered text or JSON."""
    event_type = _PUSH_POP if made.pushed else _START_END
    range_id = None if made.pushed else number
    ending_thread = None if made.end_tid in (None, made.tid) else _global_id(made.pid, made.end_tid or 0)
    threads = _global_id(made.pid, made.tid), ending_thread
    return made.start, made.end, event_type, made.name, *threads, made.payload, 0, range_id, None, None, None, None


class _Writer:
    def __init__(self, recording: Recording, database: sqlite3.Connection) -> None:
        self._recording, self._database = recording, database
        self.strings: dict[str, int] = {}

    def table(self, name: str, columns: str, rows: Iterable[tuple[Any, ...]], always: bool = False) -> None:
        """Like nsys, leaves out a table that has no rows."""
        listed = list(rows)
        if listed or always:
            texts = _TEXT_COLUMNS | {"value"} if "name value" in columns or name == "StringIds" else _TEXT_COLUMNS
            types = {column: "TEXT" if column in texts else "INTEGER" for column in columns.split()}
            if name == "StringIds":
                types["id"] += " PRIMARY KEY"
            declared = ", ".join(f'"{column}" {kind}' for column, kind in types.items())
            with self._database:
                self._database.execute(f"CREATE TABLE {name} ({declared})")
                self._database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(types))})", listed)

    def _string(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings))

    def _on_host(self, call: Call) -> tuple[int, ...]:
        return call.start, call.end, _global_id(call.pid, call.tid), self._string(call.name)

    def target(self) -> None:
        recording = self._recording
        version = {"": "3.24.8", "_MAJOR": "3", "_MINOR": "24", "_MICRO": "8"}
        metadata = [(f"EXPORT_SCHEMA_VERSION{part}", value) for part, value in version.items()]
        self.table("META_DATA_EXPORT", "name value", [*metadata, ("TRACEKIT_SIMULATED", "true")])
        ends = [
            event.end or 0 for events in (recording.calls, recording.operations, recording.ranges) for event in events
        ]
        duration = max(ends, default=0) + 1_000_000
        self.table("ANALYSIS_DETAILS", "globalVid duration startTime stopTime", [(1 << 48, duration, 0, duration)])
        start = (START_EPOCH_NS, "2026-01-01T00:00:00", "2026-01-01T00:00:00")
        self.table("TARGET_INFO_SESSION_START_TIME", "utcEpochNs utcTime localTime", [start])
        limits = (80, 900 * 10**9, 32 * 10**9, 64, 32, 65536, 98304, 7, recording.copy_engines)
        self.table(
            "TARGET_INFO_GPU",
            "vmId id name busLocation uuid smCount memoryBandwidth totalMemory maxWarpsPerSm maxBlocksPerSm "
            "maxRegistersPerSm maxShmemPerSm computeMajor asyncEngines",
            (
                (
                    1 << 48,
                    device,
                    "Simulated GPU",
                    f"0000:{device + 1:02x}:00.0",
                    f"00000000-0000-0000-0000-{device + 1:012x}",
                    *limits,
                )
                for device in sorted({device for _, device, _, _ in recording.streams})
            ),
        )
        streams = ((stream, pid, 1, flag) for pid, _, stream, flag in recording.streams)
        self.table("TARGET_INFO_CUDA_STREAM", "streamId processId contextId flag", streams)
        labels = ((kind, f"CUDA_MEMCPY_KIND_{name}", label) for kind, (name, label) in _COPY_LABELS.items())
        self.table("ENUM_CUDA_MEMCPY_OPER", "id name label", labels)

    def device_work(self) -> None:
        def of(*records: str) -> list[Operation]:
            return [op for op in self._recording.operations if op.record in records]

        self.table(
            _CUPTI + "KERNEL",
            f"{_ON_DEVICE} demangledName shortName mangledName gridX gridY gridZ blockX blockY blockZ "
            "registersPerThread staticSharedMemory dynamicSharedMemory",
            (
                (*_on_device(op), *[self._string(op.name)] * 3, op.blocks, 1, 1, op.threads, 1, 1, 32, 0, 0)
                for op in of("kernel")
            ),
        )
        copies = ((*_on_device(op), op.size, *_copy_columns(op)) for op in of("copy", "migration"))
        self.table(_CUPTI + "MEMCPY", f"{_ON_DEVICE} bytes copyKind srcKind dstKind", copies)
        self.table(
            _CUPTI + "MEMSET",
            f"{_ON_DEVICE} bytes value memKind",
            ((*_on_device(op), op.size, 0, _DEVICE) for op in of("memset")),
        )
        self.table(
            _CUPTI + "GRAPH_TRACE",
            f"{_ON_DEVICE} graphId graphExecId",
            ((*_on_device(op), 1, 2) for op in of("graph")),
        )
        self.table(
            _CUPTI + "SYNCHRONIZATION",
            f"{_ON_DEVICE} syncType eventId",
            map(_wait_row, self._recording.waits),
        )
        events = (
            (device, 1, stream, call.correlation, _global_id(call.pid), event)
            for call, device, stream, event in self._recording.events
        )
        self.table(_CUPTI + "CUDA_EVENT", "deviceId contextId streamId correlationId globalPid eventId", events)
        self.table(
            "CUDA_GPU_MEMORY_USAGE_EVENTS",
            "start globalPid deviceId bytes memKind memoryOperationType correlationId",
            (
                (call.end, _global_id(call.pid), 0, abs(size), _DEVICE, int(size < 0), call.correlation)
                for call, size in self._recording.allocations
            ),
        )

    def host_work(self) -> None:
        recording = self._recording
        on_host = "start end globalTid nameId"
        calls = ((*self._on_host(call), 0, call.correlation, call.result) for call in recording.calls)
        self.table(_CUPTI + "RUNTIME", f"{on_host} eventClass correlationId returnValue", calls)
        self.table("OSRT_API", on_host, map(self._on_host, recording.os_calls))
        self.table(_CUPTI + "OVERHEAD", on_host, map(self._on_host, recording.overhead))
        self.table(
            "NVTX_EVENTS",
            "start end eventType text globalTid endGlobalTid uint64Value "
            "domainId rangeId category color textId jsonText",
            (_range_row(number, made) for number, made in enumerate(recording.ranges, 1)),
        )
        samples = list(enumerate(recording.samples, 1))
        rows = ((number, sample.time, _global_id(sample.pid, sample.tid), 1) for number, sample in samples)
        self.table("COMPOSITE_EVENTS", "id start globalTid cpuCycles", rows)
        frames = (
            (number, self._string(sample.function), self._string("simulated.so"), 0) for number, sample in samples
        )
        self.table("SAMPLING_CALLCHAINS", "id symbol module stackDepth", frames)
