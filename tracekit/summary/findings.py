"""The parts of a summary that say why: causes, the pipeline model, the tail and the findings."""

from functools import cached_property

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.findings import find_all
from tracekit.analysis.findings.finding import Evidence
from tracekit.options.changes import Changes
from tracekit.replay.prediction import elapsed_ns
from tracekit.replay.replay import Replay
from tracekit.replay.workload import Workload, choose_sample
from tracekit.schema.findings import Finding, Replayed

_WORTH_SHOWING = 0.01
_REPLAY_GAINS_MORE = "A replay of the fix saves more than that, and sets the gain."
_MOST_REPLAYED, _QUICK_OPERATIONS = 3, 10_000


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
    """Those worth showing, and those to fold away. A risk of failure is shown whatever it costs."""
    quick, span, found = _QuickReplays(evidence.analysis), evidence.load.span_ns, []
    for place, (rule, finding) in enumerate(find_all(evidence)):
        worth_replaying = place < _MOST_REPLAYED and finding.gain_ns >= _WORTH_SHOWING * span
        replayed = quick.replay(finding.whatif) if finding.whatif and worth_replaying else None
        gain = finding.gain_ns
        # A fix can remove more than its rule counted. Overlap also hides other rules' faults, so it proves nothing.
        if replayed and finding.whatif and not finding.whatif.overlap:
            # Host work is replayed at some speed-up, and the bound is for none of it at all.
            removed = min((1 - 1 / factor for _, factor in finding.whatif.host_speedup), default=1)
            gain = max(gain, min(round(-replayed.elapsed_change * span / removed), span))
        start, end = finding.place or (None, None)
        found.append(
            Finding(
                rule=rule,
                title=finding.title,
                gain_ns=gain,
                gain_share=round(gain / span, 6),
                improves=finding.improves,
                evidence=finding.evidence + [_REPLAY_GAINS_MORE] * (gain > 1.1 * finding.gain_ns),
                fix=finding.fix,
                start_ns=start,
                end_ns=end,
                whatif=finding.whatif.flags() if finding.whatif else None,
                replayed=replayed,
            )
        )
    found.sort(key=lambda finding: -finding.gain_ns)
    shown = [one for one in found if one.gain_share >= _WORTH_SHOWING or one.improves == "reliability"]
    return shown, [one for one in found if one not in shown]
