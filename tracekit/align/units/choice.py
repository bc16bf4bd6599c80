"""Proposes which ranges are the requests, and which are the batches."""

import difflib
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tracekit.align.events.activity import Activity
from tracekit.align.units.candidates import MIN_REPEATS, Candidate, KernelTime, score_families
from tracekit.align.units.families import Families
from tracekit.align.units.loops import MOST_LAYERS
from tracekit.align.units.names import (
    names_a_part,
    names_a_request,
    names_a_step,
    names_a_warm_up,
    names_many_steps,
    unit_named,
)
from tracekit.core.arrays import Ints, Mask, sum_by
from tracekit.core.errors import UsageError
from tracekit.core.ratios import MOST
from tracekit.options.options import Options
from tracekit.schema.precedent import Precedent
from tracekit.trace.presets import OWN_BATCH, OWN_REQUEST, PRESETS, preset_of
from tracekit.trace.recorder import Topic

# Ranges whose names say nothing are steps inside others only if they hold this share of those others' kernel time.
_NEARLY_ALL = 0.9
# Beyond this many ranges, ranking all families only to list them would slow a report that a preset decides.
_MOST_RANKED_FOR_SHOW = 200_000
# How alike a mistyped pattern must be to one that is offered in its place.
_LEAST_LIKENESS = 0.4
# XLA's own ranges repeat the name of the compiled function, which is often a step's.
_XLA_PREFIXES = ("Xla", "Thunk:")


@dataclass(frozen=True)
class RangeSet:
    """The rows of `Activity.ranges` whose names match a pattern."""

    pattern: str
    rows: Ints


@dataclass(frozen=True)
class Choice:
    """`chosen_by` is flag, preset or family."""

    requests: RangeSet
    unit: str
    chosen_by: str
    batches: RangeSet | None = None
    stack: str | None = None

    @property
    def owning(self) -> RangeSet:
        """The ranges that launch the work."""
        return self.batches or self.requests

    @property
    def unit_guessed(self) -> bool:
        """Whether nothing but the default makes these requests."""
        return self.unit == "request" and not self.batches and not names_a_request(self.requests.pattern)


class Chooser:
    def __init__(self, activity: Activity, families: Families) -> None:
        self._activity = activity
        self._families = families
        self.kernel_time = KernelTime(activity)

    @cached_property
    def _ranked(self) -> list[Candidate]:
        annotations = ~self._families.is_operator[self._families.of_range]
        return score_families(self._activity, self._families, self.kernel_time, annotations)

    def candidates(self, choice: Choice | None) -> list[Candidate]:
        """The families to list beside a choice. In a large capture, a preset's ranges are listed alone."""
        if choice and choice.stack and len(self._activity.ranges) > _MOST_RANKED_FOR_SHOW:
            own = np.zeros(len(self._activity.ranges), bool)
            own[choice.owning.rows] = True
            return score_families(self._activity, self._families, self.kernel_time, own)
        return self._ranked

    def flagged(self, options: Options) -> Choice | None:
        """What `--request` and `--batch` choose."""
        batches = self._from_flag("batch", options.batch) if options.batch is not None else None
        if options.request is not None:
            requests = self._from_flag("request", options.request)
            return Choice(requests, "request" if batches else self._unit(requests), "flag", batches)
        if batches is None:
            return None
        own = self._built_in(OWN_REQUEST)
        return Choice(own, "request", "flag", batches) if len(own.rows) else Choice(batches, "batch", "flag")

    def like(self, baseline: Precedent) -> Choice | None:
        """The ranges that a baseline had, if this capture has them too."""
        if baseline.pattern is None:
            return None
        try:
            requests = self._matching(baseline.pattern)
            batches = self._matching(baseline.batch_pattern or baseline.pattern)
        except re.error:
            return None
        if not len(requests.rows) or not len(batches.rows):
            return None
        chosen_by = baseline.chosen_by or "family"
        preset = preset_of(self._name(requests)) if chosen_by == "preset" else None
        if batches.pattern != requests.pattern:
            return Choice(requests, "request", chosen_by, batches, "tracekit" if chosen_by == "preset" else None)
        unit = self._unit(requests) if baseline.source == "log" else baseline.unit
        return Choice(requests, unit, chosen_by, stack=preset.stack if preset else None)

    def proposals(self) -> Iterator[Choice]:
        """Choices that need no flag, best first."""
        yield from self._from_presets()
        measured = (found for found in self._ranked if not names_a_warm_up(self._families.example(found.family)))
        qualifying = [candidate for candidate in measured if candidate.qualifies]
        for outer in qualifying:
            steps = [inner for inner in qualifying if self._are_steps_of(inner, outer)]
            yield from map(self._from_family, [*steps, outer])

    def repeated(self) -> Iterator[Choice]:
        """Every listed family that launches kernels, for a phase that the best choice does not cover."""
        return (self._from_family(candidate) for candidate in self._ranked if candidate.kernel_ns)

    def _are_steps_of(self, inner: Candidate, outer: Candidate) -> bool:
        """Whether the outer ranges are only epochs, or the like, around the inner ones."""
        if inner.count <= outer.count or inner.kernel_ns < MOST * outer.kernel_ns:
            return False
        inner_name, outer_name = self._families.example(inner.family), self._families.example(outer.family)
        if names_many_steps(outer_name):
            return not names_many_steps(inner_name)
        if names_a_step(outer_name) or names_a_request(outer_name) or names_a_part(outer_name):
            return False
        if names_a_step(inner_name):
            return inner.count >= MIN_REPEATS * outer.count
        return inner.count > MOST_LAYERS * outer.count and inner.kernel_ns >= _NEARLY_ALL * outer.kernel_ns > 0

    def _from_family(self, candidate: Candidate) -> Choice:
        rows = np.flatnonzero(self._families.of_range == candidate.family)
        requests = RangeSet(self._families.pattern(candidate.family), rows)
        return Choice(requests, self._unit(requests), "family")

    def _rows(self, names: Mask) -> Ints:
        return np.flatnonzero(names[self._activity.ranges.name]) if names.any() else np.zeros(0, np.int64)

    @cached_property
    def _known_names(self) -> Mask:
        """The names that any built-in pattern matches. There may be millions of others, which are searched once."""
        patterns = (OWN_REQUEST, OWN_BATCH, *(preset.pattern for preset in PRESETS))
        return _match_in_full(self._families.names, "|".join(patterns))

    def _built_in(self, pattern: str) -> RangeSet:
        matches = self._known_names.copy()
        matches[matches] = _match_in_full(self._families.names.filter(matches), pattern)
        return RangeSet(pattern, self._rows(matches))

    def _matching(self, pattern: str) -> RangeSet:
        return RangeSet(pattern, self._rows(self._families.matching(pattern)))

    def _from_flag(self, flag: str, pattern: str) -> RangeSet:
        found = self._matching(pattern)
        if len(found.rows):
            return found
        info = self._activity.trace.info
        problem = f"{info.path}: --{flag} {shlex.quote(pattern)} matches no {info.recorder.range_noun}"
        if not len(self._activity.ranges):
            raise UsageError(
                info.recorder.advise(f"{problem}: the capture has none. Leave the flag out.", Topic.RANGES)
            )
        offers = [self._families.pattern(candidate.family) for candidate in self._ranked]
        close = difflib.get_close_matches(pattern, offers, 1, cutoff=_LEAST_LIKENESS) or offers
        hint = f"Try --{flag} {shlex.quote(close[0])}; " if close else ""
        raise UsageError(f"{problem}. It must match a whole name. {hint}`tracekit inspect` lists the ranges.")

    def _from_presets(self) -> Iterator[Choice]:
        requests, batches = self._built_in(OWN_REQUEST), self._built_in(OWN_BATCH)
        if len(requests.rows) and self._is_usable(batches.rows):
            yield Choice(requests, "request", "preset", batches, "tracekit")
        for preset in PRESETS:
            found = self._built_in(preset.pattern)
            if preset.one_name and len(found.rows):
                found = self._heaviest_name(found)
                yield from self._own_steps_around(found)
            if self._is_usable(found.rows):
                yield Choice(found, preset.unit, "preset", stack=preset.stack)

    def _own_steps_around(self, launches: RangeSet) -> Iterator[Choice]:
        """A compiled program also runs to warm up, so the user's steps around most of its launches say more."""
        for candidate in self._ranked:
            name = self._families.example(candidate.family)
            is_own_step = names_a_step(name) and not name.startswith(_XLA_PREFIXES)
            as_many = MOST * len(launches.rows) < candidate.count <= len(launches.rows)
            if candidate.qualifies and is_own_step and as_many:
                yield self._from_family(candidate)

    def _heaviest_name(self, found: RangeSet) -> RangeSet:
        ranges = self._activity.ranges
        names = ranges.name[found.rows]
        weights = ranges.spans[found.rows].lengths
        if self.kernel_time.total:
            weights = self.kernel_time.each(self.kernel_time.placed(found.rows))
        heaviest = int(np.argmax(sum_by(names, weights + 1, len(self._families.names))))
        return RangeSet(re.escape(self._families.names[heaviest]), found.rows[names == heaviest])

    def _is_usable(self, rows: Ints) -> bool:
        """A stack that replays a CUDA graph shows its range only while it builds the graph."""
        closed = rows[self._activity.range_closed[rows]]
        if not len(closed) or not self.kernel_time.total:
            return len(closed) > 0
        inside_ns = self.kernel_time.enclosed(closed).inside_ns
        return inside_ns > 0 if len(closed) >= MIN_REPEATS else inside_ns >= MOST * self.kernel_time.total

    def _name(self, ranges: RangeSet) -> str:
        return self._families.names[int(self._activity.ranges.name[ranges.rows[0]])]

    def _unit(self, requests: RangeSet) -> str:
        name = self._name(requests)
        return known.unit if (known := preset_of(name)) else unit_named(name)


def _match_in_full(names: pl.Series, pattern: str) -> Mask:
    return names.str.contains(f"^(?:{pattern})$").to_numpy()
