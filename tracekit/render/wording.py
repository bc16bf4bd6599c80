"""The sentences that the terminal, the page and Markdown share."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.core.kernel_names import short_name
from tracekit.core.units import counted, duration, percent, plural, significant
from tracekit.summary import model

TERM_MEANINGS = {
    "dwell": "waiting for a batch to start",
    "host_pre": "host work before the first launch",
    "queue": "waiting while the GPU runs other work",
    "launch": "waiting for an idle GPU to start submitted work",
    "transfer_in": "copying to the GPU",
    "kernel": "running kernels",
    "communication": "communicating between GPUs",
    "device_memory": "copying and setting memory on the GPU",
    "transfer_out": "copying from the GPU",
    "host_gap": "the host being late with the next launch",
    "host_post": "host work after the last operation",
}
CATEGORIES = {"call": "CUDA call", "os_call": "OS call", "range": "NVTX range", "function": "sampled"}
# These change how the verdict should be read, so the page repeats them beside it.
GRAVE_WARNINGS = ("low_ownership", "no_whole_requests", "ranges_do_not_launch", "overlapping_requests", "ids_unmatched")


class Statement(NamedTuple):
    """`term` picks the colour."""

    label: str
    headline: str
    evidence: str
    term: str | None = None


class TermRow(NamedTuple):
    """Means per request, in nanoseconds."""

    term: str
    share: float
    mean: float
    median: float
    tail: float
    details: list[model.Share]


def unit_noun(requests: model.Requests) -> str:
    return "run" if requests.source == "capture" else requests.unit


def request_flag(pattern: str) -> str:
    return f"--request {shlex.quote(pattern)}"


def detail_name(share: model.Share) -> str:
    return short_name(share.name, 60)


def leading_details(details: list[model.Share], limit: int = 2) -> str:
    whole = sum(share.time_ns for share in details)
    named = [share for share in details if share.category != "other"][:limit]
    return ", ".join(
        f"{detail_name(share)} ({percent(share.time_ns, whole)})" for share in named if 20 * share.time_ns >= whole
    )


def term_rows(requests: model.Requests) -> list[TermRow]:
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


def source_sentence(requests: model.Requests) -> str:
    if requests.source == "capture":
        return "No repeated ranges or period were found, so the whole capture counts as one request."
    text = counted(requests.count, requests.unit)
    if requests.period:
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
        text += f". {len(requests.ranks.each)} ranks run in lock-step, and the slowest stands for each {requests.unit}"
    return f"{text}."


def latency_statement(summary: model.Summary) -> Statement:
    requests, term = summary.requests, summary.verdict.latency
    noun, everyone = unit_noun(requests), requests.groups.all
    if term is None:
        if not everyone.latency_ns:
            return Statement("Latency", "No verdict", f"There is no whole {noun} to measure.")
        spent = leading_details(everyone.details.get("host_pre", []), 3)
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
    elif term != "dwell" and (parts := leading_details(everyone.details[term])):
        evidence += f" Largest: {parts}."
    runner_up = max((other for other in requests.terms_ns if other != term), key=requests.terms_ns.__getitem__)
    if requests.terms_ns[runner_up] >= 0.8 * time:
        evidence += f" Close behind is {runner_up} ({percent(requests.terms_ns[runner_up], everyone.latency_ns)})."
    return Statement("Latency", f"Bound by {term}", evidence, term)


def statements(summary: model.Summary) -> list[Statement]:
    diagnosis = summary.capture.diagnosis
    found = (
        [Statement("Capture", "No device work", f"{diagnosis.found} {diagnosis.cause} {diagnosis.remedy}")]
        if diagnosis
        else []
    )
    return [*found, latency_statement(summary)] if summary.requests.count or not diagnosis else found


def key_figures(requests: model.Requests) -> Iterator[tuple[str, str]]:
    latency = requests.latency_ns
    if requests.count == 1:
        yield "latency", duration(latency.p50)
    elif requests.count:
        yield from ((name, duration(getattr(latency, name))) for name in ("p50", "p95", "p99", "max"))
        cycle = requests.batches.cycle_ns if requests.batches else requests.cycle_ns
        if cycle.p50 is not None:
            yield "batch cycle p50" if requests.batches else "cycle p50", duration(cycle.p50)
        # In a short run, filling and draining the pipeline would dominate the rate.
        if requests.rate_per_s and (requests.elapsed_ns or 0) >= 10 * (latency.p50 or 0):
            yield f"{plural(requests.unit)}/s", significant(requests.rate_per_s)
    if requests.deadline and requests.count:
        late = requests.deadline.late
        yield f"later than {duration(requests.deadline.deadline_ns)}", f"{late:,} ({percent(late, requests.count)})"


def capture_sentence(capture: model.Capture, devices: list[model.Device]) -> str:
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


def other_warnings(warnings: list[model.Notice]) -> list[model.Notice]:
    """Those that the diagnosis does not already state."""
    return [warning for warning in warnings if warning.code != "no_device_work"]
