"""Changes how fast input comes, and settles how a loader that the trace does not show would react."""

from enum import Enum, auto

import numpy as np

from tracekit.replay.graph import Dependency, Graph, Stalls
from tracekit.replay.transforms.host import shorten_leads
from tracekit.replay.transforms.scenario import Scenario
from tracekit.trace.recorder import Topic

_UNKNOWN_PAUSES = (
    "The trace does not show whether a background thread waits or works in its pauses. "
    "A range around its work on each batch, without the wait for its queue, would tell."
)
_UNKNOWN_LOADER = "The loader itself is not in the trace, so it is not known how far it works ahead of the steps."


class _Loader(Enum):
    """How a loader outside the trace may work."""

    # It starts on a batch when it is asked for one, so a stall lasts as long whenever it begins.
    ON_DEMAND = auto()
    # It works all the time, and a change takes as much off its pace as off the stalls.
    AHEAD = auto()
    # The same, but the part of its pace that the steps hide changes too, as if more workers scaled perfectly.
    AHEAD_AND_SCALING = auto()


def doubt_background_waits(graph: Graph, scenario: Scenario) -> Graph:
    """At the cautious end, a background thread's unexplained pauses are work, and it keeps its pace."""
    tasks, edges = graph.tasks, graph.edges
    if edges.are(Dependency.INPUT, Dependency.PRESUMED_WAKE_UP).any():
        scenario.assume(
            "A background thread, such as a loader's, keeps its pace while it works, and follows the others while "
            "it waits."
        )
    presumed = edges.are(Dependency.PRESUMED_WAKE_UP)
    if not presumed.any() or scenario.settle(_UNKNOWN_PAUSES, likely=True, hopeful=True, cautious=False):
        return graph
    resumed = edges.target[presumed]
    begin = tasks.observed_begin.copy()
    begin[resumed] = tasks.observed.end[tasks.previous[resumed]]
    lead = tasks.lead + (tasks.observed_begin - begin)
    return graph.with_tasks(lead=lead, observed_begin=begin).without(presumed)


def speed_up_loader(graph: Graph, scenario: Scenario) -> Graph:
    factor = scenario.changes.loader_speedup
    if factor is None:
        return graph
    if np.any(graph.tasks.input_share * graph.tasks.lead):
        scenario.assume(
            "Input is the host's time in a loader's ranges and threads, and from one unit of work to the first launch "
            "of the next. Twice the workers seldom load twice as fast."
        )
    else:
        scenario.find_nothing("The host spends no time on input", "--loader-speedup")
    return shorten_leads(graph, graph.tasks.input_share, factor)


def load_in_background(graph: Graph, scenario: Scenario) -> Graph:
    """Turns stalls for input into the times at which a loader outside the trace has each batch ready.

    Algorithm: such a loader works all the time, so its pace is the time from the end of one stall to the end of the
    next. Stalls of 8 that ended at 10, 20 and 30 then end no sooner, however fast the steps between them become.
    If the changes halve the stalls, they end at 6, 12 and 18, or at 5, 10 and 15 if the whole pace doubles.
    """
    workload, tasks, stalls = scenario.workload, graph.tasks, graph.stalls
    if stalls is None or not (stalls.suggest_loader or scenario.changes.loader_speedup):
        return graph
    ended = tasks.observed.start[stalls.task]
    length = ended - tasks.observed_begin[stalls.task]
    new_length = tasks.lead[stalls.task]
    loader = _settle_loader(scenario, stalls, faster=bool(new_length.sum() < length.sum()))
    if loader == _Loader.ON_DEMAND:
        return graph
    scenario.assume("The loader works ahead in the background, at the pace that the host's waits for it show.")
    lead, release = tasks.lead.copy(), tasks.release.copy()
    lead[stalls.task] = np.rint(new_length * (1 - stalls.waiting_share))
    for thread in np.unique(tasks.thread[stalls.task]):
        own = tasks.thread[stalls.task] == thread
        began = min(workload.start, int(ended[own][0]))
        pace = np.diff(ended[own], prepend=began)
        if loader == _Loader.AHEAD_AND_SCALING:
            pace = pace * new_length[own] / length[own]
        else:
            pace = pace - np.minimum(length[own], pace) * (1 - new_length[own] / length[own])
        ready = began + np.rint(np.cumsum(pace)).astype(np.int64)
        release[stalls.task[own]] = np.maximum(release[stalls.task[own]], ready)
    return graph.with_tasks(lead=lead, release=release)


def _settle_loader(scenario: Scenario, stalls: Stalls, faster: bool) -> _Loader:
    unknown = _UNKNOWN_LOADER
    if not len(scenario.workload.os_calls):
        unknown = scenario.workload.activity.trace.info.recorder.advise(unknown, Topic.OS_CALLS)
    # A loader that works ahead gains most from being faster, and holds back most what else gets faster.
    return scenario.settle(
        unknown,
        likely=_Loader.AHEAD if stalls.prove_loader else _Loader.ON_DEMAND,
        hopeful=_Loader.AHEAD_AND_SCALING if faster else _Loader.ON_DEMAND,
        cautious=_Loader.ON_DEMAND if faster else _Loader.AHEAD_AND_SCALING,
    )
