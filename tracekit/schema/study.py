"""The JSON of `tracekit study`. Its keys are public."""

from typing import Literal

from msgspec import field

from tracekit.schema.notices import Notice
from tracekit.schema.records import METHOD, Record

Support = Literal["supported", "violated", "missing_evidence"]


class Claim(Record):
    name: str
    status: Support
    evidence: str


class StudyRun(Record):
    """One run. It `passes` when every claim of the objective is supported. `terms_ns` are means per request.

    It is `on_frontier` when no other run is at least as good in goodput, p95, energy and cost, and better in one.
    `joules_per_success_parts` splits that figure into `gpu` and `host`, where both were metered.
    """

    name: str
    path: str
    parameters: dict[str, int | float | str]
    count: int
    goodput_per_s: float | None
    ceiling_per_s: float | None
    latency_mean_ns: float | None
    latency_p95_ns: float | None
    joules_per_success: float | None
    energy_boundary: str | None
    cost_per_million: float | None
    quality: float | None
    terms_ns: dict[str, int] | None
    claims: list[Claim]
    passes: bool = False
    on_frontier: bool = False
    joules_per_success_parts: dict[str, float] = field(default_factory=dict)
    ttft_p95_ns: float | None = None
    tpot_p95_ns: float | None = None


class Size(Record):
    """The CPU's run against the GPU's at one size. `overheads_ns` is what the GPU's path adds to a mean request."""

    size: int | float | str | None
    cpu: str
    gpu: str
    cpu_ns: float | None
    gpu_ns: float | None
    cpu_compute_ns: float | None
    kernel_ns: int | None
    kernel_speedup: float | None
    end_to_end_speedup: float | None
    energy_ratio: float | None
    overheads_ns: dict[str, int]
    verdict: Literal["offload", "stay_on_cpu", "undecided"]
    reason: str


class Crossover(Record):
    """Where the GPU starts, or stops, to win. `size` is interpolated between two measured sizes, so it is modelled."""

    size: float
    between: list[float]
    gpu_wins_above: bool


class Offload(Record):
    sizes: list[Size]
    time_crossovers: list[Crossover]
    energy_crossovers: list[Crossover]


class Adoption(Record):
    """Only a record whose every claim is supported is `approved`. The shares are of the normal goodput."""

    run: str
    verdict: Literal["approved", "rejected", "missing_evidence"]
    claims: list[Claim]
    fallback_carried_share: float | None
    fallback_capacity_share: float | None
    outage_ns: int | None


class Study(Record):
    """`choice` is the best by `chosen_by` of the runs that pass. A study of CPU against GPU over sizes has none."""

    schema: int
    tracekit_version: str
    command: str
    name: str
    simulated: bool
    vary: str | None
    deadline_ns: int | None
    goodput_per_s: float | None
    choice: str | None
    chosen_by: str | None
    runs: list[StudyRun]
    offload: Offload | None
    adoption: Adoption | None
    warnings: list[Notice]
    kind: Literal["study"] = "study"
    method: int = METHOD
    ttft_deadline_ns: int | None = None
    tpot_deadline_ns: int | None = None
