"""The one way in for a capture of any format."""

from pathlib import Path

from tracekit.options.options import Window
from tracekit.read.nsys.capture import read_capture
from tracekit.trace.trace import Trace


def open_capture(path: Path, window: Window | None = None) -> Trace:
    """Reads a capture. Of a large one, only the window and a margin around it may be kept."""
    return read_capture(path, window)
