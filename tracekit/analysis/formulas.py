"""The sums that the analyses and `tracekit model` share. Times are nanoseconds, and rates are per second."""

from typing import NamedTuple

from tracekit.schema.roofline import Bound

# A kernel that reaches less than this share of its roof is held by neither peak.
LATENCY_BOUND_BELOW = 0.4
# Keeps a speed-up finite where the whole of the time would go.
_LEAST_SHARE_LEFT = 1e-3


class Roof(NamedTuple):
    """What two peaks allow a kernel. `least_ns` is its time if it reached its roof."""

    intensity: float | None
    ridge: float
    side: Bound
    operations_per_s: float
    least_ns: float

    def bound_at(self, duration_ns: float) -> Bound:
        return "latency" if self.least_ns < LATENCY_BOUND_BELOW * duration_ns else self.side


def roof_of(operations: float, moved_bytes: float, peak_operations: float, peak_bytes: float) -> Roof:
    """A kernel that stays in the caches has no finite intensity, and only the compute roof."""
    computing, moving = operations / peak_operations, moved_bytes / peak_bytes
    intensity = operations / moved_bytes if moved_bytes else None
    allowed = peak_operations if intensity is None else min(peak_operations, intensity * peak_bytes)
    side: Bound = "compute" if computing > moving else "memory"
    return Roof(intensity, peak_operations / peak_bytes, side, allowed, 1e9 * max(computing, moving))


def model_cycle(transfer_in: int, kernel: int, transfer_out: int, launch: int, copy_engines: int | None) -> int:
    copying = transfer_in + transfer_out if copy_engines == 1 else max(transfer_in, transfer_out)
    return max(copying, kernel) + launch


def amdahl(share: float, added_share: float = 0) -> float:
    """The speed-up of the whole if a share of it took no time, and another share were added."""
    return 1 / max(1 - share + added_share, _LEAST_SHARE_LEFT)
