"""Long idle stretches before the first request or after the last. They cost the requests nothing."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import NO_GAIN, Advice, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.intervals import Intervals, outside
from tracekit.core.units import duration, plural

_LONG_NS = 100_000_000


def find(evidence: Evidence) -> Iterator[Advice]:
    load = evidence.load
    timeline = load.timeline
    if timeline.end - timeline.start - load.span_ns < _LONG_NS:
        return
    edges = Intervals.of((timeline.start, load.start), (load.end, timeline.end)).nonempty()
    idle = outside(edges, timeline.busy).spans
    idle = idle[idle.lengths >= _LONG_NS]
    if len(idle):
        yield Advice(
            f"The GPU has long idle stretches outside the {plural(evidence.unit)}",
            [f"Gaps of over {duration(_LONG_NS)} come to {duration(idle.total)}. No verdict or gain counts them."],
            "If start-up or another phase matters, study it with --phase or --window.",
            NO_GAIN,
            longest(idle),
        )
