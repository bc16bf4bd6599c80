"""Roofline entries from the shapes of PyTorch's operators, in a PyTorch trace or in the ranges of `emit_nvtx`."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.roofline.data_sheets import data_sheet
from tracekit.analysis.roofline.launches import Entry, Launched, kernel_costs, summed_costs
from tracekit.analysis.roofline.operators import OPERATORS, Call, Size, Work, work_of
from tracekit.core.arrays import Ints, take
from tracekit.core.columns import dictionary, holds, numbers
from tracekit.schema.vocabulary import Record
from tracekit.trace.counters import Counted
from tracekit.trace.kernel_classes import MATRIX_CLASSES, KernelFacts, precision_of

# The columns of a range that decide its work.
_INPUTS = ("operator", "shapes", "input_types", "arguments")
_ELEMENT_BYTES = {"fp64": 8, "fp32": 4, "tf32": 4, "fp16": 2, "bf16": 2, "fp8": 1, "int8": 1, "fp4": 0.5, "int4": 0.5}
# Products of narrower types are written in at least 16 bits.
_LEAST_OUTPUT_BYTES = 2
# A convolution's output is looked for among this many later ranges.
_LOOKAHEAD = 64


def entries_from_shapes(analysis: Analysis) -> list[Entry]:
    """One for each operator, set of inputs and GPU model, over the counted units."""
    table = analysis.activity.ranges.table
    if table["shapes"].null_count == len(table):
        return []
    ops = analysis.activity.ops
    range_of_op = _counted_range_of_each_operation(analysis)
    rows = np.flatnonzero((range_of_op >= 0) & analysis.counted_operations & (ops.record == Record.KERNEL))
    if not len(rows):
        return []
    ranges = range_of_op[rows]
    variant = analysis.classes.variant[rows]
    models = {number: device.facts.get("name") or "" for number, device in analysis.devices.whole.items()}
    kernels = kernel_costs(analysis, rows).with_columns(
        *(pl.Series(name, numbers(table, name)[ranges]) for name in _INPUTS),
        range=ranges,
        variant=variant,
        is_matrix=analysis.classes.where(lambda facts: facts.kernel_class in MATRIX_CLASSES)[variant],
        model=pl.col("device").replace_strict(models, return_dtype=pl.String),
    )
    groups = summed_costs(
        kernels,
        [*_INPUTS, "model"],
        pl.col("range", "device").first(),
        # Its main kernel, beside which the others only transpose or add up.
        pl.col("name", "variant").sort_by("is_matrix", "time").last(),
        pl.col("range").n_unique().alias("calls"),
    )
    reader = _Inputs(analysis)
    entries = (_entry(analysis, reader, group) for group in groups.filter(pl.col("time") > 0).iter_rows(named=True))
    return [entry for entry in entries if entry]


def _counted_range_of_each_operation(analysis: Analysis) -> Ints:
    """The row of the outermost range around each launch whose work can be counted, or -1."""
    table, scopes = analysis.activity.ranges.table, analysis.tree.scopes
    countable = holds(table, "operator", *OPERATORS) & (numbers(table, "shapes") >= 0)
    outermost = np.where(take(countable, scopes.range_row, False), scopes.range_row, -1)
    for level in scopes.levels[1:]:
        around = outermost[scopes.parent[level]]
        outermost[level] = np.where(around >= 0, around, outermost[level])
    return take(outermost, scopes.of_op, -1)


class _Inputs:
    """Decodes the columns that describe an operator's inputs."""

    def __init__(self, analysis: Analysis) -> None:
        self._ranges = analysis.activity.ranges
        self._texts = {name: dictionary(self._ranges.table, name) for name in _INPUTS}
        self._shapes = numbers(self._ranges.table, "shapes")

    def text(self, column: str, code: int) -> str:
        return str(self._texts[column][code].as_py())

    def listed(self, column: str, code: int) -> list[Any]:
        try:
            value = json.loads(self.text(column, code)) if code >= 0 else []
        except (ValueError, RecursionError):
            return []
        return value if isinstance(value, list) else []

    def later_shapes(self, row: int) -> list[Size]:
        """The first inputs of the operators that follow this range on its thread."""
        ranges = self._ranges
        later = np.arange(row + 1, min(row + 1 + _LOOKAHEAD, len(ranges)))
        later = later[
            (ranges.thread[later] == ranges.thread[row]) & (ranges.spans.start[later] >= ranges.spans.end[row])
        ]
        return [shapes[0] for code in self._shapes[later].tolist() if (shapes := self.listed("shapes", code))]


def _entry(analysis: Analysis, inputs: _Inputs, group: dict[str, Any]) -> Entry | None:
    operator = inputs.text("operator", group["operator"])
    shapes, types, arguments = (inputs.listed(name, group[name]) for name in _INPUTS[1:])
    work = work_of(operator, Call(shapes, arguments, lambda: inputs.later_shapes(group["range"])))
    if work is None:
        return None
    kernel = analysis.classes.facts[group["variant"]]
    assert kernel
    facts = analysis.devices.whole[group["device"]].facts
    typed = precision_of(str(types[work.typed_input])) if work.typed_input < len(types) else None
    element = typed or kernel.precision
    precision = _precision(element, kernel, facts.get("name"))
    counted = Counted(
        name=analysis.activity.ops.names[group["name"]],
        shape=None,
        launches=group["calls"],
        duration_ns=group["time"] / group["calls"],
        operations={precision: work.operations},
        dram_bytes=_least_bytes(work, element),
        precision_unclear=not precision,
        notes=(*work.notes, *_unknown_type(element)),
    )
    device_ns = sum(load.span_ns for load in analysis.loads)
    launched = Launched(group["calls"], group["time"], group["request_ns"], device_ns, facts)
    return Entry(counted, launched, operator=f"{operator} {work.description}")


def _precision(element: str | None, kernel: KernelFacts, model: str | None) -> str:
    """The unit whose peak is the roof. It is empty where the type is not known."""
    if element in ("fp32", "tf32"):
        return "tensor_tf32" if kernel.precision == "tf32" or kernel.tensor_cores else "fp32"
    if element == "fp64":
        sheet = data_sheet(model, None)
        return "tensor_fp64" if sheet and "tensor_fp64" in sheet.operations_per_s else "fp64"
    return f"tensor_{element}" if element else ""


def _least_bytes(work: Work, element: str | None) -> float | None:
    size = _ELEMENT_BYTES.get(element or "")
    return None if size is None else work.read * size + work.written * max(size, _LEAST_OUTPUT_BYTES)


def _unknown_type(element: str | None) -> Iterator[str]:
    if element is None:
        yield "Neither the capture nor the kernel's name gives its data type, so its bytes are not known."
