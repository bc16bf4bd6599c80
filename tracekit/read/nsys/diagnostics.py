"""What the profiler said about the run."""

import re

from tracekit.read.nsys.source import I64, Source, pid_of
from tracekit.trace.tables import Columns

_SEVERITIES = {1: "info", 2: "warning", 3: "error", 4: "verbose"}
_TOPICS = {
    "lost_events": r"were lost|buffer overflow|Not all CUDA events",
    "dropped_at_stop": r"incomplete CUPTI events dropped",
    "cupti_error": r"CUPTI_ERROR",
    "driver_too_new": r"CUDA driver version .* is not supported",
    "no_sampling": r"(Unable to configure the collection|Collection) of CPU IP",
}


def read_diagnostics(source: Source) -> Columns:
    raw = source.database.columns("DIAGNOSTIC_EVENT", {"severity": I64, "text": str, "globalPid": I64})
    topics = [
        next((topic for topic, pattern in _TOPICS.items() if re.search(pattern, text)), None)
        for text in raw["text"].dictionary.to_pylist()
    ]
    return {
        "severity": [_SEVERITIES.get(severity, "info") for severity in raw["severity"].tolist()],
        "topic": [topics[code] for code in raw["text"].indices.to_pylist()],
        "text": raw["text"],
        "pid": pid_of(raw["globalPid"]),
    }
