"""A prediction with its range and its assumptions, which is the JSON of `tracekit whatif`."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.core.errors import UsageError
from tracekit.core.text import shareable
from tracekit.core.units import percent
from tracekit.options.changes import Changes
from tracekit.replay.builder import build_graph
from tracekit.replay.critical_path import summarize_critical_path
from tracekit.replay.graph import Dependency
from tracekit.replay.outcomes import outcomes
from tracekit.replay.replay import Replay, can_replay, elapsed_ns
from tracekit.replay.sampling import spread_samples
from tracekit.replay.transforms.scenario import Outlook
from tracekit.replay.workload import Workload
from tracekit.schema.critical_path import CriticalPath
from tracekit.schema.records import SCHEMA
from tracekit.schema.vocabulary import IdleCause, Kind
from tracekit.schema.whatif import WhatIf
from tracekit.trace.recorder import Topic

# A replay of this much takes a few seconds.
_MOST_OPERATIONS = 100_000
# A smaller doubt about the elapsed time is not worth a sentence.
_WORTH_MENTIONING = 0.005
_UNKNOWN_REST = "Samples stand for the whole run, and they differ. Choose a shorter --window to replay all of it."


def what_if(analysis: Analysis, changes: Changes) -> WhatIf:
    alignment = analysis.alignment
    info = analysis.activity.trace.info
    counted = analysis.groups.everyone
    if not can_replay(analysis):
        raise UsageError(
            f"{info.path}: there is no whole request with device work to replay. `tracekit inspect` says why."
        )
    replays = _replay_samples(analysis, changes)
    likely = replays[Outlook.LIKELY]
    observed = elapsed_ns(analysis.requests.spans[counted])
    count = int(np.count_nonzero(counted))
    ratio = _ratio(likely)
    low, high, unknowns = _range(replays)
    before, after = outcomes(analysis, likely, ratio)
    middle = likely[len(likely) // 2]
    path = summarize_critical_path(middle, with_stretches=False)
    replayed = len(np.unique(np.concatenate([replay.workload.sample.requests for replay in likely])))
    words = (f"tracekit whatif {shlex.quote(shareable(info.path))}", alignment.options.flags(), changes.flags())
    return WhatIf(
        schema=SCHEMA,
        basis="modelled",
        command=" ".join(filter(None, words)),
        file=Path(info.path).name,
        simulated=info.simulated,
        changes=changes.flags(),
        unit=alignment.source.unit,
        count=count,
        replayed=replayed,
        observed_ns=observed,
        predicted_ns=round(observed * ratio),
        before=before,
        after=after,
        assumptions=[*_assumed_by_changes(likely), *_assumed_by_model(middle, path)],
        predicted_range_ns=[round(observed * low), round(observed * high)],
        unknowns=unknowns,
        sampled=replayed < count or middle.workload.sample.window is not None,
        critical_path=path,
    )


def _replay_samples(analysis: Analysis, changes: Changes) -> dict[Outlook, list[Replay]]:
    """One replay for each outlook and sample. Where nothing is in doubt, the likely one serves for all three."""
    replays: dict[Outlook, list[Replay]] = {outlook: [] for outlook in Outlook}
    for sample in spread_samples(analysis, _MOST_OPERATIONS):
        workload = Workload(analysis, sample)
        graph = build_graph(workload)
        likely = Replay(workload, graph, changes)
        for outlook in Outlook:
            in_doubt = outlook != Outlook.LIKELY and likely.scenario.unknowns
            replays[outlook].append(Replay(workload, graph, changes, outlook) if in_doubt else likely)
    return replays


def _ratio(replays: Sequence[Replay]) -> float:
    return sum(elapsed_ns(replay.after) for replay in replays) / sum(elapsed_ns(replay.before) for replay in replays)


def _range(replays: dict[Outlook, list[Replay]]) -> tuple[float, float, list[str]]:
    """The least and the greatest ratio to the observed time, and what sets them apart."""
    likely = replays[Outlook.LIKELY]
    ratios = [_ratio(of_outlook) for of_outlook in replays.values()]
    low, high = min(ratios), max(ratios)
    unknowns: list[str] = []
    if high - low > _WORTH_MENTIONING * high:
        unknowns += dict.fromkeys(unknown for replay in likely for unknown in replay.scenario.unknowns)
    if len(likely) > 1:
        # The rest of the run may be as far from the samples as they are from each other, once one is left out.
        without_one = [_ratio(likely[:place] + likely[place + 1 :]) / _ratio(likely) for place in range(len(likely))]
        low, high = low * min(*without_one, 1), high * max(*without_one, 1)
        if max(without_one) - min(without_one) > _WORTH_MENTIONING:
            unknowns.append(_UNKNOWN_REST)
    return low, high, unknowns


def _assumed_by_changes(replays: Sequence[Replay]) -> list[str]:
    """What every sample assumed. Something that one of them lacks says nothing about the run."""
    shared = set.intersection(*(set(replay.scenario.assumptions) for replay in replays))
    middle = replays[len(replays) // 2].scenario
    return [
        sentence
        for sentence in dict.fromkeys(middle.assumptions)
        if sentence in shared or sentence not in middle.absences
    ]


def _assumed_by_model(replay: Replay, path: CriticalPath) -> Iterator[str]:
    workload, edges = replay.workload, replay.schedule.graph.edges
    analysis, ops = workload.analysis, workload.activity.ops
    yield "Operations and host work keep their measured lengths unless changed. Waits for the GPU are recomputed."
    if analysis.requests.membership:
        yield (
            "Requests arrive when they did and keep their batches, so a gain shows in latency more than in elapsed "
            "time."
        )
    elif len(workload.sample.requests) > 1:
        yield f"Each thread starts its next {analysis.alignment.source.unit} as soon as it can."
    if edges.are(Dependency.COLLECTIVE).any():
        yield "Collectives wait for their last rank, and then take as long as they did."
    elif np.any(ops.kind[workload.rows] == Kind.COMMUNICATION):
        yield "Communication keeps its measured length, including any wait for a peer."
    unexplained = path.parts_ns.get(IdleCause.DEPENDENCY.label, 0)
    if unexplained > _WORTH_MENTIONING * path.time_ns:
        yield (
            f"For {percent(unexplained, path.time_ns)} of the critical path, launched work waits for something that "
            "the trace does not show. Those waits keep their length."
        )
    if replay.schedule.was_circular:
        yield "Some timestamps contradict the order of the work. The earliest work goes first there."
    if ops.migration.any():
        yield "Migrations are not scheduled. Their cost is part of the kernels and gaps around them."
    if analysis.dependencies.event_edges.inferred.any():
        yield workload.activity.trace.info.recorder.advise("Event waits are inferred from timing.", Topic.EVENT_RECORDS)
