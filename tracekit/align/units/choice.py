"""Decides which NVTX ranges are the requests, and which are the batches."""

import difflib
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.align.units.candidates import MIN_REPEATS, Candidate, KernelTime, score_families
from tracekit.align.units.families import Families
from tracekit.core.arrays import Ints, Mask, sum_by
from tracekit.core.errors import UsageError
from tracekit.options.options import Options
from tracekit.trace.presets import OWN_BATCH, OWN_REQUEST, PRESETS, preset_of


@dataclass(frozen=True)
class RangeSet:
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
    enclosed_kernel_ns: int = 0

    @property
    def unit_guessed(self) -> bool:
        """Whether nothing but the default makes these requests."""
        named = re.search("req|infer|serv|quer|predict", self.requests.pattern, re.I)
        return self.unit == "request" and not self.batches and not named


class Chooser:
    def __init__(self, activity: Activity, families: Families) -> None:
        self._activity, self._families = activity, families
        self._kernel_time = KernelTime(activity)
        self.kernel_total_ns = self._kernel_time.total
        self.candidates: list[Candidate] = score_families(activity, families, self._kernel_time)

    def proposals(self, options: Options) -> Iterator[Choice]:
        """Choices, best first. A flag leaves only one."""
        batches = self._from_flag("batch", options.batch) if options.batch is not None else None
        if options.request is not None:
            requests = self._from_flag("request", options.request)
            yield Choice(requests, "request" if batches else self._unit(requests), "flag", batches)
        elif batches:
            own = self._built_in(OWN_REQUEST)
            yield Choice(own, "request", "flag", batches) if len(own.rows) else Choice(batches, "batch", "flag")
        else:
            yield from self._from_presets()
            for candidate in self.candidates:
                if candidate.qualifies:
                    rows = np.flatnonzero(self._families.of_range == candidate.family)
                    requests = RangeSet(self._families.pattern(candidate.family), rows)
                    yield Choice(requests, self._unit(requests), "family", enclosed_kernel_ns=candidate.kernel_ns)

    def _rows(self, names: Mask) -> Ints:
        return np.flatnonzero(names[self._activity.ranges.name]) if names.any() else np.zeros(0, np.int64)

    def _built_in(self, pattern: str) -> RangeSet:
        return RangeSet(pattern, self._rows(self._families.names.str.contains(f"^(?:{pattern})$").to_numpy()))

    def _from_flag(self, flag: str, pattern: str) -> RangeSet:
        rows = self._rows(self._families.matching(pattern))
        if len(rows):
            return RangeSet(pattern, rows)
        problem = f"{self._activity.trace.info.path}: --{flag} {shlex.quote(pattern)} matches no NVTX range"
        if not len(self._activity.ranges):
            raise UsageError(f"{problem}: the capture has none. Leave the flag out, or record with --trace=cuda,nvtx.")
        offers = [self._families.pattern(candidate.family) for candidate in self.candidates]
        close = difflib.get_close_matches(pattern, offers, 1, cutoff=0.4) or offers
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
            if self._is_usable(found.rows):
                yield Choice(found, preset.unit, "preset", stack=preset.stack)

    def _heaviest_name(self, found: RangeSet) -> RangeSet:
        ranges = self._activity.ranges
        names = ranges.name[found.rows]
        weights = ranges.spans[found.rows].lengths
        if self.kernel_total_ns:
            weights = self._kernel_time.each(self._kernel_time.placed(found.rows))
        heaviest = int(np.argmax(sum_by(names, weights + 1, len(self._families.names))))
        return RangeSet(re.escape(self._families.names[heaviest]), found.rows[names == heaviest])

    def _is_usable(self, rows: Ints) -> bool:
        """A stack that replays a CUDA graph shows its range only while it builds the graph."""
        closed = rows[self._activity.range_closed[rows]]
        if not len(closed) or not self.kernel_total_ns:
            return len(closed) > 0
        inside, _ = self._kernel_time.inside_and_between(closed)
        return inside > 0 if len(closed) >= MIN_REPEATS else 2 * inside >= self.kernel_total_ns

    def _unit(self, requests: RangeSet) -> str:
        name = self._families.names[int(self._activity.ranges.name[requests.rows[0]])]
        if known := preset_of(name):
            return known.unit
        if re.search("step|iter|epoch|forward", name, re.I):
            return "step"
        return "batch" if re.search("batch", name, re.I) and not re.search("req", name, re.I) else "request"
