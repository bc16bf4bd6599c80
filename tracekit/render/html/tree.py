"""The range tree as rows that open, and as the data of its flame graph."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from tracekit.analysis.timeline.timeline import Timeline
from tracekit.core.units import counted
from tracekit.render.report.wording import unit_of_kernels
from tracekit.schema.kernels import NO_RANGE, PATH_SEPARATOR, FoldedRange, RangeNode
from tracekit.schema.summary import Summary

# A node starts open if one of its children has this share of the tree's GPU time or, with no GPU, of its host time.
_OPENING_SHARE = 0.15
_MOST_OPEN_DEPTH = 5


class Row(NamedTuple):
    depth: int
    label: str
    figures: RangeNode | FoldedRange | None
    link: str | None = None
    # None for a row with no children.
    open: bool | None = None
    shown: bool = False


class TreeView:
    def __init__(self, summary: Summary, timeline: Timeline) -> None:
        self._nodes = summary.range_tree
        self._drawn = set(timeline.nodes["listed"])
        roots = [node for node in self._nodes if len(node.path) == 1]
        self.units = summary.kernels.units or 1
        self.unit = unit_of_kernels(summary)
        self.kernel_ns = sum(node.kernel_ns for node in roots)
        self._gpu_ns = sum(node.kernel_ns + node.idle_ns for node in roots)
        self._host_ns = sum(node.host_ns for node in roots)

    @property
    def has_ranges(self) -> bool:
        return any(node.path != [NO_RANGE] for node in self._nodes)

    def _is_heavy(self, node: RangeNode) -> bool:
        if not self.kernel_ns:
            return node.host_ns >= _OPENING_SHARE * self._host_ns
        return node.kernel_ns >= _OPENING_SHARE * self.kernel_ns or node.idle_ns >= _OPENING_SHARE * self._gpu_ns

    def _link(self, position: int) -> str | None:
        if position in self._drawn:
            return f"#node={position}"
        example = self._nodes[position].example_ns
        return f"#mark={example[0]}:{example[1]}" if example else None

    def links(self) -> dict[str, str]:
        """For each node's path, and for each label's first node, the fragment that shows its events."""
        links: dict[str, str] = {}
        for position, node in enumerate(self._nodes):
            if link := self._link(position):
                links.setdefault(PATH_SEPARATOR.join(node.path), link)
                links.setdefault(node.path[-1], link)
        return links

    def rows(self) -> Iterator[Row]:
        parents = {tuple(node.path[:-1]) for node in self._nodes}
        heavy = (node for node in self._nodes if self._is_heavy(node))
        opened = {tuple(node.path[:depth]) for node in heavy for depth in range(min(len(node.path), _MOST_OPEN_DEPTH))}
        for position, node in enumerate(self._nodes):
            path, depth = tuple(node.path), len(node.path) - 1
            # Names that merely number the calls, as steps' names do, are in the table of steps.
            has_names = bool(node.folded) and (node.names < node.count or node.count != self.units)
            is_open = path in opened if path in parents or has_names else None
            yield Row(depth, _label(node), node, self._link(position), is_open, shown=path[:-1] in opened or not depth)
            if has_names:
                cut = f", the {len(node.folded)} largest" if len(node.folded) < node.names else ""
                yield Row(
                    depth + 1, f"{counted(node.names, 'name')} in one{cut}", None, open=False, shown=bool(is_open)
                )
                yield from (Row(depth + 2, name.name, name, f"#find={quote(name.name)}") for name in node.folded)

    @property
    def data(self) -> dict[str, list[Any]]:
        """The nodes in depth-first order, with times per unit of work."""
        nodes = self._nodes
        figures = ("kernel_ns", "host_ns", "idle_ns")
        return {
            "label": [_label(node) for node in nodes],
            "depth": [len(node.path) - 1 for node in nodes],
            "kernel_class": [node.kernel_class for node in nodes],
            "link": [self._link(position) for position in range(len(nodes))],
            **{figure: [getattr(node, figure) / self.units for node in nodes] for figure in figures},
        }


def _label(node: RangeNode) -> str:
    return f"{node.path[-1]} (inferred)" if node.inferred else node.path[-1]
