"""The verdicts and key figures in words, for the terminal, the page and Markdown."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple

from tracekit.core.units import counted, duration, percent
from tracekit.schema.capture import Capture, Coverage
from tracekit.schema.devices import Device
from tracekit.schema.findings import Finding
from tracekit.schema.notices import Notice
from tracekit.schema.records import Share
from tracekit.schema.requests import Requests
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_name

# Smaller details are not named.
_LEAST_DETAIL_SHARE = 0.05
_DETAIL_LENGTH = 60
NAME_IN_A_SENTENCE = 40
NO_FINDINGS = "No fix that a trace can show would gain 1%."
# These change how the verdict should be read, so the page repeats them beside it.
GRAVE_WARNINGS = (
    "damaged_records",
    "clock_offset",
    "implausible_power",
    "low_ownership",
    "no_whole_requests",
    "ranges_do_not_launch",
    "overlapping_requests",
    "ids_unmatched",
    "failures_after_capture",
    "stuck_sensor",
    "totals_disagree",
    "assumed_clock",
    "power_covers_part",
    "ncu_not_joined",
    "counts_unmatched",
)


class TermRow(NamedTuple):
    """One term's share of the latency, and its means per request in nanoseconds."""

    term: str
    share: float
    mean: float
    median: float
    tail: float
    details: list[Share]


def unit_noun(summary: Summary) -> str:
    """Ranges that are requests only by default, and run in a closed loop, are read as steps."""
    requests, headline = summary.requests, summary.headline
    if requests.source == "capture":
        return "run"
    return "step" if requests.unit == "request" and headline and headline.kind == "step" else requests.unit


def unit_of_kernels(summary: Summary) -> str:
    """What `kernels.units` counts. Batched requests share their kernels, and each rank has its own."""
    requests = summary.requests
    unit = "batch" if requests.batches else unit_noun(summary)
    return f"{unit} and rank" if requests.ranks else unit


def busiest_device(summary: Summary) -> Device:
    return next(device for device in summary.devices if device.id == summary.verdict.device)


def gpu_name(summary: Summary) -> str:
    """The busiest GPU, as a sentence names it."""
    return f"GPU {summary.verdict.device}" if len(summary.devices) > 1 else "the GPU"


def request_flag(pattern: str) -> str:
    return f"--request {shlex.quote(pattern)}"


def detail_name(share: Share) -> str:
    return short_name(share.name, _DETAIL_LENGTH)


def leading_details(details: list[Share], limit: int = 2) -> str:
    whole = sum(share.time_ns for share in details)
    named = [share for share in details if share.category != "other"][:limit]
    return ", ".join(
        f"{detail_name(share)} ({percent(share.time_ns, whole)})"
        for share in named
        if share.time_ns >= _LEAST_DETAIL_SHARE * whole
    )


def term_rows(requests: Requests) -> list[TermRow]:
    groups = requests.groups
    return [
        TermRow(
            term,
            total / groups.all.latency_ns,
            total / groups.all.count,
            groups.median.terms_ns[term] / groups.median.count,
            groups.tail.terms_ns[term] / groups.tail.count,
            groups.all.details[term],
        )
        for term, total in requests.terms_ns.items()
        if total
    ]


def capture_sentence(capture: Capture, devices: list[Device]) -> str:
    counts = capture.counts
    sizes = {"kernel": counts.kernels, "graph launch": counts.graphs, "copy": counts.copies, "memset": counts.memsets}
    parts = [
        duration(capture.end_ns - capture.start_ns),
        *(counted(count, noun) for noun, count in sizes.items() if count),
    ]
    if devices:
        names = sorted({device.name or "GPU" for device in devices})
        models = " and ".join(names)
        parts.append(models if len(devices) == 1 else f"{len(devices)} \N{MULTIPLICATION SIGN} {models}")
    return " \N{MIDDLE DOT} ".join(parts)


def other_warnings(warnings: Iterable[Notice]) -> list[Notice]:
    """The warnings that the diagnosis does not already state."""
    return [warning for warning in warnings if warning.code != "no_device_work"]


def gain(finding: Finding, summary: Summary) -> str:
    if finding.improves == "reliability":
        return "a risk, not a cost"
    whole = "that span" if unit_noun(summary) == "run" else "the time"
    if finding.improves == "latency":
        whole = "latency"
    likely, most = finding.likely_gain_share, percent(finding.gain_share)
    if not likely:
        return f"affects {most} of {whole}" if finding.gain_share else "costs nothing here"
    if percent(likely) == most:
        return f"likely saves {most} of {whole}"
    return f"likely saves {percent(likely)} of {whole}, at most {most}"


def energy_unit(summary: Summary) -> str | None:
    """What energy is given per. A request stands for a success, and a whole run has no unit."""
    if summary.requests.source == "capture":
        return None
    return "request" if summary.deadline_ns or summary.outcomes else summary.requests.unit


def occupants(coverage: Coverage) -> str:
    """A clause that names what fills the time outside the counted units, or nothing."""
    named = [
        f"{duration(share.time_ns)} in {short_name(share.name, NAME_IN_A_SENTENCE)}"
        for share in coverage.unaccounted_in
    ]
    return f", with {' and '.join(named)}" if named else ""
