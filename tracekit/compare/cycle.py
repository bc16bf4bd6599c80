"""The typical cycle: the median of short moving means.

A plain median is defeated by a cycle that alternates, and a plain mean by one long pause.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tracekit.core.arrays import Floats
from tracekit.schema.series import CycleSeries

_SHARE_OF_RUN, _LEAST_WIDTH, _MOST_WIDTH = 16, 2, 32


def moving_means(values: Sequence[float], width: int) -> Floats:
    return sliding_window_view(np.array(values, float), min(width, len(values))).mean(axis=1)


def window_of(runs: Sequence[CycleSeries]) -> int:
    """How many cycles one mean covers, in every run. A whole number of any repeating pattern scatters least."""
    shortest = min(len(run.cycle_ns) * run.block_size for run in runs)
    usual = min(max(shortest // _SHARE_OF_RUN, _LEAST_WIDTH), _MOST_WIDTH * max(run.block_size for run in runs))

    def scatter(width: int) -> float:
        total = 0.0
        for run in runs:
            low, middle, high = np.quantile(moving_means(run.cycle_ns, blocks_in(width, run)), [0.1, 0.5, 0.9])
            total += (high - low) / max(middle, 1)
        return total

    step = max(run.block_size for run in runs)
    widths = range(usual, min(max(shortest // 4, usual), usual + _MOST_WIDTH * step) + 1, step)
    # Longer means are always a little smoother, so only a sharp drop shows a pattern.
    chosen, least = usual, scatter(usual)
    for width in widths:
        if least > 0.1 and (found := scatter(width)) * width < 0.6 * least * chosen:
            chosen, least = width, found
    return chosen


def blocks_in(width: int, run: CycleSeries) -> int:
    return max(round(width / run.block_size), 1)


def middle_parts(whole: Sequence[float], parts: dict[str, list[int]], width: int) -> dict[str, float]:
    """The mean of each part, over the half of the windows that lies nearest to the median."""
    means = moving_means(whole, width)
    low, high = np.quantile(means, [0.25, 0.75], method="nearest")
    middle = (means >= low) & (means <= high)
    return {name: float(moving_means(values, width)[middle].mean()) for name, values in parts.items()}
