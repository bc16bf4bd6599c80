"""Kernel time by name and by class, as the summary gives it."""

from collections import Counter

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.ranges.report import summarize_range_tree
from tracekit.core.arrays import Ints, Mask, count_by, sum_by
from tracekit.core.blocks import block_slices
from tracekit.schema.kernels import ClassTiming, Kernels, KernelTiming, RangeNode
from tracekit.schema.records import LONGEST_NAME
from tracekit.schema.vocabulary import KernelClass

_MOST_KERNELS = 200


def summarize_kernels(analysis: Analysis) -> Kernels:
    ops, classes = analysis.activity.ops, analysis.classes
    time, calls = _by_variant(analysis, analysis.chosen_operations)
    counted_time, counted_calls = _by_variant(analysis, analysis.counted_operations)

    def class_timing(kernel_class: KernelClass) -> ClassTiming:
        own = classes.of_variant == kernel_class
        by_precision: Counter[str] = Counter()
        for variant in np.flatnonzero(own & (counted_time > 0)).tolist():
            facts = classes.facts[variant]
            by_precision[(facts and facts.precision) or "unknown"] += int(counted_time[variant])
        known = own & (counted_calls > 0) & classes.where(lambda facts: facts.tensor_cores is not None)
        on_tensor_cores = own & classes.where(lambda facts: facts.tensor_cores is True)
        return ClassTiming(
            name=kernel_class.label,
            time_ns=int(time[own].sum()),
            count=int(calls[own].sum()),
            counted_ns=int(counted_time[own].sum()),
            counted_calls=int(counted_calls[own].sum()),
            precision_ns=dict(by_precision.most_common()),
            tensor_core_ns=int(counted_time[on_tensor_cores].sum()) if known.any() else None,
        )

    code_of = {name: code for code, name in enumerate(ops.names)}
    top = []
    for row in analysis.kernels.head(_MOST_KERNELS).to_dicts():
        variants = np.flatnonzero((classes.name == code_of[row["name"]]) & (calls > 0))
        timing = KernelTiming(**row | {"name": row["name"][:LONGEST_NAME]})
        timing.counted_ns, timing.counted_calls = int(counted_time[variants].sum()), int(counted_calls[variants].sum())
        if len(variants) and (facts := classes.facts[variants[time[variants].argmax()]]):
            timing.kernel_class, timing.precision = facts.kernel_class.label, facts.precision
            timing.tensor_cores = facts.tensor_cores
        top.append(timing)

    timings = [timing for timing in map(class_timing, KernelClass) if timing.count]
    return Kernels(
        names=len(analysis.kernels),
        total_ns=int(analysis.kernels["total_ns"].sum()),
        top=top,
        classes=sorted(timings, key=lambda timing: -timing.time_ns),
        counted_ns=int(counted_time.sum()),
        units=int(np.count_nonzero(analysis.alignment.counted_owners)),
    )


def _by_variant(analysis: Analysis, chosen: Mask) -> tuple[Ints, Ints]:
    """The time, less overlap within a stream, and the calls of the chosen kernels."""
    ops, classes = analysis.activity.ops, analysis.classes
    variant = np.where(chosen & ops.computes, classes.variant, len(classes))
    time = sum_by(variant, ops.own_spans.lengths, len(classes) + 1)
    return time[:-1], count_by(variant, len(classes) + 1)[:-1]


def summarize_ranges(analysis: Analysis) -> list[RangeNode]:
    """The range tree, with the class that holds most of each node's kernel time."""
    main_class = _main_classes(analysis)
    return summarize_range_tree(analysis.range_times, main_class)


def _main_classes(analysis: Analysis) -> Ints:
    ops, tree = analysis.activity.ops, analysis.tree
    own = np.zeros((len(tree), len(KernelClass)), np.int64)
    for block in block_slices(len(ops)):
        rows = np.flatnonzero(analysis.counted_operations[block] & ops.computes[block]) + block.start
        cell = tree.of_op[rows].astype(np.int64) * len(KernelClass) + analysis.classes.of(rows)
        np.add.at(own.ravel(), cell, ops.own_spans[rows].lengths)
    return tree.with_children(own).argmax(axis=1)
