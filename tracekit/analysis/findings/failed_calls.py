"""CUDA calls that returned an error."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import NO_GAIN, Advice, longest
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.host.failures import describe_failures, failed_calls
from tracekit.core.units import counted


def find(evidence: Evidence) -> Iterator[Advice]:
    rows = failed_calls(evidence.activity)
    rows = rows[evidence.analysis.chosen_calls[rows]]
    if len(rows):
        spans = evidence.activity.calls.spans[rows]
        yield Advice(
            f"{counted(len(rows), 'CUDA call')} failed",
            describe_failures(evidence.activity, rows),
            "Check these return values. If a launch or a copy failed, the run skipped work and its times are too good.",
            NO_GAIN,
            longest(spans[[spans.start.argmin()]]),
            improves="reliability",
        )
