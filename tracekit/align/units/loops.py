"""Finds the loops in a sequence of launches, and of nested loops the one whose repeats are the steps.

Algorithm: look for patterns that repeat exactly at a few places where the work is heavy, and for launches that come
once in every step of varying shape. Of the loops that hold most of the work, take the outermost, unless an inner one
is clearly the step. Then search what lies before and after it in the same way.

    load load  in norm gemm norm gemm head out  in norm gemm norm gemm head out  ...  save

Both `norm gemm` and `in ... out` repeat and hold most of the work. The outer one is the step.
"""

from collections.abc import Iterator

import numpy as np

from tracekit.align.units.candidates import MIN_REPEATS
from tracekit.align.units.cuts import (
    Loop,
    between_markers,
    exact_repeats,
    of_usual_length,
    split_by_pace,
    starting_template,
    with_irregular_steps,
)
from tracekit.align.units.launches import Launches
from tracekit.core.arrays import Ints, largest
from tracekit.core.intervals import Intervals
from tracekit.core.sequences import repeats_near

# A loop with less of the work than this is not worth telling apart.
LEAST_WORK_SHARE = 0.01
_MOST_SEARCHES = 64
# Places at which to look for repeats. A loop with a seventh of a stretch's work cannot be missed.
_PROBES = 7
# An outer loop may hold this much less than an inner one, since its first step often differs from the rest.
_OUTER_WORK_SHARE = 0.6
# An inner loop is the step only if it holds this share of the outer one's work, as training does beside validation.
_INNER_WORK_SHARE = 2 / 3
# One variant of a benchmark spends this share of its time in kernels of its own.
_OWN_WORK_SHARE = 0.5
# With this share of the launches, the outer loop adds only an occasional extra, such as logging.
_NEARLY_ALL = 0.9
# No layer of a model has this many launches, and no model has this many layers.
_BEYOND_A_LAYER = 300
MOST_LAYERS = 200
# A loop that holds this share of all the work is the program, whatever surrounds it.
_WHOLE_PROGRAM_SHARE = 0.8
# A benchmark waits for its loop within this many launches of the end.
_LAUNCHES_TO_WAIT = 4
# Periods within this factor are two readings of the same steps.
_SAME_SCALE = 1.5
# Markers prove less than exact repeats. Fewer steps than this need several markers, and a host that waits for each.
_MANY_MARKED_STEPS = 5
_MARKERS_OF_FEW_STEPS = 4
# The share of marked steps that must be of about the usual length.
_REGULAR_SHARE = 0.8
_MARKER_COUNTS_TRIED = 6
_MARKERS_TRIED = 8
# A baseline's period is recognised within this share, since a change may add or remove a few launches.
_PERIOD_TOLERANCE = 0.1


class LoopFinder:
    """Searches the sequences of one capture. `wanted` is the number of operations in a baseline's period."""

    def __init__(self, wanted: int | None = None) -> None:
        self._wanted = wanted
        self._templates: list[Ints] = []

    def loops(self, launches: Launches) -> list[Loop]:
        least_work = max(LEAST_WORK_SHARE * int(launches.work_before[-1]), 1)
        found, stretches = [], [(0, len(launches))]
        for _ in range(_MOST_SEARCHES):
            stretches = [ends for ends in stretches if launches.work(Intervals.of(ends))[0] >= least_work]
            if not stretches:
                break
            first, stop = stretches.pop(0)
            loop = self._main_loop(launches, first, stop)
            # Any long sequence repeats here and there by chance, so a slight loop ends the search of its stretch.
            if loop and loop.work >= least_work:
                stretches += [(first, loop.first), (loop.stop, stop)]
                if self._is_wanted(loop) or _stands_alone(loop):
                    found += [loop] if launches.plain else split_by_pace(loop)
        return [loop for loop in found if not any(_is_part_of_a_step(loop, other) for other in found)]

    def _main_loop(self, launches: Launches, first: int, stop: int) -> Loop | None:
        exact = list(_exact_loops(launches, first, stop))
        best = self._best_loop(launches, exact, first, stop)
        wanted = [loop for loop in exact if self._is_wanted(loop)]
        if wanted and (launches.plain or not best or not self._is_wanted(best)):
            return self._completed(max(wanted, key=lambda loop: loop.work), first, stop)
        return best

    def _best_loop(self, launches: Launches, exact: list[Loop], first: int, stop: int) -> Loop | None:
        loops = list(_marked_loops(launches, first, stop))
        if exact:
            repeats = _step_loop(exact)
            loops = [marked for marked in loops if _adds_to(marked, repeats)]
            # Markers that find more of the same steps replace the exact repeats.
            if not any(_same_scale(marked, repeats) for marked in loops):
                loops.append(self._completed(repeats, first, stop))
        return _step_loop(loops) if loops else None

    def _is_wanted(self, loop: Loop) -> bool:
        wanted = self._wanted
        return wanted is not None and abs(len(loop.example_rows) - wanted) <= _PERIOD_TOLERANCE * wanted

    def _completed(self, repeats: Loop, first: int, stop: int) -> Loop:
        own = starting_template(repeats, first, stop)
        # Ranks must cut their steps at the same launch, wherever the capture happens to start in each.
        shared = [known for known in self._templates if np.array_equal(np.sort(known), np.sort(own))]
        for template in [*shared, own]:
            turned = exact_repeats(repeats.launches, first, stop, template)
            if turned and len(turned) >= max(len(repeats) // 2, MIN_REPEATS - 1):
                repeats = turned
                break
        self._templates.append(repeats.template)
        return with_irregular_steps(repeats, first, stop)


def _exact_loops(launches: Launches, first: int, stop: int) -> Iterator[Loop]:
    low, high = launches.work_before[[first, stop]]
    quantiles = low + (high - low) * (np.arange(_PROBES) + 0.5) / _PROBES
    probes = np.searchsorted(launches.work_before, quantiles.astype(np.int64), "right") - 1
    tried = set()
    for probe in np.unique(probes).tolist():
        for template in repeats_near(launches.symbol[first:stop], probe - first):
            # Other probes find the same loop turned, so its contents identify it.
            contents = np.sort(template).tobytes()
            if contents not in tried:
                tried.add(contents)
                loop = _three_or_more(launches, first, stop, template)
                if loop and loop.work:
                    yield loop


def _three_or_more(launches: Launches, first: int, stop: int, template: Ints) -> Loop | None:
    loop = exact_repeats(launches, first, stop, template)
    # Three repeats hold only two of a template that starts in mid-step.
    if loop and len(loop) == MIN_REPEATS - 1:
        loop = exact_repeats(launches, first, stop, starting_template(loop, first, stop))
    return loop if loop and len(loop) >= MIN_REPEATS else None


def _marked_loops(launches: Launches, first: int, stop: int) -> Iterator[Loop]:
    """Loops whose steps vary, as on a token server or in a solver. Several launches still come once in each step."""
    symbols = launches.symbol[first:stop]
    counts = np.bincount(symbols)
    distinct_counts, sharing = np.unique(counts[counts > 1], return_counts=True)
    enough = np.where(distinct_counts < _MANY_MARKED_STEPS, _MARKERS_OF_FEW_STEPS, 2)
    for index in largest(sharing * (sharing >= enough), _MARKER_COUNTS_TRIED):
        alike = np.flatnonzero(counts == distinct_counts[index])[:_MARKERS_TRIED]
        places = sorted((np.flatnonzero(symbols == symbol) + first for symbol in alike), key=lambda found: found[0])
        markers = next((found for found in places if _marks_steps(found, places)), None)
        if markers is not None:
            loop = between_markers(launches, markers, first, stop)
            if loop.work and (len(loop) >= _MANY_MARKED_STEPS or _are_whole_passes(loop, first, stop)):
                yield loop


def _are_whole_passes(loop: Loop, first: int, stop: int) -> bool:
    """Whether a few steps are runs of one program, such as a warm-up and a measurement, and no coincidence."""
    launches = loop.launches
    if len(loop) < 2 or launches.plain or loop.partial.any():
        return False
    if loop.work < _WHOLE_PROGRAM_SHARE * launches.work(Intervals.of((first, stop)))[0]:
        return False
    last = np.arange(loop.steps.start[-1], loop.stop)
    work = launches.work(Intervals(last, last + 1))
    ran_before = np.isin(launches.symbol[last], launches.symbol[loop.first : loop.steps.end[0]])
    return work[ran_before].sum() >= _NEARLY_ALL * work.sum() > 0 and bool(launches.waits_in(loop.steps[:-1]).all())


def _marks_steps(markers: Ints, others: list[Ints]) -> bool:
    """Whether the markers are about evenly spaced, with one of some other launch between each two."""
    if of_usual_length(markers).mean() < _REGULAR_SHARE:
        return False
    between = (np.diff(np.searchsorted(other, markers)) for other in others if other is not markers)
    return any(np.mean(count == 1) >= _REGULAR_SHARE for count in between)


def _adds_to(marked: Loop, exact: Loop) -> bool:
    """Whether markers find a loop around the exact repeats, or many more steps of the same program."""
    if marked.period >= _SAME_SCALE * exact.period:
        return True
    # Steps of varying shape are now and then alike by chance, but seldom twice in a row.
    in_a_row = exact.steps.end[:-1] == exact.steps.start[1:]
    chained_work = exact.launches.work(exact.steps)[np.append(in_a_row, False) | np.append(False, in_a_row)].sum()
    return chained_work < _INNER_WORK_SHARE * marked.work and not _is_a_variant(exact, marked)


def _same_scale(loop: Loop, other: Loop) -> bool:
    return max(loop.period, other.period) < _SAME_SCALE * min(loop.period, other.period)


def _is_a_variant(exact: Loop, marked: Loop) -> bool:
    """Whether the repeats spend their time in kernels that the other marked steps never run."""
    launches = exact.launches
    # The template may start in mid-step, so the variant reaches up to a period further on each side.
    own_first, own_stop = max(exact.first - exact.period, 0), exact.stop + exact.period
    elsewhere = [launches.symbol[marked.first : own_first], launches.symbol[own_stop : marked.stop]]
    own = exact.example + np.flatnonzero(~np.isin(exact.template, np.concatenate(elsewhere)))
    step_work = launches.work(Intervals.of((exact.example, exact.example + exact.period)))[0]
    return bool(launches.work(Intervals(own, own + 1)).sum() >= _OWN_WORK_SHARE * step_work)


def _step_loop(loops: list[Loop]) -> Loop:
    most = max(loop.work for loop in loops)
    heavy = sorted((loop for loop in loops if loop.work >= _OUTER_WORK_SHARE * most), key=lambda loop: -loop.period)
    step = heavy[0]
    for inner in heavy[1:]:
        if _is_step_inside(inner, step):
            step = inner
    return step


def _is_step_inside(inner: Loop, outer: Loop) -> bool:
    """Whether the outer loop is only epochs, or an occasional extra, around the real steps."""
    repeats_inside = len(inner) / len(outer)
    if inner.work < _INNER_WORK_SHARE * outer.work or repeats_inside < MIN_REPEATS:
        return False
    if repeats_inside > MOST_LAYERS:
        return True
    few_epochs = repeats_inside > len(outer)
    return _looks_like_a_step(inner) and (few_epochs or inner.steps.total >= _NEARLY_ALL * outer.steps.total)


def _looks_like_a_step(loop: Loop) -> bool:
    """A step takes input from the host or returns a result, where a layer or a solver's sweep does neither."""
    return loop.period >= _BEYOND_A_LAYER or bool(loop.launches.activity.ops.crosses_link[loop.example_rows].any())


def _is_part_of_a_step(loop: Loop, other: Loop) -> bool:
    """Whether the loop is only some layers of a step that differs from the other loop's, as its first often does."""
    shorter = loop.stop - loop.first < other.period
    return shorter and np.isin(loop.template, other.template).mean() >= _NEARLY_ALL and not _looks_like_a_step(loop)


def _stands_alone(loop: Loop) -> bool:
    """Whether the loop is a program of its own, and not some layers of a pass that is too rare to be found."""
    launches = loop.launches
    if loop.work >= _WHOLE_PROGRAM_SHARE * launches.work_before[-1] or len(loop) > MOST_LAYERS:
        return True
    ending = Intervals.of((loop.stop - 1, min(loop.stop + _LAUNCHES_TO_WAIT, len(launches))))
    ends_the_run = loop.stop == len(launches) and launches.at_an_edge(ending)[0]
    return ends_the_run or _looks_like_a_step(loop) or bool(launches.waits_in(ending)[0])
