"""The figures of the replayed requests, before and after."""

from collections.abc import Sequence

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.figures import by_term, distribution
from tracekit.analysis.headline import summarize_headline
from tracekit.core.arrays import Floats, Ints
from tracekit.core.intervals import Intervals, intersect, union
from tracekit.core.ratios import per_second
from tracekit.replay.replay import Replay, elapsed_ns
from tracekit.replay.retimed import analyze_replay
from tracekit.schema.vocabulary import Kind, Term
from tracekit.schema.whatif import Outcome

# With more requests than this open on average, they form a deep queue.
_DEEP_QUEUE = 2


def outcomes(analysis: Analysis, replays: Sequence[Replay], ratio: float) -> tuple[Outcome, Outcome]:
    """Before and after, from one replay for each sample. `ratio` is the likely elapsed time over the observed."""
    rows = np.concatenate([replay.workload.sample.requests for replay in replays])
    retimed = [analyze_replay(replay) for replay in replays]
    new_terms = np.sum([result.terms.sum(axis=0) for result in retimed], axis=0)
    if any(replay.workload.sample.window for replay in replays):
        # Parts of requests were replayed, so they stand for the whole of them.
        rows = np.unique(rows)
        old = [analysis.requests.spans[rows]]
        new = [_stretched(old[0], ratio)]
        new_terms = _apportion(new_terms, new[0].total)
    else:
        old = [replay.before for replay in replays]
        new = [replay.after for replay in replays]
    before = _outcome(analysis, old, analysis.terms[rows].sum(axis=0))
    after = _outcome(retimed[len(retimed) // 2], new, new_terms)
    _add_step_times(analysis, replays, before, after)
    return before, after


def _stretched(spans: Intervals, ratio: float) -> Intervals:
    first = spans.start.min()
    start, end = (first + np.rint((times - first) * ratio).astype(np.int64) for times in (spans.start, spans.end))
    return Intervals(start, end)


def _apportion(weights: Floats, total: int) -> Ints:
    """Whole numbers in proportion to the weights, which sum to the total."""
    parts = np.rint(weights * (total / max(weights.sum(), 1))).astype(np.int64)
    parts[parts.argmax()] += total - parts.sum()
    return parts


def _outcome(analysis: Analysis, samples: Sequence[Intervals], terms: Ints) -> Outcome:
    completed, during = np.sum([_completions(spans) for spans in samples], axis=0).tolist()
    return Outcome(
        elapsed_ns=sum(map(elapsed_ns, samples)),
        rate_per_s=per_second(completed, during),
        latency_ns=distribution(np.concatenate([spans.lengths for spans in samples])),
        terms_ns=by_term(terms),
        latency_bound_by=Term(int(terms.argmax())).label,
        throughput_bound_by=analysis.busiest.verdict if analysis.busiest else None,
    )


def _completions(spans: Intervals) -> tuple[int, int]:
    """How many requests end, and in what time. Filling a deep queue would dominate a short run, so it is left out."""
    between_ends = int(np.ptp(spans.end))
    deep = spans.total > _DEEP_QUEUE * elapsed_ns(spans) and between_ends
    return (len(spans) - 1, between_ends) if deep else (len(spans), elapsed_ns(spans))


def _add_step_times(analysis: Analysis, replays: Sequence[Replay], before: Outcome, after: Outcome) -> None:
    """The report's own step time and parts, and the same as the replays change them."""
    headline = summarize_headline(analysis)
    if headline is None or headline.kind != "step" or analysis.busiest is None:
        return
    counted_ns = sum(replay.counted_ns(replay.before) for replay in replays)
    ratio = sum(replay.counted_ns(replay.after) for replay in replays) / counted_ns
    device = analysis.busiest.timeline.device
    old = np.sum([_busy_by_kind(replay, device, replay.workload.spans, replay.before) for replay in replays], axis=0)
    new = np.sum([_busy_by_kind(replay, device, replay.operations, replay.after) for replay in replays], axis=0)
    busy = np.array([headline.parts_ns[kind.label] for kind in Kind])
    # A kind that was hidden before has no time to scale, and takes its share of the replayed time.
    busy_after = np.where(old > 0, busy * (new / np.maximum(old, 1)), headline.time_ns * (new / counted_ns))
    for outcome, step_ns, times in (
        (before, headline.time_ns, busy),
        (after, round(headline.time_ns * ratio), busy_after),
    ):
        parts = _apportion(np.append(times, max(step_ns - times.sum(), 0)), step_ns).tolist()
        outcome.step_ns = step_ns
        outcome.step_parts_ns = dict(zip([*Kind.labels(), "idle"], parts, strict=True))


def _busy_by_kind(replay: Replay, device: int, operations: Intervals, requests: Intervals) -> Ints:
    """A device's busy time during the requests, with each instant under the first kind that runs in it."""
    ops, rows = replay.workload.activity.ops, replay.workload.rows
    counted = replay.counted(requests)
    here = ops.device[rows] == device
    through_kind = [intersect(union(operations[here & (ops.kind[rows] <= kind)]), counted).total for kind in Kind]
    return np.diff(through_kind, prepend=0)
