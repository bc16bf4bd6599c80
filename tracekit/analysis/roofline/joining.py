"""Finds counted kernels in a capture, by name and launch shape."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.roofline.launches import Entry, Launched, kernel_costs, summed_costs
from tracekit.core.arrays import Mask
from tracekit.options.counts import Declared
from tracekit.schema.vocabulary import Record
from tracekit.trace.counters import Counted, Shape
from tracekit.trace.kernel_names import signature

_SHAPE = [f"{what}_{axis}" for what in ("grid", "block") for axis in "xyz"]


class _Kernel(NamedTuple):
    """One of the capture's kernels, in one shape."""

    name: str
    shape: Shape
    launched: Launched


def _kernels(analysis: Analysis, wanted_names: Mask) -> list[_Kernel]:
    """`wanted_names` goes by the code of an operation's name."""
    ops = analysis.activity.ops
    rows = np.flatnonzero(analysis.chosen_operations & (ops.record == Record.KERNEL) & wanted_names[ops.name])
    costs = kernel_costs(analysis, rows).with_columns(pl.Series(name, ops.column(name, rows, 1)) for name in _SHAPE)
    sums = summed_costs(costs, ["name", *_SHAPE], pl.len(), pl.col("device").first())
    device_ns = sum(device.end - device.start for device in analysis.devices.selected.values())
    facts = {number: device.facts for number, device in analysis.devices.whole.items()}
    return [
        _Kernel(ops.names[code], tuple(shape), Launched(calls, time, request_ns, device_ns, facts[device]))
        for code, *shape, time, request_ns, calls, device in sums.iter_rows()
    ]


class _Templates:
    """The kernels of one function, by their template arguments. Either side may have cut those short."""

    def __init__(self) -> None:
        self.by_arguments: dict[str, list[_Kernel]] = {}
        self._sorted: list[str] = []

    def fitting(self, arguments: str) -> Iterator[_Kernel]:
        if len(self._sorted) < len(self.by_arguments):
            self._sorted = sorted(self.by_arguments)
        for length in range(len(arguments)):
            yield from self.by_arguments.get(arguments[:length], ())
        # Those that go on from these arguments sort directly after them.
        position = bisect_left(self._sorted, arguments)
        while position < len(self._sorted) and self._sorted[position].startswith(arguments):
            yield from self.by_arguments[self._sorted[position]]
            position += 1


class _Index:
    """The capture's kernels that an export may mean. Each look-up costs the same, however many there are."""

    def __init__(self, analysis: Analysis, profiled: Sequence[Counted]) -> None:
        functions = list({signature(kernel.name)[0] for kernel in profiled})
        may_fit = pl.Series(analysis.activity.ops.names, dtype=pl.String).str.contains_any(functions).to_numpy()
        # By function and shape, and by function alone under the shape None.
        self._templates: dict[tuple[str, Shape | None], _Templates] = {}
        for kernel in _kernels(analysis, may_fit):
            function, arguments = signature(kernel.name)
            for shape in (kernel.shape, None):
                templates = self._templates.setdefault((function, shape), _Templates())
                templates.by_arguments.setdefault(arguments, []).append(kernel)

    def find(self, kernel: Counted) -> _Kernel | str:
        """The one match, or why there is none."""
        function, arguments = signature(kernel.name)
        in_any_shape, in_this_shape = (
            self._templates.get((function, shape), _Templates()) for shape in (None, kernel.shape)
        )
        if arguments in in_any_shape.by_arguments:
            found = in_this_shape.by_arguments.get(arguments, [])
        else:
            found = list(islice(in_this_shape.fitting(arguments), 2))
        if len(found) == 1:
            return found[0]
        if found:
            return "Several of the capture's kernels fit its name and shape, so it is not joined."
        if next(in_any_shape.fitting(arguments), None):
            return "The capture launches it only in other shapes."
        return "The capture has no such kernel."


def _noted(kernel: Counted, note: str) -> Counted:
    return replace(kernel, notes=(note, *kernel.notes))


def join_kernels(profiled: Sequence[Counted], declared: Sequence[Declared], analysis: Analysis | None) -> list[Entry]:
    """The profiled kernels in their order, and then those of the capture that are only declared."""
    index = _Index(analysis, profiled) if analysis and profiled else None
    entries = []
    taken: set[tuple[str, Shape]] = set()
    for kernel in profiled:
        counts = next((counts for counts in declared if re.search(counts.pattern, kernel.name)), None)
        if counts and kernel.per_second:
            # Declared counts are for a launch, and cannot be mixed with those of a second.
            kernel = replace(kernel, operations=None, dram_bytes=None, cache_bytes={}, per_second=False)
        found = index.find(kernel) if index else None
        if isinstance(found, _Kernel) and (found.name, found.shape) in taken:
            found = "An earlier entry is joined to the same kernel of the capture."
        if not isinstance(found, _Kernel):
            entries.append(Entry(_noted(kernel, found) if found else kernel, None, counts))
            continue
        taken.add((found.name, found.shape))
        if not kernel.duration_ns and not kernel.per_second:
            kernel = replace(kernel, duration_ns=found.launched.total_ns / found.launched.calls)
        entries.append(Entry(kernel, found.launched, counts))
    if analysis:
        for counts in declared:
            entries += _only_declared(analysis, counts, taken)
    return entries


def _only_declared(analysis: Analysis, counts: Declared, taken: set[tuple[str, Shape]]) -> Iterator[Entry]:
    matching = np.array([re.search(counts.pattern, name) is not None for name in analysis.activity.ops.names], bool)
    kernels = _kernels(analysis, matching)
    notes = (f"The same counts are assumed for {len(kernels)} kernels or shapes.",) if len(kernels) > 1 else ()
    for name, shape, launched in kernels:
        if (name, shape) not in taken:
            taken.add((name, shape))
            mean_ns = launched.total_ns / launched.calls
            yield Entry(Counted(name, shape, launched.calls, mean_ns, notes=notes), launched, counts)
