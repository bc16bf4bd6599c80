"""The report's tables of kinds of step, of ranks and of GPUs."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tracekit.core.units import duration, percent
from tracekit.render import glossary
from tracekit.render.document import Listing
from tracekit.schema.devices import Device
from tracekit.schema.requests import Rank
from tracekit.schema.summary import Summary
from tracekit.schema.vocabulary import Kind, word

_MOST_NAMED = 3
# A cause is named only from this share of the largest.
_LEAST_SHARE_OF_LARGEST = 0.05


def largest_terms(times: Mapping[str, int], words: Mapping[str, str] | None = None) -> str:
    whole = sum(times.values())
    return ", ".join(
        f"{words[term] if words else word(term)} {percent(time, whole)}"
        for term, time in Counter(times).most_common(_MOST_NAMED)
        if time
    )


def prefill_and_decode(summary: Summary) -> Listing:
    words = glossary.term_words(has_gpu_work=bool(summary.devices))
    rows = [
        [
            steps.name,
            f"{steps.count:,}",
            duration(steps.latency_ns.p50),
            duration(steps.latency_ns.p95),
            largest_terms(steps.terms_ns, words),
        ]
        for steps in summary.requests.phases
    ]
    return Listing(["steps", ">count", ">p50", ">p95", "largest terms"], rows)


def ranks(summary: Summary) -> Listing:
    """A step's latency only shows how far the host runs ahead, so ranks are compared by their work on the GPU."""
    each = summary.requests.ranks.each if summary.requests.ranks else []
    kinds = [kind for kind in Kind.labels() if any(rank.terms_ns[kind] for rank in each)]

    def row(rank: Rank) -> list[str]:
        means = (duration(rank.terms_ns[kind] / rank.count) for kind in kinds)
        return [f"pid {rank.pid}", f"{rank.slowest_count:,} of {rank.count:,}", *means]

    headers = [f"rank, per {summary.requests.unit}", ">slowest in", *(f">{word(kind)}" for kind in kinds)]
    return Listing(headers, [row(rank) for rank in each])


def _leading_causes(times: Mapping[str, int]) -> str:
    ranked = Counter(times).most_common(_MOST_NAMED)
    named = [(cause, time) for cause, time in ranked if time >= _LEAST_SHARE_OF_LARGEST * ranked[0][1] > 0]
    return ", ".join(f"{word(cause)} {duration(time)}" for cause, time in named) or "none"


def causes(listed: Sequence[Device]) -> Listing:
    rows = [
        [
            f"GPU {device.id}",
            _leading_causes(device.idle_ns),
            _leading_causes(device.exposed_copy_ns),
            duration(device.hidden_copy_ns),
        ]
        for device in listed
    ]
    return Listing(["GPU", "idle", "copies that no kernel hides", ">hidden"], rows)


def devices(listed: Sequence[Device]) -> Listing:
    kinds = [kind for kind in (*Kind.labels(), "idle") if any(device.time_ns[kind] for device in listed)]
    rows = []
    for device in listed:
        whole = device.end_ns - device.start_ns
        rows.append([f"GPU {device.id}", duration(whole), *(percent(device.time_ns[kind], whole) for kind in kinds)])
    return Listing(["GPU", ">first to last operation", *(f">{word(kind)}" for kind in kinds)], rows)
