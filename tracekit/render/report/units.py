"""The lines under the title: what the units of work are, and which of them are left out."""

import re
from collections.abc import Iterator

from tracekit.core.units import counted, duration, plural
from tracekit.render.report.wording import unit_noun
from tracekit.schema.capture import Capture, Coverage
from tracekit.schema.requests import Requests
from tracekit.schema.summary import Summary


def about(summary: Summary) -> list[str]:
    """The lines under the title."""
    requests, coverage = summary.requests, summary.coverage
    if not requests.count and not requests.truncated:
        return []
    one_of_several = len(summary.run_phases) > 1 and (
        "--phase" in summary.selection or (coverage and coverage.outside_ns)
    )
    if requests.source == "capture" and one_of_several:
        return ["This phase does not repeat, so all of it counts as one run."]
    unit = unit_noun(summary)
    sentences = [source_sentence(requests, summary.capture, unit)]
    if coverage:
        sentences += _set_apart(unit, coverage)
    headline = summary.headline
    if headline and headline.kind == "step" and headline.count < requests.count:
        sentences.append(f"The GPUs work apart, so the figures are for the {headline.count:,} on the busiest one.")
    return [" ".join(sentences)]


def source_sentence(requests: Requests, capture: Capture, unit: str | None = None) -> str:
    """How many units there are, and how they were found."""
    if requests.source == "capture":
        counts = capture.counts
        no_kernel = counts.copies + counts.memsets and not counts.kernels + counts.graphs
        reason = "No kernel ran" if no_kernel else "No repeating steps were found"
        return f"{reason}, so the whole capture counts as one run."
    unit = unit or requests.unit
    sentences = [f"{counted(requests.count, unit)}{_origin(requests)}{_batches(requests)}."]
    if requests.scope == "widen" and capture.diagnosis:
        sentences.append("Each lasts until the next starts, and so includes the stages between them.")
    elif requests.scope == "widen":
        owner = "batch" if requests.batches else unit
        sentences.append(f"Work launched between two {plural(owner)} is counted with its neighbour.")
    if ranks := requests.ranks:
        groups = f" in {ranks.groups} groups" if ranks.groups > 1 else ""
        sentences.append(f"{len(ranks.each)} ranks run in lock-step{groups}, and the slowest stands for each {unit}.")
    return " ".join(sentences)


def _origin(requests: Requests) -> str:
    if requests.source == "log":
        shown = requests.pattern and not requests.batches
        return f" from the log, with the ranges '{_range_name(requests)}'" if shown else " from the log"
    if period := requests.period:
        size = f"{counted(period.operations, 'operation')} ({counted(period.kernels, 'kernel')})"
        return f", inferred from a repeating sequence of {size}"
    reasons = {"family": ", chosen automatically", "preset": f" ({requests.stack} preset)"}
    return f" from the ranges '{_range_name(requests)}'{reasons.get(requests.chosen_by or '', '')}"


def _range_name(requests: Requests) -> str | None:
    """The name with # for its numbers, unless the pattern is the user's own, or is plain text already."""
    plain = not re.search(r"[\\.*(]", requests.pattern or "")
    if requests.batches and requests.chosen_by == "preset":
        return "request ID"
    return requests.pattern if plain or requests.chosen_by == "flag" or requests.batches else requests.family


def _batches(requests: Requests) -> str:
    if not requests.batches:
        return ""
    tie = "by id" if requests.batches.membership == "ids" else "by time (inferred)"
    return f", tied {tie} to {counted(requests.batches.count, 'batch')}"


def _set_apart(unit: str, coverage: Coverage) -> Iterator[str]:
    if coverage.period_range:
        yield (
            f"Each {unit} is one layer or block of a model, not a whole pass: it coincides with the ranges "
            f"'{coverage.period_range}'."
        )
    if cold := coverage.left_out.get("warm_up"):
        subject = f"The first {unit} is" if cold == 1 else f"The first {counted(cold, unit)} are"
        yield f"{subject} left out as a warm-up of {duration(coverage.warm_up_ns)}."
    if empty := coverage.left_out.get("no_work"):
        lasting = duration(coverage.no_work_ns)
        yield f"Left out {counted(empty, 'range')} of that name that launched no GPU work ({lasting})."
