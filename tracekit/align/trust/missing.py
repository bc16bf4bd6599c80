"""Finds records that should be in a capture and are not."""

from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.events.edges import lost_launches
from tracekit.align.units.candidates import MIN_REPEATS
from tracekit.align.units.families import Families
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Ints, Mask, factorize, find, max_by, median, sum_by
from tracekit.core.columns import numbers
from tracekit.core.intervals import Intervals, enclosing, gaps, union
from tracekit.core.ratios import MOST
from tracekit.schema.vocabulary import Metric
from tracekit.trace.roles import BLOCKING, LAUNCHING, Role, has_role

# The recording's end cuts off work that was still queued or buffered. Launches that go on for this share of the
# recorded time after the last operation are more than that.
_EDGE_SHARE = 0.1
# A thread's silence matters if it had launched this share of its process's kernel time.
_NOTABLE_SHARE = 0.1
_NEARLY_ALWAYS = 0.9
# Ranges that go on within this factor of their earlier length are still doing the same work.
_SAME_PACE = 2
# The GPU is working if its multiprocessors are this active, in this many samples of one gap in the trace.
_WORKING_PERCENT = 50
_LEAST_SAMPLES = 10
# Up to this share of the kernel time may be a desktop's or a monitor's, and is ignored.
_STRAY_WORK_SHARE = 0.01


class Silence(NamedTuple):
    """A thread whose CUDA records stop at `since`, though it went on working."""

    thread: int
    since: int


def launches_without_kernel(activity: Activity) -> Ints:
    """The rows of calls that launched a kernel with success, yet have none, for no innocent reason."""
    ops, calls = activity.ops, activity.calls
    barren = np.append(activity.call_role == Role.LAUNCH, False)
    barren[ops.call] = False
    rows = np.flatnonzero(barren[:-1])
    # A capture with no device record at all has failed, and has a diagnosis of its own.
    if not len(rows) or not len(ops):
        return rows[:0]
    rows = rows[numbers(calls.table, "result", missing=0)[rows] == 0]
    rows = rows[~_nested(activity, rows) & ~_captured(activity, rows)]
    rows = rows[~_precede_a_new_graph(activity, rows) & ~_are_only_unlinked(activity, rows)]
    rows = rows[~_cut_off(activity, rows)]
    if len(rows) >= MIN_REPEATS:
        return rows
    # A launch or two that the host never waited for may never have got to run.
    last_wait = calls.spans.start[has_role(activity.call_role, *BLOCKING)].max(initial=BEFORE_ALL)
    return rows[calls.spans.start[rows] < last_wait]


def _nested(activity: Activity, rows: Ints) -> Mask:
    """A runtime call and the driver call inside it are one launch, and either may have the operation."""
    calls = activity.calls
    launching = np.flatnonzero(has_role(activity.call_role, *LAUNCHING))
    placed = calls.placed(launching)
    holds_next = (placed.end[:-1] >= placed.end[1:]) & (placed.end[:-1] > placed.start[1:])
    return (np.append(holds_next, False) | np.append(False, holds_next))[find(launching, rows)]


def _captured(activity: Activity, rows: Ints) -> Mask:
    """Whether each call is made while its process captures a graph, so that it only describes a node."""
    calls, threads = activity.calls, activity.threads

    def times(chosen: Ints | Mask) -> Ints:
        return calls.spans.start[chosen] + threads.process_axis.shift[threads.process[calls.thread[chosen]]]

    begins = np.sort(times(calls.named(r"\w*BeginCapture\w*")))
    ends = np.sort(times(calls.named(r"\w*EndCapture\w*")))
    asked = times(rows)
    process = threads.process_axis.extents[threads.process[calls.thread[rows]]]

    def count(marks: Ints, until: Ints) -> Ints:
        return np.searchsorted(marks, until, "right") - np.searchsorted(marks, process.start)

    # More ends than beginnings mean that the recording started in the middle of a capture.
    open_at_start = np.maximum(count(ends, process.end) - count(begins, process.end), 0)
    return open_at_start + count(begins, asked) > count(ends, asked)


def _precede_a_new_graph(activity: Activity, rows: Ints) -> Mask:
    """Whether each call's thread builds a graph before it next launches anything. That shows an unrecorded capture."""
    calls = activity.calls
    builds = calls.named(r"\w*Graph(Instantiate|ExecUpdate)\w*")
    if not builds.any():
        return np.zeros(len(rows), bool)
    telling = builds.copy()
    telling[activity.ops.call[activity.ops.call >= 0]] = True
    telling_rows = np.flatnonzero(telling)
    following = telling_rows[np.minimum(np.searchsorted(telling_rows, rows), len(telling_rows) - 1)]
    return builds[following] & (following > rows) & (calls.thread[following] == calls.thread[rows])


def _are_only_unlinked(activity: Activity, rows: Ints) -> Mask:
    """Whether enough kernels with no call follow these calls with no kernel. Then only the ties are lost."""
    ops, times = activity.ops, activity.calls.spans.start[rows]
    orphans = ops.spans.start[(ops.call < 0) & ~ops.migration]
    followed = times < orphans.max(initial=BEFORE_ALL)
    later_orphans = np.count_nonzero(orphans > times[followed].min(initial=AFTER_ALL))
    return followed & (later_orphans >= np.count_nonzero(followed))


def _cut_off(activity: Activity, rows: Ints) -> Mask:
    """Whether each call comes after the last recorded work, and the recording ends soon after."""
    ops, calls, threads = activity.ops, activity.calls, activity.threads
    process, process_count = threads.process[calls.thread[rows]], len(threads.pids)
    launched = np.flatnonzero(ops.call >= 0)
    launcher = threads.process[ops.thread[launched]]
    last_end = max_by(launcher, ops.spans.end[launched], process_count)
    trailing = np.isin(rows, lost_launches(activity))

    recorded_ns = int(ops.spans.end.max() - ops.spans.start.min())
    last_call = max_by(process[trailing], calls.spans.start[rows[trailing]], process_count)
    goes_on = last_call > last_end + _EDGE_SHARE * recorded_ns
    trailing_count = np.bincount(process[trailing], minlength=process_count)
    many = trailing_count > _EDGE_SHARE * np.bincount(launcher, minlength=process_count)
    return trailing & ~(goes_on & many)[process]


def silent_threads(activity: Activity, families: Families, marked: Owners | None) -> list[Silence]:
    """Threads that launched much, and then have no CUDA record while the work goes on."""
    ops, calls, threads = activity.ops, activity.calls, activity.threads
    if not len(activity.ranges) or not len(ops):
        return []
    last_call = np.searchsorted(calls.thread, np.arange(len(threads)), "right") - 1
    launched_ns = sum_by(ops.thread, ops.spans.lengths * ops.computes, len(threads) + 1)[:-1]
    process_ns = sum_by(threads.process, launched_ns, len(threads.pids))[threads.process]
    silences = []
    for thread in np.flatnonzero(launched_ns > _NOTABLE_SHARE * process_ns).tolist():
        since = int(calls.spans.end[last_call[thread]])
        if calls.names[calls.name[last_call[thread]]].endswith("ProfilerStop"):
            continue
        silence = Silence(thread, since)
        if _ranges_go_on(activity, families, silence) or (marked and _units_go_on(activity, marked, silence)):
            silences.append(silence)
    return silences


def _ranges_go_on(activity: Activity, families: Families, silence: Silence) -> bool:
    """Whether the thread still opens ranges that always used to launch something, and they take as long as before."""
    ranges, ops = activity.ranges, activity.ops
    own = slice(*np.searchsorted(ranges.thread, [silence.thread, silence.thread + 1]))
    spans, family = ranges.spans[own], families.of_range[own]
    later = spans.start > silence.since
    continued = np.flatnonzero(np.bincount(family[later], minlength=len(families)) >= MIN_REPEATS)
    if not len(continued):
        return False
    submits = np.sort(ops.submit[(ops.thread == silence.thread) & ops.computes])
    launches = np.searchsorted(submits, spans.end) > np.searchsorted(submits, spans.start)
    earlier_count = np.bincount(family[~later], minlength=len(families))
    launching_count = np.bincount(family[launches], minlength=len(families))
    always = (launching_count >= MIN_REPEATS) & (launching_count >= _NEARLY_ALWAYS * earlier_count)
    for found in continued[always[continued]].tolist():
        before, after = (median(spans[side & (family == found)].lengths) for side in (~later, later))
        if after <= _SAME_PACE * before and before <= _SAME_PACE * after:
            return True
    return False


def _units_go_on(activity: Activity, owners: Owners, silence: Silence) -> bool:
    """Whether the units lose a helper's kernels, while their other launches and their pace stay as they were."""
    ops = activity.ops
    pid = activity.threads.pid[silence.thread]
    units = np.flatnonzero((owners.pid == pid) & owners.has_work)
    later = owners.spans.start[units] > silence.since
    before, after = units[~later], units[later]
    if min(len(before), len(after)) < MIN_REPEATS:
        return False
    helped = ops.thread == silence.thread
    helper_ns = sum_by(owners.of_op[helped], (ops.spans.lengths * ops.computes)[helped], len(owners) + 1)
    others = np.bincount(owners.of_op[~helped] + 1, minlength=len(owners) + 1)[1:]
    if np.mean(helper_ns[before] > 0) < _NEARLY_ALWAYS or median(others[before]) != median(others[after]):
        return False
    saved_ns = median(np.diff(owners.spans.start[before])) - median(np.diff(owners.spans.start[after]))
    return saved_ns < MOST * median(helper_ns[before])


def unrecorded_work(activity: Activity) -> Intervals:
    """The gaps in a device's trace during which its sampled metrics show the multiprocessors at work."""
    ops, trace = activity.ops, activity.trace
    # Metrics number the GPUs in their own way, so only a lone device is certain to be the sampled one.
    if len(ops.on_device) != 1 or not len(metrics := trace.gpu_metrics):
        return Intervals.of()
    is_sm = numbers(metrics, "metric") == Metric.SM
    time, device = numbers(metrics, "time_ns")[is_sm], numbers(metrics, "device")[is_sm]
    working = numbers(metrics, "percent")[is_sm] >= _WORKING_PERCENT
    devices, code = factorize(device)
    if not working.any():
        return Intervals.of()
    kernels = union(ops.spans[ops.computes])
    during_kernels = enclosing(kernels, time) >= 0
    agreement = np.bincount(code[working & during_kernels], minlength=len(devices))
    if agreement.max() < max(MOST * np.count_nonzero(during_kernels) / len(devices), 1):
        return Intervals.of()
    own = code == agreement.argmax()
    busy = union(ops.spans)
    idle = gaps(busy, int(busy.start[0]), int(busy.end[-1]))
    gap = enclosing(idle, time[own])
    samples = np.bincount(gap + 1, minlength=len(idle) + 1)[1:]
    active = np.bincount(gap[working[own]] + 1, minlength=len(idle) + 1)[1:]
    unrecorded = idle[(active >= _LEAST_SAMPLES) & (active >= MOST * samples)]
    return unrecorded if unrecorded.total > _STRAY_WORK_SHARE * kernels.total else Intervals.of()
