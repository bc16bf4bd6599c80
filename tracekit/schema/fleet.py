"""The JSON of `tracekit fleet`."""

from tracekit.schema.notices import Notice
from tracekit.schema.records import Distribution, Record

BETWEEN = "between_steps"


class Member(Record):
    """One rank or run. `terms_ns` are means per request, and `own_ns` is their sum without communication and queue.

    Where it communicates, `own_ns` also holds `between_ns`, the time from one step to the next, such as data loading.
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


class Straggler(Record):
    """Against the median of the other members, per request. `term` may also be `between_steps`."""

    name: str
    excess_ns: int
    excess_share: float
    term: str
    term_excess_ns: int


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
