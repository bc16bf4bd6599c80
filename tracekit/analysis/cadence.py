"""The time from one start to the next."""

import numpy as np

from tracekit.core.arrays import Ints, Mask


def cycles(lane: Ints, beat: Ints, counted: Mask) -> Ints:
    """For each row, the time until the next row of its lane starts; -1 unless both are in the statistics."""
    order = np.lexsort((beat, lane))
    earlier, later = order[:-1], order[1:]
    valid = (lane[earlier] == lane[later]) & counted[earlier] & counted[later]
    cycle = np.full(len(beat), -1)
    cycle[earlier[valid]] = (beat[later] - beat[earlier])[valid]
    return cycle
