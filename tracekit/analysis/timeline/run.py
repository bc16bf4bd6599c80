"""Lanes about the run as a whole. They cover all of it, whether or not a stretch has detail."""

from collections.abc import Sequence

import numpy as np

from tracekit.analysis.analysis import Analysis
from tracekit.analysis.timeline.lanes import Group, Look, Sheet, Track
from tracekit.core.arrays import largest
from tracekit.core.intervals import Intervals, concat, union
from tracekit.schema.capture import RunPhase
from tracekit.schema.critical_path import PathStretch
from tracekit.schema.vocabulary import Truncation
from tracekit.trace.kernel_names import short_name

_RUN = Group("Run", "run")
# For each reason, only the longest stretches are drawn.
_MOST_STRETCHES = 2000


def add_left_out(sheet: Sheet, analysis: Analysis) -> None:
    """Draws the units of work that are not in the statistics, with the reason."""
    requests = analysis.requests
    reasons = np.unique(requests.truncation[~requests.counted])
    covers = [union(requests.spans[requests.truncation == reason]) for reason in reasons]
    covers = [cover[largest(cover.lengths, _MOST_STRETCHES)] for cover in covers]
    spans = concat(covers)
    code = np.repeat(reasons, [len(cover) for cover in covers])
    row = sheet.rows(spans, len(Truncation), "left-out stretches")
    sheet.add(Track(_RUN, "left out", "note"), spans, row, code, lambda why: Look("left out", Truncation(why).label))


def add_phases(sheet: Sheet, phases: Sequence[RunPhase]) -> None:
    """Draws the run's phases, numbered as `--phase` takes them. A run of one phase needs no lane."""
    if len(phases) <= 1:
        return

    def look_of(position: int) -> Look:
        phase = phases[position]
        pattern = f"{phase.repeats:,} \N{MULTIPLICATION SIGN} {short_name(phase.name or 'step')}"
        name = f"phase {position + 1}: {pattern if phase.repeats else 'no repeats'}"
        return Look("phase", "chosen_phase", f"{name} (this report)") if phase.chosen else Look("phase", "phase", name)

    spans = Intervals.of(*((phase.start_ns, phase.end_ns) for phase in phases))
    row = sheet.rows(spans, len(phases), "phases")
    sheet.add(Track(_RUN, "phases", "note"), spans, row, np.arange(len(phases)), look_of)


def add_critical_path(sheet: Sheet, stretches: Sequence[PathStretch]) -> None:
    """Draws the chain that sets the typical unit's time. Each bar is tied to its position in `stretches`."""

    def look_of(position: int) -> Look:
        stretch = stretches[position]
        if stretch.tid is not None:
            return Look("path", stretch.part, f"thread {stretch.tid}")
        return Look(
            "path", stretch.part, "" if stretch.stream is None else f"GPU {stretch.device}, stream {stretch.stream}"
        )

    spans = Intervals.of(*((stretch.start_ns, stretch.end_ns) for stretch in stretches))
    position = np.arange(len(stretches))
    sheet.add(Track(_RUN, "critical path", "path"), spans, np.zeros_like(position), position, look_of, stretch=position)
