"""Where each request's time went, from an Nsight Systems capture."""

from importlib import import_module
from typing import TYPE_CHECKING

from tracekit.core.errors import InputError, TracekitError, UsageError
from tracekit.core.version import VERSION

if TYPE_CHECKING:
    from tracekit.api.decisions import model, roofline, study
    from tracekit.api.gate import GateReport, check, diff
    from tracekit.api.outputs import Report
    from tracekit.api.results import PowerResult, Result
    from tracekit.api.runs import analyze, analyze_power, load, load_summary
    from tracekit.schema.summary import Summary
    from tracekit.schema.whatif import WhatIf
    from tracekit.trace.trace import Trace

__version__ = VERSION
__all__ = [
    "GateReport",
    "InputError",
    "PowerResult",
    "Report",
    "Result",
    "Summary",
    "Trace",
    "TracekitError",
    "UsageError",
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


def __getattr__(name: str) -> object:
    # The API pulls in polars and pyarrow, which `tracekit --help` must not wait for.
    for home in ("results", "runs", "gate", "decisions", "outputs") if name in __all__ else ():
        if found := getattr(import_module(f"tracekit.api.{home}"), name, None):
            return found
    raise AttributeError(f"module 'tracekit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
