"""Kernel time by name, by class and by range; copies and calls by name; and what the GPU's units did meanwhile."""

from msgspec import field

from tracekit.schema.records import Record

# Nodes of the range tree that stand for no range of the program's.
NO_RANGE = "(no range)"
OTHER_RANGES = "(other ranges)"
LOADER = "(loader)"
# Between the labels of a path, where it is one text. Layers' names hold slashes and dots.
PATH_SEPARATOR = " > "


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
    """The timings are raw, as the profiler gives them, and cover the whole selection.

    `counted_ns` and `counted_calls` cover the counted units only, less overlap within a stream.
    `precision` and `tensor_cores` are null where neither the name nor the launching operator tells.
    """

    kind: str
    graph: bool
    kernel_class: str | None = None
    precision: str | None = None
    tensor_cores: bool | None = None
    counted_ns: int | None = None
    counted_calls: int | None = None


class ClassTiming(Record):
    """One class of kernels, less overlap within a stream. `time_ns` and `count` cover the whole selection.

    The rest covers the counted units only. `precision_ns` splits `counted_ns`, with `unknown` for what no name tells.
    `tensor_core_ns` is the part that is known to use tensor cores, and null if that is known of no kernel.
    """

    name: str
    time_ns: int
    count: int
    counted_ns: int = 0
    counted_calls: int = 0
    precision_ns: dict[str, int] = field(default_factory=dict)
    tensor_core_ns: int | None = None


class CopyTiming(Timing):
    kind: str
    bytes: int
    pageable_bytes: int


class Kernels(Record):
    """`top` holds the longest in total; `names`, `total_ns` and `classes` cover all.

    `counted_ns` is the kernel time of the counted units, which the range tree and the classes' `counted_ns` sum to.
    Divide any of those by `units` for a mean per unit of work: a batch if requests are batched, and one rank's step.
    """

    names: int
    total_ns: int
    top: list[KernelTiming]
    classes: list[ClassTiming] = field(default_factory=list)
    counted_ns: int | None = None
    units: int | None = None


class FoldedRange(Record):
    """One of the names that were folded into a node, with its children's time included."""

    name: str
    count: int
    host_ns: int
    kernel_ns: int
    idle_ns: int


class RangeNode(Record):
    """A node of the range tree, summed over the counted units. Each node is followed by its children, largest first.

    `host_ns`, `kernel_ns` and `idle_ns` include the node's children. `idle_ns` is the GPU idle time that it caused.
    `kernel_class` is the class with most of its kernel time.
    `names` is how many names were folded into it; if several, `folded` holds those with most kernel time.
    `example_ns` is the start and end, on the host, of the call that launched most kernel time.
    """

    path: list[str]
    count: int
    host_ns: int
    kernel_ns: int
    self_kernel_ns: int
    idle_ns: int
    self_idle_ns: int = 0
    inferred: bool = False
    kernel_class: str | None = None
    names: int = 1
    folded: list[FoldedRange] = field(default_factory=list)
    example_ns: tuple[int, int] | None = None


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
