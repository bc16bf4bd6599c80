"""Gives terms and details to the time in which an owner has nothing submitted or running."""

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.analysis.host.view import HostView
from tracekit.analysis.latency.details import Reason
from tracekit.analysis.latency.segments import Collector
from tracekit.core.arrays import Ints, take
from tracekit.core.intervals import Intervals, Lanes, Pieces, outside, overlaps, split, union
from tracekit.schema.vocabulary import HOST_TERMS, Term


def add_host_time(collected: Collector, alignment: Alignment, axis: Lanes, host: HostView, on_host: Pieces) -> None:
    """`on_host` is on the owners' axis, and each piece's row is the next operation to be submitted."""
    owners, families, activity = alignment.owners, alignment.families, alignment.activity
    first_submit = np.clip(owners.first_submit, owners.spans.start, owners.spans.end) + axis.shift
    work_end = np.maximum(np.minimum(owners.work_end, owners.spans.end) + axis.shift, first_submit)
    spans, piece = split(on_host.spans, np.column_stack([first_submit, work_end]).ravel())
    owner = axis.lane_of(spans.start)
    edges = [spans.start < first_submit[owner], spans.start >= work_end[owner]]
    term = np.select(edges, [Term.HOST_PRE, Term.HOST_POST], Term.HOST_GAP)

    def add(pieces: Intervals, source: Ints, detail: Ints) -> None:
        for wanted in HOST_TERMS:
            rows = np.flatnonzero(term[source] == wanted)
            collected.add(wanted, pieces[rows], owner[source[rows]], detail[rows])

    # A gap is the doing of whichever thread submits next; where that thread shows nothing, ask the owner's.
    own_thread = owners.thread[owner]
    thread = np.where(term == Term.HOST_GAP, take(activity.ops.thread, on_host.row[piece], -1), own_thread)
    family = take(families.of_range, owners.range_row, -1)
    vague = np.isin(np.arange(len(families)), family)
    left, row = spans, np.arange(len(spans))
    for asked in (thread, np.where(thread == own_thread, -1, own_thread)):
        known = np.flatnonzero(asked[row] >= 0)
        to_thread = activity.threads.axis.shift[asked[row[known]]] - axis.shift[owner[row[known]]]
        found = host.describe(left[known].shift(to_thread), vague)
        described = found.spans.shift(-to_thread[found.row])
        add(described, row[known[found.row]], found.detail)
        left, kept = outside(left, union(described))
        row = row[kept]
    # An owner can outlast its range, whose name says nothing about the time after it closed.
    ranged = np.flatnonzero(family >= 0)
    lives = owners.spans[ranged]
    own_ranges = activity.ranges.spans[owners.range_row[ranged]].clip(lives.start, lives.end)
    own_ranges = own_ranges.shift(axis.shift[ranged]).nonempty()
    inside, after = overlaps(left, own_ranges), outside(left, own_ranges)
    add(inside.spans, row[inside.left], family[owner[row[inside.left]]] + host.range_base)
    add(after.spans, row[after.row], np.full(len(after.row), Reason.HOST_CODE))
