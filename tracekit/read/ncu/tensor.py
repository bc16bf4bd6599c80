"""Adds up the tensor counters of one launch.

Counters overlap: `src_fp16` holds `src_fp16_dst_fp32`, which holds its `sparsity_off` and `sparsity_on`. Those that
differ in their instruction, their accumulator or their sparsity add.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

_NAME = re.compile(
    r"sm__ops_path_tensor_(?:op_(?P<instruction>\w+?)_)?src_(?P<types>\w+?)(?:_dst_(?P<accumulator>[a-z]+\d+))?"
    r"(?:_sparsity_(?P<sparsity>on|off))?(?=\.sum)"
)
_SPLITS = ("instruction", "accumulator", "sparsity")
# Narrower counters stand for a wider one if they hold this share of it. ncu reads them in different passes.
_COVERING_SHARE = 0.9


class TensorWork(NamedTuple):
    """`peak` is the rate at which this mix of instructions could run. `shared_types` all feed its counters."""

    operations: float
    peak: float | None
    shared_types: list[str]


class _Counter(NamedTuple):
    name: re.Match[str]
    operations: float


def tensor_work(
    metrics: Iterable[str], total_of: Callable[[str], float | None], peak_of: Callable[[str], float | None]
) -> dict[str, TensorWork]:
    """The tensor work by precision. The two functions take a counter's name without its `.sum`."""
    by_types: dict[str, list[_Counter]] = {}
    for name in {match[0]: match for metric in metrics if (match := _NAME.match(metric))}.values():
        if (operations := total_of(name[0])) is not None:
            by_types.setdefault(name["types"], []).append(_Counter(name, operations))
    found: dict[str, TensorWork] = {}
    for listed, counters in sorted(by_types.items(), key=lambda item: item[0].count("_")):
        types = listed.split("_")
        parts = [part for part in _disjoint(counters, _SPLITS) if part.operations]
        operations = sum(part.operations for part in parts)
        # Blackwell runs FP4, FP6 and FP8 through one instruction, all at the rate of FP8.
        precision = "tensor_fp8" if "fp6" in types else f"tensor_{types[0]}"
        # A counter for several types adds nothing where those for single types hold its work.
        singles = {precision, *(f"tensor_{kind}" for kind in types)}
        known = sum(work.operations for key, work in found.items() if key in singles)
        if precision not in found or known < _COVERING_SHARE * operations:
            peaks = [peak_of(part.name[0]) for part in parts]
            seconds = sum(part.operations / peak for part, peak in zip(parts, peaks, strict=True) if peak)
            peak = operations / seconds if parts and all(peaks) else None
            found[precision] = TensorWork(operations, peak, types if len(types) > 1 and operations else [])
    return found


def _disjoint(counters: list[_Counter], splits: tuple[str, ...]) -> list[_Counter]:
    """The narrowest counters that hold all the work, and none of it twice."""
    if not splits or not counters:
        return counters

    def with_value(value: str | None) -> list[_Counter]:
        return _disjoint([counter for counter in counters if counter.name[splits[0]] == value], splits[1:])

    values = dict.fromkeys(filter(None, (counter.name[splits[0]] for counter in counters)))
    narrow = [counter for value in values for counter in with_value(value)]
    wide = with_value(None)
    covered = sum(part.operations for part in narrow) >= _COVERING_SHARE * sum(part.operations for part in wide)
    return narrow if covered else wide
