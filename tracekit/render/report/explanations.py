"""Sentences that say why: the tail, the pipeline, overlap, and whether kernels matter."""

from collections.abc import Iterator

from tracekit.core.units import duration, percent, plural, significant
from tracekit.render.report.wording import detail_name
from tracekit.schema.devices import Device
from tracekit.schema.requests import Requests
from tracekit.schema.summary import Summary
from tracekit.trace.kernel_names import short_name


def tail_sentence(requests: Requests) -> str:
    tail, groups, nouns = requests.tail, requests.groups, plural(requests.unit)
    if tail is None or 10 * tail.excess_ns * groups.median.count < groups.median.latency_ns:
        return f"The slowest {nouns} are within 10% of the median."
    parts = []
    for term, excess in sorted(tail.terms_ns.items(), key=lambda item: -item[1])[:3]:
        if 10 * excess >= tail.excess_ns:
            named = next((one.name for one in tail.details if one.term == term and 2 * one.excess_ns >= excess), None)
            if term == "queue":
                named = f"behind {detail_name(groups.tail.queued_behind[0])}"
            parts.append(
                f"{duration(excess)} of {term}" + (f" ({short_name(named, 50)})" if named and term != "dwell" else "")
            )
    shared = " and ".join(pattern.text for pattern in tail.patterns)
    common = (
        f"For the most part {shared}." if shared else "No warm-up, size, thread or stretch of time sets them apart."
    )
    return f"The slowest {nouns} take {duration(tail.excess_ns)} more than the median: {', '.join(parts)}. {common}"


def excess_name(cause: str) -> str:
    return {"not_overlapped": "work that is not overlapped", "variation": "variation and background"}.get(
        cause, f"idle: {cause}"
    )


def pipeline_sentence(summary: Summary) -> str:
    found = summary.pipeline
    assert found
    nouns = plural(summary.requests.unit)
    if found.cycle_ns > 1.05 * found.observed_cycle_ns:
        return (
            f"No ceiling can be modelled: the median batch needs {duration(found.cycle_ns)}, yet the run's "
            f"mean cycle is "
            f"{duration(found.observed_cycle_ns)}. The batches differ too much, or run side by side."
        )
    sentence = (
        f"With full overlap the cycle would be {duration(found.cycle_ns)}, a modelled ceiling of "
        f"{significant(found.ceiling_per_s)} "
        f"{nouns}/s{f' through GPU {summary.verdict.device}' * (len(summary.devices) > 1)}. "
        f"The run has {duration(found.observed_cycle_ns)} and {significant(found.observed_per_s)}/s."
    )
    if found.observed_cycle_ns <= 1.01 * found.cycle_ns:
        return f"{sentence} It is at that ceiling already."
    leading = [
        item
        for item in sorted(found.excess_ns.items(), key=lambda item: -item[1])[:2]
        if 100 * item[1] > found.observed_cycle_ns
    ]
    listed = " and ".join(f"{excess_name(cause)} ({duration(time)})" for cause, time in leading)
    return f"{sentence} The difference is mostly {listed}." if listed else sentence


def overlap_sentence(device: Device) -> str:
    span, bound = device.end_ns - device.start_ns, device.overlap_gain_bound_ns
    hidden = (
        f"Kernels hide {duration(device.hidden_copy_ns)} of copying."
        if device.hidden_copy_ns
        else "No copying is hidden."
    )
    sentences = [
        hidden,
        f"Kernels hide {duration(device.hidden_communication_ns)} of communication."
        * bool(device.hidden_communication_ns),
        f"Both directions copy at once for {duration(device.both_directions_ns)}." * bool(device.both_directions_ns),
        "This GPU has one copy engine." * (device.copy_engines == 1),
        f"Perfect overlap would save at most {duration(bound)} ({percent(bound, span)}).",
    ]
    return " ".join(filter(None, sentences))


def kernels_sentence(summary: Summary) -> str | None:
    """Only where kernels are too small a part to be worth tuning."""
    span, terms = sum(device.end_ns - device.start_ns for device in summary.devices), summary.requests.terms_ns
    running = sum(device.time_ns["kernel"] for device in summary.devices)
    scored = [
        (one.throughput.scores_ns["kernel"], one.throughput.end_ns - one.throughput.start_ns) for one in summary.devices
    ]
    if not running or any(
        20 * part > whole for part, whole in [(running, span), (terms["kernel"], sum(terms.values())), *scored]
    ):
        return None
    return f"They are {percent(running, span)} of device time, so tuning them would gain almost nothing."


def labelled(summary: Summary) -> Iterator[tuple[str, str]]:
    if small := kernels_sentence(summary):
        yield "Kernels", small
    if summary.requests.tail:
        yield "Tail", tail_sentence(summary.requests)
    if summary.pipeline:
        yield "Pipeline", pipeline_sentence(summary)
