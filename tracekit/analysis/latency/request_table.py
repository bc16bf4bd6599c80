"""The table with one row per request."""

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.energy.account import Account
from tracekit.analysis.serving.outcomes import Population
from tracekit.core.arrays import Ints, take
from tracekit.schema.vocabulary import Term, Truncation


def _optional(values: Ints) -> pl.Series:
    return pl.Series(values.astype(np.int64)).replace(-1, None)


def request_table(analysis: Analysis, account: Account | None) -> pl.DataFrame:
    alignment, requests = analysis.alignment, analysis.requests
    activity, membership, deadline = alignment.activity, requests.membership, alignment.options.deadline
    unknown = np.full(len(requests), -1)
    reasons = [None, *Truncation.labels()[1:]]
    columns = {
        "id": requests.id,
        "start_ns": requests.spans.start,
        "latency_ns": analysis.latency,
        **{f"{term.label}_ns": analysis.terms[:, term] for term in Term},
        "truncated": ~requests.counted,
        "truncated_by": pl.Series(reasons, dtype=pl.String).gather(requests.truncation),
        "late": analysis.latency > deadline
        if deadline
        else pl.repeat(None, len(requests), dtype=pl.Boolean, eager=True),
        "cycle_ns": _optional(analysis.cycle),
        "name": alignment.families.names.gather(_optional(take(activity.ranges.name, requests.range_row, -1))),
        "pid": _optional(requests.pid),
        "tid": _optional(take(activity.threads.tid, requests.thread, -1)),
        "owner": _optional(requests.owner),
        "batches": _optional(membership.batch_counts() if membership else unknown),
        "batch_size": _optional(take(alignment.batch_sizes, requests.owner, -1) if membership else unknown),
    }
    log, table = analysis.logs.requests, pl.DataFrame(columns)
    if log and requests.log_row is not None:
        outcomes = outcome_table(Population.from_log(log.frame[requests.log_row], alignment.options), None)
        table = table.with_columns(outcomes.drop("id", "start_ns", "latency_ns"))
    return table.with_columns(_energy_columns(account)) if account else table


def outcome_table(population: Population, account: Account | None) -> pl.DataFrame:
    """The request table of a log alone."""
    assert population.frame is not None
    table = population.frame.with_columns(
        latency_ns=population.spans.lengths, late=population.late, success=population.success
    )
    flags = ("completed", "correct", "late", "success", "retried", "fallback")
    table = table.select("id", "start_ns", "latency_ns", *flags, "class", "tokens", "time_to_first_token_ns")
    return table.with_columns(_energy_columns(account)) if account else table


def _energy_columns(account: Account) -> list[pl.Series | pl.Expr]:
    if account.by_request is None:
        return []
    short = pl.col("latency_ns") < max(meter.resolution_ns for meter in account.charged)
    basis = pl.when(short | account.apportioned).then(pl.lit("apportioned")).otherwise(pl.lit("measured"))
    parts = [pl.Series(f"{part}_energy_j", joules, nan_to_null=True) for part, joules in account.by_part.items()]
    return [pl.Series("energy_j", account.by_request, nan_to_null=True), *parts, basis.alias("energy_basis")]
