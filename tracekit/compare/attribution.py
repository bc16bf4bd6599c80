"""Names the term that moved a headline figure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from statistics import mean

from tracekit.compare.cycle import middle_parts
from tracekit.compare.likeness import Runs, parts_split_differently
from tracekit.core.ratios import MOST
from tracekit.schema.diff import Cause, Diff
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import HOST_LABELS, Kind

# Under load these amplify any other slowdown, so they are the cause only when no work moved.
_WAITS = ("queue", "dwell")
# A queue near saturation can grow twenty times as much as the work that feeds it.
_LEAST_WORK_PER_WAIT = 0.05


def _moves(base: Runs, new: Runs, parts: Callable[[Summary], Mapping[str, float]]) -> dict[str, int]:
    """Each part's mean in the new runs, less its mean in the base."""
    moved: dict[str, float] = defaultdict(float)
    for side, sign in ((base, -1), (new, 1)):
        for run in side:
            for name, time in parts(run).items():
                moved[name] += sign * time / len(side)
    return {name: round(time) for name, time in moved.items()}


def _typical_terms(run: Summary) -> dict[str, float]:
    return middle_parts(run.series.latency_ns, run.series.terms_ns, 1)


def _tail_terms(run: Summary) -> dict[str, float]:
    tail = run.requests.groups.tail
    return {term: time / tail.count for term, time in tail.terms_ns.items()}


def _mean_terms(run: Summary) -> dict[str, float]:
    return {term: time / run.requests.count for term, time in run.requests.terms_ns.items()}


def _mean_cycle_parts(run: Summary) -> dict[str, float]:
    return {name: mean(times) for name, times in run.series.cycles.parts_ns.items()}


_TERMS_OF_FIGURE = {"latency_p95": _tail_terms, "latency_mean": _mean_terms, "cycle_mean": _mean_terms}


def find_cause(base: Runs, new: Runs, diff: Diff, figure: str) -> Cause | None:
    """None where the runs split their time differently, since any part might then seem to move."""
    if parts_split_differently([*base, *new]):
        return None
    sign = 1 if getattr(diff, figure).difference > 0 else -1
    terms = _moves(base, new, _TERMS_OF_FIGURE.get(figure, _typical_terms))
    if figure == "cycle":
        parts = {name: round(part.difference or 0) for name, part in diff.cycle_parts_ns.items()}
    elif figure == "cycle_mean":
        parts = _moves(base, new, _mean_cycle_parts)
    else:
        parts = terms

    term = max(parts, key=lambda name: sign * parts[name])
    if term in _WAITS:
        work = max((name for name in parts if name not in _WAITS), key=lambda name: sign * parts[name])
        if diff.terms_ns[work].counts and sign * parts[work] >= _LEAST_WORK_PER_WAIT * sign * parts[term]:
            term = work
    difference = parts[term]
    if term == "host":
        inside = max(HOST_LABELS, key=lambda name: sign * terms.get(name, 0))
        # A narrower name replaces a wider one when it holds most of the move.
        if sign * terms.get(inside, 0) >= MOST * sign * difference:
            term = inside
    moving = {name: time for name, time in parts.items() if time}
    return Cause(figure, term, difference, _detail(base, new, diff, term, sign), moving)


def _detail(base: Runs, new: Runs, diff: Diff, term: str, sign: int) -> str | None:
    """The one operation, range or call behind most of the term's move."""

    def named(run: Summary) -> dict[str, float]:
        times: Counter[str] = Counter()
        if term == "host":
            for site in run.host_sites:
                times[site.name or ""] += site.time_ns
        for share in run.requests.groups.all.details.get(term, ()):
            times["" if share.category in ("other", "reason") else share.name] += share.time_ns
        return {name: time / run.requests.count for name, time in times.items()}

    if term in Kind.labels():
        of_kind = (operation for operation in diff.operations if operation.kind == term)
        moved = {operation.name: round(operation.time_per_request_ns.difference or 0) for operation in of_kind}
    elif len({run.method for run in (*base, *new)}) == 1:
        moved = _moves(base, new, named)
    else:
        # Another method may give the same host time another name.
        return None
    name = max(moved, key=lambda name: sign * moved[name], default="")
    whole = sign * sum(moved.values())
    return name if name and whole > 0 and sign * moved[name] >= MOST * whole else None
