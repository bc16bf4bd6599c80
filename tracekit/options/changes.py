"""The changes that `whatif` can replay."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tracekit.core.errors import UsageError
from tracekit.core.units import parse_bandwidth
from tracekit.options.fields import parse_fields, parse_pattern, parse_switch, parse_text, write_flags

Speedups = tuple[tuple[str, float], ...]
_SLOWEST_FACTOR, _SLOWEST_BYTES_PER_S = 0.001, 1000


@dataclass(frozen=True)
class Changes:
    """Bandwidths are bytes per second."""

    speedup: Speedups = ()
    host_speedup: Speedups = ()
    pin_memory: bool = False
    bandwidth_in: int | None = None
    bandwidth_out: int | None = None
    overlap: bool = False
    graph: bool = False
    range_speedup: Speedups = ()
    class_speedup: Speedups = ()
    loader_speedup: float | None = None

    @staticmethod
    def parse(values: Mapping[str, object]) -> "Changes":
        return Changes(**parse_fields(values, _PARSERS))

    def flags(self) -> str:
        speedups = dict.fromkeys(
            ("speedup", "host_speedup", "range_speedup", "class_speedup"),
            lambda pairs: [f"{name}={factor:g}" for name, factor in pairs],
        )
        rates = dict.fromkeys(("bandwidth_in", "bandwidth_out"), lambda rate: [f"{rate / 1e9:g}GB/s"])
        return write_flags(self, speedups | rates | {"loader_speedup": lambda factor: [f"{factor:g}"]})


def _speedups(value: object) -> Speedups:
    """From a mapping of patterns to factors, or from texts such as `gemm=2`."""
    if isinstance(value, Mapping):
        value = [f"{pattern}={factor}" for pattern, factor in value.items()]
    pairs = []
    for text in map(parse_text, value if isinstance(value, list | tuple) else [value]):
        pattern, _, number = text.rpartition("=")
        try:
            factor = float(number.strip().removesuffix("x"))
        except ValueError:
            factor = math.nan
        if not pattern or not factor >= _SLOWEST_FACTOR:
            raise UsageError(
                f"'{text}' is not REGEX=FACTOR with a factor of {_SLOWEST_FACTOR} or more, such as gemm=2."
            )
        pairs.append((parse_pattern(pattern), factor))
    return tuple(pairs)


def _factor(value: object) -> float:
    try:
        factor = float(str(value).strip().removesuffix("x"))
    except ValueError:
        factor = math.nan
    if not factor >= _SLOWEST_FACTOR:
        raise UsageError(f"{value!r} is not a factor of {_SLOWEST_FACTOR} or more, such as 2.")
    return factor


def _bandwidth(value: object) -> int:
    rate = parse_bandwidth(str(value))
    if rate < _SLOWEST_BYTES_PER_S:
        raise UsageError(f"{value!r} is too slow to be a link. Check the unit.")
    return rate


_PARSERS: dict[str, Callable[[object], Any]] = {
    "speedup": _speedups,
    "host_speedup": _speedups,
    "pin_memory": parse_switch,
    "bandwidth_in": _bandwidth,
    "bandwidth_out": _bandwidth,
    "overlap": parse_switch,
    "graph": parse_switch,
    "range_speedup": _speedups,
    "class_speedup": _speedups,
    "loader_speedup": _factor,
}
