"""Reads a PyTorch profiler trace into a `Trace`."""

from functools import partial
from pathlib import Path
from typing import Any

from tracekit.core.errors import InputError
from tracekit.core.units import counted
from tracekit.options.values import Window
from tracekit.read.kineto import device, host
from tracekit.read.kineto.document import Document, read_document
from tracekit.read.kineto.events import decode_events
from tracekit.read.kineto.frames import read_python_frames
from tracekit.read.kineto.recorder import TORCH_PROFILER
from tracekit.read.kineto.source import Source
from tracekit.schema.notices import Notice
from tracekit.trace.build import build_trace
from tracekit.trace.trace import CaptureInfo, Trace

# Stamps in this stretch, from 2001 to 2116, count from the Unix epoch.
_EPOCH_STAMPS_NS = range(10**18, 2**62)


def read_trace(path: Path, window: Window | None = None) -> Trace:
    """JSON has no index, so the whole file is read whatever the window."""
    document = read_document(path)
    by_kind, unreadable = decode_events(document.events)
    if not any(map(len, by_kind.values())):
        raise InputError(
            f"{path}: this is a Chrome trace, but it has no readable events of PyTorch's profiler. Record one with "
            "torch.profiler.profile, and save it with export_chrome_trace."
        )
    source = Source(by_kind)
    launches = device.Launches(source)
    if launches.are_ambiguous():
        raise InputError(
            f"{path}: it was merged from several processes' traces, and does not say whose each kernel is. Pass one "
            "rank's own trace, or the folder of them to: tracekit fleet"
        )
    operations = device.read_operations(source, launches)
    return build_trace(
        _info(path, document, source, unreadable),
        {
            "calls": host.read_calls(source),
            "devices": device.read_devices(document, source, operations["device"]),
            "operations": operations,
            "ranges": host.read_ranges(source),
            "python_frames": partial(read_python_frames, source),
            "overhead": partial(host.read_overhead, source),
            "synchronizations": partial(device.read_synchronizations, source, launches),
            "events": partial(device.read_event_records, source, launches),
            "collectives": partial(device.read_collectives, source, launches),
            "memory_events": partial(device.read_memory_events, source),
        },
    )


def _info(path: Path, document: Document, source: Source, unreadable: int) -> CaptureInfo:
    distributed = document.distributed if isinstance(document.distributed, dict) else {}
    starts = (source.origin_ns, source.origin_ns + (_whole(document.base_time_ns) or 0))
    message = f"Left out {counted(unreadable, 'event')} that the profiler cannot have written so."
    return CaptureInfo(
        str(path),
        0,
        0,
        driver_version=_driver_version(document),
        start_epoch_ns=next((start for start in starts if start in _EPOCH_STAMPS_NS), None),
        simulated=document.tracekit_simulated is True,
        duration_ns=int(source.spans(source["recording"])["end_ns"].max(initial=0)) or None,
        notices=(Notice("damaged_records", message),) if unreadable else (),
        recorder=TORCH_PROFILER,
        rank=_whole(distributed.get("rank")),
        world_size=_whole(distributed.get("world_size")),
    )


def _whole(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**63 else None


def _driver_version(document: Document) -> str | None:
    """A trace gives only the version of the API that the driver supports: 12090 is CUDA 12.9, and 60443483 HIP 6.4."""
    if cuda := _whole(document.cuda_driver_version):
        return f"CUDA {cuda // 1000}.{cuda % 1000 // 10}"
    if hip := _whole(document.hip_driver_version):
        return f"HIP {hip // 10**7}.{hip // 10**5 % 100}"
    return None
