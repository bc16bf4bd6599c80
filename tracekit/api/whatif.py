"""`whatif`: a capture replayed with changes."""

from pathlib import Path

from tracekit.align.alignment import align
from tracekit.analysis.analysis import Analysis
from tracekit.api.outputs import Report
from tracekit.options.changes import Changes
from tracekit.options.options import Options
from tracekit.read.nsys.capture import read_capture
from tracekit.render.whatif import whatif_document
from tracekit.replay.prediction import what_if
from tracekit.schema.whatif import WhatIf


def run_whatif(capture: Path, options: Options, changes: Changes) -> Report[WhatIf]:
    analysis = Analysis(align(read_capture(capture, options.window), options))
    return Report(what_if(analysis, changes), whatif_document)
