"""What a reader must know before trusting the figures."""

import shlex
from collections.abc import Iterator

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.requests.admission import step_members
from tracekit.align.trust.damage import Damage
from tracekit.analysis.analysis import Analysis
from tracekit.analysis.host.failures import describe_failures, failed_calls
from tracekit.core.arrays import Mask
from tracekit.core.columns import holds, numbers
from tracekit.core.ratios import MOST, is_most
from tracekit.core.units import counted, duration, percent, plural
from tracekit.schema.notices import Notice
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.recorder import Topic

# Units that are left out by design, such as a warm-up, are in the summary's `coverage`, and are no cause for a warning.
_TRUNCATIONS = {
    Truncation.UNCLOSED: "with a range that never closed",
    Truncation.CAPTURE_EDGE: "launched before the capture began, or cut by its edge",
    Truncation.WINDOW: "cut by --window",
    Truncation.UNSERVED: "that failed before any batch served them",
    Truncation.DAMAGED: "with damaged records",
}
# Batches with no request may hold this share of the device's work before the membership is in doubt.
_MEMBERLESS_SHARE = 1 / 3


def _trust_notices(analysis: Analysis) -> Iterator[Notice]:
    damage, recorder = analysis.alignment.damage, analysis.activity.trace.info.recorder
    if damage.has_bad_records:
        unit, total = analysis.alignment.source.unit, len(analysis.requests)
        left_out = int(np.count_nonzero(analysis.requests.truncation == Truncation.DAMAGED))
        outcome = (
            f"the statistics leave out {left_out:,} of {counted(total, unit)}"
            if left_out
            else "GPU time may be too low"
        )
        message = f"Records are damaged, so {outcome}: {'; '.join(_damages(analysis.activity, damage))}."
        yield Notice("damaged_records", recorder.advise(message, Topic.LOST_RECORDS))
    if shift := damage.clock_shift_ns:
        symptom = "start before their own launch" if shift > 0 else "end after the host has waited for them"
        yield Notice(
            "clock_offset",
            f"The GPU's clock is about {duration(abs(shift))} {'behind' if shift > 0 else 'ahead of'} the host's: "
            f"operations {symptom}. Their timestamps were moved by that much. Kernel, copy and idle times hold, but "
            "launch latency and the causes of idle time are approximate.",
        )


def _lost_events_notices(analysis: Analysis) -> Iterator[Notice]:
    if not _profiler_reports(analysis.activity, "lost_events"):
        return
    checked = len(analysis.activity.ops) and not analysis.alignment.damage.has_bad_records
    ending = ", but none seem to be missing" if checked else ""
    message = (
        f"The profiler says that events may have been lost{ending}. It says so of most captures that are stopped "
        "while the program runs."
    )
    yield Notice("lost_events", analysis.activity.trace.info.recorder.advise(message, Topic.LOST_RECORDS))


def _profiler_reports(activity: Activity, topic: str) -> bool:
    """Helper processes complain in healthy captures, so only those that used the GPU are heard."""
    diagnostics = activity.trace.diagnostics
    heard = np.isin(numbers(diagnostics, "pid"), [0, *activity.threads.pids]) | (not len(activity.ops))
    return bool(np.any(holds(diagnostics, "topic", topic) & heard))


def _damages(activity: Activity, damage: Damage) -> Iterator[str]:
    if damage.silences:
        first = min(damage.silences, key=lambda silence: silence.since)
        thread = activity.threads.tid[first.thread]
        yield f"the CUDA records of thread {thread} stop at {duration(first.since)} while the work goes on"
    if len(damage.barren):
        yield f"no kernel was recorded for {counted(len(damage.barren), 'launch')}"
    if len(damage.untimed):
        yield f"the timestamps of {counted(len(damage.untimed), 'operation')} cannot be true"
    if len(damage.unrecorded):
        unseen = duration(damage.unrecorded.total)
        yield f"GPU metrics show {unseen} of work that the trace lacks, perhaps another process's"


def capture_notices(activity: Activity, chosen: Mask) -> Iterator[Notice]:
    """Warnings about the capture as a whole. `chosen` are the selected operations."""
    trace, ops, recorder = activity.trace, activity.ops, activity.trace.info.recorder
    yield from trace.info.notices
    # With device work, this is a finding.
    if not len(ops) and len(failed := failed_calls(activity)):
        yield Notice("failed_calls", f"Some CUDA calls failed. {' '.join(describe_failures(activity, failed))}")
    if unclosed := trace.ranges["end_ns"].null_count:
        message = (
            f"{counted(unclosed, recorder.range_noun)} never closed: a pop is missing, or the capture stopped early."
        )
        yield Notice("unclosed_ranges", message)
    if orphans := int(np.count_nonzero((ops.call < 0) & ~ops.migration & chosen)):
        yield Notice(
            "operations_without_launch",
            f"{orphans:,} of {counted(int(np.count_nonzero(chosen)), 'operation')} have no launch call, so they "
            "count as submitted before the capture began. Their device time is right, but the time that they waited "
            "is unknown.",
        )
    if _profiler_reports(activity, "cupti_error"):
        yield Notice("cupti_error", "CUPTI, the CUDA tracing library, reported errors while recording.")
    for device in trace.devices.to_pylist():
        if device["ambiguous"] and device["device"] in ops.on_device:
            yield Notice(
                "ambiguous_device",
                f"Device {device['device']} is a different GPU by CUDA's numbering than by the profiler's, and the "
                "capture does not say which it used. Times are unaffected; the UUID and bus id may be a sibling's.",
            )


def request_notices(analysis: Analysis) -> Iterator[Notice]:
    """Warnings about the units of work, those about trust first."""
    yield from _trust_notices(analysis)
    yield from _left_out_notices(analysis)
    yield from _ownership_notices(analysis)
    yield from _batch_notices(analysis)
    yield from _later_failures(analysis)
    yield from _unseen_notices(analysis)
    yield from _lost_events_notices(analysis)


def _left_out_notices(analysis: Analysis) -> Iterator[Notice]:
    requests, unit = analysis.requests, analysis.alignment.source.unit
    reasons = np.bincount(requests.truncation, minlength=len(Truncation))
    left_out = int(reasons[list(_TRUNCATIONS)].sum())
    # `damaged_records` has said as much already.
    if left_out == reasons[Truncation.DAMAGED] and requests.counted.any():
        return
    if left_out:
        why = "; ".join(f"{reasons[reason]:,} {text}" for reason, text in _TRUNCATIONS.items() if reasons[reason])
        code = "truncated_requests" if requests.counted.any() else "no_whole_requests"
        yield Notice(code, f"Left {left_out:,} of {counted(len(requests), unit)} out of the statistics: {why}.")
    elif not requests.counted.any() and len(analysis.alignment.owners):
        yield Notice(
            "no_whole_requests", f"No {unit} lies in the selected window, phase and device. Widen the selection."
        )


def _ownership_notices(analysis: Analysis) -> Iterator[Notice]:
    alignment = analysis.alignment
    source, phases = alignment.source, alignment.phases
    # Other phases are listed apart, so only the chosen one is expected to be owned.
    low, high = (phases.each[phases.chosen].start, phases.each[phases.chosen].end) if phases.each else (0, 0)
    devices = analysis.devices.selected.values()
    busy = sum(device.busy.clip(low, high).total for device in devices)
    owned = busy - sum(device.background.clip(low, high).total for device in devices)
    if owned < MOST * busy:
        yield Notice(
            "low_ownership",
            f"The {plural(source.unit)} own only {percent(owned, busy)} of the device's busy time, so their terms "
            "describe part of the run. Choose other ranges with --request, or try --scope widen.",
        )
    if source.overlapping and len(analysis.activity.ops) and not analysis.requests.membership:
        yield Notice(
            "overlapping_requests",
            f"{counted(source.overlapping, 'range')} began while another was open on the same thread. Launches go to "
            "the one opened last. If the requests share batches, name those with --batch.",
        )
    if not source.choice and phases.passed_over:
        pattern = shlex.quote(phases.passed_over)
        message = f"The ranges {pattern} span the work but do not launch it. Pass them as --request, with --batch."
        yield Notice("ranges_do_not_launch", message)


def _unseen_notices(analysis: Analysis) -> Iterator[Notice]:
    recorder = analysis.activity.trace.info.recorder
    if inferred := sum(load.exposure.inferred_ns for load in analysis.loads):
        message = (
            f"The profiler did not trace which event each stream waits for, so the cause of {duration(inferred)} of "
            "exposed copying is inferred from timing."
        )
        yield Notice("inferred_dependencies", recorder.advise(message, Topic.EVENT_RECORDS))
    kernels = analysis.kernels
    graph_ns, kernel_ns = int(kernels.filter("graph")["total_ns"].sum()), int(kernels["total_ns"].sum())
    if is_most(graph_ns, kernel_ns):
        message = (
            f"Whole-graph launches are {percent(graph_ns, kernel_ns)} of kernel time and hide what is inside them, so "
            "communication and kernel findings are unknown."
        )
        yield Notice("opaque_graphs", recorder.advise(message, Topic.GRAPH_NODES))


def _later_failures(analysis: Analysis) -> Iterator[Notice]:
    """A crash ends the capture too, so its failures are in no figure."""
    log, info = analysis.logs.requests, analysis.activity.trace.info
    if log is None:
        return
    later = log.frame.filter(log.frame["start_ns"] > info.stop_ns)["completed"]
    if is_most(failed := int((~later).sum()), len(later)):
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
        if unused > _MEMBERLESS_SHARE * whole:
            yield Notice(
                "batches_without_requests",
                f"Batches with no request hold {percent(unused, whole)} of the device's work, so the terms may be "
                "wrong. If a request takes several batches, add --membership all. With replicas, tie requests by id.",
            )
    batches = source.choice and source.choice.batches
    if source.membership != "ids" and batches and "(?P<ids>" in batches.pattern:
        message = "No id that a batch lists is a request's, so membership is by time. Check the requests' ids."
        yield Notice("ids_unmatched", message)
    # With a log, admission is inferred from the steps whose names say that they prefill.
    inferred = source.name == "log" and step_members(analysis.activity, alignment.families, alignment.owners)
    if source.membership == "all" and not inferred:
        yield Notice(
            "dwell_unknown",
            "With --membership all, a request shares every batch in its lifetime, so time spent waiting for "
            "admission cannot be told from prefill. Put request ids into the batch ranges to separate them.",
        )
