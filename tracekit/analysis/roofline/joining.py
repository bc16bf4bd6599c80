"""Finds counted kernels in a capture, by name and launch shape."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.options.counts import Declared
from tracekit.schema.vocabulary import Record, Term
from tracekit.trace.counters import Counted, Shape
from tracekit.trace.kernel_names import signature

_SHAPE = [f"{what}_{axis}" for what in ("grid", "block") for axis in "xyz"]


@dataclass(frozen=True)
class Launched:
    """One kernel in one shape, in the capture. `request_ns` is its part of the counted requests' summed latency."""

    name: str
    shape: Shape
    calls: int
    total_ns: int
    request_ns: float
    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Joined:
    counted: Counted
    launched: Launched | None
    declared: Declared | None
    note: str | None = None


class CaptureKernels:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._ops = analysis, analysis.activity.ops
        self._chosen = analysis.chosen_operations & (self._ops.record == Record.KERNEL)
        self._codes = np.flatnonzero(np.bincount(self._ops.name[self._chosen])).tolist()

    @cached_property
    def _signatures(self) -> dict[int, tuple[str, str]]:
        return {code: signature(self._ops.names[code]) for code in self._codes}

    def _shapes(self, code: int) -> Iterator[Launched]:
        analysis, ops = self._analysis, self._ops
        rows = np.flatnonzero(self._chosen & (ops.name == code))
        lengths, owned = (
            ops.spans[rows].lengths,
            analysis.alignment.owners.ops_of(analysis.alignment.counted_owners)[rows],
        )
        detail = analysis.details.base("operation", len(ops.names), ops.names.__getitem__) + code
        charged = sum(int(analysis.details_of("everyone")[term][detail]) for term in (Term.KERNEL, Term.COMMUNICATION))
        frame = pl.DataFrame(
            {name: ops.column(name, rows, 1) for name in _SHAPE}
            | {"time": lengths, "owned": lengths * owned, "device": ops.device[rows]}
        )
        sums = frame.group_by(_SHAPE, maintain_order=True).agg(
            pl.len(), pl.col("time", "owned").sum(), pl.col("device").first()
        )
        for *shape, calls, time, own, device in sums.iter_rows():
            part = charged * own / max(int(lengths.sum(where=owned)), 1)
            yield Launched(ops.names[code], tuple(shape), calls, time, part, analysis.devices.whole[device].facts)

    def find(self, kernel: Counted) -> tuple[Launched | None, str | None]:
        """The one match, or why there is none. An export may leave out template arguments, or cut them short."""
        function, arguments = signature(kernel.name)
        named = {code: theirs for code, (name, theirs) in self._signatures.items() if name == function}
        codes = [code for code, theirs in named.items() if theirs == arguments] or [
            code for code, theirs in named.items() if theirs.startswith(arguments) or arguments.startswith(theirs)
        ]
        shaped = [one for code in codes for one in self._shapes(code) if kernel.shape in (None, one.shape)]
        if len(shaped) == 1:
            return shaped[0], None
        if shaped:
            return None, "Several of the capture's kernels fit its name and shape, so it is not joined."
        return None, "The capture launches it only in other shapes." if codes else "The capture has no such kernel."

    def matching(self, pattern: str) -> list[Launched]:
        return [one for code in self._codes if re.search(pattern, self._ops.names[code]) for one in self._shapes(code)]


def join_kernels(profiled: Sequence[Counted], declared: Sequence[Declared], analysis: Analysis | None) -> list[Joined]:
    """The profiled kernels in their order, and then those of the capture that are only declared."""
    capture, joined, taken = CaptureKernels(analysis) if analysis else None, [], set()
    for kernel in profiled:
        launched, note = capture.find(kernel) if capture else (None, None)
        if launched and (launched.name, launched.shape) in taken:
            launched, note = None, "An earlier entry is joined to the same kernel of the capture."
        if launched:
            taken.add((launched.name, launched.shape))
            kernel = kernel if kernel.duration_ns else replace(kernel, duration_ns=launched.total_ns / launched.calls)
        joined.append(
            Joined(kernel, launched, next((one for one in declared if re.search(one.pattern, kernel.name)), None), note)
        )
    for counts in declared if capture else ():
        assert capture
        found = capture.matching(counts.pattern)
        shared = f"The same counts are assumed for {len(found)} kernels or shapes." if len(found) > 1 else None
        for one in found:
            if (one.name, one.shape) not in taken:
                taken.add((one.name, one.shape))
                joined.append(
                    Joined(Counted(one.name, one.shape, one.calls, one.total_ns / one.calls), one, counts, shared)
                )
    return joined
