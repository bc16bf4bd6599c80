"""Holds a run to budgets, and to a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from tracekit.compare import likeness
from tracekit.compare.budgets import Budget, Budgets
from tracekit.compare.diff import diff_runs
from tracekit.compare.figures import DEPEND_ON_DEADLINE, FIGURES, Deadlines, comes_from_logs, count_of, tally_of
from tracekit.compare.named_times import NAMED_TIMES, Reading, Undecided
from tracekit.compare.trust import why_failed, why_kernels_are_hidden, why_untrusted, with_remedy
from tracekit.core.units import counted, percent
from tracekit.core.version import VERSION
from tracekit.options.gate import Gate
from tracekit.schema.check import Check, Line, Status
from tracekit.schema.diff import Change, Diff
from tracekit.schema.findings import LEAST_REQUESTS_OF_RULE
from tracekit.schema.records import SCHEMA
from tracekit.schema.summary import AnyRun, Summary
from tracekit.trace.recorder import Topic

# These rules look at single kernels, which a whole-graph launch hides.
_HIDDEN_BY_GRAPHS = (
    "launch_bound",
    "small_grid",
    "exposed_communication",
    "full_precision",
    "layout_conversion",
    "unfused_elementwise",
    "unfused_attention",
    "dominant_kernel",
)
# The method that first had each rule. An older summary lacks the finding whatever the program did.
_FIRST_METHOD_OF_RULE = dict.fromkeys(
    ("full_precision", "layout_conversion", "unfused_elementwise", "unfused_attention", "dominant_kernel"), 2
)
_STATUS_OF_DIFF: dict[str, Status] = {"regression": "broken", "inconclusive": "undecided"}
# A value that equals its limit must not break it through rounding.
_ROUNDING_SHARE = 1e-9


def worst(statuses: Sequence[Status]) -> Status:
    return "broken" if "broken" in statuses else "undecided" if "undecided" in statuses else "met"


def check_run(
    file: str, run: AnyRun, baseline: Sequence[AnyRun], budgets: Budgets, gate: Gate, deadlines: Deadlines, command: str
) -> Check:
    captures = [base for base in baseline if isinstance(base, Summary)]
    diff = None
    if isinstance(run, Summary) and captures and len(captures) == len(baseline):
        diff = diff_runs(captures, [run], gate, command)
    wanted = Deadlines(*(given or saved for given, saved in zip(deadlines, Deadlines.of(run), strict=True)))
    judge = _Judge(run, baseline, diff, wanted)
    lines = [*map(judge.limit, budgets.limits), *(_forbidden(run, rule) for rule in budgets.forbidden)]
    # Relative budgets say what may change. Without any, or with a threshold, the gate of `diff` says it.
    if baseline and (gate.threshold is not None or not any(budget.relative for budget in budgets.limits)):
        lines.append(_gate(diff))
    compared = diff.warnings if diff else likeness.method_notices([run, *baseline])
    # The diff repeats the run's own warnings, under its file's name.
    repeated = {f"{run.capture.file}: {own.message}" for own in run.warnings} if isinstance(run, Summary) else set()
    return Check(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=command,
        file=file,
        simulated=isinstance(run, Summary) and run.capture.simulated,
        verdict=worst([line.status for line in lines]),
        budgets=lines,
        diff=diff,
        warnings=[*run.warnings, *(warning for warning in compared if warning.message not in repeated)],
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
    deadlines: Deadlines

    def limit(self, budget: Budget) -> Line:
        line = Line(budget.figure, "undecided", "", budget.group, budget.side, budget.unit)
        if budget.relative:
            line.allowed_change = budget.limit
        else:
            line.limit = budget.limit
        try:
            reading = self._read(self.run, budget, "This run")
            line.value = reading.value
            if budget.relative:
                line.base = self._base(budget, reading)
                line.limit = line.base * (1 + budget.limit)
            assert line.limit is not None
            line.status = self._status(budget, reading.value, line.limit)
            line.note = reading.note
        except Undecided as reason:
            line.note = str(reason)
        return line

    def _status(self, budget: Budget, value: float, limit: float) -> Status:
        worse = 1 if budget.side == "max" else -1
        if worse * (value - limit) <= _ROUNDING_SHARE * limit:
            return "met"
        change = self._change(budget)
        if change and change.could_be_noise and worse * budget.limit >= 0:
            raise Undecided("Noise could explain the change. Record for longer, or give repeats.")
        return "broken"

    def _read(self, run: AnyRun, budget: Budget, whose: str) -> Reading:
        named = budget.figure in NAMED_TIMES
        if isinstance(run, Summary):
            from_logs = not named and comes_from_logs(budget.figure, run)
            if reason := why_failed(run) or (None if from_logs else why_untrusted(run)):
                raise Undecided(reason)
        if not named:
            return Reading(self._read_figure(run, budget, whose))
        if not isinstance(run, Summary) or not run.requests.count:
            raise Undecided(f"{whose} does not give it. It needs a capture with a whole unit of work.")
        return NAMED_TIMES[budget.figure](run, budget.group or "", whose)

    def _read_figure(self, run: AnyRun, budget: Budget, whose: str) -> float:
        figure = FIGURES[budget.figure]
        if budget.group and not tally_of(run, budget.group):
            listed = ", ".join(run.outcomes.classes) if run.outcomes else ""
            raise Undecided(f"{whose} lists no class {budget.group!r}. It has {listed or 'none'}.")
        if budget.figure in DEPEND_ON_DEADLINE and Deadlines.of(run) != self.deadlines:
            raise Undecided(f"{whose} has other deadlines. Save it again with {self.deadlines.flags() or 'none'}.")
        value = figure.read(run, budget.group)
        if value is None:
            raise Undecided(f"{whose} does not give it. It needs {figure.needs}.")
        if (count := count_of(run, budget.group)) < figure.least_requests:
            raise Undecided(f"{whose} has {counted(count, 'request')}, and this needs {figure.least_requests}.")
        return value

    def _base(self, budget: Budget, own: Reading) -> float:
        if not self.baseline:
            raise Undecided("A relative budget needs --baseline.")
        runs = [self.run, *self.baseline]
        captures = [run for run in runs if isinstance(run, Summary)]
        for obstacle in likeness.obstacles(captures):
            raise Undecided(obstacle)
        if budget.unit in ("j", "w") and len(likeness.energy_boundaries(runs)) > 1:
            raise Undecided("The runs measure power at different boundaries.")
        if _term_of(budget) in likeness.parts_split_differently(captures):
            raise Undecided("The baseline splits its time into terms in another way. Save it again.")
        readings = [self._read(run, budget, "The baseline") for run in self.baseline]
        if any(reading.note != own.note for reading in readings):
            raise Undecided("The range launches kernels in only one of this run and the baseline.")
        return mean(reading.value for reading in readings)

    def _change(self, budget: Budget) -> Change | None:
        """The same figure in the diff, which knows its noise."""
        if not self.diff or budget.group or not budget.relative:
            return None
        name = {"joules_per_success": "energy_per_success_j", "rate": "cycle"}.get(budget.figure, budget.figure)
        return self.diff.terms_ns.get(name.removesuffix("_mean")) or getattr(self.diff, name, None)


def _term_of(budget: Budget) -> str | None:
    term, _, ending = budget.figure.rpartition("_")
    return term if ending in ("mean", "share") else None


def _forbidden(run: AnyRun, rule: str) -> Line:
    name = f"forbid {rule}"
    if not isinstance(run, Summary) or not run.devices:
        return Line(name, "undecided", "Findings need a capture with GPU work.")
    if reason := why_untrusted(run):
        return Line(name, "undecided", reason)
    if found := next((finding for finding in run.findings if finding.rule == rule), None):
        cost = "" if found.improves == "reliability" else f" (up to {percent(found.gain_share)})"
        return Line(name, "broken", f"{found.title}{cost}. {found.fix}")
    if reason := _why_rule_is_blind(run, rule):
        return Line(name, "undecided", reason)
    is_minor = any(finding.rule == rule for finding in run.minor_findings)
    return Line(name, "met", "Present, but worth under 1%." if is_minor else "")


def _why_rule_is_blind(run: Summary, rule: str) -> str | None:
    """Why a rule's silence proves nothing."""
    if run.method < _FIRST_METHOD_OF_RULE.get(rule, 1):
        return "The tracekit that saved this summary had no such rule. Save it again."
    if rule in _HIDDEN_BY_GRAPHS and (reason := why_kernels_are_hidden(run)):
        return reason
    if rule == "memory_growth" and not run.capture.counts.memory_events:
        return with_remedy("The capture has no allocations.", run, Topic.MEMORY_EVENTS)
    if run.requests.count < (least := LEAST_REQUESTS_OF_RULE.get(rule, 0)):
        return f"This run has {counted(run.requests.count, run.requests.unit)}, and this needs {least}."
    return None
