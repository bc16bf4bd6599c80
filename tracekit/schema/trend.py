"""The JSON of `tracekit trend`. Its keys are public."""

from typing import Literal

from tracekit.schema.diff import Moved
from tracekit.schema.fleet import Failure
from tracekit.schema.notices import Notice
from tracekit.schema.records import METHOD, Record

FigureKind = Literal["headline", "term", "class", "range"]


class TrendRun(Record):
    file: str
    start_epoch_ns: int | None
    labels: dict[str, str]


class Course(Record):
    """One figure over a history's runs. `values` and `fitted` have an entry for each run, null where it is unknown.

    `noise` is the standard deviation between runs, as a fraction. It is null with too few runs to look for changes.
    `outliers` are the files that stand far from both neighbours, which the fit ignores.
    """

    figure: str
    kind: FigureKind
    unit: str
    values: list[float | None]
    fitted: list[float | None]
    noise: float | None
    outliers: list[str]


class History(Record):
    """Runs that can be compared, oldest first. `unit_of_work` says in words how the units were found."""

    gpu: str | None
    unit: str
    unit_of_work: str
    in_steps: bool
    method: int
    runs: list[TrendRun]
    figures: list[Course]


class TrendChange(Record):
    """A `step` starts at `first_run`. A `drift` builds up from there to `last_run`. More is worse in every figure.

    `before` and `after` are fitted values, and `change` is a fraction of `before`, null where that is zero.
    `history` indexes `histories`. `cause` is the term that moved most, and `moved` is as in a diff.
    """

    figure: str
    first_run: str
    change: float | None
    shape: Literal["step", "drift"]
    last_run: str
    before: float
    after: float
    history: int
    cause: str | None
    moved: list[Moved]


class Trend(Record):
    """`histories` has the one with the latest run first. `skipped` lists the files that could not be used."""

    schema: int
    tracekit_version: str
    command: str
    simulated: bool
    changes: list[TrendChange]
    histories: list[History]
    skipped: list[Failure]
    warnings: list[Notice]
    kind: Literal["trend"] = "trend"
    method: int = METHOD
