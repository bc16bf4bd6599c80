"""Memory that is allocated or freed while the device waits."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.calls import by_name, calls_during
from tracekit.analysis.findings.evidence import Evidence
from tracekit.schema.vocabulary import IdleCause
from tracekit.trace.roles import ALLOCATING


def find(evidence: Evidence) -> Iterator[Advice]:
    idle = evidence.load.idle(IdleCause.ALLOCATION)
    if len(idle.row):
        yield Advice(
            "The GPU idles while memory is allocated or freed",
            [
                f"{by_name(evidence, calls_during(evidence, idle, *ALLOCATING))} leave it idle for "
                f"{evidence.share(idle.spans.total)}."
            ],
            "Allocate and pin buffers once, before the first request, and reuse them; or use a pool "
            "such as cudaMallocAsync.",
            Gain(idle.spans.total, idle.spans.total, ""),
            longest(idle.spans),
        )
