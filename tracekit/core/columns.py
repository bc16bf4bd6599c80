"""Moves columns between numpy and Arrow. In numpy, the least value of an integer type stands for null."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import Ints, Mask, gather

_FILLED: WeakValueDictionary[tuple[int, Any], Ints] = WeakValueDictionary()


def null_of(dtype: Any) -> int:
    return int(np.iinfo(dtype).min)


def is_null(values: Ints) -> Mask:
    return values == null_of(values.dtype)


def repeated(value: Any, count: int, dtype: Any) -> Ints:
    """A read-only column of one value that takes no memory."""
    return np.ndarray(count, dtype, np.array(value, dtype).tobytes(), strides=(0,))


def nulls(count: int, dtype: Any) -> Ints:
    return repeated(null_of(dtype), count, dtype)


def is_repeated(values: Ints) -> bool:
    return len(values) > 0 and values.strides == (0,)


def is_blank(values: Ints) -> bool:
    """True for a column of nulls that takes no memory, as `nulls` makes."""
    if not is_repeated(values):
        return False
    return bool(
        np.isnan(values[0]) if values.dtype.kind == "f" else values.dtype.kind == "i" and is_null(values[:1])[0]
    )


def collapsed(values: Ints) -> Ints:
    """The same column, which takes no memory if all its rows are equal, as a process id or a result often is."""
    if not len(values) or is_repeated(values) or values[0] != values[-1] or values.min() != values.max():
        return values
    return repeated(values[0], len(values), values.dtype)


def narrowed(values: Ints) -> Ints:
    """The same column in the narrowest signed type that holds it, if no row is negative but for nulls."""
    if is_repeated(values) or not len(values):
        return values
    kind = np.min_scalar_type(-max(int(values.max()), 0) - 1)
    if kind.itemsize == values.itemsize:
        return values
    if values.min() >= 0:
        return values.astype(kind)
    if np.count_nonzero(values < 0) != np.count_nonzero(is_null(values)):
        return values
    return np.maximum(values, null_of(kind), out=np.empty(len(values), kind), casting="unsafe")


def pick(values: Ints, rows: Ints) -> Ints:
    """`values[rows]`, without giving memory to a column that has none."""
    return repeated(values[0], len(rows), values.dtype) if is_repeated(values) else gather(values, rows)


def concatenate(parts: list[dict[str, Ints]]) -> dict[str, Any]:
    """Several tables' columns end to end, null or False where a table lacks one. The parts are emptied on the way."""
    lengths = [len(next(iter(part.values()))) for part in parts]
    joined = {}
    for name, dtype in {name: values.dtype for part in parts for name, values in part.items()}.items():
        pieces = [
            part.pop(name) if name in part else np.zeros(length, bool) if dtype.kind == "b" else nulls(length, dtype)
            for part, length in zip(parts, lengths, strict=True)
        ]
        filled = [piece for piece in pieces if len(piece)]
        alike = filled and all(is_repeated(piece) and piece[0] == filled[0][0] for piece in filled)
        joined[name] = repeated(filled[0][0], sum(lengths), dtype) if alike else np.concatenate(pieces)
    return joined


def coded(codes: Ints, labels: Sequence[str | None] | pa.Array) -> pa.DictionaryArray:
    """A text column from positions in `labels`. A negative code is null."""
    return pa.DictionaryArray.from_arrays(_integers(codes, -1), pa.array(labels, pa.string()), safe=False)


def to_arrow(values: Any, kind: pa.DataType | None = None) -> pa.Array:
    if isinstance(values, list):
        return pa.array(values, kind)
    if isinstance(values, np.ndarray):
        values = _integers(values, null_of(values.dtype)) if values.dtype.kind == "i" else pa.array(values)
    return values if kind is None or values.type == kind else values.cast(kind)


def _integers(values: Ints, greatest_null: int) -> pa.Array:
    """An Arrow array that shares the values' memory."""
    kind, count = pa.from_numpy_dtype(values.dtype), len(values)
    if is_repeated(values) and values[0] <= greatest_null:
        zeros = pa.py_buffer(_filled(0, count, values.dtype))
        return pa.Array.from_buffers(kind, count, [zeros, zeros], null_count=count)
    values = _filled(int(values[0]), count, values.dtype) if is_repeated(values) else np.ascontiguousarray(values)
    valid = None
    if values.min(initial=0) <= greatest_null:
        valid = pa.py_buffer(np.packbits(values > greatest_null, bitorder="little"))
    return pa.Array.from_buffers(kind, count, [valid, pa.py_buffer(values)])


def _filled(value: int, count: int, dtype: Any) -> Ints:
    """A read-only array of one value. Arrow needs real memory for it, so all columns of that value share some."""
    whole = _FILLED.get((value, dtype))
    if whole is None or len(whole) < count:
        # The system gives zeroed pages no memory until they are written, and these never are.
        whole = np.full(count, value, dtype) if value else np.zeros(count, dtype)
        whole.flags.writeable = False
        _FILLED[value, dtype] = whole
    return whole[:count]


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
