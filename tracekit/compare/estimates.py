"""Estimates each figure of a diff in every run, with its noise, and compares the two sides."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np

from tracekit.compare.cycle import blocks_in, middle_parts, moving_means, window_of
from tracekit.compare.likeness import Runs, energy_boundaries, parts_split_differently
from tracekit.compare.operations import Pairing, pair_operations
from tracekit.compare.resampling import Estimate, Resampler, confidence_for, mean_of, median_of, percentile_of
from tracekit.schema.diff import Change, OperationChange
from tracekit.schema.summary import Summary


class Estimator:
    """Each public method gives the change in one figure, or in one group of them."""

    def __init__(self, base: Runs, new: Runs, threshold: float) -> None:
        self._sides = base, new
        self._runs = [*base, *new]
        self.confidence = confidence_for(min(run.requests.count for run in self._runs))
        self._resampler = Resampler(threshold, self.confidence)
        self._split_differently = parts_split_differently(self._runs)
        cycles = [run.series.cycles for run in self._runs]
        # How many cycles each moving mean covers. None if a run has too few.
        self.window = window_of(cycles) if all(len(series.cycle_ns) > 1 for series in cycles) else None

    def _compare(self, estimate: Callable[[Summary], Estimate | None]) -> Change:
        base, new = ([estimate(run) if run.requests.count > 1 else None for run in side] for side in self._sides)
        return self._resampler.compare(base, new)

    def _compare_part(self, name: str, estimate: Callable[[str, Summary], Estimate | None]) -> Change:
        change = self._compare(partial(estimate, name))
        return Change(change.base, change.new) if name in self._split_differently else change

    def _mean(self, values: Sequence[float] | None, exact: float | None = None) -> Estimate | None:
        return self._resampler.estimate(values, mean_of(values), exact) if values else None

    def _ratio(self, values: Sequence[float], per: Sequence[float]) -> Estimate | None:
        ratios = [value / count if count else 0 for value, count in zip(values, per, strict=True)]
        return self._resampler.estimate(ratios, mean_of(values, per)) if any(per) else None

    def cycle(self) -> Change:
        def estimate(run: Summary) -> Estimate | None:
            if not self.window:
                return None
            cycles = run.series.cycles
            means = moving_means(cycles.cycle_ns, blocks_in(self.window, cycles)).tolist()
            return self._resampler.estimate(means, median_of(means))

        return self._compare(estimate)

    def cycle_mean(self) -> Change:
        return self._compare(lambda run: self._mean(run.series.cycles.cycle_ns))

    def cycle_parts(self) -> dict[str, Change]:
        def estimate(name: str, run: Summary) -> Estimate | None:
            cycles = run.series.cycles
            part = {name: cycles.parts_ns.get(name, [0] * len(cycles.cycle_ns))}
            typical = middle_parts(cycles.cycle_ns, part, blocks_in(self.window or 1, cycles))[name]
            # A rare part has a median of zero in every draw, so its noise is that of its mean.
            return self._mean(part[name], typical)

        names = dict.fromkeys(name for run in self._runs for name in run.series.cycles.parts_ns if self.window)
        return {name: self._compare_part(name, estimate) for name in names}

    def latency(self, percent: int) -> Change:
        def estimate(run: Summary) -> Estimate:
            sample = run.series.latency_sample_ns
            exact = run.series.latency_percentiles_ns[percent]
            return self._resampler.estimate(sample, percentile_of(sample, percent), exact)

        return self._compare(estimate)

    def latency_mean(self) -> Change:
        return self._compare(lambda run: self._mean(run.series.latency_ns, run.requests.latency_ns.mean))

    def correct_share(self) -> Change:
        return self._compare(lambda run: self._mean(run.series.correct_share))

    def terms(self) -> dict[str, Change]:
        def estimate(term: str, run: Summary) -> Estimate | None:
            if term not in run.requests.terms_ns:
                return None
            return self._mean(run.series.terms_ns[term], run.requests.terms_ns[term] / run.requests.count)

        names = dict.fromkeys(term for run in self._runs for term in run.requests.terms_ns)
        return {term: self._compare_part(term, estimate) for term in names}

    def energy(self) -> Change:
        def estimate(run: Summary) -> Estimate | None:
            joules = run.series.energy_j
            exact = run.energy.per_success_j if run.energy else None
            if not joules or not exact or not any(joules):
                return None
            each = self._resampler.estimate(joules, mean_of(joules))
            return Estimate(exact, each.errors * exact / each.value)

        return self._compare(estimate) if len(energy_boundaries(self._runs)) == 1 else Change()

    def bytes_moved(self, kind: str) -> Change:
        def estimate(run: Summary) -> Estimate | None:
            work = run.series.work
            sizes = [operation.bytes for operation in work.operations if operation.bytes and operation.kind == kind]
            return self._ratio(_sums(sizes, len(work.requests)), work.requests)

        return self._compare(estimate)

    def operations(self) -> Iterator[OperationChange]:
        for pairing in pair_operations(*self._sides):
            total = self._compare(partial(self._operation, pairing, "time_ns", "requests"))
            each = self._compare(partial(self._operation, pairing, "time_ns", "calls"))
            calls = self._compare(partial(self._operation, pairing, "calls", "requests"))
            yield OperationChange(pairing.name, pairing.kind, _status(calls), total, each, calls, pairing.former_name)

    def _operation(self, pairing: Pairing, amount: str, per: str, run: Summary) -> Estimate | None:
        work = run.series.work
        found = [operation for operation in work.operations if operation.name in pairing.names]
        if not found and work.unlisted:
            return None
        columns = {
            "requests": work.requests,
            "calls": _sums([operation.calls for operation in found], len(work.requests)),
            "time_ns": _sums([operation.time_ns for operation in found], len(work.requests)),
        }
        return self._ratio(columns[amount], columns[per])


def _sums(columns: Sequence[Sequence[int]], length: int) -> list[float]:
    return np.array(columns, float).reshape(len(columns), length).sum(axis=0).tolist()


def _status(calls: Change) -> Literal["both", "new", "gone", "unlisted"]:
    if calls.difference is None:
        return "unlisted"
    return "gone" if calls.new == 0 else "new" if calls.base == 0 else "both"
