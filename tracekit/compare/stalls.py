"""Slow stretches that recur too rarely to move a median, and cost too much to pass: checkpoints, say."""

from collections.abc import Callable, Sequence

import numpy as np

from tracekit.compare.likeness import Runs
from tracekit.schema.summary import Summary

# A few pauses may be a warm-up or the machine.
_EXCUSED = 3
# Ordinary noise never doubles a time.
_TIMES_THE_MEDIAN = 2


def _stalled(values: Sequence[float], excused: int) -> float:
    """The mean time beyond twice the median, without the longest few."""
    beyond = np.sort(np.maximum(np.array(values, float) - _TIMES_THE_MEDIAN * np.median(values), 0))
    return float(beyond[: max(len(beyond) - excused, 0)].sum()) / len(beyond)


def stalls_differ(base: Runs, new: Runs, series: Callable[[Summary], Sequence[float]], share: float) -> bool:
    """Whether recurring stalls add this share to the mean on one side, beyond all those of the other."""
    if not all(len(series(run)) for run in (*base, *new)):
        return False

    def added(worse: Runs, better: Runs) -> bool:
        more = np.mean([_stalled(series(run), _EXCUSED) for run in worse])
        less = np.mean([_stalled(series(run), 0) for run in better])
        return bool(more - less > share * np.mean([np.mean(series(run)) for run in better]))

    return added(new, base) or added(base, new)
