"""Measures how often `trend` is wrong on simulated histories. Usage: python -m scripts.trend_rates [HISTORIES]

Each run of a history is the summary of a simulated capture, drawn from a pool so that few need simulating. The loop's
own noise makes its runs differ by a little over 1.5%; the script prints what it came to.
"""

import random
import statistics
import sys
from collections import Counter

from tests import sketch
from tracekit.compare.figures import FIGURES
from tracekit.compare.trend.trend import find_trend
from tracekit.simulate.noisy import noisy_loop

RUNS = 60
STEPS = 250
STEP = 0.05
DRIFT = 0.1
# A step is placed at least this many runs from either end, since it takes a few runs to show one.
MARGIN = 5
# Summaries for each slowdown in percent. Flat histories draw on the most.
POOL_SIZES = {0: 300, 5: 150} | dict.fromkeys((1, 2, 3, 4, 6, 7, 8, 9, 10), 30)


def pools():
    return {
        percent: [
            sketch.analyze(noisy_loop(1000 * percent + seed, "kernel", percent / 100, STEPS)).summary
            for seed in range(size)
        ]
        for percent, size in POOL_SIZES.items()
    }


def changes_in(slowdowns, pool, draws):
    """The changes in a history whose runs are slower by these shares. No summary is used twice."""
    percents = [round(100 * share) for share in slowdowns]
    drawn = {percent: draws.sample(pool[percent], count) for percent, count in Counter(percents).items()}
    return find_trend(((str(run), drawn[percent].pop()) for run, percent in enumerate(percents)), "").changes


def rates(histories, pool):
    counts = Counter()
    for seed in range(histories):
        draws = random.Random(seed)
        counts["flat histories that show any change"] += bool(changes_in([0] * RUNS, pool, draws))

        first = draws.randint(MARGIN, RUNS - MARGIN)
        stepped = changes_in([STEP * (run >= first) for run in range(RUNS)], pool, draws)
        steps = [change for change in stepped if (change.figure, change.shape) == ("cycle", "step")]
        placed = [change for change in steps if abs(int(change.first_run) - first) <= 1]
        counts["steps placed within one run"] += bool(placed)
        counts["and with the right term"] += any(change.cause == "kernel" for change in placed)

        drifted = changes_in([DRIFT * run / (RUNS - 1) for run in range(RUNS)], pool, draws)
        shapes = {change.shape for change in drifted if change.figure == "cycle" and change.change > 0}
        counts["drifts found"] += bool(shapes)
        counts["and called a drift"] += "drift" in shapes
    return counts


if __name__ == "__main__":
    wanted = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    simulated = pools()
    cycles = [FIGURES["cycle"].read(run, None) for run in simulated[0]]
    print(f"noise between runs: {statistics.stdev(cycles) / statistics.mean(cycles):.2%}")
    for name, count in rates(wanted, simulated).items():
        print(f"{name}: {count} of {wanted}")
