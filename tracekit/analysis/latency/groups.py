"""Where the time of a group of requests goes: all of them, those around the median, and the tail."""

from dataclasses import dataclass

import numpy as np

from tracekit.align.events.activity import Operations
from tracekit.analysis.device.device_time import Devices
from tracekit.analysis.latency.request_terms import Weigh
from tracekit.analysis.latency.segments import Segments
from tracekit.core.arrays import Ints, Mask, factorize, nearest_rank, sum_by
from tracekit.core.blocks import in_blocks
from tracekit.core.intervals import Intervals, Pieces, depth, meeting, overlaps

# Percentiles of latency.
_MEDIAN_BAND = (45, 55)
_TAIL = 95


@dataclass(frozen=True)
class Groups:
    """Masks over the requests. `typical` and `slow` are the rows of the p50 and p99 request."""

    everyone: Mask
    median: Mask
    tail: Mask
    typical: int | None
    slow: int | None


def form_groups(latency: Ints, counted: Mask) -> Groups:
    rows = np.flatnonzero(counted)
    if not len(rows):
        return Groups(counted, counted, counted, None, None)
    ranked = rows[np.argsort(latency[rows], kind="stable")]
    low, high, tail, typical, slow = (nearest_rank(len(rows), percent) for percent in (*_MEDIAN_BAND, _TAIL, 50, 99))
    median = np.zeros(len(counted), bool)
    median[ranked[low : high + 1]] = True
    return Groups(
        counted, median, counted & (latency >= latency[ranked[tail]]), int(ranked[typical]), int(ranked[slow])
    )


def queued_behind(segments: Segments, weigh: Weigh, devices: Devices, ops: Operations) -> Ints:
    """A group's queueing by the name of the operation that held the device.

    Each operation is charged its time multiplied by how many of the group were waiting, which is linear.
    """
    waits = segments.queueing
    waiting = weigh(waits.spans, waits.owner) // waits.spans.lengths
    real = waits.spans.shift(-segments.axis.shift[waits.owner])
    by_name = np.zeros(len(ops.names), np.int64)
    for device in factorize(waits.device)[0].tolist():
        rows = (waits.device == device) & (waiting > 0)
        cover, count = depth(real[rows], waiting[rows])
        for spans, op in devices.whole[device].exclusive:
            by_name += _charge(cover, count, Pieces(spans, op), ops)
    return by_name


def _charge(waited: Intervals, waiting: Ints, held: Pieces, ops: Operations) -> Ints:
    def charge(block: slice) -> Ints:
        spans, op = held.where(block)
        near = meeting(waited, Intervals(spans.start[:1], spans.end[-1:]))
        shared = overlaps(waited[near], spans)
        return sum_by(
            ops.name.take(op)[shared.right], shared.spans.lengths * waiting[near][shared.left], len(ops.names)
        )

    return np.sum(in_blocks(charge, len(held.row)), axis=0)
