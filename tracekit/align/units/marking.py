"""Tries proposed ranges as the owners of the work, and keeps those that do own it."""

from dataclasses import replace

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.attribution import attribute, by_gpu
from tracekit.align.units.candidates import MIN_REPEATS, WHOLE_UNIT_SHARE
from tracekit.align.units.choice import Choice, Chooser, RangeSet
from tracekit.align.units.families import Families
from tracekit.align.units.owners import Owners
from tracekit.align.units.phases import Phase
from tracekit.align.units.source import Source, Units
from tracekit.core.arrays import Mask, median
from tracekit.core.intervals import Intervals, RunningTotal, touches, union
from tracekit.core.ratios import MOST, is_most
from tracekit.options.options import Options
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.presets import preset_of

# Other ranges between two units are further stages if they take this share of the time of the units themselves.
_OTHER_STAGES_SHARE = 0.25


class Marker:
    """`served` says that a log gives the requests. `first_scope` is the scope of a baseline of the first method."""

    def __init__(
        self, activity: Activity, families: Families, options: Options, served: bool, first_scope: str | None
    ) -> None:
        self._activity = activity
        self._families = families
        self._options = options
        self._served = served
        self._first_scope = first_scope
        self.chooser = Chooser(activity, families)
        # The pattern of ranges that span the work, but were no use because they do not launch it.
        self.passed_over: str | None = None

    def best(self) -> Units | None:
        """The first proposal whose ranges own the work."""
        for choice in self.chooser.proposals():
            units = self.units(choice)
            if choice.batches or self._launches_the_work(choice, units.owners):
                return units
            if choice.chosen_by == "family":
                self.passed_over = self.passed_over or choice.requests.pattern
        return None

    def of_phase(self, phase: Phase, kernel_ns: int) -> Units | None:
        """Ranges that cover this phase but little of the run, as those of one variant in a benchmark do."""
        steps = sum(map(len, phase.loops))
        for choice in self.chooser.repeated():
            if self.chooser.kernel_time.enclosed(choice.requests.rows).inside_ns < MOST * kernel_ns or not kernel_ns:
                continue
            source, owners = self.units(choice)
            inside = phase.holds(owners)
            count = int(np.count_nonzero(inside))
            # Ranges that are far more or far fewer than the loop's steps are its layers or its epochs.
            same_scale = not steps or MOST * steps <= count <= steps / MOST
            if count >= MIN_REPEATS and same_scale and owners.kernel_ns[inside].sum() >= WHOLE_UNIT_SHARE * kernel_ns:
                return Units(source, owners.leaving_out(~inside & owners.has_work, Truncation.OTHER_PHASE))
        return None

    def launch_nothing(self, owners: Owners) -> Mask:
        """The ranges that own no work, and during which no other thread of theirs launches a kernel either."""
        kernel_time = self.chooser.kernel_time
        empty = ~owners.has_work & (owners.range_row >= 0)
        empty[empty] = kernel_time.each(kernel_time.placed(owners.range_row[empty])) == 0
        return empty

    def _launches_the_work(self, choice: Choice, owners: Owners) -> bool:
        """Ranges may merely coincide with the work, as a front end's do, or mark only a small part of each step."""
        if self._options.attribution == "thread" or (choice.stack and self._served):
            return True
        closed = choice.owning.rows[self._activity.range_closed[choice.owning.rows]]
        enclosed = self.chooser.kernel_time.enclosed(closed)
        # A family has had to enclose most of the work to be proposed, and a preset has not.
        expected_ns = enclosed.first_to_last_ns if choice.stack else enclosed.inside_ns
        return int(owners.kernel_ns.sum()) >= MOST * expected_ns

    def units(self, choice: Choice) -> Units:
        """Gives the operations to the chosen ranges."""
        activity, rows = self._activity, choice.owning.rows
        preset = preset_of(self._families.names[int(activity.ranges.name[rows[0]])])
        scope = self._options.scope
        if scope == "auto" and self._first_scope:
            scope = self._first_scope
        elif scope == "auto" and not preset and self._is_a_part(choice.owning):
            scope = "range"
        owners, widened, overlapping = attribute(activity, rows, scope, self._options.attribution)
        unit = "step" if choice.unit_guessed and _runs_ahead(owners) else choice.unit
        may_be_stages = not len(activity.ops) and choice.chosen_by == "family" and scope != "range" and not self._served
        if may_be_stages and not overlapping and (frames := self._as_frames(owners)):
            owners, widened, unit = frames, True, "step"
        if unit == "step" and not self._first_scope:
            owners = by_gpu(activity, owners)
        return Units(Source("nvtx", unit, choice, widened, overlapping, preset=preset), owners)

    def _as_frames(self, stages: Owners) -> Owners | None:
        """Ranges that take turns with others on one thread are a stage of a longer step. Each then runs to the next.

        With device work, the step time covers the other stages anyway.
        """
        ranges = self._activity.ranges
        if np.ptp(stages.thread) or len(stages) < MIN_REPEATS:
            return None
        between = Intervals(stages.host.end[:-1], stages.host.start[1:]).nonempty()
        own = (ranges.thread == stages.thread[0]) & self._activity.range_closed
        others = ranges.spans[own]
        others = union(others[~touches(others, union(stages.host))])
        if RunningTotal(others).within(between).sum() < max(
            MOST * between.total, _OTHER_STAGES_SHARE * stages.host.total
        ):
            return None
        # The last step has no next one, so it ends with the stages that follow it within the usual time.
        last = stages.host[-1:]
        usual_end = last.start[0] + median(np.diff(stages.host.start))
        last_end = max(int(others.end[others.start < usual_end].max()), int(last.end[0]))
        spans = Intervals(stages.host.start, np.append(stages.host.start[1:], last_end))
        return replace(stages, spans=spans, host=spans)

    def _is_a_part(self, ranges: RangeSet) -> bool:
        """Whether much is launched between the ranges, as the rest of a step is between two of `forward`."""
        enclosed = self.chooser.kernel_time.enclosed(ranges.rows)
        return enclosed.inside_ns < WHOLE_UNIT_SHARE * enclosed.first_to_last_ns


def _runs_ahead(owners: Owners) -> bool:
    """Whether one thread mostly closes the next range before this one's work is done, as only a loop does."""
    order = np.argsort(owners.thread, kind="stable")
    thread, host, work_end = owners.thread[order], owners.host[order], owners.work_end[order]
    ahead = (work_end[:-1] > host.end[1:]) & (host.end[:-1] <= host.start[1:]) & (thread[:-1] == thread[1:])
    return is_most(int(np.count_nonzero(ahead)), len(owners))
