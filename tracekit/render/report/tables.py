"""Tables as plain cells, for the terminal and Markdown. A header that starts with > marks a column of figures."""

from tracekit.core.units import duration, percent
from tracekit.render import glossary
from tracekit.render.document import Listing as Listing
from tracekit.render.document import name_cell
from tracekit.render.report import explanations, wording
from tracekit.schema.devices import Device, Pipeline
from tracekit.schema.requests import Requests

# A cause is named only from this share of the largest.
_LEAST_SHARE_OF_LARGEST = 0.05


def terms(requests: Requests) -> Listing:
    several = requests.count > 1
    headers = ["term", ">share", *([">mean", ">around p50", ">p95 and up"] if several else [">time"]), "mostly"]
    rows = [
        [
            row.term,
            percent(row.share),
            *map(duration, (row.mean, row.median, row.tail) if several else [row.mean]),
            wording.leading_details(row.details, 1),
        ]
        for row in wording.term_rows(requests)
    ]
    return Listing(headers, rows)


def largest_terms(times: dict[str, int]) -> str:
    leading = sorted(times.items(), key=lambda item: -item[1])[:3]
    return ", ".join(f"{glossary.word(term)} {percent(time, sum(times.values()))}" for term, time in leading if time)


def phases(requests: Requests) -> Listing:
    rows = [
        [
            one.name,
            f"{one.count:,}",
            duration(one.latency_ns.p50),
            duration(one.latency_ns.p95),
            largest_terms(one.terms_ns),
        ]
        for one in requests.phases
    ]
    return Listing(["steps", ">count", ">p50", ">p95", "largest terms"], rows)


def ranks(requests: Requests) -> Listing:
    rows = []
    for rank in requests.ranks.each if requests.ranks else []:
        spent = largest_terms(rank.terms_ns)
        rows.append(
            [f"pid {rank.pid}", duration(rank.latency_ns.p50), f"{rank.slowest_count:,} of {rank.count:,}", spent]
        )
    skew = f" (starts skewed by {duration(requests.ranks.skew_ns.p50)} at p50)" if requests.ranks else ""
    return Listing(["rank", ">latency p50", ">slowest in", f"largest terms{skew}"], rows)


def pipeline(found: Pipeline) -> list[Listing]:
    stages = [[stage, duration(time)] for stage, time in found.stages_ns.items()]
    excess = sorted(found.excess_ns.items(), key=lambda item: -abs(item[1]))
    bridge = [[explanations.excess_name(cause), duration(time)] for cause, time in excess]
    bridge = [
        ["modelled cycle", duration(found.cycle_ns)],
        *bridge,
        ["observed cycle", duration(found.observed_cycle_ns)],
    ]
    return [
        Listing(["stage", ">median per batch"], stages),
        Listing(["from the model to the run", ">per batch"], bridge),
    ]


def causes(listed: list[Device]) -> Listing:
    def leading(times: dict[str, int]) -> str:
        ranked = sorted(times.items(), key=lambda item: -item[1])[:3]
        return (
            ", ".join(
                f"{glossary.word(cause)} {duration(time)}"
                for cause, time in ranked
                if time and time >= _LEAST_SHARE_OF_LARGEST * ranked[0][1]
            )
            or "none"
        )

    rows = [
        [f"GPU {one.id}", leading(one.idle_ns), leading(one.exposed_copy_ns), duration(one.hidden_copy_ns)]
        for one in listed
    ]
    return Listing(["GPU", "idle", "copies that no kernel hides", ">hidden"], rows)


def devices(listed: list[Device]) -> Listing:
    kinds = [kind for kind in (listed[0].time_ns if listed else ()) if any(device.time_ns[kind] for device in listed)]
    rows = []
    for device in listed:
        whole = device.end_ns - device.start_ns
        rows.append([f"GPU {device.id}", duration(whole), *(percent(device.time_ns[kind], whole) for kind in kinds)])
    return Listing(["GPU", ">first to last operation", *(f">{glossary.word(kind)}" for kind in kinds)], rows)


Shortened = name_cell
