"""Finds where goodput collapsed: outages, in which requests fail, and overloads, in which they wait."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracekit.analysis.serving.outcomes import Population
from tracekit.core.arrays import Ints, median
from tracekit.schema.outcomes import Outage, Overload

# A bin is as wide as this many successes usually take, so that chance alone rarely empties it.
_SUCCESSES_PER_BIN = 20
_LEAST_SUCCESSES = 5 * _SUCCESSES_PER_BIN
# Successes come in bursts within about a latency, so a bin spans at least this many.
_LEAST_LATENCIES_PER_BIN = 2
_MOST_BINS = 100_000
# Goodput has collapsed where it stays below this share of its usual rate for this many bins.
_COLLAPSED_SHARE = 0.25
_LEAST_BINS = 3
_SILENCE_IN_BINS = 0.5
# With fewer misses than this, and no request stuck for this share of the stretch, nobody was asking: it is a lull.
_LEAST_MISSES = _SUCCESSES_PER_BIN // 2
_STUCK_SHARE = 0.5


class Collapses(NamedTuple):
    outages: list[Outage]
    overloads: list[Overload]


def find_collapses(population: Population) -> Collapses:
    spans = population.spans
    found = Collapses([], [])
    for start, end in _silences(population):
        during = population.select((spans.end > start) & (spans.start < end))
        missed = int(np.count_nonzero(~during.success))
        by_fallback = int(np.count_nonzero(during.success & during.fallback))
        stuck = np.any(during.spans.clip(start, end).lengths > _STUCK_SHARE * (end - start))
        if not stuck and missed + by_fallback < _LEAST_MISSES:
            continue
        if during.correct.all() and not by_fallback and _keeps_completing(during, start, end):
            found.overloads.append(Overload(start, end, missed))
        else:
            found.outages.append(Outage(start, end, missed, by_fallback, energy_j=None))
    return found


def _keeps_completing(during: Population, start: int, end: int) -> bool:
    """A server with a backlog goes on answering, late. One that hangs answers nothing until it recovers."""
    answers = np.sort(np.concatenate([[start, end], np.clip(during.spans.end, start, end)]))
    return bool(np.diff(answers).max() < _STUCK_SHARE * (end - start))


def _silences(population: Population) -> Iterator[tuple[int, int]]:
    """Stretches in which the main path's successes nearly stop, and then resume."""
    succeeded = population.spans[population.success & ~population.fallback]
    if len(succeeded) < _LEAST_SUCCESSES:
        return
    ends = np.sort(succeeded.end)
    width = max(
        median(ends[_SUCCESSES_PER_BIN:] - ends[:-_SUCCESSES_PER_BIN]),
        _LEAST_LATENCIES_PER_BIN * median(succeeded.lengths),
        int(ends[-1] - ends[0]) // _MOST_BINS,
        1,
    )
    # The last bin is only partly covered.
    counts = np.bincount((ends - ends[0]) // width)[:-1]
    if not counts.any():
        return
    is_low = counts < _COLLAPSED_SHARE * median(counts[counts > 0])
    runs = np.flatnonzero(np.diff(is_low, prepend=False, append=False)).reshape(-1, 2)
    for first, stop in runs.tolist():
        if stop - first >= _LEAST_BINS and first > 0 and stop < len(is_low):
            low, high = np.searchsorted(ends, [ends[0] + (first - 1) * width, ends[0] + (stop + 1) * width])
            yield _exact_edges(ends[low:high], width)


def _exact_edges(ends: Ints, width: int) -> tuple[int, int]:
    """The bins only find a collapse. Its edges are the last success before a long silence, and the first after."""
    pauses = np.diff(ends)
    long = np.flatnonzero(pauses >= min(_SILENCE_IN_BINS * width, pauses.max()))
    return int(ends[long[0]]), int(ends[long[-1] + 1])
