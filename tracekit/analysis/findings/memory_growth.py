"""Device memory that keeps growing from one request to the next."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import NO_GAIN, Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import prefix_sums
from tracekit.core.columns import holds, numbers
from tracekit.core.units import counted, size
from tracekit.schema.findings import LEAST_REQUESTS_OF_RULE

# The run is cut into this many parts, and the least memory held in each must not fall.
_CHECKPOINTS = 5
_LEAST_BYTES = 1_000_000


def find(evidence: Evidence) -> Iterator[Advice]:
    table = evidence.activity.trace.memory_events
    load = evidence.load
    if evidence.count < LEAST_REQUESTS_OF_RULE["memory_growth"] or not len(table):
        return
    rows = holds(table, "memory", "device", "array", "managed") & (numbers(table, "device") == load.timeline.device)
    times = numbers(table, "time_ns")[rows]
    held = prefix_sums(numbers(table, "bytes")[rows])
    # Memory is compared between requests, and a pool that fills during the first ones is no leak.
    starts = evidence.analysis.requests.spans.start[evidence.is_counted]
    levels = held[np.searchsorted(times, starts)]
    rises = np.diff([part.min() for part in np.array_split(levels, _CHECKPOINTS)])
    growth = int(levels[-1] - levels[0])
    if np.all(rises >= 0) and np.all(rises[-2:] > 0) and growth >= _LEAST_BYTES:
        yield Advice(
            "Device memory still grows at the end of the run",
            [
                f"It grows by {size(growth)} over {counted(evidence.count, evidence.unit)}, or "
                f"{size(growth / (evidence.count - 1))} each."
            ],
            "Look for buffers or tensors that outlive their request or step, or a cache with no limit. The GPU "
            "will run out.",
            NO_GAIN,
            (int(starts[0]), int(starts[-1])),
            improves="reliability",
        )
