"""What a reader must know before trusting the figures, and why a capture may have none."""

import shlex
from collections.abc import Iterator

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.host.failures import describe_failures, failed_calls
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Mask
from tracekit.core.columns import holds, numbers
from tracekit.core.units import counted, duration, percent, plural
from tracekit.schema.capture import Diagnosis
from tracekit.schema.notices import Notice
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.roles import LAUNCHING, has_role

_RECORD_AGAIN = "nsys profile --trace=cuda,nvtx,osrt --export=sqlite -o run YOUR_PROGRAM"
_TRUNCATIONS = {
    Truncation.UNCLOSED: "with a range that never closed",
    Truncation.CAPTURE_EDGE: "cut by the edge of the capture",
    Truncation.WINDOW: "cut by --window",
    Truncation.UNSERVED: "that failed before any batch served them",
}
_PROFILER_TOPICS = {
    "lost_events": "The profiler says that some events may have been lost. It says so of most captures that are "
    "stopped while the program runs; if work seems to be missing, record again with --cuda-flush-interval=1000.",
    "cupti_error": "CUPTI, the CUDA tracing library, reported errors while recording.",
}


def diagnose(activity: Activity) -> Diagnosis | None:
    if len(activity.ops):
        return None
    trace, calls = activity.trace, activity.calls
    nouns = {"calls": "CUDA call", "ranges": "NVTX range", "os_calls": "OS call", "samples": "CPU sample"}
    present = [counted(count, noun) for table, noun in nouns.items() if (count := trace.row_count(table))]
    found = f"The capture has no kernels or copies. It holds {', '.join(present) or 'no other events either'}."
    topics = set(trace.diagnostics["topic"].to_pylist())
    launches = int(np.count_nonzero(has_role(activity.call_role, *LAUNCHING)))
    update = (
        f"Install an nsys at least as new as the driver (on WSL2, update the Windows driver too), then: {_RECORD_AGAIN}"
    )
    if launches and "dropped_at_stop" in topics:
        cause = (
            f"The program made {counted(launches, 'launch')}, but the profiler stopped before their records came back."
        )
        remedy = "Synchronise the device before the program or the capture range ends, then: "
        return Diagnosis(
            "device_rows_lost",
            found,
            cause,
            remedy + _RECORD_AGAIN.replace("--export", "--cuda-flush-interval=1000 --export"),
        )
    if launches:
        cause = (
            f"The program made {counted(launches, 'launch')}, but the GPU's side was not recorded. That usually "
            "means WSL2, or a driver or GPU newer than nsys."
        )
        return Diagnosis("device_rows_lost", found, cause, update)
    if topics & {"cupti_error", "driver_too_new"}:
        cause = "CUDA tracing failed to start. That usually means a driver newer than nsys, often under WSL2."
        return Diagnosis("cuda_tracing_failed", found, cause, update)
    if len(calls):
        cause = "The program used CUDA but launched nothing. The capture may have ended before the work began."
        return Diagnosis(
            "nothing_launched", found, cause, f"Record a later or longer stretch, or all of it: {_RECORD_AGAIN}"
        )
    cause = "Either the program used no GPU, or CUDA was left out of --trace, or the work ran in a forked process."
    remedy = _RECORD_AGAIN.replace("--export", "--trace-fork-before-exec=true --export")
    return Diagnosis("cuda_not_traced", found, cause, f"If it does use a GPU: {remedy}")


def capture_notices(activity: Activity, chosen: Mask) -> Iterator[Notice]:
    trace, ops = activity.trace, activity.ops
    yield from trace.info.notices
    # With device work, this is a finding.
    if not len(ops) and len(failed := failed_calls(activity)):
        yield Notice("failed_calls", f"Some CUDA calls failed. {' '.join(describe_failures(activity, failed))}")
    if unclosed := trace.ranges["end_ns"].null_count:
        message = f"{counted(unclosed, 'NVTX range')} never closed: a pop is missing, or the capture stopped early."
        yield Notice("unclosed_ranges", message)
    if orphans := int(np.count_nonzero((ops.call < 0) & ~ops.migration & chosen)):
        yield Notice(
            "operations_without_launch",
            f"{orphans:,} of {counted(int(np.count_nonzero(chosen)), 'operation')} have no launch call, so they "
            "count as submitted before "
            "the capture began. Their device time is right, but the time that they waited is unknown.",
        )
    # Helper processes complain in healthy captures, so only those that used CUDA are heard.
    diagnostics = trace.diagnostics
    heard = np.isin(numbers(diagnostics, "pid"), [0, *activity.threads.pids]) | (not len(ops))
    for topic, message in _PROFILER_TOPICS.items():
        if np.any(holds(diagnostics, "topic", topic) & heard):
            yield Notice(topic, message)
    for device in trace.devices.to_pylist():
        if device["ambiguous"] and device["device"] in ops.on_device:
            yield Notice(
                "ambiguous_device",
                f"Device {device['device']} is a different GPU by CUDA's numbering than by the profiler's, and the "
                "capture does not say which it used. Times are unaffected; the UUID and bus id may be a sibling's.",
            )


def _launched_apart(analysis: Analysis) -> int:
    """The time of operations that were launched before the first owner began, or after the last one closed."""
    ops, host = analysis.activity.ops, analysis.alignment.owners.host
    apart = (ops.submit < host.start.min(initial=AFTER_ALL)) | (ops.submit > host.end.max(initial=BEFORE_ALL))
    return ops.spans[apart & analysis.chosen_operations & (analysis.alignment.owners.of_op < 0)].total


def request_notices(analysis: Analysis) -> Iterator[Notice]:
    alignment, requests = analysis.alignment, analysis.requests
    source, unit = alignment.source, alignment.source.unit
    reasons = np.bincount(requests.truncation, minlength=len(Truncation))
    if left_out := int(reasons[1:].sum()):
        why = "; ".join(f"{reasons[reason]:,} {text}" for reason, text in _TRUNCATIONS.items() if reasons[reason])
        code = "truncated_requests" if requests.counted.any() else "no_whole_requests"
        yield Notice(code, f"Left {left_out:,} of {counted(len(requests), unit)} out of the statistics: {why}.")
    elif not len(requests) and len(alignment.owners):
        yield Notice("no_whole_requests", f"No {unit} lies in the selected window and device. Widen the selection.")
    busy = sum(device.busy.total for device in analysis.devices.selected.values())
    owned = busy - sum(analysis.background.values())
    if 2 * owned < busy:
        remedy = (
            "Most of the rest is launched before or after them. Unless that is a warm-up, choose others with --request."
            if 2 * _launched_apart(analysis) > busy - owned
            else "Choose other ranges with --request, or try --scope widen."
        )
        yield Notice(
            "low_ownership",
            f"The {plural(unit)} own only {percent(owned, busy)} of the device's busy time, so their terms describe "
            f"part of the run. {remedy}",
        )
    if source.overlapping and len(analysis.activity.ops) and not requests.membership:
        yield Notice(
            "overlapping_requests",
            f"{counted(source.overlapping, 'range')} began while another was open on the same thread. Launches go to "
            "the one opened last. If the requests share batches, name those with --batch.",
        )
    if not source.choice and (passed := [one for one in alignment.candidates if one.qualifies]):
        pattern = shlex.quote(alignment.families.pattern(passed[0].family))
        message = f"The ranges {pattern} span the work but do not launch it. Pass them as --request, with --batch."
        yield Notice("ranges_do_not_launch", message)
    yield from _batch_notices(analysis)
    yield from _later_failures(analysis)
    if inferred := sum(load.exposure.inferred_ns for load in analysis.loads):
        yield Notice(
            "inferred_dependencies",
            f"The capture has stream waits but no event records, so the cause of {duration(inferred)} of exposed "
            "copying is inferred from timing. Record with --cuda-event-trace=true.",
        )
    kernels = analysis.kernels
    graph_ns, kernel_ns = int(kernels.filter("graph")["total_ns"].sum()), int(kernels["total_ns"].sum())
    if 2 * graph_ns > kernel_ns:
        yield Notice(
            "opaque_graphs",
            f"Whole-graph launches are {percent(graph_ns, kernel_ns)} of kernel time and hide what is inside them, so "
            "communication and kernel findings are unknown. Record with --cuda-graph-trace=node.",
        )


def _later_failures(analysis: Analysis) -> Iterator[Notice]:
    """A crash ends the capture too, so its failures are in no figure."""
    log, info = analysis.logs.requests, analysis.activity.trace.info
    if log is None:
        return
    later = log.frame.filter(log.frame["start_ns"] > info.stop_ns)["completed"]
    if 2 * (failed := int((~later).sum())) > len(later):
        yield Notice(
            "failures_after_capture",
            f"{failed:,} of {counted(len(later), 'logged request')} after the capture's end failed, and no figure "
            "counts them. Unless the profiler stopped the program, it may have crashed.",
        )


def _batch_notices(analysis: Analysis) -> Iterator[Notice]:
    source, requests = analysis.alignment.source, analysis.requests
    if not requests.membership:
        return
    if unserved := int(np.count_nonzero(requests.counted & (requests.owner < 0))):
        yield Notice(
            "requests_without_batch",
            f"{counted(unserved, 'request')} had no batch or range, so all their time is host_pre.",
        )
    alignment, ops = analysis.alignment, analysis.activity.ops
    start, end = analysis.traffic.start, analysis.traffic.end
    memberless = alignment.steps.worst(alignment.batch_sizes) == 0
    if memberless.any():
        during = analysis.chosen_operations & (ops.spans.start >= start) & (ops.spans.end <= end)
        unused, whole = ops.spans[during & alignment.owners.ops_of(memberless)].total, ops.spans[during].total
        if 3 * unused > whole:
            yield Notice(
                "batches_without_requests",
                f"Batches with no request hold {percent(unused, whole)} of the device's work, so the terms may be "
                "wrong. If a request takes several batches, add --membership all. With replicas, tie requests by id.",
            )
    batches = source.choice and source.choice.batches
    if source.membership != "ids" and batches and "(?P<ids>" in batches.pattern:
        message = "No id that a batch lists is a request's, so membership is by time. Check the requests' ids."
        yield Notice("ids_unmatched", message)
    if source.membership == "all":
        yield Notice(
            "dwell_unknown",
            "With --membership all, a request shares every batch in its lifetime, so time spent waiting for "
            "admission cannot be told from prefill. Put request ids into the batch ranges to separate them.",
        )
