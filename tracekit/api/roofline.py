"""`roofline`: what bounds each kernel."""

from pathlib import Path
from typing import Any

from tracekit.align.alignment import align
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.roofline.report import roofline_summary
from tracekit.api.logs import read_profiles
from tracekit.api.outputs import PathLike, Report
from tracekit.api.settings import options_of
from tracekit.core.errors import UsageError
from tracekit.options.options import Options, input_paths
from tracekit.read.capture import open_capture
from tracekit.render.roofline import RECORDING_HINT, roofline_document
from tracekit.schema.roofline import RooflineSummary
from tracekit.trace.recorder import Topic


def run_roofline(capture: Path | None, options: Options) -> Report[RooflineSummary]:
    if not options.ncu and not capture:
        raise UsageError(f"a roofline needs an ncu export, or --capture. Record an export with: {RECORDING_HINT}")
    profiled = read_profiles(options)
    analysis = Analysis(align(open_capture(capture, options.window), options)) if capture else None
    summary = roofline_summary(profiled, options, analysis)
    if analysis and not (summary.kernels or options.ncu or options.counts):
        lack = "a roofline needs an ncu export, or --capture with --counts or with operators' shapes."
        raise UsageError(analysis.activity.trace.info.recorder.advise(lack, Topic.SHAPES))
    return Report(summary, roofline_document, [*input_paths(options), *filter(None, [capture])])


def roofline(
    *exports: PathLike, capture: PathLike | None = None, config: PathLike | None = None, **options: Any
) -> Report[RooflineSummary]:
    """Places the kernels of Nsight Compute exports under their roofs.

    A `capture` adds their share of request time, and its PyTorch operators if it has their shapes.
    """
    return run_roofline(Path(capture) if capture else None, options_of(config, {"ncu": exports, **options}))
