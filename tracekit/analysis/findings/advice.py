"""What a rule returns."""

from dataclasses import dataclass

from tracekit.core.intervals import Intervals
from tracekit.options.changes import Changes

# A finding whose bound is less than this share of the run is folded away.
WORTH_SHOWING = 0.01


@dataclass(frozen=True)
class Gain:
    """What a fix takes off the scored span. No real run of the fix may beat `bound_ns`; `likely_ns` is what to expect.

    `assumes` completes the sentence "The likely gain assumes that ...", without the full stop.
    """

    bound_ns: int
    likely_ns: int
    assumes: str


NO_GAIN = Gain(0, 0, "")


@dataclass(frozen=True)
class Advice:
    """One fault and its fix. `place` is a stretch of time that shows it, and `whatif` replays the fix."""

    title: str
    evidence: list[str]
    fix: str
    gain: Gain
    place: tuple[int, int] | None = None
    improves: str = "throughput"
    whatif: Changes | None = None


def longest(*candidates: Intervals) -> tuple[int, int] | None:
    """The longest interval of the first set that has any."""
    for spans in candidates:
        if len(spans):
            row = int(spans.lengths.argmax())
            return int(spans.start[row]), int(spans.end[row])
    return None
