"""Reaches the stages of a replay that `Result.whatif` hides."""

from tracekit.options.changes import Changes
from tracekit.replay.builder import build_graph
from tracekit.replay.replay import Replay
from tracekit.replay.sampling import spread_samples
from tracekit.replay.workload import Workload


def built(result):
    """The workload of all counted requests, and its graph."""
    analysis = result._analysis
    workload = Workload(analysis, spread_samples(analysis, len(analysis.activity.ops))[0])
    return workload, build_graph(workload)


def replayed(result, **changes):
    return Replay(*built(result), Changes.parse(changes))


def ratios(prediction):
    """The low end, the likely value and the high end, over the observed time."""
    low, high = prediction.predicted_range_ns
    return [time / prediction.observed_ns for time in (low, prediction.predicted_ns, high)]
