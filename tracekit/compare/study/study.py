"""Puts a study together from its runs' summaries."""

import shlex
from collections.abc import Iterator, Mapping

from tracekit.compare.likeness import method_notices
from tracekit.compare.study import frontier
from tracekit.compare.study.adoption import adoption_record
from tracekit.compare.study.claims import assess
from tracekit.compare.study.offload import compare_paths
from tracekit.core.text import shareable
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
    "implausible_power",
    "damaged_records",
    "clock_offset",
)


def run_study(plan: Plan, runs: Mapping[str, AnyRun], trials: Mapping[str, Mapping[str, AnyRun]]) -> Study:
    """Both mappings go by the run's name."""
    candidates = [assess(planned, runs[planned.name], plan.objective) for planned in plan.runs]
    if all(isinstance(run.parameters.get(plan.vary or ""), int | float) for run in candidates):
        candidates.sort(key=lambda run: run.parameters[plan.vary or ""])
    offload = compare_paths(candidates, runs, plan)
    choice = criterion = None
    # Runs on different input sizes do different work, so none is the best.
    if not offload or len(offload.sizes) < 2:
        frontier.mark_frontier(candidates)
        choice, criterion = frontier.choose(candidates, plan)
    adopted = next((run for run in candidates if run.name == (plan.adopt or choice)), None)
    adoption = adoption_record(adopted, runs[adopted.name], trials[adopted.name], plan.objective) if adopted else None
    return Study(
        schema=SCHEMA,
        tracekit_version=VERSION,
        command=f"tracekit study {shlex.quote(shareable(plan.file))}",
        name=plan.name,
        simulated=plan.simulated or any(isinstance(run, Summary) and run.capture.simulated for run in runs.values()),
        vary=plan.vary,
        deadline_ns=plan.objective.deadline,
        ttft_deadline_ns=plan.objective.ttft_deadline,
        tpot_deadline_ns=plan.objective.tpot_deadline,
        goodput_per_s=plan.objective.goodput,
        choice=choice,
        chosen_by=criterion,
        runs=candidates,
        offload=offload,
        adoption=adoption,
        warnings=list(_warnings(candidates, runs)),
    )


def _warnings(candidates: list[StudyRun], runs: Mapping[str, AnyRun]) -> Iterator[Notice]:
    metered = [run for run in candidates if run.energy_boundary]
    if metered and not frontier.energy_compares(metered):
        yield Notice(
            "boundary_differs",
            "Energy is not compared, since the runs meter different things or leave out a processor. Log the host's "
            "power beside the GPU's, or the whole system's, and state it with boundary where a log does not.",
        )
    yield from method_notices(list(runs.values()))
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
        yield from (Notice(own.code, f"{name}: {own.message}") for own in run.warnings if own.code in _PASSED_ON)
