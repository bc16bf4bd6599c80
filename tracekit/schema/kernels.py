"""Kernels, copies and calls by name, and what the GPU's units did meanwhile."""

from tracekit.schema.records import Record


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


class Activity(Record):
    """Each metric's mean share of its peak while a `kernel` runs, or while a request is in a `term`."""

    name: str
    category: str
    time_ns: int
    blurred: bool
    shares: dict[str, float]


class GpuActivity(Record):
    """Of the busiest device. What mostly lasts less than `period_ns` is `blurred` with its surroundings."""

    period_ns: int
    during: list[Activity]
