"""Holds a run to budgets, and to a baseline. The records are the JSON of `tracekit check`."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from tracekit.compare import likeness
from tracekit.compare.budgets import Budget, Budgets
from tracekit.compare.diff import diff_runs
from tracekit.compare.figures import DEPEND_ON_DEADLINE, FIGURES, count_of, tally_of
from tracekit.core.units import counted, duration, percent
from tracekit.core.version import VERSION
from tracekit.options.gate import Gate
from tracekit.schema.check import Check, Line, Status
from tracekit.schema.diff import Change, Diff
from tracekit.schema.findings import LEAST_REQUESTS_OF_RULE
from tracekit.schema.records import SCHEMA
from tracekit.schema.summary import AnyRun, Summary

_HIDDEN_BY_GRAPHS = ("launch_bound", "small_grid", "exposed_communication")
_STATUS_OF_DIFF: dict[str, Status] = {"regression": "broken", "inconclusive": "undecided"}


class _Undecided(Exception):
    pass


def worst(statuses: Sequence[Status]) -> Status:
    return "broken" if "broken" in statuses else "undecided" if "undecided" in statuses else "met"


def check_run(
    file: str, run: AnyRun, baseline: Sequence[AnyRun], budgets: Budgets, gate: Gate, deadline: int | None, command: str
) -> Check:
    captures = [one for one in baseline if isinstance(one, Summary)]
    diff = None
    if isinstance(run, Summary) and captures and len(captures) == len(baseline):
        diff = diff_runs(captures, [run], gate, command)
    judge = _Judge(run, baseline, diff, deadline)
    lines = [*map(judge.limit, budgets.limits), *map(judge.forbidden, budgets.forbidden)]
    # Relative budgets say what may change. Without any, or with a threshold, the gate of `diff` says it.
    if baseline and (gate.threshold is not None or not any(one.relative for one in budgets.limits)):
        lines.append(_gate(diff))
    return Check(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=command,
        file=file,
        simulated=isinstance(run, Summary) and run.capture.simulated,
        verdict=worst([line.status for line in lines]),
        budgets=lines,
        diff=diff,
        warnings=[*run.warnings, *(one for one in (diff.warnings if diff else ()) if one.code != "low_ownership")],
    )


def _gate(diff: Diff | None) -> Line:
    if diff is None:
        return Line("baseline", "undecided", "Only captures can be diffed. For logs, set relative budgets.")
    return Line("baseline", _STATUS_OF_DIFF.get(diff.verdict, "met"), " ".join(diff.reasons) or diff.verdict)


@dataclass(frozen=True)
class _Judge:
    run: AnyRun
    baseline: Sequence[AnyRun]
    diff: Diff | None
    deadline: int | None

    def limit(self, budget: Budget) -> Line:
        line = Line(budget.figure, "undecided", "", budget.group, budget.side, FIGURES[budget.figure].unit)
        line.allowed_change, line.limit = (budget.limit, None) if budget.relative else (None, budget.limit)
        try:
            line.value = self._read(self.run, budget, "This run")
            if budget.relative:
                line.base = self._base(budget)
                line.limit = line.base * (1 + budget.limit)
        except _Undecided as reason:
            line.note = str(reason)
            return line
        assert line.limit is not None
        worse = 1 if budget.side == "max" else -1
        line.status = "broken" if worse * (line.value - line.limit) > 1e-9 * line.limit else "met"
        change = self._change(budget)
        if line.status == "broken" and change and change.could_be_noise and worse * budget.limit >= 0:
            line.status, line.note = "undecided", "Noise could explain the change. Record for longer, or give repeats."
        return line

    def _read(self, run: AnyRun, budget: Budget, whose: str) -> float:
        figure = FIGURES[budget.figure]
        if isinstance(run, Summary) and (failure := likeness.why_failed(run)):
            raise _Undecided(failure)
        if budget.group and not tally_of(run, budget.group):
            listed = ", ".join(run.outcomes.classes) if run.outcomes else ""
            raise _Undecided(f"{whose} lists no class {budget.group!r}. It has {listed or 'none'}.")
        wanted = self.deadline or self.run.deadline_ns
        if budget.figure in DEPEND_ON_DEADLINE and run.deadline_ns != wanted:
            raise _Undecided(f"{whose} was not summarised with the deadline {duration(wanted)}. Save it again.")
        value, count = figure.read(run, budget.group), count_of(run, budget.group)
        if value is None:
            raise _Undecided(f"{whose} does not give it. It needs {figure.needs}.")
        if count < figure.least_requests:
            raise _Undecided(f"{whose} has {counted(count, 'request')}, and this needs {figure.least_requests}.")
        return value

    def _base(self, budget: Budget) -> float:
        if not self.baseline:
            raise _Undecided("A relative budget needs --baseline.")
        runs = [self.run, *self.baseline]
        for obstacle in likeness.obstacles([run for run in runs if isinstance(run, Summary)]):
            raise _Undecided(obstacle)
        if FIGURES[budget.figure].unit in ("j", "w") and len({run.energy.boundary for run in runs if run.energy}) > 1:
            raise _Undecided("The runs measure power at different boundaries.")
        return mean(self._read(run, budget, "The baseline") for run in self.baseline)

    def _change(self, budget: Budget) -> Change | None:
        """The same figure in the diff, which knows its noise."""
        if not self.diff or budget.group or not budget.relative:
            return None
        name = {"joules_per_success": "energy_per_success_j", "rate": "cycle"}.get(budget.figure, budget.figure)
        return self.diff.terms_ns.get(name.removesuffix("_mean")) or getattr(self.diff, name, None)

    def forbidden(self, rule: str) -> Line:
        run, name = self.run, f"forbid {rule}"
        if not isinstance(run, Summary) or not run.devices:
            return Line(name, "undecided", "Findings need a capture with device work.")
        if found := next((one for one in run.findings if one.rule == rule), None):
            cost = "" if found.improves == "reliability" else f" (up to {percent(found.gain_share)})"
            return Line(name, "broken", f"{found.title}{cost}. {found.fix}")
        if rule in _HIDDEN_BY_GRAPHS and any(one.code == "opaque_graphs" for one in run.warnings):
            return Line(name, "undecided", "Graphs hide the kernels. Record with --cuda-graph-trace=node.")
        if rule == "memory_growth" and not run.capture.counts.memory_events:
            return Line(name, "undecided", "Record with --cuda-memory-usage=true.")
        if run.requests.count < (least := LEAST_REQUESTS_OF_RULE.get(rule, 0)):
            return Line(
                name, "undecided", f"This run has {counted(run.requests.count, 'request')}, and this needs {least}."
            )
        return Line(name, "met", "Present, but worth under 1%." * any(one.rule == rule for one in run.minor_findings))
