"""Pairs the kernels and copies of some runs with those of others."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tracekit.schema.summary import Summary
from tracekit.trace import kernel_names

# torch.compile numbers its kernels in order, so one more kernel renames all that follow it.
_COMPILER_NUMBER = re.compile(r"^(triton_\w+?)_\d+(?:d[\dde]*)?$")
# A history of runs repeats the same few hundred names.
_REMEMBERED_NAMES = 4096


@lru_cache(_REMEMBERED_NAMES)
def identity(name: str) -> str:
    """What stays of a kernel's name when only its parameters, template arguments or number change."""
    return _COMPILER_NUMBER.sub(r"\1", kernel_names.identity(name))


class Pairing(NamedTuple):
    """One operation, with all the `names` that it has in any run. `former_name` is the base's, if that has gone."""

    name: str
    kind: str
    names: list[str]
    former_name: str | None = None


def pair_operations(base: Sequence[Summary], new: Sequence[Summary]) -> list[Pairing]:
    """A name that only the base has, and one that only the new runs have, are one kernel if they share an identity."""
    before, after = _kinds_by_name(base), _kinds_by_name(new)
    gone, arrived = _only_in(before, after), _only_in(after, before)
    pairings = []
    for name, kind in (before | after).items():
        old_names, new_names = gone.get(identity(name), []), arrived.get(identity(name), [])
        if not old_names or not new_names or (name in before and name in after):
            pairings.append(Pairing(name, kind, [name]))
        elif name == new_names[0]:
            pairings.append(Pairing(name, kind, old_names + new_names, old_names[0]))
    return pairings


def _kinds_by_name(runs: Sequence[Summary]) -> dict[str, str]:
    return {operation.name: operation.kind for run in runs for operation in run.series.work.operations}


def _only_in(ours: dict[str, str], theirs: dict[str, str]) -> dict[str, list[str]]:
    """Our names that they lack, by identity."""
    grouped = defaultdict(list)
    for name in ours:
        if name not in theirs:
            grouped[identity(name)].append(name)
    return grouped
