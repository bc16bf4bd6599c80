"""Which headline figures reflect the program, and so may decide a verdict."""

import re

from tracekit.compare.likeness import Runs
from tracekit.core.units import counted, percent
from tracekit.schema.summary import Summary
from tracekit.trace.presets import PRESETS

# With fewer requests, p95 is one of the five slowest.
LEAST_FOR_P95 = 100
# A run with no request open for this much of its time may be waiting for arrivals.
_PAUSED_SHARE = 0.1
# A host that is in OS calls for most of a pause is asleep, not working.
_ASLEEP_SHARE = 0.5
# With this much of its latency in the queue, a step's latency shows how far the host runs ahead.
_DEEP_QUEUE_SHARE = 0.2
_WAITS_FOR_WORK = re.compile(r"(?i)wait|idle|sleep|poll|recv|accept|dequeue")


def in_steps(run: Summary) -> bool:
    """Whether the units run in a closed loop, so that the time from one to the next is the headline."""
    if run.headline:
        return run.headline.kind == "step"
    return run.requests.unit != "request" and not run.requests.batches


def has_arrivals(run: Summary) -> bool:
    return bool(run.requests.batches) or run.requests.source == "log"


def why_cycle_cannot_gate(runs: Runs) -> str | None:
    if any(map(has_arrivals, runs)):
        return "arrivals set it"
    paused = max(map(_share_waiting_for_work, runs))
    return f"arrivals may set it: no request is open for {percent(paused)} of the run" if paused else None


def _share_waiting_for_work(run: Summary) -> float:
    """Outside a server, a step follows the last at once. A pause in a range such as data loading is self-made."""
    requests = run.requests
    paused = 1 - run.series.open_ns / max(requests.elapsed_ns or 0, 1)
    serves = any(preset.continuous and preset.stack == requests.stack for preset in PRESETS)
    if (requests.unit == "step" and not serves) or paused < _PAUSED_SHARE:
        return 0
    return paused if _pauses_for_arrivals(run) else 0


def _pauses_for_arrivals(run: Summary) -> bool:
    site = next(iter(run.host_sites), None)
    if site and site.name:
        return bool(_WAITS_FOR_WORK.search(site.name))
    if run.requests.unit == "request" or not site:
        return run.requests.unit == "request"
    in_os_calls = sum(call.time_ns for call in site.os_calls if call.category == "os_call")
    return in_os_calls > _ASLEEP_SHARE * site.time_ns


def runs_ahead(run: Summary) -> bool:
    requests = run.requests
    queued_share = requests.terms_ns.get("queue", 0) / max(requests.groups.all.latency_ns, 1)
    return requests.unit == "step" and queued_share >= _DEEP_QUEUE_SHARE


def why_latency_cannot_gate(runs: Runs, cycle_gates: bool) -> str | None:
    if len({run.requests.scope for run in runs if run.requests.source == "nvtx" and not run.requests.batches}) > 1:
        return "only some runs' ranges were widened; set --scope"
    if cycle_gates and any(map(runs_ahead, runs)):
        return "it mostly shows how far the host runs ahead"
    return None


def why_p95_cannot_gate(runs: Runs) -> str | None:
    if min(run.requests.count for run in runs) < LEAST_FOR_P95:
        return f"it needs {counted(LEAST_FOR_P95, runs[0].requests.unit)}"
    return None
