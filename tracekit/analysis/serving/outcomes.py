"""What became of one population of requests."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tracekit.core.arrays import AFTER_ALL, Floats, Mask
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, RunningTotal, depth
from tracekit.core.ratios import ratio
from tracekit.core.units import SECOND_NS
from tracekit.options.options import Options
from tracekit.options.values import Window

# A summary lists this many classes of requests, so that a log of many tenants keeps it small.
MOST_CLASSES = 50
# Running totals are of integers, so one success is cut into this many parts and spread over its nanoseconds.
_PARTS_OF_A_SUCCESS = 2**40


@dataclass(frozen=True)
class Population:
    """`late` requests are correct but missed their deadline. `frame` is the log's rows, if there is a log."""

    spans: Intervals
    completed: Mask
    correct: Mask
    late: Mask
    retried: Mask
    fallback: Mask
    frame: pl.DataFrame | None = None

    @staticmethod
    def from_spans(spans: Intervals, deadline: int | None) -> "Population":
        every, none = np.ones(len(spans), bool), np.zeros(len(spans), bool)
        return Population(spans, every, every, spans.lengths > (deadline or AFTER_ALL), none, none)

    @staticmethod
    def from_log(frame: pl.DataFrame, options: Options) -> "Population":
        """A success meets every SLO that is set. A request's own deadline comes before the general one."""
        spans = Intervals(frame["start_ns"].to_numpy(), frame["end_ns"].to_numpy())
        completed, correct, retried, fallback = (
            frame[name].to_numpy() for name in ("completed", "correct", "retried", "fallback")
        )
        is_slow = spans.lengths > frame["deadline_ns"].fill_null(options.deadline or AFTER_ALL).to_numpy()
        if options.ttft_deadline:
            is_slow |= _exceed(frame["time_to_first_token_ns"], options.ttft_deadline, "--ttft-deadline", completed)
        if options.tpot_deadline:
            is_slow |= _exceed(time_per_output_token(frame), options.tpot_deadline, "--tpot-deadline", completed)
        return Population(spans, completed, correct, correct & is_slow, retried, fallback, frame)

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def success(self) -> Mask:
        return self.correct & ~self.late

    @property
    def extent(self) -> tuple[int, int]:
        return (int(self.spans.start.min()), int(self.spans.end.max())) if len(self) else (0, 0)

    @property
    def classes(self) -> pl.Series:
        assert self.frame is not None
        return self.frame["class"].fill_null("(none)")

    def in_class(self, name: str) -> Mask:
        return (self.classes == name).to_numpy()

    def select(self, chosen: Mask) -> "Population":
        masks = (self.completed, self.correct, self.late, self.retried, self.fallback)
        completed, correct, late, retried, fallback = (mask[chosen] for mask in masks)
        frame = None if self.frame is None else self.frame.filter(chosen)
        return Population(self.spans[chosen], completed, correct, late, retried, fallback, frame)

    def share_inside(self, low: int, high: int) -> Floats:
        """By request: how much of it lies between two times. One of no length is inside or not."""
        lengths = self.spans.lengths
        inside = self.spans.clip(low, high).lengths
        starts_inside = (self.spans.start >= low) & (self.spans.start <= high)
        return np.where(lengths > 0, inside / np.maximum(lengths, 1), starts_inside)

    def successes_within(self, windows: Intervals) -> Floats:
        """Each success counts by its share inside, which also smooths out requests that finish in bursts."""
        spans = self.spans[self.success]
        spans = Intervals(spans.start, np.maximum(spans.end, spans.start + 1))
        if len(spans) * _PARTS_OF_A_SUCCESS >= AFTER_ALL:
            # The total would overflow. Among so many, it is enough to count each success where it ends.
            ends = np.sort(spans.end)
            return (np.searchsorted(ends, windows.end) - np.searchsorted(ends, windows.start)).astype(float)
        parts_per_ns = np.maximum(_PARTS_OF_A_SUCCESS // spans.lengths, 1)
        return RunningTotal(*depth(spans, parts_per_ns)).within(windows) / _PARTS_OF_A_SUCCESS


@dataclass(frozen=True)
class Traffic:
    """Counts are of `counted`. Rates are of `met`, which also has those that straddle an edge, by their share."""

    counted: Population
    met: Population
    start: int
    end: int

    @staticmethod
    def within(population: Population, window: Window | None) -> "Traffic":
        start, end = population.extent
        low, high = window or (None, None)
        return Traffic(population, population, max(start, low or start), min(end, high or end))

    def amount(self, chosen: Mask) -> float:
        return float(self.met.share_inside(self.start, self.end)[chosen].sum())

    def rate(self, chosen: Mask) -> float | None:
        return ratio(self.amount(chosen) * SECOND_NS, self.end - self.start)

    @property
    def goodput(self) -> float | None:
        return self.rate(self.met.success)

    def since(self, time: int) -> "Traffic":
        """The same requests, with none starting earlier."""
        counted, met = (replace(group, spans=group.spans.clip(time, AFTER_ALL)) for group in (self.counted, self.met))
        return Traffic(counted, met, max(self.start, time), self.end)

    def of_class(self, name: str) -> "Traffic":
        counted, met = (group.select(group.in_class(name)) for group in (self.counted, self.met))
        return Traffic(counted, met, self.start, self.end)


def time_per_output_token(frame: pl.DataFrame) -> pl.Series:
    """Each logged request's TPOT: its time after the first token, over its later tokens. Null with none of those."""
    decoding = pl.col("end_ns") - pl.col("start_ns") - pl.col("time_to_first_token_ns")
    from_count = pl.when(pl.col("tokens") > 1).then(decoding // (pl.col("tokens") - 1))
    from_gaps = pl.col("inter_token_ns").list.mean().cast(pl.Int64)
    return frame.select(pl.coalesce(from_count, from_gaps)).to_series()


def _exceed(times: pl.Series, limit: int, flag: str, completed: Mask) -> Mask:
    if completed.any() and not times.count():
        raise UsageError(
            f"{flag}: the request log does not hold that time. TTFT needs a column first_token, and TPOT needs a "
            "column tokens as well."
        )
    return (times > limit).fill_null(False).to_numpy()
