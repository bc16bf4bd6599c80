"""`study`: several runs held to one objective."""

from collections.abc import Iterator
from pathlib import Path

from tracekit.api.outputs import PathLike, Report
from tracekit.api.power import PowerResult
from tracekit.api.report import summary_of
from tracekit.compare.study.study import run_study
from tracekit.core.errors import UsageError
from tracekit.options.options import input_paths
from tracekit.options.study import Measurement, Plan
from tracekit.read.listing import is_summary_file
from tracekit.read.study import read_study
from tracekit.render.study import study_document
from tracekit.schema.study import Study
from tracekit.schema.summary import AnyRun


def study_inputs(plan: Plan) -> Iterator[Path]:
    yield plan.file
    for run in plan.runs:
        for measurement in (run.measurement, *run.trials.values()):
            yield from filter(None, [measurement.file, *input_paths(measurement.options)])


def report_study(plan: Plan) -> Report[Study]:
    measured: dict[Measurement, AnyRun] = {}

    def measure(measurement: Measurement) -> AnyRun:
        file, options = measurement.file, measurement.options
        if file and is_summary_file(file) and (options.power or options.request_log):
            raise UsageError(f"{plan.file}: logs cannot be added to the summary {file.name}. Give its capture.")
        if measurement not in measured:
            measured[measurement] = summary_of(file, options) if file else PowerResult(options).summary
        return measured[measurement]

    runs = {run.name: measure(run.measurement) for run in plan.runs}
    trials = {run.name: {name: measure(trial) for name, trial in run.trials.items()} for run in plan.runs}
    return Report(run_study(plan, runs, trials), study_document, list(study_inputs(plan)))


def study(path: PathLike) -> Report[Study]:
    """Holds the runs that a study file lists to its objective."""
    return report_study(load_plan(Path(path)))


def load_plan(path: Path) -> Plan:
    return read_study(path)
