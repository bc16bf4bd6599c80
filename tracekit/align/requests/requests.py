"""The rows of the request table, from owners alone or from request ranges and their batches."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tracekit.align.events.activity import Activity
from tracekit.align.requests.by_ids import by_ids
from tracekit.align.requests.by_time import by_time
from tracekit.align.requests.ids import (
    Listed,
    group_values,
    in_process,
    listed_ids,
    listed_in_process,
    own_ids,
    single_ids,
)
from tracekit.align.requests.membership import Membership
from tracekit.align.units.attribution import range_spans
from tracekit.align.units.choice import RangeSet
from tracekit.align.units.families import Families
from tracekit.align.units.owners import Owners
from tracekit.align.units.ranks import Steps
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask, max_by, run_tails, sort_order
from tracekit.core.intervals import Intervals
from tracekit.schema.vocabulary import Truncation

# A batch's own id or payload may be its number or its size. It ties requests only if it fits nearly all of them.
_TAGGED_SHARE = 0.9


@dataclass(frozen=True)
class Requests:
    """The requests, in order of start. Every array has one entry for each, and -1 stands for none."""

    id: pl.Series
    # On the capture's clock.
    spans: Intervals
    pid: Ints
    # A row of `Activity.threads`.
    thread: Ints
    # The row of `Activity.ranges` that marks it.
    range_row: Ints
    # A `Truncation`: why it is left out of the statistics.
    truncation: Ints
    # A row of `Owners`: the request itself, or its last batch.
    owner: Ints
    # The cycle is measured between requests of one lane, from `beat` to `beat`.
    lane: Ints
    # The start of the request, or of its first rank.
    beat: Ints
    # Only where requests are apart from the batches that own the work.
    membership: Membership | None = None
    # Its row of the request log.
    log_row: Ints | None = None

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def counted(self) -> Mask:
        return self.truncation == Truncation.NONE

    def select(self, rows: Ints) -> "Requests":
        columns = ("spans", "pid", "thread", "range_row", "truncation", "owner", "lane", "beat")
        picked = {name: getattr(self, name)[rows] for name in columns}
        membership = self.membership.select(rows) if self.membership else None
        picked["log_row"] = None if self.log_row is None else self.log_row[rows]
        return replace(self, id=self.id.gather(rows), membership=membership, **picked)

    def where(self, chosen: Mask) -> "Requests":
        return self if chosen.all() else self.select(np.flatnonzero(chosen))

    def owners_of(self, chosen: Mask, owner_count: int) -> Mask:
        """The owners whose work serves any of the chosen requests."""
        if self.membership:
            return self.membership.select(np.flatnonzero(chosen)).member_counts(owner_count) > 0
        return np.bincount(self.owner[chosen], minlength=owner_count) > 0


def _display_ids(given: pl.Series | None, count: int, from_name: bool) -> pl.Series:
    # A payload that repeats is a size or a tag, and would not name a request.
    if given is not None and not given.null_count() and (from_name or given.n_unique() == count):
        return given
    return pl.Series(np.arange(count)).cast(pl.String)


def from_owners(
    activity: Activity, families: Families, ranges: RangeSet | None, owners: Owners, steps: Steps, kept: Mask
) -> Requests:
    rows = np.flatnonzero(kept)
    given = own_ids(activity, families, ranges, owners.range_row[rows]) if ranges else None
    leader = steps.step[rows]
    # A step whose launch was not recorded seems to start late, among the steps that were launched after it.
    out_of_turn = (owners.first_submit[leader] == BEFORE_ALL) & (owners.truncation[rows] != Truncation.NONE)
    return Requests(
        id=_display_ids(given, len(rows), ranges is not None and "(?P<id>" in ranges.pattern),
        spans=owners.spans[rows],
        pid=owners.pid[rows],
        thread=owners.thread[rows],
        range_row=owners.range_row[rows],
        truncation=owners.truncation[rows],
        owner=rows,
        lane=np.where(out_of_turn, -1, owners.lane[leader]),
        beat=owners.spans.start[leader],
    )


def from_batches(
    activity: Activity,
    families: Families,
    ranges: tuple[RangeSet, RangeSet],
    batches: Owners,
    kept: Mask,
    every: bool,
    pooled: bool,
) -> tuple[Requests, bool]:
    """Requests with their batches, and whether ids tied them."""
    request_ranges, batch_ranges = ranges
    spans, truncation = range_spans(activity, request_ranges.rows)
    order = sort_order(spans.start, spans.end)
    rows, spans, truncation = request_ranges.rows[order], spans[order], truncation[order]
    thread = activity.ranges.thread[rows]
    pid = activity.threads.pid[thread]
    ids = own_ids(activity, families, request_ranges, rows)
    membership = (
        None
        if ids is None
        else tie_by_ids(
            activity, families, batch_ranges, batches, kept, spans, ids, np.full(len(pid), -1) if pooled else pid
        )
    )
    tied = membership is not None
    membership = membership or by_time(spans, pid, batches, kept, every, pooled)

    spans, truncation, owner = served_by(membership, batches, spans, truncation)
    shown = _display_ids(ids, len(rows), "(?P<id>" in request_ranges.pattern)
    lane = activity.threads.process[thread]
    return Requests(shown, spans, pid, thread, rows, truncation, owner, lane, spans.start, membership), tied


def served_by(
    membership: Membership, batches: Owners, spans: Intervals, truncation: Ints
) -> tuple[Intervals, Ints, Ints]:
    """Requests' spans and truncation once their batches count, and the last batch of each."""
    request, batch, count = membership.request, membership.batch, len(spans)
    spans = Intervals(spans.start, np.maximum(spans.end, max_by(request, batches.work_end[batch], count)))
    truncation = np.where(truncation > 0, truncation, np.maximum(max_by(request, batches.truncation[batch], count), 0))
    owner = np.full(count, -1)
    owner[request[run_tails(request)]] = batch[run_tails(request)]
    # A request that waits beyond the last batch, or ends before the first, was served outside the capture.
    first_batch, last_batch = batches.spans.start[[0, -1]] if len(batches) else (BEFORE_ALL, AFTER_ALL)
    beyond = (owner < 0) & ((spans.end <= first_batch) | (spans.start >= last_batch))
    truncation[beyond & (truncation == Truncation.NONE)] = Truncation.CAPTURE_EDGE
    return spans, truncation.astype(np.int8), owner


def tie_by_ids(
    activity: Activity,
    families: Families,
    ranges: RangeSet,
    batches: Owners,
    kept: Mask,
    spans: Intervals,
    ids: pl.Series,
    pid: Ints,
) -> Membership | None:
    rows = np.flatnonzero(kept)
    # Replicas number their requests alike, so an id counts only within its process.
    replicas = len(np.unique(pid)) > 1 and np.isin(pid, batches.pid[rows]).all()

    def tie(texts: pl.Series, split: Callable[[pl.Series], Listed]) -> Membership:
        def listed_by(block: slice) -> Listed:
            listed = split(texts[block])
            return listed_in_process(batches.pid[rows[block]], listed) if replicas else listed

        return by_ids(spans, in_process(pid, ids) if replicas else ids, batches, rows, listed_by)

    lists = group_values(activity, families, ranges, batches.range_row[rows], "ids")
    if lists is not None:
        membership = tie(lists, listed_ids)
        return membership if len(membership.request) else None
    tags = own_ids(activity, families, ranges, batches.range_row[rows])
    if tags is None:
        return None
    membership = tie(tags, single_ids)
    during = batches.spans.start[membership.batch] < spans.end[membership.request]
    return membership if len(np.unique(membership.request[during])) >= _TAGGED_SHARE * len(spans) else None
