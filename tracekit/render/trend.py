"""A trend as a document."""

from collections.abc import Iterator, Sequence

from tracekit.compare.figures import UNITS
from tracekit.compare.trend.changepoints import LEAST_RUNS
from tracekit.core.units import counted, percent, signed
from tracekit.render import moved
from tracekit.render.document import Document, Listing, Section, Statement
from tracekit.render.phrases import capitalized
from tracekit.render.trend_charts import figure_words, history_charts, run_name
from tracekit.schema.records import METHOD
from tracekit.schema.trend import Course, History, Trend, TrendChange
from tracekit.schema.vocabulary import word

# The first screen tells of the latest few changes. The table has them all.
_MOST_STATEMENTS = 5
_BRIEF_ROWS = 12
# Changes of several figures that start this close together are told as one.
_SAME_EVENT_RUNS = 2


def _course(history: History, change: TrendChange) -> Course:
    return next(course for course in history.figures if course.figure == change.figure)


def _place(history: History, file: str) -> int:
    return next(place for place, run in enumerate(history.runs) if run.file == file)


def _when(history: History, change: TrendChange) -> str:
    first, last = (run_name(history.runs[_place(history, file)]) for file in (change.first_run, change.last_run))
    return f"at {first}" if change.shape == "step" else f"between {first} and {last}"


def _amount(history: History, change: TrendChange) -> str:
    name = figure_words(history, _course(history, change))
    return f"{name} {'appears' if change.change is None else signed(change.change)}"


def _is_same_event(history: History, earlier: TrendChange, later: TrendChange) -> bool:
    apart = _place(history, later.first_run) - _place(history, earlier.first_run)
    return earlier.shape == later.shape and earlier.figure != later.figure and apart <= _SAME_EVENT_RUNS


def _events(history: History, changes: Sequence[TrendChange]) -> list[list[TrendChange]]:
    """Changes that come together, each group led by its foremost figure."""
    figures = [course.figure for course in history.figures]
    events: list[list[TrendChange]] = []
    for change in changes:
        if events and _is_same_event(history, events[-1][0], change):
            events[-1].append(change)
        else:
            events.append([change])
    return [sorted(event, key=lambda change: figures.index(change.figure)) for event in events]


def _event_statement(history: History, event: list[TrendChange]) -> Statement:
    lead, *others = event
    course = _course(history, lead)
    show = UNITS[course.unit].show
    if lead.shape == "step":
        headline = f"{_amount(history, lead)} {_when(history, lead)}"
        evidence = [f"It goes from {show(lead.before)} to {show(lead.after)}."]
    else:
        runs = _place(history, lead.last_run) - _place(history, lead.first_run) + 1
        headline = f"{_amount(history, lead)} over {counted(runs, 'run')}"
        evidence = [f"It drifts from {show(lead.before)} to {show(lead.after)}, {_when(history, lead)}."]
    if others:
        evidence.append(f"With it: {', '.join(_amount(history, change) for change in others)}.")
    if lead.cause:
        evidence.append(f"The part that moved most is {word(lead.cause)}.")
    if course.unit == "ns":
        evidence.append(moved.sentences(moved.explaining(lead.moved, lead.after - lead.before), 1))
    is_worse = lead.after > lead.before
    return Statement(
        "Worse" if is_worse else "Better",
        capitalized(headline),
        " ".join(filter(None, evidence)),
        "bad" if is_worse else "good",
    )


def _verdict(trend: Trend, events: int) -> Statement:
    history = trend.histories[0]
    runs = counted(sum(len(each.runs) for each in trend.histories), "run")
    searched = [course for each in trend.histories for course in each.figures if course.noise is not None]
    if not searched:
        reason = (
            f"Telling a change from noise takes {LEAST_RUNS} runs that can be compared. For two, use tracekit diff."
        )
        return Statement("Trend", f"Too few runs to tell, with {runs}", reason, "unsure")
    lead = history.figures[0] if history.figures else None
    latest = next((value for value in reversed(lead.fitted) if value), None) if lead else None
    evidence = ""
    if lead and latest and lead.noise:
        evidence = (
            f"The {figure_words(history, lead)} is now {UNITS[lead.unit].show(latest)}, and varies by "
            f"{percent(lead.noise)} from run to run."
        )
    headline = f"{counted(events, 'change')} in {runs}" if events else f"No change in {runs}"
    return Statement("Trend", headline, evidence, None if events else "good")


def _latest_run(history: History) -> Iterator[Statement]:
    """The newest run has no successor yet, so a jump in it can be a change or chance."""
    run = history.runs[-1]
    for course in history.figures:
        usual = next((value for value in reversed(course.fitted) if value), None)
        if course.kind == "headline" and run.file in course.outliers and usual and (value := course.values[-1]):
            headline = f"{run_name(run)} stands out: {figure_words(history, course)} {signed(value / usual - 1)}"
            yield Statement("Latest run", headline, "The next run will show whether that lasts.", "unsure")
            return


def _changes(trend: Trend) -> Listing:
    rows = []
    for change in trend.changes:
        history = trend.histories[change.history]
        course = _course(history, change)
        before, after = map(UNITS[course.unit].show, (change.before, change.after))
        rows.append(
            [
                figure_words(history, course),
                f"{'jumps' if change.shape == 'step' else 'drifts'} {_when(history, change)}",
                before,
                after,
                signed(change.change),
            ]
        )
    return Listing(["figure", "when", ">before", ">after", ">change"], rows)


def _described(history: History) -> str:
    models = dict.fromkeys((history.gpu or "unnamed").split(" + "))
    gpu = "" if "unnamed" in models else f" on {' and '.join(models)}"
    older = "" if history.method == METHOD else ", saved by another version of tracekit"
    return f"{counted(len(history.runs), 'run')}{gpu}{older}. The unit of work is {history.unit_of_work}."


def _history_section(trend: Trend, number: int) -> Section:
    history = trend.histories[number]
    odd = list(
        dict.fromkeys(file for course in history.figures if course.kind == "headline" for file in course.outliers)
    )
    legend = "Each dot is a run, oldest first, and each line is the fitted level."
    return Section(
        f"History {number + 1}" if len(trend.histories) > 1 else "History",
        f"{_described(history)} {legend}" if len(trend.histories) > 1 else legend,
        lines=[("Outliers", f"These stand alone, and the fit ignores them: {', '.join(odd)}.")] if odd else [],
        charts=list(history_charts(history)),
    )


def trend_document(trend: Trend) -> Document:
    events = [
        (history, event)
        for number, history in enumerate(trend.histories)
        for event in reversed(_events(history, [change for change in trend.changes if change.history == number]))
    ]
    told = [_event_statement(history, event) for history, event in events]
    explained = [
        moved.listing(lead.moved, history.unit, f"what moved {_when(history, lead)}")
        for history, (lead, *_) in events[:_MOST_STATEMENTS]
    ]
    skipped = Listing(["skipped", "why"], [[failure.file, failure.message] for failure in trend.skipped])
    return Document(
        "Trend",
        trend.command,
        [_verdict(trend, len(told)), *_latest_run(trend.histories[0]), *told[:_MOST_STATEMENTS]],
        [
            Section("Changes", listings=[_changes(trend)], brief_rows=_BRIEF_ROWS),
            *(_history_section(trend, number) for number in range(len(trend.histories))),
            Section(
                "What moved",
                "A range holds kernels, and so does a class: do not add the rows.",
                listings=explained,
                brief_rows=0,
            ),
            Section("Skipped files", listings=[skipped], brief_rows=_BRIEF_ROWS),
        ],
        trend.warnings,
        "simulated" if trend.simulated else None,
        about=list(map(_described, trend.histories)),
    )
