"""Blocking copies and synchronisations that keep the host from running ahead of the device."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, Gain, longest
from tracekit.analysis.findings.calls import by_name
from tracekit.analysis.findings.evidence import Evidence
from tracekit.core.arrays import Ints, factorize, latest_by_key, sum_by, take
from tracekit.core.intervals import RunningTotal, merge
from tracekit.core.units import counted
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, CopyCause, IdleCause, Kind
from tracekit.trace.roles import BLOCKING, Role, has_role, roles_of


def find(evidence: Evidence) -> Iterator[Advice]:
    activity, ops = evidence.activity, evidence.ops
    blocking = has_role(roles_of(activity.calls.names), *BLOCKING)[activity.calls.name]
    # A pageable copy to the host returns only when the data is there, whatever the call's name.
    readbacks = ops.call[ops.pageable & (ops.kind == Kind.TRANSFER_OUT)]
    blocking[readbacks[readbacks >= 0]] = True
    frees = np.flatnonzero(activity.call_role == Role.FREE)
    busy_time = RunningTotal(evidence.load.timeline.busy)
    blocking[frees[busy_time.within(activity.calls.spans[frees]) > LAUNCH_LIMIT_NS]] = True
    calls = np.flatnonzero(blocking & evidence.analysis.chosen_calls)
    if not len(calls):
        return
    exposed, hideable = evidence.overlap_gain(CopyCause.HOST_SYNC)
    drains, drained_ns = _drains(evidence, calls, busy_time)
    spans = activity.calls.spans[calls]
    during = (spans.end > evidence.load.start) & (spans.start < evidence.load.end)
    calls = calls[during] if during.any() else calls
    lines = [f"The host blocks in {by_name(evidence, calls)}."]
    if drained_ns:
        lines.append(
            f"The GPU's queue runs empty in {counted(len(drains), 'wait')}. It then idles for "
            f"{evidence.share(drained_ns)} "
            "of host work that could have been done during the wait."
        )
    if hideable:
        lines += evidence.exposure_lines(exposed)
    if hideable > drained_ns:
        title = "Blocking copies and waits keep kernels from overlapping the copies"
        fix = (
            "Copy asynchronously on a second stream, in chunks if need be, and order the work with "
            "events instead of waits."
        )
    else:
        title = "The host waits for the GPU, then leaves it idle"
        fix = (
            "Queue the next work before waiting, or wait less often: read results back asynchronously and use them "
            "one step later. Reading any value on the host, even to print it, is a wait, and so is freeing memory."
        )
    place = (
        longest(exposed.spans)
        if hideable > drained_ns
        else longest(activity.calls.spans[drains], activity.calls.spans[calls])
    )
    yield Advice(
        title,
        lines,
        fix,
        Gain(hideable + drained_ns, hideable + drained_ns, ""),
        place,
        whatif=evidence.replay_overlap() if hideable > drained_ns else None,
    )


def _drains(evidence: Evidence, calls: Ints, busy_time: RunningTotal) -> tuple[Ints, int]:
    """The calls during which the device ran dry, and the idle time after them that the host could have avoided.

    Had it not waited, the host could have got ahead by at most the time for which it waited.
    """
    ops, busy = evidence.ops, evidence.load.timeline.busy
    thread, spans = evidence.activity.calls.thread[calls], evidence.activity.calls.spans[calls]
    # A long stay in a wait, with this device idle, is a wait for another device.
    returning = evidence.load.idle(IdleCause.SYNC)
    late = merge(
        evidence.load.idle(IdleCause.HOST_WORK, IdleCause.BLOCKED),
        returning.where(returning.spans.lengths <= LAUNCH_LIMIT_NS),
    )
    opened = take(busy.end, np.searchsorted(busy.end, late.spans.start, "right") - 1, 0)
    call = latest_by_key(thread, spans.start, ops.thread[late.row], opened)
    caused = (call >= 0) & (spans.end[call] >= opened)
    count = len(evidence.activity.threads)
    # An OS wait may be a lull between requests, which a lead built up over earlier calls cannot shorten.
    asleep = RunningTotal(evidence.load.idle(IdleCause.BLOCKED).spans).within(late.spans[caused])
    drains, after = factorize(call[caused])
    slept = np.minimum(sum_by(after, asleep, len(drains)), spans[drains].lengths)
    awake = sum_by(thread[call[caused]], late.spans[caused].lengths - asleep, count)
    idle = awake + sum_by(thread[drains], slept, count)
    blamed = idle[thread] > 0
    waited = sum_by(thread[blamed], busy_time.within(spans[blamed].clip(evidence.load.start, evidence.load.end)), count)
    return calls[drains], int(np.minimum(idle, waited).sum())
