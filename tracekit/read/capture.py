"""The one way in for a capture. To add a format, write its reader and list it in `FORMATS`."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tracekit.core.errors import InputError
from tracekit.options.values import Window
from tracekit.read.kineto.capture import read_trace
from tracekit.read.kineto.document import is_pytorch_trace
from tracekit.read.nsys.capture import read_capture
from tracekit.read.nsys.container import EXPORT_COMMAND, is_nsys_capture
from tracekit.read.unpack import first_chunk
from tracekit.trace.trace import Trace


class Format(NamedTuple):
    # Is given the file and the start of its unpacked content.
    recognises: Callable[[Path, bytes], bool]
    # Ends in `build_trace`. It may leave out what lies far from the window.
    read: Callable[[Path, Window | None], Trace]


FORMATS = (Format(is_nsys_capture, read_capture), Format(is_pytorch_trace, read_trace))


def open_capture(path: Path, window: Window | None = None) -> Trace:
    """Reads a capture, whose format is told from its content."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name the capture inside it.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is a pipe or a device. Save the capture to a file first.")
    head = first_chunk(path)
    if not head:
        raise InputError(f"{path}: the file is empty. Record or export it again.")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: this is a Git LFS pointer, not the capture. Fetch it with: git lfs pull")
    for known in FORMATS:
        if known.recognises(path, head):
            return known.read(path, window)
    if head.lstrip().startswith((b"{", b"<!doctype html")):
        raise InputError(
            f"{path}: this is JSON or a page, not a capture. Only diff, check, fleet, trend and study take a summary, "
            "saved with --json."
        )
    raise InputError(
        f"{path}: not an SQLite file, an Nsight Systems report or a PyTorch profiler trace. Make one with: "
        f"{EXPORT_COMMAND}"
    )
