"""Finds the files that names, folders and globs stand for, and tells captures from saved summaries."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from tracekit.core.errors import InputError
from tracekit.read.kineto.document import is_pytorch_trace
from tracekit.read.nsys.container import is_nsys_capture
from tracekit.read.unpack import first_chunk

_EXPORTS = (".sqlite", ".sqlite.gz", ".sqlite.zst")
_REPORTS = (".nsys-rep", ".qdrep")
_JSON = (".json", ".json.gz", ".json.zst")
# An opening brace, in any encoding.
_OBJECT = re.compile(rb"[\s\0\xef\xbb\xbf\xff\xfe]*\{")


def expand(patterns: Sequence[str], summaries: bool = False) -> list[str]:
    """The files, each once. With `summaries`, a folder that holds no capture stands for its JSON files."""
    found: list[Path] = []
    for pattern in patterns:
        # Path.glob cannot take an absolute pattern.
        matches = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        for path in map(Path, matches):
            if not path.is_dir():
                found.append(path)
            elif captures := _captures_in(path):
                found += captures
            elif summaries:
                found += sorted(path.glob("*.json"))
    return [str(path) for path in {path.resolve(): path for path in found}.values()]


def is_summary_file(path: Path) -> bool:
    """True for JSON that is no PyTorch trace. A pipe cannot be a capture, and can be read only once."""
    if not path.is_file():
        return path.exists()
    try:
        head = first_chunk(path)
    except InputError:
        head = b""
    if is_pytorch_trace(path, head):
        return False
    return path.name.lower().endswith(_JSON) or bool(_OBJECT.match(head))


def is_capture(path: Path) -> bool:
    """True for a readable file that holds a capture of any format."""
    try:
        head = first_chunk(path) if path.is_file() else b""
    except InputError:
        return False
    return bool(head) and (is_nsys_capture(path, head) or is_pytorch_trace(path, head))


def _captures_in(folder: Path) -> list[Path]:
    inside = sorted(folder.iterdir())

    def is_meant(path: Path) -> bool:
        if path.name.lower().endswith(_JSON):
            # A damaged trace must be reported, and not passed over.
            return ".trace.json" in path.name or (path.is_file() and not is_summary_file(path))
        # nsys leaves a report beside its export, and they are one capture.
        return path.name.endswith(_EXPORTS) or (path.suffix in _REPORTS and path.with_suffix(".sqlite") not in inside)

    return list(filter(is_meant, inside))
