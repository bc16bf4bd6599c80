"""Short names for many files, which tell them apart and show none of the user's own folders."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

# Longer than any number in a file's name.
_PADDED_DIGITS = 20


def natural_order(name: str) -> str:
    """A key by which rank2 comes before rank10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_PADDED_DIGITS), name)


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """For each path, its last part, or as many more of them as it takes to tell all apart."""
    parts = {path: Path(os.path.normpath(path)).parts for path in paths}
    distinct = len(set(parts.values()))
    depth = 1
    while len({own[-depth:] for own in parts.values()}) < distinct:
        depth += 1
    return {path: Path(*own[-depth:]).as_posix().lstrip("/") for path, own in parts.items()}
