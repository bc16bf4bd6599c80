"""What every request format's parser returns, and the one place where that becomes a `RequestLog`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.ratios import MOST
from tracekit.core.units import counted
from tracekit.schema.notices import Notice
from tracekit.trace.logs import OWN, Clock, RequestLog

OPTIONAL_COLUMNS: dict[str, Any] = {
    "class": pl.String,
    "tokens": pl.Int64,
    "deadline_ns": pl.Int64,
    "time_to_first_token_ns": pl.Int64,
    "inter_token_ns": pl.List(pl.Int64),
}


@dataclass
class Requests:
    """`rows` has `start_ns`, `end_ns` and `completed`, and any other column of a `RequestLog`, or `attempt`."""

    format: str
    clock: Clock
    rows: pl.DataFrame
    skipped: int = 0
    notices: list[Notice] = field(default_factory=list)


def rows_of(records: list[dict[str, Any]]) -> pl.DataFrame:
    """The table of a parser that builds one request at a time."""
    types = OPTIONAL_COLUMNS | {"id": pl.String, "completed": pl.Boolean}
    keys = {key: None for record in records for key in record}
    schema = {key: types.get(key, pl.Float64 if key.startswith(OWN) else pl.Int64) for key in keys}
    return pl.DataFrame(records, schema=schema)


def finish(path: Path, requests: Requests) -> RequestLog:
    rows = requests.rows
    if rows.is_empty():
        raise InputError(f"{path}: this {requests.format} log holds no requests. Check that the benchmark ran.")
    defaults = {name: pl.lit(None, kind) for name, kind in OPTIONAL_COLUMNS.items()}
    defaults |= {"id": pl.int_range(pl.len()).cast(pl.String), "fallback": pl.lit(False), "correct": pl.lit(True)}
    rows = rows.with_columns(**{name: value for name, value in defaults.items() if name not in rows.columns})
    # Clients write 0 or -1 for the end of a request that failed. One that never ended was offered, and not completed.
    start, end = pl.col("start_ns"), pl.col("end_ns")
    unended = end.is_null() | (~pl.col("completed") & (end < start))
    notices = [*requests.notices]
    if endless := len(rows.filter(start.is_not_null(), end.is_null(), "completed")):
        message = f"{path.name}: with no end and no sign of an error, {counted(endless, 'request')} counted as failed."
        notices.append(Notice("unreadable_cells", message))
    rows = rows.with_columns(
        completed=pl.col("completed") & ~unended, end_ns=pl.when(unended).then(start).otherwise(end)
    )
    rows = rows.filter(end >= start).sort("start_ns", maintain_order=True)
    if len(rows) <= MOST * len(requests.rows):
        raise InputError(
            f"{path}: most rows have no start, or end before they start. Check the columns, or name them "
            "with --request-columns."
        )
    skipped = requests.skipped + len(requests.rows) - len(rows)
    rows = rows.with_columns(pl.col("id").fill_null(pl.format("row {}", pl.int_range(pl.len()))), retried=pl.lit(False))
    if "attempt" in rows.columns:
        rows = _fold_attempts(rows)
    rows = rows.with_columns(correct=pl.col("correct") & pl.col("completed"))
    if skipped:
        notices.append(Notice("skipped_rows", f"{path.name}: skipped {counted(skipped, 'row')} with no usable times."))
    fixed = ("id", "start_ns", "end_ns", "completed", "correct", "retried", "fallback", *OPTIONAL_COLUMNS)
    own = [name for name in rows.columns if name.startswith(OWN)]
    has_ids = "id" in requests.rows.columns
    return RequestLog(
        str(path), requests.format, requests.clock, rows.select(*fixed, *own), skipped, has_ids, tuple(notices)
    )


def _fold_attempts(rows: pl.DataFrame) -> pl.DataFrame:
    """A request runs from its first attempt's start, and its last attempt decides its outcome."""
    # Attempts count from 0 or from 1. Where the count starts again, the id was used for another request.
    first_attempt = pl.col("attempt").min().clip(upper_bound=1)
    starts_again = (pl.col("attempt") <= pl.col("attempt").shift().over("id")).fill_null(True)
    rows = rows.with_columns(retried=pl.col("attempt") > first_attempt, turn=starts_again)
    rows = rows.with_columns(pl.col("turn").cum_sum().over("id"))
    return rows.group_by("id", "turn", maintain_order=True).agg(
        pl.col("start_ns", "deadline_ns").first(),
        pl.col("retried").any(),
        pl.col("time_to_first_token_ns").last() + pl.col("start_ns").last() - pl.col("start_ns").first(),
        pl.exclude("start_ns", "deadline_ns", "retried", "time_to_first_token_ns").last(),
    )
