"""Gives each kernel its class and precision, from its name and from the operator that launched it."""

import json
from collections.abc import Callable
from functools import cached_property

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.analysis.ranges.tree import RangeTree
from tracekit.core.arrays import Ints, Mask, factorize, take
from tracekit.core.columns import dictionary, numbers
from tracekit.schema.vocabulary import KernelClass, Kind, Record
from tracekit.trace.kernel_classes import (
    MATRIX_CLASSES,
    KernelFacts,
    class_of_operator,
    facts_of,
    precision_of,
    user_class,
)
from tracekit.trace.roles import Category

_NOT_A_KERNEL = -1


class KernelClasses:
    """Sorts operations into *variants*: one for each name, and more where operators tell kernels of one name apart.

    `facts` and `name` have one entry for each variant, and `facts` is None for a copy or memset.
    `variant` has one for each operation.
    """

    def __init__(self, alignment: Alignment, tree: RangeTree) -> None:
        ops = alignment.activity.ops
        self.facts = _facts_by_name(alignment)
        self.name: Ints = np.arange(len(ops.names))
        self.variant: Ints = ops.name
        if np.any(alignment.activity.range_category == Category.OPERATOR):
            self._ask_operators(alignment, tree)

    def __len__(self) -> int:
        return len(self.facts)

    @cached_property
    def of_variant(self) -> Ints:
        """Each variant's `KernelClass`, and -1 for a copy or memset."""
        return np.array([facts.kernel_class if facts else _NOT_A_KERNEL for facts in self.facts], np.int8)

    def of(self, operations: Ints | Mask | slice) -> Ints:
        """The `KernelClass` of these operations, and -1 for a copy or memset."""
        return self.of_variant[self.variant[operations]]

    def where(self, test: Callable[[KernelFacts], bool]) -> Mask:
        """The variants that are kernels and pass a test."""
        return np.array([facts is not None and test(facts) for facts in self.facts], bool)

    def _ask_operators(self, alignment: Alignment, tree: RangeTree) -> None:
        user_rules, names = alignment.options.kernel_class, alignment.activity.ops.names
        unsure = self.where(lambda facts: facts.kernel_class in (*MATRIX_CLASSES, KernelClass.OTHER))
        rows = np.flatnonzero(unsure[self.variant])
        operator_class = _operator_classes(alignment, tree)[tree.of_op[rows]]
        precisions, precision = _input_precisions(alignment, take(tree.scopes.range_row, tree.scopes.of_op[rows], -1))
        shape = len(self), len(KernelClass), len(precisions)
        cases, case = factorize(np.ravel_multi_index((self.variant[rows], operator_class, precision), shape))
        name, operator_class, precision = np.unravel_index(cases, shape)

        self.variant = self.variant.astype(np.int32)
        self.variant[rows] = case + len(self)
        self.name = np.append(self.name, name)
        for code, by_operator, given in zip(name.tolist(), operator_class.tolist(), precision.tolist(), strict=True):
            facts = self.facts[code]
            assert facts
            if user_class(names[code], user_rules) is None:
                facts = facts._replace(kernel_class=_settled(facts.kernel_class, KernelClass(by_operator)))
            self.facts.append(facts._replace(precision=facts.precision or precisions[given]))


def _settled(by_name: KernelClass, by_operator: KernelClass) -> KernelClass:
    """The name decides if it says anything, except that a GEMM inside a convolution is how that convolution runs."""
    runs_convolution = by_name == KernelClass.MATMUL and by_operator == KernelClass.CONVOLUTION
    return by_operator if by_name == KernelClass.OTHER or runs_convolution else by_name


def _facts_by_name(alignment: Alignment) -> list[KernelFacts | None]:
    ops = alignment.activity.ops
    record, kind = np.full(len(ops.names), Record.COPY, np.int8), np.zeros(len(ops.names), np.int8)
    record[ops.name], kind[ops.name] = ops.record, ops.kind

    def facts(code: int, name: str) -> KernelFacts | None:
        if record[code] != Record.KERNEL:
            return KernelFacts(KernelClass.GRAPH, None, None, None) if record[code] == Record.GRAPH else None
        found = facts_of(name, alignment.options.kernel_class)
        # The kind also obeys `--communication`.
        return found._replace(kernel_class=KernelClass.COMMUNICATION) if kind[code] == Kind.COMMUNICATION else found

    return [facts(code, name) for code, name in enumerate(ops.names)]


def _operator_classes(alignment: Alignment, tree: RangeTree) -> Ints:
    """For each node, the class of the innermost operator on its path that has one."""
    is_operator = take(alignment.families.is_operator, np.maximum(tree.family, -1), False)
    classes = np.full(len(tree), KernelClass.OTHER, np.int8)
    classes[is_operator] = [class_of_operator(tree.labels[node]) for node in np.flatnonzero(is_operator)]
    for level in tree.levels[1:]:
        silent = level[classes[level] == KernelClass.OTHER]
        classes[silent] = classes[tree.parent[silent]]
    return classes


def _input_precisions(alignment: Alignment, range_rows: Ints) -> tuple[list[str | None], Ints]:
    """Precisions, and for each of these ranges the position of the narrowest among its input tensors."""
    table = alignment.activity.ranges.table
    of_types = [precision_of(" ".join(json.loads(types))) for types in dictionary(table, "input_types").to_pylist()]
    precisions = list(dict.fromkeys([None, *of_types]))
    position = np.array([precisions.index(precision) for precision in [*of_types, None]])
    return precisions, position[take(numbers(table, "input_types"), range_rows, -1)]
