"""What every JSON output is made of."""

from typing import Literal

from msgspec import Struct

SCHEMA = 1
# Counts up when a release changes how figures are worked out, such as how the units of work are chosen.
METHOD = 2

Basis = Literal["measured", "inferred", "modelled", "simulated"]


class Record(Struct):
    """A part of a JSON output."""


class Distribution(Record):
    """Nearest-rank percentiles; all null when there are no values."""

    min: int | None = None
    p50: int | None = None
    p90: int | None = None
    p95: int | None = None
    p99: int | None = None
    max: int | None = None
    mean: int | None = None


class Share(Record):
    """Time under one name. A list of shares ends with the category `other`, so that it sums to its whole."""

    name: str
    category: str
    time_ns: int


LONGEST_NAME = 1000
