"""Names the ranges, kernel classes, kernels and places on the host whose time differs between two sets of runs."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from tracekit.compare.ledgers import Ledger, Ledgers, NamePath, wrappers
from tracekit.schema.diff import Moved, MovedKind

_MOST_OF_A_KIND = 5
# A move of less than this share of a unit's time explains nothing that a gate could notice.
_LEAST_SHARE_OF_UNIT = 0.001
# Nor does one that is this small beside the largest.
_LEAST_SHARE_OF_LARGEST = 0.03
# A range whose move is within this share of its parent's only repeats it.
_SAME_MOVE = 0.1

_KIND_OF_LEDGER: dict[str, MovedKind] = {
    "ranges": "range",
    "classes": "class",
    "kernels": "kernel",
    "host_sites": "host",
    "host_details": "host",
}
# A kernel's time is the profiler's own figure. Every other ledger is worked out, so it changes with the method.
_SAME_IN_EVERY_METHOD = ("kernels",)


def what_moved(base: Sequence[Ledgers], new: Sequence[Ledgers]) -> list[Moved]:
    """The moves that are worth naming, largest first."""
    one_method = len({run.method for run in (*base, *new)}) == 1
    comparable = _KIND_OF_LEDGER if one_method else _SAME_IN_EVERY_METHOD
    found = [move for ledger in comparable for move in _moves_in(ledger, base, new)]
    found.sort(key=lambda move: (-abs(move.difference_ns), move.kind, move.name))
    largest = abs(found[0].difference_ns) if found else 0
    least = max(_LEAST_SHARE_OF_UNIT * fmean(run.unit_ns for run in base), _LEAST_SHARE_OF_LARGEST * largest)
    kept: list[Moved] = []
    for move in found:
        of_its_kind = [(other.name, other.path) for other in kept if other.kind == move.kind]
        is_new = (move.name, move.path) not in of_its_kind
        if abs(move.difference_ns) >= least and is_new and len(of_its_kind) < _MOST_OF_A_KIND:
            kept.append(move)
    return kept


def _moves_in(ledger: str, base: Sequence[Ledgers], new: Sequence[Ledgers]) -> Iterator[Moved]:
    before, after = ([getattr(run, ledger) for run in side] for side in (base, new))
    if None in before or None in after:
        return
    kind = _KIND_OF_LEDGER[ledger]
    paths = dict.fromkeys(path for run in (*before, *after) for path in run.times)
    differences = {path: round(_least_difference(path, before, after)) for path in paths}
    repeating = _repeating(differences, wrappers(after[0].times))
    for path, difference in differences.items():
        if difference and path not in repeating:
            yield Moved(kind, path[-1], difference, list(path) if kind == "range" else [])


def _least_difference(path: NamePath, before: Sequence[Ledger], after: Sequence[Ledger]) -> float:
    """A name that a run leaves unlisted may have any time up to a bound. This is the move that is certain."""
    old_least, old_most = _bounds(path, before)
    new_least, new_most = _bounds(path, after)
    return max(new_least - old_most, 0) + min(new_most - old_least, 0)


def _bounds(path: NamePath, side: Sequence[Ledger]) -> tuple[float, float]:
    least = fmean([run.times.get(path, 0) for run in side])
    most = fmean([run.times.get(path, run.unlisted_ns) for run in side])
    return least, most


def _repeating(differences: dict[NamePath, int], around_all: set[NamePath]) -> set[NamePath]:
    """In a chain of ranges that all moved alike, those that add nothing.

    Of step > forward > Block > linear > addmm, the step is around everything, and the two ends of the rest stay.
    """
    like_parent = {
        path
        for path, difference in differences.items()
        if (parent := differences.get(path[:-1])) and abs(difference - parent) <= _SAME_MOVE * abs(parent)
    }
    parents = {path[:-1] for path in like_parent}
    middles = {path for path in parents & like_parent if path[:-1] not in around_all}
    return middles | (around_all & {path[:-1] for path, difference in differences.items() if difference})
