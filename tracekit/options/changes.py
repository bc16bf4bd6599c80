"""The changes that `whatif` can replay."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tracekit.core.errors import UsageError
from tracekit.core.units import parse_bandwidth
from tracekit.options.fields import Declarations, option, parse_pattern, parse_text, switch
from tracekit.options.values import parse_class_name, write_bandwidth

# Pairs of what to speed up and by what factor.
Speedups = tuple[tuple[str, float], ...]
# Anything slower is a slip, and could overflow a time in nanoseconds.
_SLOWEST_FACTOR = 0.001
_SLOWEST_BYTES_PER_S = 1000


def _number(text: str) -> float:
    """From a text such as `2` or `1.5x`. What is not a number gives NaN, which passes no comparison."""
    try:
        return float(text.strip().removesuffix("x"))
    except ValueError:
        return math.nan


def _factor(value: object) -> float:
    factor = _number(str(value))
    if not factor >= _SLOWEST_FACTOR:
        raise UsageError(f"{value!r} is not a factor of {_SLOWEST_FACTOR} or more, such as 2.")
    return factor


def _speedups(noun: str, example: str, parse_name: Callable[[str], str], help: str) -> Any:
    """An option that takes a mapping of names to factors, or texts such as `gemm=2`."""

    def parse(value: object) -> Speedups:
        if isinstance(value, Mapping):
            value = [f"{name}={factor}" for name, factor in value.items()]
        pairs = []
        for text in map(parse_text, value if isinstance(value, list | tuple) else [value]):
            name, _, number = text.rpartition("=")
            if not name or not _number(number) >= _SLOWEST_FACTOR:
                raise UsageError(
                    f"'{text}' is not {noun}=FACTOR with a factor of {_SLOWEST_FACTOR} or more, such as {example}=2."
                )
            pairs.append((parse_name(name), _number(number)))
        return tuple(pairs)

    def write(pairs: Speedups) -> list[str]:
        return [f"{name}={factor:g}" for name, factor in pairs]

    return option(parse, f"{noun}=N", help, write=write, repeatable=True)


def _bandwidth(help: str) -> Any:
    def parse(value: object) -> int:
        rate = parse_bandwidth(str(value))
        if rate < _SLOWEST_BYTES_PER_S:
            raise UsageError(f"{value!r} is too slow to be a link. Check the unit.")
        return rate

    return option(parse, "RATE", help, write=write_bandwidth)


@dataclass(frozen=True)
class Changes(Declarations):
    """The changes of one replay. Bandwidths are bytes per second."""

    speedup: Speedups = _speedups(
        "REGEX", "gemm", parse_pattern, "Operations whose name holds a match run N times as fast. Repeatable."
    )
    range_speedup: Speedups = _speedups(
        "REGEX", "forward", parse_pattern, "Operations launched inside matching ranges run N times as fast."
    )
    class_speedup: Speedups = _speedups(
        "CLASS", "matmul", parse_class_name, "Kernels of a class, such as matmul, run N times as fast."
    )
    host_speedup: Speedups = _speedups(
        "REGEX",
        "decode",
        parse_pattern,
        "The host runs N times as fast in matching ranges, calls or functions, or during an idle cause.",
    )
    loader_speedup: float | None = option(
        _factor,
        "N",
        "Input arrives N times as fast, wherever the host waits for it or prepares it.",
        write=lambda factor: [f"{factor:g}"],
    )
    pin_memory: bool = switch("Pageable copies become pinned.")
    bandwidth_in: int | None = _bandwidth("H2D copies run at this rate, such as 19GB/s.")
    bandwidth_out: int | None = _bandwidth("D2H copies run at this rate.")
    overlap: bool = switch("Consecutive units of work pipeline, as with double buffering.")
    graph: bool = switch("Each unit's launches become a CUDA graph.")
