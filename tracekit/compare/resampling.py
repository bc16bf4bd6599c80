"""Confidence intervals for the difference between two sets of runs.

Neighbouring requests are alike, so a run is resampled in blocks as long as that likeness lasts. Few blocks, like few
repeats, tell little of the spread, so their noise is widened to Student's t.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tracekit.core.arrays import Floats, Ints, nearest_rank
from tracekit.schema.diff import Change

# From this many requests, a run can afford the stricter confidence, and long blocks.
_LONG_RUN = 50
# Enough to place the ends of a 99% interval.
_DRAWS = 2000
# With fewer blocks, draws would hardly differ.
_LEAST_BLOCKS = 5
# A block holds twice the neighbours that are alike, so that most of their likeness stays inside it.
_MEMORIES_PER_BLOCK = 2
# Keeps the degrees of freedom finite in a series with no correlation.
_LEAST_CORRELATED_SHARE = 0.1

# Takes rows of positions in a series, and gives one value for each row.
Statistic = Callable[[Ints], Floats]


class Estimate(NamedTuple):
    """A figure of one run, and draws of its error."""

    value: float
    errors: Floats


def confidence_for(fewest_requests: int) -> float:
    """A gate that runs on every commit must rarely be wrong, but at 99% a very short run could show nothing."""
    return 0.99 if fewest_requests >= _LONG_RUN else 0.95


def mean_of(values: Sequence[float], per: Sequence[float] | None = None) -> Statistic:
    column = np.array(values, float)
    weights = np.ones(len(values)) if per is None else np.array(per, float)

    def mean(rows: Ints) -> Floats:
        totals = weights[rows].sum(axis=1)
        return np.where(totals > 0, column[rows].sum(axis=1) / np.maximum(totals, 1e-9), column.sum() / weights.sum())

    return mean


def percentile_of(values: Sequence[float], percent: int) -> Statistic:
    column = np.array(values, float)
    rank = nearest_rank(len(values), percent)
    return lambda rows: np.partition(column[rows], rank, axis=1)[:, rank]


def median_of(values: Sequence[float]) -> Statistic:
    column = np.array(values, float)
    return lambda rows: np.median(column[rows], axis=1)


def _memory(series: Floats) -> float:
    """How many neighbours are worth one independent value. Ranks keep one long pause from hiding it."""
    ranks = np.unique(series, return_inverse=True)[1].astype(float)
    ranks -= ranks.mean()
    if not ranks.any():
        return 1
    correlations = np.correlate(ranks, ranks, "full")[len(ranks) :] / (ranks @ ranks)
    return 1 + 2 * float(correlations[: np.argmax(np.append(correlations, 0) <= 0)].sum())


class Resampler:
    """Seeded, so that the same inputs give the same intervals."""

    def __init__(self, threshold: float, confidence: float) -> None:
        self._threshold = threshold
        self._confidence = confidence
        self._random = np.random.default_rng(0)

    def estimate(self, series: Sequence[float], statistic: Statistic, exact: float | None = None) -> Estimate:
        """`exact` replaces the statistic's value where the series is only a sample."""
        count = len(series)
        value = float(statistic(np.arange(count)[None])[0])
        if count < 2 or min(series) == max(series):
            return Estimate(value if exact is None else exact, np.zeros(_DRAWS))
        memory = _memory(np.array(series))
        longest = max(count // _LEAST_BLOCKS, 1)
        length = min(round(_MEMORIES_PER_BLOCK * memory), longest)
        errors = self._resample(count, statistic, length) - value
        if count >= _LONG_RUN:
            # Quick noise can hide a slow drift from the correlations, but not from long blocks.
            slow = self._resample(count, statistic, longest) - value
            if slow.var() > errors.var():
                length = longest
                errors = slow
        blocks = -(-count // length)
        # Only the part of the spread that comes from correlation rests on the number of blocks.
        freedom = (blocks - 1) / max(1 - 1 / memory, _LEAST_CORRELATED_SHARE) ** 2
        widening = np.sqrt(blocks / (blocks - 1) * freedom / self._random.chisquare(freedom, _DRAWS))
        return Estimate(value if exact is None else exact, errors * widening)

    def _resample(self, count: int, statistic: Statistic, length: int) -> Floats:
        rows = self._random.integers(count, size=(_DRAWS, -(-count // length), 1), dtype=np.int32) + np.arange(length)
        return statistic(rows.reshape(_DRAWS, -1)[:, :count] % count)

    def compare(self, base: Sequence[Estimate | None], new: Sequence[Estimate | None]) -> Change:
        """A side has a figure only if all its runs do."""
        sides = [list(filter(None, side)) if all(side) else [] for side in (base, new)]
        before, after = (float(np.mean([run.value for run in side])) if side else None for side in sides)
        if before is None or after is None:
            return Change(_rounded(before), _rounded(after))
        errors = [np.mean([run.errors for run in side], axis=0) for side in sides]
        noise = errors[1] - errors[0] * (after / before if before else 1)
        if freedom := len(base) + len(new) - 2:
            # Repeats on either side show how much whole runs differ, which no single run can.
            squares = sum(np.var([run.value for run in side]) * len(side) for side in sides)
            spread = np.sqrt(squares / freedom * (1 / len(base) + 1 / len(new)))
            noise = noise + spread * self._random.standard_t(freedom, _DRAWS)
        difference = after - before
        below, above = np.quantile(noise, [(1 - self._confidence) / 2, (1 + self._confidence) / 2]).tolist()
        # The interval always holds the difference itself, and nothing can shrink by more than all of it.
        least = max(difference + min(below, 0), -before)
        most = difference + max(above, 0)
        change = _share(difference, before)
        return Change(
            base=_rounded(before),
            new=_rounded(after),
            change=change,
            low=_share(least, before),
            high=_share(most, before),
            difference=_rounded(difference),
            difference_low=_rounded(least),
            difference_high=_rounded(most),
            counts=(least > 0 or most < 0) and (change is None or abs(change) >= self._threshold),
        )


def _share(part: float, whole: float) -> float | None:
    # Adding zero turns -0.0 into 0.0.
    return round(part / whole, 6) + 0.0 if whole else None


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.9g}") + 0.0
