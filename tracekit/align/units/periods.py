"""Makes the steps of loops the owners of their operations, for captures without usable ranges."""

from collections.abc import Sequence

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.candidates import MIN_REPEATS
from tracekit.align.units.cuts import Loop
from tracekit.align.units.families import Families
from tracekit.align.units.names import names_a_layer
from tracekit.align.units.owners import Owners, kernel_times, work_bounds
from tracekit.core.arrays import BEFORE_ALL, Ints, Mask, sort_order, sum_by, take
from tracekit.core.intervals import Intervals, enclosing
from tracekit.schema.vocabulary import Truncation

# Ranges coincide with periods if their numbers differ by no more than this share, which the edges account for.
_COUNT_TOLERANCE = 0.15
# A transformer block may mark its attention and its feed-forward part apart.
_MOST_RANGES_IN_A_LAYER = 2


def period_owners(activity: Activity, loops: Sequence[Loop], chosen: Mask) -> Owners:
    """An owner for each step. Each loop is a lane. `chosen` are the operations of the selected devices."""
    ops = activity.ops
    lane = np.repeat(np.arange(len(loops), dtype=np.int32), [len(loop) for loop in loops])
    count = len(lane)
    of_op = np.full(len(ops), -1, np.int32)
    for number, loop in enumerate(loops):
        of_op[loop.launches.rows_of(loop.first, loop.stop)] = _step_of_each(loop, int(np.searchsorted(lane, number)))
    first_submit, start, end = work_bounds(activity, of_op, count)
    spans = Intervals(start, end)
    migrations = np.flatnonzero(chosen & ops.migration)
    for number, loop in enumerate(loops if len(migrations) else ()):
        _adopt_migrations(activity, migrations, loop, np.flatnonzero(lane == number), spans, of_op)

    leading = np.concatenate([loop.launches.leading_rows(loop.steps.start) for loop in loops])
    closing = np.concatenate([loop.launches.leading_rows(loop.steps.end - 1) for loop in loops])
    thread = np.where(ops.thread[leading] >= 0, ops.thread[leading], ops.thread[closing])

    # A step launched before the capture began has lost its wait, so it cannot be compared with those seen whole.
    partial = np.concatenate([loop.partial for loop in loops])
    seen = ~partial & (first_submit > BEFORE_ALL)
    partial |= ~seen & (np.bincount(lane, seen)[lane] >= MIN_REPEATS)

    order = sort_order(start, end, lane)
    renumbered = np.full(count + 1, -1, np.int32)
    renumbered[order] = np.arange(count)
    return Owners(
        spans=spans[order],
        host=spans[order],
        first_submit=first_submit[order],
        work_end=end[order],
        kernel_ns=kernel_times(activity, of_op, count)[order],
        pid=ops.pid[leading[order]],
        thread=thread[order],
        lane=lane[order],
        range_row=np.full(count, -1),
        truncation=np.where(partial[order], Truncation.CAPTURE_EDGE, Truncation.NONE).astype(np.int8),
        of_op=renumbered[of_op],
    )


def _step_of_each(loop: Loop, first_number: int) -> Ints:
    """For each operation from the loop's first to its last: the number of its step, or -1 between steps."""
    edges = loop.launches.offset[np.column_stack([loop.steps.start, loop.steps.end]).ravel()]
    numbers = np.full(len(edges) - 1, -1, np.int32)
    numbers[::2] = first_number + np.arange(len(loop))
    return np.repeat(numbers, np.diff(edges))


def _adopt_migrations(
    activity: Activity, migrations: Ints, loop: Loop, steps: Ints, spans: Intervals, of_op: Ints
) -> None:
    """Migrations have no place in the order of launches, so each goes to the step during which it happens."""
    ops, example = activity.ops, loop.example_rows
    own = migrations[
        (ops.pid[migrations] == ops.pid[example[0]]) & np.isin(ops.device[migrations], ops.device[example])
    ]
    steps = steps[np.argsort(spans.start[steps], kind="stable")]
    of_op[own] = take(steps, enclosing(spans[steps], ops.spans.start[own]), -1)


def coinciding_layer(activity: Activity, families: Families, owners: Owners) -> str | None:
    """The name of the ranges that mark a model's layers, if each period holds just one layer."""
    launched = np.sort(owners.first_submit[owners.first_submit > BEFORE_ALL])
    ranges = activity.ranges
    if len(launched) < MIN_REPEATS or not len(ranges):
        return None
    during = np.flatnonzero((ranges.spans.start >= launched[0]) & (ranges.spans.start < launched[-1]))
    family = families.of_range[during]
    counts = np.bincount(family, minlength=len(families))
    host_ns = sum_by(family, ranges.spans[during].lengths, len(families))
    periods = len(launched) - 1
    each = np.clip(np.rint(counts / periods), 1, _MOST_RANGES_IN_A_LAYER)
    as_many = np.flatnonzero(np.abs(counts / each - periods) <= max(_COUNT_TOLERANCE * periods, 1))
    labels = (families.label(found) for found in as_many[np.argsort(-host_ns[as_many], kind="stable")].tolist())
    return next((label for label in labels if names_a_layer(label)), None)
