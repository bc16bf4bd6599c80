"""Measures how often the gate is wrong on simulated pairs. Usage: python -m scripts.gate_rates [PAIRS [STEPS]]"""

import sys
from collections import Counter

from tests import sketch
from tracekit.compare.diff import diff_runs
from tracekit.options.gate import Gate
from tracekit.simulate.noisy import PHASES_NS, noisy_loop


def rates(pairs: int, steps: int = 400) -> Counter:
    counts = Counter()
    for pair in range(pairs):
        term = list(PHASES_NS)[pair % len(PHASES_NS)]
        base, equal, slower = (
            sketch.analyze(noisy_loop(10_000 + 3 * pair + place, phase, steps=steps)).summary
            for place, phase in enumerate((None, None, term))
        )
        same, changed = (diff_runs([base], [other], Gate(), "") for other in (equal, slower))
        counts["equal pairs that fail"] += same.verdict in ("regression", "inconclusive")
        counts["equal pairs called improved"] += same.verdict == "improvement"
        counts["slowdowns caught"] += changed.verdict == "regression"
        counts["with the right term"] += changed.verdict == "regression" and changed.cause.term == term
    return counts


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:])) or [200]
    for name, count in rates(*sizes).items():
        print(f"{name}: {count} of {sizes[0]}")
