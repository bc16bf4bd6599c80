"""Lists each rank's collectives, so that a fleet can match them with those of other ranks."""

from collections.abc import Callable, Iterator

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.core.arrays import Ints, factorize, largest
from tracekit.core.intervals import Intervals
from tracekit.schema.collectives import Events, RankTables
from tracekit.schema.vocabulary import Kind
from tracekit.trace.kernel_names import identity

# Enough for hundreds of steps, and small enough to send from a thousand ranks.
_MOST_COLLECTIVES = 5_000
# What keeps other ranks waiting is long, so the longest few of each table are enough to name it.
_MOST_LONG_EVENTS = 2_000


def rank_tables(alignment: Alignment) -> Iterator[RankTables]:
    """Collectives of the counted units only, so that a long wait at start-up does not stand for the run."""
    ops = alignment.activity.ops
    counted = (ops.kind == Kind.COMMUNICATION) & alignment.owners.ops_of(alignment.counted_owners)
    for on_device in ops.on_device.values():
        for pid in np.unique(ops.pid[on_device][counted[on_device]]).tolist():
            rows = np.flatnonzero(ops.pid[on_device] == pid) + on_device.start
            yield _tables(alignment, pid, rows, rows[counted[rows]][:_MOST_COLLECTIVES])


def _tables(alignment: Alignment, pid: int, rows: Ints, collectives: Ints) -> RankTables:
    """`rows` are all the operations of the rank, and `collectives` are among them."""
    ops, ranges, families = alignment.activity.ops, alignment.activity.ranges, alignment.families
    epoch_ns = alignment.activity.trace.info.start_epoch_ns or 0
    last_ns = ops.spans.end[collectives].max()

    def events(spans: Intervals, names: Ints, spell: Callable[[int], str]) -> Events:
        distinct, name = factorize(names)
        placed = spans.shift(epoch_ns)
        return Events(list(map(spell, distinct.tolist())), name.tolist(), placed.start.tolist(), placed.end.tolist())

    def operations(chosen: Ints) -> Events:
        return events(ops.spans[chosen], ops.name[chosen], lambda name: identity(ops.names[name]))

    def longest(spans: Intervals, among: Ints) -> Ints:
        among = among[spans.start[among] < last_ns]
        return among[largest(spans[among].lengths, _MOST_LONG_EVENTS)]

    # The program's own ranges, on the threads that launch. A unit's own range is around every wait, and explains none.
    telling = np.isin(ranges.thread, np.unique(ops.thread[rows])) & ~families.is_operator[families.of_range]
    telling[alignment.owners.range_row[alignment.owners.range_row >= 0]] = False
    long_ranges = longest(ranges.spans, np.flatnonzero(telling))
    launches = zip(ops.submit[collectives].tolist(), (ops.call[collectives] >= 0).tolist(), strict=True)
    return RankTables(
        pid=pid,
        collectives=operations(collectives),
        launch_ns=[time + epoch_ns if recorded else None for time, recorded in launches],
        operations=operations(longest(ops.spans, rows)),
        ranges=events(ranges.spans[long_ranges], families.of_range[long_ranges], families.label),
    )
