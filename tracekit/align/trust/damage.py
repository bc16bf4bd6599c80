"""Gathers what is wrong with a capture's records, and leaves out the units of work that it touches."""

from dataclasses import dataclass, field, replace

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.trust.missing import Silence, launches_without_kernel, silent_threads, unrecorded_work
from tracekit.align.trust.stamps import check_stamps, mended
from tracekit.align.units.families import Families
from tracekit.align.units.owners import Owners
from tracekit.core.arrays import Ints, Mask, factorize
from tracekit.core.intervals import Intervals, touches
from tracekit.options.options import Options
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.trace import Trace

# Where every unit is touched, they are all kept if no more than this share of the records is bad.
_SLIGHT_SHARE = 0.01
# The same, for the GPU's time that only its metrics show.
_SLIGHT_TIME_SHARE = 0.05


def _no_rows() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Damage:
    # What was added to the device's stamps to put them on the host's clock.
    clock_shift_ns: int = 0
    # The rows of operations whose times are missing or impossible. They now have no length.
    untimed: Ints = field(default_factory=_no_rows)
    # The rows of launch calls that have no kernel.
    barren: Ints = field(default_factory=_no_rows)
    silences: tuple[Silence, ...] = ()
    # When the GPU's metrics show work and its trace shows none.
    unrecorded: Intervals = field(default_factory=Intervals.of)

    @property
    def has_bad_records(self) -> bool:
        return any(len(part) for part in (self.untimed, self.barren, self.silences, self.unrecorded))


def trusted_activity(trace: Trace, options: Options) -> tuple[Activity, int]:
    """The trace with possible stamps only, and the shift of the device's clock that this took."""
    activity = Activity(trace, options.communication, options.kernel_class)
    mending = check_stamps(activity)
    if mending.shift_ns or len(mending.impossible):
        activity = Activity(mended(activity, mending), options.communication, options.kernel_class)
    return activity, mending.shift_ns


def find_damage(activity: Activity, families: Families, marked: Owners | None, clock_shift_ns: int) -> Damage:
    return Damage(
        clock_shift_ns=clock_shift_ns,
        untimed=np.flatnonzero(activity.ops.damaged),
        barren=launches_without_kernel(activity),
        silences=tuple(silent_threads(activity, families, marked)),
        unrecorded=unrecorded_work(activity),
    )


def without_damaged(activity: Activity, owners: Owners, damage: Damage) -> Owners:
    if not damage.has_bad_records:
        return owners
    touched = _touched(activity, owners, damage)
    if not np.any(owners.whole & ~touched) and _is_slight(activity, damage):
        return owners
    # Launches that go on long after the last record are damage, though they also lie at the capture's edge.
    named = touched & (owners.whole | (owners.truncation == Truncation.CAPTURE_EDGE))
    return replace(owners, truncation=np.where(named, np.int8(Truncation.DAMAGED), owners.truncation))


def _is_slight(activity: Activity, damage: Damage) -> bool:
    few_records = len(damage.untimed) + len(damage.barren) <= _SLIGHT_SHARE * len(activity.ops)
    little_time = damage.unrecorded.total <= _SLIGHT_TIME_SHARE * activity.ops.spans.total
    return few_records and little_time and not damage.silences


def _touched(activity: Activity, owners: Owners, damage: Damage) -> Mask:
    calls, threads = activity.calls, activity.threads
    touched = owners.having(activity.ops.damaged) | touches(owners.spans, damage.unrecorded)
    for silence in damage.silences:
        touched |= (owners.pid == threads.pid[silence.thread]) & (owners.host.start > silence.since)

    pid = threads.pid[calls.thread[damage.barren]]
    for process in factorize(pid)[0]:
        rows = np.flatnonzero(owners.pid == process)
        times = np.sort(calls.spans.start[damage.barren[pid == process]])
        launching = owners.host[rows]
        # A period has no range, so it launches until the next one starts.
        if len(rows) and owners.range_row[rows[0]] < 0:
            launching = Intervals(launching.start, np.append(launching.start[1:], launching.end[-1]))
        touched[rows] |= np.searchsorted(times, launching.end) > np.searchsorted(times, launching.start)
    return touched
