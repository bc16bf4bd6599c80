"""Where each request's time went, from an Nsight Systems capture."""

from typing import TYPE_CHECKING

from tracekit.core.errors import InputError, TracekitError, UsageError
from tracekit.core.version import VERSION

if TYPE_CHECKING:
    from tracekit.api import (
        GateReport,
        PowerResult,
        Report,
        Result,
        Summary,
        Trace,
        WhatIf,
        analyze,
        analyze_power,
        check,
        diff,
        load,
        load_summary,
        model,
        roofline,
        study,
    )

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
    if name in __all__:
        from tracekit import api

        return getattr(api, name)
    raise AttributeError(f"module 'tracekit' has no attribute {name!r}")
