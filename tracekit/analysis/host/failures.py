"""CUDA calls that returned an error."""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.arrays import Ints, largest
from tracekit.core.columns import numbers
from tracekit.core.units import counted

# Answers rather than failures: shutting down, not ready yet, and peer access or a buffer that was already set up.
_HARMLESS = (0, 4, 600, 704, 712)
# The context is gone, which is expected once the work is over.
_HARMLESS_AT_EXIT = (201, 709)
# Libraries probe with these, and expect some to fail.
_PROBES = r"cu(da)?(GetProcAddress|GetDriverEntryPoint\w*|\w*Get(Attributes?|Function|Global|Kernel)|CtxGet\w+)"
_MOST_FAILURES = 3
_MEANINGS = {
    1: "invalid value",
    2: "out of memory",
    9: "invalid configuration",
    700: "illegal address",
    701: "launch out of resources",
}


def failed_calls(activity: Activity) -> Ints:
    calls = activity.calls
    result = numbers(calls.table, "result", missing=0)
    rows = np.flatnonzero(result)
    at_exit = calls.spans.start[rows] > activity.ops.spans.end.max(initial=0)
    rows = rows[~np.isin(result[rows], _HARMLESS) & ~(at_exit & np.isin(result[rows], _HARMLESS_AT_EXIT))]
    return rows[~calls.named(_PROBES)[rows]] if len(rows) else rows


def describe_failures(activity: Activity, rows: Ints) -> list[str]:
    calls = activity.calls
    pairs = np.column_stack([calls.name[rows], numbers(calls.table, "result", missing=0)[rows]])
    failures, counts = np.unique(pairs, axis=0, return_counts=True)
    lines = []
    for failure in largest(counts, _MOST_FAILURES):
        name, code = failures[failure].tolist()
        meaning = f" ({_MEANINGS[code]})" if code in _MEANINGS else ""
        lines.append(f"{calls.names[name]} returned {code}{meaning}, {counted(int(counts[failure]), 'time')}.")
    return lines
