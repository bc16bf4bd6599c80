"""Which stage sets a device's cadence, scored over the span of the requests so that start-up cannot decide it."""

from functools import cached_property

import numpy as np

from tracekit.align.events.activity import Activity
from tracekit.analysis.device.blame import Blame
from tracekit.analysis.device.device_time import DeviceTimeline
from tracekit.analysis.device.exposure import Exposure
from tracekit.core.arrays import Ints, Mask, latest_by_key, sum_by
from tracekit.core.intervals import Intervals, Pieces, RunningTotal, confine, intersect, merge, overlaps, touches, union
from tracekit.schema.vocabulary import LAUNCH_LIMIT_NS, TRANSFERS, CopyCause, IdleCause, Kind

# Below this share of a device's time, perfect overlap is not worth pursuing.
OVERLAP_WORTHWHILE = 0.02


class DeviceLoad:
    """One device with its causes, confined to the scored time. Pieces keep the rows that their sources gave them.

    The scored time is `cover`: what `stretches` holds of `span`, or all of it. `start` and `end` are its edges, and
    `span_ns` is its total, which is less than `end - start` where it has holes.
    """

    def __init__(
        self,
        activity: Activity,
        timeline: DeviceTimeline,
        idle: Blame[IdleCause],
        exposure: Exposure,
        span: tuple[int, int],
        no_request: Intervals,
        stretches: Intervals | None = None,
    ) -> None:
        self.timeline = timeline
        self.idle_causes = idle
        self.exposure = exposure
        self._activity = activity
        self._no_request = no_request
        self.start = min(max(span[0], timeline.start), timeline.end)
        self.end = max(min(span[1], timeline.end), self.start)
        self.cover = Intervals.of((self.start, self.end)).nonempty()
        if stretches is not None:
            self.cover = intersect(self.cover, stretches)
        if len(self.cover):
            self.start, self.end = int(self.cover.start[0]), int(self.cover.end[-1])
        self.span_ns = self.cover.total

    def whole(self) -> "DeviceLoad":
        """This device over all of its selected time, scored or not."""
        span = self.timeline.start, self.timeline.end
        return DeviceLoad(self._activity, self.timeline, self.idle_causes, self.exposure, span, self._no_request)

    def _confined(self, parts: list[Pieces]) -> Pieces:
        pieces = merge(*(confine(part, self.start, self.end) for part in parts))
        if len(self.cover) == 1:
            return pieces
        shared = overlaps(pieces.spans, self.cover)
        return Pieces(shared.spans, pieces.row[shared.left])

    def idle(self, *causes: IdleCause) -> Pieces:
        return self._confined([self.idle_causes[cause] for cause in causes])

    def exposed(self, *causes: CopyCause) -> Pieces:
        return self._confined([self.exposure.causes[cause] for cause in causes])

    def exclusive(self, *kinds: Kind) -> Pieces:
        return self._confined([self.timeline.exclusive[kind] for kind in kinds])

    def time_in(self, cover: Intervals) -> int:
        """How much of a cover is scored."""
        if len(self.cover) != 1:
            return int(RunningTotal(cover).within(self.cover).sum())
        inside = cover[np.searchsorted(cover.end, self.start, "right") : np.searchsorted(cover.start, self.end)]
        if not len(inside):
            return 0
        return inside.total - max(self.start - int(inside.start[0]), 0) - max(int(inside.end[-1]) - self.end, 0)

    def scores(self, times: Ints) -> Mask:
        """Which of these instants are scored."""
        if len(self.cover) == 1:
            return (times >= self.start) & (times < self.end)
        return touches(Intervals(times, times + 1), self.cover)

    @cached_property
    def exclusive_ns(self) -> dict[Kind, int]:
        """The busy time, with each instant under the one kind that takes it."""
        return {kind: self.time_in(self.timeline.exclusive[kind].spans) for kind in Kind}

    @property
    def parts_ns(self) -> dict[str, int]:
        """The busy time by kind and the idle time by cause. They sum to `span_ns` exactly."""
        return {part.label: time for part, time in (*self.exclusive_ns.items(), *self.idle_ns.items())}

    @cached_property
    def running_ns(self) -> list[int]:
        return [self.time_in(pieces.spans) for pieces in self.timeline.running]

    @cached_property
    def idle_ns(self) -> dict[IdleCause, int]:
        return {cause: self.time_in(self.idle_causes[cause].spans) for cause in IdleCause}

    @property
    def busy_ns(self) -> int:
        return self.span_ns - sum(self.idle_ns.values())

    @cached_property
    def copying_ns(self) -> int:
        return self.time_in(union(*(self.timeline.running[kind].spans for kind in TRANSFERS)))

    @cached_property
    def stages_ns(self) -> dict[str, int]:
        """What each engine runs. With one copy engine, both directions are one stage, `transfer`."""
        stages = {kind.label: self.running_ns[kind] for kind in Kind}
        if self.timeline.copy_engines == 1:
            return {name: time for name, time in stages.items() if "transfer" not in name} | {
                "transfer": self.copying_ns
            }
        return stages

    @property
    def overlap_bound_ns(self) -> int:
        return self.busy_ns - max(self.stages_ns.values())

    @property
    def overlap_can_help(self) -> bool:
        return self.overlap_bound_ns >= OVERLAP_WORTHWHILE * self.span_ns > 0

    @cached_property
    def rows(self) -> slice:
        """The operations that start between `start` and `end`, in a hole or not."""
        starts = self._activity.ops.spans.start[self.timeline.rows]
        first = self.timeline.rows.start
        return slice(first + int(np.searchsorted(starts, self.start)), first + int(np.searchsorted(starts, self.end)))

    def staged_copies(self) -> Pieces:
        """Idle staging, with the copy that is being staged, which may be the one that has just ended."""
        ops = self._activity.ops
        staging = self.idle(IdleCause.STAGING)
        copies = np.flatnonzero(ops.pageable & (ops.call >= 0)) if len(staging.row) else staging.row
        thread, time = ops.thread[staging.row], staging.spans.start
        return Pieces(staging.spans, copies[latest_by_key(ops.thread[copies], ops.submit[copies], thread, time)])

    @cached_property
    def scores_ns(self) -> dict[str, int]:
        """Each stage's claim to set the cadence. Staging counts for its copy, and other idle time for who caused it."""
        ops = self._activity.ops
        staged = self.staged_copies()
        staging = sum_by(ops.kind[staged.row], staged.spans.lengths, len(Kind))
        scores = {kind.label: self.running_ns[kind] + int(staging[kind]) for kind in Kind}
        # An operation with no call counts as submitted, so its wait starts as launch time.
        unknown = self.idle(IdleCause.UNKNOWN)
        unlaunched = unknown.spans[~ops.migration[unknown.row]].lengths
        launch = self.idle_ns[IdleCause.LAUNCH] + int(np.minimum(unlaunched, LAUNCH_LIMIT_NS).sum())
        others = [cause for cause in IdleCause if cause not in (IdleCause.STAGING, IdleCause.LAUNCH, IdleCause.UNKNOWN)]
        unasked = RunningTotal(self._no_request)
        arrivals = (
            sum(int(unasked.within(self.idle(cause).spans).sum()) for cause in others) if len(self._no_request) else 0
        )
        host = sum(self.idle_ns.values()) - self.idle_ns[IdleCause.STAGING] - launch - arrivals
        return scores | {"launch": launch, "arrivals": arrivals, "host": host}

    @property
    def verdict(self) -> str | None:
        return max(self.scores_ns, key=self.scores_ns.__getitem__) if self.span_ns else None
