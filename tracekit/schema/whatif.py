"""The JSON of `tracekit whatif`."""

from tracekit.schema.records import Basis, Distribution, Record


class Outcome(Record):
    """The replayed requests, before or after. `terms_ns` are sums over them."""

    elapsed_ns: int
    rate_per_s: float
    latency_ns: Distribution
    terms_ns: dict[str, int]
    latency_bound_by: str
    throughput_bound_by: str | None


class WhatIf(Record):
    """The elapsed time of the selected requests, observed and predicted.

    If `replayed` is less than `count`, a run of requests from the middle stood for all, and the prediction is scaled.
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
