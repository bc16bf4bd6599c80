"""What became of the requests. These JSON keys are public."""

from msgspec import field

from tracekit.schema.records import Distribution, Record


class Tally(Record):
    """One population. `offered` is `completed` plus `failed`, and `successes` is `correct` less `late`."""

    offered: int
    completed: int
    correct: int
    late: int
    failed: int
    retried: int
    fallback: int
    successes: int
    goodput_per_s: float | None
    tokens: int | None
    latency_ns: Distribution
    time_to_first_token_ns: Distribution
    inter_token_ns: Distribution
    # Each request's mean time for a token after its first.
    time_per_output_token_ns: Distribution = field(default_factory=Distribution)


class Outage(Record):
    """A stretch in which requests failed, or a fallback served them."""

    start_ns: int
    end_ns: int
    lost: int
    served_by_fallback: int
    energy_j: float | None


class Overload(Record):
    """A stretch in which a backlog made requests late, although all of them completed."""

    start_ns: int
    end_ns: int
    late: int


class Goodput(Record):
    """Successes per second, in equal bins, each by its share inside."""

    start_ns: int
    bin_ns: int
    per_s: list[float]


class Outcomes(Record):
    """`classes` holds the 50 classes or tenants with most misses, then most requests.

    `straddling` requests reach past an edge of the elapsed time, and add their share inside it to the rates.
    """

    elapsed_ns: int
    total: Tally
    classes: dict[str, Tally]
    goodput: Goodput
    outages: list[Outage]
    cost_per_million: float | None
    straddling: int = 0
    overloads: list[Overload] = field(default_factory=list)
