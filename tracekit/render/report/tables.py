"""Tables as plain cells, for the terminal and Markdown. A header that starts with > marks a column of figures."""

from tracekit.core.units import duration, percent
from tracekit.render import glossary
from tracekit.render.document import Listing as Listing
from tracekit.render.document import name_cell
from tracekit.schema.devices import Device
from tracekit.schema.requests import Requests

# A cause is named only from this share of the largest.
_LEAST_SHARE_OF_LARGEST = 0.05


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
