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
from tracekit.read.nsys.capture import read_capture
from tracekit.render.roofline import recording_hint, roofline_document
from tracekit.schema.roofline import RooflineSummary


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
    *exports: PathLike, capture: PathLike | None = None, config: PathLike | None = None, **options: Any
) -> Report[RooflineSummary]:
    """Places the kernels of Nsight Compute exports under their roofs. A `capture` adds their share of request time."""
    return run_roofline(Path(capture) if capture else None, options_of(config, {"ncu": exports, **options}))
