"""What the slowest requests have in common: their place in the run, their batch, or a column of the request log."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from tracekit.analysis.analysis import Analysis
from tracekit.core.arrays import Floats, Ints, Mask, factorize, median, sum_by, take
from tracekit.core.units import duration, size
from tracekit.schema.requests import TailPattern
from tracekit.trace.logs import own_columns

# A trait must hold for most of the tail and few of the rest, and be unlikely to do so by chance.
_MOSTLY = 0.7
_RARELY = 0.3
_CHANCE = 0.01
# A stretch, or all bursts together, may cover this share of the run.
_STRETCH_SHARE = 0.15
_MOST_BURSTS = 10
# The start of the run is as long as this many tails.
_EARLY_TAILS = 2
# A column explains latency where their ranks correlate this well, by this many standard errors.
_LEAST_CORRELATION = 0.7
_LEAST_STANDARD_ERRORS = 3
# A column that follows the order of the requests this closely is a counter or a clock.
_COUNTER_CORRELATION = 0.95


class _Tail:
    """The counted requests in order of start. Every array here has one entry for each."""

    def __init__(self, analysis: Analysis) -> None:
        self.rows = np.flatnonzero(analysis.groups.everyone)
        self.is_slow = analysis.groups.tail[self.rows]
        self.owner = analysis.requests.owner[self.rows]
        self.start = analysis.requests.spans.start[self.rows]
        self.latency = analysis.latency[self.rows]
        # The positions of the slow ones.
        self.slow = np.flatnonzero(self.is_slow)

    def is_marked_by(self, trait: Mask, guesses: float = 1) -> bool:
        """`guesses` is how many traits like this one could have been tried."""
        in_tail, overall = float(trait[self.is_slow].mean()), float(trait.mean())
        if in_tail < _MOSTLY or trait[~self.is_slow].mean() > _RARELY:
            return False
        # Members of one batch are slow together, so they are one piece of evidence.
        witnesses = len(np.unique(self.owner[self.is_slow]))
        hits = round(in_tail * witnesses)
        log_ways = math.lgamma(witnesses + 1) - math.lgamma(hits + 1) - math.lgamma(witnesses - hits + 1)
        return log_ways + hits * math.log(overall) + math.log(guesses) < math.log(_CHANCE)

    def usual_least(self, values: Floats | Ints) -> float:
        """The value that most of the tail reaches."""
        return float(np.quantile(values[self.is_slow], 1 - _MOSTLY, method="lower"))


def tail_traits(analysis: Analysis) -> Iterator[TailPattern]:
    tail = _Tail(analysis)
    if place := _warm_up(tail) or _stretch(tail) or _bursts(tail):
        yield place
    yield from _of_batches(analysis, tail)
    yield from _of_log(analysis, tail)


def _warm_up(tail: _Tail) -> TailPattern | None:
    """One cold request can hold nearly all of the excess of a tail whose other members are usual."""
    excess = tail.latency[tail.slow] - median(tail.latency)
    is_early = tail.slow < _EARLY_TAILS * len(tail.slow)
    if tail.slow[0] > 0 or excess[is_early].sum() < _MOSTLY * excess.sum():
        return None
    if excess[0] >= _MOSTLY * excess.sum():
        return TailPattern("warm_up", f"the first one takes {duration(tail.latency[0])}, and is the warm-up")
    return TailPattern("warm_up", "they come first in the run, as in a warm-up")


def _stretch(tail: _Tail) -> TailPattern | None:
    slow, count = tail.slow, len(tail.rows)
    width = max(math.ceil(_STRETCH_SHARE * count), len(slow))
    slow_within_width = np.searchsorted(slow, slow + width) - np.arange(len(slow))
    first = slow[slow_within_width.argmax()]
    inside = (np.arange(count) >= first) & (np.arange(count) < first + width)
    if not tail.is_marked_by(inside, guesses=count // width + 1):
        return None
    starts = tail.start[inside & tail.is_slow]
    return TailPattern(
        "stretch", f"they start within {duration(starts[-1] - starts[0])} of each other, at {duration(starts[0])}"
    )


def _bursts(tail: _Tail) -> TailPattern | None:
    """A burst is a group of slow requests from several batches, closer together than slow ones are on average."""
    slow, count = tail.slow, len(tail.rows)
    heads = np.flatnonzero(np.diff(slow, prepend=-count) >= count // len(slow))
    first, last = slow[heads], slow[np.append(heads[1:], len(slow)) - 1]
    is_burst = tail.owner[first] != tail.owner[last]
    first, last = first[is_burst], last[is_burst]
    if not 1 < len(first) <= _MOST_BURSTS:
        return None
    inside = np.zeros(count, bool)
    for low, high in zip(first, last, strict=True):
        inside[low : high + 1] = True
    places_for_a_burst = len(first) / inside.mean()
    if inside.mean() > _STRETCH_SHARE or not tail.is_marked_by(inside, guesses=places_for_a_burst ** len(first)):
        return None
    times = ", ".join(duration(start) for start in tail.start[first])
    held = np.count_nonzero(inside & tail.is_slow)
    subject = f"All {held:,}" if held == len(slow) else f"{held:,} of the {len(slow):,}"
    return TailPattern("bursts", f"{subject} fall in {len(first)} bursts, at {times}")


def _of_batches(analysis: Analysis, tail: _Tail) -> Iterator[TailPattern]:
    alignment, ops = analysis.alignment, analysis.activity.ops
    copies = np.flatnonzero(ops.crosses_link)
    moved_by_owner = sum_by(alignment.owners.of_op[copies], ops.sizes(copies), len(alignment.owners) + 1)[:-1]
    moved = take(moved_by_owner, tail.owner, 0)
    if tail.is_marked_by(moved >= tail.usual_least(moved)):
        yield TailPattern("bytes", f"they copy {size(tail.usual_least(moved))} or more")

    members = take(alignment.batch_sizes, tail.owner, 0)
    if tail.is_marked_by(members >= tail.usual_least(members)):
        yield TailPattern("batch_size", f"their batches hold {tail.usual_least(members):,.0f} or more")

    threads, thread = factorize(take(alignment.owners.thread, tail.owner, -1))
    commonest = int(np.bincount(thread[tail.is_slow]).argmax())
    if threads[commonest] >= 0 and tail.is_marked_by(thread == commonest, guesses=len(threads)):
        yield TailPattern("thread", f"they run on thread {analysis.activity.threads.tid[threads[commonest]]}")


def _of_log(analysis: Analysis, tail: _Tail) -> Iterator[TailPattern]:
    log, log_row = analysis.logs.requests, analysis.requests.log_row
    if log is None or log_row is None:
        return
    logged = log.frame[log_row[tail.rows]]
    columns = [logged["tokens"], logged["class"], logged["retried"], logged["fallback"], *own_columns(logged)]
    # Columns of times restate the latency, and explain nothing.
    usable = [column for column in columns if column.count() and not column.name.endswith("_ns")]
    for column in usable:
        text = _by_amount(tail, column, len(usable)) if column.dtype.is_numeric() else _by_label(tail, column)
        if text:
            yield TailPattern("column", text)


def _by_label(tail: _Tail, column: pl.Series) -> str | None:
    labels = column.cast(pl.String).fill_null("(none)")
    commonest = labels.filter(tail.is_slow).mode().sort()[0]
    is_marked = tail.is_marked_by((labels == commonest).to_numpy(), guesses=labels.n_unique())
    return f"their {column.name} is {commonest}" if is_marked else None


def _by_amount(tail: _Tail, column: pl.Series, guesses: int) -> str | None:
    """A short run's tail is too small to prove anything alone, but all requests together can."""
    filled = column.cast(pl.Float64).fill_nan(None).fill_null(strategy="min").fill_null(0)
    values = filled.to_numpy()
    slow, usual = np.median(values[tail.is_slow]), np.median(values)
    if slow <= usual or abs(_rank_correlation(filled, np.arange(len(values)))) >= _COUNTER_CORRELATION:
        return None
    correlation = _rank_correlation(filled, tail.latency)
    rises_with_it = correlation >= max(_LEAST_CORRELATION, _LEAST_STANDARD_ERRORS / math.sqrt(len(values) - 1))
    if not rises_with_it and not tail.is_marked_by(values >= tail.usual_least(values), guesses):
        return None
    what = "they produce more tokens" if column.name == "tokens" else f"their {column.name} is larger"
    return f"{what} (a median of {slow:,.6g}, against {usual:,.6g})"


def _rank_correlation(column: pl.Series, other: Ints) -> float:
    return pl.select(pl.corr(column, pl.Series(other), method="spearman")).item()
