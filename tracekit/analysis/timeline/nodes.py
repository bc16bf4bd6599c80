"""Ties the timeline's events to the range tree."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tracekit.analysis.ranges.tree import RangeTree
from tracekit.core.arrays import Ints
from tracekit.schema.kernels import OTHER_RANGES, RangeNode


def node_table(tree: RangeTree, nodes: Ints, listed: Sequence[RangeNode]) -> pl.DataFrame:
    """These nodes and their ancestors. `listed` is the position of the summary's node that counts each, or -1."""
    rows = np.flatnonzero(tree.with_children(np.bincount(nodes[nodes >= 0], minlength=len(tree)))).tolist()
    position = {tuple(node.path): number for number, node in enumerate(listed)}
    # A parent comes before its children. The path is None below a node that the summary does not list.
    path_of: dict[int, tuple[str, ...] | None] = {-1: ()}
    listed_as = {-1: -1}
    for node in rows:
        parent = int(tree.parent[node])
        above = path_of[parent]
        path_of[node], listed_as[node] = None, listed_as[parent]
        if above is not None:
            path = (*above, tree.labels[node])
            if path in position:
                path_of[node], listed_as[node] = path, position[path]
            else:
                listed_as[node] = position.get((*above, OTHER_RANGES), listed_as[parent])
    columns = {
        "row": rows,
        "parent": tree.parent[rows],
        "label": [tree.labels[node] for node in rows],
        "listed": [listed_as[node] for node in rows],
    }
    return pl.DataFrame(columns)
