"""Notices when the time outside the compared units moved against them, as when a fix only shifts work to start-up."""

from collections.abc import Iterator
from statistics import mean

from tracekit.compare.likeness import Runs
from tracekit.core.units import duration, plural
from tracekit.schema.diff import Diff
from tracekit.schema.notices import Notice
from tracekit.schema.summary import Summary

# Captures that hold different numbers of units were cut at will, so what lies around the units says nothing.
_SAME_COUNT_SHARE = 0.05
# Start-up time is noisy. It is worth a word once it undoes this much of the change in the units.
_UNDONE_SHARE = 0.5


def _inside_ns(run: Summary) -> int:
    return run.requests.elapsed_ns or 0


def _outside_ns(run: Summary) -> int:
    return max(run.capture.end_ns - run.capture.start_ns - _inside_ns(run), 0)


def outside_notices(base: Runs, new: Runs, diff: Diff) -> Iterator[Notice]:
    if diff.verdict not in ("regression", "improvement") or not (diff.cycle.gates and diff.cycle.counts):
        return
    old_count, new_count = (mean(run.requests.count for run in side) for side in (base, new))
    if abs(new_count - old_count) > _SAME_COUNT_SHARE * old_count:
        return
    old_inside, new_inside = (mean(map(_inside_ns, side)) for side in (base, new))
    old_outside, new_outside = (mean(map(_outside_ns, side)) for side in (base, new))
    inside, outside = new_inside - old_inside, new_outside - old_outside
    if inside * outside >= 0 or abs(outside) < _UNDONE_SHARE * abs(inside):
        return
    units = plural(diff.unit)
    yield Notice(
        "outside_units_moved",
        f"The {units} got {'slower' if inside > 0 else 'faster'}, but the time before and after them "
        f"{'shrank' if outside < 0 else 'grew'} from {duration(old_outside)} to {duration(new_outside)}. The whole "
        f"capture goes from {duration(old_inside + old_outside)} to {duration(new_inside + new_outside)}. Only the "
        f"{units} are gated.",
    )
