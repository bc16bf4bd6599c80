"""Puts a study together from its runs' summaries."""

import shlex
from collections.abc import Iterator, Mapping

from tracekit.compare.study import frontier
from tracekit.compare.study.adoption import adoption_record
from tracekit.compare.study.offload import compare_paths
from tracekit.core.version import VERSION
from tracekit.options.study import Plan
from tracekit.schema.notices import Notice
from tracekit.schema.records import SCHEMA
from tracekit.schema.study import Study, StudyRun
from tracekit.schema.summary import AnyRun, Summary

_PASSED_ON = (
    "low_ownership",
    "ranges_do_not_launch",
    "stuck_sensor",
    "assumed_clock",
    "power_covers_part",
    "not_settled",
)


def run_study(plan: Plan, runs: Mapping[str, AnyRun], trials: Mapping[str, Mapping[str, AnyRun]]) -> Study:
    """Both mappings go by the run's name."""
    candidates = [frontier.assess(planned, runs[planned.name], plan.objective) for planned in plan.runs]
    if all(isinstance(one.parameters.get(plan.vary or ""), int | float) for one in candidates):
        candidates.sort(key=lambda one: one.parameters[plan.vary or ""])
    offload = compare_paths(candidates, runs, plan)
    choice, by = None, None
    # Runs on different input sizes do different work, so none is the best.
    if not offload or len(offload.sizes) < 2:
        frontier.mark_frontier(candidates)
        choice, by = frontier.choose(candidates, plan)
    adopted = next((one for one in candidates if one.name == (plan.adopt or choice)), None)
    return Study(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=f"tracekit study {shlex.quote(str(plan.file))}",
        name=plan.name,
        simulated=plan.simulated or any(isinstance(run, Summary) and run.capture.simulated for run in runs.values()),
        vary=plan.vary,
        deadline_ns=plan.objective.deadline,
        goodput_per_s=plan.objective.goodput,
        choice=choice,
        chosen_by=by,
        runs=candidates,
        offload=offload,
        adoption=adoption_record(adopted, runs[adopted.name], trials[adopted.name], plan.objective)
        if adopted
        else None,
        warnings=list(_warnings(candidates, runs)),
    )


def _warnings(candidates: list[StudyRun], runs: Mapping[str, AnyRun]) -> Iterator[Notice]:
    metered = [one for one in candidates if one.energy_boundary]
    if metered and not frontier.energy_compares(metered):
        yield Notice(
            "boundary_differs",
            "Energy does not compare: the runs' boundaries differ, or leave out the CPU. Meter the whole system.",
        )
    if len({run.requests.unit if isinstance(run, Summary) else "request" for run in runs.values()}) > 1:
        yield Notice(
            "units_differ", "Some runs count requests, and others batches or steps. Give each the same unit of work."
        )
    elif any(isinstance(run, Summary) and run.requests.unit != "request" for run in runs.values()):
        yield Notice(
            "unit_is_not_a_request",
            "Figures are per batch or step, so batches of different sizes do not compare. Give request logs.",
        )
    for name, run in runs.items():
        yield from (Notice(one.code, f"{name}: {one.message}") for one in run.warnings if one.code in _PASSED_ON)
