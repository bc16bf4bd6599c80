"""The roofline, GPU activity and offload parts of a summary. Their JSON keys are public."""

from tracekit.core.formulas import Bound
from tracekit.summary.records import Notice, Record


class InCapture(Record):
    """`saving_ns` is the most that reaching the roof would take off the mean request."""

    calls: int
    mean_ns: int
    device_share: float
    request_share: float
    per_request_ns: int
    saving_ns: int | None


class KernelRoof(Record):
    """The mean launch of one kernel in one shape. What cannot be known is null, and `missing` says what would tell.

    `counts` and the two `source` keys are measured or declared; a peak may also come from a data sheet.
    """

    name: str
    grid: list[int] | None
    block: list[int] | None
    launches: int
    counts: str
    precision: str | None
    duration_ns: float | None
    operations: float | None
    bytes: float | None
    operations_per_s: float | None
    bytes_per_s: float | None
    intensity: float | None
    intensity_l2: float | None
    intensity_l1: float | None
    peak_operations_per_s: float | None
    peak_operations_source: str | None
    peak_bytes_per_s: float | None
    peak_bytes_source: str | None
    occupancy: float | None
    missing: list[str]
    notes: list[str]
    ridge: float | None = None
    bound: Bound | None = None
    fraction_of_roof: float | None = None
    capture: InCapture | None = None


class Link(Record):
    """The host link as a roof. `intensity` is the joined kernels' operations for each byte that crosses it."""

    bytes_per_s: float
    source: str
    intensity: float | None


class Roofline(Record):
    kernels: list[KernelRoof]
    link: Link | None


class RooflineSummary(Roofline):
    """The JSON of `tracekit roofline`, with kernels in the file's order."""

    schema: int
    tracekit_version: str
    command: str
    file: str
    simulated: bool
    warnings: list[Notice]


class Activity(Record):
    """Each metric's mean share of its peak while a `kernel` runs, or while a request is in a `term`."""

    name: str
    category: str
    time_ns: int
    blurred: bool
    shares: dict[str, float]


class GpuActivity(Record):
    """Of the busiest device. What mostly lasts less than `period_ns` is `blurred` with its surroundings."""

    period_ns: int
    during: list[Activity]


class OffloadCandidate(Record):
    """A function that CPU samples caught running while it held something up. All of it is estimated from `samples`.

    `share` is of the run or of latency, as `improves` says. `speedup_bound` is Amdahl's if the function took no time,
    and `offload_bound` if each request then also paid `offload_cost_ns`. A request could move `break_even_bytes`
    before nothing is left of the gain. Its `thread` is `launching`, or an `other` that ran while that one waited.
    """

    function: str
    module: str
    caller: str | None
    thread: str
    samples: int
    time_ns: int
    share: float
    improves: str
    speedup_bound: float
    offload_cost_ns: int | None
    offload_bound: float | None
    break_even_bytes: int | None
