"""The time of each GPU, and the pipeline model."""

from tracekit.schema.records import Basis, Record


class Throughput(Record):
    """Each stage's score over the span of the requests. Stages that overlap both score.

    `span_ns` is the scored time: from start to end, less units that are left out. It is null in older summaries.
    """

    start_ns: int
    end_ns: int
    scores_ns: dict[str, int]
    idle_ns: dict[str, int]
    verdict: str | None
    span_ns: int | None = None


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
