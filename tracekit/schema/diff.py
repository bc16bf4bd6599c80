"""The JSON of `tracekit diff`. Its keys are public."""

from typing import Literal

from msgspec import field

from tracekit.schema.notices import Notice
from tracekit.schema.records import METHOD, Record

Verdict = Literal["regression", "improvement", "unchanged", "inconclusive"]


class Change(Record):
    """`change`, `low` and `high` are fractions of the base, and null where that is zero or unknown.

    The `difference` keys say the same in the figure's own unit. A change `counts` when it reaches the threshold and its
    interval excludes zero.
    """

    base: float | None = None
    new: float | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None
    counts: bool = False

    @property
    def could_be_noise(self) -> bool:
        low, high = self.difference_low, self.difference_high
        return low is not None and high is not None and low <= 0 <= high and low < high


class Headline(Change):
    """A figure that can decide the verdict. Where it does not, `why_not` says why."""

    gates: bool = False
    why_not: str | None = None


class Run(Record):
    file: str
    simulated: bool
    count: int
    latency_percentiles_ns: list[int]


class Cause(Record):
    """What moved the deciding `figure`: a term, or a part of the cycle. `parts_ns` gives each one's difference."""

    figure: str
    term: str
    difference_ns: int
    detail: str | None
    parts_ns: dict[str, int]


class OperationChange(Record):
    """`status` is `unlisted` where a side lists only its longest operations, and this is not among them.

    `former_name` is the base's name for a kernel whose signature alone changed.
    """

    name: str
    kind: str
    status: Literal["both", "new", "gone", "unlisted"]
    time_per_request_ns: Change
    time_per_call_ns: Change
    calls_per_request: Change
    former_name: str | None = None


MovedKind = Literal["range", "class", "kernel", "host"]


class Moved(Record):
    """A mean per unit of work: GPU time of a range, a kernel class or a kernel, or time lost at a place on the host.

    Kinds overlap, so never add them. `path` leads to a range from the outermost one.
    """

    kind: MovedKind
    name: str
    difference_ns: int
    path: list[str] = field(default_factory=list)


class Diff(Record):
    """Times are nanoseconds. `terms_ns` are means per request, and `cycle_parts_ns` are of typical cycles.

    `cycle` is the median of moving means over `cycle_window` requests. `reasons` says why a diff is inconclusive.
    Where the units run `in_steps`, the cycle is the step time. `moved` is sorted by size, largest first.
    """

    schema: int
    tracekit_version: str
    command: str
    verdict: Verdict
    reasons: list[str]
    threshold: float
    confidence: float
    unit: str
    base: list[Run]
    new: list[Run]
    cause: Cause | None
    cycle: Headline
    cycle_window: int | None
    latency_p50: Headline
    latency_p95: Headline
    correct_share: Headline
    cycle_mean: Headline
    latency_mean: Headline
    terms_ns: dict[str, Change]
    cycle_parts_ns: dict[str, Change]
    bytes_per_request: dict[str, Change]
    energy_per_success_j: Change
    operations: list[OperationChange]
    warnings: list[Notice]
    kind: Literal["diff"] = "diff"
    method: int = METHOD
    in_steps: bool = False
    moved: list[Moved] = field(default_factory=list)
