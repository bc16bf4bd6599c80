"""Host work or waiting that leaves the GPU with nothing to run."""

from collections.abc import Iterator

from tracekit.analysis.findings.advice import Advice, Gain
from tracekit.analysis.findings.evidence import Evidence
from tracekit.analysis.findings.lateness import FEEDERS, Lateness
from tracekit.analysis.findings.phrases import (
    function_lines,
    is_one_stall,
    leading_names,
    listed,
    location_lines,
    mpi_lines,
    shortened,
)
from tracekit.analysis.host.occupation import Occupation
from tracekit.analysis.host.sites import mpi_times
from tracekit.core.units import duration, percent, plural
from tracekit.options.changes import Changes
from tracekit.schema.vocabulary import IdleCause
from tracekit.trace.recorder import Topic

_ASSUMED_SPEEDUP = 2
# The range that PyTorch puts around an update.
_OPTIMIZER_STEP = "Optimizer.step#"
# A sampled function with this share of a site is named in the title.
_DOMINANT_FUNCTION_SHARE = 0.25
# Less time off the CPU than this is ordinary scheduling.
_NOTABLE_OFF_CPU_SHARE = 0.1

# What the host does, as in "The GPU idles while the host ...", and the fix.
_ADVICE = {
    Occupation.DECODER: (
        "waits for the video decoder",
        "Decode ahead on another thread into a deeper queue, use more of the GPU's decoders at once, or lower the "
        "resolution or frame rate. With a live source this is only the wait for the next frame.",
    ),
    Occupation.MPI: (
        "is in MPI",
        "Overlap the exchange with kernels: post MPI_Isend and MPI_Irecv, launch the work that needs no remote data, "
        "then wait. Pass GPU buffers straight to a GPU-aware MPI, and check whether one rank arrives late.",
    ),
    Occupation.OTHER_RANKS: (
        "waits for other ranks",
        "Find the rank that arrives last (tracekit fleet), and take barriers and host collectives out of the step.",
    ),
    Occupation.COMPILER: (
        "compiles",
        "Run every input shape once before the work that matters, pad inputs to a few fixed shapes, and keep the "
        "compiler's cache between runs.",
    ),
    Occupation.GARBAGE_COLLECTOR: (
        "collects garbage",
        "Call gc.freeze() after start-up, or turn the collector off and run it every few hundred steps.",
    ),
    Occupation.PRINTING: (
        "formats text",
        "Print less, write binary instead of text, or print on another thread while the GPU runs.",
    ),
    Occupation.GIL: (
        "waits for Python's GIL",
        "Another Python thread holds the GIL. Move its work to a process of its own, or to code that releases the GIL.",
    ),
    Occupation.LOCK: (
        "waits for a lock",
        "Another thread holds a lock that the launching thread needs. Hold it for less time, or give each thread its "
        "own data.",
    ),
    Occupation.FILE: (
        "reads or writes files",
        "Move the I/O to another thread: read ahead, and write results in the background or less often.",
    ),
    Occupation.SOCKET: (
        "waits for another process or the network",
        "Speed up the other side, or ask for the next item before this one's GPU work ends.",
    ),
    Occupation.SLEEP: (
        "sleeps",
        "Remove the sleep, or wait for an event instead of polling. If it paces the loop on purpose, nothing is wrong.",
    ),
    Occupation.DRIVER: (
        "is in the driver",
        "Look for driver work in the loop, such as mapping memory, creating handles or querying the GPU's state, and "
        "do it once.",
    ),
    Occupation.OTHER_THREAD: (
        "waits for another thread",
        "Speed up the thread that it waits for, or let that thread work one step ahead.",
    ),
    Occupation.UNKNOWN_WAIT: (
        "waits off the CPU",
        "The thread is blocked, or has no free core. Move the wait off the launching thread.",
    ),
    Occupation.ARRIVALS: (
        "waits, most likely for the next request",
        "If so, nothing is slow and the GPU has capacity to spare: send more load to find its limit.",
    ),
}


def find(evidence: Evidence) -> Iterator[Advice]:
    for late in evidence.lateness:
        where = late.site.where
        doing, fix = _advice(evidence, late)
        saved_ns = where.time_ns - where.time_ns // _ASSUMED_SPEEDUP
        if late.occupation in FEEDERS:
            gain = Gain(where.time_ns, saved_ns, "the wait for input is halved")
        elif late.occupation == Occupation.ARRIVALS:
            gain = Gain(where.time_ns, 0, "no request was waiting")
        else:
            gain = evidence.host_gain(where.time_ns, saved_ns, "this time is halved")
        title = f"The GPU idles while the host {doing}"
        yield Advice(title, list(_lines(evidence, late, title)), fix, gain, where.longest, whatif=_whatif(late))


def _advice(evidence: Evidence, late: Lateness) -> tuple[str, str]:
    name, where = late.site.name, late.site.where
    if late.occupation == Occupation.WORK:
        return _work(evidence, late), _work_fix(evidence, late)
    if late.occupation == Occupation.LOADER:
        doing = "waits for the data loader" if late.is_waiting else "loads data"
        fix = _loader_fix(evidence, late)
    else:
        doing, fix = _ADVICE[late.occupation]
    if late.occupation == Occupation.MPI and (calls := mpi_times(where)):
        return f"is in {' and '.join(leading_names(calls))}", fix
    if late.occupation == Occupation.UNKNOWN_WAIT and not where.os_calls:
        fix = _to_see_more(evidence, fix, Topic.OS_CALLS)
    place = name or where.python_function
    return f"{doing}, in {place}" if place else doing, fix


def _work(evidence: Evidence, late: Lateness) -> str:
    name, where = late.site.name, late.site.where
    if where.python_function:
        return f"runs {where.python_function}"
    if name:
        return f"is in {name}"
    if where.operators and where.is_most(where.operators[0][1]):
        return f"is in {where.operators[0][0]}"
    if where.is_most(where.operator_ns):
        return "is inside PyTorch's operators"
    if where.sampled_functions and where.sampled_functions[0][1] > _DOMINANT_FUNCTION_SHARE * where.time_ns:
        return f"runs {shortened(where.sampled_functions)[0][0]}"
    if late.is_between_units:
        return f"works between {plural(evidence.unit)}"
    return f"works in {where.ranges[-1]}" if where.ranges else "does other work"


def _work_fix(evidence: Evidence, late: Lateness) -> str:
    name, where = late.site.name, late.site.where
    if any(label.startswith(_OPTIMIZER_STEP) for label in where.ranges):
        return (
            "The optimizer's update takes the host longer than the GPU. Use a fused one (fused=True for Adam, AdamW "
            "and SGD), or compile its step with torch.compile."
        )
    if where.is_most(where.operator_ns):
        return (
            "The operators' own work on the CPU holds the GPU up. Check that their tensors are on the GPU, and cut "
            "their number with torch.compile or a larger batch."
        )
    fix = "Shorten this work, move it to the GPU, or do it on another thread while the GPU runs."
    if name or where.python_function or where.sampled_functions:
        return fix
    has_frames = evidence.recorder.how_to_record(Topic.PYTHON_FRAMES) is not None
    return _to_see_more(evidence, fix, Topic.PYTHON_FRAMES if has_frames else Topic.CPU_SAMPLES)


def _to_see_more(evidence: Evidence, fix: str, topic: Topic) -> str:
    how = evidence.recorder.how_to_record(topic)
    return f"{fix} The capture does not show what it is. {how}" if how else fix


def _loader_fix(evidence: Evidence, late: Lateness) -> str:
    if evidence.pace.uses_dali:
        return (
            "Give the DALI pipeline more threads (num_threads) and a deeper queue (prefetch_queue_depth), move its "
            "CPU operators to the GPU, or read from faster storage."
        )
    if late.is_waiting:
        return evidence.words.choose(
            "Give the loader more workers and a deeper prefetch queue, read from faster storage, or decode and "
            "augment on the GPU.",
            pytorch="Give the DataLoader more workers (num_workers, up to the free cores) with "
            "persistent_workers=True, make each sample cheaper, or decode and augment on the GPU.",
        )
    return evidence.words.choose(
        "The launching thread reads and prepares its input itself. Do that on other threads, ahead of the GPU.",
        pytorch="The training thread prepares each batch itself. Give the DataLoader workers (num_workers=4 or more) "
        "and pin_memory=True.",
    )


def _lines(evidence: Evidence, late: Lateness, title: str) -> Iterator[str]:
    where = late.site.where
    longest_ns = where.longest[1] - where.longest[0]
    size = f"That is {evidence.share(where.time_ns)}"
    if evidence.count > 1 and is_one_stall(where):
        yield f"{size}, nearly all in one stall. It is not a cost of every {evidence.unit}."
    else:
        yield f"{size}, and the longest stretch is {duration(longest_ns)}."
    if late.clue:
        yield late.clue
    serves = evidence.unit == "request" or evidence.alignment.source.continuous
    if serves and late.is_between_units and not late.site.name and not evidence.alignment.arrivals:
        yield (
            f"This lies between {plural(evidence.unit)}, so it may only be a wait for arrivals; --request-log "
            "would tell."
        )
    if late.occupation == Occupation.MPI:
        yield from mpi_lines(evidence)
    yield from location_lines(where, said=title)
    if os_calls := listed(where.os_calls, where.time_ns):
        yield f"OS calls: {os_calls}."
    elif waits := listed(where.python_waits, where.time_ns):
        yield f"Blocking calls: {waits}."
    yield from function_lines(where)
    if where.descheduled_ns and where.descheduled_ns > _NOTABLE_OFF_CPU_SHARE * where.time_ns:
        yield f"The thread was off the CPU for {percent(where.descheduled_ns, where.time_ns)} of it."


def _whatif(late: Lateness) -> Changes:
    if late.occupation == Occupation.LOADER:
        return Changes(loader_speedup=_ASSUMED_SPEEDUP)
    cause = IdleCause.BLOCKED if late.is_waiting and late.site.where.os_calls else IdleCause.HOST_WORK
    return Changes(host_speedup=((late.site.pattern or cause.label, _ASSUMED_SPEEDUP),))
