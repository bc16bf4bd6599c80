"""`whatif`: a capture replayed with changes."""

from pathlib import Path

from msgspec.structs import astuple

from tracekit.align.alignment import align
from tracekit.analysis.analysis import Analysis
from tracekit.api.outputs import Report
from tracekit.options.changes import Changes
from tracekit.options.options import Options
from tracekit.read.capture import open_capture
from tracekit.render.whatif import whatif_document
from tracekit.replay.prediction import what_if
from tracekit.schema import whatif as records


class WhatIf(records.WhatIf):
    """A prediction, with the same names as the JSON of `tracekit whatif`. A notebook shows it as a page."""

    def _repr_html_(self) -> str:
        return Report(self, whatif_document)._repr_html_()


def predict(analysis: Analysis, changes: Changes) -> WhatIf:
    return WhatIf(*astuple(what_if(analysis, changes)))


def run_whatif(capture: Path, options: Options, changes: Changes) -> Report[WhatIf]:
    analysis = Analysis(align(open_capture(capture, options.window), options))
    return Report(predict(analysis, changes), whatif_document)
