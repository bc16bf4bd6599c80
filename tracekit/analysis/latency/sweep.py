"""Applies the rules of docs/method.md, in order, to all owners."""

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.analysis.device.device_time import Devices
from tracekit.analysis.host.view import HostView
from tracekit.analysis.latency.details import Reason
from tracekit.analysis.latency.host_terms import add_host_time
from tracekit.analysis.latency.segments import Collector, Queueing, Segments, joined
from tracekit.analysis.latency.waits import WaitClock, by_device
from tracekit.core import blocks
from tracekit.core.arrays import Ints, Mask, gather, is_sorted, rows_where, take
from tracekit.core.intervals import (
    Intervals,
    Lanes,
    Pieces,
    by_priority,
    concat,
    enclosing,
    innermost,
    merge,
    split,
    subtract,
    union,
)
from tracekit.schema.vocabulary import TERM_OF_KIND, Kind, Term


def sweep(
    alignment: Alignment, chosen: Mask, axis: Lanes, host: HostView, devices: Devices, loads: Intervals, cuts: Ints
) -> Segments:
    """The segments of the `chosen` owners. `cuts` are positions on the axis that no packed wait may straddle."""
    ops, owners, details = alignment.activity.ops, alignment.owners, host.details
    name_base = details.base("operation", len(ops.names), ops.names.__getitem__)
    rows = rows_where(owners.ops_of(chosen))
    owner = gather(owners.of_op, rows)
    if not is_sorted(owner):
        order = np.argsort(owner, kind="stable")
        rows, owner = rows[order], owner[order]
    edges = np.unique(np.concatenate([[0, len(owners)], owner[:: blocks.BLOCK_ROWS]])).astype(np.int32)
    firsts = np.searchsorted(owner, edges).tolist()
    clocks = {
        device: WaitClock(timeline.busy, timeline.background, loads) for device, timeline in devices.whole.items()
    }
    cuts = np.sort(cuts)

    def sweep_block(block: int) -> _DeviceRules:
        extents = axis.extents[edges[block] : edges[block + 1]]
        rules = _DeviceRules(alignment, axis, rows[firsts[block] : firsts[block + 1]], name_base)
        rules.apply(
            extents[chosen[edges[block] : edges[block + 1]]],
            clocks,
            cuts[slice(*np.searchsorted(cuts, [extents.start[0], extents.end[-1]]))],
        )
        return rules

    swept = blocks.in_parallel(sweep_block, range(len(edges) - 1))
    hosts, nothing = Collector(axis), np.zeros(0, np.int32)
    add_host_time(
        hosts, alignment, axis, host, merge(Pieces(Intervals.of(), nothing), *(rules.on_host for rules in swept))
    )
    collectors = [hosts, *(rules.collected for rules in swept)]
    waits = [Queueing(Intervals.of(), nothing, nothing), *(part for rules in swept for part in rules.queueing)]
    queueing = Queueing(
        concat(part.spans for part in waits), *(np.concatenate([part[column] for part in waits]) for column in (1, 2))
    )
    by_term = blocks.in_parallel(lambda term: joined([part for each in collectors for part in each.take(term)]), Term)
    return Segments(axis, by_term, queueing, details)


class _DeviceRules:
    """Rules 1 to 4, for a run of owners. `on_host` is what they leave, each piece with the next operation submitted."""

    def __init__(self, alignment: Alignment, axis: Lanes, rows: Ints, name_base: int) -> None:
        self._alignment, self._axis, self._name_base = alignment, axis, name_base
        self._ops, self._owners = alignment.activity.ops, alignment.owners
        # numpy indexes much faster by integers of its own width.
        self._rows = rows.astype(np.intp)
        self._owner = self._owners.of_op[self._rows].astype(np.intp)
        self.collected = Collector(axis)
        self.queueing: list[Queueing] = []

    def apply(self, extents: Intervals, clocks: dict[int, WaitClock], cuts: Ints) -> None:
        ops, rows = self._ops, self._rows
        spans = ops.own_spans[rows]
        running = self._place(self._owner, spans)
        pending = self._place(self._owner, Intervals(ops.submit[rows], spans.start))
        self._add_running(running)
        running, submitted = union(running), union(pending)
        waiting = subtract(submitted, running)
        staging = self._staging(running)
        for kind, cover in zip(Kind, staging, strict=True):
            self.collected.add(TERM_OF_KIND[kind], subtract(cover, waiting), None, Reason.STAGING)
        self._add_waits(waiting, pending, staging, cuts, clocks)
        on_host = extents.nonempty()
        for cover in (submitted, running, *staging):
            on_host = subtract(on_host, cover)
        order = np.argsort(pending.start, kind="stable")
        following = np.minimum(np.searchsorted(pending.start[order], on_host.end), len(order) - 1)
        self.on_host = Pieces(on_host, take(rows[order], following, -1))
        del self._rows, self._owner

    def _place(self, owner: Ints, spans: Intervals) -> Intervals:
        limits = self._axis.extents[owner]
        return self._axis.place(owner, spans).clip(limits.start, limits.end)

    def _add_running(self, running: Intervals) -> None:
        ops = self._ops
        kind = ops.kind[self._rows]
        of_kind = [np.flatnonzero(kind == wanted) for wanted in Kind]
        for term, rows, (spans, row) in zip(
            TERM_OF_KIND, of_kind, by_priority(innermost(running[rows]) for rows in of_kind), strict=True
        ):
            chosen = rows[row]
            self.collected.add(term, spans, self._owner[chosen], ops.name[self._rows[chosen]] + self._name_base)

    def _staging(self, running: Intervals) -> list[Intervals]:
        """For each kind, when the call of a pageable copy is in progress and nothing of the owner's runs."""
        ops = self._ops
        rows = self._rows[ops.pageable[self._rows]]
        rows = rows[ops.call[rows] >= 0]
        calls = self._place(self._owners.of_op[rows], self._alignment.activity.calls.spans[ops.call[rows]])
        layers = by_priority(innermost(calls[ops.kind[rows] == kind]) for kind in Kind)
        return [subtract(layer.spans, running) for layer in layers]

    def _add_waits(
        self, waits: Intervals, pending: Intervals, staging: list[Intervals], cuts: Ints, clocks: dict[int, WaitClock]
    ) -> None:
        cuts = np.concatenate([cuts, *(edge for cover in staging for edge in (cover.start, cover.end))])
        waits = split(waits, cuts).spans if len(cuts) else waits
        owner = self._axis.lane_of(waits.start)
        pieces, groups = by_device(waits, owner, pending, self._owner, self._ops.device[self._rows])
        for awaited, rows in groups:
            spans, of = pieces.spans[rows], owner[pieces.row[rows]]
            real = spans.shift(-self._axis.shift[of])
            times = WaitClock.over([clocks[device] for device in awaited], real).time(real)
            met = np.flatnonzero(times.queued)
            self.queueing.append(
                Queueing(spans[met], of[met].astype(np.int32), np.full(len(met), awaited[0], np.int32))
            )
            idle = Intervals(spans.start + times.queued, spans.end)
            between = idle.start[met] - times.background[met]
            self.collected.add(Term.QUEUE, Intervals(spans.start[met], between), of[met], Reason.OTHER_REQUESTS)
            self.collected.add(Term.QUEUE, Intervals(between, idle.start[met]), of[met], Reason.BACKGROUND_WORK)
            for term, cover in zip(TERM_OF_KIND, staging, strict=True):
                if len(cover):
                    staged = np.flatnonzero(enclosing(cover, spans.start) >= 0)
                    self.collected.add(term, idle[staged], of[staged], Reason.STAGING)
                    idle.start[staged], times.stalled[staged] = idle.end[staged], 0
            late = np.flatnonzero(times.stalled)
            stalls = Intervals(idle.end[late] - times.stalled[late], idle.end[late])
            between = stalls.start + times.loading[late]
            self.collected.add(Term.LAUNCH, Intervals(idle.start, idle.end - times.stalled), of, Reason.LAUNCH_LATENCY)
            self.collected.add(Term.LAUNCH, Intervals(stalls.start, between), of[late], Reason.MODULE_LOAD)
            self.collected.add(Term.LAUNCH, Intervals(between, stalls.end), of[late], Reason.DEPENDENCY)
