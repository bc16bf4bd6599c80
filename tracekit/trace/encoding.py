"""Brings a column, in whatever form it was given, to the one form that the analyses rely on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import Ints, gather, take
from tracekit.core.columns import coded, is_blank, is_null, is_repeated, null_of, nulls, repeated, to_arrow

UNNAMED = "(unnamed)"


class ColumnError(ValueError):
    """Says what is wrong with a column, in words that follow its name."""


@dataclass
class Column:
    """`values` has an entry for each row. With `texts`, those are positions in it, and a negative one is null."""

    values: Ints
    texts: pa.Array | None = None
    # True once no text is null or listed twice.
    is_merged: bool = False

    @property
    def is_missing(self) -> bool:
        """True if the column was not given at all."""
        return is_blank(self.values)


def decode(given: Any, kind: pa.DataType, count: int, choices: Sequence[str] | None) -> Column:
    """`given` is a list, a numpy or Arrow array, or None for a column that was left out."""
    if isinstance(given, pa.ChunkedArray):
        given = given.chunk(0) if given.num_chunks == 1 else given.combine_chunks()
    if given is not None and len(given) != count:
        raise ColumnError(f"has {len(given):,} rows, where the others have {count:,}")
    try:
        if pa.types.is_dictionary(kind):
            column = _decode_text(given, count)
            return column if choices is None else _as_choices(column, choices)
        return Column(_decode_flags(given, count) if kind == pa.bool_() else _decode_numbers(given, kind, count))
    except (pa.ArrowException, OverflowError):
        wanted = "text" if pa.types.is_dictionary(kind) else kind
        raise ColumnError(f"holds values that are not {wanted}") from None


def _decode_flags(given: Any, count: int) -> Ints:
    if given is None:
        return np.zeros(count, bool)
    if isinstance(given, np.ndarray):
        return given
    return pc.fill_null(pa.array(given).cast(pa.bool_()), False).to_numpy(zero_copy_only=False)


def _decode_numbers(given: Any, kind: pa.DataType, count: int) -> Ints:
    dtype = np.dtype(str(kind))
    if given is None:
        return nulls(count, dtype)
    if isinstance(given, np.ndarray) and given.dtype == dtype:
        return given
    array = to_arrow(given, kind)
    if array.null_count == count:
        return nulls(count, dtype)
    return (pc.fill_null(array, null_of(dtype)) if array.null_count else array).to_numpy()


def _decode_text(given: Any, count: int) -> Column:
    if isinstance(given, list):
        given = pa.array(given, pa.string())
    if given is None or given.null_count == count:
        return Column(nulls(count, np.int32), pa.array([], pa.string()))
    if not pa.types.is_dictionary(given.type):
        given = given.dictionary_encode()
    codes = given.indices
    if not pa.types.is_signed_integer(codes.type):
        codes = codes.cast(pa.int32())
    codes = pc.fill_null(codes, -1) if codes.null_count else codes
    return Column(codes.to_numpy(), given.dictionary.cast(pa.string()))


def _as_choices(column: Column, choices: Sequence[str]) -> Column:
    """The same labels, with each one's code being its place in `choices`, which is what the enums count on."""
    assert column.texts is not None
    labels, listed = column.texts.to_pylist(), pa.array(choices, pa.string())
    if column.is_missing:
        return Column(nulls(len(column.values), np.int8), listed)
    if labels == list(choices):
        return Column(column.values.astype(np.int8, copy=False), listed)
    for code, label in enumerate(labels):
        if label is not None and label not in choices and np.any(column.values == code):
            raise ColumnError(f"holds {label!r}, which is not one of {', '.join(choices)}")
    recoded = np.array([choices.index(label) if label in choices else -1 for label in labels], np.int8)
    return Column(take(recoded, np.maximum(column.values, -1), -1), listed)


def name_the_unnamed(column: Column) -> Column:
    """A text column in which no row is null."""
    assert column.texts is not None
    texts = pc.fill_null(column.texts, UNNAMED)
    if column.values.min(initial=0) >= 0:
        return Column(column.values, texts)
    codes = np.where(column.values < 0, len(texts), column.values.astype(np.int32))
    return Column(codes, pa.concat_arrays([texts, pa.array([UNNAMED])]))


def merged(column: Column) -> Column:
    """A text column in which equal texts have one code, and a null text has the null code."""
    assert column.texts is not None
    if column.is_merged:
        return column
    encoded = column.texts.dictionary_encode()
    if len(encoded.dictionary) == len(column.texts):
        return Column(column.values, column.texts, is_merged=True)
    return Column(_recoded(column.values, pc.fill_null(encoded.indices, -1).to_numpy()), encoded.dictionary, True)


def in_order_of_use(column: Column) -> Column:
    """A text column that lists each used text once, by its first row, whatever ids the file gave the texts."""
    column = merged(column)
    assert column.texts is not None
    codes = column.values[:1] if is_repeated(column.values) else column.values
    if column.is_missing:
        return Column(column.values, column.texts[:0], is_merged=True)
    # The spare last slot takes the null code, -1.
    first_row = np.full(len(column.texts) + 1, len(codes), np.int32)
    np.minimum.at(first_row, codes, np.arange(len(codes), dtype=np.int32))
    used = np.flatnonzero(first_row[:-1] < len(codes))
    used = used[np.argsort(first_row[used], kind="stable")]
    new_code = np.full(len(column.texts), -1, np.int32)
    new_code[used] = np.arange(len(used))
    return Column(_recoded(column.values, new_code), column.texts.take(used), is_merged=True)


def _recoded(codes: Ints, new_code: Ints) -> Ints:
    if is_repeated(codes):
        return repeated(take(new_code, np.maximum(codes[:1], -1), -1)[0], len(codes), np.int32)
    return gather(np.append(new_code, np.int32(-1)), codes)


def has_nulls(column: Column) -> bool:
    if column.texts is None:
        return bool(is_null(column.values).any())
    return bool(column.values.min(initial=0) < 0)


def encode(column: Column) -> pa.Array:
    return to_arrow(column.values) if column.texts is None else coded(column.values, column.texts)
