"""What a kernel computes and moves, as a profiler counted it or a user declared it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Counted:
    """The mean launch of one kernel in one shape, which is its grid and then its block. None is not counted.

    `operations` and `peaks` go by precision. `facts` are the device's, named as in the `devices` table. `busy` holds
    the profiler's own fractions: `sm`, `tensor` and `occupancy`. The precision is unclear where a busy pipe has no
    counter. `spread` is the longest launch's time over the shortest's.
    """

    name: str
    shape: Shape | None
    launches: int
    duration_ns: float | None
    operations: Mapping[str, float] | None = None
    dram_bytes: float | None = None
    cache_bytes: Mapping[str, float] = field(default_factory=dict)
    peaks: Mapping[str, float] = field(default_factory=dict)
    peak_bytes_per_s: float | None = None
    facts: Mapping[str, float] = field(default_factory=dict)
    busy: Mapping[str, float] = field(default_factory=dict)
    device: str | None = None
    missing: tuple[str, ...] = ()
    precision_unclear: bool = False
    spread: float = 1
