"""Reads whole columns of an SQLite table through ADBC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tracekit.core.columns import null_of, nulls
from tracekit.read.sqlite.chunks import collector

_BATCH_ROWS = 1 << 16
_NULL = null_of(np.int64)


class UnreadableError(Exception):
    """The table is damaged."""


def read_columns(uri: str, table: str, types: Mapping[str, Any]) -> dict[str, Any]:
    import adbc_driver_sqlite.dbapi as driver

    listed = ", ".join(_expression(name, kind) for name, kind in types.items())
    columns = {name: collector(kind, _BATCH_ROWS) for name, kind in types.items()}
    try:
        with driver.connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(_BATCH_ROWS)})
            cursor.execute(f'SELECT {listed} FROM "{table}" NOT INDEXED')
            for batch in cursor.fetch_record_batch():
                for (name, kind), values in zip(types.items(), batch.columns, strict=True):
                    if len(values):
                        columns[name].append(_convert(values, kind))
    except (driver.Error, pa.ArrowException, OSError) as error:
        raise UnreadableError(f"{table}: {str(error).splitlines()[0]}") from None
    return {name: column.finish() for name, column in columns.items()}


def _expression(name: str, kind: Any) -> str:
    # ADBC guesses a column's type from its first rows, so it must never see a null.
    if kind is str:
        return f"CAST(coalesce(\"{name}\", '') AS TEXT)"
    if kind is float:
        return f'coalesce("{name}" + 0.0, -9e999)'
    return f"""CASE WHEN typeof("{name}") = 'integer' THEN "{name}" ELSE {_NULL} END"""


def _convert(values: pa.Array, kind: Any) -> Any:
    if kind is str:
        return values.view(pa.binary()).dictionary_encode()
    if kind is float:
        reals = values.to_numpy()
        return np.where(reals == -np.inf, np.nan, reals)
    wide = values.to_numpy()
    missing = wide == _NULL
    if missing.all():
        return nulls(len(wide), kind)
    narrow = wide.astype(kind)
    narrow[missing | (narrow != wide)] = null_of(kind)
    return narrow
