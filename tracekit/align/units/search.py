"""Finds a run's phases and its units of work: the ranges, the periods or the single stretch that own its operations.

1. `marking_ranges` takes the best ranges that need no flag.
2. `units` cuts the run into phases around them, and picks one.
3. Its units are those ranges if they mark it, else other ranges that cover it, else its loop's steps, else all of it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.selection import Selection
from tracekit.align.units.candidates import MIN_REPEATS, Candidate
from tracekit.align.units.choice import Choice
from tracekit.align.units.families import Families
from tracekit.align.units.loops import LoopFinder
from tracekit.align.units.main_phase import like_the_baseline, main_phase, past_the_warm_up
from tracekit.align.units.marking import Marker
from tracekit.align.units.names import names_many_steps
from tracekit.align.units.owners import Owners, whole_capture
from tracekit.align.units.periods import period_owners
from tracekit.align.units.phases import DeviceWork, Phase, find_phases, marked_phases
from tracekit.align.units.source import Source, Units
from tracekit.align.units.variants import split_variants
from tracekit.align.units.warm_up import declared_warm_up
from tracekit.core.arrays import AFTER_ALL, BEFORE_ALL
from tracekit.core.errors import UsageError
from tracekit.core.units import counted
from tracekit.options.options import Options
from tracekit.schema.precedent import Precedent
from tracekit.schema.vocabulary import Truncation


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
        self._selection = selection
        self._options = options
        self._served = served
        self._like = like if options.phase is None else None
        self._plain = follows_first_method(self._like)
        first_scope = (like.scope or "range") if like and self._plain and like.pattern else None
        self.marker = Marker(activity, families, options, served, first_scope)
        self._chooser = self.marker.chooser
        self._work = DeviceWork(activity, selection.devices)
        self.declared_warm_up = declared_warm_up(activity, families)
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
            return self.marker.units(self._inherited)
        if self._like and self._like.pattern is None:
            return None
        return self.marker.best()

    def units(self, marked: Units | None) -> tuple[Units, Phases]:
        """The units of work of the phase to report on, given the marking ranges."""
        phases = self._phases(marked)
        if marked and not self._inherited and self._hides_steps(marked):
            unmarked = self._phases(None)
            if any(len(loop) >= MIN_REPEATS * len(marked.owners) for loop in unmarked.each[unmarked.chosen].loops):
                marked, phases = None, unmarked

        if self._flagged:
            return self._as_flagged(self._flagged, marked, phases)
        if marked and (not phases.each or self._keeps_every_range(marked)):
            return marked, self._holding(marked.owners, phases)
        had_no_steps = self._like and self._like.source == "capture"
        if had_no_steps and phases.each and (self._plain or phases.each[phases.chosen].repeats):
            return self._one_stretch(BEFORE_ALL, AFTER_ALL), phases
        return self._of_phase(marked, phases), phases

    def _hides_steps(self, marked: Units) -> bool:
        """Whether the ranges are called epochs or the like, so that a loop inside them may be the steps."""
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
        return Phases(each, self._chosen(each), marked.owners if marked else None, self.marker.passed_over)

    def _chosen(self, phases: list[Phase]) -> int:
        number = self._options.phase
        if number is not None and number > len(phases):
            raise UsageError(
                f"{self._activity.trace.info.path}: there is no phase {number}. This run has "
                f"{counted(len(phases), 'phase')}; a report without --phase lists them."
            )
        if number is not None or not phases:
            return (number or 0) - 1
        preferred = []
        if self._like:
            preferred = like_the_baseline(self._work, phases, self._like)
        elif self._options.window is None:
            preferred = past_the_warm_up(phases, self.declared_warm_up)
        among = preferred or list(range(len(phases)))
        candidates = [phases[index] for index in among]
        return among[main_phase(self._work, candidates, self._selection.low, self._selection.high)]

    def _as_flagged(self, choice: Choice, marked: Units | None, phases: Phases) -> tuple[Units, Phases]:
        """The user's ranges count in every phase, unless they ask for one."""
        if marked and marked.source.choice and _same_ranges(marked.source.choice, choice):
            source, owners = replace(marked.source, choice=choice), marked.owners
        else:
            source, owners = self.marker.units(choice)
        if self._options.phase is None:
            return Units(source, owners), self._holding(owners, phases)
        elsewhere = ~phases.each[phases.chosen].holds(owners)
        return Units(source, owners.leaving_out(elsewhere & owners.has_work, Truncation.OTHER_PHASE)), phases

    def _holding(self, owners: Owners, phases: Phases) -> Phases:
        """The same phases, with the one chosen in which the selected owners have most kernel time."""
        if len(phases.each) < 2:
            return phases
        weights = (owners.kernel_ns + owners.has_work) * self._selection.touches(owners.spans)
        held = [int(weights[phase.holds(owners)].sum()) for phase in phases.each]
        return phases._replace(chosen=int(np.argmax(held))) if any(held) else phases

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
        if self._like is None and len(phases.each) > 1:
            own_ranges = self.marker.of_phase(phase, self._work.kernel_ns(phase.start, phase.end))
            if own_ranges:
                return own_ranges
        if phase.loops:
            return self._periods(phase)
        whole = windowed or len(phases.each) == 1
        return self._one_stretch(BEFORE_ALL, AFTER_ALL) if whole else self._one_stretch(phase.start, phase.end)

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
