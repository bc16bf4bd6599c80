"""Puts a trend together from many runs' summaries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean

from tracekit.compare import gating, likeness
from tracekit.compare.moved import what_moved
from tracekit.compare.trend.courses import Followed, Shift, follow_figures
from tracekit.compare.trend.points import Group, Point, why_unusable
from tracekit.core.units import counted
from tracekit.core.version import VERSION
from tracekit.schema.fleet import Failure
from tracekit.schema.notices import Notice
from tracekit.schema.records import SCHEMA
from tracekit.schema.summary import AnyRun, Summary
from tracekit.schema.trend import Course, History, Trend, TrendChange

# What moved is read from this many runs on each side: enough to even out noise, and too few to take in other changes.
_NEIGHBOURS = 10
# Noise can place one step this many runs apart in two figures.
_SAME_PLACE_RUNS = 2


def find_trend(runs: Iterable[tuple[str, AnyRun | str]], command: str) -> Trend:
    """Takes each file's name with its summary, or with the reason why it could not be read."""
    groups: list[Group] = []
    skipped = []
    simulated = False
    for place, (name, run) in enumerate(runs):
        if isinstance(run, str):
            skipped.append(Failure(name, run))
        elif reason := why_unusable(run):
            skipped.append(Failure(name, reason))
        else:
            _group_of(run, groups).add(name, place, run)
            simulated |= isinstance(run, Summary) and run.capture.simulated
    _put_in_order(groups)
    histories = []
    changes: list[TrendChange] = []
    for number, group in enumerate(groups):
        followed = list(follow_figures(group.points))
        histories.append(_history(group, [figure.course for figure in followed]))
        changes += _changes(group.points, followed, number)
    return Trend(SCHEMA, VERSION, command, simulated, changes, histories, skipped, list(_warnings(histories)))


def _group_of(run: AnyRun, groups: list[Group]) -> Group:
    for group in reversed(groups):
        if group.fits(run):
            return group
    groups.append(Group(run))
    return groups[-1]


def _put_in_order(groups: list[Group]) -> None:
    """Sorts runs by start time if all have one, and otherwise as given. The group with the latest run comes first."""

    def order(points: Iterable[Point]) -> Callable[[Point], tuple[int, int]]:
        if all(point.run.start_epoch_ns for point in points):
            return lambda point: (point.run.start_epoch_ns or 0, point.place)
        return lambda point: (0, point.place)

    for group in groups:
        group.points.sort(key=order(group.points))
    latest = order(group.points[-1] for group in groups)
    groups.sort(key=lambda group: latest(group.points[-1]), reverse=True)


def _history(group: Group, figures: list[Course]) -> History:
    example = group.example
    runs = [point.run for point in group.points]
    if not isinstance(example, Summary):
        return History(None, "request", "logged requests", False, example.method, runs, figures)
    return History(
        gpu=likeness.gpus_of(example),
        unit=example.requests.unit,
        unit_of_work=likeness.unit_of(example),
        in_steps=gating.in_steps(example),
        method=example.method,
        runs=runs,
        figures=figures,
    )


def _changes(points: Sequence[Point], followed: Sequence[Followed], history: int) -> Iterator[TrendChange]:
    """The changes, by their first run. A part is listed only where nothing listed before it changed with it."""
    listed: list[tuple[Course, Shift]] = []
    for course, shifts in followed:
        for shift in shifts:
            if course.kind == "headline" or not any(_together(shift, other) for _, other in listed):
                listed.append((course, shift))
    for course, shift in sorted(listed, key=lambda pair: pair[1].first):
        earlier, later = (
            [points[run] for run in runs if points[run].run.file not in course.outliers] or [points[runs[0]]]
            for runs in (shift.earlier[-_NEIGHBOURS:], shift.later[:_NEIGHBOURS])
        )
        before, after = ([point.ledgers for point in side if point.ledgers] for side in (earlier, later))
        yield TrendChange(
            figure=course.figure,
            first_run=points[shift.first].run.file,
            change=round(shift.after / shift.before - 1, 6) if shift.before else None,
            shape=shift.shape,
            last_run=points[shift.last].run.file,
            before=shift.before,
            after=shift.after,
            history=history,
            cause=_cause(earlier, later, shift) if course.kind == "headline" and course.unit == "ns" else None,
            moved=what_moved(before, after) if before and after else [],
        )


def _together(shift: Shift, other: Shift) -> bool:
    return shift.first <= other.last + _SAME_PLACE_RUNS and other.first <= shift.last + _SAME_PLACE_RUNS


def _cause(earlier: Sequence[Point], later: Sequence[Point], shift: Shift) -> str | None:
    """The term that moved most in the headline's direction."""

    def move(term: str) -> float:
        before, after = (fmean([point.terms.get(term, 0) for point in side]) for side in (earlier, later))
        return (after - before) * (shift.after - shift.before)

    term = max(dict.fromkeys(term for point in (*earlier, *later) for term in point.terms), key=move, default=None)
    return term if term and move(term) > 0 else None


def _warnings(histories: Sequence[History]) -> Iterator[Notice]:
    if len(histories) < 2:
        return
    facts = {"GPU": "gpu", "unit of work": "unit_of_work", "version of tracekit's method": "method"}
    differing = [what for what, key in facts.items() if len({getattr(history, key) for history in histories}) > 1]
    yield Notice(
        "runs_kept_apart",
        f"The runs differ in their {' and '.join(differing) or 'deadlines or energy boundary'}, so they are kept in "
        f"{counted(len(histories), 'history')}. A change from one history to another is not looked for.",
    )
