"""The parts of a summary that say why: causes, the pipeline model, the tail and the findings."""

from functools import cached_property

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.findings import find_all
from tracekit.analysis.findings.advice import Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.options.changes import Changes
from tracekit.replay.prediction import elapsed_ns
from tracekit.replay.replay import Replay
from tracekit.replay.workload import Workload, choose_sample
from tracekit.schema.findings import Finding, Replayed

_WORTH_SHOWING = 0.01
_MOST_REPLAYED = 3
_QUICK_OPERATIONS = 10_000


class _QuickReplays:
    """Replays fixes on a small sample, or not at all where even one request is too large."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @cached_property
    def _workload(self) -> Workload | None:
        analysis = self._analysis
        if not analysis.groups.everyone.any():
            return None
        sample = choose_sample(analysis, _QUICK_OPERATIONS)
        return Workload(analysis, sample.requests) if sample.operations <= 2 * _QUICK_OPERATIONS else None

    def replay(self, changes: Changes) -> Replayed | None:
        if self._workload is None:
            return None
        before, after = self._analysis.requests.spans[self._workload.requests], Replay(self._workload, changes).requests
        return Replayed(
            round(elapsed_ns(after) / elapsed_ns(before) - 1, 4), round(after.total / max(before.total, 1) - 1, 4)
        )


def summarize_findings(evidence: Evidence) -> tuple[list[Finding], list[Finding]]:
    """The findings worth showing, and those to fold away. A risk of failure is shown whatever it costs."""
    replays = _QuickReplays(evidence.analysis)
    span_ns = evidence.load.span_ns
    shown: list[Finding] = []
    minor: list[Finding] = []
    for rule, advice in find_all(evidence):
        worth_showing = advice.gain.bound_ns >= _WORTH_SHOWING * span_ns or advice.improves == "reliability"
        worth_replaying = worth_showing and len(shown) < _MOST_REPLAYED
        replayed = replays.replay(advice.whatif) if advice.whatif and worth_replaying else None
        (shown if worth_showing else minor).append(_finding(rule, advice, span_ns, replayed))
    return shown, minor


def _finding(rule: str, advice: Advice, span_ns: int, replayed: Replayed | None) -> Finding:
    gain = advice.gain
    assumption = [f"The likely gain assumes that {gain.assumes}."] if gain.assumes else []
    start, end = advice.place or (None, None)
    return Finding(
        rule=rule,
        title=advice.title,
        gain_ns=gain.bound_ns,
        gain_share=round(gain.bound_ns / span_ns, 6),
        likely_gain_ns=gain.likely_ns,
        likely_gain_share=round(gain.likely_ns / span_ns, 6),
        improves=advice.improves,
        evidence=advice.evidence + assumption,
        fix=advice.fix,
        start_ns=start,
        end_ns=end,
        whatif=advice.whatif.flags() if advice.whatif else None,
        replayed=replayed,
    )
