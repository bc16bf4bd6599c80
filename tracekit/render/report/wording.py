"""The verdicts and key figures in words, for the terminal, the page and Markdown."""

import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tracekit.core.units import change, counted, duration, percent, plural, significant
from tracekit.render.document import Statement as Statement
from tracekit.render.glossary import IDLE_MEANINGS, TERM_MEANINGS
from tracekit.schema.capture import Capture
from tracekit.schema.devices import Device
from tracekit.schema.findings import Finding
from tracekit.schema.notices import Notice
from tracekit.schema.records import Share
from tracekit.schema.requests import Requests
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_name

# Smaller details are not named.
_LEAST_DETAIL_SHARE = 0.05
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
    "assumed_clock",
    "power_covers_part",
    "ncu_not_joined",
    "counts_unmatched",
)


class TermRow(NamedTuple):
    """Means per request, in nanoseconds."""

    term: str
    share: float
    mean: float
    median: float
    tail: float
    details: list[Share]


def unit_noun(requests: Requests) -> str:
    return "run" if requests.source == "capture" else requests.unit


def busiest_device(summary: Summary) -> Device:
    return next(device for device in summary.devices if device.id == summary.verdict.device)


def gpu_name(summary: Summary) -> str:
    """The busiest GPU, as a sentence names it."""
    return f"GPU {summary.verdict.device}" if len(summary.devices) > 1 else "the GPU"


def request_flag(pattern: str) -> str:
    return f"--request {shlex.quote(pattern)}"


def detail_name(share: Share) -> str:
    return short_name(share.name, 60)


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


def source_sentence(requests: Requests) -> str:
    if requests.source == "capture":
        return "No repeated ranges or period were found, so the whole capture counts as one request."
    text = counted(requests.count, requests.unit)
    if requests.source == "log":
        text += " from the log"
        text += f", with the ranges '{requests.pattern}'" if requests.pattern and not requests.batches else ""
    elif requests.period:
        operations, kernels = (
            counted(requests.period.operations, "operation"),
            counted(requests.period.kernels, "kernel"),
        )
        text += f", inferred from a period of {operations} ({kernels})"
    else:
        reasons = {"flag": "", "family": ", chosen automatically", "preset": f", the {requests.stack} preset"}
        text += f" from the NVTX ranges '{requests.pattern}'{reasons.get(requests.chosen_by or '', '')}"
    if requests.scope == "widen":
        text += ", widened to the launches between them"
    if requests.batches:
        tie = "by id" if requests.batches.membership == "ids" else "by time (inferred)"
        text += f", tied {tie} to {counted(requests.batches.count, 'batch')}"
    if requests.ranks:
        groups = f" in {requests.ranks.groups} groups" * (requests.ranks.groups > 1)
        text += (
            f". {len(requests.ranks.each)} ranks run in lock-step{groups}, and the slowest stands for each "
            f"{requests.unit}"
        )
    return f"{text}."


def latency_statement(summary: Summary) -> Statement:
    requests, term = summary.requests, summary.verdict.latency
    noun, everyone = unit_noun(requests), requests.groups.all
    if term is None:
        if not everyone.latency_ns:
            return Statement("Latency", "No verdict", f"There is no whole {noun} to measure.")
        shares = sorted(
            (share for listed in everyone.details.values() for share in listed), key=lambda share: -share.time_ns
        )
        spent = leading_details(shares, 3)
        evidence = f"The {plural(noun)} own no device work, so these are host timings only. Their time is in {spent}."
        return Statement(
            "Latency", f"The median {noun} takes {duration(requests.latency_ns.p50)} on the host", evidence
        )
    time = requests.terms_ns[term]
    whose = f"the {noun}'s" if everyone.count == 1 else f"the mean {noun}'s"
    evidence = (
        f"{duration(time / everyone.count)} of {whose} {duration(everyone.latency_ns / everyone.count)} "
        f"({percent(time, everyone.latency_ns)}) goes to {TERM_MEANINGS[term]}."
    )
    if term == "queue":
        ahead = leading_details(everyone.details[term]).replace("other requests", f"other {plural(noun)}")
        evidence += f" It stands behind {ahead}"
        names = leading_details(everyone.queued_behind)
        evidence += f", above all {names}." if names else "."
        if requests.unit == "step" and everyone.details[term][0].name == "other requests":
            evidence += " That is the host running ahead, which costs no throughput."
    elif term != "dwell" and (parts := leading_details(everyone.details[term])):
        evidence += f" Largest: {parts}."
    runner_up = max((other for other in requests.terms_ns if other != term), key=requests.terms_ns.__getitem__)
    if requests.terms_ns[runner_up] >= 0.8 * time:
        evidence += f" Close behind is {runner_up} ({percent(requests.terms_ns[runner_up], everyone.latency_ns)})."
    return Statement("Latency", f"Bound by {term}", evidence, term)


def throughput_statement(summary: Summary, device: Device) -> Statement:
    scored, stage = device.throughput, device.throughput.verdict or "host"
    span, gpu = scored.end_ns - scored.start_ns, f"GPU {device.id}" if len(summary.devices) > 1 else "the GPU"
    share, idle = percent(scored.scores_ns[stage], span), sum(scored.idle_ns.values())
    over = (
        f"Over the {duration(span)} that the {plural(unit_noun(summary.requests))} span"
        if summary.requests.count > 1
        else f"Over {duration(span)}"
    )
    waits = {"host": "the host", "launch": "launches to take effect", "arrivals": "requests to arrive"}
    if stage in waits:
        evidence = f"{over}, {gpu} spends {share} idle, waiting for {waits[stage]}."
        cause = max(scored.idle_ns, key=scored.idle_ns.__getitem__)
        if stage == "host":
            evidence += f" Mostly, {IDLE_MEANINGS[cause]}."
    else:
        evidence = f"{over}, {gpu} spends {share} {TERM_MEANINGS[stage]}, and is idle for {percent(idle, span)}."
    return Statement(
        "Throughput", f"Bound by {stage}", evidence, {"host": "host_gap", "arrivals": "dwell"}.get(stage, stage)
    )


def statements(summary: Summary) -> list[Statement]:
    diagnosis = summary.capture.diagnosis
    found = (
        [Statement("Capture", "No device work", f"{diagnosis.found} {diagnosis.cause} {diagnosis.remedy}")]
        if diagnosis
        else []
    )
    if summary.requests.count or not diagnosis:
        found.append(latency_statement(summary))
    busiest = next((device for device in summary.devices if device.id == summary.verdict.device), None)
    return [*found, throughput_statement(summary, busiest)] if busiest else found


def key_figures(requests: Requests) -> Iterator[tuple[str, str]]:
    latency = requests.latency_ns
    if requests.count == 1:
        yield "latency", duration(latency.p50)
    elif requests.count:
        yield from ((name, duration(getattr(latency, name))) for name in ("p50", "p95", "p99", "max"))
        cycle = requests.batches.cycle_ns if requests.batches else requests.cycle_ns
        if cycle.p50 is not None:
            yield "batch cycle p50" if requests.batches else "cycle p50", duration(cycle.p50)
        # Where short and long cycles alternate, the median is neither.
        if cycle.p50 and cycle.mean and not 0.8 < cycle.mean / cycle.p50 < 1.25:
            yield "cycle mean", duration(cycle.mean)
        # In a short run, filling and draining the pipeline would dominate the rate.
        if requests.rate_per_s and (requests.elapsed_ns or 0) >= 10 * (latency.p50 or 0):
            yield f"{plural(requests.unit)}/s", significant(requests.rate_per_s)
    if requests.deadline and requests.count:
        late = requests.deadline.late
        yield f"later than {duration(requests.deadline.deadline_ns)}", f"{late:,} ({percent(late, requests.count)})"


def capture_sentence(capture: Capture, devices: list[Device]) -> str:
    counts = capture.counts
    sizes = {"kernel": counts.kernels, "graph launch": counts.graphs, "copy": counts.copies, "memset": counts.memsets}
    parts = [
        duration(capture.end_ns - capture.start_ns),
        *(counted(count, noun) for noun, count in sizes.items() if count),
    ]
    if devices:
        names = sorted({device.name or "GPU" for device in devices})
        parts.append(
            " and ".join(names)
            if len(devices) == 1
            else f"{len(devices)} \N{MULTIPLICATION SIGN} {' and '.join(names)}"
        )
    return " \N{MIDDLE DOT} ".join(parts)


def other_warnings(warnings: Iterable[Notice]) -> list[Notice]:
    """Those that the diagnosis does not already state."""
    return [warning for warning in warnings if warning.code != "no_device_work"]


def gain(finding: Finding) -> str:
    if finding.improves == "reliability":
        return "a risk, not a cost"
    whole = "latency" if finding.improves == "latency" else "the time"
    likely, most = finding.likely_gain_share, percent(finding.gain_share)
    if likely is None or percent(likely) == most:
        return f"saves up to {most} of {whole}"
    return f"likely saves {percent(likely)} of {whole}, at most {most}"


def replayed(finding: Finding) -> str:
    if not finding.replayed:
        return "would model it"
    elapsed, latency = (
        change(1, 1 + part) for part in (finding.replayed.elapsed_change, finding.replayed.mean_latency_change)
    )
    ahead = finding.replayed.elapsed_change < 0 and finding.replayed.mean_latency_change > 0.2
    return f"models {elapsed} elapsed time and {latency} mean latency" + ", as the host runs further ahead" * ahead
