"""The JSON of `tracekit check`."""

from typing import Literal

from tracekit.schema.diff import Diff
from tracekit.schema.notices import Notice
from tracekit.schema.records import METHOD, Record

Status = Literal["met", "broken", "undecided"]


class Line(Record):
    """One budget. `limit`, `value` and `base` are in `unit`, and null for a forbidden finding or the baseline's gate.

    A relative budget has its `allowed_change`, and the `limit` that this comes to.
    `group` is a class of requests or, where `name` is `range`, `kernel` or `kernel_class`, the pattern or the class.
    """

    name: str
    status: Status
    note: str = ""
    group: str | None = None
    side: str | None = None
    unit: str | None = None
    limit: float | None = None
    value: float | None = None
    base: float | None = None
    allowed_change: float | None = None


class Check(Record):
    """The verdict is `broken` if any budget is, else `undecided` if any is."""

    schema: int
    tracekit_version: str
    command: str
    file: str
    simulated: bool
    verdict: Status
    budgets: list[Line]
    diff: Diff | None
    warnings: list[Notice]
    kind: Literal["check"] = "check"
    method: int = METHOD
