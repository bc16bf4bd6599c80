"""Changes how copies cross the link: from pinned memory, or at a given rate."""

import numpy as np

from tracekit.analysis.device.exposure import LARGE_COPY_BYTES, pinned_rate
from tracekit.analysis.device.link import usual_link
from tracekit.core.arrays import Ints, find
from tracekit.core.units import bandwidth, duration, size
from tracekit.options.changes import Changes
from tracekit.replay.builder.steps import CALL_NS
from tracekit.replay.graph import Dependency, Edges, Graph, Step
from tracekit.replay.transforms.scenario import Scenario
from tracekit.schema.vocabulary import TRANSFERS, Kind

# However fast the link, a copy takes about this long.
_FIXED_COPY_NS = 2_000
# A link that carries copies both ways at once gives each about this much of its rate.
DUPLEX_SHARE = 0.8
# The usual rate of a link is about this much of what it can carry at best.
_USUAL_SHARE_OF_BEST = 0.85
# A slot with half the lanes, or of the generation before, or behind a shared switch.
_POOR_LINK_SHARE = 0.5
# Where the link is unknown, pinned copies may be up to this many times as fast as the best pageable one.
_MOST_GAIN_ON_UNKNOWN_LINK = 2
# Roughly how fast an operating system locks pages.
_PINNING_BYTES_PER_S = 2e9

_WORDS = {Kind.TRANSFER_IN: ("H2D", "--bandwidth-in"), Kind.TRANSFER_OUT: ("D2H", "--bandwidth-out")}
_UNKNOWN_READ_BACK = "A pageable D2H copy also makes the host wait, and the program may need that wait for the result."


def given_rates(changes: Changes) -> dict[Kind, int | None]:
    return dict(zip(TRANSFERS, (changes.bandwidth_in, changes.bandwidth_out), strict=True))


def set_bandwidths(graph: Graph, scenario: Scenario) -> Graph:
    workload, ops = scenario.workload, scenario.workload.activity.ops
    for kind, rate in given_rates(scenario.changes).items():
        if rate is None:
            continue
        copies = np.flatnonzero(ops.kind[workload.rows] == kind)
        if not len(copies):
            direction, flag = _WORDS[kind]
            scenario.find_nothing(f"There is no {direction} copy", flag)
        durations = graph.tasks.duration.astype(float)
        fixed = np.minimum(durations[copies], _FIXED_COPY_NS)
        durations[copies] = np.maximum(ops.sizes(workload.rows[copies]) * 1e9 / rate, fixed)
        graph = graph.with_durations(durations)
    return graph


def pin_memory(graph: Graph, scenario: Scenario) -> Graph:
    if not scenario.changes.pin_memory:
        return graph
    workload, ops = scenario.workload, scenario.workload.activity.ops
    copies = np.flatnonzero(ops.pageable[workload.rows])
    if not len(copies):
        scenario.find_nothing("No copy is known to use pageable memory", "--pin-memory")
        return graph
    sizes = ops.sizes(workload.rows[copies])
    scenario.assume(
        "The buffers are pinned once, beforehand. That cost is not counted: about "
        f"{duration(sizes.max() * 1e9 / _PINNING_BYTES_PER_S)} for each buffer of {size(int(sizes.max()))}."
    )
    durations = graph.tasks.duration.astype(float)
    for kind, given_rate in given_rates(scenario.changes).items():
        of_kind = ops.kind[workload.rows[copies]] == kind
        chosen = copies[of_kind]
        if given_rate is None and len(chosen) and (rate := _rate_once_pinned(scenario, kind, workload.rows[chosen])):
            durations[chosen] = np.minimum(durations[chosen], np.maximum(sizes[of_kind] * 1e9 / rate, _FIXED_COPY_NS))
    return _stop_staging(graph.with_durations(durations), scenario, copies)


def _rate_once_pinned(scenario: Scenario, kind: Kind, rows: Ints) -> float | None:
    """Bytes per second: as the capture's pinned copies run, else as the link should. None if no copy is large."""
    workload, ops = scenario.workload, scenario.workload.activity.ops
    direction, flag = _WORDS[kind]
    if measured := pinned_rate(ops, kind):
        scenario.assume(f"Pinned {direction} copies run at {bandwidth(measured, 1e9)}, as those in this capture do.")
        return measured
    link = usual_link(workload.analysis.devices.whole[int(ops.device[rows[0]])].facts)
    large = rows[(ops.sizes(rows) >= LARGE_COPY_BYTES) & (ops.spans[rows].lengths > 0)]
    if not len(large):
        return link.bytes_per_s if link else None
    best_pageable = float((ops.sizes(large) * 1e9 / ops.spans[large].lengths).max())
    unknown = f"No large pinned {direction} copy shows the link's rate. Measure it, and give it with {flag}."
    if link is None:
        scenario.assume(f"The link is unknown, so pinned {direction} copies only match the fastest pageable one.")
        hopeful = best_pageable * _MOST_GAIN_ON_UNKNOWN_LINK
        return scenario.settle(unknown, likely=best_pageable, hopeful=hopeful, cautious=best_pageable)
    both_ways = scenario.changes.overlap and np.isin(TRANSFERS, ops.kind[workload.rows]).all()
    likely = link.bytes_per_s * (DUPLEX_SHARE if both_ways else 1)
    busy = " with both directions busy" if both_ways else ""
    scenario.assume(f"Pinned {direction} copies run at {bandwidth(likely, 1e9)}, as is usual on {link.name}{busy}.")
    rate = scenario.settle(
        unknown,
        likely=likely,
        hopeful=max(link.bytes_per_s, best_pageable) / _USUAL_SHARE_OF_BEST,
        cautious=link.bytes_per_s * _POOR_LINK_SHARE,
    )
    return max(rate, best_pageable)


def _stop_staging(graph: Graph, scenario: Scenario, copies: Ints) -> Graph:
    """A pinned copy needs no staging. Its call returns at once if it is asynchronous, and else when the copy ends."""
    activity, rows = scenario.workload.activity, scenario.workload.rows
    tasks, edges = graph.tasks, graph.edges
    copies = copies[tasks.call[copies] >= 0]
    steps = np.flatnonzero(tasks.on_host & np.isin(tasks.call, tasks.call[copies]))
    returns = steps[tasks.step[steps] == Step.RETURN]
    returns = returns[np.argsort(tasks.call[returns])]
    lead = tasks.lead.copy()
    lead[copies] = 0
    lead[returns] = np.minimum(lead[returns], CALL_NS)
    durations = tasks.duration.copy()
    durations[steps] = np.minimum(durations[steps], CALL_NS)

    asynchronous = np.array(["Async" in name for name in activity.calls.names], bool)
    blocks = ~asynchronous[activity.calls.name[tasks.call[copies]]]
    read_back = ~blocks & (activity.ops.kind[rows[copies]] == Kind.TRANSFER_OUT)
    if read_back.any() and scenario.settle(_UNKNOWN_READ_BACK, likely=False, hopeful=False, cautious=True):
        blocks |= read_back
    blocked = returns[find(tasks.call[returns], tasks.call[copies[blocks]])]

    held = edges.are(Dependency.DRIVER_LOCK) | (edges.are(Dependency.OWN_COPY) & np.isin(edges.source, copies))
    # A small copy was staged between its call and its start.
    excess = np.where(edges.are(Dependency.LAUNCH) & np.isin(edges.target, copies), 0, edges.excess)
    graph = graph.with_tasks(lead=lead).with_durations(durations).with_edges(excess=excess)
    return graph.without(held).adding(Edges.of(copies[blocks], blocked, Dependency.OWN_COPY))
