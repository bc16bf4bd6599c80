"""Reads request and batch ids from range names and NVTX payloads."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow.compute as pc

from tracekit.align.events.activity import Activity
from tracekit.align.units.choice import RangeSet
from tracekit.align.units.families import Families
from tracekit.core.arrays import Ints, factorize


class Listed(NamedTuple):
    """The ids that some batches list. Neighbouring batches repeat most of them, so each text is held once."""

    # By mention: the batch's place among those batches, and the id's place in `texts`.
    batch: Ints
    code: Ints
    # Null stands for no id.
    texts: pl.Series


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


def listed_ids(lists: pl.Series) -> Listed:
    """Every id in texts such as `1,2,3` or `['a', 'b']`."""
    items = pc.split_pattern(lists.fill_null("").str.replace_all(r"""[\s;|\[\](){}'"]+""", ",").to_arrow(), ",")
    ids = items.flatten().dictionary_encode()
    batch = np.repeat(np.arange(len(lists)), items.value_lengths().to_numpy())
    return Listed(batch, ids.indices.to_numpy(), pl.Series(ids.dictionary).replace("", None))


def single_ids(tags: pl.Series) -> Listed:
    """For batches that carry one id each."""
    return Listed(np.arange(len(tags)), np.arange(len(tags)), tags)


def in_process(pid: Ints, ids: pl.Series) -> pl.Series:
    """Ids that are equal only within one process."""
    return pl.Series(pid).cast(pl.String) + " " + ids


def listed_in_process(pid: Ints, listed: Listed) -> Listed:
    """As `in_process`, given each batch's process."""
    pairs, code = factorize(pid[listed.batch].astype(np.int64) * len(listed.texts) + listed.code)
    pids, places = np.divmod(pairs, len(listed.texts))
    return Listed(listed.batch, code, in_process(pids, listed.texts.gather(places)))
