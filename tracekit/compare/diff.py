"""Compares two sets of runs per unit of work, and decides whether the change is real."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from tracekit.compare import likeness
from tracekit.compare.attribution import find_cause
from tracekit.compare.cycle import blocks_in, middle_parts, moving_means, window_of
from tracekit.compare.likeness import Runs
from tracekit.compare.resampling import Estimate, Resampler, confidence_for, mean_of, median_of, percentile_of
from tracekit.compare.stalls import stalls_differ
from tracekit.core.version import VERSION
from tracekit.options.gate import USUAL_THRESHOLD, Gate
from tracekit.schema.diff import Change, Diff, Headline, OperationChange, Run
from tracekit.schema.notices import Notice
from tracekit.schema.records import SCHEMA
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import Kind, Term

# With the direction in which each gets worse. Of those that count, the first one names the cause.
HEADLINES = {"correct_share": -1, "cycle": 1, "latency_p50": 1, "latency_p95": 1, "cycle_mean": 1, "latency_mean": 1}
_MAY_BE_INCONCLUSIVE = ("correct_share", "cycle_mean", "latency_mean", "cycle", "latency_p50")
_TOO_LARGE_TO_PASS = 0.1


def diff_runs(base: Runs, new: Runs, gate: Gate, command: str) -> Diff:
    threshold = USUAL_THRESHOLD if gate.threshold is None else gate.threshold
    reasons = list(likeness.obstacles([*base, *new]))
    runs, figures = [*base, *new], _Figures(base, new, threshold)
    cycle_excuse = {"gate": None, "ignore": "--cycle ignore"}.get(gate.cycle, likeness.why_cycle_cannot_gate(runs))

    def headline(change: Change, why_not: str | None = None) -> Headline:
        why_not = "there is no verdict" if reasons else "it is not known" if change.change is None else why_not
        return Headline(**msgspec.structs.asdict(change), gates=why_not is None, why_not=why_not)

    cycle = headline(figures.cycle(), cycle_excuse)
    p50, p95 = (
        headline(figures.latency(percent), likeness.why_latency_cannot_gate(runs, percent, cycle.gates))
        for percent in (50, 95)
    )

    def mean(typical: Headline, change: Change, series: Callable[[Summary], Sequence[float]]) -> Headline:
        stalls = stalls_differ(base, new, series, _too_large(threshold))
        return headline(change, typical.why_not or (None if stalls else "recurring stalls did not change"))

    diff = Diff(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=command,
        verdict="inconclusive",
        reasons=reasons,
        threshold=threshold,
        confidence=figures.confidence,
        unit=base[0].requests.unit,
        base=list(map(_run, base)),
        new=list(map(_run, new)),
        cause=None,
        cycle=cycle,
        cycle_window=figures.window,
        latency_p50=p50,
        latency_p95=p95,
        correct_share=headline(figures.mean(lambda run: run.series.correct_share)),
        latency_mean=mean(
            p50,
            figures.mean(lambda run: run.series.latency_ns, lambda run: run.requests.latency_ns.mean),
            lambda run: run.series.latency_sample_ns,
        ),
        terms_ns={term: figures.term(term) for term in Term.labels()},
        cycle_parts_ns=figures.cycle_parts(),
        bytes_per_request={kind: figures.moved(kind) for kind in Kind.labels()[1:]},
        energy_per_success_j=figures.energy(),
        operations=sorted(figures.operations(), key=lambda one: -abs(one.time_per_request_ns.difference or 0)),
        cycle_mean=mean(cycle, figures.mean(_cycles), _cycles),
        warnings=list(likeness.differences(base, new)),
    )
    if not reasons:
        _decide(diff, base, new)
    return diff


def _too_large(threshold: float) -> float:
    return max(2 * threshold, _TOO_LARGE_TO_PASS)


def _cycles(run: Summary) -> list[int]:
    return run.series.cycles.cycle_ns


def _run(run: Summary) -> Run:
    return Run(run.capture.file, run.capture.simulated, run.requests.count, run.series.latency_percentiles_ns)


def _decide(diff: Diff, base: Runs, new: Runs) -> None:
    headlines: dict[str, Headline] = {name: getattr(diff, name) for name in HEADLINES}
    worse = {name: HEADLINES[name] * (one.change or 0) for name, one in headlines.items()}
    if not any(one.gates for name, one in headlines.items() if name != "correct_share"):
        diff.reasons.append(
            f"Neither the cycle ({diff.cycle.why_not}) nor latency ({diff.latency_p50.why_not}) can gate."
        )
        return
    counting = [name for name, one in headlines.items() if one.gates and one.counts]
    deciding = [name for name in counting if worse[name] > 0] or counting
    diff.verdict = "unchanged" if not deciding else "regression" if worse[deciding[0]] > 0 else "improvement"
    for name in _MAY_BE_INCONCLUSIVE if diff.verdict != "regression" else ():
        if headlines[name].gates and not headlines[name].counts and worse[name] > _too_large(diff.threshold):
            diff.verdict = "inconclusive"
            diff.reasons.append(_too_noisy(name, headlines[name]))
            return
    if deciding and deciding[0] != "correct_share":
        diff.cause = find_cause(base, new, diff, deciding[0])
    for name, one in headlines.items() if diff.verdict != "regression" else ():
        if one.gates and not one.counts and worse[name] >= diff.threshold > 0:
            diff.warnings.append(Notice("too_noisy", _too_noisy(name, one)))
        elif name == "cycle" and one.counts and not one.gates and worse[name] > 0:
            message = (
                f"{_moved(name, one)}, but does not gate: {one.why_not}. If the program sets its own pace, add "
                f"--cycle gate."
            )
            diff.warnings.append(Notice("cycle_not_gated", message))


def _moved(name: str, one: Headline) -> str:
    if name.endswith("_mean"):
        return f"Recurring stalls move the mean {name.removesuffix('_mean')} by {one.change or 0:+.1%}"
    return f"The {name.replace('_', ' ')} moved by {one.change or 0:+.1%}"


def _too_noisy(name: str, one: Headline) -> str:
    return f"{_moved(name, one)}, but noise could explain that. Record for longer, or give repeats."


class _Figures:
    """Each method estimates one figure in every run, and compares the sides."""

    def __init__(self, base: Runs, new: Runs, threshold: float) -> None:
        self._sides, self._runs = (base, new), [*base, *new]
        self.confidence = confidence_for(min(run.requests.count for run in self._runs))
        self._resampler = Resampler(threshold, self.confidence)
        cycles = [run.series.cycles for run in self._runs]
        self.window = window_of(cycles) if all(len(one.cycle_ns) > 1 for one in cycles) else None

    def _compare(self, estimate: Callable[[Summary], Estimate | None]) -> Change:
        base, new = ([estimate(run) if run.requests.count > 1 else None for run in side] for side in self._sides)
        return self._resampler.compare(base, new)

    def mean(
        self,
        series: Callable[[Summary], Sequence[float] | None],
        exact: Callable[[Summary], float | None] = lambda run: None,
    ) -> Change:
        return self._compare(
            lambda run: (
                self._resampler.estimate(values, mean_of(values), exact(run)) if (values := series(run)) else None
            )
        )

    def term(self, term: str) -> Change:
        return self.mean(
            lambda run: run.series.terms_ns[term], lambda run: run.requests.terms_ns[term] / run.requests.count
        )

    def latency(self, percent: int) -> Change:
        def estimate(run: Summary) -> Estimate:
            sample, exact = run.series.latency_sample_ns, run.series.latency_percentiles_ns[percent]
            return self._resampler.estimate(sample, percentile_of(sample, percent), exact)

        return self._compare(estimate)

    def _typical(self, run: Summary, values: Sequence[float]) -> Estimate:
        means = moving_means(values, blocks_in(self.window or 1, run.series.cycles)).tolist()
        return self._resampler.estimate(means, median_of(means))

    def cycle(self) -> Change:
        return self._compare(lambda run: self._typical(run, run.series.cycles.cycle_ns) if self.window else None)

    def cycle_parts(self) -> dict[str, Change]:
        def estimate(name: str, run: Summary) -> Estimate:
            cycles = run.series.cycles
            part = {name: cycles.parts_ns.get(name, [0] * len(cycles.cycle_ns))}
            exact = middle_parts(cycles.cycle_ns, part, blocks_in(self.window or 1, cycles))[name]
            # A rare part has a median of zero in every draw, so its noise is that of its mean.
            return self._resampler.estimate(part[name], mean_of(part[name]), exact)

        names = dict.fromkeys(name for run in self._runs for name in run.series.cycles.parts_ns if self.window)
        return {name: self._compare(partial(estimate, name)) for name in names}

    def energy(self) -> Change:
        def estimate(run: Summary) -> Estimate | None:
            joules, exact = run.series.energy_j, run.energy and run.energy.per_success_j
            if not joules or not exact or not any(joules):
                return None
            each = self._resampler.estimate(joules, mean_of(joules))
            return Estimate(exact, each.errors * exact / each.value)

        comparable = len({run.energy.boundary for run in self._runs if run.energy}) == 1
        return self._compare(estimate) if comparable else Change()

    def _ratio(self, values: Sequence[float], per: Sequence[float]) -> Estimate | None:
        ratios = [value / count if count else 0 for value, count in zip(values, per, strict=True)]
        return self._resampler.estimate(ratios, mean_of(values, per)) if any(per) else None

    def moved(self, kind: str) -> Change:
        def estimate(run: Summary) -> Estimate | None:
            work = run.series.work
            sizes = [one.bytes for one in work.operations if one.bytes and one.kind == kind]
            return self._ratio([sum(size[part] for size in sizes) for part in range(len(work.requests))], work.requests)

        return self._compare(estimate)

    def operations(self) -> Iterator[OperationChange]:
        listed = {id(run): {one.name: one for one in run.series.work.operations} for run in self._runs}

        def estimate(name: str, top: str, bottom: str, run: Summary) -> Estimate | None:
            work, found = run.series.work, listed[id(run)].get(name)
            if not found and work.unlisted:
                return None
            columns: dict[str, Any] = {
                key: getattr(found, key, [0] * len(work.requests)) for key in ("calls", "time_ns")
            }
            return self._ratio(columns[top], columns.get(bottom, work.requests))

        for name, kind in {name: one.kind for names in listed.values() for name, one in names.items()}.items():
            total, each, calls = (
                self._compare(partial(estimate, name, *ratio))
                for ratio in (("time_ns", "requests"), ("time_ns", "calls"), ("calls", "requests"))
            )
            status: Any = "gone" if calls.new == 0 else "new" if calls.base == 0 else "both"
            yield OperationChange(name, kind, "unlisted" if calls.difference is None else status, total, each, calls)
