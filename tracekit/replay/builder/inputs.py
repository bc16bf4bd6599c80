"""Finds the host time that goes to input, and the stalls that point to a loader outside the trace."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tracekit.analysis.host.occupation import Occupation, of_range
from tracekit.core.arrays import Floats, Ints, Mask, run_heads, take
from tracekit.core.intervals import Intervals, touches, union
from tracekit.core.ratios import MOST
from tracekit.replay.graph import Graph, Stalls, Step
from tracekit.replay.workload import Workload
from tracekit.schema.vocabulary import Kind

# PyTorch's name for a loader whose workers are other processes.
_WORKER_RANGE = "MultiProcessingDataLoaderIter"
# OS calls in which a thread waits for another thread or process.
_WAITS_FOR_OTHERS = (Occupation.OTHER_THREAD, Occupation.SOCKET)
# A shorter wait for input is the cost of taking a batch that was ready.
_STALL_NS = 1_000_000
# Fewer stalls than this are accidents, and show no pace.
_LEAST_STALLS = 3
# Only a loader that works ahead can hand some batches over in this share of its usual stall.
_READY_SHARE = 0.1
# A pause that comes in fewer units than this may be a checkpoint or a log line.
_FREQUENT_SHARE = 1 / 3
# Stalls for less of the time than these may only be the cost of taking over batches that were ready.
_SUGGESTIVE_SHARE = 0.05
_CONVINCING_SHARE = 0.2


def find_input(graph: Graph, workload: Workload) -> Graph:
    """Sets the tasks' `input_share`, and the graph's `stalls`."""
    tasks = graph.tasks
    own_time = tasks.on_host & ~tasks.are(Step.RETURN)
    foreground = tasks.in_foreground & own_time
    named = _share_in_ranges(graph, workload, lambda name: of_range(name) == Occupation.LOADER) * foreground
    unnamed = _before_units(graph, workload) * foreground.astype(float)
    if np.any(named * tasks.lead > _STALL_NS):
        # A program that marks its loading has marked something else with its other ranges.
        unnamed *= 1 - _share_in_ranges(graph, workload, lambda name: True)
    shares = np.minimum(named + unnamed, 1)
    graph = replace(graph, stalls=_stalls(graph, workload, shares, named))
    # What a background thread does between its calls is the loader's own work.
    return graph.with_tasks(input_share=np.where(own_time & ~foreground, 1, shares))


def _share_in_ranges(graph: Graph, workload: Workload, is_wanted: Callable[[str], bool]) -> Floats:
    """By task: how much of its lead lay in ranges with a wanted name, but for units and the ranges around them."""
    activity, families, tasks = workload.activity, workload.analysis.alignment.families, graph.tasks
    _, examples, family = np.unique(families.of_range[workload.ranges], return_index=True, return_inverse=True)
    names = families.names.gather(activity.ranges.name[workload.ranges[examples]])
    placed = activity.ranges.placed(workload.ranges[np.array([is_wanted(name) for name in names], bool)[family]])
    opens = np.flatnonzero(tasks.are(Step.OPEN))
    instants = Intervals(tasks.observed.start[opens], tasks.observed.start[opens] + 1)
    around_units = touches(placed, union(activity.threads.axis.place(tasks.thread[opens], instants)))
    return workload.share_of_leads(union(placed[~around_units]), graph)


def _before_units(graph: Graph, workload: Workload) -> Mask:
    """By task: the steps whose lead lies between the end of one unit and the first launch of the next."""
    tasks = graph.tasks
    launches = tasks.are(Step.CALL) & np.isin(tasks.call, tasks.call[: len(workload)])
    steps = tasks.in_thread_order(tasks.in_foreground)
    chosen = np.zeros(len(tasks), bool)
    if not tasks.are(Step.OPEN).any():
        chosen[_first_uploads(graph, workload, steps[launches[steps]])] = True
        return chosen
    before = tasks.previous[steps]
    new_thread = run_heads(tasks.thread[steps])
    closed = take(tasks.step, before, -1) == Step.CLOSE
    opened = take(tasks.step, before, -1) == Step.OPEN
    launched = take(launches, before, False)
    chosen[steps] = _between(closed, opened | new_thread) | _between(opened, launched | closed | new_thread)
    return chosen


def _between(begins: Mask, stops: Mask) -> Mask:
    """True from each place that `begins` up to the next that `stops`."""
    place = np.arange(len(begins))
    return np.maximum.accumulate(np.where(begins, place, -1)) > np.maximum.accumulate(np.where(stops, place, -1))


def _first_uploads(graph: Graph, workload: Workload, launches: Ints) -> Ints:
    """An inferred period can begin anywhere in a step. New input shows as a run of H2D copies, if there are any."""
    tasks = graph.tasks
    uploading = tasks.call[: len(workload)][workload.activity.ops.kind[workload.rows] == Kind.TRANSFER_IN]
    uploads = np.isin(tasks.call[launches], uploading)
    return launches[uploads & run_heads(uploads) if uploads.any() else run_heads(tasks.owner[launches])]


def _stalls(graph: Graph, workload: Workload, input_share: Floats, named_share: Floats) -> Stalls | None:
    tasks, analysis = graph.tasks, workload.analysis
    leads = Intervals(tasks.observed_begin, tasks.observed.start)
    # Where OS calls are recorded, they tell waiting from working. Elsewhere all input time may be waiting.
    recorded = np.isin(tasks.thread, np.unique(workload.activity.os_calls.thread[workload.os_calls]))
    asleep = workload.share_in(workload.in_os_calls(*_WAITS_FOR_OTHERS), tasks.thread, leads)
    waiting_share = np.where(recorded, np.minimum(input_share, asleep), input_share)
    waited = waiting_share * tasks.lead
    stalls = tasks.in_thread_order(waited > _STALL_NS)
    if len(stalls) < _LEAST_STALLS:
        return None

    units = np.flatnonzero(workload.owners)
    by_unit = np.bincount(tasks.owner + 1, waited, len(workload.owners) + 1)[units + 1]
    bursty = np.count_nonzero(by_unit < _READY_SHARE * np.median(waited[stalls])) >= _LEAST_STALLS
    frequent = len(stalls) >= _FREQUENT_SHARE * len(units)
    # Ranges say what the stalls are for if they cover most of them.
    named = named_share[stalls].mean() > MOST
    with_workers = _share_in_ranges(graph, workload, lambda name: _WORKER_RANGE in name)[stalls].mean() > MOST
    waits = with_workers or bursty or recorded[stalls].all()
    # Between requests a server waits for its clients, and they for it.
    serves = analysis.alignment.source.unit == "request" or analysis.alignment.source.continuous
    suggested = waits and (named or not serves)
    proven = suggested and (named or (bursty and frequent))
    share = np.bincount(tasks.thread[stalls], waited[stalls]).max() / (workload.end - workload.start)
    return Stalls(
        task=stalls,
        waiting_share=waiting_share[stalls],
        suggest_loader=bool(suggested and share > _SUGGESTIVE_SHARE),
        prove_loader=bool(proven and share > _CONVINCING_SHARE),
    )
