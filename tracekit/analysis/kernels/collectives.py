"""Lists each rank's collectives, so that a fleet can match them with those of other ranks."""

from collections.abc import Iterator

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.core.arrays import factorize
from tracekit.schema.collectives import RankCollectives
from tracekit.schema.vocabulary import Kind
from tracekit.trace.kernel_names import identity

# Enough for hundreds of steps, and small enough to send from a thousand ranks.
_MOST_OF_A_RANK = 10_000


def rank_collectives(alignment: Alignment) -> Iterator[RankCollectives]:
    """Those of the counted units only, so that a long wait at start-up does not stand for the run."""
    ops = alignment.activity.ops
    epoch_ns = alignment.activity.trace.info.start_epoch_ns or 0
    counted = (ops.kind == Kind.COMMUNICATION) & alignment.owners.ops_of(alignment.counted_owners)
    for on_device in ops.on_device.values():
        rows = np.flatnonzero(counted[on_device]) + on_device.start
        for pid in np.unique(ops.pid[rows]).tolist():
            own = rows[ops.pid[rows] == pid][:_MOST_OF_A_RANK]
            names, name = factorize(ops.name[own])
            launches = zip(ops.submit[own].tolist(), (ops.call[own] >= 0).tolist(), strict=True)
            yield RankCollectives(
                pid=pid,
                names=[identity(ops.names[index]) for index in names],
                name=name.tolist(),
                launch_ns=[time + epoch_ns if recorded else None for time, recorded in launches],
                start_ns=(ops.spans.start[own] + epoch_ns).tolist(),
                end_ns=(ops.spans.end[own] + epoch_ns).tolist(),
            )
