"""The summary. Its JSON keys are public: add to them, and never rename or remove one."""

from typing import Literal

from msgspec import field

from tracekit.summary.energy_model import Energy, Outcomes
from tracekit.summary.kernel_model import GpuActivity, OffloadCandidate, Roofline
from tracekit.summary.records import Basis, Distribution, Notice, Record


class Counts(Record):
    kernels: int
    graphs: int
    copies: int
    memsets: int
    calls: int
    ranges: int
    memory_events: int


class Diagnosis(Record):
    """Why a capture has no device work."""

    code: str
    found: str
    cause: str
    remedy: str


class Capture(Record):
    """`start_ns` and `end_ns` bound the events that the summary covers."""

    file: str
    simulated: bool
    start_ns: int
    end_ns: int
    counts: Counts
    start_epoch_ns: int | None
    exporter_version: str | None
    driver_version: str | None
    diagnosis: Diagnosis | None


class Throughput(Record):
    """Each stage's score over the span of the requests. Stages that overlap both score."""

    start_ns: int
    end_ns: int
    scores_ns: dict[str, int]
    idle_ns: dict[str, int]
    verdict: str | None


class Device(Record):
    """`idle_ns` sums to `time_ns.idle`, and `exposed_copy_ns` to the two transfers of `time_ns`."""

    id: int
    name: str | None
    copy_engines: int | None
    start_ns: int
    end_ns: int
    time_ns: dict[str, int]
    idle_ns: dict[str, int]
    exposed_copy_ns: dict[str, int]
    hidden_copy_ns: int
    both_directions_ns: int
    hidden_communication_ns: int
    overlap_gain_bound_ns: int
    throughput: Throughput


class Share(Record):
    """Time under one name. A list of shares ends with the category `other`, so that it sums to its whole."""

    name: str
    category: str
    time_ns: int


class Group(Record):
    """Sums over a group of requests. Divide by `count` for the mean."""

    count: int
    latency_ns: int
    terms_ns: dict[str, int]
    details: dict[str, list[Share]]
    queued_behind: list[Share]


class Groups(Record):
    """`median` is p45 to p55, and `tail` is p95 and above."""

    all: Group
    median: Group
    tail: Group


class TailDetail(Record):
    term: str
    name: str
    category: str
    excess_ns: int


class TailPattern(Record):
    """`kind` is warm_up, stretch, bytes, batch_size or thread."""

    kind: str
    text: str


class Tail(Record):
    """What the mean request at or above p95 takes beyond the mean one around the median."""

    excess_ns: int
    terms_ns: dict[str, int]
    details: list[TailDetail]
    patterns: list[TailPattern]


class CycleSeries(Record):
    """From one request's end to the next one's, as means over blocks. The parts are the busiest device's time."""

    block_size: int
    cycle_ns: list[int]
    parts_ns: dict[str, list[int]]


class OperationSeries(Record):
    """Sums for each stretch. A name over 400 characters is cut, and ends in a checksum of the whole."""

    name: str
    kind: str
    calls: list[int]
    time_ns: list[int]
    bytes: list[int] | None


class WorkSeries(Record):
    """What the requests own, in up to 16 stretches. `requests` counts each stretch's, once for each rank."""

    requests: list[float]
    operations: list[OperationSeries]
    unlisted: int


class Series(Record):
    """The run in order, for use as a baseline: means over blocks of `block_size` requests, and every percentile.

    The sample holds one real latency from each block. `open_ns` is the time in which any request was open.
    """

    block_size: int
    latency_ns: list[int]
    terms_ns: dict[str, list[int]]
    latency_sample_ns: list[int]
    latency_percentiles_ns: list[int]
    correct_share: list[float] | None
    energy_j: list[float] | None
    open_ns: int
    cycles: CycleSeries
    work: WorkSeries


class Candidate(Record):
    """A family of ranges that could be the unit of work. `kernel_share` is null with no kernels."""

    pattern: str
    count: int
    host_ns: int
    kernel_share: float | None
    qualifies: bool


class Period(Record):
    operations: int
    kernels: int


class Batches(Record):
    pattern: str | None
    membership: Literal["ids", "last", "all"]
    count: int
    size: Distribution
    cycle_ns: Distribution


class Phase(Record):
    """The steps that are prefill, decode or mixed. `members` sums the requests that their names state."""

    name: str
    count: int
    latency_ns: Distribution
    terms_ns: dict[str, int]
    members: int


class Rank(Record):
    pid: int
    count: int
    slowest_count: int
    latency_ns: Distribution
    terms_ns: dict[str, int]


class Ranks(Record):
    """Skew is the spread of the ranks' starts within a step. `groups` of ranks run apart from one another."""

    each: list[Rank]
    skew_ns: Distribution
    groups: int


class Deadline(Record):
    deadline_ns: int
    late: int
    goodput_per_s: float | None


class Requests(Record):
    """`family` is the commonest name of the ranges that own the work, with # for each number."""

    source: Literal["log", "nvtx", "period", "capture"]
    unit: Literal["request", "batch", "step"]
    basis: Basis
    pattern: str | None
    family: str | None
    chosen_by: str | None
    stack: str | None
    scope: str | None
    attribution: str | None
    period: Period | None
    count: int
    truncated: int
    elapsed_ns: int | None
    rate_per_s: float | None
    latency_ns: Distribution
    cycle_ns: Distribution
    terms_ns: dict[str, int]
    groups: Groups
    phases: list[Phase]
    tail: Tail | None
    deadline: Deadline | None
    batches: Batches | None
    ranks: Ranks | None
    candidates: list[Candidate]


class Timing(Record):
    """`std_ns` is null for a single occurrence."""

    name: str
    count: int
    total_ns: int
    min_ns: int
    p50_ns: int
    max_ns: int
    std_ns: int | None


class KernelTiming(Timing):
    kind: str
    graph: bool


class CopyTiming(Timing):
    kind: str
    bytes: int
    pageable_bytes: int


class Kernels(Record):
    """`top` holds the longest in total; `names` and `total_ns` cover all."""

    names: int
    total_ns: int
    top: list[KernelTiming]


class Verdict(Record):
    """Null where the capture cannot tell."""

    latency: str | None
    throughput: str | None
    device: int | None


class Pipeline(Record):
    """Per batch on the busiest device. `excess_ns` sums to the observed cycle less the modelled one."""

    basis: Basis
    stages_ns: dict[str, int]
    batch_size: int
    cycle_ns: int
    ceiling_per_s: float
    observed_cycle_ns: int
    observed_per_s: float
    excess_ns: dict[str, int]


class HostSite(Record):
    """Where the host was while the busiest device idled. `ranges` runs from the outermost to the innermost."""

    name: str | None
    ranges: list[str]
    time_ns: int
    os_calls: list[Share]
    functions: list[Share]
    descheduled_ns: int | None


class Replayed(Record):
    """A quick replay of a finding's `whatif` on a sample, as fractions of the observed. Modelled."""

    elapsed_change: float
    mean_latency_change: float


class Finding(Record):
    """`gain_share` is the most that the fix could take off the run, or off the mean latency if it `improves` that.

    `gain_ns` is that share of the scored span. Gains overlap, so never add them. `whatif` replays the fix.
    """

    rule: str
    title: str
    gain_ns: int
    gain_share: float
    improves: str
    evidence: list[str]
    fix: str
    start_ns: int | None
    end_ns: int | None
    whatif: str | None
    replayed: Replayed | None


class Summary(Record):
    """Everything that a report says, as plain typed data. Times are integer nanoseconds.

    `selection` holds the flags that chose which requests count, and what they own.
    """

    schema: int
    tracekit_version: str
    command: str
    selection: str
    deadline_ns: int | None
    capture: Capture
    verdict: Verdict
    requests: Requests
    devices: list[Device]
    kernels: Kernels
    copies: list[CopyTiming]
    calls: list[Timing]
    background: list[Share]
    pipeline: Pipeline | None
    host_sites: list[HostSite]
    findings: list[Finding]
    minor_findings: list[Finding]
    outcomes: Outcomes | None
    energy: Energy | None
    warnings: list[Notice]
    series: Series
    roofline: Roofline | None = None
    gpu_activity: GpuActivity | None = None
    offload_candidates: list[OffloadCandidate] = field(default_factory=list)
