"""What a fleet's worker sends back: a summary, and a few small tables for each rank. None of it is public."""

from tracekit.schema.records import Record
from tracekit.schema.summary import Summary


class Events(Record):
    """Named stretches of time. `name` indexes `names`, and the other lists have an entry for each stretch.

    Times are nanoseconds since the epoch, or since the capture's start where that is not known.
    """

    names: list[str]
    name: list[int]
    start_ns: list[int]
    end_ns: list[int]


class RankTables(Record):
    """The events of one process on one GPU. `launch_ns` goes by collective, and is null where none was recorded.

    The longest `operations` and `ranges` tell what the rank was doing while others waited for it.
    """

    pid: int
    collectives: Events
    launch_ns: list[int | None]
    operations: Events
    ranges: Events


class Analysed(Record):
    """What one file gave. A saved summary has no tables, and only PyTorch's traces know their `rank`."""

    summary: Summary
    tables: list[RankTables]
    rank: int | None = None
    world_size: int | None = None
