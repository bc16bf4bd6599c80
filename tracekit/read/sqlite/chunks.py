"""Joins the chunks in which a column was read."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Mask
from tracekit.core.columns import coded, nulls, pick

# Says which rows of some columns are wanted.
Keep = Callable[[Mapping[str, Any]], Mask]


def all_null(count: int, kind: Any) -> Any:
    if kind is str:
        return coded(np.zeros(count, np.int32), [""])
    return np.broadcast_to(np.nan, count) if kind is float else nulls(count, kind)


def kept_rows(columns: dict[str, Any], keep: Keep | None) -> dict[str, Any]:
    if keep is None or (chosen := keep(columns)).all():
        return columns
    rows = np.flatnonzero(chosen)
    return {
        name: pick(values, rows) if isinstance(values, np.ndarray) else values.take(rows)
        for name, values in columns.items()
    }


def join_chunks(chunks: list[Any], kind: Any) -> Any:
    if kind is not str:
        blank = all(chunk.strides == (0,) for chunk in chunks)
        return all_null(sum(map(len, chunks)), kind) if blank else np.concatenate(chunks)
    if not chunks:
        return all_null(0, str)
    joined = pa.chunked_array(chunks).combine_chunks()
    try:
        texts = joined.dictionary.cast(pa.string())
    except pa.ArrowInvalid:
        texts = pa.array([raw.decode(errors="replace") for raw in joined.dictionary.to_pylist()])
    return pa.DictionaryArray.from_arrays(joined.indices, texts, safe=False)
