"""Memory that is allocated or freed while the device waits."""

from collections.abc import Iterator

from tracekit.analysis.findings.calls import by_name, calls_during
from tracekit.analysis.findings.finding import Evidence, Finding, longest
from tracekit.schema.vocabulary import IdleCause
from tracekit.trace.roles import ALLOCATING


def find(evidence: Evidence) -> Iterator[Finding]:
    idle = evidence.load.idle(IdleCause.ALLOCATION)
    if len(idle.row):
        yield Finding(
            "The GPU idles while memory is allocated or freed",
            [
                f"{by_name(evidence, calls_during(evidence, idle, *ALLOCATING))} leave it idle for "
                f"{evidence.share(idle.spans.total)}."
            ],
            "Allocate and pin buffers once, before the first request, and reuse them; or use a pool "
            "such as cudaMallocAsync.",
            idle.spans.total,
            longest(idle.spans),
        )
