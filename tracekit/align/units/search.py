"""Finds a run's phases and its units of work: the ranges, the periods or the single stretch that own its operations."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.selection import Selection
from tracekit.align.units.attribution import attribute, by_gpu
from tracekit.align.units.candidates import MIN_REPEATS, WHOLE_UNIT_SHARE, Candidate
from tracekit.align.units.choice import Choice, Chooser, RangeSet
from tracekit.align.units.families import Families
from tracekit.align.units.loops import LoopFinder
from tracekit.align.units.names import names_many_steps
from tracekit.align.units.owners import Owners, whole_capture
from tracekit.align.units.periods import period_owners
from tracekit.align.units.phases import DeviceWork, Phase, find_phases, main_phase, marked_phases
from tracekit.align.units.variants import split_variants
from tracekit.align.units.warm_up import declared_warm_up
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL, Mask
from tracekit.core.errors import UsageError
from tracekit.core.intervals import Intervals, RunningTotal
from tracekit.core.units import counted
from tracekit.options.options import Options
from tracekit.schema.precedent import Precedent
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.presets import Preset, preset_of

_MOST = 0.5
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Source:
    """Where the requests came from. `name` is log, nvtx, period or capture."""

    name: str
    unit: str
    choice: Choice | None = None
    widened: bool = False
    # How many ranges began while another was open on the same thread.
    overlapping: int = 0
    period_operations: int | None = None
    period_kernels: int | None = None
    membership: str | None = None
    # Whether the owners are batches. With a log they may instead be the server's side of each request.
    batched: bool = False
    preset: Preset | None = None

    @property
    def continuous(self) -> bool:
        """Whether the stack is a token server, whose requests each take many steps."""
        return self.preset is not None and self.preset.continuous


class Units(NamedTuple):
    source: Source
    owners: Owners


class Phases(NamedTuple):
    """`chosen` is the index of the one that the report is about, or -1 for a capture with no device work."""

    each: list[Phase]
    chosen: int
    # The ranges that mark the repeats of those phases that have owners.
    marks: Owners | None = None
    # The pattern of ranges that span the work, but were no use because they do not launch it.
    passed_over: str | None = None


def follows_first_method(like: Precedent | None) -> bool:
    """Whether units must be counted as they were before tracekit knew phases, so that they compare with a baseline."""
    return like is not None and like.method == 1


class UnitSearch:
    """`served` says that a log gives the requests. `like` is the baseline whose units this capture should share."""

    def __init__(
        self,
        activity: Activity,
        families: Families,
        selection: Selection,
        options: Options,
        served: bool,
        like: Precedent | None,
    ) -> None:
        self._activity = activity
        self._families = families
        self._selection = selection
        self._options = options
        self._served = served
        self._like = like if options.phase is None else None
        self._plain = follows_first_method(self._like)
        self._chooser = Chooser(activity, families)
        self._work = DeviceWork(activity, selection.devices)
        self.declared_warm_up = declared_warm_up(activity, families)
        self._passed_over: str | None = None
        self._flagged = self._chooser.flagged(options)
        self._inherited = self._chooser.like(self._like) if self._like and not self._flagged else None

    @property
    def kernel_total_ns(self) -> int:
        return self._chooser.kernel_time.total

    def candidates(self, source: Source) -> list[Candidate]:
        return self._chooser.candidates(source.choice)

    def marking_ranges(self) -> Units | None:
        """The ranges that mark the run's repeats. `--request` has no say, so a phase has one number with any flags."""
        if self._inherited:
            return self._attributed(self._inherited)
        if self._like and self._like.pattern is None:
            return None
        for choice in self._chooser.proposals():
            units = self._attributed(choice)
            if choice.batches or self._launches_the_work(choice, units.owners):
                return units
            if choice.chosen_by == "family":
                self._passed_over = self._passed_over or choice.requests.pattern
        return None

    def units(self, marked: Units | None) -> tuple[Units, Phases]:
        """The units of work of the phase to report on, given the marking ranges."""
        phases = self._phases(marked)
        if marked and not self._inherited and self._hides_steps(marked):
            unmarked = self._phases(None)
            if any(len(loop) >= MIN_REPEATS * len(marked.owners) for loop in unmarked.each[unmarked.chosen].loops):
                marked, phases = None, unmarked

        if self._flagged:
            same = marked and marked.source.choice and _same_ranges(marked.source.choice, self._flagged)
            units = Units(replace(marked.source, choice=self._flagged), marked.owners) if marked and same else None
            return self._as_flagged(units or self._attributed(self._flagged), phases)
        if marked and (not phases.each or self._keeps_every_range(marked)):
            return marked, self._holding(marked.owners, phases)
        had_no_steps = self._like and self._like.source == "capture"
        if had_no_steps and phases.each and (self._plain or phases.each[phases.chosen].repeats):
            return self._one_stretch(BEFORE_ALL, AFTER_ALL), phases
        return self._of_phase(marked, phases), phases

    def launch_nothing(self, owners: Owners) -> Mask:
        """The ranges that own no work, and during which no other thread of theirs launches a kernel either."""
        kernel_time = self._chooser.kernel_time
        empty = ~owners.has_work & (owners.range_row >= 0)
        empty[empty] = kernel_time.each(kernel_time.placed(owners.range_row[empty])) == 0
        return empty

    def _launches_the_work(self, choice: Choice, owners: Owners) -> bool:
        """Ranges may merely coincide with the work, as a front end's do, or mark only a small part of each step."""
        if self._options.attribution == "thread" or (choice.stack and self._served):
            return True
        closed = choice.owning.rows[self._activity.range_closed[choice.owning.rows]]
        enclosed = self._chooser.kernel_time.enclosed(closed)
        return int(owners.kernel_ns.sum()) >= _MOST * (
            enclosed.first_to_last_ns if choice.stack else enclosed.inside_ns
        )

    def _attributed(self, choice: Choice) -> Units:
        activity, rows = self._activity, choice.owning.rows
        preset = preset_of(self._families.names[int(activity.ranges.name[rows[0]])])
        scope = self._options.scope
        if scope == "auto" and self._plain and self._like:
            scope = self._like.scope or scope
        elif scope == "auto" and not preset and self._is_a_part(choice.owning):
            scope = "range"
        owners, widened, overlapping = attribute(activity, rows, scope, self._options.attribution)
        unit = "step" if choice.unit_guessed and _runs_ahead(owners) else choice.unit
        if unit == "step" and not self._plain:
            owners = by_gpu(activity, owners)
        return Units(Source("nvtx", unit, choice, widened, overlapping, preset=preset), owners)

    def _is_a_part(self, ranges: RangeSet) -> bool:
        """Whether much is launched between the ranges, as the rest of a step is between two of `forward`."""
        enclosed = self._chooser.kernel_time.enclosed(ranges.rows)
        return enclosed.inside_ns < WHOLE_UNIT_SHARE * enclosed.first_to_last_ns

    def _hides_steps(self, marked: Units) -> bool:
        choice = marked.source.choice
        by_name = choice is not None and choice.chosen_by == "family" and names_many_steps(choice.requests.pattern)
        return by_name and self.kernel_total_ns > 0

    def _keeps_every_range(self, marked: Units) -> bool:
        """Requests that arrive are the unit whatever else runs, and so are ranges that a baseline counted in full."""
        choice = marked.source.choice
        if self._inherited and (self._plain or self._inherited.chosen_by == "flag"):
            return True
        return self._options.phase is None and (self._served or bool(choice and choice.batches))

    def _phases(self, marked: Units | None) -> Phases:
        ranged = []
        if marked and len(self._activity.ops):
            owners, source = marked.owners, marked.source
            # A server's steps vary with its load, and are one phase.
            varying = source.continuous or self._served or bool(source.choice and source.choice.batches)
            groups = [np.arange(len(owners))] if varying else split_variants(self._activity, owners)
            ranged = marked_phases(self._work, owners, groups)
        wanted = self._like.period_operations if self._like else None
        each = find_phases(self._work, ranged, LoopFinder(wanted), self._plain, always=wanted is not None)
        return Phases(each, self._chosen(each), marked.owners if marked else None, self._passed_over)

    def _chosen(self, phases: list[Phase]) -> int:
        number = self._options.phase
        if number is not None:
            if number > len(phases):
                raise UsageError(
                    f"{self._activity.trace.info.path}: there is no phase {number}. This run has "
                    f"{counted(len(phases), 'phase')}; a report without --phase lists them."
                )
            return number - 1
        if not phases:
            return -1
        low, high = self._selection.low, self._selection.high
        preferred = self._like_the_baseline(self._like, phases) if self._like else self._past_the_warm_up(phases)
        among = preferred or list(range(len(phases)))
        return among[main_phase(self._work, [phases[index] for index in among], low, high)]

    def _past_the_warm_up(self, phases: list[Phase]) -> list[int]:
        """The phases that the program does not call a warm-up, if any of those repeats and no window overrules."""
        spans = Intervals.of(*((phase.start, phase.end) for phase in phases))
        warming = RunningTotal(self.declared_warm_up).within(spans) > _NEARLY_ALL * spans.lengths
        measured = np.flatnonzero(~warming).tolist()
        return measured if self._options.window is None and any(phases[index].repeats for index in measured) else []

    def _like_the_baseline(self, like: Precedent, phases: list[Phase]) -> list[int]:
        """The phases with units of the baseline's sort that run most of its leading kernels."""
        if like.pattern is not None:
            same_sort = [index for index, phase in enumerate(phases) if len(phase.owners)]
        else:
            periodic = like.period_operations is not None
            same_sort = [index for index, phase in enumerate(phases) if bool(phase.loops) == periodic]
        if len(same_sort) < 2:
            return same_sort
        leading = np.array([name.startswith(like.kernels) for name in self._activity.ops.names])
        shared = [np.count_nonzero(self._work.profile(phases[i].start, phases[i].end)[leading]) for i in same_sort]
        return [index for index, count in zip(same_sort, shared, strict=True) if count == max(shared)]

    def _as_flagged(self, units: Units, phases: Phases) -> tuple[Units, Phases]:
        source, owners = units
        if self._options.phase is None:
            return Units(source, owners), self._holding(owners, phases)
        elsewhere = ~self._in_phase(owners, phases.each[phases.chosen])
        return Units(source, owners.leaving_out(elsewhere & owners.has_work, Truncation.OTHER_PHASE)), phases

    def _holding(self, owners: Owners, phases: Phases) -> Phases:
        """The same phases, with the one chosen in which the selected owners have most kernel time."""
        if len(phases.each) < 2:
            return phases
        weights = (owners.kernel_ns + owners.has_work) * self._selection.touches(owners.spans)
        held = [int(weights[self._in_phase(owners, phase)].sum()) for phase in phases.each]
        return phases._replace(chosen=int(np.argmax(held))) if any(held) else phases

    def _in_phase(self, owners: Owners, phase: Phase) -> Mask:
        return (owners.work_end > phase.start) & (owners.work_end <= phase.end)

    def _of_phase(self, marked: Units | None, phases: Phases) -> Units:
        if len(phases.each) == 0:
            return self._one_stretch(BEFORE_ALL, AFTER_ALL)
        phase = phases.each[phases.chosen]
        # A window says what to report on, so it keeps every range in it, or all its time.
        windowed = self._options.window is not None and self._options.phase is None
        if marked and len(phase.owners):
            elsewhere = marked.owners.has_work.copy()
            elsewhere[phase.owners] = False
            return Units(marked.source, marked.owners.leaving_out(elsewhere & (not windowed), Truncation.OTHER_PHASE))
        if self._like is None and len(phases.each) > 1 and (local := self._ranges_of(phase)):
            return local
        if phase.loops:
            return self._periods(phase)
        whole = windowed or len(phases.each) == 1
        return self._one_stretch(BEFORE_ALL, AFTER_ALL) if whole else self._one_stretch(phase.start, phase.end)

    def _ranges_of(self, phase: Phase) -> Units | None:
        """Ranges that cover this phase but little of the run, as those of one variant in a benchmark do."""
        kernel_ns = self._work.kernel_ns(phase.start, phase.end)
        steps = sum(map(len, phase.loops))
        for choice in self._chooser.repeated():
            if self._chooser.kernel_time.enclosed(choice.requests.rows).inside_ns < _MOST * kernel_ns or not kernel_ns:
                continue
            source, owners = self._attributed(choice)
            inside = self._in_phase(owners, phase)
            count = int(np.count_nonzero(inside))
            # Ranges that are far more or far fewer than the loop's steps are its layers or its epochs.
            same_scale = not steps or _MOST * steps <= count <= steps / _MOST
            if count >= MIN_REPEATS and same_scale and owners.kernel_ns[inside].sum() >= WHOLE_UNIT_SHARE * kernel_ns:
                return Units(source, owners.leaving_out(~inside & owners.has_work, Truncation.OTHER_PHASE))
        return None

    def _periods(self, phase: Phase) -> Units:
        ops = self._activity.ops
        example = phase.loops[0].example_rows
        kernels = int(np.count_nonzero(ops.computes[example]))
        source = Source("period", "step", period_operations=len(example), period_kernels=kernels)
        return Units(source, period_owners(self._activity, phase.loops, self._work.mask(BEFORE_ALL, AFTER_ALL)))

    def _one_stretch(self, low: int, high: int) -> Units:
        selection = self._selection
        chosen = selection.operations(self._activity) & self._work.mask(low, high)
        owners = whole_capture(self._activity, chosen, (selection.low, selection.high))
        return Units(Source("capture", "request"), owners)


def _same_ranges(choice: Choice, other: Choice) -> bool:
    alike = (choice.unit, choice.unit_guessed) == (other.unit, other.unit_guessed)
    return alike and np.array_equal(choice.owning.rows, other.owning.rows)


def _runs_ahead(owners: Owners) -> bool:
    """Whether one thread mostly closes the next range before this one's work is done, as only a loop does."""
    order = np.argsort(owners.thread, kind="stable")
    thread, host, work_end = owners.thread[order], owners.host[order], owners.work_end[order]
    ahead = (work_end[:-1] > host.end[1:]) & (host.end[:-1] <= host.start[1:]) & (thread[:-1] == thread[1:])
    return int(np.count_nonzero(ahead)) > _MOST * len(owners)
