"""The parts of a summary that say why: causes, the pipeline model, the tail and the findings."""

from functools import cached_property

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.findings import find_all
from tracekit.analysis.findings.finding import Evidence
from tracekit.analysis.host_sites import Site
from tracekit.analysis.pipeline import model_pipeline
from tracekit.analysis.replay.replay import Replay
from tracekit.analysis.replay.workload import Workload, choose_sample
from tracekit.analysis.tail import explain_tail
from tracekit.analysis.throughput import DeviceLoad
from tracekit.core.changes import Changes
from tracekit.core.formulas import per_second
from tracekit.core.vocabulary import TRANSFERS, Kind
from tracekit.summary import model
from tracekit.summary.figures import LONGEST_NAME, shares
from tracekit.summary.whatif import elapsed_ns

_WORTH_SHOWING = 0.01
_REPLAY_GAINS_MORE = "A replay of the fix saves more than that, and sets the gain."
_MOST_REPLAYED, _QUICK_OPERATIONS = 3, 10_000


def summarize_device(load: DeviceLoad) -> model.Device:
    timeline, whole = load.timeline, load.whole()
    time, exposed = timeline.time_ns(), load.exposure.causes.totals()
    return model.Device(
        id=timeline.device,
        name=timeline.facts.get("name"),
        copy_engines=timeline.copy_engines,
        start_ns=timeline.start,
        end_ns=timeline.end,
        time_ns=time,
        idle_ns=load.idle_causes.totals(),
        exposed_copy_ns=exposed,
        hidden_copy_ns=whole.copying_ns - sum(exposed.values()),
        both_directions_ns=sum(whole.running_ns[kind] for kind in TRANSFERS) - whole.copying_ns,
        hidden_communication_ns=whole.running_ns[Kind.COMMUNICATION] - time["communication"],
        overlap_gain_bound_ns=whole.overlap_bound_ns,
        throughput=model.Throughput(
            start_ns=load.start,
            end_ns=load.end,
            scores_ns=load.scores_ns,
            idle_ns={cause.label: time for cause, time in load.idle_ns.items()},
            verdict=load.verdict,
        ),
    )


def summarize_pipeline(analysis: Analysis) -> model.Pipeline | None:
    found = model_pipeline(analysis)
    if found is None:
        return None
    return model.Pipeline(
        basis="modelled",
        ceiling_per_s=per_second(found.completions, found.cycle_ns),
        observed_per_s=per_second(found.completions, max(found.observed_cycle_ns, 1)),
        **{key: value for key, value in vars(found).items() if key != "completions"},
    )


def summarize_tail(analysis: Analysis) -> model.Tail | None:
    tail = explain_tail(analysis)
    if tail is None:
        return None
    return model.Tail(
        excess_ns=tail.excess_ns,
        terms_ns=tail.terms_ns,
        details=[
            model.TailDetail(term.label, detail.name[:LONGEST_NAME], detail.category, excess)
            for term, detail, excess in tail.details
        ],
        patterns=[model.TailPattern(*pattern) for pattern in tail.patterns],
    )


def summarize_site(site: Site) -> model.HostSite:
    return model.HostSite(
        name=site.name,
        ranges=site.ranges,
        time_ns=site.time_ns,
        os_calls=shares((("os_call", *wait) for wait in site.waits), site.time_ns),
        functions=shares((("function", *function) for function in site.functions), site.time_ns),
        descheduled_ns=site.descheduled_ns,
    )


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

    def replay(self, changes: Changes) -> model.Replayed | None:
        if self._workload is None:
            return None
        before, after = self._analysis.requests.spans[self._workload.requests], Replay(self._workload, changes).requests
        return model.Replayed(
            round(elapsed_ns(after) / elapsed_ns(before) - 1, 4), round(after.total / max(before.total, 1) - 1, 4)
        )


def summarize_findings(evidence: Evidence) -> tuple[list[model.Finding], list[model.Finding]]:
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
            model.Finding(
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
