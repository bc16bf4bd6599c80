"""Moves columns between numpy and Arrow. In numpy, the least value of an integer type stands for null."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import Ints, Mask


def null_of(dtype: Any) -> int:
    return int(np.iinfo(dtype).min)


def is_null(values: Ints) -> Mask:
    return values == null_of(values.dtype)


def nulls(count: int, dtype: Any) -> Ints:
    """A read-only column of nulls that takes no memory."""
    return np.broadcast_to(np.array(null_of(dtype), dtype), count)


def pick(values: Ints, rows: Ints) -> Ints:
    """`values[rows]`, without giving memory to a column that is all null."""
    return np.broadcast_to(values[:1], len(rows)) if len(values) and values.strides == (0,) else values[rows]


def coded(codes: Ints, labels: Sequence[str] | pa.Array) -> pa.DictionaryArray:
    """A text column from positions in `labels`. A negative code is null."""
    missing = codes < 0
    indices = pa.array(np.ascontiguousarray(codes), mask=missing if missing.any() else None)
    return pa.DictionaryArray.from_arrays(indices, pa.array(labels, pa.string()), safe=False)


def to_arrow(values: Any, kind: pa.DataType) -> pa.Array:
    if isinstance(values, list):
        return pa.array(values, kind)
    if isinstance(values, np.ndarray):
        missing = is_null(values) if values.dtype.kind == "i" else np.zeros(0, bool)
        values = pa.array(np.ascontiguousarray(values), mask=missing if missing.any() else None)
    return values if values.type == kind else values.cast(kind)


def _single_chunk(table: pa.Table, name: str) -> pa.Array:
    column = table.column(name)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def numbers(table: pa.Table, name: str, missing: int = -1) -> Ints:
    """A column as numpy, without a copy where it has no nulls. Text columns give their codes."""
    array = _single_chunk(table, name)
    if pa.types.is_dictionary(array.type):
        array = array.indices
    if array.null_count:
        array = pc.fill_null(array, missing)
    return array.to_numpy(zero_copy_only=False)


def dictionary(table: pa.Table, name: str) -> pa.Array:
    """The distinct texts of a text column, in the order of its codes."""
    return _single_chunk(table, name).dictionary


def holds(table: pa.Table, name: str, *texts: str) -> Mask:
    """The rows in which a text column has one of the texts."""
    wanted = [text in texts for text in dictionary(table, name).to_pylist()]
    return np.array([*wanted, False])[numbers(table, name)]
