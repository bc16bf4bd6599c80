"""Collects the chunks in which a column is read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints, Mask, prefix_sums
from tracekit.core.columns import coded, collapsed, is_repeated, nulls, pick, repeated


class Keep(NamedTuple):
    """Says which rows are wanted, from those of `columns` that the table has."""

    columns: tuple[str, ...]
    choose: Callable[[Mapping[str, Any]], Mask]


def all_null(count: int, kind: Any) -> Any:
    if kind is str:
        return coded(np.zeros(count, np.int32), [""])
    return np.broadcast_to(np.nan, count) if kind is float else nulls(count, kind)


def kept_rows(columns: dict[str, Any], keep: Keep | None) -> dict[str, Any]:
    if keep is None or (chosen := keep.choose(columns)).all():
        return columns
    rows = np.flatnonzero(chosen)
    return {
        name: pick(values, rows) if isinstance(values, np.ndarray) else values.take(rows)
        for name, values in columns.items()
    }


class _Numbers:
    """Writes each chunk straight into the final array.

    The array is made as long as the table could be. That is free, since memory is paged in only when it is written.
    """

    def __init__(self, kind: Any, most_rows: int) -> None:
        self._kind = kind
        self._most_rows = most_rows
        self._count = 0
        # For as long as all rows have had one value, there is only this row of it, and no array.
        self._first: Ints | None = None
        self._values: Ints | None = None

    def append(self, chunk: Ints) -> None:
        if not len(chunk):
            return
        if self._first is None:
            self._first = chunk[:1].copy()
        if self._values is None and not self._goes_on_alike(chunk):
            self._values = np.empty(max(self._most_rows, self._count), self._kind)
            self._values[: self._count] = self._first
        stop = self._count + len(chunk)
        if self._values is not None:
            if stop > len(self._values):
                self._values.resize(2 * stop, refcheck=False)
            self._values[self._count : stop] = chunk
        self._count = stop

    def _goes_on_alike(self, chunk: Ints) -> bool:
        assert self._first is not None
        # Bytes are compared, since NaN is not equal to itself.
        return is_repeated(collapsed(chunk)) and chunk[:1].tobytes() == self._first.tobytes()

    def finish(self) -> Ints:
        if self._values is None:
            return all_null(0, self._kind) if self._first is None else repeated(self._first[0], self._count, self._kind)
        self._values.resize(self._count, refcheck=False)
        return self._values


class _Texts:
    """Takes chunks of dictionary-encoded bytes, and gives one text column, whose dictionary may repeat a text."""

    def __init__(self) -> None:
        self._chunks: list[pa.DictionaryArray] = []

    def append(self, chunk: pa.DictionaryArray) -> None:
        self._chunks.append(chunk)

    def finish(self) -> pa.DictionaryArray:
        if all(len(chunk.dictionary) == 1 and not chunk.dictionary[0].as_py() for chunk in self._chunks):
            return all_null(sum(map(len, self._chunks)), str)
        firsts = prefix_sums(np.array([len(chunk.dictionary) for chunk in self._chunks])).tolist()
        codes = [chunk.indices.to_numpy() + np.int32(first) for chunk, first in zip(self._chunks, firsts, strict=False)]
        raw = pa.concat_arrays([chunk.dictionary for chunk in self._chunks])
        try:
            texts = raw.cast(pa.string())
        except pa.ArrowInvalid:
            texts = pa.array([text.decode(errors="replace") for text in raw.to_pylist()])
        return coded(np.concatenate(codes), texts)


def collector(kind: Any, most_rows: int) -> _Numbers | _Texts:
    """`most_rows` is only a hint: a column grows past it if it must."""
    return _Texts() if kind is str else _Numbers(kind, most_rows)
