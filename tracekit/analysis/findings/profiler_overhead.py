"""Idle time that the profiler itself caused."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.schema.vocabulary import IdleCause


def find(evidence: Evidence) -> Iterator[Advice]:
    idle = evidence.load.idle(IdleCause.PROFILER)
    if len(idle.row):
        idle_ns = idle.spans.total
        yield Advice(
            "The GPU idles while the profiler flushes its buffers",
            [f"That takes {evidence.share(idle_ns)}, and does not happen without the profiler."],
            "Record a shorter stretch, or fewer kinds of event. The program needs no change.",
            Gain(idle_ns, idle_ns, "the program runs without the profiler"),
            longest(idle.spans),
        )
