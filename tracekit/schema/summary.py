"""The JSON of `tracekit report`."""

from typing import Literal

from msgspec import field

from tracekit.schema.capture import Capture, Coverage, RunPhase
from tracekit.schema.critical_path import CriticalPath
from tracekit.schema.devices import Device, Pipeline
from tracekit.schema.energy import Energy, PowerSummary
from tracekit.schema.findings import Finding, HostSite, OffloadCandidate
from tracekit.schema.kernels import CopyTiming, GpuActivity, Kernels, RangeNode, Timing
from tracekit.schema.notices import Notice
from tracekit.schema.outcomes import Outcomes
from tracekit.schema.records import Record, Share
from tracekit.schema.requests import Requests
from tracekit.schema.roofline import Roofline
from tracekit.schema.series import Series


class Verdict(Record):
    """Null where the capture cannot tell."""

    latency: str | None
    throughput: str | None
    device: int | None


class LoaderLimit(Record):
    """A loader that runs beside the steps, has little time to spare, and keeps the GPU waiting. Times are per step."""

    # The share of the time for which its busiest stage is running, as its own ranges mark it.
    busy_share: float
    idle_ns: int
    # Its own copies that come too late for a kernel to hide them.
    copies_ns: int


class UnitTime(Record):
    """The one time of a unit of work, as a mean, with parts that sum to it.

    For a `step` they are the busiest GPU's time by kind and its idle time by cause. For `latency` they are the terms.
    """

    kind: Literal["step", "latency"]
    time_ns: int
    parts_ns: dict[str, int]
    # How many units the mean is over.
    count: int
    loader_limit: LoaderLimit | None = None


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
    kind: Literal["report"] = "report"
    # Summaries that do not state their method are of the first.
    method: int = 1
    headline: UnitTime | None = None
    range_tree: list[RangeNode] = field(default_factory=list)
    run_phases: list[RunPhase] = field(default_factory=list)
    coverage: Coverage | None = None
    critical_path: CriticalPath | None = None
    labels: dict[str, str] = field(default_factory=dict)
    ttft_deadline_ns: int | None = None
    tpot_deadline_ns: int | None = None


AnyRun = Summary | PowerSummary
