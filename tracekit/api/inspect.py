"""`inspect`: what a capture holds."""

from pathlib import Path

from tracekit.align.alignment import align
from tracekit.analysis.analysis import Analysis
from tracekit.api.outputs import Report
from tracekit.api.report import load
from tracekit.options.options import Options
from tracekit.render.inspect import inspection_document
from tracekit.schema.inspection import Inspection
from tracekit.summary.build import summarize
from tracekit.summary.inspection import inspect_capture


def run_inspect(capture: Path, options: Options) -> Report[Inspection]:
    analysis = Analysis(align(load(capture), options))
    return Report(inspect_capture(analysis, summarize(analysis, None)), inspection_document)
