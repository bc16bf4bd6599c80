"""Why a capture has no GPU work, and how to record one that has."""

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.core.columns import numbers
from tracekit.core.units import counted
from tracekit.schema.capture import Diagnosis
from tracekit.trace.recorder import Topic
from tracekit.trace.roles import LAUNCHING, has_role

# CUDA's error codes for a kernel that went wrong.
_FAULTS = {
    700: "illegal address",
    702: "timeout",
    710: "failed assertion",
    714: "stack error",
    715: "illegal instruction",
    716: "misaligned address",
    717: "invalid address space",
    718: "invalid program counter",
    719: "launch failure",
}
_FIND_THE_FAULT = "Find the fault with `compute-sanitizer YOUR_PROGRAM`, mend it, and capture the program again."


def diagnose(activity: Activity) -> Diagnosis | None:
    """Why a capture has no device work, if it has none."""
    if len(activity.ops):
        return None
    trace, recorder = activity.trace, activity.trace.info.recorder
    nouns = {"calls": "CUDA call", "ranges": recorder.range_noun, "os_calls": "OS call", "samples": "CPU sample"}
    present = [counted(count, noun) for table, noun in nouns.items() if (count := trace.row_count(table))]
    found = f"The capture has no kernels or copies. It holds {', '.join(present) or 'no other events either'}."
    topics = set(trace.diagnostics["topic"].to_pylist())
    count = int(np.count_nonzero(has_role(activity.call_role, *LAUNCHING)))
    launches = f"{counted(count, 'call')} to launch kernels or copies"

    def diagnosis(code: str, cause: str, topic: Topic, first: str = "") -> Diagnosis:
        remedy = recorder.how_to_record(topic) or recorder.how_to_record(Topic.DEVICE_WORK) or "Record it again."
        return Diagnosis(code, found, cause, f"{first} {remedy}".strip())

    if count and (fault := _fault(activity)):
        cause = (
            f"The program crashed: a kernel faulted ({fault}), and the profiler stopped before any record came back."
        )
        return Diagnosis("device_rows_lost", found, cause, recorder.advise(_FIND_THE_FAULT, Topic.DEVICE_WORK))
    if count and "dropped_at_stop" in topics:
        cause = f"The program made {launches}, but the profiler stopped before their records came back."
        return diagnosis("device_rows_lost", cause, Topic.DEVICE_WORK, recorder.how_to_record(Topic.LOST_RECORDS) or "")
    if count:
        cause = (
            f"The program made {launches}, but the GPU's side was not recorded. That usually means WSL2, or a driver "
            f"or GPU newer than {recorder.name}."
        )
        return diagnosis("device_rows_lost", cause, Topic.NEWER_DRIVER)
    if topics & {"cupti_error", "driver_too_new"}:
        cause = (
            f"CUDA tracing failed to start. That usually means a driver newer than {recorder.name}, often under WSL2."
        )
        return diagnosis("cuda_tracing_failed", cause, Topic.NEWER_DRIVER)
    if len(activity.calls):
        cause = "The program used CUDA but launched nothing. The capture may have ended before the work began."
        return diagnosis("nothing_launched", cause, Topic.DEVICE_WORK, "Capture a later or longer stretch.")
    cause = (
        f"Either the program used no GPU, or CUDA was left out of {recorder.tracing_option}, or the work ran in a "
        "forked process."
    )
    return diagnosis("cuda_not_traced", cause, Topic.FORKED_PROCESSES, "If it does use a GPU, capture it again.")


def _fault(activity: Activity) -> str | None:
    """What the first call that reports a kernel's fault says. After one, the context is lost and every call fails."""
    calls = activity.calls
    result = numbers(calls.table, "result", missing=0)
    rows = np.flatnonzero(np.isin(result, list(_FAULTS)))
    return _FAULTS[int(result[rows[calls.spans.start[rows].argmin()]])] if len(rows) else None
