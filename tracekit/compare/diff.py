"""Compares two sets of runs per unit of work, and decides whether the change is real."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from tracekit.compare import gating, likeness
from tracekit.compare.attribution import find_cause
from tracekit.compare.estimates import Estimator
from tracekit.compare.ledgers import ledgers_of
from tracekit.compare.likeness import Runs
from tracekit.compare.moved import what_moved
from tracekit.compare.outside import outside_notices
from tracekit.compare.stalls import stalls_differ
from tracekit.core.version import VERSION
from tracekit.options.gate import USUAL_THRESHOLD, Gate
from tracekit.schema.diff import Change, Diff, Headline, Run
from tracekit.schema.notices import Notice
from tracekit.schema.records import SCHEMA
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import Kind

# With the direction in which each gets worse. Of those that count, the first one names the cause.
HEADLINES = {"correct_share": -1, "cycle": 1, "latency_p50": 1, "latency_p95": 1, "cycle_mean": 1, "latency_mean": 1}
# p95 is left out: it is often this noisy in a healthy run.
_MAY_BE_INCONCLUSIVE = ("correct_share", "cycle_mean", "latency_mean", "cycle", "latency_p50")
# A change for the worse that passes both of these is no pass, even where noise could explain it.
_TOO_LARGE_TO_PASS = 0.1
_THRESHOLDS_TOO_LARGE_TO_PASS = 2


def diff_runs(base: Runs, new: Runs, gate: Gate, command: str) -> Diff:
    runs = [*base, *new]
    threshold = USUAL_THRESHOLD if gate.threshold is None else gate.threshold
    reasons = list(likeness.obstacles(runs))
    estimator = Estimator(base, new, threshold)

    def headline(change: Change, why_not: str | None = None) -> Headline:
        if reasons:
            why_not = "there is no verdict"
        elif change.change is None:
            why_not = "it is not known"
        return Headline(**msgspec.structs.asdict(change), gates=why_not is None, why_not=why_not)

    def mean(typical: Headline, change: Change, series: Callable[[Summary], Sequence[float]]) -> Headline:
        stalls = stalls_differ(base, new, series, _too_large(threshold))
        return headline(change, typical.why_not or (None if stalls else "recurring stalls did not change"))

    cycle_excuses = {"gate": None, "ignore": "--cycle ignore", "auto": gating.why_cycle_cannot_gate(runs)}
    cycle = headline(estimator.cycle(), cycle_excuses[gate.cycle])
    latency_excuse = gating.why_latency_cannot_gate(runs, cycle.gates)
    p50 = headline(estimator.latency(50), latency_excuse)
    p95 = headline(estimator.latency(95), latency_excuse or gating.why_p95_cannot_gate(runs))
    diff = Diff(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=command,
        verdict="inconclusive",
        reasons=reasons,
        threshold=threshold,
        confidence=estimator.confidence,
        unit=base[0].requests.unit,
        in_steps=all(map(gating.in_steps, runs)),
        base=list(map(_run, base)),
        new=list(map(_run, new)),
        cause=None,
        cycle=cycle,
        cycle_window=estimator.window,
        latency_p50=p50,
        latency_p95=p95,
        correct_share=headline(estimator.correct_share()),
        latency_mean=mean(p50, estimator.latency_mean(), lambda run: run.series.latency_sample_ns),
        terms_ns=estimator.terms(),
        cycle_parts_ns=estimator.cycle_parts(),
        bytes_per_request={kind.label: estimator.bytes_moved(kind.label) for kind in Kind if kind != Kind.KERNEL},
        energy_per_success_j=estimator.energy(),
        operations=sorted(estimator.operations(), key=lambda change: -abs(change.time_per_request_ns.difference or 0)),
        cycle_mean=mean(cycle, estimator.cycle_mean(), lambda run: run.series.cycles.cycle_ns),
        warnings=list(likeness.differences(base, new)),
    )
    if not reasons:
        diff.moved = what_moved(list(map(ledgers_of, base)), list(map(ledgers_of, new)))
        _decide(diff, base, new)
        diff.warnings += outside_notices(base, new, diff)
    return diff


def _too_large(threshold: float) -> float:
    return max(_THRESHOLDS_TOO_LARGE_TO_PASS * threshold, _TOO_LARGE_TO_PASS)


def _run(run: Summary) -> Run:
    return Run(run.capture.file, run.capture.simulated, run.requests.count, run.series.latency_percentiles_ns)


def _worsening(diff: Diff, name: str) -> float:
    """A headline's change, with the sign that makes worse positive."""
    return HEADLINES[name] * (getattr(diff, name).change or 0)


def _decide(diff: Diff, base: Runs, new: Runs) -> None:
    gating_now = [name for name in HEADLINES if getattr(diff, name).gates]
    if set(gating_now) <= {"correct_share"}:
        diff.reasons.append(
            f"Neither the {figure_name(diff, 'cycle')} ({diff.cycle.why_not}) nor latency "
            f"({diff.latency_p50.why_not}) can gate."
        )
        return
    counting = [name for name in gating_now if getattr(diff, name).counts]
    worse = [name for name in counting if _worsening(diff, name) > 0]
    if worse:
        diff.verdict = "regression"
    else:
        for name in _MAY_BE_INCONCLUSIVE:
            if name in gating_now and name not in counting and _worsening(diff, name) > _too_large(diff.threshold):
                diff.reasons.append(_too_noisy(diff, name))
                return
        diff.verdict = "improvement" if counting else "unchanged"
        diff.warnings += _near_misses(diff)
    deciding = next(iter(worse or counting), None)
    if deciding and deciding != "correct_share":
        diff.cause = find_cause(base, new, diff, deciding)


def _near_misses(diff: Diff) -> Iterator[Notice]:
    """The headlines that got worse in a diff that passes."""
    for name in HEADLINES:
        headline: Headline = getattr(diff, name)
        if headline.gates and not headline.counts and _worsening(diff, name) >= diff.threshold > 0:
            yield Notice("too_noisy", _too_noisy(diff, name))
        elif name == "cycle" and headline.counts and not headline.gates and _worsening(diff, name) > 0:
            yield Notice(
                "cycle_not_gated",
                f"{_movement(diff, name)}, but does not gate: {headline.why_not}. If the program sets its own pace, "
                "add --cycle gate.",
            )


def figure_name(diff: Diff, name: str) -> str:
    """What people call a headline figure. Between steps, the cycle is the step time."""
    cycle = "step time" if diff.in_steps else "cycle time"
    names = {"cycle": cycle, "cycle_mean": f"mean {cycle}", "latency_mean": "mean latency"}
    return names.get(name, name.replace("_", " "))


def _movement(diff: Diff, name: str) -> str:
    change = getattr(diff, name).change or 0
    if name.endswith("_mean"):
        return f"Recurring stalls move the {figure_name(diff, name)} by {change:+.1%}"
    return f"The {figure_name(diff, name)} moved by {change:+.1%}"


def _too_noisy(diff: Diff, name: str) -> str:
    return f"{_movement(diff, name)}, but noise could explain that. Record for longer, or give repeats."
