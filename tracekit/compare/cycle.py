"""The typical cycle: the median of short moving means.

A plain median is defeated by a cycle that alternates, and a plain mean by one long pause.
"""

import statistics
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tracekit.core.arrays import Floats
from tracekit.schema.series import CycleSeries

# A mean covers about a sixteenth of the run, so that one pause spoils few of them.
_WINDOWS_PER_RUN = 16
# Two cycles even out an alternation.
_LEAST_WIDTH = 2
# In blocks. Longer means smooth little more.
_MOST_WIDTH = 32
# Even a mean that is stretched to fit a pattern must fit this often into the run.
_LEAST_WINDOWS_PER_RUN = 4
# Means that scatter less than this, from p10 to p90, hold no pattern worth fitting.
_CALM_SCATTER = 0.1
# Longer means are always a little smoother. Only a drop to this share, beyond what length explains, shows a pattern.
_SHARP_DROP = 0.6


def moving_means(values: Sequence[float], width: int) -> Floats:
    return sliding_window_view(np.array(values, float), min(width, len(values))).mean(axis=1)


def window_of(runs: Sequence[CycleSeries]) -> int:
    """How many cycles one mean covers, in every run. A whole number of any repeating pattern scatters least."""
    shortest = min(len(run.cycle_ns) * run.block_size for run in runs)
    block = max(run.block_size for run in runs)
    usual = min(max(shortest // _WINDOWS_PER_RUN, _LEAST_WIDTH), _MOST_WIDTH * block)
    widest = min(max(shortest // _LEAST_WINDOWS_PER_RUN, usual), usual + _MOST_WIDTH * block)

    def scatter(width: int) -> float:
        total = 0.0
        for run in runs:
            low, middle, high = np.quantile(moving_means(run.cycle_ns, blocks_in(width, run)), [0.1, 0.5, 0.9])
            total += (high - low) / max(middle, 1)
        return total

    chosen = usual
    least_scatter = scatter(usual)
    for width in range(usual, widest + 1, block):
        if least_scatter <= _CALM_SCATTER:
            break
        found = scatter(width)
        if found * width < _SHARP_DROP * least_scatter * chosen:
            chosen = width
            least_scatter = found
    return chosen


def typical_cycle(cycles: CycleSeries, width: int) -> float:
    return statistics.median(moving_means(cycles.cycle_ns, blocks_in(width, cycles)).tolist())


def blocks_in(width: int, run: CycleSeries) -> int:
    return max(round(width / run.block_size), 1)


def middle_parts(whole: Sequence[float], parts: dict[str, list[int]], width: int) -> dict[str, float]:
    """The mean of each part, over the half of the windows that lies nearest to the median."""
    means = moving_means(whole, width)
    low, high = np.quantile(means, [0.25, 0.75], method="nearest")
    middle = (means >= low) & (means <= high)
    return {name: float(moving_means(values, width)[middle].mean()) for name, values in parts.items()}
