"""What moved between two sets of runs, in words and as a table."""

from collections.abc import Iterator, Sequence

from tracekit.core.units import signed_duration
from tracekit.render.document import Cell, Listing, Statement
from tracekit.schema.diff import Moved
from tracekit.schema.kernels import PATH_SEPARATOR

_KIND_WORDS = {"range": "range", "class": "kernel class", "kernel": "kernel", "host": "on the host"}
_KIND_LEADS = {"range": "By range", "class": "By kernel class", "kernel": "By kernel", "host": "On the host"}
_NAMED_OF_A_KIND = 3
_LONGEST_NAME = 60
# In a sentence, a name must account for this much of the change that it explains.
_LEAST_SHARE_IN_WORDS = 0.05


def shortened(name: str) -> str:
    """Long names of one family differ at their ends, so the middle goes."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[1 - half :]}"


def explaining(moves: Sequence[Moved], difference_ns: float) -> list[Moved]:
    """The moves that go the way of a change, and are large enough to matter to it."""
    return [move for move in moves if difference_ns and move.difference_ns / difference_ns >= _LEAST_SHARE_IN_WORDS]


def names(moves: Sequence[Moved], most: int) -> str:
    """The first few, as in "gemm +1.20 ms, norm +310 µs"."""
    return ", ".join(f"{shortened(move.name)} {signed_duration(move.difference_ns)}" for move in moves[:most])


def sentences(moves: Sequence[Moved], most_of_a_kind: int = _NAMED_OF_A_KIND) -> str:
    """One for each kind, as in "By kernel: gemm +1.20 ms, norm +310 µs.", in the order of the moves."""
    by_kind: dict[str, list[Moved]] = {}
    for move in moves:
        by_kind.setdefault(move.kind, []).append(move)
    return " ".join(f"{_KIND_LEADS[kind]}: {names(of_kind, most_of_a_kind)}." for kind, of_kind in by_kind.items())


def statements(moves: Sequence[Moved], difference_ns: float, unit: str, foremost_kind: str) -> Iterator[Statement]:
    if leading := explaining(moves, difference_ns):
        leading.sort(key=lambda move: move.kind != foremost_kind)
        yield Statement("Moved", f"Time per {unit}", sentences(leading))


def listing(moves: Sequence[Moved], unit: str, title: str = "what moved") -> Listing:
    rows: list[list[str]] = [
        [
            Cell(shortened(move.name), full=PATH_SEPARATOR.join(move.path) or move.name),
            _KIND_WORDS[move.kind],
            signed_duration(move.difference_ns),
        ]
        for move in moves
    ]
    return Listing([title, "kind", f">per {unit}"], rows)
