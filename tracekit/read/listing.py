"""Finds the files that names, folders and globs stand for."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

_EXPORTS, _REPORTS = (".sqlite", ".sqlite.gz", ".sqlite.zst"), (".nsys-rep", ".qdrep")


def expand(patterns: Sequence[str], summaries: bool = False) -> list[str]:
    """With `summaries`, a folder that holds no capture stands for its JSON files."""
    found: list[Path] = []
    for pattern in patterns:
        # Path.glob cannot take an absolute pattern.
        matches = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
        for path in map(Path, matches):
            found += (_captures_in(path) or sorted(path.glob("*.json")) * summaries) if path.is_dir() else [path]
    return [str(path) for path in {path.resolve(): path for path in found}.values()]


def is_summary_file(path: Path) -> bool:
    """By name, or by its first byte in any encoding. A pipe cannot be a capture, and can be read only once."""
    if path.name.lower().endswith((".json", ".json.gz", ".json.zst")) or not path.is_file():
        return path.exists()
    try:
        with path.open("rb") as file:
            return bool(re.match(rb"[\s\0\xef\xbb\xbf\xff\xfe]*\{", file.read(64)))
    except OSError:
        return False


def _captures_in(folder: Path) -> list[Path]:
    inside = sorted(one for one in folder.iterdir() if one.name.endswith(_EXPORTS + _REPORTS))
    # nsys leaves a report beside its export, and they are one capture.
    return [one for one in inside if one.suffix not in _REPORTS or one.with_suffix(".sqlite") not in inside]
