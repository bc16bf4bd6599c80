"""Makes a table keep its contract: the schema's types, the documented order, and no impossible row."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from tracekit.core.arrays import Ints, factorize, is_sorted, run_heads
from tracekit.core.columns import collapsed, is_null, narrowed, pick
from tracekit.trace import encoding, repair
from tracekit.trace.derived import add_derived
from tracekit.trace.encoding import Column, ColumnError
from tracekit.trace.schemas import CHOICES, NARROW, ORDERS, REQUIRED, SCHEMAS, TEXT, Order

# What a reader hands over: columns by name, in any row order. In a numpy column, the type's least value is null.
Columns: TypeAlias = dict[str, Any]


class TableError(ValueError):
    """A table cannot be made to keep its contract. The message says why."""


def build_table(name: str, given: Columns | pa.Table, calls: Callable[[], pa.Table]) -> pa.Table:
    """Columns that are left out are null, or are derived from the others. `calls` places damaged operations.

    The `NARROW` columns may come out narrower than the schema says. A dict is emptied on the way, to save memory.
    """
    schema, from_arrow = SCHEMAS[name], isinstance(given, pa.Table)
    columns = _decode(name, dict(zip(given.column_names, given.columns, strict=True)) if from_arrow else given)  # type: ignore[union-attr]
    if name == "operations":
        repair.mend_operations(columns, calls)
    elif (kept := repair.mend_events(columns, may_stay_open=name == "ranges")) is not None:
        _take_rows(columns, kept)
    add_derived(name, columns)
    for required in REQUIRED.get(name, ()):
        if encoding.has_nulls(columns[required]):
            raise TableError(f"the table {name} has rows with no {required}")
    if name in ORDERS and (order := _row_order(columns, ORDERS[name], from_arrow)) is not None:
        _take_rows(columns, order)

    arrays = []
    for field in schema:
        column = columns.pop(field.name)
        arrays.append(encoding.encode(encoding.in_order_of_use(column) if field.type == TEXT else column))
    return pa.Table.from_arrays(arrays, names=schema.names)


def widened(name: str, stored: pa.Table) -> pa.Table:
    """A built table with exactly the types of its schema."""
    schema = SCHEMAS[name]
    arrays = [
        column if column.type == field.type else column.cast(field.type)
        for column, field in zip(stored.columns, schema, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=schema)


def _decode(name: str, given: Columns) -> dict[str, Column]:
    count = len(next(iter(given.values()), ()))
    columns = {}
    for field in SCHEMAS[name]:
        try:
            column = encoding.decode(given.pop(field.name, None), field.type, count, CHOICES.get((name, field.name)))
        except ColumnError as error:
            raise TableError(f"the column {field.name} of the table {name} {error}") from None
        column.values = collapsed(column.values)
        if field.name in NARROW.get(name, ()):
            column.values = narrowed(column.values)
        is_name = field.name == "name" and field.name in REQUIRED.get(name, ())
        columns[field.name] = encoding.merged(encoding.name_the_unnamed(column)) if is_name else column
    return columns


def _take_rows(columns: dict[str, Column], rows: Ints) -> None:
    for column in columns.values():
        column.values = pick(column.values, rows)


def _row_order(columns: dict[str, Column], order: Order, keep_ties: bool) -> Ints | None:
    """The rows in their documented order, or None if they are in it already.

    Ties are broken, so that the file's own order never shows. With `keep_ties`, a table that is in order stays as it
    is, since its maker may hold row numbers.
    """
    group, key = _group_numbers([columns[name].values for name in order.groups]), columns[order.key].values
    rows = None
    if not _in_order(group, key):
        rows = np.arange(len(key)) if is_sorted(key) else np.argsort(key, kind="stable")
        if group is not None:
            rows = rows[np.argsort(group[rows], kind="stable")]
            group = group[rows]
        key = key[rows]
    heads = run_heads(key) if group is None else run_heads(group, key)
    tied = np.flatnonzero(~(heads & np.roll(heads, -1)))
    tied_rows = tied if rows is None else rows[tied]

    tie_breakers = [np.cumsum(heads[tied])]
    if order.outer_first:
        end = columns["end_ns"].values[tied_rows]
        tie_breakers.append(np.where(is_null(end), end, -end))
    if rows is not None or not keep_ties:
        tie_breakers += [columns[name].values[tied_rows] for name in order.ties]
    settled = tied_rows[np.lexsort(tie_breakers[::-1])]
    if not np.array_equal(settled, tied_rows):
        rows = np.arange(len(key)) if rows is None else rows
        rows[tied] = settled
    return rows


def _group_numbers(ids: list[Ints]) -> Ints | None:
    """One small number for each row that sorts as its ids do, or None if all rows have the same ids."""
    group = None
    for values in ids:
        if len(values) and values.min() != values.max():
            found, rank = factorize(values)
            group = rank if group is None else group.astype(np.int64) * len(found) + rank
    # numpy sorts 16-bit integers in linear time.
    return None if group is None else group.astype(np.min_scalar_type(int(group.max())))


def _in_order(group: Ints | None, key: Ints) -> bool:
    if group is None:
        return is_sorted(key)
    return is_sorted(group) and bool(np.all((key[1:] >= key[:-1]) | (group[1:] != group[:-1])))
