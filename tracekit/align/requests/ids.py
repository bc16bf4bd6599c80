"""Reads request and batch ids from range names and NVTX payloads."""

import re

import numpy as np
import polars as pl

from tracekit.align.events.activity import Activity
from tracekit.align.units.choice import RangeSet
from tracekit.align.units.families import Families
from tracekit.core.arrays import Ints, factorize


def group_values(activity: Activity, families: Families, ranges: RangeSet, rows: Ints, group: str) -> pl.Series | None:
    """What a named group of the pattern captures in each row's name, if the pattern has that group."""
    pattern = re.compile(ranges.pattern)
    if group not in pattern.groupindex:
        return None
    distinct, code = factorize(activity.ranges.name[rows])
    matches = map(pattern.fullmatch, families.names.gather(distinct).to_list())
    return pl.Series([match and match[group] for match in matches], dtype=pl.String).gather(code)


def own_ids(activity: Activity, families: Families, ranges: RangeSet, rows: Ints) -> pl.Series | None:
    """Each range's id: the `id` group, else a whole-number payload."""
    named = group_values(activity, families, ranges, rows, "id")
    if named is not None:
        return named
    payloads = activity.trace.ranges["payload"]
    if payloads.null_count == len(payloads):
        return None
    texts = pl.Series(payloads.take(rows).cast("string"))
    whole = texts.str.contains(r"^-?\d+$").fill_null(False)
    return texts.scatter(np.flatnonzero(~whole.to_numpy()), None) if whole.any() else None


def listed_ids(lists: pl.Series) -> tuple[Ints, pl.Series]:
    """Every id in texts such as `1,2,3` or `['a', 'b']`, with the row that lists it."""
    items = lists.fill_null("").str.replace_all(r"""[\s;|\[\](){}'"]+""", ",").str.split(",")
    ids = items.explode()
    present = (ids != "").fill_null(False)
    return np.repeat(np.arange(len(lists)), items.list.len().to_numpy())[present.to_numpy()], ids.filter(present)
