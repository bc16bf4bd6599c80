"""Turns Nsight Compute's metrics into operations, bytes and peaks."""

import re
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from tracekit.core.units import SECOND_NS
from tracekit.read.ncu import names
from tracekit.read.ncu.tensor import tensor_work
from tracekit.trace.counters import Counted, Shape

# Compilers also use the half-precision pipe to move constants, so a little activity is no arithmetic.
_BUSY_PIPE = 0.1
# Tensor cores are so fast that a few percent of their cycles can be most of a kernel's operations.
_BUSY_TENSOR_PIPE = 0.02
# A share is printed with two decimals, so a smaller one would give a rough peak.
_LEAST_DRAM_SHARE = 0.01
# The compute capabilities of Jetson's and DGX Spark's GPUs, which share the host's memory and have no DRAM counters.
_INTEGRATED = {(5, 3), (6, 2), (7, 2), (8, 7), (10, 1), (11, 0), (12, 1)}
_SCALAR_COUNTERS = "smsp__sass_thread_inst_executed_op_{f,d,h}{add,mul,fma}_pred_on.sum"

Figures = Mapping[str, float | None]


class _Launch:
    """One launch's figures, each None where its metrics were not recorded."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = values
        clocks = (values.get(f"{unit}__cycles_elapsed.avg.per_second") for unit in ("sm", "smsp", "gpc"))
        self._clock = next(filter(None, clocks), None)
        cycles = values.get("sm__cycles_elapsed.avg")
        self.seconds = values.get(names.DURATION) or (cycles / self._clock if cycles and self._clock else None)
        # With rates and no totals, the amounts of one second still place a kernel under its roof.
        self.per_second = not self.seconds and not any(name.endswith(".sum") for name in values)
        self._span = 1 if self.per_second else self.seconds
        self.tensor = tensor_work(values, self._total, lambda counter: self._peak(counter, self._clock))

    def _total(self, counter: str) -> float | None:
        """A counter's total, from whichever of its sum and its rates was recorded."""
        cycles = self._span and self._clock and self._span * self._clock
        for suffix, factor in (("", 1), (".per_second", self._span), (".per_cycle_elapsed", cycles)):
            if factor and (name := f"{counter}.sum{suffix}") in self._values:
                return self._values[name] * factor
        return None

    def _first_total(self, counters: Iterable[str]) -> float | None:
        return next((total for total in map(self._total, counters) if total is not None), None)

    def _peak(self, counter: str, clock: float | None) -> float | None:
        per_cycle = self._values.get(f"{counter}.sum.peak_sustained")
        return per_cycle * clock if per_cycle and clock else None

    def _scalar_operations(self, kind: str, weight: int) -> float | None:
        count = self._first_total(names.instruction_counter(unit, kind) for unit in ("smsp", "sm"))
        if count is not None:
            return count * weight
        per_cycle = self._values.get(names.weighted_counter("smsp", kind))
        return per_cycle * self._span * self._clock if per_cycle is not None and self._span and self._clock else None

    def operations(self) -> Figures:
        """The operations by precision. A precision counts only if its fused multiply-adds were recorded."""
        found: dict[str, float | None] = {}
        for precision, weights in names.WEIGHTS.items():
            counts = {kind: self._scalar_operations(kind, weight) for kind, weight in weights.items()}
            found[precision] = None if counts[_fused(weights)] is None else sum(filter(None, counts.values()))
        return found | {precision: work.operations for precision, work in self.tensor.items()}

    def peaks(self) -> Figures:
        found = {precision: work.peak for precision, work in self.tensor.items()}
        for precision, weights in names.WEIGHTS.items():
            fused = _fused(weights)
            weighted = self._values.get(names.weighted_counter("sm", fused), 0) * (self._clock or 0)
            instructions = self._peak(names.instruction_counter("sm", fused), self._clock)
            found[precision] = weights[fused] * instructions if instructions else weighted or None
        return found

    def memory(self) -> Figures:
        """`dram`, `l1` and `l2` bytes, and the `peak` bytes a second."""
        dram = self._dram_bytes()
        peak = self._peak("dram__bytes", self._values.get(names.DRAM_CLOCK))
        share = self._values.get(names.DRAM_SHARE, 0)
        if not peak and dram and self._span and share >= _LEAST_DRAM_SHARE:
            peak = dram / self._span / share
        caches = {level: self._first_total(counters) for level, counters in names.CACHE_COUNTERS.items()}
        return {"dram": dram, "peak": peak, **caches}

    def _dram_bytes(self) -> float | None:
        for parts in (("",), ("_read", "_write"), ("_op_read", "_op_write")):
            sums = [self._total(f"dram__bytes{part}") for part in parts]
            if None not in sums:
                return sum(filter(None, sums))
        return None

    def facts(self) -> Figures:
        return {"sm_count": self._values.get(names.SM_COUNT), "clock_hz": self._clock}

    def busy(self) -> Figures:
        shares = [value for name, value in self._values.items() if names.TENSOR_SHARE.fullmatch(name)]
        # A count of instructions says only whether the pipe was used.
        used = [min(value, 1) for name, value in self._values.items() if names.TENSOR_INSTRUCTIONS.fullmatch(name)]
        own = {name: self._values.get(metric) for name, metric in names.BUSY.items()}
        return own | {"tensor": max(shares or used, default=None)}

    def pipes(self) -> Figures:
        """How busy the fp16 and fp64 pipes were."""
        shares: dict[str, float] = {}
        for match in filter(None, map(names.PIPE_SHARE.fullmatch, self._values)):
            shares[match["precision"]] = max(shares.get(match["precision"], 0), self._values[match[0]])
        return shares


def _fused(weights: Mapping[str, int]) -> str:
    return next(kind for kind in weights if kind.endswith("fma"))


def _means(by_launch: Iterable[Figures]) -> dict[str, float]:
    known: dict[str, list[float]] = {}
    for figures in by_launch:
        for key, value in figures.items():
            if value is not None:
                known.setdefault(key, []).append(value)
    return {key: fmean(values) for key, values in known.items()}


def count_kernel(
    name: str, shape: Shape | None, capability: str, device: str | None, metrics: Sequence[Mapping[str, float]]
) -> Counted:
    """`metrics` holds each launch's values, in bytes, seconds and cycles."""
    launches = [_Launch(values) for values in metrics]
    # One second's amounts cannot be averaged with a launch's.
    launches = [launch for launch in launches if not launch.per_second] or launches
    operations, memory, busy, facts = (
        _means(map(figures, launches)) for figures in (_Launch.operations, _Launch.memory, _Launch.busy, _Launch.facts)
    )
    if version := re.fullmatch(r"(\d\d?)[.,]?(\d?)", capability):
        facts |= {"compute_major": int(version[1]), "compute_minor": int(version[2] or 0)}
    times = [launch.seconds for launch in launches if launch.seconds]

    tensor_counted = any(count for precision, count in operations.items() if precision.startswith("tensor"))
    tensor_uncounted = busy.get("tensor", 0) >= _BUSY_TENSOR_PIPE and not tensor_counted
    # On some GPUs tensor instructions pass through the other pipes too.
    pipes = {} if tensor_counted else _means(map(_Launch.pipes, launches))
    pipe_uncounted = any(share >= _BUSY_PIPE and precision not in operations for precision, share in pipes.items())
    # Zeros from a few counters do not show that a kernel computes nothing.
    scalar_uncounted = pipe_uncounted or not (any(operations.values()) or "fp32" in operations)
    uncounted = [_SCALAR_COUNTERS] if scalar_uncounted else []
    uncounted += ["sm__ops_path_tensor_*.sum"] if tensor_uncounted else []
    is_integrated = (facts.get("compute_major"), facts.get("compute_minor")) in _INTEGRATED
    notes = [
        f"One counter covers {', '.join(work.shared_types).upper()} on this GPU, so its operations may be of any."
        for work in launches[0].tensor.values()
        if work.shared_types
    ]
    if is_integrated and "dram" not in memory:
        notes.append("This GPU shares the host's memory, and has no DRAM counter: declare its bytes with --counts.")
    return Counted(
        name=name,
        shape=shape,
        launches=len(metrics),
        duration_ns=fmean(times) * SECOND_NS if times else None,
        operations=None if uncounted else operations,
        dram_bytes=memory.get("dram"),
        cache_bytes={level: memory[level] for level in names.CACHE_COUNTERS if level in memory},
        per_second=launches[0].per_second,
        peaks=_means(map(_Launch.peaks, launches)),
        peak_bytes_per_s=memory.get("peak"),
        facts=facts,
        busy=busy,
        device=device,
        missing={
            "duration": [names.DURATION],
            "operations": uncounted,
            "bytes": [] if is_integrated else ["dram__bytes.sum"],
        },
        precision_unclear=tensor_uncounted or pipe_uncounted,
        spread=max(times) / min(times) if times else 1,
        notes=tuple(notes),
    )
