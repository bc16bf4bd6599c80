"""Gives every instant of every owner one term and one detail. All request figures derive from these segments.

All owners are laid end to end on one axis and swept at once. Within one unbroken wait the queue and launch segments
have exact lengths but are packed, queue first: their true interleaving would cost requests times operations.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.align.alignment import Alignment
from tracekit.analysis.details import Details, Reason
from tracekit.analysis.device_time import Devices
from tracekit.analysis.host_view import HostView
from tracekit.analysis.waits import by_device, time_waits
from tracekit.core.arrays import Ints, factorize, is_sorted, sum_by, take
from tracekit.core.intervals import (
    Intervals,
    Lanes,
    by_priority,
    concat,
    enclosing,
    innermost,
    outside,
    split,
    subtract,
    union,
)
from tracekit.core.vocabulary import TERM_OF_KIND, Kind, Term


class Block(NamedTuple):
    """The segments of one term, on the owners' axis."""

    spans: Intervals
    owner: Ints
    detail: Ints


class Queueing(NamedTuple):
    """The waits that met a busy device, unpacked, on the owners' axis."""

    spans: Intervals
    owner: Ints
    device: Ints


@dataclass(frozen=True)
class Segments:
    axis: Lanes
    blocks: list[Block]
    queueing: Queueing
    details: Details

    @cached_property
    def totals(self) -> Ints:
        """Nanoseconds by owner and term."""
        count = len(self.axis.extents)
        return np.column_stack([sum_by(block.owner, block.spans.lengths, count) for block in self.blocks])

    def frame(self) -> pl.DataFrame:
        owner = np.concatenate([block.owner for block in self.blocks])
        spans = concat(block.spans for block in self.blocks)
        order = np.argsort(spans.start, kind="stable")
        spans = spans.shift(-self.axis.shift[owner])
        distinct, detail = factorize(np.concatenate([block.detail for block in self.blocks]))
        names = pl.Series([self.details[one].name for one in distinct.tolist()], dtype=pl.String)
        term = np.repeat(np.arange(len(Term)), [len(block.owner) for block in self.blocks])
        columns = {
            "owner": owner[order],
            "term": pl.Series(Term.labels(), dtype=pl.Enum(Term.labels())).gather(term[order]),
            "detail": names.gather(detail[order]),
            "start_ns": spans.start[order],
            "end_ns": spans.end[order],
        }
        return pl.DataFrame(columns)


class Sweep:
    """Applies the rules of docs/method.md in order. `cuts` are positions that no packed wait may straddle."""

    def __init__(self, alignment: Alignment, axis: Lanes, details: Details) -> None:
        self._alignment, self._axis, self._details = alignment, axis, details
        self._ops, self._owners = alignment.activity.ops, alignment.owners
        self._parts: list[list[Block]] = [[] for _ in Term]
        rows = np.flatnonzero(self._owners.of_op >= 0).astype(np.int32)
        starts = self._ops.spans.start[rows] + axis.shift[self._owners.of_op[rows]]
        self._rows = rows if is_sorted(starts) else rows[np.argsort(starts, kind="stable")]
        self._owner = self._owners.of_op[self._rows]

    def run(self, devices: Devices, host: HostView, loads: Intervals, cuts: Ints) -> Segments:
        ops, rows = self._ops, self._rows
        running = self._place(self._owner, ops.spans[rows])
        pending = self._place(self._owner, Intervals(ops.submit[rows], ops.spans.start[rows]))
        self._add_running(running)
        running = union(running)
        submitted = union(pending)
        waiting = subtract(submitted, running)
        staging = self._staging(running)
        for kind, cover in zip(Kind, staging, strict=True):
            self._add(TERM_OF_KIND[kind], subtract(cover, waiting), None, Reason.STAGING)
        queueing = self._add_waits(waiting, pending, staging, cuts, devices, loads)
        del waiting
        on_host = self._axis.extents.nonempty()
        for cover in (submitted, running, *staging):
            on_host = subtract(on_host, cover)
        self._add_host(on_host, pending.start, host)
        return Segments(self._axis, [_joined(parts) for parts in self._parts], queueing, self._details)

    def _place(self, owner: Ints, spans: Intervals) -> Intervals:
        limits = self._axis.extents[owner]
        return self._axis.place(owner, spans).clip(limits.start, limits.end)

    def _add(self, term: Term, spans: Intervals, owner: Ints | None, detail: Ints | int) -> None:
        owner = self._axis.lane_of(spans.start) if owner is None else owner
        details = np.broadcast_to(np.asarray(detail, np.int32), len(spans))
        keep = spans.end > spans.start
        rows = slice(None) if keep.all() else np.flatnonzero(keep)
        self._parts[term].append(Block(spans[rows], owner[rows].astype(np.int32, copy=False), details[rows]))

    def _add_running(self, running: Intervals) -> None:
        ops = self._ops
        base = self._details.base("operation", len(ops.names), ops.names.__getitem__)
        kind = ops.kind[self._rows]
        of_kind = [np.flatnonzero(kind == one) for one in Kind]
        for term, rows, (spans, row) in zip(
            TERM_OF_KIND, of_kind, by_priority(innermost(running[rows]) for rows in of_kind), strict=True
        ):
            chosen = rows[row]
            self._add(term, spans, self._owner[chosen], ops.name[self._rows[chosen]] + base)

    def _staging(self, running: Intervals) -> list[Intervals]:
        """For each kind, when the call of a pageable copy is in progress and nothing of the owner's runs."""
        ops = self._ops
        rows = self._rows[ops.pageable[self._rows]]
        rows = rows[ops.call[rows] >= 0]
        calls = self._place(self._owners.of_op[rows], self._alignment.activity.calls.spans[ops.call[rows]])
        layers = by_priority(innermost(calls[ops.kind[rows] == kind]) for kind in Kind)
        return [subtract(layer.spans, running) for layer in layers]

    def _add_waits(
        self,
        waits: Intervals,
        pending: Intervals,
        staging: list[Intervals],
        cuts: Ints,
        devices: Devices,
        loads: Intervals,
    ) -> Queueing:
        cuts = np.concatenate([cuts, *(edge for cover in staging for edge in (cover.start, cover.end))])
        waits = split(waits, cuts).spans if len(cuts) else waits
        owner = self._axis.lane_of(waits.start).astype(np.int32)
        pieces, groups = by_device(waits, owner, pending, self._owner, self._ops.device[self._rows], len(self._owners))
        queueing = [Queueing(Intervals.of(), owner[:0], owner[:0])]
        for awaited, rows in groups:
            spans, of = pieces.spans[rows], owner[pieces.row[rows]]
            times = time_waits(spans.shift(-self._axis.shift[of]), [devices.whole[one] for one in awaited], loads)
            met = np.flatnonzero(times.queued)
            queueing.append(Queueing(spans[met], of[met], np.full(len(met), awaited[0], np.int32)))
            idle = Intervals(spans.start + times.queued, spans.end)
            between = idle.start[met] - times.background[met]
            self._add(Term.QUEUE, Intervals(spans.start[met], between), of[met], Reason.OTHER_REQUESTS)
            self._add(Term.QUEUE, Intervals(between, idle.start[met]), of[met], Reason.BACKGROUND_WORK)
            for term, cover in zip(TERM_OF_KIND, staging, strict=True):
                if len(cover):
                    staged = np.flatnonzero(enclosing(cover, spans.start) >= 0)
                    self._add(term, idle[staged], of[staged], Reason.STAGING)
                    idle.start[staged], times.stalled[staged] = idle.end[staged], 0
            late = np.flatnonzero(times.stalled)
            stalls = Intervals(idle.end[late] - times.stalled[late], idle.end[late])
            between = stalls.start + times.loading[late]
            self._add(Term.LAUNCH, Intervals(idle.start, idle.end - times.stalled), of, Reason.LAUNCH_LATENCY)
            self._add(Term.LAUNCH, Intervals(stalls.start, between), of[late], Reason.MODULE_LOAD)
            self._add(Term.LAUNCH, Intervals(between, stalls.end), of[late], Reason.DEPENDENCY)
        spans = concat(part.spans for part in queueing)
        return Queueing(spans, *(np.concatenate([part[column] for part in queueing]) for column in (1, 2)))

    def _add_host(self, on_host: Intervals, submits: Ints, host: HostView) -> None:
        owners, axis, families = self._owners, self._axis, self._alignment.families
        first_submit = np.clip(owners.first_submit, owners.spans.start, owners.spans.end) + axis.shift
        work_end = np.maximum(np.minimum(owners.work_end, owners.spans.end) + axis.shift, first_submit)
        spans = split(on_host, np.concatenate([first_submit, work_end])).spans
        owner = axis.lane_of(spans.start)
        term = np.select(
            [spans.start < first_submit[owner], spans.start >= work_end[owner]],
            [Term.HOST_PRE, Term.HOST_POST],
            Term.HOST_GAP,
        )

        # A gap is the doing of whichever thread submits next; where that thread shows nothing, ask the owner's.
        thread, in_gap = owners.thread[owner], np.flatnonzero(term == Term.HOST_GAP)
        if len(in_gap):
            order = np.argsort(submits, kind="stable")
            following = order[np.minimum(np.searchsorted(submits[order], spans.end[in_gap]), len(order) - 1)]
            thread[in_gap] = self._ops.thread[self._rows[following]]
        family = take(families.of_range, owners.range_row, -1)
        vague = np.isin(np.arange(len(families)), family)
        threads_axis = self._alignment.activity.threads.axis
        left, row = spans, np.arange(len(spans))
        for asked in (thread, np.where(thread == owners.thread[owner], -1, owners.thread[owner])):
            known = np.flatnonzero(asked[row] >= 0)
            to_thread = threads_axis.shift[asked[row[known]]] - axis.shift[owner[row[known]]]
            found = host.describe(left[known].shift(to_thread), vague)
            described, source = found.spans.shift(-to_thread[found.row]), row[known[found.row]]
            self._add_by_term(term[source], described, owner[source], found.detail)
            left, kept = outside(left, union(described))
            row = row[kept]
        fallback = np.where(family < 0, Reason.HOST_CODE, family + host.range_base)
        self._add_by_term(term[row], left, owner[row], fallback[owner[row]])

    def _add_by_term(self, term: Ints, spans: Intervals, owner: Ints, detail: Ints) -> None:
        for one in (Term.HOST_PRE, Term.HOST_GAP, Term.HOST_POST):
            rows = np.flatnonzero(term == one)
            self._add(one, spans[rows], owner[rows], detail[rows])


def _joined(parts: list[Block]) -> Block:
    filled = [part for part in parts if len(part.owner)] or [Block(Intervals.of(), *np.zeros((2, 0), np.int32))]
    parts.clear()
    if len(filled) == 1:
        return filled[0]
    owner, detail = (np.concatenate([part[column] for part in filled]) for column in (1, 2))
    return Block(concat(part.spans for part in filled), owner, detail)
