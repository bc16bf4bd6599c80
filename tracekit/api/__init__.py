"""The Python API. `tracekit/__init__.py` exports these names."""

from tracekit.api.decisions import model, roofline, study
from tracekit.api.gate import GateReport, check, diff
from tracekit.api.results import PowerResult, Result
from tracekit.api.runs import analyze, analyze_power, load, load_summary
from tracekit.core.trace import Trace
from tracekit.render.outputs import Report
from tracekit.summary.model import Summary
from tracekit.summary.whatif import WhatIf

__all__ = [
    "GateReport",
    "PowerResult",
    "Report",
    "Result",
    "Summary",
    "Trace",
    "WhatIf",
    "analyze",
    "analyze_power",
    "check",
    "diff",
    "load",
    "load_summary",
    "model",
    "roofline",
    "study",
]
