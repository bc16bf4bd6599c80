"""The run in order, in enough detail to stand in for its capture as a baseline."""

from tracekit.schema.records import Record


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
