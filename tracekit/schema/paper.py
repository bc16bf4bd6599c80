"""The JSON of `tracekit model`."""

from tracekit.schema.records import Basis, Record
from tracekit.schema.roofline import Bound


class _Model(Record):
    schema: int
    basis: Basis
    command: str


class PipelineModel(_Model):
    """`latency_ns` is the path of a batch's oldest request. The ceiling is what full overlap would allow."""

    terms_ns: dict[str, int]
    batch_size: int
    latency_ns: int
    cycle_ns: int
    ceiling_per_s: float
    bound_by: str


class Point(Record):
    """`roof_per_s` is the most operations a second that the roofs allow, and `least_ns` the time at that rate."""

    name: str
    operations: int
    bytes: int
    intensity: float | None
    bound: Bound
    roof_per_s: float
    least_ns: float
    operations_per_s: float | None
    fraction_of_roof: float | None


class RooflineModel(_Model):
    peak_operations_per_s: int
    peak_bytes_per_s: int
    ridge: float
    points: list[Point]


class TokenModel(_Model):
    """Floors on the time between tokens. Without a bandwidth, those that need one are null.

    `crossover_batch_size` is also null where the cache grows as fast as the compute, so that they never cross.
    """

    batch_size: int
    compute_floor_ns: float
    compute_bound_above_bytes_per_s: float
    memory_floor_ns: float | None
    bound: Bound | None
    crossover_batch_size: float | None
    ceiling_tokens_per_s: float
