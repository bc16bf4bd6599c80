"""Sets the runs of a study against each other, and chooses among those that pass."""

from collections.abc import Sequence
from typing import Any

from tracekit.options.study import Plan
from tracekit.schema.study import StudyRun

# The boundaries that take in all that a run on each path draws.
_WHOLE_BOUNDARIES = {"cpu": ("host", "gpu_and_host"), "gpu": ("gpu_and_host",)}
_WHOLE_ON_ANY_PATH = ("module", "system")


def energy_compares(runs: Sequence[StudyRun]) -> bool:
    """Across paths, the meters must cover both processors: a GPU's power leaves out the very work of a CPU run."""
    boundaries = {run.energy_boundary for run in runs}
    if len({run.path for run in runs}) < 2:
        # The first release said `gpu` where a log does not tell.
        return len(boundaries) == 1 or boundaries == {"gpu", "unknown"}
    if len(boundaries) == 1 and boundaries <= set(_WHOLE_ON_ANY_PATH):
        return True
    return all(run.energy_boundary in _WHOLE_BOUNDARIES[run.path] for run in runs)


def _scores(runs: Sequence[StudyRun], vary: str | None) -> dict[str, list[Any]]:
    """Each criterion that every run has, with a score for each run. Less is better."""
    metered_alike = energy_compares(runs)
    scores: dict[str, list[Any]] = {
        "joules_per_success": [run.joules_per_success if metered_alike else None for run in runs],
        "cost_per_million": [run.cost_per_million for run in runs],
        "smallest": [run.parameters.get(vary or "") for run in runs],
        "goodput": [None if run.goodput_per_s is None else -run.goodput_per_s for run in runs],
        "latency_p95": [run.latency_p95_ns for run in runs],
    }
    return {name: column for name, column in scores.items() if all(isinstance(value, int | float) for value in column)}


def _beats(ours: tuple[float, ...], theirs: tuple[float, ...]) -> bool:
    return ours != theirs and all(our <= their for our, their in zip(ours, theirs, strict=True))


def mark_frontier(runs: Sequence[StudyRun]) -> None:
    measured = [run for run in runs if run.goodput_per_s and run.latency_p95_ns]
    rows = list(zip(*_scores(measured, None).values(), strict=True))
    for run, row in zip(measured, rows, strict=True):
        run.on_frontier = not any(_beats(other, row) for other in rows)


def choose(runs: Sequence[StudyRun], plan: Plan) -> tuple[str | None, str | None]:
    """The choice, and its criterion: the one asked for, else the first that tells the passing runs apart."""
    passing = [run for run in runs if run.passes]
    scores = _scores(passing, plan.vary) if passing else {}
    telling = (name for name, column in scores.items() if len(set(column)) > 1)
    criterion = plan.choose or next(telling, next(iter(scores), None))
    if criterion not in scores:
        return None, criterion
    column = scores[criterion]
    return passing[column.index(min(column))].name, criterion
