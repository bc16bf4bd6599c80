"""The changes that can be replayed. Each is a function from a graph to a graph, which states its own assumption."""

from tracekit.options.changes import Changes
from tracekit.replay.graph import Graph
from tracekit.replay.transforms import copies, cuda_graph, host, loader, operations, overlap
from tracekit.replay.transforms.scenario import Scenario

# A copy gets its rate before it is sped up, and the loader's pace follows from every change to the host's time.
_IN_ORDER = (
    loader.doubt_background_waits,
    copies.pin_memory,
    copies.set_bandwidths,
    operations.speed_up_operations,
    operations.speed_up_migrations,
    host.speed_up_host,
    loader.speed_up_loader,
    loader.load_in_background,
    cuda_graph.launch_as_graphs,
    overlap.overlap_units,
)


def transform(graph: Graph, scenario: Scenario) -> Graph:
    if scenario.changes != Changes():
        for change in _IN_ORDER:
            graph = change(graph, scenario)
    return graph
