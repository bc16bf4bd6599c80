"""The time per unit of work of the ranges, kernels or kernel class that a budget names."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tracekit.compare.ledgers import kernel_times, unit_count
from tracekit.compare.operations import identity
from tracekit.compare.trust import why_kernels_are_hidden
from tracekit.schema.kernels import FoldedRange, RangeNode
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import KernelClass

# The tree writes # for each number in a name. A pattern that matches this in its place is meant for any number.
_ANY_NUMBER = "90817"
_NAMES_OFFERED = 5


class Undecided(Exception):
    """A budget cannot be judged. The message says why."""


class Reading(NamedTuple):
    """`note` says what was measured, where that is not the usual thing."""

    value: float
    note: str = ""


def _units(run: Summary, whose: str) -> float:
    if not (units := unit_count(run)):
        raise Undecided(f"{whose} holds no times by range or class. Save it again with this version of tracekit.")
    return units


def _range_time(run: Summary, pattern: str, whose: str) -> Reading:
    units = _units(run, whose)
    matches = list(_outermost_matches(run.range_tree, re.compile(pattern)))
    if not matches:
        names = list(dict.fromkeys(node.path[-1] for node in sorted(run.range_tree, key=lambda node: len(node.path))))
        raise Undecided(f"{whose} has no such range in its units of work. It has {_offer(names)}.")
    if kernel_ns := sum(match.kernel_ns for match in matches):
        return Reading(kernel_ns / units)
    return Reading(sum(match.host_ns for match in matches) / units, "It launches no kernel, so this is its host time.")


def _outermost_matches(tree: Sequence[RangeNode], pattern: re.Pattern[str]) -> Iterator[RangeNode | FoldedRange]:
    """A match holds the time of all below it, so those are skipped. The tree lists each node before its children."""
    covered: list[str] = []
    for node in tree:
        if covered and node.path[: len(covered)] == covered:
            continue
        label = node.path[-1]
        if pattern.search(label) or pattern.search(label.replace("#", _ANY_NUMBER)):
            covered = node.path
            yield node
        elif members := [member for member in node.folded if pattern.search(member.name)]:
            covered = node.path
            yield from members


def _kernel_time(run: Summary, pattern: str, whose: str) -> Reading:
    times = kernel_times(run)
    matches = [time for name, time in times.items() if re.search(pattern, name)]
    if not matches:
        names = list(dict.fromkeys(map(identity, times)))
        raise Undecided(f"{whose} lists no such kernel in its units of work. It has {_offer(names)}.")
    return Reading(sum(matches))


def _class_time(run: Summary, name: str, whose: str) -> Reading:
    units = _units(run, whose)
    if not run.devices:
        raise Undecided(f"{whose} has no GPU work.")
    if name != KernelClass.GRAPH.label and (reason := why_kernels_are_hidden(run)):
        raise Undecided(reason)
    return Reading(sum(timing.counted_ns for timing in run.kernels.classes if timing.name == name) / units)


def _offer(names: Sequence[str]) -> str:
    listed = ", ".join(names[:_NAMES_OFFERED]) or "none"
    return f"{listed} and more" if len(names) > _NAMES_OFFERED else listed


# By the budget's table. Each takes a run, the pattern or class, and what to call the run in a message.
NAMED_TIMES: dict[str, Callable[[Summary, str, str], Reading]] = {
    "range": _range_time,
    "kernel": _kernel_time,
    "kernel_class": _class_time,
}
