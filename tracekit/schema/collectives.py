"""What a fleet's worker sends back: a summary, and a small table of each rank's collectives. None of it is public."""

from tracekit.schema.records import Record
from tracekit.schema.summary import Summary


class RankCollectives(Record):
    """The communication kernels of one process on one GPU, in order of start.

    The lists have an entry for each kernel. `name` indexes `names`. Times are nanoseconds since the epoch, or since
    the capture's start where that is not known. `launch_ns` is null for a kernel whose launch was not recorded.
    """

    pid: int
    names: list[str]
    name: list[int]
    launch_ns: list[int | None]
    start_ns: list[int]
    end_ns: list[int]


class Analysed(Record):
    """Of one file. A saved summary has no collectives, and only PyTorch's traces know their `rank`."""

    summary: Summary
    collectives: list[RankCollectives]
    rank: int | None = None
    world_size: int | None = None
