"""What each host thread is to the units of work: their own thread, its helper, or a loader."""

import re

import numpy as np

from tracekit.align.alignment import Alignment
from tracekit.align.events.activity import Activity
from tracekit.core.arrays import Ints, Mask, find, gather, mask_of, sum_by, take
from tracekit.core.intervals import enclosing
from tracekit.schema.vocabulary import Kind
from tracekit.trace.kernel_classes import MATRIX_CLASSES, class_of, is_gradient

# How a loader's ranges and kernels begin: DALI's, PyTorch's pinning thread's, and tf.data's.
_LOADER_RANGE = r"^(\[DALI\]|aten::_?pin_memory|Iterator::)"
_LOADER_KERNEL = re.compile(r"(void )?(dali::|nvjpeg)")


class ThreadRoles:
    """Each array has one entry for each thread.

    `leader` is the thread that a helper works for, and -1 for any other thread.
    `runs_backward` marks the helpers that launch gradient kernels, as autograd's do.
    """

    def __init__(self, alignment: Alignment, has_backward_operators: Mask) -> None:
        activity, owners = alignment.activity, alignment.owners
        ops, threads = activity.ops, activity.threads
        self._threads = threads
        self._unit_rows = np.flatnonzero(owners.range_row >= 0)
        self._owners = owners

        opens_units = mask_of(owners.thread[self._unit_rows], len(threads))
        owned_launches = sum_by(ops.thread, owners.of_op >= 0, len(threads) + 1)[:-1]
        gradients = has_backward_operators | _launching(activity, [is_gradient(name) for name in ops.names])
        self.is_loader = _loaders(alignment, owned_launches > 0) & ~opens_units & ~gradients

        # Where no range marks the units, any launching thread but autograd's and a loader's may be the main one.
        may_lead = opens_units if len(self._unit_rows) else (owned_launches > 0) & ~gradients & ~self.is_loader
        candidates = np.flatnonzero(may_lead)
        candidates = candidates[np.argsort(owned_launches[candidates], kind="stable")]
        main_of_process = np.full(len(threads.pids), -1)
        main_of_process[threads.process[candidates]] = candidates
        helps = ~may_lead & ~self.is_loader & (gradients | (owned_launches > 0))
        self.leader = np.where(helps, main_of_process[threads.process], -1)
        self.runs_backward = gradients & (self.leader >= 0)
        self.is_loader &= main_of_process[threads.process] >= 0

    def leader_at(self, helper: Ints, time: Ints) -> Ints:
        """The thread that each helper works for at each time: the one with a unit open, or else its usual leader."""
        threads, rows = self._threads, self._unit_rows
        unit_thread = self._owners.thread[rows]
        if len(np.unique(unit_thread)) <= len(np.unique(threads.process[unit_thread])):
            return self.leader[helper]
        units = threads.process_axis.place(threads.process[unit_thread], self._owners.host[rows])
        order = np.argsort(units.start, kind="stable")
        open_unit = enclosing(units[order], time + threads.process_axis.shift[threads.process[helper]])
        return np.where(open_unit >= 0, take(unit_thread[order], open_unit, -1), self.leader[helper])


def _launching(activity: Activity, chosen_names: list[bool]) -> Mask:
    """The threads that launch an operation with one of the chosen names."""
    if not any(chosen_names):
        return np.zeros(len(activity.threads), bool)
    return mask_of(activity.ops.thread[gather(np.array(chosen_names), activity.ops.name)], len(activity.threads))


def _loaders(alignment: Alignment, works_for_units: Mask) -> Mask:
    """Threads that start with a loader's range or launch its kernels, or that upload data beside the units' work."""
    activity = alignment.activity
    ops, ranges, thread_count = activity.ops, activity.ranges, len(activity.threads)
    first_range = find(ranges.thread, np.arange(thread_count))
    with_ranges = np.flatnonzero(first_range >= 0)
    named = _launching(activity, [bool(_LOADER_KERNEL.match(name)) for name in ops.names])
    first_names = alignment.families.names.gather(ranges.name[first_range[with_ranges]])
    named[with_ranges] |= first_names.str.contains(_LOADER_RANGE).to_numpy()
    uploads = mask_of(ops.thread[ops.kind == Kind.TRANSFER_IN], thread_count) & ~works_for_units
    if not (named | uploads).any():
        return named
    # A thread that also runs a model is more than a loader.
    return (named | uploads) & ~_launching(activity, [class_of(name) in MATRIX_CLASSES for name in ops.names])
