"""The energy part of a summary, and the summary of `tracekit power`. Their JSON keys are public."""

from typing import Literal

from msgspec import field

from tracekit.schema.notices import Notice
from tracekit.schema.outcomes import Outcomes
from tracekit.schema.records import Record

Boundary = Literal["gpu", "host", "gpu_and_host", "module", "system", "unknown"]
BOUNDARY_NAMES = {
    "gpu": "GPU board only",
    "host": "host CPU and memory only",
    "gpu_and_host": "GPU and host",
    "module": "whole module",
    "system": "whole system",
    "unknown": "boundary unknown",
}


class Sensor(Record):
    """Over the sensor's whole log, but `capped_ns` and the fields after it are over the interval.

    `peak_w` is its highest reading there, first seen at `peak_ns`.
    """

    id: str
    file: str
    format: str
    boundary: str
    model: str | None
    reading: str
    charged: bool
    devices: list[int]
    samples: int
    duration_ns: int
    step_ns: int
    window_ns: int | None
    energy_j: float | None
    counter_j: float | None
    mean_w: float | None
    min_w: float
    max_w: float
    capped_ns: int | None
    throttle_ns: dict[str, int] | None
    interval_j: float | None = None
    peak_w: float | None = None
    peak_ns: int | None = None


class Stretch(Record):
    start_ns: int
    end_ns: int
    mean_w: float
    temperature_c: float | None
    clock_mhz: float | None
    goodput_per_s: float | None
    per_success_j: float | None


class Sustained(Record):
    """`settled_after_ns` is null if the run ended first. `last_to_settle` names what moved longest."""

    settled_after_ns: int | None
    last_to_settle: list[str]
    before: Stretch | None
    after: Stretch | None


class Energy(Record):
    """Over `start_ns` to `end_ns`, for the charged sensors. `active_j` went to requests, and `idle_j` is the rest.

    `background_j` is the part of `idle_j` that other work used. `sustained` is null for a run under two minutes.
    `parts_j` splits `total_j` into `gpu` and `host` where both are charged, and is otherwise empty.
    """

    boundary: Boundary
    resolution_ns: int
    request_basis: Literal["measured", "apportioned"] | None
    start_ns: int
    end_ns: int
    total_j: float | None
    mean_w: float | None
    active_j: float | None
    idle_j: float | None
    background_j: float | None
    terms_j: dict[str, float] | None
    successes: float | None
    per_request_j: float | None
    per_success_j: float | None
    per_token_j: float | None
    per_class_j: dict[str, float]
    sustained: Sustained | None
    sensors: list[Sensor]
    skipped_rows: int
    parts_j: dict[str, float] = field(default_factory=dict)


class PowerSummary(Record):
    """The JSON of `tracekit power`. Times count from the first logged request, or else from the first reading."""

    schema: int
    tracekit_version: str
    command: str
    start_epoch_ns: int | None
    deadline_ns: int | None
    outcomes: Outcomes | None
    energy: Energy | None
    warnings: list[Notice]
    kind: Literal["power"] = "power"
    method: int = 1
    ttft_deadline_ns: int | None = None
    tpot_deadline_ns: int | None = None
