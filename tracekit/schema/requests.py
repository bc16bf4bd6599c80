"""The units of work: how they were found, and where their time goes."""

from typing import Literal

from tracekit.schema.records import Basis, Distribution, Record, Share


class Group(Record):
    """Sums over a group of requests. Divide by `count` for the mean."""

    count: int
    latency_ns: int
    terms_ns: dict[str, int]
    details: dict[str, list[Share]]
    queued_behind: list[Share]


class Groups(Record):
    """`median` is p45 to p55, and `tail` is p95 and above."""

    all: Group
    median: Group
    tail: Group


class TailDetail(Record):
    term: str
    name: str
    category: str
    excess_ns: int


class TailPattern(Record):
    """`kind` is warm_up, stretch, bursts, bytes, batch_size, thread, or column for one of the request log's."""

    kind: str
    text: str


class Tail(Record):
    """What the mean request at or above p95 takes beyond the mean one around the median."""

    excess_ns: int
    terms_ns: dict[str, int]
    details: list[TailDetail]
    patterns: list[TailPattern]


class Candidate(Record):
    """A family of ranges that could be the unit of work. `kernel_share` is null with no kernels."""

    pattern: str
    count: int
    host_ns: int
    kernel_share: float | None
    qualifies: bool


class Period(Record):
    operations: int
    kernels: int


class Batches(Record):
    pattern: str | None
    membership: Literal["ids", "last", "all"]
    count: int
    size: Distribution
    cycle_ns: Distribution


class Phase(Record):
    """The steps that are prefill, decode or mixed. `members` sums the requests that their names state."""

    name: str
    count: int
    latency_ns: Distribution
    terms_ns: dict[str, int]
    members: int


class Rank(Record):
    pid: int
    count: int
    slowest_count: int
    latency_ns: Distribution
    terms_ns: dict[str, int]


class Ranks(Record):
    """Skew is the spread of the ranks' starts within a step. `groups` of ranks run apart from one another."""

    each: list[Rank]
    skew_ns: Distribution
    groups: int


class Deadline(Record):
    deadline_ns: int
    late: int
    goodput_per_s: float | None


class Tokens(Record):
    """A token server's latency, split at the first token. Sums over `count` requests, by term and `behind_prefill`.

    `behind_prefill` is time in which other requests' prompts were prefilled. It is absent unless the steps' names tell.
    All host time inside and between steps is `host_gap`. `later_tokens` is null unless the log counts tokens.
    """

    count: int
    first_token_ns: dict[str, int]
    decoding_ns: dict[str, int]
    later_tokens: int | None


class Requests(Record):
    """`family` is the commonest name of the ranges that own the work, with # for each number."""

    source: Literal["log", "nvtx", "period", "capture"]
    unit: Literal["request", "batch", "step"]
    basis: Basis
    pattern: str | None
    family: str | None
    chosen_by: str | None
    stack: str | None
    scope: str | None
    attribution: str | None
    period: Period | None
    count: int
    truncated: int
    elapsed_ns: int | None
    rate_per_s: float | None
    latency_ns: Distribution
    cycle_ns: Distribution
    terms_ns: dict[str, int]
    groups: Groups
    phases: list[Phase]
    tail: Tail | None
    deadline: Deadline | None
    batches: Batches | None
    ranks: Ranks | None
    candidates: list[Candidate]
    tokens: Tokens | None = None
