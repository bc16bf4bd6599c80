"""`roofline`, `model` and `study`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Unpack

from tracekit.align.alignment import align
from tracekit.analysis import paper
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.roofline.report import roofline_summary
from tracekit.api.outputs import PathLike, Report
from tracekit.api.results import PowerResult, read_profiles
from tracekit.api.runs import options_of, summary_of
from tracekit.compare.study.study import run_study
from tracekit.core.errors import UsageError
from tracekit.options.fields import unknown
from tracekit.options.options import Keywords, Options, input_paths
from tracekit.options.study import Measurement, Plan
from tracekit.read.listing import is_summary_file
from tracekit.read.nsys.capture import read_capture
from tracekit.read.study import read_study
from tracekit.render import model as documents
from tracekit.render.roofline import recording_hint, roofline_document
from tracekit.render.study import study_document
from tracekit.schema.roofline import RooflineSummary
from tracekit.schema.study import Study
from tracekit.schema.summary import AnyRun

_MODELS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "pipeline": (paper.model_pipeline, documents.pipeline_document),
    "roofline": (paper.model_roofline, documents.roofline_model_document),
    "tokens": (paper.model_tokens, documents.tokens_document),
}


def run_roofline(capture: Path | None, options: Options) -> Report[RooflineSummary]:
    if not options.ncu and not (capture and options.counts):
        raise UsageError(
            f"a roofline needs an ncu export, or --capture with --counts. Record one with: {recording_hint()}"
        )
    profiled = read_profiles(options)
    analysis = Analysis(align(read_capture(capture, options.window), options)) if capture else None
    return Report(
        roofline_summary(profiled, options, analysis),
        roofline_document,
        [*input_paths(options), *filter(None, [capture])],
    )


def roofline(
    *exports: PathLike, capture: PathLike | None = None, config: PathLike | None = None, **options: Unpack[Keywords]
) -> Report[RooflineSummary]:
    """Places the kernels of Nsight Compute exports under their roofs. A `capture` adds their share of request time."""
    return run_roofline(Path(capture) if capture else None, options_of(config, {"ncu": exports, **options}))


def model(kind: str, **figures: str | float | None) -> Report[Any]:
    """Does the sums of `tracekit model KIND`. Each keyword is the flag of the same name."""
    if kind not in _MODELS:
        raise unknown("model", kind, _MODELS)
    compute, describe = _MODELS[kind]
    return Report(compute(figures), describe)


def inputs_of(plan: Plan) -> Iterator[Path]:
    yield plan.file
    for one in (one for run in plan.runs for one in (run.measurement, *run.trials.values())):
        yield from filter(None, [one.file, *input_paths(one.options)])


def report_study(plan: Plan) -> Report[Study]:
    measured: dict[Measurement, AnyRun] = {}

    def measure(one: Measurement) -> AnyRun:
        if one.file and is_summary_file(one.file) and (one.options.power or one.options.request_log):
            raise UsageError(f"{plan.file}: logs cannot be added to the summary {one.file.name}. Give its capture.")
        if one not in measured:
            measured[one] = summary_of(one.file, one.options) if one.file else PowerResult(one.options).summary
        return measured[one]

    runs = {run.name: measure(run.measurement) for run in plan.runs}
    trials = {run.name: {name: measure(one) for name, one in run.trials.items()} for run in plan.runs}
    return Report(run_study(plan, runs, trials), study_document, list(inputs_of(plan)))


def study(path: PathLike) -> Report[Study]:
    """Holds the runs that a study file lists to its objective."""
    return report_study(read_study(Path(path)))
