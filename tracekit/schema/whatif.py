"""The JSON of `tracekit whatif`."""

from msgspec import field

from tracekit.schema.critical_path import CriticalPath
from tracekit.schema.records import Basis, Distribution, Record


class Outcome(Record):
    """The replayed requests, before or after. `terms_ns` are sums over them."""

    elapsed_ns: int
    rate_per_s: float
    latency_ns: Distribution
    terms_ns: dict[str, int]
    latency_bound_by: str
    throughput_bound_by: str | None
    # In a closed loop, the step time, and the busiest GPU's time in a step by kind and `idle`, which sum to it.
    step_ns: int | None = None
    step_parts_ns: dict[str, int] = field(default_factory=dict)


class WhatIf(Record):
    """The elapsed time of the selected requests, observed and predicted.

    `predicted_ns` is the likely value, inside `predicted_range_ns`. `unknowns` say what makes that range wide.
    If `sampled`, a few stretches of the run stood for all of it, and the prediction is scaled from them.
    """

    schema: int
    basis: Basis
    command: str
    file: str
    simulated: bool
    changes: str
    unit: str
    count: int
    replayed: int
    observed_ns: int
    predicted_ns: int
    before: Outcome
    after: Outcome
    assumptions: list[str]
    predicted_range_ns: list[int] = field(default_factory=list)
    unknowns: list[str] = field(default_factory=list)
    sampled: bool = False
    # What sets the time once the changes are made.
    critical_path: CriticalPath | None = None
