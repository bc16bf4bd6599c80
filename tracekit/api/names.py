"""Short names for many files, which tell them apart and show none of the user's own folders."""

import itertools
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
    """Each path without the folder that all share.

    Paths that share too little to hide the home folder keep only as many last parts as it takes to tell them apart.
    """
    parts = {path: Path(os.path.normpath(Path(path).absolute())).parts for path in paths}
    levels = zip(*(own[:-1] for own in parts.values()), strict=False)
    shared = [names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels)]
    if len(shared) > 1 and Path(*shared) not in Path.home().parents:
        return {path: Path(*own[len(shared) :]).as_posix() for path, own in parts.items()}
    distinct = len(set(parts.values()))
    depth = 1
    while len({own[-depth:] for own in parts.values()}) < distinct:
        depth += 1
    return {path: Path(*own[-depth:]).as_posix().lstrip("/") for path, own in parts.items()}
