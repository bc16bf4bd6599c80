"""The chain of work and waits that sets the elapsed time."""

from tracekit.schema.records import Basis, Record


class PathKernel(Record):
    """Of a kernel's `time_ns`, only `on_path_ns` holds anything up. The rest is hidden behind other work."""

    name: str
    on_path_ns: int
    time_ns: int


class PathRange(Record):
    """Time on the path in a range itself, without the ranges inside it: its operations', and its thread's."""

    path: list[str]
    device_ns: int
    host_ns: int


class PathStretch(Record):
    """A stretch of the path: on a GPU's stream, or else on a host thread. `part` is a key of `parts_ns`."""

    start_ns: int
    end_ns: int
    part: str
    pid: int | None
    device: int | None
    stream: int | None
    tid: int | None


class CriticalPath(Record):
    """The path through `count` consecutive units of work, which may be a sample. Times are sums over them.

    `parts_ns` has the kinds of operation and the causes of idle time, and sums to `time_ns`. `kernels` and `ranges`
    are the largest few. `stretches` follow the path through the unit of median latency.
    """

    basis: Basis
    count: int
    time_ns: int
    parts_ns: dict[str, int]
    kernels: list[PathKernel]
    ranges: list[PathRange]
    stretches: list[PathStretch]
    # False where one unit was too large, and the path is through a part of it.
    whole_units: bool = True
