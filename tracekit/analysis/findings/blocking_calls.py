"""Blocking copies and synchronisations that keep the host from running ahead of the GPU."""

from collections.abc import Iterator

import numpy as np

from tracekit.analysis.findings.advice import Advice, longest
from tracekit.analysis.findings.claims import Claim
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.overlap import LIKELY_HIDDEN_SHARE, exposed_copies, exposure_lines, replay_overlap
from tracekit.analysis.findings.phrases import calls_by_name, function_lines, place_of
from tracekit.analysis.host.sites import host_sites, in_long_gaps
from tracekit.analysis.host.whereabouts import Whereabouts
from tracekit.core.arrays import Ints, mask_of
from tracekit.core.intervals import Pieces, RunningTotal, merge, touches, union
from tracekit.core.ratios import is_most
from tracekit.core.units import counted, duration
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, CopyCause, Kind
from tracekit.trace.roles import Role

# Results are still needed at some point, so some waits stay.
_LIKELY_SHARE = 0.75
_FEWER_WAITS = Changes(host_speedup=((CopyCause.HOST_SYNC.label, 1 / (1 - _LIKELY_SHARE)),))


def find(evidence: Evidence) -> Iterator[Advice]:
    claims, waits = evidence.claims, evidence.waits
    if not len(waits.spans) and not len(claims.returning.row):
        return
    exposed = exposed_copies(evidence, CopyCause.HOST_SYNC)
    late = claims.late(Claim.BLOCKING_CALLS)
    # The return from a wait is this rule's in any gap, unless packing tiny copies would remove that wait.
    returning = claims.within(claims.returning, *(claim for claim in Claim if claim != Claim.TINY_COPIES))
    restarting = merge(claims.launching(Claim.BLOCKING_CALLS), claims.staging_of_small_copies(Claim.BLOCKING_CALLS))
    idle = merge(late, returning, restarting)
    # Had it not waited, the host could have got ahead by at most the time for which it waited.
    waited_ns = evidence.load.time_in(union(waits.spans))
    avoidable_ns = min(idle.spans.total, waited_ns + restarting.spans.total)

    lines = [waits_line(evidence)] if len(waits.spans) else []
    copy_lines = exposure_lines(evidence, exposed) if exposed.hideable_ns else []
    idle_lines = list(_idle_lines(evidence, idle, late, returning)) if len(idle.row) else []
    is_about_copies = exposed.hideable_ns > idle.spans.total
    lines += [*copy_lines, *idle_lines[:1]] if is_about_copies else [*idle_lines, *copy_lines]
    gain = evidence.host_gain(
        idle.spans.total + exposed.hideable_ns,
        round(_LIKELY_SHARE * avoidable_ns + LIKELY_HIDDEN_SHARE * exposed.hideable_ns),
        "the host runs ahead through three quarters of these waits",
    )
    if is_about_copies:
        title = f"Blocking copies and waits keep {_what_could_overlap(evidence, exposed.hideable_ns)}"
        whatif = replay_overlap(evidence) or Changes(overlap=True)
        fix = _copy_fix(evidence, exposed.pieces.row)
        yield Advice(title, lines, fix, gain, longest(exposed.pieces.spans), whatif=whatif)
    elif _waits_for_other_gpu(evidence, returning, idle):
        title = "The host waits for another GPU, and leaves this one idle"
        fix = "Launch the work of every GPU before waiting for any, or give each GPU a host thread of its own."
        yield Advice(title, lines, fix, gain, longest(idle.spans), whatif=_FEWER_WAITS)
    else:
        title = "The host waits for the GPU, then leaves it idle"
        yield Advice(title, lines, wait_fix(evidence), gain, longest(idle.spans, waits.spans), whatif=_FEWER_WAITS)


def _what_could_overlap(evidence: Evidence, hideable_ns: int) -> str:
    running_ns = evidence.load.running_ns
    if running_ns[Kind.KERNEL] >= hideable_ns:
        return "kernels from overlapping the copies"
    if min(running_ns[Kind.TRANSFER_IN], running_ns[Kind.TRANSFER_OUT]) > running_ns[Kind.KERNEL]:
        return "H2D and D2H copies from overlapping"
    return "other work from overlapping the copies"


def waits_line(evidence: Evidence) -> str:
    """Names the waits in the scored time, or all if it has none, and where the costly ones are in the program."""
    activity, waits, draining = evidence.activity, evidence.waits, evidence.claims.draining_waits
    scored = touches(waits.spans, evidence.load.cover)
    # A thread that launches only on other GPUs waits for those.
    launches_here = mask_of(activity.ops.thread[evidence.load.timeline.rows], len(activity.threads))
    launches_elsewhere = mask_of(activity.ops.thread, len(activity.threads)) & ~launches_here
    scored &= ~launches_elsewhere[waits.thread]
    shown = scored if scored.any() else ~scored
    calls = calls_by_name(activity.calls, waits.calls[shown[: len(waits.calls)]])
    sleeps = calls_by_name(activity.os_calls, waits.os_calls) if len(waits.os_calls) else ""
    line = f"The host waits for the GPU in {', '.join(filter(None, [sleeps, calls]))}"
    costly = union(activity.threads.axis.place(waits.thread[draining], waits.spans[draining]))
    place = place_of(Whereabouts(evidence.analysis, costly), evidence.load.span_ns)
    return f"{line}, mostly under {place}." if place else f"{line}."


def _idle_lines(evidence: Evidence, idle: Pieces, late: Pieces, returning: Pieces) -> Iterator[str]:
    line = f"The GPU then idles for {evidence.share(idle.spans.total)} in {counted(len(np.unique(idle.row)), 'gap')}"
    longer = in_long_gaps(evidence.load, late)
    if is_most(longer.spans.total, idle.spans.total):
        site = host_sites(evidence.analysis, evidence.load, longer)[0]
        place = site.where.python_function or site.name or place_of(site.where, evidence.load.span_ns)
        yield f"{line}, most of all while the host is in {place}." if place else f"{line}, while the host works."
        yield from function_lines(site.where)
    else:
        rest = ", and the rest until the next launch" if returning.spans.total < idle.spans.total else ""
        yield f"{line}: {duration(returning.spans.total)} until the wait returns{rest}."
    if len(evidence.waits.os_calls):
        how = ", through a host callback" if np.any(evidence.activity.call_role == Role.HOST_CALLBACK) else ""
        yield f"The OS calls end just after the GPU's work does, so that is what they wait for{how}."


def _waits_for_other_gpu(evidence: Evidence, returning: Pieces, idle: Pieces) -> bool:
    """Whether most of the idle time is in waits, far longer than a return takes, while another GPU works."""
    whole, here = evidence.analysis.devices.whole, evidence.load.timeline.device
    long = returning.spans[returning.spans.lengths > LAUNCH_LIMIT_NS]
    if not len(long):
        return False
    elsewhere = union(*(timeline.busy for device, timeline in whole.items() if device != here))
    return is_most(int(RunningTotal(elsewhere).within(long).sum()), idle.spans.total)


def _copy_fix(evidence: Evidence, copies: Ints) -> str:
    pinning = "" if evidence.ops.pinned[copies].all() else "pin_memory=True, and "
    return evidence.words.choose(
        "Use cudaMemcpyAsync from pinned memory on a second stream, in chunks if need be, and order the work with "
        "events instead of waits.",
        pytorch=f"Copy the next batch while this one computes: {pinning}.to(device, non_blocking=True) "
        "on a second torch.cuda.Stream.",
        jax="Put the next batch on the GPU with jax.device_put while this one computes.",
        directives="Make the updates asynchronous (async in OpenACC, nowait in OpenMP), in chunks if need be.",
    )


def wait_fix(evidence: Evidence) -> str:
    return evidence.words.choose(
        "Queue the next work before waiting, and synchronise only where the host needs a result: kernels on one "
        "stream already run in order. Read results back asynchronously, and use them one step later.",
        pytorch="Remove synchronisations from the step: .item(), .cpu(), print or `if` on a tensor, boolean masks and "
        "copies without non_blocking=True all wait. torch.cuda.set_sync_debug_mode('warn') finds them.",
        server="Prepare the next batch while the GPU runs this one, with the server's asynchronous or overlap "
        "scheduler.",
        jax="Dispatch the next step before reading this one's result: call block_until_ready() or convert to NumPy "
        "only every few steps, or put several steps into one jax.lax.scan.",
        tensorrt="Enqueue the next inference before waiting for this one, with a second set of buffers.",
        directives="Each construct waits for its kernel. Make them asynchronous (async in OpenACC, nowait in OpenMP), "
        "and wait only where the host needs a result.",
    )
