"""Names the term that moved a headline figure."""

from collections import Counter
from collections.abc import Callable, Mapping
from statistics import mean

from tracekit.compare.cycle import middle_parts
from tracekit.compare.likeness import Runs
from tracekit.schema.diff import Cause, Diff
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import HOST_LABELS, Kind

# Under load these amplify any other slowdown, so they are the cause only when nothing else moved.
_WAITS = ("queue", "dwell")


def _moves(base: Runs, new: Runs, parts: Callable[[Summary], Mapping[str, float]]) -> dict[str, int]:
    moved: dict[str, float] = {}
    for side, sign in ((base, -1), (new, 1)):
        for run in side:
            for name, time in parts(run).items():
                moved[name] = moved.get(name, 0) + sign * time / len(side)
    return {name: round(time) for name, time in moved.items()}


def _typical_terms(run: Summary) -> dict[str, float]:
    return middle_parts(run.series.latency_ns, run.series.terms_ns, 1)


def _tail_terms(run: Summary) -> dict[str, float]:
    tail = run.requests.groups.tail
    return {term: time / tail.count for term, time in tail.terms_ns.items()}


def _mean_terms(run: Summary) -> dict[str, float]:
    return {term: time / run.requests.count for term, time in run.requests.terms_ns.items()}


def find_cause(base: Runs, new: Runs, diff: Diff, figure: str) -> Cause:
    headline = getattr(diff, figure)
    sign = 1 if headline.difference > 0 else -1
    of_figure = {"latency_p95": _tail_terms, "latency_mean": _mean_terms, "cycle_mean": _mean_terms}
    moved = terms = _moves(base, new, of_figure.get(figure, _typical_terms))
    if figure == "cycle_mean":
        moved = _moves(base, new, lambda run: {name: mean(one) for name, one in run.series.cycles.parts_ns.items()})
    if figure == "cycle":
        moved = {name: round(part.difference or 0) for name, part in diff.cycle_parts_ns.items()}
    term = max(moved, key=lambda name: sign * moved[name])
    if term in _WAITS:
        work = max((name for name in moved if name not in _WAITS), key=lambda name: sign * moved[name])
        term = work if diff.terms_ns[work].counts and 20 * sign * moved[work] >= sign * moved[term] else term
    difference = moved[term]
    if term == "host":
        inside = max(HOST_LABELS, key=lambda name: sign * terms[name])
        term = inside if 2 * sign * terms[inside] >= sign * difference else term
    parts = {name: time for name, time in moved.items() if time}
    return Cause(figure, term, difference, _detail(base, new, diff, term, sign), parts)


def _detail(base: Runs, new: Runs, diff: Diff, term: str, sign: int) -> str | None:
    """The one operation, range or call behind at least half of the term's move."""

    def named(run: Summary) -> dict[str, float]:
        times: Counter[str] = Counter()
        if term == "host":
            times.update({site.name or "": site.time_ns for site in run.host_sites})
        for share in run.requests.groups.all.details.get(term, ()):
            times["" if share.category in ("other", "reason") else share.name] += share.time_ns
        return {name: time / run.requests.count for name, time in times.items()}

    moved = _moves(base, new, named)
    if term in Kind.labels():
        moved = {
            one.name: round(one.time_per_request_ns.difference or 0) for one in diff.operations if one.kind == term
        }
    name = max(moved, key=lambda name: sign * moved[name], default="")
    return name if name and 2 * sign * moved[name] >= sign * sum(moved.values()) > 0 else None
