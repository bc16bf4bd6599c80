"""Folds the scopes into a tree of names."""

import re
from functools import cached_property

import numpy as np
import polars as pl

from tracekit.align.alignment import Alignment
from tracekit.analysis.ranges.scopes import BACKWARD, INFERRED_BACKWARD, LOADER_THREAD, find_scopes
from tracekit.core.arrays import Ints, Mask, factorize, gather, max_by, min_by, take
from tracekit.core.blocks import by_blocks
from tracekit.schema.kernels import LOADER, NO_RANGE, PATH_SEPARATOR
from tracekit.schema.records import LONGEST_NAME
from tracekit.trace.kernel_names import short_range_name

# The node of the operations that were launched outside every range.
NO_RANGE_NODE = 0
_LABEL_IN_A_SENTENCE = 60
_ADDED_LABELS = {BACKWARD: "backward", INFERRED_BACKWARD: "backward", LOADER_THREAD: LOADER}
# One more than these, so that every family is a positive number, and 0 is left for `NO_RANGE_NODE`.
_FAMILY_OFFSET = len(_ADDED_LABELS) + 1


class RangeTree:
    """Sibling scopes whose names differ only in numbers are one node. The tree covers the whole capture.

    `parent` and `family` have one entry for each node. A parent comes before its children, and a root's is -1.
    `of_scope` is the node of each scope.
    """

    def __init__(self, alignment: Alignment) -> None:
        self._families = alignment.families
        self._ranges = alignment.activity.ranges
        self.scopes = scopes = find_scopes(alignment)
        self.of_scope = np.zeros(len(scopes), np.int32)
        width = len(self._families) + _FAMILY_OFFSET
        # A node's key is its parent and its family in one number. The first node is `NO_RANGE_NODE`.
        keys = [np.zeros(1, np.int64)]
        count = 1
        for level in scopes.levels:
            distinct, code = factorize(self._keys(level, width))
            self.of_scope[level] = code + count
            keys.append(distinct)
            count += len(distinct)
        above, family = np.divmod(np.concatenate(keys), width)
        self.parent: Ints = above - 1
        self.family: Ints = family - _FAMILY_OFFSET
        ends = np.cumsum([len(level) for level in keys])
        self.levels = np.split(np.arange(count), ends[1:-1])

    def _keys(self, level: Ints, width: int) -> Ints:
        def keys(block: slice) -> Ints:
            rows = level[block].astype(np.intp)
            above = take(self.of_scope, self.scopes.parent.take(rows), -1).astype(np.int64)
            return (above + 1) * width + (self.scopes.family.take(rows) + _FAMILY_OFFSET)

        return by_blocks(keys, len(level))

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def of_op(self) -> Ints:
        """The node of each operation."""
        return take(self.of_scope, self.scopes.of_op, NO_RANGE_NODE)

    @cached_property
    def of_range(self) -> Ints:
        """The node of each row of `activity.ranges`; -1 for one that never closed or lies too deep."""
        nodes = np.full(len(self._ranges) + 1, -1, np.int32)
        nodes[self.scopes.range_row] = self.of_scope
        return nodes[:-1]

    @property
    def inferred(self) -> Mask:
        """The nodes that no range of the capture proves."""
        return self.family == INFERRED_BACKWARD

    @cached_property
    def _stems(self) -> tuple[pl.Series, Ints]:
        encoded = self._families.stems.to_arrow().dictionary_encode()
        of_range = gather(encoded.indices.to_numpy(), self._ranges.name)
        return pl.Series(encoded.dictionary).cast(pl.String), take(of_range, self.scopes.range_row, -1)

    @property
    def names(self) -> pl.Series:
        """The distinct names of ranges, without the ids and sizes that PyTorch appends to an operator's."""
        return self._stems[0]

    @property
    def name_of_scope(self) -> Ints:
        """Each scope's position in `names`, and -1 for one that is no range."""
        return self._stems[1]

    @cached_property
    def _some_name(self) -> Ints:
        return max_by(self.of_scope, self.name_of_scope, len(self))

    @cached_property
    def folds(self) -> Mask:
        """The nodes that stand for more than one name."""
        return min_by(self.of_scope, self.name_of_scope, len(self)) < self._some_name

    @cached_property
    def labels(self) -> list[str]:
        """Each node's name, with # for the numbers that vary."""
        labels = np.full(len(self), NO_RANGE, object)
        single = ~self.folds & (self.family >= 0)
        labels[single] = self.names.gather(self._some_name[single]).to_list()
        for node in np.flatnonzero(~single)[1:].tolist():
            family = int(self.family[node])
            labels[node] = _ADDED_LABELS[family] if family < 0 else self._families.label(family)
        return [label[:LONGEST_NAME] or "(unnamed)" for label in labels]

    def path(self, node: int) -> list[str]:
        """The labels from the root down to a node."""
        path = []
        while node >= 0:
            path.append(self.labels[node])
            node = int(self.parent[node])
        return path[::-1]

    def path_text(self, node: int) -> str:
        return PATH_SEPARATOR.join(self.path(node))

    def short_path(self, node: int) -> str:
        """The end of a node's path, as a sentence can quote it."""
        return PATH_SEPARATOR.join(short_range_name(label, _LABEL_IN_A_SENTENCE) for label in self.path(node)[-2:])

    def with_children(self, own: Ints) -> Ints:
        """Each node's own value plus those of all the nodes under it."""
        total = own.astype(np.int64)
        for level in reversed(self.levels[1:]):
            np.add.at(total, self.parent[level], total[level])
        return total

    def launched_inside(self, pattern: str) -> Mask:
        """The operations launched, at any depth, inside a range whose name or whose node's label matches in full."""
        match = re.compile(pattern).fullmatch
        by_name = np.array([match(name) is not None for name in self.names], bool)
        by_label = np.array([match(label) is not None for label in self.labels], bool)
        inside = self.scopes.inside(take(by_name, self.name_of_scope, False) | by_label[self.of_scope])
        return take(inside, self.scopes.of_op, by_label[NO_RANGE_NODE])
