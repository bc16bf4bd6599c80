"""Where a GPU program's time and energy went, why, and what a fix would gain."""

from importlib import import_module
from typing import TYPE_CHECKING

from tracekit.core.errors import InputError, TracekitError, UsageError
from tracekit.core.version import VERSION

if TYPE_CHECKING:
    from tracekit.api.check import check
    from tracekit.api.diff import diff
    from tracekit.api.gate import GateReport
    from tracekit.api.model import model
    from tracekit.api.outputs import Report
    from tracekit.api.power import PowerResult, analyze_power
    from tracekit.api.report import analyze, load, load_summary
    from tracekit.api.results import Result
    from tracekit.api.roofline import roofline
    from tracekit.api.study import study
    from tracekit.api.trend import trend
    from tracekit.api.whatif import WhatIf
    from tracekit.schema.summary import Summary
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
    "trend",
]


_HOMES = {
    "api.check": ("check",),
    "api.diff": ("diff",),
    "api.gate": ("GateReport",),
    "api.trend": ("trend",),
    "api.model": ("model",),
    "api.outputs": ("Report",),
    "api.power": ("PowerResult", "analyze_power"),
    "api.report": ("analyze", "load", "load_summary"),
    "api.results": ("Result",),
    "api.roofline": ("roofline",),
    "api.study": ("study",),
    "schema.summary": ("Summary",),
    "api.whatif": ("WhatIf",),
    "trace.trace": ("Trace",),
}


def __getattr__(name: str) -> object:
    # The API pulls in polars and pyarrow, which `tracekit --help` must not wait for.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"tracekit.{home}"), name)
    raise AttributeError(f"module 'tracekit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
