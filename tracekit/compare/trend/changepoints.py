"""Cuts one figure's history into pieces that are level or sloping.

Algorithm: PELT (Killick, Fearnhead and Eckley, "Optimal detection of changepoints with a linear computational cost",
JASA 107, 2012). It finds the cut with the least total cost, where each piece costs its squared errors, in units of the
noise between runs, plus a penalty. A piece may also pay for a slope, which is how slow drift is found.

With noise of 1 and a penalty of 16, the values 0 0 0 9 9 9 cost 121.5 + 16 as one level piece, and 0 + 2 x 16 as two.
"""

import math
from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import Floats, Ints, Mask

# Fewer runs than this say too little about the noise between them.
LEAST_RUNS = 6
# One odd run is an outlier. Two in a row are a change.
_SHORTEST_PIECE = 2
# Over fewer runs, a slope cannot be told from a step.
_SHORTEST_SLOPE = 10
# Runs that repeat exactly, as simulated ones do, would make any wobble a change.
_LEAST_NOISE = 0.001
# Turns the median of absolute values into the standard deviation of normal noise.
_DEVIATIONS_PER_MEDIAN = 1.4826
# A jump of this many standard deviations is a change or an outlier, and no part of the noise.
_BEYOND_NOISE = 4
# An outlier is further out than either neighbour, by this share of its own distance from the usual value.
_LEAST_LEAD_OVER_NEIGHBOUR = 0.5
# Neighbouring differences share a run, so each is worth this many degrees of freedom.
_FREEDOM_PER_DIFFERENCE = 2 / 3


class Piece(NamedTuple):
    """From run `first` to run `last`, with the fitted value at each. They are equal in a level piece."""

    first: int
    last: int
    start_value: float
    end_value: float


class Fit(NamedTuple):
    """`noise` is the standard deviation between runs. `outliers` are runs that the pieces ignore."""

    pieces: list[Piece]
    noise: float
    outliers: list[int]


def fit_history(values: Floats, false_alarms: float) -> Fit:
    """Values should be logarithms. `false_alarms` is about the share of flat histories that may show a change."""
    noise = _noise(values)
    odd = _outliers(values, noise)
    runs = np.flatnonzero(~odd)
    costs = _Costs(runs, (values[runs] - values[runs].mean()) / noise, _penalty(len(values), false_alarms))
    pieces = []
    for start, stop in _best_cut(costs, len(runs)):
        inside = runs[start:stop]
        line = np.polyfit(inside - inside[0], values[inside], 1 if costs.slopes(start, stop) else 0)
        start_value, end_value = np.polyval(line, [0, inside[-1] - inside[0]]).tolist()
        pieces.append(Piece(int(inside[0]), int(inside[-1]), start_value, end_value))
    return Fit(pieces, noise, np.flatnonzero(odd).tolist())


def _noise(values: Floats) -> float:
    """Differences between neighbouring runs hold the noise twice over, and next to nothing of a step or a drift."""
    jumps = np.abs(np.diff(values))
    rough = _DEVIATIONS_PER_MEDIAN * float(np.median(jumps))
    usual = jumps[jumps <= _BEYOND_NOISE * rough]
    return max(math.sqrt(float(np.mean(usual**2)) / 2), _LEAST_NOISE)


def _outliers(values: Floats, noise: float) -> Mask:
    """The runs that stand far from the median of the runs on each side, in the same direction."""
    padded = np.concatenate([[values[2], values[1]], values, [values[-2], values[-3]]])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 5)
    nearest = np.median(windows[:, 1:4], axis=1)
    usual = np.median(windows, axis=1)
    distance = np.abs(values - usual)
    # A neighbour as far out as the run itself makes it the start or the end of a piece.
    stands_alone = np.abs(values - nearest) > _LEAST_LEAD_OVER_NEIGHBOUR * distance
    return (distance > _BEYOND_NOISE * noise) & stands_alone


def _penalty(count: int, false_alarms: float) -> float:
    """The squared z-score that one of `count` places passes by chance, widened to Student's t for a guessed noise."""
    squared_score = 2 * math.log(math.sqrt(count) / false_alarms)
    freedom = _FREEDOM_PER_DIFFERENCE * (count - 1)
    return freedom * math.expm1(squared_score / freedom)


class _Costs:
    """The cost of any piece, from running sums. A piece is given by positions `start` to `stop`, without the last."""

    def __init__(self, runs: Ints, values: Floats, penalty: float) -> None:
        self.penalty = penalty
        place = runs.astype(float)
        columns = np.stack([np.ones(len(runs)), place, place**2, values, values**2, place * values])
        self._sums = np.pad(np.cumsum(columns, axis=1), ((0, 0), (1, 0)))

    def _level_and_slope(self, starts: Ints, stop: int) -> tuple[Floats, Floats]:
        """Each piece's squared errors about its mean, and what a slope would save once it is paid for."""
        count, x, xx, y, yy, xy = self._sums[:, [stop]] - self._sums[:, starts]
        saved = (xy - x * y / count) ** 2 / (xx - x * x / count)
        return yy - y * y / count, np.where(count >= _SHORTEST_SLOPE, np.maximum(saved - self.penalty, 0), 0)

    def of(self, starts: Ints, stop: int) -> Floats:
        level, saved = self._level_and_slope(starts, stop)
        return level - saved

    def slopes(self, start: int, stop: int) -> bool:
        return bool(self._level_and_slope(np.array([start]), stop)[1][0] > 0)


def _best_cut(costs: _Costs, count: int) -> list[tuple[int, int]]:
    """The start and stop of each piece."""
    # For each stop: the least cost of the values before it, and where the last piece of that cut starts.
    least = np.zeros(count + 1)
    last_start = np.zeros(count + 1, int)
    starts = np.array([0])
    for stop in range(_SHORTEST_PIECE, count + 1):
        if stop >= 2 * _SHORTEST_PIECE:
            starts = np.append(starts, stop - _SHORTEST_PIECE)
        totals = least[starts] + costs.of(starts, stop)
        last_start[stop] = starts[totals.argmin()]
        least[stop] = totals.min() + costs.penalty
        # Pruning: a start this far behind never catches up. A young piece may yet earn a slope, so it stays.
        starts = starts[(totals <= least[stop] + costs.penalty) | (stop - starts < _SHORTEST_SLOPE)]
    pieces = []
    while count:
        pieces.append((int(last_start[count]), count))
        count = pieces[-1][0]
    return pieces[::-1]
