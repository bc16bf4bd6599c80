"""What a kernel computes and moves, as a profiler counted it, a user declared it, or an operator's shapes imply."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# A launch's grid and then its block, each along x, y and z.
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Counted:
    """The mean launch of one kernel in one shape. None is not counted."""

    name: str
    shape: Shape | None
    launches: int
    duration_ns: float | None
    # By precision.
    operations: Mapping[str, float] | None = None
    dram_bytes: float | None = None
    # By level: `l1` and `l2`.
    cache_bytes: Mapping[str, float] = field(default_factory=dict)
    # True where the export has rates and no duration. The three amounts above are then those of one second.
    per_second: bool = False
    # Operations a second, by precision.
    peaks: Mapping[str, float] = field(default_factory=dict)
    peak_bytes_per_s: float | None = None
    # The device's, named as in the `devices` table.
    facts: Mapping[str, float] = field(default_factory=dict)
    # The profiler's own fractions: `sm`, `tensor` and `occupancy`.
    busy: Mapping[str, float] = field(default_factory=dict)
    device: str | None = None
    # The counters to record, by what they would give: `duration`, `operations` or `bytes`.
    missing: Mapping[str, list[str]] = field(default_factory=dict)
    # True where a busy pipe has no counter.
    precision_unclear: bool = False
    # The longest launch's time over the shortest's.
    spread: float = 1
    notes: tuple[str, ...] = ()
