"""Follows one figure over the runs of a history, and finds where it changed."""

import itertools
import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Literal, NamedTuple

import numpy as np

from tracekit.compare.figures import FIGURES
from tracekit.compare.ledgers import Ledger, NamePath, wrappers
from tracekit.compare.trend.changepoints import LEAST_RUNS, Piece, fit_history
from tracekit.compare.trend.points import Point
from tracekit.schema.kernels import PATH_SEPARATOR
from tracekit.schema.trend import Course, FigureKind

# For each figure. A history has few headlines and many parts, and about 1% of flat histories may show any change.
_FALSE_ALARMS_OF_HEADLINE = 0.002
_FALSE_ALARMS_OF_PART = 0.0001
# A smaller change in a headline is not worth anyone's time, however sure it is.
_LEAST_CHANGE = 0.01
# A part matters when it holds, or moves by, this share of a unit's time.
_LEAST_SHARE_OF_UNIT = 0.02
_MOST_PARTS_OF_A_KIND = 6
# Where a slope begins or ends, the fitted pieces never meet exactly. A gap of this many times the noise is a step.
_LEAST_STEP_BESIDE_SLOPE = 2
_SIGNIFICANT_DIGITS = 6


class Shift(NamedTuple):
    """A change in one figure. `earlier` and `later` are the runs on each side of it, by their place in the history."""

    shape: Literal["step", "drift"]
    first: int
    last: int
    before: float
    after: float
    earlier: range
    later: range


class Followed(NamedTuple):
    course: Course
    shifts: list[Shift]


def follow_figures(points: Sequence[Point]) -> Iterator[Followed]:
    """The headlines first, then the terms, kernel classes and ranges that hold most time."""
    for name in dict.fromkeys(name for point in points for name in point.headlines):
        values = [point.headlines.get(name) for point in points]
        yield _follow(points, name, "headline", values, 0)
    ledgers = [point.ledgers for point in points if point.ledgers]
    if not ledgers:
        return
    least_ns = max(_LEAST_SHARE_OF_UNIT * median(run.unit_ns for run in ledgers), 1)
    kinds: dict[FigureKind, list[Ledger | None]] = {
        "term": [Ledger({(term,): time for term, time in point.terms.items()}) for point in points],
        "class": [run.classes for run in ledgers],
        "range": [run.ranges for run in ledgers],
    }
    for kind, of_each_run in kinds.items():
        for path in _leading(kind, of_each_run, least_ns):
            name = f"{path[0]}_mean" if kind == "term" else f"{kind} {PATH_SEPARATOR.join(path)}"
            yield _follow(points, name, kind, [_time_of(path, ledger) for ledger in of_each_run], least_ns)


def _leading(kind: FigureKind, ledgers: Sequence[Ledger | None], least_ns: float) -> list[NamePath]:
    """The parts to follow, largest first. Outer ranges are preferred, but a range around everything says nothing."""
    peaks: dict[NamePath, float] = {}
    for ledger in filter(None, ledgers):
        for path, time in ledger.times.items():
            if time > peaks.get(path, least_ns):
                peaks[path] = time
    around_all = wrappers(peaks) if kind == "range" else set()
    ranked = sorted(peaks.keys() - around_all, key=lambda path: (len(path), -peaks[path], path))
    chosen = ranked if kind == "term" else ranked[:_MOST_PARTS_OF_A_KIND]
    return sorted(chosen, key=lambda path: -peaks[path])


def _time_of(path: NamePath, ledger: Ledger | None) -> float | None:
    if ledger is None or (path not in ledger.times and ledger.unlisted_ns):
        return None
    return ledger.times.get(path, 0)


def _follow(
    points: Sequence[Point], name: str, kind: FigureKind, values: list[float | None], least_ns: float
) -> Followed:
    unit = FIGURES[name].unit if kind == "headline" else "ns"
    course = Course(name, kind, unit, list(map(_rounded, values)), [None] * len(values), None, [])
    known = [run for run, value in enumerate(values) if value is not None]
    if len(known) < LEAST_RUNS:
        return Followed(course, [])
    # Noise grows with a figure, so logarithms even it out. A part can be zero, so it is first lifted by `least_ns`.
    logarithms = np.log(np.maximum(np.array([values[run] for run in known], float), 0) + least_ns)
    fit = fit_history(logarithms, _FALSE_ALARMS_OF_HEADLINE if kind == "headline" else _FALSE_ALARMS_OF_PART)

    def level(logarithm: float) -> float:
        return max(round(math.exp(logarithm) - least_ns, _SIGNIFICANT_DIGITS), 0)

    course.noise = round(fit.noise, _SIGNIFICANT_DIGITS)
    course.outliers = [points[known[place]].run.file for place in fit.outliers]
    for piece in fit.pieces:
        inside = known[piece.first : piece.last + 1]
        for run, logarithm in zip(inside, np.linspace(piece.start_value, piece.end_value, len(inside)), strict=True):
            course.fitted[run] = _rounded(level(logarithm))
    placed = [piece._replace(first=known[piece.first], last=known[piece.last]) for piece in fit.pieces]
    shifts = [
        shift._replace(before=level(shift.before), after=level(shift.after)) for shift in _shifts(placed, fit.noise)
    ]
    return Followed(
        course,
        [shift for shift in shifts if abs(shift.after - shift.before) >= (least_ns or _LEAST_CHANGE * shift.before)],
    )


def _slopes(piece: Piece) -> bool:
    return piece.start_value != piece.end_value


def _shifts(pieces: Sequence[Piece], noise: float) -> Iterator[Shift]:
    """The drifts within pieces and the steps between them, with `before` and `after` still as logarithms."""
    for piece in filter(_slopes, pieces):
        runs = range(piece.first, piece.last + 1)
        quarter = len(runs) // 4
        yield Shift(
            "drift", piece.first, piece.last, piece.start_value, piece.end_value, runs[:quarter], runs[-quarter:]
        )
    for old, new in itertools.pairwise(pieces):
        is_kink = abs(new.start_value - old.end_value) < _LEAST_STEP_BESIDE_SLOPE * noise
        if not (is_kink and (_slopes(old) or _slopes(new))):
            earlier, later = range(old.first, old.last + 1), range(new.first, new.last + 1)
            yield Shift("step", new.first, new.first, old.end_value, new.start_value, earlier, later)


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
