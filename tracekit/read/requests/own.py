"""A request log's further columns, such as a prompt's length, which may explain why a request was slow."""

import re

import polars as pl

from tracekit.read.tabular.stamps import as_floats

MOST_OWN_COLUMNS = 32
# Times and ids say nothing of a request's work, and the others may be personal or secret.
_NOT_KEPT = re.compile(
    r"\b(id|uuid|index|idx|time|timestamp|date|ts|at|latency|duration|elapsed|ttft|tpot|itl|e 2e|throughput|tps|per|"
    r"url|uri|path|file|host|hostname|ip|address|user|username|email|key|secret|password|auth|authorization|"
    r"cookie|session|message|text|content|body|token|\d+)\b|^(prompt|response|output|input|answer|question|)$"
)
_LEAST_NUMERIC_SHARE = 0.9
# Text is kept only as a label: few values, each short and free of what paths and addresses hold.
_MOST_LABELS = 50
_LABEL = r"^[\w .+-]{1,24}$"


def may_keep(words: str) -> bool:
    return not _NOT_KEPT.search(words)


def own_column(cells: pl.Series) -> pl.Series | None:
    """Numbers or labels. None for free text, and for a column that is the same in every row."""
    distinct = cells.drop_nulls().unique()
    if len(distinct) < 2:
        return None
    numbers = as_floats(cells)
    if numbers.is_finite().sum() >= _LEAST_NUMERIC_SHARE * cells.count():
        return numbers.set(~numbers.is_finite().fill_null(False), None)
    return cells if len(distinct) <= _MOST_LABELS and distinct.str.contains(_LABEL).all() else None
