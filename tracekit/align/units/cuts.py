"""Cuts a sequence of launches into steps: by a template that repeats exactly, or at a launch that marks each step."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracekit.align.units.launches import Launches
from tracekit.core.arrays import Ints, Mask, expand, factorize, find, median, prefix_sums, sum_by
from tracekit.core.intervals import Intervals
from tracekit.core.sequences import occurrences, regular_stretch
from tracekit.schema.vocabulary import Kind

# How much of an irregular stretch must follow the template to be a step: between exact repeats, and beyond them.
_INNER_LIKENESS = 0.5
_OUTER_LIKENESS = 0.8
# A step runs the kernels that take this share of the template's kernel time, or it is another program's.
_MAIN_KERNELS_SHARE = 0.8
# How many irregular steps may come before the first exact repeat, and after the last.
_MOST_OUTER_STEPS = 3
# The repeats that are sampled for the pause at which a step starts.
_PAUSE_SAMPLES = 32
# A shorter pause is ordinary launch latency, and says little about where a step starts.
_TELLING_PAUSE_NS = 20_000
# Steps of varying shape stay within this factor of the usual number of launches.
_LENGTH_FACTOR = 3
# A loop that resumes with this many times the work a step, or that many times less, runs another problem.
_OTHER_PACE = 1.5
_LEAST_RUN = 3
# A loop that is interrupted more often than this is one program with occasional extras.
_MOST_RUNS = 32


@dataclass(frozen=True)
class Loop:
    """Steps that follow one another in a sequence of launches."""

    launches: Launches
    # Each step's first position and the one after its last. Launches between two steps belong to neither.
    steps: Intervals
    # For each step: whether an edge of the capture cut it short.
    partial: Mask
    # The first position of a typical step, and its number of launches.
    example: int
    period: int

    def __len__(self) -> int:
        return len(self.steps)

    @cached_property
    def work(self) -> int:
        return int(self.launches.work(self.steps).sum())

    @property
    def first(self) -> int:
        return int(self.steps.start[0])

    @property
    def stop(self) -> int:
        return int(self.steps.end[-1])

    @property
    def template(self) -> Ints:
        return self.launches.symbol[self.example : self.example + self.period]

    @property
    def example_rows(self) -> Ints:
        return self.launches.rows_of(self.example, self.example + self.period)


def exact_repeats(launches: Launches, first: int, stop: int, template: Ints) -> Loop | None:
    """The occurrences of a template between two positions, less those that much other work sets apart."""
    starts = occurrences(launches.symbol[first:stop], template) + first
    if not len(starts):
        return None
    steps = _without_strays(launches, Intervals(starts, starts + len(template)))
    return Loop(launches, steps, np.zeros(len(steps), bool), int(steps.start[0]), len(template))


def _without_strays(launches: Launches, steps: Intervals) -> Intervals:
    """The run of steps whose work most exceeds the other work between them.

    Validation between two epochs leaves them one loop. One early trial of a kernel, which a benchmark repeats only
    after it has run others, is set apart.
    """
    if launches.plain:
        return steps
    own = prefix_sums(launches.work(steps))
    # Own work less other work, up to the start of each step and up to its end.
    at_start = 2 * own[:-1] - launches.work_before[steps.start]
    at_end = 2 * own[1:] - launches.work_before[steps.end]
    last = int(np.argmax(at_end - np.minimum.accumulate(at_start)))
    return steps[int(np.argmin(at_start[: last + 1])) : last + 1]


def starting_template(repeats: Loop, first: int, stop: int) -> Ints:
    """The template of exact repeats, turned so that it starts where a step most plausibly does.

    A run of whole repeats starts with a step, and a run that the host waits for ends with one. Otherwise the cut
    goes where an H2D copy follows a D2H copy, or else after the longest pause or, with none, before the only input.
    """
    launches, period = repeats.launches, repeats.period
    run_number = np.cumsum(np.append(False, np.diff(repeats.steps.start) != period))
    longest = repeats.steps[run_number == np.bincount(run_number).argmax()]
    low = max(int(longest.start[0]) - period, first)
    near = launches.symbol[low : min(int(longest.end[-1]) + period, stop)]
    run_start, run_stop = regular_stretch(near, int(longest.start[0]) - low, period)
    template, length = near[run_start : run_start + period], run_stop - run_start
    if length % period == 0 or length <= 2 * period:
        return template

    run = Intervals.of((low + run_start, low + run_stop))
    if not launches.plain and launches.waits_in(Intervals(run.end - 1, run.end))[0]:
        return np.roll(template, -(length % period))
    # A lone run with other launches on both sides was not cut, and only happens to match a few of them.
    uncut = len(longest) == len(repeats) and run.start[0] > 0 and run.end[0] < len(launches) and not launches.plain
    sampled = run.start + period * np.arange(1, min(length // period - 1, _PAUSE_SAMPLES) + 1)
    return np.roll(template, -_likeliest_start(launches, sampled, length % period + 1 if uncut else period))


def _likeliest_start(launches: Launches, sampled: Ints, places: int) -> int:
    """How many launches after each sampled position a step most plausibly starts, out of so many places."""
    ops = launches.activity.ops
    rows = launches.leading_rows(sampled[:, None] + np.arange(-1, places))
    idle = ops.spans.start[rows[:, 1:]] - np.maximum.accumulate(ops.spans.end[rows[:, :-1]], axis=1)
    kind = ops.kind[rows[0]]
    turns_around = (kind[1:] == Kind.TRANSFER_IN) & (kind[:-1] == Kind.TRANSFER_OUT)
    fresh_input = (kind[1:] == Kind.TRANSFER_IN) & (kind[:-1] != Kind.TRANSFER_IN)
    only_input = fresh_input & (np.count_nonzero(fresh_input) == 1 and not launches.plain)
    pause = np.median(idle, axis=0)
    return int(np.lexsort((pause, only_input & (pause.max() < _TELLING_PAUSE_NS), turns_around))[-1])


def with_irregular_steps(repeats: Loop, first: int, stop: int) -> Loop:
    """Exact repeats, with the steps between and around them that are nearly the same.

    Algorithm: exact repeats are anchors, so an extra or a missing launch does not shift every later step. The room
    from one anchor to the next is divided into as many steps as fit best. With a period of 4, anchors at 0, 9 and 13
    give steps at 0, 4, 9 and 13. A step that is no anchor is kept if enough of it follows the template.
    """
    period, anchors = repeats.period, repeats.steps.start
    plain = repeats.launches.plain
    reach = (stop - first) // period if plain else _MOST_OUTER_STEPS
    before = anchors[0] - period * np.arange(reach, 0, -1)
    before = np.maximum(before[before > first - period], first)
    after = anchors[-1] + period * np.arange(reach + 1)
    after = after[after < stop]
    inner, is_anchor = _divide(anchors, period)
    starts = np.concatenate([before, inner, after])
    steps = Intervals(starts, np.append(starts[1:], min(int(starts[-1]) + period, stop)))
    leading, trailing = starts < anchors[0], starts > anchors[-1]

    kept = np.concatenate([np.zeros(len(before), bool), is_anchor, after == anchors[-1]])
    doubtful = np.flatnonzero(~kept)
    kept[doubtful] = _resemble(repeats, steps[doubtful], leading[doubtful], trailing[doubtful])
    partial = (leading | trailing) & (steps.lengths < period)
    if not plain:
        # The loop ends at the first outer step that does not belong, and only the capture's edge cuts one short.
        kept[leading] = np.logical_and.accumulate(kept[leading][::-1])[::-1]
        kept[trailing] = np.logical_and.accumulate(kept[trailing])
        kept &= ~partial | repeats.launches.at_an_edge(steps)
    return Loop(repeats.launches, steps[kept], partial[kept], repeats.example, period)


def _divide(anchors: Ints, period: int) -> tuple[Ints, Mask]:
    """Where steps start from the first anchor up to the last, and which of those starts are anchors."""
    distances = np.diff(anchors)
    step_counts = np.maximum(np.rint(distances / period).astype(np.int64), 1)
    anchor, number = expand(np.zeros_like(step_counts), step_counts)
    # The anchor keeps its period, and the steps after it share the rest evenly.
    rest = distances[anchor] - period
    offset = period + rest * (number - 1) // np.maximum(step_counts[anchor] - 1, 1)
    return anchors[anchor] + np.where(number > 0, offset, 0), number == 0


def _resemble(repeats: Loop, steps: Intervals, leading: Mask, trailing: Mask) -> Mask:
    """Which steps follow the template, read from their start or from their end, whichever touches the loop."""
    launches, template = repeats.launches, repeats.template
    step, position = expand(steps.start, steps.end)
    symbol = launches.symbol[position]
    from_start = symbol == template[(position - steps.start[step]) % len(template)]
    from_end = symbol == template[(position - steps.end[step]) % len(template)]
    agreeing = sum_by(step, (from_start & ~leading[step]) | (from_end & ~trailing[step]), len(steps))
    needed = np.where(leading | trailing, _OUTER_LIKENESS, _INNER_LIKENESS) * steps.lengths
    if launches.plain:
        return agreeing >= needed
    cut_short = (leading | trailing) & (steps.lengths < len(template))
    return (agreeing >= needed) & (cut_short | _run_the_main_kernels(repeats, step, symbol, len(steps)))


def _run_the_main_kernels(repeats: Loop, step: Ints, symbol: Ints, step_count: int) -> Mask:
    """Which steps run the kernels that take the template's time. Validation does not, nor does another variant."""
    positions = repeats.example + np.arange(repeats.period)
    kernels, kernel = factorize(repeats.template)
    kernel_work = sum_by(kernel, repeats.launches.work(Intervals(positions, positions + 1)), len(kernels))
    known = find(kernels, symbol)
    pairs = np.unique((step * len(kernels) + known)[known >= 0])
    present_work = sum_by(pairs // len(kernels), kernel_work[pairs % len(kernels)], step_count)
    return present_work >= _MAIN_KERNELS_SHARE * kernel_work.sum()


def between_markers(launches: Launches, markers: Ints, first: int, stop: int) -> Loop:
    """A step around each marker. Where the next is far off, and after the last, it has the usual length."""
    distances = np.diff(markers)
    period = median(distances)
    lead = int(markers[0]) - first
    # Unless the steps fill the stretch, each starts at a pause shortly before its marker.
    if lead + stop - markers[-1] > distances.max() or lead >= distances.min():
        places = min(int(distances.min()), lead + 1)
        lead = places - 1 - _likeliest_start(launches, markers[1:][:_PAUSE_SAMPLES] - places + 1, places)
    markers = markers - lead
    lengths = np.diff(markers, append=stop)
    lengths[lengths > _LENGTH_FACTOR * period] = period
    if lengths[-1] > lengths[:-1].max():
        lengths[-1] = period
    steps = _without_strays(launches, Intervals(markers, markers + lengths))
    partial = (steps.start == markers[-1]) & (steps.lengths < distances.min())
    return Loop(launches, steps, partial, int(markers[np.argmax(distances == period)]), period)


def of_usual_length(markers: Ints) -> Mask:
    """For each marker but the last: whether the next follows after about as many launches as usual."""
    distances = np.diff(markers)
    period = median(distances)
    return (distances <= _LENGTH_FACTOR * period) & (distances * _LENGTH_FACTOR >= period)


def split_by_pace(loop: Loop) -> list[Loop]:
    """Cuts a loop where it resumes after other launches with much more or less work a step, as at another size."""
    resumes = np.flatnonzero(loop.steps.start[1:] > loop.steps.end[:-1]) + 1
    if not 0 < len(resumes) <= _MOST_RUNS:
        return [loop]
    work = loop.launches.work(loop.steps)
    cuts = [0]
    for resume, run_stop in zip(resumes.tolist(), [*resumes[1:].tolist(), len(loop)], strict=True):
        before, after = work[cuts[-1] : resume], work[resume:run_stop]
        if min(len(before), len(after)) >= _LEAST_RUN and _differ_in_pace(before, after):
            cuts.append(resume)
    pieces = (slice(*ends) for ends in itertools.pairwise([*cuts, len(loop)]))
    return [replace(loop, steps=loop.steps[piece], partial=loop.partial[piece]) for piece in pieces]


def _differ_in_pace(before: Ints, after: Ints) -> bool:
    """Whether even the slower quarter of one side is far faster than the faster quarter of the other."""
    (low_before, high_before), (low_after, high_after) = (np.percentile(side, [25, 75]) for side in (before, after))
    return bool(low_after > _OTHER_PACE * high_before or low_before > _OTHER_PACE * high_after)
