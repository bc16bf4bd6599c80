"""The JSON of `tracekit fleet`."""

from typing import Literal

from msgspec import field

from tracekit.schema.diff import Moved
from tracekit.schema.notices import Notice
from tracekit.schema.records import METHOD, Distribution, Record, Share

BETWEEN = "between_steps"


class Member(Record):
    """One rank or run. `terms_ns` are means per request, and `own_ns` is their sum without communication and queue.

    Where it communicates, `own_ns` also holds `between_ns`, the time from one step to the next, such as data loading.
    `step_ns` is the step time, and null for requests. `step_parts_ns` sum to it, and are empty for ranks that share a
    capture. `rank` is null where the capture does not state it.
    """

    name: str
    unit: str
    count: int
    latency_ns: Distribution
    cycle_ns: Distribution
    terms_ns: dict[str, int]
    own_ns: int
    between_ns: int
    exposed_communication_share: float
    throughput_bound_by: str | None
    top_finding: str | None
    step_ns: int | None = None
    step_parts_ns: dict[str, int] = field(default_factory=dict)
    rank: int | None = None


class Straggler(Record):
    """Against the median of the other members, per request. `term` may also be `between_steps`."""

    name: str
    excess_ns: int
    excess_share: float
    term: str
    term_excess_ns: int


class CollectiveTimes(Record):
    """Sums over the matched collectives of one member, or of one kernel name.

    `wait_ns` is the time before the last rank started, and `transfer_ns` the rest. `last_count` is how often a member
    was that rank, and `late_ns` how long all the others then waited for it alone.
    """

    name: str
    count: int
    wait_ns: int
    transfer_ns: int
    last_count: int
    late_ns: int


class LateRank(Record):
    """The member that the others wait for. `share` is its part of all members' `late_ns`.

    `host_late_ns` is the part of its own before its host had launched the collective. `term` is as in a straggler.
    `meanwhile` names the `operation` that its GPU ran during the waits, and the `range` that its host was in.
    `excess` names the kernels and places on the host where it spends more than its peers, per unit of work.
    """

    name: str
    share: float
    host_late_ns: int
    meanwhile: list[Share]
    term: str | None
    term_excess_ns: int
    excess: list[Moved]


class Collectives(Record):
    """The collectives that were matched across members. `unmatched` counts the kernels that found no partner."""

    count: int
    unmatched: int
    wait_ns: int
    transfer_ns: int
    members: list[CollectiveTimes]
    names: list[CollectiveTimes]
    late_rank: LateRank | None


class Failure(Record):
    file: str
    message: str


class FleetSummary(Record):
    """The JSON of `tracekit fleet`. `skew_ns` is the greatest `own_ns` less the least."""

    schema: int
    tracekit_version: str
    command: str
    simulated: bool
    skew_ns: int | None
    stragglers: list[Straggler]
    members: list[Member]
    failures: list[Failure]
    warnings: list[Notice]
    kind: Literal["fleet"] = "fleet"
    method: int = METHOD
    collectives: Collectives | None = None
