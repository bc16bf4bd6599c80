"""What is worth fixing, and the ids of the rules that say so."""

from tracekit.schema.records import Record, Share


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

    `likely_gain_share` is what to expect, under the assumption that ends `evidence`; it is null in older summaries.
    `gain_ns` and `likely_gain_ns` are those shares of the scored span. Gains overlap, so never add them.
    `whatif` replays the fix.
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
    likely_gain_ns: int | None = None
    likely_gain_share: float | None = None


RULES = (
    "pageable_memory",
    "blocking_calls",
    "same_stream",
    "default_stream",
    "late_prefetch",
    "transfer_bound",
    "tiny_copies",
    "slow_link",
    "migration",
    "launch_bound",
    "late_host",
    "allocation",
    "module_load",
    "small_grid",
    "exposed_communication",
    "unseen_dependency",
    "queueing",
    "batch_dwell",
    "memory_growth",
    "failed_calls",
    "warm_up",
    "profiler_overhead",
    "idle_outside_requests",
    "full_precision",
    "layout_conversion",
    "unfused_elementwise",
    "unfused_attention",
    "dominant_kernel",
)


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


# These rules look for a trend, so they say nothing about a run of fewer requests.
LEAST_REQUESTS_OF_RULE = {"memory_growth": 8, "warm_up": 5}
