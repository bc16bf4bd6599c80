"""The range tree as the summary and the frames give it."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from tracekit.analysis.ranges.times import RangeTimes
from tracekit.analysis.ranges.tree import RangeTree
from tracekit.core.arrays import Ints, Mask
from tracekit.schema.kernels import OTHER_RANGES, FoldedRange, RangeNode
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.vocabulary import KernelClass

# These keep the summary small. The frame has every node.
_MOST_NODES = 300
_MOST_FOLDED_NAMES = 400
_MOST_NAMES_IN_A_NODE = 40


def summarize_range_tree(times: RangeTimes, main_class: Ints) -> list[RangeNode]:
    """The heaviest nodes. The rest of each node's children are one child, `(other ranges)`, so that sums stay exact."""
    tree = times.tree
    shown = _heaviest(times)
    opened = times.by_name(shown & tree.folds)
    names = dict(opened.group_by("node").len().iter_rows())
    folded = _folded_names(opened, tree)

    def record(node: int) -> RangeNode:
        example = int(times.examples.start[node]), int(times.examples.end[node])
        return RangeNode(
            path=tree.path(node),
            count=int(times.count[node]),
            host_ns=int(times.host_ns[node]),
            kernel_ns=int(times.kernel_ns[node]),
            self_kernel_ns=int(times.self_kernel_ns[node]),
            idle_ns=int(times.idle_ns[node]),
            self_idle_ns=int(times.self_idle_ns[node]),
            inferred=bool(tree.inferred[node]),
            kernel_class=KernelClass(main_class[node]).label if times.kernel_ns[node] else None,
            names=names.get(node, 1),
            folded=folded.get(node, []),
            example_ns=example if example[1] > example[0] else None,
        )

    return list(_listed(times, shown, -1, record))


def _listed(times: RangeTimes, shown: Mask, parent: int, record: Callable[[int], RangeNode]) -> Iterator[RangeNode]:
    """The nodes under one, each followed by those under it."""
    is_child = times.tree.parent == parent
    for node in _largest_first(times, np.flatnonzero(shown & is_child)).tolist():
        yield record(node)
        yield from _listed(times, shown, node, record)
    hidden = times.present & ~shown & is_child
    if hidden.any():
        yield _other_ranges(times, hidden, times.tree.path(parent))


def _largest_first(times: RangeTimes, nodes: Ints) -> Ints:
    return nodes[np.lexsort((-times.host_ns[nodes], -(times.kernel_ns + times.idle_ns)[nodes]))]


def _heaviest(times: RangeTimes) -> Mask:
    """The nodes with most time on the GPU or on the host, with all their ancestors."""
    tree = times.tree
    weight = np.maximum(times.kernel_ns + times.idle_ns, times.host_ns)
    for level in reversed(tree.levels[1:]):
        np.maximum.at(weight, tree.parent[level], weight[level])
    present = np.flatnonzero(times.present)
    shown = np.zeros(len(tree), bool)
    # On a tie the sort keeps a parent before its children.
    shown[present[np.argsort(-weight[present], kind="stable")[:_MOST_NODES]]] = True
    return shown


def _folded_names(opened: pl.DataFrame, tree: RangeTree) -> dict[int, list[FoldedRange]]:
    ranked = opened.filter(pl.len().over("node") > 1).sort("kernel_ns", "host_ns", "node", "name", descending=True)
    kept = ranked.filter(pl.int_range(pl.len()).over("node") < _MOST_NAMES_IN_A_NODE).head(_MOST_FOLDED_NAMES)
    kept = kept.with_columns(tree.names.gather(kept["name"]).str.head(LONGEST_NAME).alias("name"))
    folded: dict[int, list[FoldedRange]] = {}
    for row in kept.to_dicts():
        folded.setdefault(row.pop("node"), []).append(FoldedRange(**row))
    return folded


def _other_ranges(times: RangeTimes, nodes: Mask, path: list[str]) -> RangeNode:
    kernel_ns, idle_ns = int(times.kernel_ns[nodes].sum()), int(times.idle_ns[nodes].sum())
    return RangeNode(
        path=[*path, OTHER_RANGES],
        count=int(times.count[nodes].sum()),
        host_ns=int(times.host_ns[nodes].sum()),
        kernel_ns=kernel_ns,
        self_kernel_ns=kernel_ns,
        idle_ns=idle_ns,
        self_idle_ns=idle_ns,
        names=int(np.count_nonzero(nodes)),
    )


def range_tree_frame(times: RangeTimes, also: Ints | None = None) -> pl.DataFrame:
    """Every node that the counted units reach, and `also` these with their ancestors. Children follow their parent."""
    tree = times.tree
    listed = times.present
    if also is not None:
        listed = listed | (tree.with_children(np.bincount(also, minlength=len(tree))) > 0)
    children: dict[int, list[int]] = {}
    for node in _largest_first(times, np.flatnonzero(listed))[::-1].tolist():
        children.setdefault(int(tree.parent[node]), []).append(node)
    order, pending = [], children.get(-1, [])
    while pending:
        order.append(pending.pop())
        pending += children.get(order[-1], [])
    nodes = np.array(order, np.int64)
    figures = ("count", "host_ns", "kernel_ns", "self_kernel_ns", "idle_ns", "self_idle_ns")
    return pl.DataFrame(
        [
            pl.Series("node", nodes),
            pl.Series("parent", tree.parent[nodes]).replace(-1, None),
            pl.Series("name", [tree.labels[node] for node in order], pl.String),
            pl.Series("path", [tree.path(node) for node in order], pl.List(pl.String)),
            *(pl.Series(figure, getattr(times, figure)[nodes], pl.Int64) for figure in figures),
            pl.Series("inferred", tree.inferred[nodes]),
        ]
    )
