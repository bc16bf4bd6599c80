"""Turns the rules' advice into the summary's findings, and replays the fixes of the first few."""

from tracekit.analysis.findings import find_all
from tracekit.analysis.findings.advice import WORTH_SHOWING, Advice
from tracekit.analysis.findings.evidence import Evidence
from tracekit.replay.quick import Forecast, QuickReplays
from tracekit.schema.findings import Finding, Replayed

_MOST_REPLAYED = 3
# A sample differs from the whole run by about this share.
_REPLAY_TOLERANCE = 0.01


def summarize_findings(evidence: Evidence, replays: QuickReplays | None = None) -> tuple[list[Finding], list[Finding]]:
    """The findings worth showing, and those to fold away. A risk of failure is shown whatever it costs."""
    replays = replays or QuickReplays(evidence.analysis)
    span_ns = evidence.load.span_ns
    shown: list[Finding] = []
    minor: list[Finding] = []
    for rule, advice in find_all(evidence):
        worth_showing = advice.gain.bound_ns >= WORTH_SHOWING * span_ns or advice.improves == "reliability"
        worth_replaying = worth_showing and len(shown) < _MOST_REPLAYED
        forecast = replays.forecast(advice.whatif) if advice.whatif and worth_replaying else None
        # A flag can reach time that belongs to other findings. Such a replay says nothing about this one.
        if forecast and -forecast.elapsed_change > advice.gain.bound_ns / span_ns + _REPLAY_TOLERANCE:
            forecast = None
        (shown if worth_showing else minor).append(_finding(rule, advice, span_ns, forecast))
    return shown, minor


def _finding(rule: str, advice: Advice, span_ns: int, forecast: Forecast | None) -> Finding:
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
        replayed=Replayed(round(forecast.elapsed_change, 4), round(forecast.mean_latency_change, 4))
        if forecast
        else None,
    )
