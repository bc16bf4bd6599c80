"""Idle time that the profiler itself caused."""

from collections.abc import Iterator

from tracekit.analysis.findings.finding import Evidence, Finding, longest
from tracekit.schema.vocabulary import IdleCause


def find(evidence: Evidence) -> Iterator[Finding]:
    idle = evidence.load.idle(IdleCause.PROFILER)
    if len(idle.row):
        yield Finding(
            "The GPU idles while the profiler flushes its buffers",
            [f"That takes {evidence.share(idle.spans.total)}, and does not happen without the profiler."],
            "Record a shorter stretch, or trace fewer APIs. The program needs no change.",
            idle.spans.total,
            longest(idle.spans),
        )
